#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "expr/switches.hpp"
#include "ode/system.hpp"

namespace simrun {

/// A switch that changes on another's surface, as `clamp(u, -1, 1) == u` does on that of `u > 1`.
struct CoincidentSwitch {
  Switch identity;
  /// Below the surface, on it and above it. Nothing where the surface does not settle it.
  std::array<std::optional<double>, 3> pieces{};

  std::optional<double>& piece(double side) { return pieces[static_cast<std::size_t>(side + 1)]; }
  std::optional<double> piece(double side) const { return pieces[static_cast<std::size_t>(side + 1)]; }
};

/// One joint of a switch.
struct Surface {
  Switch identity;
  double joint = 0;
  std::vector<CoincidentSwitch> coincident{};
  /// 1 or -1 if the solution has passed to that side and stopped there, so that conditions read that side; else 0.
  double resting_side = 0;
};

/// The variable that an expression is, give or take a uniform term. Nothing for any other expression.
Expr shifted_variable(Expr expression);

/// Motion along surfaces that the flow pushes into from both sides (Filippov). It is the mixture of the flows on either
/// side that moves along them all, stated as new equations, so that every integrator runs it like any others.
class Sliding {
 public:
  Sliding(Graph& graph, std::vector<Surface> surfaces, const Exprs& derivatives);

  const std::vector<Surface>& surfaces() const { return surfaces_; }
  /// What each surface holds at its joint.
  const Exprs& arguments() const { return arguments_; }
  const Exprs& derivatives() const { return derivatives_; }
  /// For each surface, the share of the flow above it. The surface lets go when that leaves 0 to 1.
  const Exprs& shares() const { return shares_; }
  /// True where the switches multiply each other, so that no one mixture is the right one.
  Expr ambiguous() const { return ambiguous_; }

  /// Expressions as that mixture sees them: a friction force, say, takes the value that holds the body still.
  Exprs mixed(std::span<const Expr> roots) const { return mixture(corners(roots, Equality::on_surface)); }
  /// Expressions with each switch exactly on its surface, or on its resting side.
  Exprs on_surfaces(std::span<const Expr> roots) const;

 private:
  /// `v == 0` is true throughout a slide along v = 0, but the flows that hold it there are those on either side.
  enum class Equality : std::uint8_t { on_surface, by_side };

  /// `side(j)` is 1 or -1 for the side of surface j, or 0 to be on it.
  Exprs pinned(std::span<const Expr> roots, Equality equality, const std::function<double(std::size_t)>& side) const;
  /// With every surface left below, and then with each in turn above.
  std::vector<Exprs> corners(std::span<const Expr> roots, Equality equality) const;
  Exprs mixture(const std::vector<Exprs>& at) const;

  std::vector<Surface> surfaces_;
  Exprs arguments_;
  Exprs shares_;
  Exprs derivatives_;
  Expr ambiguous_;
};

}  // namespace simrun
