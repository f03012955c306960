#pragma once

#include <array>

#include "core/namespaces.hpp"

namespace simrun::api {

/// One number from three runs: as specified, refined, and refined again by the same factor.
using RefinementTriple = std::array<double, 3>;

/// The estimated error of the first, against the limit of the three. NaN if any is.
double error_of_first(const RefinementTriple& values);

/// How many significant digits are right to within half a unit, from 0 to 15.
int digits_that_hold(double value, double error);

}  // namespace simrun::api
