#pragma once

#include <array>

namespace simrun {

/// One number from three runs: as it was asked for, tighter, and tighter again by the same factor.
using Trio = std::array<double, 3>;

/// How far the first is from the limit of them all. NaN if any is.
double error_of_first(const Trio& values);

/// How many significant digits are right to within half a unit, from 0 to 15.
int digits_that_hold(double value, double error);

}  // namespace simrun
