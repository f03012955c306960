#include "ode/delays/delayed_stepper.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ode/methods.hpp"
#include "ode/methods/repeating_stepper.hpp"

namespace simrun::ode {
namespace {

/// A step that is longer than a delay needs its own solution. It first reads a guess, and is then taken again with its
/// own interpolant as the guess, until the two agree.
class DelayedStepper final : public RepeatingStepper {
 public:
  DelayedStepper(std::unique_ptr<Stepper> inner, DelayLines& lines, const StepperSetup& setup)
      : RepeatingStepper(std::move(inner), setup),
        lines_(lines),
        rhs_(setup.rhs),
        settings_(setup.settings),
        is_adaptive_(settings_.method->kind != Method::Kind::fixed_step),
        can_repeat_(settings_.method->name != "bdf") {}

  void start(double t, const double* state, double step_size) override {
    RepeatingStepper::start(t, state, step_size);
    lines_.use_equations(rhs_);
    if (!can_repeat_) longest_ = std::max(lines_.shortest_lag(), 1e4 * epsilon * std::abs(t));
  }

  void step(double limit) override {
    const double t = step_.end_time;
    if (is_adaptive_) limit = shortened(limit, std::min(lines_.horizon(t), t + longest_));
    // A polynomial says nothing of what lies far outside its own step.
    if (std::min(inner_->step_size(), limit - t) > 8 * lines_.guess_length()) lines_.guess_still(step_.end);
    lines_.has_read_ahead();
    inner_->step(limit);
    if (has_read_guess() && can_repeat_) repeat_until_agreed();
    step_ = inner_->interpolant();
    longest_ = can_repeat_ ? 1.1 * longest_ : std::max(lines_.shortest_lag(), 4 * step_.length());
    lines_.record(step_);
  }

 private:
  /// Leaves no sliver before the limit.
  double shortened(double limit, double sooner) const {
    const double t = step_.end_time;
    if (sooner >= limit || same_instant(sooner, limit) || same_instant(sooner, t)) return limit;
    return std::min(sooner, t + (limit - t) / 2);
  }

  /// True if the last step read the guess.
  bool has_read_guess() {
    inner_->interpolant();
    return lines_.has_read_ahead();
  }

  /// Between the step and the guess that it read, in units of the tolerance.
  double disagreement() {
    const Interpolant& step = inner_->interpolant();
    const double reach = std::max(0.0, 1 - lines_.shortest_lag() / step.length());
    const double rtol = is_adaptive_ ? settings_.rtol / 4 + 64 * epsilon : 1e-12;
    double worst = 0;
    for (const auto& [i, past, k] : lines_.columns()) {
      const Interpolant guess = past->piece(past->count()).curve;
      const double tolerance =
          rtol * std::max(std::abs(step.start[i]), std::abs(step.end[i])) + inner_->absolute_tolerance(i) / 4 + 1e-300;
      for (const double fraction : {0.3, 0.65, 1.0}) {
        const double u = fraction * reach;
        worst = std::max(worst, std::abs(step.at(i, u) - guess.at(k, guess.fraction_at(step.time_at(u)))) / tolerance);
      }
    }
    return worst;
  }

  void repeat_until_agreed() {
    const double t = inner_->last_step().start_time;
    double before = infinity;
    for (int round = 1;; ++round) {
      const double miss = disagreement();
      // With a fixed step, rounding may keep a state that is nearly 0 from settling.
      if (miss <= 1 || (!is_adaptive_ && round == max_fixed_rounds && miss < 1e4)) break;
      lines_.guess(inner_->interpolant());
      double end = inner_->last_step().end_time;
      if (is_adaptive_ && (round > max_adaptive_rounds || (round > 2 && miss > before))) {
        longest_ = std::max((end - t) / 2, lines_.shortest_lag());
        end = t + longest_;
        lines_.guess_still(inner_->last_step().start);
        round = 0;
      }
      before = miss;
      rewind(end - t);
      if (round == max_fixed_rounds) throw StepFailure(StepFailure::Cause::no_convergence, end - t);
      if (same_instant(t, end)) throw StepFailure(StepFailure::Cause::vanishing_step, end - t);
      lines_.has_read_ahead();
      step_again(end);
      if (!has_read_guess()) break;
    }
  }

  static constexpr int max_adaptive_rounds = 10;
  static constexpr int max_fixed_rounds = 100;

  DelayLines& lines_;
  const Rhs& rhs_;
  const IntegratorSettings& settings_;
  bool is_adaptive_;
  /// CVODE would start again from order 1. But the guess is its own predictor, whose error it controls, so it is enough
  /// that its steps grow slowly.
  bool can_repeat_;
  double longest_ = infinity;
};

}  // namespace

std::unique_ptr<Stepper> with_delays(std::unique_ptr<Stepper> stepper, DelayLines& lines, const StepperSetup& setup) {
  return std::make_unique<DelayedStepper>(std::move(stepper), lines, setup);
}

int smoothness_needed(const Method& method) {
  if (method.kind == Method::Kind::fixed_step) return method.order - 1;
  if (method.name == "auto") return 7;
  return method.order > 0 ? std::min(method.order, 7) : 5;
}

}  // namespace simrun::ode
