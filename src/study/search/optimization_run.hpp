#pragma once

#include <cstddef>
#include <vector>

#include "study/evaluators/gradients.hpp"
#include "study/search/iterative_study.hpp"

namespace simrun::study {

/// sense*(result - limit) is to be made small, or must not be above 0.
struct Goal {
  std::size_t result;
  double sense;
  double limit = 0;
  bool is_equality = false;
  std::size_t gradient_row = 0;  ///< its position among the results that are differentiated
};

struct OptimizeSettings {
  std::vector<Goal> goals;  ///< the objective, then the constraints
  std::size_t starts = 1;
  std::size_t max_trials = 0;
  bool may_use_gradient = true;
};

/// Searches, and fills in the context's report. The whole variables are searched over outside, and the real ones anew
/// for each candidate of those. `gradients` are by the real ones, or null.
void run_optimization(const MemberEvaluator& evaluator, const Gradients* gradients,
                      const std::vector<Variable>& variables, const OptimizeSettings& settings, StudyContext& context);

}  // namespace simrun::study
