#pragma once

#include "coordinator/icd/objects/context.hpp"

namespace clpool::icd {

/// A worker knows nothing of it: a launch passes its settings as a value.
struct SamplerObject : Object<SamplerObject, _cl_sampler, CL_INVALID_SAMPLER> {
  std::shared_ptr<Context> context;
  Sampler settings;
  std::vector<cl_sampler_properties> properties;
};

}  // namespace clpool::icd
