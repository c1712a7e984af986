#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace clpool {

inline constexpr std::size_t key_size = 32;

/// A node's Ed25519 key pair, in raw bytes.
class NodeKey {
 public:
  explicit NodeKey(std::string private_key);
  static NodeKey generate();
  static NodeKey read(const std::filesystem::path& file);
  /// Writes the key for its owner's eyes only, unless the file exists. Returns the key that the file then holds.
  NodeKey write_new(const std::filesystem::path& file) const;

  const std::string& private_key() const { return private_; }
  const std::string& public_key() const { return public_; }
  std::string sign(std::string_view message) const;

 private:
  std::string private_;
  std::string public_;
};

bool is_signed_by(std::string_view public_key, std::string_view message, std::string_view signature);

}  // namespace clpool
