#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "expr/eval/interval.hpp"
#include "expr/graph/graph.hpp"

namespace simrun::expr {

/// A place where expressions change their formula: the joints that one argument passes. Between joints the switch
/// is on one numbered piece. `x > 1`, `abs(1 - x)` and `max(x, 1)` are all the same switch.
struct Switch {
  enum class Kind : std::uint8_t {
    sign,     ///< piece -1 below zero, 1 above, and 0 on it
    integer,  ///< piece k from k up to k + 1
    table,    ///< piece k above k joints
  };

  Kind kind = Kind::sign;
  Expr argument;
  std::shared_ptr<const LookupTable> breakpoints{};

  bool operator==(const Switch&) const = default;

  /// NaN for NaN.
  double piece_at(double value) const;
  /// The values that belong to a piece, with both its joints.
  Interval extent(double piece) const;
  /// NaN if there is none.
  double nearest_breakpoint(double value) const;
  /// The piece beside a joint, above it if `direction` is positive, and the joint's own if it is 0.
  double piece_beside(double breakpoint, double direction) const;
};

/// One node's use of a switch.
struct SwitchUse {
  Switch identity;  ///< in terms of the expressions as given
  Expr argument;    ///< with the switches inside it already fixed
  Op op = Op::sign;
};

/// Rewrites expressions so that each switch stays on the piece that `piece_of` gives, whatever its argument does.
/// An empty answer leaves that switch alone. Inner switches are asked for first.
///
/// Past its joint a formula may have no value, as in sqrt(max(h, 0)); the free expression stands in there.
Exprs with_frozen_branches(std::span<const Expr> roots, const std::function<Expr(const SwitchUse&)>& piece_of);

}  // namespace simrun::expr
