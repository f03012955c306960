#pragma once

#include <vector>

#include "observe/measure_accumulator.hpp"
#include "ode/system.hpp"

/// Makes a run fail wherever it reads a table or an index out of its range: see domain_check.hpp.
namespace simrun::sim {

/// Makes a reset NaN where a check inside it fails. With `in_derivative`, so too one derivative, for the checks of all
/// the equations, definitions and conditions. The solver then locates the failure as it does any switch.
void enforce_domain_checks(System& system, bool in_derivative);

/// A measure that watches each check inside `measures`, over the same times; and with `of_system`, each that no
/// derivative can carry. It is named by its rule.
std::vector<Measure> domain_measures(const System& system, const std::vector<Measure>& measures, bool of_system);

/// Fails the run if one of those has seen its rule broken.
void fail_if_broken(const MeasureAccumulator& check, const System& system);

}  // namespace simrun::sim
