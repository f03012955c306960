#pragma once

#include <span>
#include <vector>

#include "expr/switches.hpp"
#include "ode/system.hpp"

namespace simrun {

/// One joint of a switch.
struct Surface {
  Switch identity;
  double joint = 0;

  bool operator==(const Surface&) const = default;
};

/// The variable that an expression is, give or take a uniform term. Nothing for any other expression.
Expr shifted_variable(Expr expression);

/// Motion along surfaces that the flow pushes into from both sides (Filippov). It is the mixture of the flows on either
/// side that moves along them all, stated as new equations, so that every integrator runs it like any others.
class Sliding {
 public:
  Sliding(Graph& graph, std::vector<Surface> surfaces, const Exprs& derivatives);

  const std::vector<Surface>& surfaces() const { return surfaces_; }
  const Exprs& derivatives() const { return derivatives_; }
  /// For each surface, the share of the flow above it. The surface lets go when that leaves 0 to 1.
  const Exprs& shares() const { return shares_; }
  /// True where the switches multiply each other, so that no one mixture is the right one.
  Expr ambiguous() const { return ambiguous_; }

  /// Expressions as that mixture sees them: a friction force, say, takes the value that holds the body still.
  Exprs mixed(std::span<const Expr> roots) const;
  /// Expressions with each switch exactly on its surface.
  Exprs on_surfaces(std::span<const Expr> roots) const;

 private:
  /// `side(j)` is 1 or -1 for the side of surface j, or 0 to be on it.
  Exprs pinned(std::span<const Expr> roots, const std::function<double(std::size_t)>& side) const;
  /// With every surface left below, and then with each in turn above.
  std::vector<Exprs> corners(std::span<const Expr> roots) const;

  std::vector<Surface> surfaces_;
  Exprs shares_;
  Exprs derivatives_;
  Expr ambiguous_;
};

}  // namespace simrun
