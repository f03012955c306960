#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "expr/eval/ball_arithmetic.hpp"
#include "ode/constraints/constraints.hpp"
#include "ode/events/compiled_mode.hpp"

namespace simrun::ode {

/// Which switches of a residual stay on the mode's branches.
enum class Freezing : std::uint8_t {
  at_start,  ///< none, and there is no history yet
  none,
  outer,  ///< those that the stage's own states do not move
  all,
};

/// The Newton correction d of a stage's moved states: J d + values = 0, where J is the Jacobian of `residuals`. Where
/// that leaves a choice, d has the least sum of ((d - pulls)/scales)^2 over the states that are not free.
Exprs newton_correction(const Constraints::Stage& stage, const Exprs& residuals, const Exprs& values,
                        const Exprs& scales, const Exprs& pulls);

/// Expressions as a mode sees them, with its switches frozen.
Exprs frozen_in_mode(const CompiledMode& mode, std::span<const Expr> roots);

/// Newton's method for one stage of one run. It works on a whole state, and changes only what the stage moves.
class StageSolver {
 public:
  using State = std::vector<double>;

  StageSolver(const System& system, const Constraints::Stage& stage, const CompiledMode& mode, Freezing freezing,
              std::span<const double> parameters);

  void set_instant(double time, const double* branches);
  /// True if no state needs to move by more than `allowed` gives for it.
  bool is_met(const State& state, const std::function<double(std::uint32_t)>& allowed);
  /// Damped Newton iteration, to full precision. `before_full_step` is told of each step that is not damped.
  bool converge(State& state, const std::function<void()>& before_full_step = {});
  /// The same from other guesses too, if need be. Of many solutions, it then finds the nearest.
  bool search(State& state, const std::function<void()>& before_full_step);

  /// One Newton step. At a solution it changes nothing, but its derivative is that of the solution.
  const Reset& newton_step() const { return code_.step; }

 private:
  struct Code {
    Kernel residuals;
    Kernel correction;  ///< its time buffer also holds the values and the pulls
    Reset step;
  };

  static Code compile(const System& system, const Constraints::Stage& stage, const CompiledMode& mode,
                      Freezing freezing);
  /// Makes the residuals at `state` the values to be corrected.
  void read_residuals(const State& state);
  bool is_met_to_rounding(const State& state);
  /// With the Jacobian at `state`. Returns its length, which is not finite if there is none.
  double correct(const State& state, State& correction);
  std::optional<double> damping(State& state, double length);
  void approach(const State& wanted, State& state);

  const Constraints::Stage& stage_;
  const Code& code_;
  Evaluator residuals_;
  Evaluator correction_;
  BallEvaluator rounding_;
  const double* branches_ = nullptr;
  State inputs_, step_, next_step_, origin_;
};

}  // namespace simrun::ode
