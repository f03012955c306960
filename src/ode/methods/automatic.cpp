#include <array>

#include "ode/methods/adaptive_stepper.hpp"
#include "ode/methods/automatic_taylor.hpp"
#include "ode/methods/explicit/butcher_tableau.hpp"
#include "ode/methods/explicit/taylor.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

/// An explicit method or Rodas5P, whichever covers more time for its work.
///
/// Estimates of stiffness only propose a trial of the other method, and a long wait proposes one without them. The
/// trial stands if it makes more progress per operation than the steps before it did. Each one that comes to nothing
/// doubles the wait for the next, so that trials take a shrinking fraction of the work. In a long run at a
/// tight tolerance, Taylor's method takes turns with the explicit one, by a `TaylorSchedule`.
class Automatic final : public Stepper, private MethodSelector {
 public:
  explicit Automatic(const StepperSetup& setup)
      : setup_(setup),
        tableau_(tableau_named(setup.settings.rtol < 1e-5 ? "dop853" : "dopri5")),
        explicit_(make_adaptive_runge_kutta(setup, tableau_)),
        active_(explicit_.get()) {}

  void start(double t, const double* state, double step_size) override {
    // What an event cut off the last step was no progress.
    if (setup_.span.before(step_.start_time, t) && setup_.span.before(t, step_.end_time))
      window_time_ -= std::abs(step_.end_time - t);
    active_->start(t, state, step_size);
    step_ = active_->last_step();
    fresh_ = true;
  }

  void step(double limit) override {
    if (window_steps_ == window_length) end_window();
    if (!stiff_ && !fresh_ && is_large_and_hopeless()) change_method(step_size());
    fresh_ = false;
    step_by_any_method(limit);
    step_ = active_->last_step();
    window_time_ += std::abs(step_.length());
    ++window_steps_;
  }

  /// Whatever `step` decides before it steps must be decided here too.
  LaneStepper* prepare_lane(LaneRequest& request) override {
    if (window_steps_ == window_length) end_window();
    request.selector = this;
    return active_->prepare_lane(request);
  }

  void note_lane_steps() override { step_ = active_->last_step(); }

  bool reinitialize() override {
    if (stiff_ && !stiff_->reinitialize()) stiff_.reset();
    taylor_.reset();
    taylor_schedule_ = {};
    active_ = explicit_.get();
    step_ = {};
    stiff_ran_before_ = false;
    steps_ = 0;
    wait_.fill(window_length);
    rival_progress_ = 0;
    const bool is_new = explicit_->reinitialize();
    begin_window();
    return is_new;
  }

  const Interpolant& interpolant() override { return active_->interpolant(); }
  Interval rough_bounds(std::size_t i) const override { return active_->rough_bounds(i); }
  double step_size() const override { return active_->step_size(); }
  double absolute_tolerance(std::size_t i) const override { return active_->absolute_tolerance(i); }
  bool has_lanes() const override { return explicit_->has_lanes(); }
  bool supports_batches() const override { return explicit_->supports_batches(); }
  void integrate_batch(EnsembleBatch& batch) override { explicit_->integrate_batch(batch); }

 private:
  /// The steps over which progress is measured.
  static constexpr std::uint64_t window_length = 16;
  /// The steps of Rodas5P after which the explicit method is tried whatever the estimate says.
  static constexpr std::uint64_t unprompted_explicit_trial = 1U << 12U;
  /// Explicit steps that end in stiffness sooner than this were mostly spent on finding that out.
  static constexpr std::uint64_t min_useful_steps = 96;

  bool is_stiff() const { return active_ == stiff_.get(); }
  bool is_taylor() const { return active_ == taylor_.get(); }
  double time_to_go() const { return std::abs(setup_.span.stop - step_.end_time); }

  bool keeps_method() const override {
    if (window_steps_ + 1 < window_length) return true;
    const bool may_be_stiff = explicit_->is_held_back_by_stiffness() || explicit_->takes_short_steps() ||
                              steps_ + window_length >= unprompted_stiff_trial;
    return active_ == explicit_.get() && rival_progress_ == 0 && !may_be_stiff &&
           !taylor_schedule_.may_be_due_after(window_length);
  }

  void count_lane_step(double length) override {
    window_time_ += std::abs(length);
    if (++window_steps_ == window_length) end_window();
  }

  void step_by_any_method(double limit) {
    try {
      active_->step(limit);
    } catch (const StepFailure&) {
      if (is_stiff()) throw;
      if (is_taylor()) {
        taylor_schedule_.note_failure();
        activate(*explicit_, 0);
      } else {
        // A problem can be so stiff that no explicit step is short enough.
        change_method(0);
      }
      step_by_any_method(limit);
    }
  }

  /// Each step of a large system is dear, so there the evidence is not waited for if millions of steps would lie ahead.
  bool is_large_and_hopeless() {
    if (step_.size < 1000 || steps_ > window_length || std::isinf(setup_.span.stop)) return false;
    return explicit_->spectral_radius() * time_to_go() > 1e7;
  }

  void end_window() {
    const double work = active_->attempt_cost() * static_cast<double>(active_->attempts() - attempts_before_);
    const double time = window_time_;
    const double progress = time / work;
    steps_ += window_length;
    begin_window();
    if (is_taylor()) {
      if (taylor_schedule_.is_change_due(true, window_length, time, work)) activate(*explicit_, step_size() / 4);
      return;
    }
    if (!is_stiff() && taylor_schedule_.is_change_due(false, window_length, time, work) && may_taylor_repay())
      return activate(taylor(), step_size());
    if (const double rival = std::exchange(rival_progress_, 0); progress < rival) {
      wait_[is_stiff() ? 0 : 1] *= 2;
      return change_method(rival_step_);
    }
    if (is_stiff() && steps_ == window_length) wait_[0] = window_length;
    if (steps_ < wait_[is_stiff() ? 1 : 0]) return;
    const std::optional<double> trial_step = is_stiff() ? propose_explicit(progress) : propose_stiff(progress);
    if (!trial_step) return;
    if (!is_stiff() && stiff_ran_before_) wait_[1] = steps_ < min_useful_steps ? 2 * wait_[1] : window_length;
    rival_step_ = step_size();
    change_method(*trial_step);
    rival_progress_ = progress;
  }

  /// The first step of a trial, if one is called for.
  std::optional<double> propose_stiff(double progress) {
    if (time_to_go() <= 100 * step_size()) return std::nullopt;
    if (!explicit_->is_held_back_by_stiffness()) {
      // The Jacobian of a large system takes long to compile, so weaker signs must last longer.
      const bool is_suspect = explicit_->takes_short_steps() && steps_ >= setup_.rhs.tape().nodes.size() / 16;
      const std::uint64_t unprompted = unprompted_stiff_trial * (wait_[0] / window_length);
      if (!is_suspect && steps_ < std::max<std::uint64_t>(unprompted, 16 * setup_.rhs.tape().nodes.size()))
        return std::nullopt;
    }
    const double trial_cost = window_length * stiff().attempt_cost();
    const double spent = static_cast<double>(steps_) * explicit_->attempt_cost();
    if (4 * spent < trial_cost || time_to_go() / progress < trial_cost) return std::nullopt;
    return step_size();
  }

  std::optional<double> propose_explicit(double progress) {
    const double stable_step = 0.7 * tableau_.stability_limit / stiff_->spectral_radius();
    const bool may_win = stable_step / explicit_->attempt_cost() > progress;
    if (!may_win && steps_ < unprompted_explicit_trial * (wait_[1] / window_length)) return std::nullopt;
    return std::min(step_size(), stable_step);
  }

  bool may_taylor_repay() const {
    if (rival_progress_ != 0 || explicit_->is_held_back_by_stiffness()) return false;
    return taylor_ || 10 * taylor_compiling_cost(setup_) < time_to_go() / taylor_schedule_.runge_kutta_progress();
  }

  AdaptiveStepper& taylor() {
    if (!taylor_) {
      taylor_ = make_adaptive_taylor(setup_);
      taylor_->share_tolerances(*explicit_);
    }
    return *taylor_;
  }

  AdaptiveStepper& stiff() {
    if (!stiff_) {
      stiff_ = make_rodas5p(setup_);
      stiff_->share_tolerances(*explicit_);
    }
    return *stiff_;
  }

  void change_method(double step_size) {
    // Only a return to Rodas5P after it has won its place says anything of the explicit steps between.
    if (is_stiff()) stiff_ran_before_ = steps_ > window_length;
    activate(is_stiff() ? *explicit_ : stiff(), step_size);
    steps_ = 0;
    rival_progress_ = 0;
  }

  void activate(AdaptiveStepper& method, double step_size) {
    active_ = &method;
    active_->start(step_.end_time, step_.end, step_size);
    begin_window();
  }

  void begin_window() {
    window_steps_ = 0;
    window_time_ = 0;
    attempts_before_ = active_->attempts();
  }

  StepperSetup setup_;
  const ButcherTableau& tableau_;
  std::unique_ptr<AdaptiveStepper> explicit_;
  std::unique_ptr<AdaptiveStepper> stiff_;
  std::unique_ptr<AdaptiveStepper> taylor_;
  TaylorSchedule taylor_schedule_;
  AdaptiveStepper* active_;
  bool fresh_ = true;
  bool stiff_ran_before_ = false;

  std::uint64_t steps_ = 0;  ///< in whole windows, since the method changed
  /// The steps that the explicit method, and Rodas5P, must take before the other is tried.
  std::array<std::uint64_t, 2> wait_{window_length, window_length};
  std::uint64_t window_steps_ = 0;
  std::uint64_t attempts_before_ = 0;
  double window_time_ = 0;
  double rival_progress_ = 0;  ///< time per operation before the trial, or 0 if this is none
  double rival_step_ = 0;
};

}  // namespace

std::unique_ptr<Stepper> make_automatic(const StepperSetup& setup) {
  if (is_explicit_in_time(setup.system)) return make_exact(setup);
  return std::make_unique<Automatic>(setup);
}

}  // namespace simrun::ode
