#pragma once

#include <chrono>
#include <clpool/error.hpp>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/transport/address.hpp"
#include "common/transport/tls.hpp"
#include "proto/hello.pb.h"

namespace clpool {

inline constexpr std::size_t max_hello_bytes = 64 << 10;
/// The largest other message between two nodes outside a session.
inline constexpr std::size_t max_answer_bytes = 64 << 20;

/// One node to greet. Its addresses are tried in order, without waiting long for each. The Hello goes only to one that
/// proves the key.
struct Call {
  std::string key;
  std::vector<std::string> addresses;
  wire::Hello hello;
  bool was_silent = false;  ///< It timed out a moment ago, so it is hardly waited for once others have answered.
};

struct Answer {
  std::string key;
  std::string address;              ///< The one at which it answered, if it did.
  std::optional<TlsStream> stream;  ///< The connection, unless there is an error.
  wire::Welcome welcome;
  std::optional<Error> error;  ///< Its refusal, or why there was no answer.
  bool silent = false;         ///< It timed out.
};

struct Patience {
  std::chrono::milliseconds to_reach{4'000};  ///< Until the TLS handshake is done.
  std::chrono::milliseconds to_answer{120'000};
  /// After an answer that satisfies this, the other nodes get only a short time more.
  std::function<bool(const Answer&)> enough;
};

using Connector = std::function<Fd(const Address&)>;

/// Greets all the nodes at once, on the caller's thread. The answers are in the order of the calls.
std::vector<Answer> call_nodes(const TlsContext& tls, std::span<const Call> calls, const Patience& patience,
                               const Connector& connect = start_connecting);

}  // namespace clpool
