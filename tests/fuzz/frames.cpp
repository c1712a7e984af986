// A session's bytes as the daemon takes them: frames, requests, and the validator.

#include <google/protobuf/text_format.h>

#include <map>

#include "common/transport/flow.hpp"
#include "common/transport/framed.hpp"
#include "common/transport/scratch.hpp"
#include "common/validation/ranges.hpp"
#include "common/validation/validator.hpp"
#include "proto/session.pb.h"
#include "tests/fuzz/targets.hpp"

namespace clpool::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Created = std::map<std::uint64_t, wire::Create>;

constexpr std::uint64_t session_memory = 1ULL << 40U;

template <class Parsed>
Parsed written(const std::string& text) {
  Parsed message;
  require(google::protobuf::TextFormat::ParseFromString(text, &message), "a seed is well formed");
  return message;
}

std::string framed(const wire::Request& request, std::uint32_t payload_size) {
  const FrameHeader header{static_cast<std::uint32_t>(request.ByteSizeLong()), payload_size};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + request.SerializeAsString() +
         std::string(payload_size, 'p');
}

void for_each_request(std::string_view input, const std::function<void(const wire::Request&, std::size_t)>& use) {
  auto bytes = std::as_bytes(std::span(input));
  while (const auto frame = first_frame(bytes, window_bytes)) {
    use(thread_scratch().parse<wire::Request>(frame->message), frame->payload_size);
    bytes = bytes.subspan(sizeof(FrameHeader) + frame->message.size() + frame->payload.size());
  }
}

Validator new_session() {
  static const auto device = written<wire::Device>(R"(name: "chip" max_allocation: 68719476736 local_memory: 64
      constant_memory: 64 address_bits: 64 max_group_items: 64 max_group_size: [64, 16, 4]
      images { largest_2d { x: 65536 y: 65536 z: 2048 } largest_3d { x: 4096 y: 4096 z: 4096 } largest_on_buffer: 64
        buffer_alignment: 16 formats { format { order: 4277 type: 4306 } readable: 126 writable: 122 }
        formats { format { order: 4272 type: 4318 } readable: 126 } })");
  static const auto kernels = std::make_shared<KernelTable>(written<wire::CompiledProgram>(R"(
      kernels { name: "k"
        parameters { name: "in" space: CONSTANT is_restrict: true may_read: true type { size: 4 alignment: 4 } }
        parameters { name: "out" space: GLOBAL is_restrict: true may_write: true type { size: 4 alignment: 4 } }
        parameters { name: "n" type { size: 4 alignment: 4 } } }
      kernels { name: "tiled" needs_whole_groups: true sees_groups: true local_memory: 8 required_group: [4, 1, 1]
        parameters { name: "tile" space: LOCAL type { size: 4 alignment: 4 } } }
      kernels { name: "sampling" parameters { name: "from" space: GLOBAL image: IMAGE_3D may_read: true }
        parameters { name: "to" space: GLOBAL image: IMAGE_1D_BUFFER may_write: true }
        parameters { name: "how" is_sampler: true type { size: 4 alignment: 4 } } })")
                                                                .kernels());
  Validator validator(device, session_memory);
  validator.add_program(1, kernels);
  return validator;
}

/// Follows an accepted command, in arithmetic of its own that cannot overflow.
void follow(const wire::Command& command, Created& created) {
  const auto inside = [&](const RangeUse& use) {
    require(created.contains(use.buffer), "an accepted range names a buffer");
    const Block& block = use.block;
    const auto wide = [](std::uint64_t number) { return static_cast<long double>(number); };
    const auto end = wide(block.offset) + wide(block.slices - 1) * wide(block.slice_pitch) +
                     wide(block.rows - 1) * wide(block.row_pitch) + wide(block.row_bytes);
    require(block.empty() || end <= wide(created.at(use.buffer).size()), "an accepted range lies in its buffer");
    if (!use.box) return;
    const Size3 size = from_wire(created.at(use.buffer).image().size());
    for (std::size_t d = 0; d < 3; ++d)
      require(wide(use.box->origin[d]) + wide(use.box->region[d]) <= wide(size[d]),
              "an accepted box lies in its image");
    require(
        wide(size[0]) * wide(size[1]) * wide(size[2]) * use.box->element_size == wide(created.at(use.buffer).size()),
        "an accepted box has its image's size of pixel");
  };
  require(wire::visit_command(command, [&](const auto& kind) { for_each_use(kind, inside); }), "a command is known");
  for (const auto& argument : command.dispatch().arguments()) {
    if (argument.kind() == wire::Argument::RANGE) for_each_use(argument, inside);
  }
  for (const auto& inner : command.record().commands()) follow(inner, created);
  if (command.has_create()) created[command.create().buffer()] = command.create();
  if (command.has_release()) created.erase(command.release().buffer());
}

void take_frames(std::string_view input) {
  auto validator = new_session();
  Created created;
  std::optional<Error> refusal;
  for_each_request(input, [&](const wire::Request& request, std::size_t payload_size) {
    try {
      Tally tally;
      for (const auto& command : validator.validate(request.list(), payload_size, tally).list().commands())
        follow(command, created);
    } catch (const Error& error) {
      refusal = error;
    }
    std::uint64_t memory = 0;
    for (const auto& [buffer, create] : created)
      memory += create.has_image() ? padded_bytes(from_wire(create.image())) : create.size();
    require(memory == validator.memory() && memory <= session_memory, "only accepted lists change the memory in use");
  });
  if (refusal) throw Error(*refusal);
}

/// Changes one number, or repeats one command, somewhere in the message.
void change_field(Message& message, std::mt19937_64& random) {
  const auto& access = *message.GetReflection();
  const auto& type = *message.GetDescriptor();
  std::vector<const FieldDescriptor*> fields;
  access.ListFields(message, &fields);
  if (type.field_count() == 0) return;
  if (fields.empty() || random() % 8 == 0) fields = {type.field(static_cast<int>(random() % type.field_count()))};
  const auto* const field = pick(fields, random);
  const auto number = edgy_number(random);
  const int count = field->is_repeated() ? access.FieldSize(message, field) : 0;
  const int index = static_cast<int>(random() % std::max(count, 1));
  const bool grows = count == 0 || random() % 8 == 0;
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      if (!field->is_repeated()) return change_field(*access.MutableMessage(&message, field), random);
      if (!grows) return change_field(*access.MutableRepeatedMessage(&message, field, index), random);
      if (auto* const added = access.AddMessage(&message, field); count > 0)
        added->CopyFrom(access.GetRepeatedMessage(message, field, index));
      return;
    case FieldDescriptor::CPPTYPE_UINT64:
      if (!field->is_repeated()) return access.SetUInt64(&message, field, number);
      return grows ? access.AddUInt64(&message, field, number)
                   : access.SetRepeatedUInt64(&message, field, index, number);
    case FieldDescriptor::CPPTYPE_UINT32:
      return access.SetUInt32(&message, field, static_cast<std::uint32_t>(number));
    case FieldDescriptor::CPPTYPE_ENUM:
      return access.SetEnumValue(&message, field, static_cast<int>(number % 8));
    default:
      return access.ClearField(&message, field);
  }
}

std::string mutate_frames(const std::string& input, std::mt19937_64& random) {
  std::string output;
  try {
    for_each_request(input, [&](wire::Request request, std::size_t payload_size) {
      while (random() % 3 == 0) change_field(*request.mutable_list(), random);
      output += framed(request, static_cast<std::uint32_t>(payload_size));
    });
  } catch (const Error&) {
    return input;
  }
  return output;
}

std::vector<std::string> frame_seeds() {
  const auto list = [](const std::string& text, std::uint32_t payload_size = 0) {
    return framed(written<wire::Request>("list { " + text + " }"), payload_size);
  };
  const auto bytes = [](std::size_t size) { return '"' + std::string(size, 'x') + '"'; };
  const auto buffers = list(R"(commands { create { buffer: 2 size: 256 access: 15 usage: 7 name: "a" } }
                               commands { create { buffer: 3 size: 34359738368 access: 15 usage: 7 } })");
  const auto images = buffers + list(R"(
      commands { create { buffer: 6 size: 480 access: 15 usage: 7
                          image { type: IMAGE_3D format { order: 4277 type: 4306 } size { x: 6 y: 5 z: 4 } } } }
      commands { create { buffer: 7 size: 168 access: 15 usage: 7
                          image { type: IMAGE_1D_ARRAY format { order: 4277 type: 4306 } size { x: 7 y: 6 z: 1 } } } })");
  const std::string pixels = " region { x: 2 y: 3 z: 1 } element_size: 4 ";
  const auto box = " image: 6 origin { x: 4 y: 2 z: 3 }" + pixels;
  const std::string region = " region { row_bytes: 4 rows: 2 slices: 2 } ";
  const std::string pitch = "pitch { row: 8 slice: 16 } ";
  const auto ticket = region + pitch + "lifetime_ms: 9 secret: " + bytes(16);
  const std::string dispatch = R"(dispatch { program: 1 timeout_ms: 1 global: [8, 2] local: [4, 1] origin: [1, 1]
      piece_begin: [0, 0] piece_end: [4, 2] arguments { kind: RANGE buffer: 2 length: 32 }
      arguments { kind: RANGE buffer: 2 offset: 32 length: 32 window { begin: 32 whole: 64 } } arguments { value: "four" } })";

  std::vector<std::string> seeds{
      buffers + list("commands { write { buffer: 2 offset: 4 length: 8 } }", 8),
      buffers + list("commands { write_rect { buffer: 3" + region + pitch + "} }", 16),
      buffers + list("result_bytes: 24 commands { read { buffer: 2 length: 8 } } commands { read_rect { buffer: 3" +
                     region + pitch + "} }")};
  const std::vector<std::string> commands{
      dispatch,
      "dispatch { program: 1 kernel: 1 timeout_ms: 1 global: 8 local: 4 arguments { kind: LOCAL length: 16 } }",
      "record { recording: 4 commands { " + dispatch + R"( } } } commands { replay { recording: 4 times: 2
               changes { parameter: 1 argument { kind: RANGE buffer: 3 length: 8 } } } } commands { forget { id: 4 })",
      "update { buffer: 2 length: 4 data: 'four' } } commands { fill { buffer: 3 length: 8 pattern: 'ab' }",
      "discard { buffer: 2 length: 9 } } commands { release { buffer: 2 } } commands { barrier {}",
      "copy { source_buffer: 2 target_buffer: 2 target_offset: 8 length: 8 }",
      "copy_rect { source_buffer: 3 target_buffer: 3 target_offset: 4" + region + "source_" + pitch + "target_" +
          pitch + "}",
      "signal { event: 5 } } commands { wait { event: 5 } } commands { reset { event: 5 }",
      "offer { buffer: 2" + ticket + " receiver { worker: " + bytes(32) + " } }",
      "fetch { buffer: 3" + ticket + " source { worker: " + bytes(32) + " } }",
      "keep { buffer: 2 length: 8 fingerprint: " + bytes(32) + " }",
      "restore { buffer: 2 length: 8 fingerprint: " + bytes(32) + " digest: " + bytes(32) + " }"};
  for (const auto& command : commands) seeds.push_back(buffers + list(fmt::format("commands {{ {} }}", command)));
  seeds.push_back(images + list("commands { write_image {" + box + "} }", 24));
  seeds.push_back(images + list("result_bytes: 24 commands { read_image {" + box + "} }"));
  const std::vector<std::string> on_images{
      "fill_image {" + box + "pixel: 'rgba' }",
      "copy_image { source_image: 6 source_origin { z: 1 } target_image: 7 target_origin { x: 5 y: 3 }" + pixels + "}",
      "copy_image_to_buffer {" + box + "buffer: 2 offset: 3 length: 24 }",
      "copy_buffer_to_image {" + box + "buffer: 2 offset: 232 length: 24 }",
      "copy { source_buffer: 6 source_offset: 8 target_buffer: 7 length: 16 } } commands { release { buffer: 6 }",
      R"(dispatch { program: 1 kernel: 2 timeout_ms: 1 global: 8 arguments { kind: RANGE buffer: 6 length: 480 }
         arguments { kind: RANGE buffer: 2 offset: 16 length: 64 format { order: 4277 type: 4306 } }
         arguments { value: "\022\0\0\0" } })"};
  for (const auto& command : on_images) seeds.push_back(images + list(fmt::format("commands {{ {} }}", command)));
  return seeds;
}

}  // namespace

Target frames_target() { return {"frames", frame_seeds(), take_frames, mutate_frames}; }

}  // namespace clpool::fuzz
