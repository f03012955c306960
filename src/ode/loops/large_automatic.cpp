#include "ode/loops/loop_steppers.hpp"
#include "ode/methods/adaptive_stepper.hpp"
#include "ode/methods/explicit/butcher_tableau.hpp"
#include "ode/methods/explicit/eigenvalue_estimates.hpp"
#include "ode/methods/implicit/bdf.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

/// The size of the Jacobian's largest eigenvalue. The states of one array are nudged alike.
double radius_by_differences(const StepperSetup& setup, double t, const double* state) {
  constexpr int rounds = 6;
  PowerIteration iteration;
  for (std::size_t i = 0; const std::size_t end : setup.rhs.code()->array_ends()) {
    double scale = 0;
    for (; i < end; ++i) scale = std::max(scale, std::abs(state[i]));
    iteration.nudges.resize(end, 1e-7 * (scale > 0 ? scale : 1));
  }
  RhsEvaluator rhs(setup.rhs, setup.parameters, setup.branches);
  std::vector<double> rates(setup.rhs.size());
  rhs.derivative(t, state, rates.data());
  return iteration.spectral_radius(rhs, t, state, rates.data(), rounds);
}

/// An explicit method or bdf, whichever covers more time for its counted work.
///
/// bdf is tried where stability alone would hold the explicit method to many steps. It needs some dozens of steps to
/// reach its stride, so it may spend a share of the explicit method's forecast work before it is judged. After it
/// loses, the explicit method works several times as much before the next trial.
class LargeAutomatic final : public Stepper {
 public:
  LargeAutomatic(const StepperSetup& setup, const LoopSystem& system)
      : setup_(setup),
        tableau_(tableau_named(setup.settings.rtol < 1e-5 ? "dop853" : "dopri5")),
        explicit_step_work_(static_cast<double>(tableau_.stages * (64 + tableau_.stages) * setup.rhs.size()) / 2) {
    for (const Loop& sum : system.sums)
      explicit_step_work_ += 3 * static_cast<double>(tableau_.stages) * static_cast<double>(point_count(sum.counts));
  }

  void start(double t, const double* state, double step_size) override {
    if (active_ == nullptr) {
      const double steps = time_to_go(t) / stable_step(t, state);
      steps > 5000 ? try_bdf(t, steps) : use_explicit();
    }
    active_->start(t, state, step_size);
    step_ = active_->last_step();
  }

  void step(double limit) override {
    active_ == bdf_.get() ? judge_bdf() : consider_bdf();
    try {
      active_->step(limit);
    } catch (const StepFailure&) {
      if (active_ == bdf_.get()) throw;
      try_bdf(step_.end_time, infinity);
      active_->start(step_.end_time, step_.end, 0);
      active_->step(limit);
    }
    step_ = active_->last_step();
    ++steps_;
  }

  const Interpolant& interpolant() override { return active_->interpolant(); }
  Interval rough_bounds(std::size_t i) const override { return active_->rough_bounds(i); }
  double step_size() const override { return active_->step_size(); }
  double absolute_tolerance(std::size_t i) const override { return active_->absolute_tolerance(i); }

 private:
  double time_to_go(double t) const {
    return std::isinf(setup_.span.stop) ? 4 * std::abs(t - setup_.span.start) : std::abs(setup_.span.stop - t);
  }

  double stable_step(double t, const double* state) const {
    return std::min(0.7 * tableau_.stability_limit / radius_by_differences(setup_, t, state), setup_.settings.max_step);
  }

  void use_explicit() {
    if (!explicit_) explicit_ = make_adaptive_runge_kutta(setup_, tableau_);
    active_ = explicit_.get();
    steps_ = 0;
  }

  void try_bdf(double t, double explicit_steps) {
    if (!bdf_) bdf_ = make_counted_bdf(setup_);
    active_ = bdf_.get();
    steps_ = 0;
    window_time_ = t;
    window_work_ = trial_start_ = bdf_->work();
    allowance_ = 0.15 * explicit_steps * explicit_step_work_;
  }

  void consider_bdf() {
    constexpr std::uint64_t interval = 32;
    if (static_cast<double>(steps_) < wait_ || steps_ % interval != 0) return;
    constexpr double min_steps = 700;
    // The size that is proposed for the next step has not been capped for stability yet.
    const double length = std::abs(step_.length());
    if (time_to_go(step_.end_time) < min_steps * length || length > 0.9 * setup_.settings.max_step) return;
    const double stable = stable_step(step_.end_time, step_.end);
    const double steps = time_to_go(step_.end_time) / stable;
    if (steps < min_steps || length < 0.6 * stable) return;
    try_bdf(step_.end_time, steps);
    active_->start(step_.end_time, step_.end, 0);
  }

  void judge_bdf() {
    constexpr std::uint64_t window_length = 20;
    if (steps_ == 0 || steps_ % window_length != 0) return;
    const double t = step_.end_time;
    const double work = bdf_->work() - std::exchange(window_work_, bdf_->work());
    const double covered = std::abs(t - std::exchange(window_time_, t));
    if (window_work_ - trial_start_ < allowance_) return;
    const double stable = stable_step(t, step_.end);
    if (work <= covered / stable * explicit_step_work_) return;
    wait_ = 4 * (window_work_ - trial_start_) / explicit_step_work_;
    const double next_step = std::min(stable, step_size());
    use_explicit();
    active_->start(t, step_.end, next_step);
  }

  StepperSetup setup_;
  const ButcherTableau& tableau_;
  double explicit_step_work_;
  std::unique_ptr<AdaptiveStepper> explicit_;
  std::unique_ptr<CountedStepper> bdf_;
  Stepper* active_ = nullptr;
  std::uint64_t steps_ = 0;  ///< since the method changed
  double wait_ = 1;          ///< explicit steps before a trial
  double trial_start_ = 0;   ///< these three are in bdf's work
  double allowance_ = 0;
  double window_work_ = 0;
  double window_time_ = 0;
};

}  // namespace

std::unique_ptr<Stepper> make_large_automatic(const StepperSetup& setup, const LoopSystem& system) {
  return std::make_unique<LargeAutomatic>(setup, system);
}

}  // namespace simrun::ode
