#pragma once

#include <fmt/core.h>

#include <clpool/error.hpp>
#include <utility>

namespace clpool {
namespace wire {
class Failure;
}

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

/// Throws "what: <the text of errno>".
[[noreturn]] void fail_errno(std::string_view what, ErrorKind kind = ErrorKind::io);

void to_wire(const Error& error, wire::Failure& failure);
/// The message comes out printable, as it may be a peer's.
Error from_wire(const wire::Failure& failure);

}  // namespace clpool
