#pragma once

#include <span>
#include <string>
#include <vector>

#include "expr/graph/graph.hpp"

/// Arguments that must stay in a range, as that of a table or an index into a list. A check is made of ordinary nodes,
/// so it is compiled, located and differentiated as they are.
namespace simrun::expr {

/// `value` where `is_valid`, and NaN elsewhere. `rule` says what `argument` must be.
Expr with_domain_check(Expr value, Expr is_valid, Expr argument, std::string rule);

struct DomainCheck {
  Expr fails;  ///< the rule is broken, on a branch that is taken
  Expr argument;
  std::string rule;
};

/// The checks inside some expressions, the innermost first.
std::vector<DomainCheck> domain_checks(std::span<const Expr> roots);

/// `value`, or NaN if a check inside `roots` fails. A comparison would hide the check's own NaN.
Expr unless_checks_fail(Expr value, std::span<const Expr> roots);

/// ", because ..." if a NaN came from a check, and otherwise nothing.
std::string cause_of_nan(Graph& graph, double value);

}  // namespace simrun::expr
