// Which stream a queue uses. A session runs one command at a time, and a buffer cannot leave it while a kernel runs, so
// queues must be apart before it is known which kernel is long. They are apart for as long as they share no memory.
// Then they merge into the older stream, so that queues and buffers only ever move one way.

#include "coordinator/icd/scheduling/queue.hpp"

namespace clpool::icd {
namespace {

constexpr std::size_t most_siblings = 4;
/// What a released queue has left behind is mostly short, and a new session is dearer than this.
constexpr std::chrono::milliseconds time_to_drain{100};
/// A worker drops an offer whose fetch is stuck in the client for long, behind more lists than the worker takes.
constexpr std::size_t most_batches_before_a_move = 8;

}  // namespace

Stream* CommandQueue::related_stream(const Command& command) const {
  for (const Use& use : command.uses) {
    if (Stream* holder = use.memory->contents->holder_on(first_stream.device)) return holder;
  }
  for (cl_event handle : command.events.awaited()) {
    const auto& queue = EventObject::from(handle, CL_INVALID_EVENT_WAIT_LIST).queue;
    if (queue && &queue->first_stream == &first_stream) return queue->stream_;
  }
  return nullptr;
}

Stream& CommandQueue::least_used_stream() {
  const auto queues_on = [&](const Stream* stream) {
    return std::ranges::count(context->queues, stream, &CommandQueue::stream_);
  };
  for (Stream* stream : first_stream.siblings()) {
    // Queues that have merged away come back for the buffers that they left, and would wait for this queue's kernels.
    if (stream != &first_stream && stream->link->allocated != stream->link->released) continue;
    // Another thread may take it meanwhile.
    if (queues_on(stream) == 0 && stream->drain_within(time_to_drain) && queues_on(stream) == 0) return *stream;
  }
  if (first_stream.failure() == CL_SUCCESS && first_stream.siblings().size() < most_siblings) {
    if (Stream* added = context->add_sibling(first_stream)) return *added;
  }
  return *std::ranges::min(first_stream.siblings(), {},
                           [&](const Stream* stream) { return std::pair(stream->is_busy(), queues_on(stream)); });
}

void CommandQueue::merge_with(Stream& other) {
  Stream* const older = other.place < stream_->place ? &other : stream_;
  Stream* const newer = older == &other ? stream_ : &other;
  for (CommandQueue* queue : context->queues) {
    if (queue->stream_ == newer) queue->stream_ = older;
  }
  stream_ = older;
}

void CommandQueue::place(Command& command) {
  if (stream_ == nullptr) {
    Stream* chosen = related_stream(command);
    if (chosen == nullptr) chosen = &least_used_stream();
    if (stream_ == nullptr) {
      stream_ = chosen;
      context->queues.push_back(this);
    }
  }
  bool may_move = false;
  if (!context->later_streams.empty()) {
    for (const Use& use : command.uses) {
      Stream* const holder = use.memory->contents->holder_on(first_stream.device);
      if (holder == nullptr || holder == stream_) continue;
      merge_with(*holder);
      may_move = true;
    }
  }
  command.stream = stream_;
  if (may_move) command.stream->drain(most_batches_before_a_move);
  for (Use& use : command.uses) use.allocation = use.memory->contents->on(*command.stream);
}

}  // namespace clpool::icd
