#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ode/constraints/implicit_equations.hpp"

namespace simrun::ode {

/// Finds the steady state from which a run starts. It has a value for each of the first states.
class SteadyStart {
 public:
  virtual ~SteadyStart() = default;

  /// Throws `Error` if there is none.
  virtual std::vector<double> state(std::span<const double> parameters) const = 0;
  /// Its derivatives, for each group of parameters that move as one. Nothing if it has none.
  virtual std::optional<std::vector<std::vector<double>>> sensitivities(std::span<const double> parameters,
                                                                        const std::vector<Exprs>& handles) const = 0;
};

/// What is left of a system's constraints once `reduce_to_ode` has made ordinary differential equations of them.
///
/// An unknown that can be solved for is *eliminated*: it is an expression in the states, and its own state is idle.
/// Any other is *tracked*: it is a state whose derivative keeps its constraint. So are the states that a constraint of
/// higher index ties together. The integrator's error would let those drift, so they are projected back.
struct Constraints {
  /// A linear combination of states.
  using Weights = std::map<std::uint32_t, Expr>;
  /// Equations on the states, and the states that are moved to meet them. There may be more of those than equations,
  /// and then they are moved as little as may be.
  struct Stage {
    bool has_choice() const { return moved.size() > residuals.size() + kept.size(); }
    /// The form to use where a moved state has just been given its value.
    const Stage& for_written_values() const { return min_move ? *min_move : *this; }
    std::string name;
    Exprs residuals;
    std::vector<std::uint32_t> moved{};
    std::vector<bool> is_free{};        ///< of each moved state: it is only a guess, so that moving it costs nothing
    std::vector<std::uint32_t> read{};  ///< all the states in the residuals, in order
    std::vector<Weights> kept{};        ///< combinations that a move must not change
    std::shared_ptr<const Stage> min_move{};
  };

  /// Equations that are solved together. They have a solution while the product of the pivots keeps its sign, and the
  /// values are finite.
  struct Block {
    std::string name;
    Exprs pivots;
    Exprs values;
  };

  /// Expressions as the model wrote them, in terms of the states that move.
  Exprs resolved(std::span<const Expr> roots) const { return replaced(roots, solutions); }
  /// The expressions whose switches must be located, because the solution may jump there.
  Exprs watched() const {
    Exprs all;
    for (const Stage& stage : stages) all.insert(all.end(), stage.residuals.begin(), stage.residuals.end());
    for (const Block& block : blocks) all.insert(all.end(), block.pivots.begin(), block.pivots.end());
    return all;
  }

  Replacements solutions;
  std::vector<Stage> stages;  ///< each leaves those before it met
  std::vector<Block> blocks;
  std::vector<bool> is_guess;  ///< of each state, true unless the model gave it a value to keep
  std::size_t degrees_of_freedom = 0;
};

}  // namespace simrun::ode
