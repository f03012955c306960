#pragma once

#include "comparison.hpp"

namespace reference {

struct Counterexample {
  Trial trial;
  Results expected;
  Disagreement disagreement;

  // A scenario that simrun can run, with the reference's values as its checks.
  Json to_json() const;
};

// Simplifies greedily, for as long as the reference settles and simrun disagrees in the same way.
Counterexample shrink(const Program& simrun, Counterexample counterexample);

}  // namespace reference
