#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ode/constraints/implicit_equations.hpp"

namespace simrun::ode {

/// A system as equations in its states and their first derivatives. The derivative of state i, where it is not known,
/// is variable i of the output buffer.
struct FirstOrderForm {
  enum class Role : std::uint8_t {
    explicit_state,  ///< its derivative is written, or is 0
    implicit_state,  ///< the equations settle its derivative
    algebraic,
  };

  std::vector<Role> roles;
  Exprs rates;  ///< of each state; 0 for one that is algebraic
  std::vector<NamedExpr> equations;
};

/// Matches each equation to a state or an unknown. Throws `TextError` if there are too few or too many, with the
/// names of those concerned. A delay's placeholder counts as a known function of time.
FirstOrderForm analyze_structure(const System& system, const ImplicitEquations& implicit);

/// The derivatives of an expression by the states and by their unknown derivatives, as variable and partial derivative.
/// One that the parameters make 0 is left out.
std::vector<std::pair<Expr, Expr>> partial_derivatives(Expr residual);

}  // namespace simrun::ode
