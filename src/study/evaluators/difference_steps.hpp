#pragma once

#include <vector>

#include "study/evaluators/nonsmoothness.hpp"
#include "study/instances/specialized_model.hpp"

namespace simrun::study {

/// True if some output's second difference is so large that its central difference is in doubt.
/// `noise` is the relative error of an output.
bool is_curved(const std::vector<double>& middle, const std::vector<double>& below, const std::vector<double>& above,
               double noise);

/// For each output, the fraction of the step at which its central difference has converged: 1, or a negative power
/// of 8. It is 1 where none has, as at a jump. `shifted` is asked for the same shifts more than once.
std::vector<double> converged_step_fractions(const std::vector<double>& middle, const PerturbedRun& shifted,
                                             double noise);

/// How far a field is from the nearest time at which the run starts, stops or is measured, if it is the time of an
/// event. Otherwise infinity.
double margin_of_event_time(const SpecializedModel& specialized, const std::string& path, double value);

}  // namespace simrun::study
