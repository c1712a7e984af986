#include "common/kernel/source.hpp"

#include <clpool/source.hpp>

#include "common/base/fail.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "coordinator/model/source_state.hpp"

namespace clpool {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view unnamed_source = "program.cl";

std::shared_ptr<Source::State> source_state(std::string_view text, const fs::path& path,
                                            const std::vector<std::string>& typed) {
  const auto options = parse_build_options(typed);
  auto state = std::make_shared<Source::State>();
  state->bundle = bundle_source(text, path, options);
  state->digest = source_digest(state->bundle);
  state->allow_hint = shell_word(path.string().starts_with('-') ? "./" + path.string() : path.string());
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

}  // namespace

fs::path settled_path(const fs::path& path) {
  std::error_code unresolved;
  const auto absolute = fs::current_path() / path;
  const auto folder = fs::canonical(absolute.parent_path(), unresolved);
  return ((unresolved ? absolute.parent_path() : folder) / absolute.filename()).lexically_normal();
}

Source Source::from_file(const fs::path& path, const std::vector<std::string>& options) {
  auto state = source_state(read_file(path, max_source_bytes), path, options);
  state->path = settled_path(path);
  return Source(std::move(state));
}

Source Source::from_text(std::string_view text, const std::vector<std::string>& options) {
  return Source(source_state(text, unnamed_source, options));
}

const std::string& Source::digest() const { return state_->digest; }

Source Source::save_copy(const fs::path& folder) const {
  const auto& bundle = state_->bundle;
  const auto root = fs::absolute(folder) / short_digest(digest());
  const auto main = root / bundle.name();
  const auto headers = root / "include";
  save_source_file(main, bundle.files(0).text());
  for (const auto& file : bundle.files()) {
    for (const auto& include : file.includes()) {
      const auto relative = fs::path(include.spelling()).lexically_normal();
      if (relative.is_relative() && *relative.begin() != "..")
        save_source_file(headers / relative, bundle.files(static_cast<int>(include.file())).text());
    }
  }
  const std::vector<std::string> options(bundle.options().begin(), bundle.options().end());
  const auto reread = [&](const std::vector<fs::path>& folders) {
    auto all = options;
    for (const auto& each : folders) all.push_back("-I" + each.string());
    return from_file(main, all);
  };
  if (auto copy = reread({headers}); copy.digest() == digest()) return copy;
  // Includes that climb with ".." or share a spelling fit in no one folder, so the copy refers to the originals.
  auto originals = state_->include_folders;
  originals.insert(originals.begin(), state_->path.empty() ? fs::current_path() : state_->path.parent_path());
  auto copy = reread(originals);
  if (copy.digest() != digest())
    fail(ErrorKind::io, "the includes of {} have changed since it was read", printable(main.string()));
  return copy;
}

}  // namespace clpool
