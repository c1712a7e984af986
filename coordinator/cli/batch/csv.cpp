#include "coordinator/cli/batch/csv.hpp"

#include <algorithm>
#include <set>

#include "common/base/fail.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/base/utf8.hpp"
#include "coordinator/cli/jobs/words.hpp"

namespace clpool::cli {
namespace {

constexpr std::uint64_t max_csv_size = 64U << 20U;
constexpr std::size_t max_csv_columns = 1024;

class CsvReader {
 public:
  CsvReader(std::string_view text, std::string file) : rest_(text), file_(std::move(file)) {}

  Csv read() {
    take("\xef\xbb\xbf");
    // Names have none of these, so the first that follows one is the separator.
    const auto header = rest_.substr(std::min(rest_.find_first_not_of(" \t\r\n,;\""), rest_.size()));
    const auto found = header.find_first_of(",;\t\r\n");
    if (found != std::string_view::npos && header[found] != '\r' && header[found] != '\n') separator_ = header[found];

    Csv csv;
    while (!rest_.empty()) {
      auto next = row();
      if (std::ranges::all_of(next.cells, &std::string::empty)) continue;
      if (csv.columns.empty()) {
        csv.columns = columns(std::move(next));
      } else {
        require_named(csv.columns, csv.rows.emplace_back(std::move(next)));
      }
    }
    if (csv.rows.empty()) refuse(1, "it needs a header of parameters' names, and then a row for each item");
    return csv;
  }

 private:
  [[noreturn]] void refuse(std::size_t line, std::string_view why) const {
    fail(ErrorKind::bad_input, "{}:{}: {}", file_, line, printable(why));
  }

  bool take(std::string_view token) {
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  std::string_view take_until(std::string_view stops) {
    const auto text = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(text.size());
    return text;
  }

  std::string cell() {
    while (take(" ")) {
    }
    std::string text;
    const auto first_line = line_;
    while (take("\"")) {
      const auto part = take_until("\"");
      if (!take("\"")) refuse(first_line, "a quote is never closed");
      line_ += std::ranges::count(part, '\n');
      text += part;
      if (rest_.starts_with('"')) text += '"';
    }
    text += take_until(std::string{separator_, '\r', '\n'});
    text.erase(text.find_last_not_of(" \t") + 1);
    return text.erase(0, text.find_first_not_of(" \t"));
  }

  Csv::Row row() {
    Csv::Row result{line_};
    do {
      if (result.cells.size() == max_csv_columns) refuse(result.line, "a row may have at most 1024 cells");
      result.cells.push_back(cell());
    } while (take({&separator_, 1}));
    take("\r");
    take("\n");
    ++line_;
    return result;
  }

  std::vector<std::string> columns(Csv::Row header) const {
    std::set<std::string_view> seen;
    for (const auto& name : header.cells) {
      if (name.empty()) continue;
      if (!is_identifier(name)) {
        refuse(header.line, fmt::format("the first row must name parameters, and \"{}\" is not a name", name));
      }
      if (!seen.insert(name).second) refuse(header.line, fmt::format("two columns are named \"{}\"", name));
    }
    return std::move(header.cells);
  }

  void require_named(const std::vector<std::string>& names, Csv::Row& row) const {
    row.cells.resize(std::max(row.cells.size(), names.size()));
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      if (row.cells[i].empty() || (i < names.size() && !names[i].empty())) continue;
      refuse(row.line,
             fmt::format("cell {} is \"{}\", but the header has no name for it; put quotes around a value that "
                         "has '{}' in it",
                         i + 1, row.cells[i], separator_));
    }
  }

  std::string_view rest_;
  std::string file_;
  char separator_ = ',';
  std::size_t line_ = 1;
};

}  // namespace

Csv read_csv(const std::filesystem::path& path) {
  const auto text = read_file(path, max_csv_size);
  require_utf8(text, path);
  return CsvReader(text, printable(path.string())).read();
}

}  // namespace clpool::cli
