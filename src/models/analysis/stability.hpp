#pragma once

#include <optional>
#include <vector>

#include "models/analysis/steady_search.hpp"

namespace simrun::models {

struct Stability {
  /// By falling real part, then falling imaginary part. With delays, they are the rightmost characteristic roots.
  std::vector<ComplexNumber> eigenvalues;
  /// True if all have negative real parts, but for a 0 for each conserved total.
  bool is_stable = false;
};

/// Of the steady state that was found, with at least the `wanted` rightmost eigenvalues if there are so many.
/// Nothing if they cannot be found, as where a slope is infinite.
std::optional<Stability> stability_of(SteadySearch& search, std::size_t wanted);

}  // namespace simrun::models
