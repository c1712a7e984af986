#include "coordinator/model/from_wire.hpp"

#include <algorithm>
#include <bit>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/validation/image_rules.hpp"
#include "coordinator/model/scalars.hpp"

namespace clpool {
namespace {

constexpr std::uint64_t max_type_size = 1U << 30U;

void require_layout(bool holds, const wire::Type& type) {
  if (!holds) fail(ErrorKind::protocol, "the worker gave an impossible layout for {}", printable(type.name()));
}

Type type_from_wire(const wire::Type& type) {
  require_layout(wire::Scalar_IsValid(type.scalar()) && type.size() <= max_type_size &&
                     std::has_single_bit(type.alignment()) && type.lanes() <= 16,
                 type);
  Type result{
      .name = printable(type.name()), .size = type.size(), .alignment = type.alignment(), .lanes = type.lanes()};
  if (type.scalar() != wire::NOT_SCALAR) {
    result.scalar = static_cast<Scalar>(type.scalar());
    const std::size_t lane_size = with_type_of(*result.scalar, [](auto lane) { return sizeof lane; });
    require_layout(lane_size * type.lanes() <= type.size(), type);
  }
  for (const auto& field : type.fields()) {
    result.fields.push_back({printable(field.name()),
                             field.offset(),
                             {field.extents().begin(), field.extents().end()},
                             type_from_wire(field.type())});
    std::uint64_t size = field.type().size();
    for (const auto extent : field.extents()) {
      require_layout(extent <= max_type_size && size <= max_type_size, type);
      size *= extent;
    }
    require_layout(size <= type.size() && field.offset() <= type.size() - size, type);
  }
  return result;
}

}  // namespace

Device from_wire(const wire::Device& device, const std::string& node) {
  Device result{
      .node = node,
      .index = device.index(),
      .name = printable(device.name()),
      .vendor = printable(device.vendor()),
      .driver_version = printable(device.driver_version()),
      .kind = wire::Device::Kind_IsValid(device.kind()) ? static_cast<DeviceKind>(device.kind()) : DeviceKind::other,
      .fp64 = device.fp64(),
      .emulates_f64 = device.emulates_f64(),
      .fp16 = device.fp16(),
      .strict_floats = device.strict_floats(),
      .problem = printable(device.problem()),
      .compute_units = device.compute_units(),
      .memory = device.memory(),
      .max_allocation = device.max_allocation(),
      .local_memory = device.local_memory(),
      .constant_memory = device.constant_memory(),
      .max_group_items = device.max_group_items(),
      .properties = {device.properties().begin(), device.properties().end()}};
  for (const auto& extension : device.extensions()) result.extensions.push_back(printable(extension));
  std::copy_n(device.max_group_size().begin(), std::min(3, device.max_group_size_size()),
              result.max_group_size.begin());
  for (const auto& support : device.images().formats()) {
    for (int type = wire::IMAGE_2D; type <= wire::ImageType_MAX; ++type) {
      const ImageSupport one{static_cast<ImageType>(type), from_wire(support.format()),
                             (support.readable() >> type & 1U) != 0, (support.writable() >> type & 1U) != 0};
      if ((one.readable || one.writable) && element_size(one.format) != 0) result.image_formats.push_back(one);
    }
  }
  return result;
}

Signature from_wire(const wire::Kernel& kernel, const std::string& digest) {
  Signature result{.name = printable(kernel.name()),
                   .digest = printable(digest),
                   .attributes = printable(kernel.attributes()),
                   .needs_whole_groups = kernel.needs_whole_groups(),
                   .needs_fp64 = kernel.needs_fp64(),
                   .needs_fp16 = kernel.needs_fp16(),
                   .unchecked = kernel.unchecked(),
                   .local_memory = kernel.local_memory()};
  if (kernel.required_group_size() == 3) {
    result.required_group = {kernel.required_group(0), kernel.required_group(1), kernel.required_group(2)};
  }
  for (const auto& parameter : kernel.parameters()) {
    require_layout(wire::Parameter::Space_IsValid(parameter.space()) && wire::ImageType_IsValid(parameter.image()),
                   parameter.type());
    result.parameters.push_back({printable(parameter.name()), static_cast<Space>(parameter.space()),
                                 type_from_wire(parameter.type()), parameter.is_const(), parameter.is_restrict(),
                                 parameter.is_volatile(), parameter.may_read(), parameter.may_write()});
    if (parameter.image() != wire::NOT_IMAGE)
      result.parameters.back().image = static_cast<ImageType>(parameter.image());
    result.parameters.back().is_sampler = parameter.is_sampler();
  }
  return result;
}

}  // namespace clpool
