#pragma once

#include <map>
#include <vector>

#include "ode/constraints/implicit_equations.hpp"

namespace simrun::ode {

/// As much of a square block of equations as can be solved in closed form.
///
/// A linear block is solved whole. Of any other, the variables that have only fixed coefficients are eliminated, which
/// leaves as many equations as variables for Newton's method. A variable that appears nonlinearly is never eliminated,
/// so its guess still picks the solution.
struct BlockSolution {
  /// `kept` says which variables must not be eliminated.
  BlockSolution(const Exprs& residuals, const Exprs& variables, const std::vector<bool>& kept);

  Exprs values;     ///< of each variable; one that is not eliminated is its own value
  Exprs remaining;  ///< the equations for those
  Exprs pivots;     ///< of a linear block, those that vary
  /// Combinations of the equations in which all the variables cancel, each with the position of an equation that it can
  /// replace. If there are any, the block is singular and nothing else is filled in.
  std::map<std::uint32_t, Expr> hidden;
};

}  // namespace simrun::ode
