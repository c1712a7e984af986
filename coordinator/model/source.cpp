#include "common/kernel/source.hpp"

#include <algorithm>
#include <clpool/source.hpp>

#include "common/base/fail.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "coordinator/model/link_file.hpp"
#include "coordinator/model/source_state.hpp"

namespace clpool {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view unnamed_source = "program.cl";

std::string path_word(const fs::path& path) {
  return shell_word(path.string().starts_with('-') ? "./" + path.string() : path.string());
}

std::shared_ptr<Source::State> state_for(wire::Source bundle) {
  check_source(bundle);
  auto state = std::make_shared<Source::State>();
  state->digest = source_digest(bundle);
  state->bundle = std::move(bundle);
  return state;
}

std::shared_ptr<Source::State> source_state(std::string_view text, const fs::path& path,
                                            const std::vector<std::string>& typed,
                                            const std::map<std::string, std::string>& headers = {}) {
  const auto options = parse_build_options(typed);
  auto state = state_for(bundle_source(text, path, options, headers));
  state->allow_hint = path_word(path);
  for (const auto& word : options.words) {
    state->allow_hint += word.starts_with("-D") ? " -D " + shell_word(word.substr(2)) : " --option=" + shell_word(word);
  }
  for (const auto& folder : options.include_folders) {
    state->include_folders.push_back(settled_path(folder / ""));
    if (state->bundle.files_size() > 1) state->allow_hint += " -I " + shell_word(folder.string());
  }
  return state;
}

void save_source_file(const fs::path& path, std::string_view text) {
  std::error_code reported_by_the_write;
  fs::create_directories(path.parent_path(), reported_by_the_write);
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

/// Saves each include where -I `headers` finds it, if there is such a place.
void save_includes(const wire::Source& bundle, const fs::path& headers) {
  // The absolute paths of the files that are named by one, and of those that they include from beside them.
  std::map<std::uint32_t, fs::path> absolute;
  for (int index = 0; index < bundle.files_size(); ++index) {
    const auto includer = absolute.find(index);
    const auto folder = includer != absolute.end() ? includer->second.parent_path() : fs::path();
    for (const auto& include : bundle.files(index).includes()) {
      const auto path = (folder / include.spelling()).lexically_normal();
      const auto& text = bundle.files(static_cast<int>(include.file())).text();
      if (path.is_absolute()) {
        absolute.emplace(include.file(), path);
        save_source_file(copy_of_absolute_include(headers, path), text);
      } else if (!path.empty() && *path.begin() != "..") {
        save_source_file(headers / path, text);
      }
    }
  }
}

/// Saves a unit and its includes under `root`, and returns how to read it again.
ListedUnit save_unit(const Source::State& unit, const fs::path& root) {
  const auto& bundle = unit.bundle;
  ListedUnit saved{root / fs::path(bundle.name()).filename()};
  const auto headers = root / "include";
  save_source_file(saved.file, bundle.files(0).text());
  save_includes(bundle, headers);
  const auto is_found_with = [&](const std::vector<fs::path>& folders) {
    saved.options.assign(bundle.options().begin(), bundle.options().end());
    for (const auto& each : folders) saved.options.push_back("-I" + each.string());
    return Source::from_file(saved.file, saved.options).digest() == unit.digest;
  };
  if (is_found_with({headers})) return saved;
  // Includes that climb with ".." or share a spelling fit in no one folder, so the copy refers to the originals.
  auto originals = unit.include_folders;
  originals.insert(originals.begin(), unit.path.empty() ? fs::current_path() : unit.path.parent_path());
  if (!is_found_with(originals))
    fail(ErrorKind::io, "the includes of {} have changed since it was read", printable(saved.file.string()));
  return saved;
}

}  // namespace

fs::path settled_path(const fs::path& path) {
  std::error_code unresolved;
  const auto absolute = fs::current_path() / path;
  const auto folder = fs::canonical(absolute.parent_path(), unresolved);
  return ((unresolved ? absolute.parent_path() : folder) / absolute.filename()).lexically_normal();
}

Source Source::from_file(const fs::path& path, const std::vector<std::string>& options) {
  std::shared_ptr<State> state;
  if (path.extension() == link_file_extension) {
    std::vector<Source> units;
    for (const auto& [file, own_options] : read_link_file(path))
      units.push_back(Source(source_state(read_file(file, max_source_bytes), file, own_options)));
    state = std::make_shared<State>(link(units, options).state());
    if (units.size() > 1) state->bundle.set_name(path.filename().string());
    state->allow_hint = path_word(path);
    for (const auto& word : options) state->allow_hint += " --option=" + shell_word(word);
  } else {
    state = source_state(read_file(path, max_source_bytes), path, options);
  }
  state->path = settled_path(path);
  return Source(std::move(state));
}

Source Source::from_text(std::string_view text, const std::vector<std::string>& options) {
  return from_text(text, options, {});
}

Source Source::from_text(std::string_view text, const std::vector<std::string>& options,
                         const std::map<std::string, std::string>& headers) {
  return Source(source_state(text, unnamed_source, options, headers));
}

Source Source::link(const std::vector<Source>& units, const std::vector<std::string>& options) {
  if (units.empty()) fail(ErrorKind::bad_input, "linking needs at least one unit");
  const auto with_options = [&](const Source& unit) {
    if (options.empty()) return unit;
    auto state = std::make_shared<State>(unit.state());
    std::vector<std::string> words(state->bundle.options().begin(), state->bundle.options().end());
    words.insert(words.end(), options.begin(), options.end());
    words = parse_build_options(words).words;
    state->bundle.mutable_options()->Assign(words.begin(), words.end());
    state->digest = source_digest(state->bundle);
    state->allow_hint.clear();
    return Source(std::move(state));
  };
  std::vector<Source> all;
  for (const Source& part : units) {
    const auto& its_units = part.state().units;
    std::ranges::transform(its_units.empty() ? std::vector{part} : its_units, std::back_inserter(all), with_options);
  }
  if (all.size() == 1) return all.front();
  wire::Source bundle = all.front().state().bundle;
  for (const Source& unit : std::span(all).subspan(1)) *bundle.add_linked() = unit.state().bundle;
  auto state = state_for(std::move(bundle));
  state->units = std::move(all);
  return Source(std::move(state));
}

std::string Source::to_bytes() const { return state_->bundle.SerializeAsString(); }

Source Source::from_bytes(std::string_view bytes) {
  wire::Source bundle;
  if (bytes.size() > max_source_bytes || !bundle.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    fail(ErrorKind::bad_input, "these bytes are not a kernel source");
  check_source(bundle);
  std::vector<Source> units;
  for (const wire::Source* unit : units_of(bundle)) {
    wire::Source alone = *unit;
    alone.clear_linked();
    alone.set_name(std::string(unnamed_source));
    units.push_back(Source(state_for(std::move(alone))));
  }
  return link(units);
}

const std::string& Source::digest() const { return state_->digest; }

Source Source::save_copy(const fs::path& folder) const {
  const auto root = fs::absolute(folder) / short_digest(digest());
  if (state_->units.empty()) {
    const auto [file, options] = save_unit(*state_, root);
    return from_file(file, options);
  }
  std::vector<ListedUnit> saved;
  for (const Source& unit : state_->units)
    saved.push_back(save_unit(unit.state(), root / std::to_string(saved.size() + 1)));
  const auto list = (root / unnamed_source).replace_extension(link_file_extension);
  save_source_file(list, link_file_text(saved, root));
  return from_file(list);
}

}  // namespace clpool
