#pragma once

#include <cstdint>
#include <vector>

#include "ode/rhs.hpp"

namespace simrun::ode {

/// A part of a right-hand side that is nearly flat for most values of its argument, and steep for a few.
struct SharpTerm {
  enum class Kind : std::uint8_t {
    exponential,  ///< it grows as exp(argument)
    sigmoid,      ///< it is steep only while |argument| is below about 1
    reciprocal,   ///< it grows as 1/|argument|
    rising,       ///< it is steep only once |argument| is about 1; `visible_below` applies to 1/|argument|
  };

  Kind kind;
  Expr argument;
  /// While |argument| is below it, the term is not flat, and the error control needs no help.
  double visible_below = 0;
};

/// Exponentials, high powers, tanh and its kin, and sums such as w^2 + z^2 under a division, a root or a logarithm.
const std::vector<SharpTerm>& sharp_terms(const Rhs& rhs);

/// True if it has a function whose value can turn sharply with no switch to mark that: a root, a norm or an arc.
bool may_have_corners(const Rhs& rhs);

}  // namespace simrun::ode
