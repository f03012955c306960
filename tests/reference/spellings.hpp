#pragma once

#include <string>

#include "scenario.hpp"

// The same scenario, written with functions, with tables, as a part, as arrays, as a sweep or with noise that cancels.
// The reference need know nothing of these.
namespace reference {

// Every operation is a function that calls another.
Json written_with_functions(Scenario scenario, const Json& integrator);
// Inputs, products, and the kinks that have fixed bounds are tables. Their values are right only to rounding.
Json written_with_tables(Scenario scenario, const Json& integrator);
// The model is a part of a part, and its inputs are bound from outside.
Json written_as_part(Scenario scenario, const Json& integrator);
std::string result_name_in_part(const std::string& name);
// Each state, definition and event is a range: the cells of a ring, or else equal elements, enough to fill a vector
// register and leave a rest.
Json written_as_arrays(Scenario scenario, const Json& integrator, bool as_loops);
std::string result_name_in_arrays(const std::string& name);
// Enough members to run in lanes. Under an adaptive method their tolerances differ, and so their steps.
Json written_as_sweep(const Scenario& scenario, const Json& integrator);
// Adds a Brownian motion W. If it `reaches_state`, the first state x is integrated as x + W, and read as that less W.
Json with_noise(Json written, double size, bool reaches_state);

}  // namespace reference
