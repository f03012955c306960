#pragma once

#include <string>
#include <vector>

#include "study/read/study_build_context.hpp"

namespace simrun::study {

/// Measured values of some of a model's columns.
struct Observations {
  struct Value {
    std::size_t column;  ///< a position in `columns`
    double time;
    double value;
    double weight;
  };

  std::vector<OutputVariable> columns;
  OutputVariable time;
  std::vector<Value> values;
  double last_time = 0;  ///< in the order of the run
};

/// The keys of `fit` that say what was measured.
FieldSchemas observation_fields();
/// Leaves out the gaps, and what has a weight of 0. Throws `InputError`.
Observations read_observations(StudyBuildContext& build_context, const ConfigNode& fit, bool has_stop);

}  // namespace simrun::study
