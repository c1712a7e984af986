#pragma once

#include <list>

#include "coordinator/icd/objects/memory.hpp"
#include "coordinator/icd/scheduling/event.hpp"

namespace clpool::icd {

/// The last three parameters of every clEnqueue call.
struct Events {
  std::span<const cl_event> awaited() const {
    require((count == 0) == (waits == nullptr), CL_INVALID_EVENT_WAIT_LIST);
    return {waits, count};
  }

  cl_uint count = 0;
  const cl_event* waits = nullptr;
  cl_event* made = nullptr;
};

struct Use {
  enum Kind { reads, writes, replaces_all };

  static Use reading(Memory& memory) { return {memory.shared_from_this()}; }
  static Use writing(Memory& memory, std::size_t bytes = 0) {
    return {memory.shared_from_this(), bytes == memory.contents->size() ? replaces_all : writes};
  }

  // The memory object on the worker, once the command is placed.
  RawBuffer bytes() const { return allocation->bytes.bytes(memory->origin, memory->size); }
  RawBuffer bytes(std::size_t offset, std::size_t size) const { return bytes().bytes(offset, size); }
  Image image() const { return memory->parent ? Image::on_buffer(bytes(), memory->shape->format) : allocation->image; }

  std::shared_ptr<Memory> memory;
  Kind kind = reads;
  std::shared_ptr<Allocation> allocation;
};

using Uses = std::span<const Use>;

/// All of a command but what it adds to a list.
struct Command {
  cl_command_type type = CL_COMMAND_MARKER;
  Events events;
  std::span<Use> uses;
  std::uint64_t weight = 0;  ///< Bytes moved or items run.
  bool blocking = false;
  const Kernel* kernel = nullptr;
  HostSpan transfer;                 ///< The program's memory that it reads or writes.
  std::shared_ptr<const void> kept;  ///< What must live until it ends, beside its `uses`.
  Stream* stream = nullptr;          ///< Once it is placed.
  bool returns_early = false;        ///< A blocking write that is not waited for, unless it is held.
};

/// Issues each command to its stream at once if it can: the stream's order then covers the queue's, and any wait for an
/// event of the same stream. It holds a command that needs a user event or something from another stream.
class CommandQueue : public Object<CommandQueue, _cl_command_queue, CL_INVALID_COMMAND_QUEUE> {
 public:
  static constexpr cl_command_queue_properties supported_properties =
      CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

  CommandQueue(Context& owner, Stream& first_on_device, cl_command_queue_properties chosen)
      : context(owner.shared_from_this()), first_stream(first_on_device), properties(chosen) {}

  /// Chooses the command's stream, and makes room there for what it uses. It may wait.
  void place(Command& command);
  /// `record(list, uses)` adds exactly one command. It is copied if the command is held, so it owns what it needs.
  template <class Record>
  void enqueue(Command command, const Record& record) {
    if (command.stream == nullptr) place(command);
    if (!admit(command)) return hold(command, record);
    const cl_ulong queued = profiles() ? host_time() : 0;
    command.stream->open();
    record(command.stream->list(), command.uses);
    conclude(command, queued);
  }
  /// For a command that gives the device nothing to do.
  void enqueue(const Command& command);

  /// Whether this blocking write may return once its bytes are copied: it is small, and has nothing else to wait for.
  bool may_return_early(const Command& write) const;

  void flush() const;
  void finish();
  /// Flushes. After the last release the program cannot wait for the queue, so its transfers are waited for then.
  void on_release(bool last);
  bool profiles() const { return (properties & CL_QUEUE_PROFILING_ENABLE) != 0; }

  /// Issues every queue's held commands that can now go, and ends those that never can.
  static void issue_held();
  // About the held commands of every queue.
  static bool holds_use_of(const Contents& contents);
  static bool holds_transfer(const HostSpan& memory);

  const std::shared_ptr<Context> context;
  Stream& first_stream;  ///< The context's on this device, which need not be the queue's.
  const cl_command_queue_properties properties;
  std::vector<cl_queue_properties> property_words;

 private:
  struct Held {
    std::shared_ptr<EventObject> event;
    std::vector<std::shared_ptr<EventObject>> waits;
    std::vector<Use> uses;
    std::optional<Kernel> kernel;
    std::function<void(List&, Uses)> record;
    HostSpan transfer;
    std::shared_ptr<const void> kept;
    Stream* stream;
  };
  static bool any_held(const std::function<bool(const Held&)>& test);

  bool in_order() const { return (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0; }

  Stream* related_stream(const Command& command) const;
  Stream& least_used_stream();
  void merge_with(Stream& other);

  std::shared_ptr<EventObject> new_event(cl_command_type type, cl_ulong queued);

  /// Checks the wait list. True if the command can be issued now.
  bool admit(const Command& command);
  void note_issued(const Command& command, EventObject* event);
  void conclude(const Command& command, cl_ulong queued);

  void hold(const Command& command, std::function<void(List&, Uses)> record);
  /// True if it is held no longer.
  bool try_issue(Held& held);
  bool issue_own_held();

  Stream* stream_ = nullptr;  ///< From its first command on.
  std::list<Held> held_;
  std::shared_ptr<Batch> last_batch_;
  std::shared_ptr<Batch> last_transfer_;
};

}  // namespace clpool::icd
