#include "common/kernel/source.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>

#include "common/base/crypto.hpp"
#include "common/base/fail.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/kernel/preprocessor/includes.hpp"
#include "common/kernel/source_scan.hpp"

namespace clpool {
namespace {

namespace fs = std::filesystem;

std::string normal_source_text(std::string_view text, const fs::path& path) {
  if (text.find('\0') != std::string_view::npos)
    fail(ErrorKind::bad_input, "{} is UTF-16 or not text at all; save it as UTF-8", printable(path.string()));
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::string normal;
  normal.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") normal += text[i] == '\r' ? '\n' : text[i];
  }
  return normal;
}

/// PyOpenCL ends what it builds with a constant of a random name, which nothing uses.
std::string_view without_cache_defeat(std::string_view text) {
  constexpr std::string_view opening = "\n\n__constant int pyopencl_defeat_cache_";
  const auto start = text.rfind(opening);
  if (start == std::string_view::npos) return text;
  const auto end = text.find_first_not_of("0123456789abcdef", start + opening.size());
  return end != std::string_view::npos && text.substr(end) == " = 0;" ? text.substr(0, start) : text;
}

void require_source_limits(std::size_t bytes, int files) {
  if (bytes > max_source_bytes || files > max_source_files) {
    fail(ErrorKind::limit, "a kernel source with its includes may have at most {} in {} files",
         format_bytes(max_source_bytes), max_source_files);
  }
}

/// Where headers that are given as text seem to lie. No real file can be there.
constexpr std::string_view header_folder = "/dev/null/headers";

class Bundler {
 public:
  Bundler(const BuildOptions& options, const std::map<std::string, std::string>& headers)
      : folders_(options.include_folders) {
    for (const auto& [name, text] : headers) headers_[(fs::path(header_folder) / name).lexically_normal()] = text;
    for (const auto& word : options.words) {
      source_.add_options(word);
      const auto equals = word.find('=');
      if (word.starts_with("-D")) macros_[word.substr(2, equals - 2)].insert(word.substr(equals + 1));
    }
  }

  wire::Source finish(std::string_view text, const fs::path& path) && {
    source_.set_name(path.filename().string());
    add(without_cache_defeat(text), path);
    if (has_macro_includes_) add_macro_includes();
    for (int index = 0; index < source_.files_size(); ++index) {
      for (const auto& [spelling, target] : files_[index].includes) {
        auto& include = *source_.mutable_files(index)->add_includes();
        include.set_spelling(spelling);
        include.set_file(target);
      }
    }
    check_source(source_);
    return std::move(source_);
  }

 private:
  struct File {
    fs::path path;
    std::vector<Directive> directives;
    std::map<std::string, std::uint32_t> includes;  ///< By spelling.
  };

  static fs::path identity(const fs::path& path) {
    std::error_code unresolved;
    auto resolved = fs::canonical(path, unresolved);
    return unresolved ? path : resolved;
  }

  /// Adds the file, and whatever it names literally or by a plain macro, in any branch.
  std::uint32_t add(std::string_view text, const fs::path& path) {
    const auto index = static_cast<std::uint32_t>(source_.files_size());
    indices_[identity(path)] = index;
    auto& file = *source_.add_files();
    file.set_text(normal_source_text(text, path));
    require_source_limits(bytes_ += file.text().size(), source_.files_size());

    for (const auto& directive : files_.emplace_back(File{path, scan_directives(file.text())}).directives) {
      if (directive.operand.empty()) continue;
      if (directive.keyword == "define") {
        macros_[directive.macro].insert(directive.operand);
        continue;
      }
      has_macro_includes_ |= !is_header_name(directive.operand);
      for (const auto& header : headers_named_by(directive.operand)) add_include(index, header);
    }
    return index;
  }

  /// Adds the files whose names take a real expansion. Here only branches that may be taken count, so that a line which
  /// no compiler reads changes no stored digest.
  void add_macro_includes() {
    const std::vector<std::string> options(source_.options().begin(), source_.options().end());
    preprocessor::follow_includes(
        options, {[this](std::uint32_t file) { return std::span<const Directive>(files_[file].directives); },
                  [this](std::uint32_t file, const std::string& header) { return add_include(file, header); }});
  }

  std::optional<std::uint32_t> add_include(std::uint32_t includer, const std::string& header) {
    File& file = files_[includer];
    const auto spelling = header.substr(1, header.size() - 2);
    const auto found = locate(spelling, header[0] == '"', file.path, includer == 0);
    if (!found) return {};
    const auto known = indices_.find(identity(*found));
    const auto target = known != indices_.end() ? known->second : add(text_of(*found), *found);
    if (file.includes.try_emplace(spelling, target).first->second != target) {
      fail(ErrorKind::bad_input, "in {}, \"{}\" and <{}> are different files; rename one",
           printable(file.path.string()), printable(spelling), printable(spelling));
    }
    return target;
  }

  /// The operand itself if it is a header's name, and otherwise every one that the macro has been given so far.
  std::vector<std::string> headers_named_by(const std::string& operand) {
    constexpr std::size_t max_steps = 200'000;
    std::vector<std::string> headers;
    std::set<std::string> followed;
    for (std::vector pending{operand}; !pending.empty();) {
      if (++steps_ > max_steps) fail(ErrorKind::limit, "a kernel source may name at most {} includes", max_steps);
      const auto next = std::move(pending.back());
      pending.pop_back();
      if (!followed.insert(next).second) continue;
      if (is_header_name(next)) {
        headers.push_back(next);
      } else if (const auto macro = macros_.find(next); macro != macros_.end()) {
        pending.insert(pending.end(), macro->second.begin(), macro->second.end());
      }
    }
    return headers;
  }

  std::optional<fs::path> locate(const std::string& spelling, bool quoted, const fs::path& includer,
                                 bool in_main_file) const {
    if (fs::path(spelling).is_absolute()) {
      for (const auto& folder : folders_) {
        auto copy = copy_of_absolute_include(folder, spelling);
        if (std::error_code absent; fs::is_regular_file(copy, absent)) return copy;
      }
    }
    std::vector<fs::path> folders;
    if (quoted) folders.push_back(includer.parent_path());
    folders.emplace(in_main_file ? folders.begin() : folders.end(), header_folder);
    folders.insert(folders.end(), folders_.begin(), folders_.end());
    for (const auto& folder : folders) {
      auto path = folder / spelling;
      if (headers_.contains(path.lexically_normal())) return path.lexically_normal();
      if (std::error_code absent; fs::is_regular_file(path, absent)) return path;
    }
    return std::nullopt;
  }

  std::string text_of(const fs::path& path) const {
    const auto header = headers_.find(path);
    return header != headers_.end() ? std::string(header->second) : read_file(path, max_source_bytes);
  }

  std::vector<fs::path> folders_;
  std::map<fs::path, std::string_view> headers_;
  std::map<std::string, std::set<std::string>> macros_;
  std::map<fs::path, std::uint32_t> indices_;
  std::deque<File> files_;  ///< In the order of the bundle.
  bool has_macro_includes_ = false;
  std::size_t bytes_ = 0;
  std::size_t steps_ = 0;
  wire::Source source_;
};

void check_unit(const wire::Source& source) {
  require_source_limits(source.ByteSizeLong(), source.files_size());
  if (source.files().empty()) fail(ErrorKind::bad_input, "a kernel source has no main file");
  for (const auto& file : source.files()) {
    for (const auto& include : file.includes()) {
      if (include.file() >= static_cast<std::uint32_t>(source.files_size()))
        fail(ErrorKind::bad_input, "a kernel source lacks its include \"{}\"", printable(include.spelling()));
    }
  }
  const std::vector<std::string> words(source.options().begin(), source.options().end());
  if (parse_build_options(words).words != words)
    fail(ErrorKind::bad_input, "a kernel source's build options are not in their canonical form");
}

std::string unit_digest(const wire::Source& source) {
  // Every count and length is written out, so that no two bundles share a framing.
  std::string framed = "clpool source 1\n";
  const auto number = [&](auto value) { framed += std::to_string(value) + '\n'; };
  const auto bytes = [&](const std::string& value) {
    number(value.size());
    framed += value;
  };
  number(source.files_size());
  for (const auto& file : source.files()) {
    bytes(file.text());
    number(file.includes_size());
    for (const auto& include : file.includes()) {
      bytes(include.spelling());
      number(include.file());
    }
  }
  number(source.options_size());
  std::ranges::for_each(source.options(), bytes);
  return hex(sha256(framed));
}

}  // namespace

wire::Source bundle_source(std::string_view text, const fs::path& path, const BuildOptions& options,
                           const std::map<std::string, std::string>& headers) {
  return Bundler(options, headers).finish(text, path);
}

fs::path copy_of_absolute_include(const fs::path& folder, const fs::path& include) {
  return folder / "absolute-paths" / include.lexically_normal().relative_path();
}

std::vector<const wire::Source*> units_of(const wire::Source& source) {
  std::vector units{&source};
  for (const auto& unit : source.linked()) units.push_back(&unit);
  return units;
}

void check_source(const wire::Source& source) {
  if (source.linked_size() >= max_source_units)
    fail(ErrorKind::limit, "a program may be linked from at most {} units", max_source_units);
  check_unit(source);
  for (const auto& unit : source.linked()) {
    if (!unit.linked().empty()) fail(ErrorKind::bad_input, "a linked unit of a kernel source has units of its own");
    check_unit(unit);
  }
}

std::string source_digest(const wire::Source& source) {
  if (source.linked().empty()) return unit_digest(source);
  std::string framed = "clpool linked source 1\n";
  for (const wire::Source* unit : units_of(source)) framed += unit_digest(*unit);
  return hex(sha256(framed));
}

std::string short_digest(std::string_view digest) { return printable(digest.substr(0, 16)); }

bool starts_digest(std::string_view typed, std::string_view digest) {
  constexpr std::size_t shortest = 6;
  return typed.size() >= shortest && digest.starts_with(typed);
}

}  // namespace clpool
