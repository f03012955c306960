#pragma once

#include <vector>

#include "random.hpp"
#include "scenario.hpp"
#include "settling.hpp"

namespace reference {

// Values for a scenario's `integrator`, all of about one accuracy.
struct MethodGroup {
  Accuracy accuracy;
  std::vector<Json> integrators;
};

// Draws an accuracy, and lists the methods that suit it and the scenario.
MethodGroup draw_methods(const Scenario& scenario, bool has_bdf, Random& random);

}  // namespace reference
