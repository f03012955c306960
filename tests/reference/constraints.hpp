#pragma once

#include "scenario.hpp"

namespace reference {

// Whether simrun's method for a run can hold constraints.
bool takes_constraints(const Scenario& scenario, const Json& integrator);

// The same scenario in implicit form. Derivatives become constraints on `der`, and definitions become unknowns. Where a
// derivative reads the first state smoothly, it reads an unknown that a cubic ties to that state.
Json to_implicit_json(Scenario scenario, const Json& integrator);

}  // namespace reference
