#include "coordinator/cli/batch/items.hpp"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/arrays/output.hpp"
#include "coordinator/cli/batch/csv.hpp"
#include "coordinator/cli/jobs/words.hpp"

namespace clpool::cli {
namespace {

constexpr std::size_t max_items = 1'000'000;

/// The values of one item's placeholders.
class Placeholders {
 public:
  void set(const std::string& name, std::string value) { values_[name] = std::move(value); }
  bool was_used(const std::string& name) const { return used_.contains(name); }

  /// `in_output`: a value then stays a part of one name, and cannot lead to another folder.
  void fill(std::string& text, bool in_output = false) {
    for (auto open = text.find('{'); open != std::string::npos; open = text.find('{', open)) {
      const auto close = text.find('}', open);
      const auto name = close == std::string::npos ? "" : text.substr(open + 1, close - open - 1);
      if (!is_identifier(name)) {
        ++open;
        continue;
      }
      const auto& value = value_of(name);
      if (in_output && (value.empty() || value == "." || value == ".." || value.find('/') != std::string::npos ||
                        value != printable(value))) {
        fail(ErrorKind::bad_input, "{{{}}} is \"{}\", which cannot be part of a file's name", name, printable(value));
      }
      text.replace(open, close - open + 1, value);
      open += value.size();
    }
  }

 private:
  const std::string& value_of(const std::string& name) {
    const auto found = values_.find(name);
    if (found == values_.end()) {
      std::vector<std::string> known;
      known.reserve(values_.size());
      for (const auto& [each, value] : values_) known.push_back(each);
      fail(ErrorKind::usage, "there is no placeholder {{{}}}, only {{{}}}", name, fmt::join(known, "}, {"));
    }
    used_.insert(name);
    return found->second;
  }

  std::map<std::string, std::string> values_;
  std::set<std::string> used_;
};

void add_cell(JobSettings& settings, const std::string& column, const std::string& cell, bool optional) {
  if (column == "global") {
    settings.global = cell;
  } else if (column == "local") {
    settings.local = cell;
  } else if (!column.empty()) {
    settings.arguments.push_back({column, cell, "", optional});
  }
}

Batch::Item make_item(JobSettings settings, const ItemSources& sources, const std::string& file, const Csv& csv,
                      const Csv::Row& row, std::size_t index) {
  Batch::Item item{.label = printable(file)};
  Placeholders values;
  values.set("index", std::to_string(index));
  if (!file.empty()) {
    const std::filesystem::path path = file;
    values.set("stem", path.stem());
    values.set("name", path.filename());
    values.set("parent", std::filesystem::absolute(path).lexically_normal().parent_path().filename());
  }
  if (!sources.csv.empty())
    item.label += fmt::format("{}{}:{}", file.empty() ? "" : " with ", printable(sources.csv), row.line);
  for (std::size_t i = 0; i < csv.columns.size(); ++i) values.set(csv.columns[i], row.cells[i]);

  at_place(item.label, [&] {
    for (auto* text : {&settings.global, &settings.local, &settings.offset}) values.fill(*text);
    for (auto& argument : settings.arguments) values.fill(argument.text);
    for (auto& output : settings.outputs) values.fill(output.text, true);
  });
  if (!file.empty()) settings.arguments.push_back({sources.buffer, file});
  // A column that fills a placeholder may be there for that alone.
  for (std::size_t i = 0; i < csv.columns.size(); ++i) {
    const auto& cell = row.cells[i];
    const auto beside_csv = std::filesystem::path(sources.csv).parent_path() / cell;
    add_cell(settings, csv.columns[i], format_of(cell) ? beside_csv.string() : cell, values.was_used(csv.columns[i]));
  }
  item.settings = std::move(settings);
  return item;
}

/// Finds real paths with one look at each folder.
class RealPaths {
 public:
  std::filesystem::path operator()(const std::filesystem::path& path) {
    if (std::error_code absent; std::filesystem::is_symlink(path, absent)) return real_path(path);
    auto& folder = folders_[path.parent_path()];
    if (folder.empty()) folder = real_path(path.parent_path() / ".");
    return folder / path.filename();
  }

 private:
  std::unordered_map<std::string, std::filesystem::path> folders_;
};

/// The paths of `given`, and those of the job's own `named` that it does not replace.
template <class Named, class PathOf>
std::vector<std::filesystem::path> files_of(const std::vector<Job::Named>& given, const std::vector<Named>& named,
                                            PathOf path_of) {
  std::vector<std::filesystem::path> paths;
  for (const auto& one : given) {
    if (format_of(one.text)) paths.emplace_back(one.text);
  }
  for (const auto& one : named) {
    const std::filesystem::path* const path = path_of(one);
    if (path != nullptr && std::ranges::count(given, one.name, &Job::Named::name) == 0) paths.push_back(*path);
  }
  return paths;
}

}  // namespace

std::vector<std::string> matching_files(const std::string& pattern) {
  if (std::error_code absent;
      std::filesystem::exists(pattern, absent) || pattern.find_first_of("*?[") == std::string::npos) {
    return {pattern};
  }
  glob_t found{};
  ::glob(pattern.c_str(), GLOB_TILDE, nullptr, &found);
  std::vector<std::string> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  if (files.empty()) fail(ErrorKind::bad_input, "no file matches {}", printable(pattern));
  return files;
}

Batch::Batch(Job job, const JobSettings& pattern, const ItemSources& sources) : job_(std::move(job)) {
  const auto csv = sources.csv.empty() ? Csv{{}, {{}}} : read_csv(sources.csv);
  const auto files = sources.files.empty() ? std::vector<std::string>(1) : sources.files;
  if (files.size() * csv.rows.size() > max_items) {
    fail(ErrorKind::limit, "a batch may have {} items, and this has {}", max_items, files.size() * csv.rows.size());
  }
  for (const auto& file : files) {
    for (const auto& row : csv.rows) items_.push_back(make_item(pattern, sources, file, csv, row, items_.size()));
  }
  find_files();
}

void Batch::find_files() {
  RealPaths real;
  std::unordered_map<std::string, const Item*> writers;
  for (auto& item : items_) {
    for (const auto& output : item.settings.outputs) {
      at_place(printable(output.text), [&] { require_format(output.text); });
    }
    for (const auto& path : files_of(item.settings.outputs, job_.outputs, [](const auto& one) { return &one.path; })) {
      const auto [other, is_new] = writers.emplace(item.outputs.emplace_back(real(path)), &item);
      if (is_new) continue;
      fail(ErrorKind::bad_input,
           "outputs collide: {} and {} would both write {}; give --out a pattern that tells them apart, with {{stem}}, "
           "{{parent}}, {{index}} or a column",
           other->second->label, item.label, printable(path.string()));
    }
    if (item.outputs.empty()) fail(ErrorKind::usage, "map needs an output, as in --out 'dst=results/{{stem}}.npy'");
  }

  const auto file_of = [](const Job::Buffer& buffer) { return std::get_if<std::filesystem::path>(&buffer.content); };
  for (const auto& item : items_) {
    const auto inputs = files_of(item.settings.arguments, job_.buffers, file_of);
    for (const auto& path : std::set(inputs.begin(), inputs.end())) {
      const auto count = ++readers_[path];
      if (const auto writer = count == 1 ? writers.find(real(path)) : writers.end(); writer != writers.end()) {
        fail(ErrorKind::bad_input,
             "outputs collide with inputs: {} would overwrite {}; put the outputs in another folder",
             writer->second->label, printable(path.string()));
      }
    }
  }
}

std::size_t Batch::readers_of(const std::filesystem::path& path) const {
  const auto found = readers_.find(path);
  return found == readers_.end() ? 0 : found->second;
}

Job Batch::job_of(const Item& item) const {
  auto job = job_;
  item.settings.apply_to(job);
  // Into the order of the item's outputs.
  std::ranges::rotate(job.outputs, job.outputs.end() - std::ssize(item.settings.outputs));
  return job;
}

std::filesystem::path Batch::output_folder() const {
  auto folder = items_.front().outputs.front().parent_path();
  for (const auto& item : items_) {
    while (!item.outputs.front().native().starts_with((folder / "").native())) folder = folder.parent_path();
  }
  return folder;
}

}  // namespace clpool::cli
