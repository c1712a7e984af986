#pragma once

#include <google/protobuf/arena.h>

#include <array>
#include <span>

#include "common/base/fail.hpp"
#include "common/base/per_thread.hpp"

namespace clpool {

/// Room for one message at a time, which for a small one takes nothing from the heap.
class MessageScratch {
 public:
  /// An empty message. The last one is gone.
  template <class Message>
  Message& make() {
    arena_.Reset();
    return *google::protobuf::Arena::CreateMessage<Message>(&arena_);
  }

  template <class Message>
  const Message& parse(std::span<const std::byte> bytes) {
    auto& message = make<Message>();
    if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      fail(ErrorKind::protocol, "a malformed {} message", message.GetTypeName());
    }
    return message;
  }

 private:
  alignas(8) std::array<char, 16U << 10U> block_;
  google::protobuf::Arena arena_{block_.data(), block_.size()};
};

inline MessageScratch& thread_scratch() { return per_thread<MessageScratch>(); }

}  // namespace clpool
