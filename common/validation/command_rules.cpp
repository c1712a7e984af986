// The rules of single commands. What a list does to the session is in validator.cpp.

#include <fmt/format.h>

#include <array>
#include <bit>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/transport/flow.hpp"
#include "common/validation/dispatch_rules.hpp"
#include "common/validation/ranges.hpp"
#include "common/validation/validator.hpp"

namespace clpool {
namespace {

constexpr std::array<std::string_view, 4> access_names{"read", "write", "host read", "host write"};
constexpr std::array<std::string_view, 3> usage_names{"transfer", "dispatch", "constant"};
constexpr std::uint64_t max_replay_times = std::uint64_t{1} << 32U;

std::string bits_text(std::uint32_t bits, std::span<const std::string_view> names) {
  std::vector<std::string_view> set;
  for (std::size_t bit = 0; bit < names.size(); ++bit) {
    if ((bits >> bit & 1U) != 0) set.push_back(names[bit]);
  }
  return set.empty() ? "none" : fmt::format("{}", fmt::join(set, ", "));
}

}  // namespace

class Validator::Rules {
 public:
  Rules(const Validator& session, Tally& tally) : session_(session), tally_(tally) {}

  /// Every command's ranges pass by their field options. Then come the rules of its own kind.
  template <class Command>
  void operator()(const Command& command) {
    std::optional<RangeUse> earlier;
    for_each_use(command, [&](RangeUse use) {
      require_range(use);
      if (earlier) require_apart(*earlier, use);
      earlier = use;
    });
    require(command);
  }

 private:
  const BufferSpec& buffer(std::uint64_t id) const {
    const auto found = session_.buffers_.find(id);
    if (found == session_.buffers_.end()) fail(ErrorKind::bad_handle, "buffer {} is not one of this session's", id);
    return found->second;
  }

  /// Gives a box its block.
  const BufferSpec& require_range(RangeUse& use) {
    const BufferSpec& spec = buffer(use.buffer);
    if (use.box) require_within(*use.box, spec.image, spec.name);
    use.place_in(spec.image);
    const Block& block = use.block;
    if ((use.usage & ~spec.usage) != 0) {
      fail(ErrorKind::bad_access, "\"{}\" needs usage {}, but has only: {}", spec.name,
           bits_text(use.usage, usage_names), bits_text(spec.usage, usage_names));
    }
    if ((use.access & ~spec.access) != 0) {
      fail(ErrorKind::bad_access, "\"{}\" needs access {}, but has only: {}", spec.name,
           bits_text(use.access, access_names), bits_text(spec.access, access_names));
    }
    require_within(block, spec.size, spec.name);
    if (spec.image && !use.box) require_whole_pixels(block, spec.image, spec.name);
    tally_.touched.push_back({use.buffer, use.writes()});
    if (!use.crosses_network) return spec;
    const std::uint64_t chunks = chunk_count(block.bytes());
    (use.writes() ? tally_.upload_chunks : tally_.download_chunks) += chunks;
    if (chunks == 0) (use.writes() ? tally_.payload_bytes : tally_.result_bytes) += block.bytes();
    return spec;
  }

  void require_apart(const RangeUse& a, const RangeUse& b) const {
    if (a.buffer != b.buffer || !(a.writes() || b.writes()) || !overlap(a.block, b.block)) return;
    fail(ErrorKind::overlap, "the source and the target must not overlap, but are {} and {} of \"{}\"",
         to_string(a.block), to_string(b.block), buffer(a.buffer).name);
  }

  // These have no rule beyond those of their ranges.
  void require(const wire::Write&) {}
  void require(const wire::Read&) {}
  void require(const wire::WriteRect&) {}
  void require(const wire::ReadRect&) {}
  void require(const wire::Copy&) {}
  void require(const wire::CopyRect&) {}
  void require(const wire::WriteImage&) {}
  void require(const wire::ReadImage&) {}
  void require(const wire::Discard&) {}
  void require(const wire::Barrier&) {}

  void require(const wire::Signal& signal) { tally_.touched.push_back({signal.event(), true}); }
  void require(const wire::Reset&) {}
  void require(const wire::Wait& wait) { tally_.touched.push_back({wait.event(), false}); }
  void require(const wire::Release& release) { buffer(release.buffer()); }

  static void require_size(std::string_view what, const std::string& bytes, std::size_t size) {
    if (bytes.size() != size) fail(ErrorKind::bad_handle, "{} has {} bytes, not {}", what, size, bytes.size());
  }

  /// Returns the range's parcels.
  static std::uint64_t require_ticket(const auto& command, const wire::SessionAddress& other) {
    require_size("a ticket's secret", command.secret(), ticket_secret_bytes);
    require_size("a worker's key", other.worker(), node_key_bytes);
    return parcel_count(block_of(0, command.region(), command.pitch()).bytes());
  }

  void require(const wire::Offer& offer) { tally_.offered_parcels += require_ticket(offer, offer.receiver()); }
  void require(const wire::Fetch& fetch) { tally_.fetched_parcels += require_ticket(fetch, fetch.source()); }

  void require(const wire::Keep& keep) {
    require_size("a fingerprint", keep.fingerprint(), content_hash_bytes);
    tally_.keeps = true;
  }

  void require(const wire::Restore& restore) {
    require_size("a fingerprint", restore.fingerprint(), content_hash_bytes);
    require_size("a digest", restore.digest(), content_hash_bytes);
    tally_.fetched_parcels += parcel_count(restore.length());
  }

  void require_new(std::uint64_t id) const {
    if (id <= session_.last_id_)
      fail(ErrorKind::bad_handle, "a new id must be above {}, but is {}", session_.last_id_, id);
  }

  void require(const wire::Create& create) {
    require_new(create.buffer());
    const auto& device = session_.device_;
    if (create.name().size() > max_name_bytes) {
      fail(ErrorKind::limit, "a buffer's name has at most {} bytes, not {}", max_name_bytes, create.name().size());
    }
    const auto name = printable(create.name());
    if (create.access() >> access_names.size() != 0 || create.usage() >> usage_names.size() != 0) {
      fail(ErrorKind::bad_access, "\"{}\" has unknown bits in its access {} or usage {}", name, create.access(),
           create.usage());
    }
    const BufferSpec spec{.size = create.size(), .image = from_wire(create.image())};
    if (create.has_image()) {
      if (spec.image.type == wire::IMAGE_1D_BUFFER)
        fail(ErrorKind::bad_argument, "\"{}\" is an image on a buffer, so make a buffer and bind it with a format",
             name);
      if (const std::uint64_t bytes = require_valid_image(spec.image, device, name); bytes != create.size())
        fail(ErrorKind::bad_range, "the pixels of \"{}\" have {} bytes, not {}", name, bytes, create.size());
    }
    if (create.size() > device.max_allocation()) {
      fail(ErrorKind::out_of_memory, "\"{}\" needs {}, but the largest buffer on {} is {}", name,
           format_bytes(create.size()), device.name(), format_bytes(device.max_allocation()));
    }
    const std::uint64_t left = session_.memory_limit_ - std::min(session_.memory_limit_, session_.memory_);
    if (spec.memory() > left) {
      fail(ErrorKind::out_of_memory, "\"{}\" needs {}, but only {} is left for you on {}; release other buffers first",
           name, format_bytes(spec.memory()), format_bytes(left), device.name());
    }
    if (session_.buffers_.size() >= max_session_buffers)
      fail(ErrorKind::limit, "a session holds at most {} buffers", max_session_buffers);
  }

  void require(const wire::Update& update) {
    const auto& name = buffer(update.buffer()).name;
    if (update.data().size() != update.length()) {
      fail(ErrorKind::bad_range, "the range of \"{}\" has {} bytes, but {} were given", name, update.length(),
           update.data().size());
    }
    if (update.length() > max_update_bytes) {
      fail(ErrorKind::limit, "an update of \"{}\" has at most {} bytes, not {}; use a write", name, max_update_bytes,
           update.length());
    }
  }

  void require(const wire::Fill& fill) {
    const auto& name = buffer(fill.buffer()).name;
    const std::uint64_t size = fill.pattern().size();
    if (!std::has_single_bit(size) || size > max_pattern_bytes) {
      fail(ErrorKind::bad_range, "a pattern for \"{}\" has 1, 2, 4, ... or {} bytes, not {}", name, max_pattern_bytes,
           size);
    }
    if (fill.offset() % size != 0 || fill.length() % size != 0) {
      fail(ErrorKind::bad_range,
           "the offset and length in \"{}\" must be multiples of the pattern's {} bytes, but are {} and {}", name, size,
           fill.offset(), fill.length());
    }
  }

  void require(const wire::FillImage& fill) {
    if (fill.pixel().size() == fill.element_size()) return;
    fail(ErrorKind::bad_range, "a pixel of \"{}\" has {} bytes, not {}", buffer(fill.image()).name, fill.element_size(),
         fill.pixel().size());
  }

  void require(const wire::CopyImage& copy) {
    const BufferSpec& source = buffer(copy.source_image());
    const BufferSpec& target = buffer(copy.target_image());
    if (source.image.format == target.image.format) return;
    fail(ErrorKind::bad_argument, "a copy needs one format, but \"{}\" has {} and \"{}\" has {}", source.name,
         to_string(source.image.format), target.name, to_string(target.image.format));
  }

  void require_equal_sides(const auto& copy) {
    const std::uint64_t bytes = copy.region().x() * copy.region().y() * copy.region().z() * copy.element_size();
    if (copy.length() == bytes) return;
    fail(ErrorKind::bad_range, "the region of \"{}\" has {} bytes, but the range of \"{}\" has {}",
         buffer(copy.image()).name, bytes, buffer(copy.buffer()).name, copy.length());
  }
  void require(const wire::CopyImageToBuffer& copy) { require_equal_sides(copy); }
  void require(const wire::CopyBufferToImage& copy) { require_equal_sides(copy); }

  void require(const wire::Dispatch& dispatch) {
    const KernelId id{dispatch.program(), dispatch.kernel()};
    const wire::Kernel& signature = session_.kernel(id);
    require_features(dispatch, signature, session_.device_);
    require_valid_grid(dispatch, signature, session_.device_);
    require_fitting_arguments(dispatch, signature, session_.device_);
    for (int i = 0; i < dispatch.arguments_size(); ++i) {
      if (dispatch.arguments(i).kind() != wire::Argument::RANGE) continue;
      const wire::Parameter& parameter = signature.parameters(i);
      for_each_use(dispatch.arguments(i), [&](RangeUse use) {
        use.access |= (parameter.may_read() ? wire::READ : 0) | (parameter.may_write() ? wire::WRITE : 0);
        use.usage |= parameter.space() == wire::Parameter::CONSTANT ? wire::CONSTANT : wire::DISPATCH;
        require_binding(use, dispatch.arguments(i), parameter);
      });
    }
    if (tally_.kernels.empty() || tally_.kernels.back() != id) tally_.kernels.push_back(id);
    ++tally_.dispatches;
  }

  void require_binding(RangeUse& use, const wire::Argument& argument, const wire::Parameter& parameter) {
    try {
      const BufferSpec& spec = require_range(use);
      if (spec.image || parameter.image() != wire::NOT_IMAGE)
        require_image_fits(argument, parameter, spec.image, session_.device_, spec.name);
    } catch (const Error& error) {
      throw error.within(fmt::format("parameter \"{}\"", parameter.name()));
    }
  }

  void require(const wire::RecordList& record) {
    require_new(record.recording());
    if (static_cast<std::uint32_t>(record.commands_size()) > max_list_commands) {
      fail(ErrorKind::limit, "a recording has at most {} commands, not {}", max_list_commands, record.commands_size());
    }
  }

  void require(const wire::Forget& forget) {
    if (!session_.recordings_.contains(forget.id()) && !session_.programs_.contains(forget.id())) {
      fail(ErrorKind::bad_handle, "{} is not a recording or program of this session", forget.id());
    }
  }

  void require(const wire::Replay& replay) {
    const auto found = session_.recordings_.find(replay.recording());
    if (found == session_.recordings_.end())
      fail(ErrorKind::bad_handle, "recording {} is not one of this session's", replay.recording());
    if (replay.times() > max_replay_times)
      fail(ErrorKind::limit, "a replay runs at most {} times, not {}", max_replay_times, replay.times());
    const Recorded& recorded = *found->second;
    // Ids are never reused, so what is still there is what the recording was checked against.
    for (const Touch& touch : recorded.tally.touched) buffer(touch.id);
    for (const KernelId& id : recorded.tally.kernels) session_.kernel(id);
    const std::uint64_t dispatches = tally_.dispatches + recorded.tally.dispatches * replay.times();
    for (const auto& [index, dispatch] : changed_dispatches(recorded.record, replay)) {
      try {
        require(dispatch);
      } catch (const Error& error) {
        throw error.within(fmt::format("recorded command {}", index));
      }
    }
    tally_.dispatches = dispatches;
    if (std::ranges::find(tally_.replayed, replay.recording()) != tally_.replayed.end()) return;
    tally_.replayed.push_back(replay.recording());
    tally_.touched.insert(tally_.touched.end(), recorded.tally.touched.begin(), recorded.tally.touched.end());
    tally_.kernels.insert(tally_.kernels.end(), recorded.tally.kernels.begin(), recorded.tally.kernels.end());
  }

  const Validator& session_;
  Tally& tally_;
};

const wire::Kernel& Validator::kernel(KernelId id) const {
  const auto found = programs_.find(id.program);
  if (found == programs_.end() || id.index >= static_cast<std::uint32_t>(found->second->size())) {
    fail(ErrorKind::bad_handle, "kernel {} of program {} is not one of this session's", id.index, id.program);
  }
  return found->second->Get(static_cast<int>(id.index));
}

Error at_command(const Error& error, const wire::Command& command, std::uint32_t index) {
  return {error.kind(), fmt::format("command {} ({}): {}", index, wire::command_name(command), error.what()), index};
}

void Validator::check(const wire::Command& command, std::uint32_t index, Tally& tally) const {
  try {
    if (!wire::visit_command(command, Rules(*this, tally)))
      fail(ErrorKind::unsupported, "this release knows no such command");
  } catch (const Error& error) {
    throw at_command(error, command, index);
  }
}

void Validator::check_recorded(const wire::Command& command, std::uint32_t index, Tally& tally) const {
  if (!(command.has_dispatch() || command.has_copy() || command.has_copy_rect() || command.has_fill() ||
        command.has_update() || command.has_discard() || command.has_barrier() || command.has_fill_image() ||
        command.has_copy_image() || command.has_copy_image_to_buffer() || command.has_copy_buffer_to_image())) {
    throw at_command(
        {ErrorKind::usage, "a recording holds work on the device only; put this in the list that replays it"}, command,
        index);
  }
  check(command, index, tally);
}

}  // namespace clpool
