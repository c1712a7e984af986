#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace clpool {

/// OpenCL C with its includes and build options. It names a program on a worker's allowlist, and is never sent with a
/// job.
class Source {
 public:
  /// `options` are as a compiler takes them, a word each: "-DN=3", or "-I" and "include". A file whose name
  /// ends in ".cllink" lists units to link, as `save_copy` writes it.
  static Source from_file(const std::filesystem::path& path, const std::vector<std::string>& options = {});
  /// Its quoted includes are looked for in the current folder first.
  static Source from_text(std::string_view text, const std::vector<std::string>& options = {});
  /// The same, but `headers` come before any file. They are texts, by the names that they are included as.
  static Source from_text(std::string_view text, const std::vector<std::string>& options,
                          const std::map<std::string, std::string>& headers);
  /// One program from several translation units, which share functions and variables by C's rules. Each keeps its own
  /// macros, options and includes. `options`, such as "-cl-denorms-are-zero", are added to those of each.
  static Source link(const std::vector<Source>& units, const std::vector<std::string>& options = {});

  /// All of the source, with its includes, for `from_bytes` in any process. That throws `bad_input` for other bytes.
  std::string to_bytes() const;
  static Source from_bytes(std::string_view bytes);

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
