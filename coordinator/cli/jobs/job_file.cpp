#include "coordinator/cli/jobs/job_file.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/fail.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/base/utf8.hpp"
#include "common/state/toml_number.hpp"
#include "coordinator/cli/jobs/words.hpp"

namespace clpool::cli {
namespace {

constexpr std::int64_t job_format_version = 1;
constexpr std::uint64_t max_job_file = 4U << 20U;

class JobFileReader {
 public:
  JobFileReader(const std::filesystem::path& path, const std::vector<std::string>& compiler_options)
      : file_(printable(path.string())), folder_(path.parent_path()), compiler_options_(compiler_options) {}

  Job read(std::string_view content) {
    const auto root = parse(content);
    if (const auto version = whole(root, "version"); version.value_or(0) > job_format_version) {
      fail(ErrorKind::version_mismatch, "{}: the job has format version {}, and this clpool reads version {}",
           place(*root.get("version")), *version, job_format_version);
    }
    only_keys(root, {"version", "f64", "buffers", "steps", "outputs"});
    if (const auto* const f64 = root.get("f64")) {
      const auto word = text(*f64, "f64");
      job_.f64 = at_place(place(*f64), [&] { return parse_f64(word, "\"f64\""); });
    }
    each_entry(root, "buffers", [&](const std::string& name, const toml::node& value) {
      const Job::Named given{name, text(value, name), place(value)};
      job_.buffers.push_back(at_place(given.place, [&] { return parse_buffer(given, folder_); }));
    });
    each_entry(root, "outputs", [&](const std::string& name, const toml::node& value) {
      for (const auto* path : one_or_many(value)) {
        job_.outputs.push_back({name, folder_ / text(*path, name), place(*path)});
      }
    });
    for (const auto* table : step_tables(root)) {
      label_ = fmt::format("step {}", job_.steps.size() + 1);
      job_.steps.push_back(step(*table));
    }
    return std::move(job_);
  }

 private:
  toml::table parse(std::string_view content) const {
    // toml++ limits the nesting of values, but recurses once for each part of a dotted key.
    constexpr std::size_t max_dots = 1000;
    std::size_t line = 1;
    std::size_t dots = 0;
    for (const char c : content) {
      if (c == '\n') ++line;
      dots = c == '\n' ? 0 : dots + (c == '.' ? 1 : 0);
      if (dots > max_dots) fail(ErrorKind::limit, "{}:{}: a line may have at most {} dots", file_, line, max_dots);
    }
    try {
      return toml::parse(content);
    } catch (const toml::parse_error& error) {
      fail(ErrorKind::bad_input, "{}:{}: {}", file_, error.source().begin.line, printable(error.description()));
    }
  }

  std::string place(const toml::node& node) const {
    return fmt::format("{}:{}{}{}", file_, node.source().begin.line, label_.empty() ? "" : ": ", label_);
  }

  template <class... Args>
  [[noreturn]] void refuse(const toml::node& node, fmt::format_string<Args...> format, Args&&... args) const {
    fail(ErrorKind::bad_input, "{}: {}", place(node), printable(fmt::format(format, std::forward<Args>(args)...)));
  }

  void only_keys(const toml::table& table, const std::vector<std::string>& known) const {
    for (const auto& [key, value] : table) {
      if (std::ranges::find(known, key.str()) != known.end()) continue;
      const auto near = suggestion(key.str(), known);
      refuse(value, "unknown key \"{}\"{}", key.str(),
             near.empty() ? fmt::format("; the keys here are {}", fmt::join(known, ", ")) : near);
    }
  }

  const toml::node& required(const toml::table& table, std::string_view key) const {
    if (!table.contains(key)) refuse(table, "\"{}\" is missing", key);
    return *table.get(key);
  }

  std::string text(const toml::node& node, std::string_view key) const {
    const auto value = node.value_exact<std::string>();
    if (!value || value->find('\0') != std::string::npos) refuse(node, "\"{}\" must be a string", key);
    return *value;
  }

  Job::Named buffer_name(const toml::node& node, std::string_view key) const {
    return {text(node, key), "", place(node)};
  }

  std::uint64_t whole_value(const toml::node& node, std::string_view key, std::int64_t least = 0) const {
    const auto value = whole_number(node);
    if (!value || *value < least) refuse(node, "\"{}\" must be a whole number, {} or more", key, least);
    return *value;
  }

  std::optional<std::uint64_t> whole(const toml::table& table, std::string_view key, std::int64_t least = 0) const {
    return table.contains(key) ? std::optional(whole_value(*table.get(key), key, least)) : std::nullopt;
  }

  static std::vector<const toml::node*> one_or_many(const toml::node& node) {
    if (!node.is_array()) return {&node};
    std::vector<const toml::node*> items;
    for (const auto& item : *node.as_array()) items.push_back(&item);
    return items;
  }

  template <class Use>
  void each_entry(const toml::table& table, std::string_view key, Use use) const {
    const auto* const node = table.get(key);
    if (node == nullptr) return;
    if (!node->is_table()) refuse(*node, "\"{}\" must be a table of name = value", key);
    for (const auto& [name, value] : *node->as_table()) use(std::string(name.str()), value);
  }

  /// As it would be typed on the command line, so that one parser decides what a parameter can take.
  std::string value_text(const toml::node& node, std::string_view key) const {
    if (node.is_string()) return text(node, key);
    if (node.is_integer() || node.is_boolean()) return std::to_string(*node.value<std::int64_t>());
    if (node.is_floating_point()) {
      auto digits = fmt::format("{}", *node.value<double>());
      return digits.find_first_not_of("-0123456789") == std::string::npos ? digits + ".0" : digits;
    }
    if (!node.is_array()) refuse(node, "\"{}\" must be a number, an array of numbers or a string", key);
    std::vector<std::string> items;
    for (const auto& item : *node.as_array()) items.push_back(value_text(item, key));
    return fmt::format("{}", fmt::join(items, ","));
  }

  Sizes sizes(const toml::table& table, std::string_view key) const {
    const auto* const node = table.get(key);
    if (node == nullptr) return {};
    Shape values;
    for (const auto* item : one_or_many(*node)) values.push_back(whole_value(*item, key, key == "offset" ? 0 : 1));
    if (values.empty() || values.size() > 3) refuse(*node, "\"{}\" must have one to three sizes", key);
    return Sizes(values);
  }

  std::vector<const toml::table*> step_tables(const toml::table& parent) const {
    const auto* const node = parent.get("steps");
    if (node == nullptr) fail(ErrorKind::bad_input, "{}: the job has no [[steps]]", file_);
    if (!node->is_array_of_tables()) refuse(*node, "each step must be a table that starts with [[steps]]");
    std::vector<const toml::table*> tables;
    for (const auto& item : *node->as_array()) tables.push_back(item.as_table());
    return tables;
  }

  Job::Step step(const toml::table& table) {
    Job::Step result;
    if (table.contains("steps")) {
      only_keys(table, {"steps", "repeat", "swap"});
      const auto outer = label_;
      for (const auto* inner : step_tables(table)) {
        label_ = fmt::format("{}.{}", outer, result.actions.size() + 1);
        result.actions.push_back(action(*inner, {}));
      }
      label_ = outer;
    } else {
      result.actions.push_back(action(table, {"repeat", "swap"}));
    }
    result.repeat = whole(table, "repeat", 1).value_or(1);
    if (const auto* const swap = table.get("swap")) result.swaps = swaps(*swap);
    return result;
  }

  std::vector<std::pair<Job::Named, Job::Named>> swaps(const toml::node& node) const {
    const bool many = node.is_homogeneous(toml::node_type::array) && node.is_array();
    std::vector<std::pair<Job::Named, Job::Named>> pairs;
    std::set<std::string> seen;
    for (const auto* pair : many ? one_or_many(node) : std::vector{&node}) {
      const auto names = one_or_many(*pair);
      if (names.size() != 2) refuse(*pair, "\"swap\" must be two buffers' names, or a list of such pairs");
      for (const auto* name : names) {
        if (!seen.insert(text(*name, "swap")).second) refuse(*name, R"("swap" names "{}" twice)", text(*name, "swap"));
      }
      pairs.emplace_back(buffer_name(*names[0], "swap"), buffer_name(*names[1], "swap"));
    }
    return pairs;
  }

  Job::Action action(const toml::table& table, std::vector<std::string> keys) {
    static const std::map<std::string, std::vector<std::string>> keys_by_kind{
        {"kernel", {"global", "local", "offset", "args", "define", "include"}},
        {"fill", {"value", "offset", "count"}},
        {"copy", {"to", "from_offset", "to_offset", "count"}}};
    const auto present = [&](const auto& kind) { return table.contains(kind.first); };
    const auto kinds = std::ranges::count_if(keys_by_kind, present);
    for (const auto& [kind, own_keys] : keys_by_kind) {
      if (kinds != 0 && !table.contains(kind)) continue;
      keys.push_back(kind);
      for (const auto& key : own_keys) {
        if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
      }
    }
    if (kinds == 1) {
      const auto& kind = std::ranges::find_if(keys_by_kind, present)->first;
      label_ += fmt::format(" ({})", kind == "kernel" ? printable(text(*table.get(kind), kind)) : kind);
    }
    only_keys(table, keys);
    if (kinds != 1) refuse(table, R"(a step needs exactly one of "kernel", "fill" and "copy")");

    if (const auto* const kernel = table.get("kernel")) return {launch(table), place(*kernel)};
    if (const auto* const fill = table.get("fill")) {
      return {Job::Fill{buffer_name(*fill, "fill"), value_text(required(table, "value"), "value"),
                        whole(table, "offset").value_or(0), whole(table, "count", 1)},
              place(*fill)};
    }
    const auto& copy = required(table, "copy");
    return {Job::Copy{buffer_name(copy, "copy"), buffer_name(required(table, "to"), "to"),
                      whole(table, "from_offset").value_or(0), whole(table, "to_offset").value_or(0),
                      whole(table, "count", 1)},
            place(copy)};
  }

  Job::Launch launch(const toml::table& table) {
    Job::Launch result{.kernel = kernel(table)};
    if (const auto global = required(table, "global").value_exact<std::string>(); global && global->starts_with('@')) {
      result.grid_from = global->substr(1);
    } else {
      result.grid.global = sizes(table, "global");
    }
    result.grid.local = sizes(table, "local");
    result.grid.offset = sizes(table, "offset");
    each_entry(table, "args", [&](const std::string& name, const toml::node& value) {
      result.arguments.push_back({name, value_text(value, name), place(value)});
    });
    return result;
  }

  std::size_t kernel(const toml::table& table) {
    const auto& node = required(table, "kernel");
    const auto word = text(node, "kernel");
    std::vector<std::string> options;
    each_entry(table, "define", [&](const std::string& name, const toml::node& value) {
      const auto overrides = [&](const std::string& option) { return (option + "=").starts_with(name + "="); };
      if (std::ranges::none_of(compiler_options_, overrides)) {
        options.push_back(fmt::format("-D{}={}", name, value_text(value, name)));
      }
    });
    if (const auto* const include = table.get("include")) {
      for (const auto* item : one_or_many(*include))
        options.push_back("-I" + (folder_ / text(*item, "include")).string());
    }
    if (names_source(word)) options.insert(options.end(), compiler_options_.begin(), compiler_options_.end());

    const auto [known, is_new] = kernel_indices_.try_emplace({word, options}, job_.kernels.size());
    if (is_new) {
      job_.kernel_places.push_back(place(node));
      job_.kernels.push_back(at_place(place(node), [&] { return parse_kernel(word, folder_, options); }));
    }
    return known->second;
  }

  std::string file_;
  std::filesystem::path folder_;
  const std::vector<std::string>& compiler_options_;
  std::string label_;  ///< Of the step being read.
  std::map<std::pair<std::string, std::vector<std::string>>, std::size_t> kernel_indices_;
  Job job_{.from_file = true};
};

}  // namespace

Job parse_job_file(std::string_view text, const std::filesystem::path& path,
                   const std::vector<std::string>& compiler_options) {
  require_utf8(text, path);
  return JobFileReader(path, compiler_options).read(text);
}

Job read_job_file(const std::filesystem::path& path, const std::vector<std::string>& compiler_options) {
  return parse_job_file(read_file(path, max_job_file), path, compiler_options);
}

}  // namespace clpool::cli
