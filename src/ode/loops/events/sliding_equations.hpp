#pragma once

#include <set>

#include "ode/loops/events/compiled_ranges.hpp"

namespace simrun::ode {

/// A breakpoint of one switch of the loops, with all the other switches that change on the same surface.
struct SlidingSurface {
  struct Member {
    double branch(double side) const { return branches[static_cast<std::size_t>(side + 1)]; }

    std::uint32_t number;
    double breakpoint;
    /// Below the surface, on it and above it. NaN where the surface does not settle it.
    std::array<double, 3> branches;
  };

  std::uint32_t number() const { return members.front().number; }

  std::vector<Member> members;      ///< the first one's argument defines the surface
  double resting_side = 0;          ///< 1 or -1 if the solution has passed to that side and stopped there
  bool is_held_by_sign = false;     ///< as dry friction holds a body
  std::set<std::uint32_t> held{};   ///< the moving states that the argument reads
  std::set<std::uint32_t> outer{};  ///< the switches whose arguments hold a member
  std::set<std::uint32_t> rows{};   ///< the states whose derivatives read a member or an outer switch
};

/// Filippov's equations, as in `FilippovDynamics`, for surfaces that pull on each other. They are put together from the
/// loops' bodies at single points. Like those, they read input k as variable k of the state buffer, so that surfaces of
/// one shape have the very same expressions.
struct SlidingEquations {
  /// Hold the lock of the model's graph.
  SlidingEquations(const LoopSystem& system, const CompiledRanges& code, std::span<const SlidingSurface> surfaces);

  std::vector<Access> inputs;  ///< at the point 0
  std::vector<std::uint32_t> rows;
  Exprs derivatives;  ///< of the rows
  Exprs weights;      ///< of the equations above each surface
  /// For each surface, one that turns negative as it lets go downward, and one that does as it lets go upward.
  Exprs guards;
  Expr ambiguous;  ///< true where switches multiply each other, so that no one mixture is the right one
};

}  // namespace simrun::ode
