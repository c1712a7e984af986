#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace clpool {

/// OpenCL C with its includes and build options. It names a program on a worker's allowlist, and is never sent with a
/// job.
class Source {
 public:
  /// `options` are as a compiler takes them, a word each: "-DN=3", or "-I" and "include".
  static Source from_file(const std::filesystem::path& path, const std::vector<std::string>& options = {});
  /// Its quoted includes are looked for in the current folder first.
  static Source from_text(std::string_view text, const std::vector<std::string>& options = {});

  /// SHA-256 in hex. Line ends, a BOM, the file's name and where the includes lie play no part.
  const std::string& digest() const;

  /// Saves the text and its includes in a subfolder of `folder`, for a worker's owner to review. The result has the
  /// same digest, and a refusal of it names the saved file in the command that would allow it.
  Source save_copy(const std::filesystem::path& folder) const;

  struct State;
  const State& state() const { return *state_; }

 private:
  explicit Source(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

}  // namespace clpool
