#include "ode/methods/adaptive_stepper.hpp"
#include "ode/methods/steppers.hpp"
#include "ode/methods/tableau.hpp"

namespace simrun {
namespace {

/// An explicit method while accuracy limits the step, and Rodas5P while stability would.
class Automatic final : public Stepper {
 public:
  explicit Automatic(const StepperSetup& setup)
      : setup_(setup),
        explicit_(make_adaptive_runge_kutta(setup, tableau_named(setup.settings.rtol < 1e-5 ? "dop853" : "dopri5"))),
        active_(explicit_.get()) {}

  void start(double t, const double* state, double step_size) override {
    active_->start(t, state, step_size);
    step_ = active_->last_step();
    fresh_ = true;
  }

  void step(double limit) override {
    if (++steps_since_change_ > patience_ && !fresh_) reconsider();
    if (!stiff_ && !fresh_ && is_large_and_hopeless()) change_method(step_size());
    fresh_ = false;
    try {
      active_->step(limit);
    } catch (const StepFailure&) {
      // A problem can be so stiff that no explicit step is short enough.
      if (is_stiff()) throw;
      change_method(0);
      active_->step(limit);
    }
    step_ = active_->last_step();
  }

  const Interpolant& interpolant() override { return active_->interpolant(); }
  Interval rough_bounds(std::size_t i) const override { return active_->rough_bounds(i); }
  double step_size() const override { return active_->step_size(); }
  bool takes_convoys() const override { return explicit_->takes_convoys(); }
  void escort(Convoy& convoy) override { explicit_->escort(convoy); }

 private:
  static constexpr std::size_t least_patience = 25;

  bool is_stiff() const { return active_ == stiff_.get(); }

  /// Each step of a large system is dear, so there the evidence is not waited for if millions of steps would lie ahead.
  bool is_large_and_hopeless() {
    if (step_.size < 1000 || steps_since_change_ > least_patience || std::isinf(setup_.span.stop)) return false;
    return explicit_->stiffness() * std::abs((setup_.span.stop - step_.end_time) / step_.length()) > 1e7;
  }

  void reconsider() {
    if (!is_stiff()) {
      const bool far_to_go = std::abs(setup_.span.stop - step_.end_time) > 100 * step_size();
      if (far_to_go && explicit_->is_held_back_by_stiffness()) change_method(step_size());
      return;
    }
    if (steps_since_change_ % 8 != 0) return;
    mild_looks_ = stiff_->stiffness() < 2 ? mild_looks_ + 1 : 0;
    if (mild_looks_ == 3) change_method(step_size());
  }

  void change_method(double step_size) {
    // A trial of the stiff method that ends at once was a false alarm, so the next must wait longer.
    if (is_stiff())
      wait_after_trial_ = steps_since_change_ < 3 * least_patience ? 2 * wait_after_trial_ : least_patience;
    patience_ = is_stiff() ? wait_after_trial_ : least_patience;
    if (!stiff_) stiff_ = make_rodas5p(setup_);
    active_ = is_stiff() ? explicit_.get() : stiff_.get();
    active_->start(step_.end_time, step_.end, step_size);
    steps_since_change_ = 0;
    mild_looks_ = 0;
  }

  StepperSetup setup_;
  std::unique_ptr<AdaptiveStepper> explicit_;
  std::unique_ptr<AdaptiveStepper> stiff_;
  AdaptiveStepper* active_;
  bool fresh_ = true;
  std::size_t steps_since_change_ = 0;
  std::size_t patience_ = least_patience;
  std::size_t wait_after_trial_ = least_patience;
  int mild_looks_ = 0;
};

}  // namespace

std::unique_ptr<Stepper> make_automatic(const StepperSetup& setup) {
  if (is_explicit_in_time(setup.system)) return make_exact(setup);
  return std::make_unique<Automatic>(setup);
}

}  // namespace simrun
