#include "coordinator/client/binding.hpp"

#include <algorithm>
#include <limits>

#include <clpool/obstacle.hpp>
#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/kernel/obstacle.hpp"
#include "common/validation/dispatch_rules.hpp"
#include "coordinator/model/scalars.hpp"

namespace clpool {
namespace client {
namespace {

void require_element_fits(const Element& element, const Type& type, const std::string& buffer) {
  if (element.size == 0 || type.name == "void") return;
  // C++ has no half, so its bits are kept in 16-bit integers.
  const bool same_scalar =
      element.scalar == type.scalar || (element.scalar == Scalar::u16 && type.scalar == Scalar::f16);
  if (element.scalar ? same_scalar : element.size == type.size) return;
  const auto held = element.scalar ? c_name(*element.scalar) : fmt::format("elements of {} bytes", element.size);
  fail(ErrorKind::bad_argument, "it points to {} ({} bytes), but \"{}\" holds {}", type.name, type.size, buffer, held);
}

struct ArgumentEncoder {
  const Parameter& parameter;
  wire::Argument& argument;
  Resources& uses;

  /// For a pointer the value stays empty, and the validator says what was wanted instead.
  void set_value(auto make) const {
    if (parameter.space == Space::value) argument.set_value(make());
  }
  void set_local(std::uint64_t bytes) const {
    argument.set_kind(wire::Argument::LOCAL);
    argument.set_length(bytes);
  }

  void operator()(std::nullptr_t) const { argument.set_kind(wire::Argument::NULL_POINTER); }
  void operator()(const Number& number) const {
    set_value([&] { return pack_value(parameter.type, {&number, 1}); });
  }
  void operator()(const Numbers& numbers) const {
    set_value([&] { return pack_value(parameter.type, numbers); });
  }
  void operator()(const TextValue& value) const {
    set_value([&] { return parse_value(parameter.type, value.text); });
  }
  void operator()(const RawValue& value) const { argument.set_value(value.bytes); }
  void operator()(const LocalBytes& local) const { set_local(local.bytes); }
  void operator()(const Local& local) const {
    std::uint64_t bytes = 0;
    set_local(__builtin_mul_overflow(local.elements, parameter.type.size, &bytes)
                  ? std::numeric_limits<std::uint64_t>::max()
                  : bytes);
  }
  void operator()(const RawBuffer& buffer) const {
    argument.set_kind(wire::Argument::RANGE);
    set_range(argument, buffer, uses);
    if ((parameter.space == Space::global || parameter.space == Space::constant) && !parameter.image)
      require_element_fits(buffer.element(), parameter.type, buffer.name());
  }
  void operator()(const Image& image) const {
    (*this)(static_cast<const RawBuffer&>(image));
    if (image.shape().type == ImageType::image1d_buffer) set_format(*argument.mutable_format(), image.shape().format);
  }
  void operator()(const Sampler& sampler) const {
    if (!parameter.is_sampler) fail(ErrorKind::bad_argument, "it is {}, but was given a sampler", to_string(parameter));
    argument.set_value(raw(sampler.flags()).bytes);
  }
  void operator()(const Window& window) const {
    (*this)(window.part);
    argument.mutable_window()->set_begin(window.begin);
    argument.mutable_window()->set_whole(window.whole);
  }
};

std::size_t position_of(const Signature& signature, const std::string& name) {
  const auto found = std::ranges::find(signature.parameters, name, &Parameter::name);
  if (found != signature.parameters.end()) return static_cast<std::size_t>(found - signature.parameters.begin());
  std::vector<std::string> names;
  names.reserve(signature.parameters.size());
  for (const auto& parameter : signature.parameters) names.push_back(parameter.name);
  fail(ErrorKind::bad_argument, "{} has no parameter \"{}\"{}", to_string(signature), printable(name),
       suggestion(name, names));
}

}  // namespace

std::uint64_t use_buffer(const RawBuffer& buffer, Resources& uses) {
  if (!buffer) fail(ErrorKind::bad_handle, "the buffer handle is empty");
  return uses.emplace_back(buffer.state())->id;
}

Block block_within(const Layout& layout, const Region& region, std::uint64_t size, std::string_view name) {
  const std::uint64_t row_pitch = layout.row_pitch != 0 ? layout.row_pitch : region.row_bytes;
  const Block block{layout.offset, region.row_bytes,
                    region.rows,   region.slices,
                    row_pitch,     layout.slice_pitch != 0 ? layout.slice_pitch : row_pitch * region.rows};
  require_within(block, size, name);
  return block;
}

void set_format(wire::ImageFormat& message, ImageFormat format) {
  message.set_order(std::to_underlying(format.order));
  message.set_type(std::to_underlying(format.type));
}

std::vector<const Value*> match_arguments(const Signature& signature, const Arguments& arguments) {
  std::vector<const Value*> values(signature.parameters.size());
  std::size_t next = 0;
  for (const Argument& argument : arguments.list()) {
    const std::size_t position = argument.name.empty() ? next++ : position_of(signature, argument.name);
    if (position >= values.size()) {
      fail(ErrorKind::bad_argument, "{} takes {} arguments, but was given {}", to_string(signature), values.size(),
           arguments.list().size());
    }
    if (values[position] != nullptr)
      fail(ErrorKind::bad_argument, "\"{}\" was given twice", signature.parameters[position].name);
    values[position] = &argument.value;
  }
  return values;
}

void encode_argument(const Parameter& parameter, const Value& value, wire::Argument& argument, Resources& uses) {
  try {
    std::visit(ArgumentEncoder{parameter, argument, uses}, value.held());
  } catch (const Error& error) {
    throw error.within(fmt::format("parameter \"{}\"", parameter.name));
  }
}

void encode_dispatch(const KernelState& kernel, const Grid& grid, const Arguments& arguments,
                     const DispatchOptions& options, wire::Dispatch& dispatch, Resources& uses) {
  const auto add_sizes = [](const Sizes& sizes, auto& field) {
    field.Add(sizes.values.begin(),
              sizes.values.begin() + std::min<std::size_t>(sizes.dimensions, sizes.values.size()));
  };
  dispatch.set_program(uses.emplace_back(kernel.program)->id);
  dispatch.set_kernel(kernel.index);
  add_sizes(grid.global, *dispatch.mutable_global());
  add_sizes(grid.local, *dispatch.mutable_local());
  add_sizes(grid.offset, *dispatch.mutable_origin());
  add_sizes(grid.piece_begin, *dispatch.mutable_piece_begin());
  add_sizes(grid.piece_end, *dispatch.mutable_piece_end());
  dispatch.set_timeout_ms(static_cast<std::uint64_t>(std::max<std::int64_t>(options.timeout.count(), 0)));
  dispatch.set_out_of_bounds(static_cast<wire::Dispatch::OutOfBounds>(options.out_of_bounds));
  dispatch.set_strict_floats(options.strict_floats);
  const auto values = match_arguments(kernel.signature, arguments);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Parameter& parameter = kernel.signature.parameters[i];
    if (values[i] == nullptr)
      fail(ErrorKind::bad_argument, "{} was given no \"{}\" ({})", kernel.signature.name, parameter.name,
           to_string(parameter));
    encode_argument(parameter, *values[i], *dispatch.add_arguments(), uses);
  }
}

}  // namespace client

const Signature& Kernel::signature() const { return state_->signature; }

std::optional<Error> obstacle_to(const Kernel& kernel) {
  return obstacle_to(kernel.state()->description(), *kernel.state()->device);
}

KernelLimits Kernel::limits() const {
  const wire::Kernel& description = state_->description();
  return {description.max_group_items(), description.group_multiple(), description.private_memory()};
}

std::vector<Effect> Kernel::effects(const Grid& grid, const Arguments& arguments) const {
  const wire::Kernel& description = state_->description();
  wire::Dispatch dispatch;
  client::Resources uses;
  client::encode_dispatch(*state_, grid, arguments, {}, dispatch, uses);
  require_valid_grid(dispatch, description, *state_->device);
  require_fitting_arguments(dispatch, description, *state_->device);
  if (!dispatch.piece_end().empty()) fail(ErrorKind::usage, "effects are those of a whole grid, and not of a piece");
  GridShape shape = grid_of(dispatch, description);
  if (shape.group == Size3{}) shape.group = choose_group(shape, description, *state_->device);
  std::vector<BoundArgument> bound;
  bind_arguments(dispatch, bound);
  std::vector<Effect> effects;
  for (const RangeEffect& effect : range_effects(description, shape, bound))
    effects.push_back({effect.needs_old_bytes, effect.may_write});
  return effects;
}

}  // namespace clpool
