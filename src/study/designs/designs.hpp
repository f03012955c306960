#pragma once

#include <memory>
#include <vector>

#include "study/designs/design.hpp"
#include "study/read/study_build_context.hpp"

/// Each design's keys in `study`, and what reads them. The readers throw `InputError`.
namespace simrun::study {

FieldSchema sweep_field();
/// The first value of each path.
std::vector<Setting> initial_overrides_of(const ConfigNode& sweep);
std::unique_ptr<Design> read_sweep(StudyBuildContext& build_context, const ConfigNode& sweep);

FieldSchema variants_field();
std::unique_ptr<Design> read_variants(StudyBuildContext& build_context, const ConfigNode& variants);

/// The study's sweep, once for each of its variants.
std::unique_ptr<Design> read_swept_variants(StudyBuildContext& build_context, const ConfigNode& study);

FieldSchema sobol_indices_field();
std::unique_ptr<Design> read_sobol_indices(StudyBuildContext& build_context, const ConfigNode& study);

FieldSchemas replication_fields();
std::unique_ptr<Design> read_replications(StudyBuildContext& build_context, const ConfigNode& study);

FieldSchema convergence_field();
std::unique_ptr<Design> read_convergence(StudyBuildContext& build_context, const ConfigNode& convergence);

}  // namespace simrun::study
