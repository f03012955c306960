#pragma once

#include "scenario/schema/distributions.hpp"
#include "study/designs/sampling.hpp"
#include "study/read/study_build_context.hpp"

namespace simrun::study {

/// One entry of a study's `sample`.
struct SampledPath {
  std::size_t factor;
  Distribution distribution;
};

/// Adds the factor, and reads a distribution with the dimension of its field. Throws `InputError`.
SampledPath read_sampled_path(StudyBuildContext& build_context, const ConfigNode& entry);
/// What a study's `sampling` names.
Sampler::Method sampling_method(const ConfigNode& entry, Sampler::Method absent);

}  // namespace simrun::study
