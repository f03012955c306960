#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "expr/passes/switches.hpp"
#include "ode/system.hpp"

namespace simrun::ode {

/// A switch that changes on another's surface, as `clamp(u, -1, 1) == u` does on that of `u > 1`.
struct CoincidentSwitch {
  Switch identity;
  /// Below the surface, on it and above it. Nothing where the surface does not settle it.
  std::array<std::optional<double>, 3> branches{};

  std::optional<double>& branch(double side) { return branches[static_cast<std::size_t>(side + 1)]; }
  std::optional<double> branch(double side) const { return branches[static_cast<std::size_t>(side + 1)]; }
};

/// One breakpoint of a switch.
struct SwitchingSurface {
  Switch identity;
  double breakpoint = 0;
  std::vector<CoincidentSwitch> coincident{};
  /// 1 or -1 if the solution has passed to that side and stopped there, so that conditions read that side; else 0.
  double resting_side = 0;
};

/// The variable that an expression is, give or take a run-constant term. Nothing for any other expression.
Expr shifted_variable(Expr expression);
bool is_affine_in(const Tape& tape, Expr variable);
/// True for a switch that is only a corner.
inline bool is_continuous(Op op) { return op == Op::abs || op == Op::min || op == Op::max; }

/// Sliding along surfaces g_j = 0 that the right-hand side points into from both sides (Filippov). With f_0 the
/// equations below them all, and f_j those with surface j above,
///
///   x' = f_0 + sum_j a_j (f_j - f_0),   where the weights a solve   dg_i/dt + grad g_i . x' = 0   for every i.
///
/// Surface j lets go when a_j leaves [0, 1]. These are stated as new equations, so no integrator knows of sliding.
class FilippovDynamics {
 public:
  FilippovDynamics(Graph& graph, std::vector<SwitchingSurface> surfaces, const Exprs& derivatives);

  const std::vector<SwitchingSurface>& surfaces() const { return surfaces_; }
  /// What each surface holds at its breakpoint.
  const Exprs& arguments() const { return arguments_; }
  const Exprs& derivatives() const { return derivatives_; }
  /// For each surface, 0 while it holds the solution, 1 or -1 once it lets go upward or downward, or `repels`.
  Exprs releases() const;
  /// The two sides no longer point toward each other, so the weight says nothing. That is so of x*y = 0 once y has
  /// changed sign, and of an argument that an inner switch has made constant.
  static constexpr double repels = 2;
  /// True where the switches multiply each other, so that no one mixture is the right one.
  Expr ambiguous() const { return ambiguous_; }

  /// Expressions as that mixture sees them: a friction force, say, takes the value that holds the body still.
  Exprs mixed(std::span<const Expr> roots) const { return mixture(corners(roots, Reading::value)); }
  /// Expressions with each switch exactly on its surface, or on its resting side.
  Exprs on_surfaces(std::span<const Expr> roots) const;

 private:
  /// The right-hand sides that hold the solution are those on either side. To all else, `v == 0` is true throughout a
  /// slide along v = 0. And if it is a term in sign(v) that holds it, as dry friction does, the body is truly at rest:
  /// v > 0 is false, and sign(v) has the one value that balances the forces (Utkin's equivalent control).
  enum class Reading : std::uint8_t { by_side, condition, value };

  /// Some expressions with every surface left below, and then, for each surface, those that change with it above.
  /// Leaving the rest out keeps the cost of many independent surfaces in proportion to their number.
  struct Corners {
    struct Above {
      std::vector<std::size_t> positions;
      Exprs values;
    };
    Exprs below;
    std::vector<Above> above;
  };

  /// The surfaces on which a switch with this argument may change, in order.
  std::span<const std::size_t> surfaces_of(const Switch& identity) const;
  /// For each surface, the positions of the roots that hold one of its switches.
  std::vector<std::vector<std::size_t>> readers(std::span<const Expr> roots) const;
  void solve_weights(const Corners& fields);
  Expr ambiguity(const Exprs& derivatives, const Corners& fields) const;
  /// The branch that surface j gives a switch on one side of it, or on it for a side of 0.
  std::optional<double> branch_on(std::size_t j, const Switch& identity, double side) const;
  bool is_held_by_sign(std::size_t j, const Exprs& holding) const;
  /// `side(j)` is 1 or -1 for the side of surface j, or 0 to be on it.
  Exprs frozen(std::span<const Expr> roots, Reading reading, const std::function<double(std::size_t)>& side) const;
  Corners corners(std::span<const Expr> roots, Reading reading) const;
  Exprs mixture(const Corners& at) const;

  std::vector<SwitchingSurface> surfaces_;
  std::map<NodeId, std::vector<std::size_t>> surfaces_by_argument_;
  Exprs arguments_;
  std::vector<bool> is_held_by_sign_;
  Exprs weights_;       ///< of the right-hand side above each surface
  Exprs normal_jumps_;  ///< grad g_j . (f_j - f_0), or 0 where other surfaces pull on surface j too
  Exprs derivatives_;
  Expr ambiguous_;
};

}  // namespace simrun::ode
