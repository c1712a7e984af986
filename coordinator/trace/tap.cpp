#include "coordinator/trace/tap.hpp"

#include <atomic>

#include "common/base/scratch.hpp"
#include "coordinator/trace/spool.hpp"
#include "proto/device.pb.h"

namespace clpool::trace {
namespace {

std::atomic<std::uint64_t> tapped_sessions = 0;

}  // namespace

Tap::Tap(std::string_view node, const wire::Device& device) : session_(tapped_sessions++) {
  add({.kind = Record::Kind::opened, .text = node, .message = device.SerializeAsString()});
}

void Tap::add(Record record) const {
  record.owner = session_;
  record.begin = record.end = Clock::now();
  spool(record);
}

void Tap::request(std::string_view message, std::uint64_t written, std::uint64_t read) const {
  add({.kind = Record::Kind::request, .numbers = {written, read}, .message = message});
}

void Tap::reply(std::span<const std::byte> message) const {
  add({.kind = Record::Kind::reply, .message = as_text(message)});
}

void Tap::list_end(const Traffic& traffic) const {
  add({.kind = Record::Kind::list_end, .numbers = {traffic.sent, traffic.received}});
}

void Tap::closed(const Traffic& traffic) const {
  add({.kind = Record::Kind::closed, .numbers = {traffic.sent, traffic.received}});
}

}  // namespace clpool::trace
