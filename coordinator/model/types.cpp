#include <fmt/core.h>

#include <clpool/types.hpp>

namespace clpool {

std::string to_string(const Parameter& parameter) {
  if (parameter.space == Space::value) return fmt::format("{} {}", parameter.type.name, parameter.name);
  if (parameter.image)
    return fmt::format("{}_only {} {}", parameter.may_write ? "write" : "read", parameter.type.name, parameter.name);
  const bool constant = parameter.space == Space::constant;
  const char* const writable_space = parameter.space == Space::local ? "local" : "global";
  return fmt::format("{} {}{}{}* {}{}", constant ? "constant" : writable_space,
                     parameter.is_const && !constant ? "const " : "", parameter.is_volatile ? "volatile " : "",
                     parameter.type.name, parameter.is_restrict ? "restrict " : "", parameter.name);
}

std::string to_string(const Signature& signature) {
  std::string parameters;
  for (const auto& parameter : signature.parameters) {
    parameters += (parameters.empty() ? "" : ", ") + to_string(parameter);
  }
  return fmt::format("{}({})", signature.name, parameters);
}

}  // namespace clpool
