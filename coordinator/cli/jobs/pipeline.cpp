#include "coordinator/cli/jobs/pipeline.hpp"

#include "coordinator/cli/jobs/interrupt.hpp"

namespace clpool::cli {

Pipeline::~Pipeline() {
  for (const auto& pending : pending_) pending.future.cancel();
  for (const auto& pending : pending_) pending.future.wait();
}

void Pipeline::submit(List& list, Done done, Watch watch) {
  next_block();
  pending_.push_back({queue_.submit(list), std::move(done), std::move(watch)});
  ++submitted_;
}

void Pipeline::upload(const Input& input, const RawBuffer& to, Afterwards afterwards,
                      const std::function<void(std::uint64_t)>& sent) {
  const auto content = input.content();
  if (session_.restore(to, content)) return sent(content.size());
  for_each_block(input.form(), [&](std::uint64_t first, std::uint64_t count) {
    const auto bytes = input.read(first, count, next_block());
    submit(session_.list().write(to.bytes(first * input.form().element.size, bytes.size()), bytes),
           [&input, first, count, bytes, sent](const Report&) {
             input.release(first, count);
             sent(bytes.size());
           });
  });
  submit(session_.list().keep(to, content, afterwards), [](const Report&) {});
}

void Pipeline::download(const RawBuffer& from, const BufferForm& form,
                        const std::function<void(std::span<const std::byte>)>& received) {
  for_each_block(form, [&](std::uint64_t first, std::uint64_t count) {
    const auto bytes = next_block().take(count * form.element.size);
    submit(session_.list().read(from.bytes(first * form.element.size, bytes.size()), bytes),
           [bytes, received](const Report& report) {
             if (!report.error) received(bytes);
           });
  });
}

void Pipeline::finish() {
  while (!pending_.empty()) finish_oldest();
}

Scratch& Pipeline::next_block() {
  if (pending_.size() == depth) finish_oldest();
  return blocks_[submitted_ % depth];
}

void Pipeline::finish_oldest() {
  const auto& waited = pending_.front();
  while (!waited.future.wait_for(std::chrono::milliseconds(100))) {
    check_interrupt();
    if (waited.watch) waited.watch(waited.future);
  }
  check_interrupt();
  const auto oldest = std::move(pending_.front());
  pending_.pop_front();
  oldest.done(oldest.future.wait());
  oldest.future.get();
}

}  // namespace clpool::cli
