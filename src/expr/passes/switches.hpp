#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "expr/eval/interval.hpp"
#include "expr/graph/graph.hpp"

namespace simrun::expr {

/// A discontinuity: the breakpoints of one argument at which expressions change their formula. Between breakpoints the
/// switch is on one numbered branch. `x > 1`, `abs(1 - x)` and `max(x, 1)` are all the same switch.
struct Switch {
  enum class Kind : std::uint8_t {
    sign,     ///< branch -1 below zero, 1 above, and 0 on it
    integer,  ///< branch k from k up to k + 1
    table,    ///< branch k above k breakpoints
  };

  Kind kind = Kind::sign;
  Expr argument;
  std::shared_ptr<const LookupTable> breakpoints{};

  bool operator==(const Switch&) const = default;

  /// NaN for NaN.
  double branch_at(double value) const;
  /// The values that belong to a branch, with both its breakpoints.
  Interval extent(double branch) const;
  /// NaN if there is none.
  double nearest_breakpoint(double value) const;
  /// The branch beside a breakpoint, above it if `direction` is positive, and the breakpoint's own if it is 0.
  double branch_beside(double breakpoint, double direction) const;
};

bool is_switch(Op op);

/// One node's use of a switch.
struct SwitchUse {
  Switch identity;  ///< in terms of the expressions as given
  Expr argument;    ///< with the switches inside it already frozen
  Expr node;        ///< as given
};

/// Rewrites expressions so that each switch is frozen on the branch that `branch_of` gives, whatever its argument does.
/// An empty answer leaves that switch alone. Inner switches are asked for first.
///
/// Past its breakpoint a formula may have no value, as in sqrt(max(h, 0)); the free expression stands in there.
Exprs with_frozen_branches(std::span<const Expr> roots, const std::function<Expr(const SwitchUse&)>& branch_of);

/// Rewrites |g| > c as g > c or g < -c, and the like, for a run-constant c. The values are the same, but g = 0 is no
/// longer a breakpoint, and neither switch holds another.
Expr with_two_sided_comparisons(Expr root);

}  // namespace simrun::expr
