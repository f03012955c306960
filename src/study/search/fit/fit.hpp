#pragma once

#include <memory>

#include "study/search/fit/residual_evaluator.hpp"

namespace simrun::study {

struct FitSettings {
  std::size_t max_trials = 0;  ///< for each start
  std::size_t starts = 1;
};

/// `whole` is the scenario that `best_scenario` starts from.
std::unique_ptr<Study> make_fit(std::unique_ptr<ModelCache> model_cache, std::unique_ptr<ResidualEvaluator> evaluator,
                                const FitSettings& settings, Document whole);

}  // namespace simrun::study
