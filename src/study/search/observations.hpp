#pragma once

#include <string>
#include <vector>

#include "study/groundwork.hpp"

namespace simrun::study {

/// Measured values of some of a model's columns.
struct Observations {
  struct Value {
    std::size_t column;  ///< a position in `columns`
    double time;
    double value;
    double weight;
  };

  std::vector<Named> columns;
  Named time;
  std::vector<Value> values;
  double last_time = 0;  ///< in the order of the run
};

/// The keys of `fit` that say what was measured.
Fields observation_fields();
/// Leaves out the gaps, and what has a weight of 0. Throws `InputError`.
Observations read_observations(Groundwork& groundwork, const Entry& fit, bool has_stop);

}  // namespace simrun::study
