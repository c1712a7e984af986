#include "coordinator/icd/objects/sampler.hpp"

#include <utility>

namespace clpool::icd {
namespace {

/// In the order of OpenCL's numbers, from CL_ADDRESS_NONE on.
constexpr std::array addressing_modes{Addressing::none, Addressing::clamp_to_edge, Addressing::clamp,
                                      Addressing::repeat, Addressing::mirrored_repeat};

std::shared_ptr<SamplerObject> new_sampler(Context& context, cl_ulong normalized, cl_ulong addressing,
                                           cl_ulong filter) {
  require(std::ranges::any_of(context.streams, [](const auto& stream) { return stream->device.has_images(); }),
          CL_INVALID_OPERATION);
  require(normalized <= CL_TRUE && addressing - CL_ADDRESS_NONE < addressing_modes.size() &&
              (filter == CL_FILTER_NEAREST || filter == CL_FILTER_LINEAR),
          CL_INVALID_VALUE);
  auto sampler = std::make_shared<SamplerObject>();
  sampler->context = context.shared_from_this();
  sampler->settings = {normalized == CL_TRUE, addressing_modes[addressing - CL_ADDRESS_NONE],
                       filter == CL_FILTER_LINEAR ? Filter::linear : Filter::nearest};
  return sampler;
}

cl_sampler create_sampler(cl_context context, cl_bool normalized, cl_addressing_mode addressing,
                          cl_filter_mode filter) {
  return new_sampler(Context::from(context), normalized, addressing, filter)->hand_out();
}

cl_sampler create_sampler_with_properties(cl_context handle, const cl_sampler_properties* properties) {
  Context& context = Context::from(handle);
  auto words = property_list(properties);
  std::map<cl_sampler_properties, cl_sampler_properties> given;
  for (std::size_t i = 0; i + 1 < words.size(); i += 2)
    require(given.emplace(words[i], words[i + 1]).second, CL_INVALID_VALUE);
  given.insert({{CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE},
                {CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP},
                {CL_SAMPLER_FILTER_MODE, CL_FILTER_NEAREST}});
  require(given.size() == 3, CL_INVALID_VALUE);
  const auto sampler = new_sampler(context, given[CL_SAMPLER_NORMALIZED_COORDS], given[CL_SAMPLER_ADDRESSING_MODE],
                                   given[CL_SAMPLER_FILTER_MODE]);
  sampler->properties = std::move(words);
  return sampler->hand_out();
}

Info sampler_info(cl_sampler handle, cl_sampler_info query) {
  const SamplerObject& sampler = SamplerObject::from(handle);
  const auto& [normalized, addressing, filter] = sampler.settings;
  switch (query) {
    case CL_SAMPLER_REFERENCE_COUNT:
      return sampler.reference_count();
    case CL_SAMPLER_CONTEXT:
      return info<cl_context>(sampler.context.get());
    case CL_SAMPLER_NORMALIZED_COORDS:
      return info<cl_bool>(normalized ? CL_TRUE : CL_FALSE);
    case CL_SAMPLER_ADDRESSING_MODE:
      return info<cl_addressing_mode>(CL_ADDRESS_NONE +
                                      (std::ranges::find(addressing_modes, addressing) - addressing_modes.begin()));
    case CL_SAMPLER_FILTER_MODE:
      return info<cl_filter_mode>(filter == Filter::linear ? CL_FILTER_LINEAR : CL_FILTER_NEAREST);
    case CL_SAMPLER_PROPERTIES:
      return info_array(sampler.properties);
    default:
      throw Status{CL_INVALID_VALUE};
  }
}

}  // namespace

void add_sampler_calls(cl_icd_dispatch& table) {
  table.clCreateSampler = Entry<create_sampler>::make;
  table.clCreateSamplerWithProperties = Entry<create_sampler_with_properties>::make;
  table.clRetainSampler = Entry<SamplerObject::retain>::act;
  table.clReleaseSampler = Entry<SamplerObject::release>::act;
  table.clGetSamplerInfo = Entry<sampler_info>::query;
}

}  // namespace clpool::icd
