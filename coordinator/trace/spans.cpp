#include "coordinator/trace/spans.hpp"

#include <pthread.h>

#include "coordinator/trace/spool.hpp"

namespace clpool {
namespace {

thread_local std::string_view innermost_span;

std::uint64_t traced_thread() {
  // A forked child's thread has another id, and its parent's memory.
  thread_local std::uint64_t id = 0;
  [[maybe_unused]] static const int renewal = ::pthread_atfork(nullptr, nullptr, [] { id = 0; });
  if (id == 0) id = static_cast<std::uint64_t>(::gettid());
  return id;
}

}  // namespace

TraceSpan::TraceSpan(std::string_view name) {
  if (!is_traced()) return;
  outer_name_ = std::exchange(innermost_span, name);
  begin_ = Clock::now();
}

TraceSpan::~TraceSpan() {
  if (!is_traced()) return;
  trace::spool({.kind = trace::Record::Kind::span,
                .owner = traced_thread(),
                .begin = begin_,
                .end = Clock::now(),
                .text = std::exchange(innermost_span, outer_name_)});
}

void trace::Wait::end() const {
  spool({.kind = Record::Kind::wait,
         .owner = traced_thread(),
         .begin = begin_,
         .end = Clock::now(),
         .numbers = {std::to_underlying(what_), answered_ ? 1U : 0U},
         .text = innermost_span});
}

}  // namespace clpool
