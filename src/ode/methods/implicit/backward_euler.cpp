#include <algorithm>

#include "ode/methods/fixed_stepper.hpp"
#include "ode/methods/implicit/iteration_solver.hpp"
#include "ode/methods/implicit/newton_convergence.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

constexpr int max_iterations = 100;
/// An iteration on equations of motion in code is dear, and its owner can try a shorter step.
constexpr int max_coded_iterations = 25;

/// x + h*f(x + h*f(x)): the implicit formula, with forward Euler's guess put in. It is not stable on stiff problems.
class PredictedEuler final : public FixedStepper {
 public:
  explicit PredictedEuler(const StepperSetup& setup) : FixedStepper(setup, "backward_euler", 1), derivative_(n_) {}

 private:
  void advance(double t, double h, bool /*whole_step*/) override {
    std::copy_n(state(), n_, previous());
    for (const double time : {t, t + h}) {
      rhs_.derivative(time, state(), derivative_.data());
      for (std::size_t i = 0; i < n_; ++i) state()[i] = previous()[i] + h * derivative_[i];
    }
    stats_.evaluations += 2;
  }

  std::vector<double> derivative_;
};

/// Solves x1 = x0 + h*f(t + h, x1) by Newton's method from x0. The linearised form stops after one iteration.
class BackwardEuler final : public FixedStepper {
 public:
  explicit BackwardEuler(const StepperSetup& setup)
      : FixedStepper(setup, "backward_euler", 1),
        linearized_(setup.settings.solve == "linearized"),
        max_iterations_(setup.rhs.code() != nullptr && setup.rhs.code()->is_second_order() ? max_coded_iterations
                                                                                           : max_iterations),
        pattern_(setup.rhs.jacobian().pattern),
        linear_solver_(setup.rhs),
        jacobian_(setup.rhs.jacobian().entry_count()),
        lu_(linear_solver_.storage()),
        residual_(n_),
        change_(n_),
        scratch_(n_) {}

 private:
  void advance(double t, double h, bool /*whole_step*/) override {
    std::copy_n(state(), n_, previous());
    NewtonConvergenceTest settling;
    for (int iteration = 0; iteration < max_iterations_; ++iteration) {
      rhs_.derivative(t + h, state(), residual_.data());
      ++stats_.evaluations;
      if (!all_finite(residual_.data(), n_)) {
        if (iteration == 0) fail(StepFailure::Cause::not_finite, h);
        for (std::size_t i = 0; i < n_; ++i) state()[i] -= change_[i] /= 2;  // back towards where f has a value
        continue;
      }
      for (std::size_t i = 0; i < n_; ++i) residual_[i] -= (state()[i] - previous()[i]) / h;
      rhs_.jacobian(t + h, state(), jacobian_.data());
      ++stats_.jacobians;
      solve(h);
      for (std::size_t i = 0; i < n_; ++i) {
        state()[i] += change_[i];
        settling.note(change_[i], std::abs(state()[i]) + std::abs(previous()[i]));
      }
      if (linearized_ || settling.settled()) return;
    }
    fail(StepFailure::Cause::no_convergence, h);
  }

  /// (I/h - J) change = residual. A weak pivot is avoided by factoring a nearby matrix, and refining the answer.
  void solve(double h) {
    linear_solver_.factor(1 / h, jacobian_.data(), lu_.data(), scratch_.data());
    if (linear_solver_.max_inverse_pivot(lu_.data()) < 1e4 * std::abs(h)) {
      change_ = residual_;
      return linear_solver_.solve(lu_.data(), change_.data());
    }
    linear_solver_.factor(1.0003 / h, jacobian_.data(), lu_.data(), scratch_.data());
    if (std::isinf(linear_solver_.max_inverse_pivot(lu_.data()))) fail(StepFailure::Cause::no_convergence, h);
    std::ranges::fill(change_, 0);
    NewtonConvergenceTest settling;
    for (int iteration = 0; iteration < max_iterations; ++iteration) {
      multiply(pattern_, jacobian_.data(), change_.data(), scratch_.data());
      for (std::size_t i = 0; i < n_; ++i) scratch_[i] += residual_[i] - change_[i] / h;
      linear_solver_.solve(lu_.data(), scratch_.data());
      for (std::size_t i = 0; i < n_; ++i) settling.note(scratch_[i], std::abs(change_[i] += scratch_[i]));
      if (settling.settled()) return;
    }
    fail(StepFailure::Cause::no_convergence, h);
  }

  [[noreturn]] void fail(StepFailure::Cause cause, double h) {
    std::copy_n(previous(), n_, state());
    throw StepFailure(cause, h);
  }

  bool linearized_;
  int max_iterations_;
  const SparsePattern& pattern_;
  IterationSolver linear_solver_;
  std::vector<double> jacobian_;
  std::vector<double> lu_;
  std::vector<double> residual_;
  std::vector<double> change_;
  std::vector<double> scratch_;
};

}  // namespace

std::unique_ptr<Stepper> make_backward_euler(const StepperSetup& setup) {
  if (setup.settings.solve == "predictor" || setup.rhs.size() == 0) return std::make_unique<PredictedEuler>(setup);
  return std::make_unique<BackwardEuler>(setup);
}

}  // namespace simrun::ode
