#pragma once

#include "integration.hpp"

namespace reference {

// How accurate a group of methods is, as they are run here.
struct Accuracy {
  double perturbation;  // about the error of such a method in a state
  double tolerance;     // for a result of size 1 that is not sensitive to that error
};

struct Expectation {
  Solution solution;  // the results that settle, with their tolerances
  int skipped_results = 0;
};

// Integrates once as written, and twice with longer steps and opposite perturbations. A measure on which the runs
// differ is left out. Throws Unsettled if they differ on a state or an event.
Expectation settle(const Scenario& written, Accuracy accuracy);

}  // namespace reference
