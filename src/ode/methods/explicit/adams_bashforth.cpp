#include <array>

#include "ode/methods/explicit/butcher_tableau.hpp"
#include "ode/methods/fixed_stepper.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

/// For orders 2, 3 and 4, from the newest derivative to the oldest.
constexpr std::array<std::array<double, 4>, 3> weights_by_order{{
    {3. / 2, -1. / 2},
    {23. / 12, -16. / 12, 5. / 12},
    {55. / 24, -59. / 24, 37. / 24, -9. / 24},
}};

/// RK4 takes the steps for which there is no evenly spaced history: the first few, and any that is cut short.
class AdamsBashforth final : public FixedStepper {
 public:
  explicit AdamsBashforth(const StepperSetup& setup)
      : FixedStepper(setup, "adams_bashforth", setup.settings.order),
        order_(static_cast<std::size_t>(setup.settings.order)),
        history_(order_ * n_),
        derivatives_(starter_.stages * n_),
        stage_(n_) {}

  void start(double t, const double* state, double step_size) override {
    FixedStepper::start(t, state, step_size);
    known_ = 0;
  }

 private:
  void advance(double t, double h, bool whole_step) override {
    std::copy_n(state(), n_, previous());
    std::ranges::copy_backward(std::span(history_).first(history_.size() - n_), history_.end());
    rhs_.derivative(t, previous(), history_.data());
    known_ = whole_step ? known_ + 1 : 0;
    if (known_ >= order_) {
      combine(n_, previous(), h, std::span(weights_by_order[order_ - 2]).first(order_), history_.data(), state());
      ++stats_.evaluations;
      return;
    }
    std::copy_n(history_.begin(), n_, derivatives_.begin());
    take_stages<RhsEvaluator, double>(starter_, 1, starter_.stages, rhs_, n_, t, h, previous(), derivatives_.data(),
                                      stage_.data());
    combine(n_, previous(), h, starter_.a.back(), derivatives_.data(), state());
    stats_.evaluations += starter_.stages;
  }

  const ButcherTableau& starter_ = tableau_named("rk4");
  std::size_t order_;
  std::size_t known_ = 0;
  std::vector<double> history_;
  std::vector<double> derivatives_;
  std::vector<double> stage_;
};

}  // namespace

std::unique_ptr<Stepper> make_adams_bashforth(const StepperSetup& setup) {
  return std::make_unique<AdamsBashforth>(setup);
}

}  // namespace simrun::ode
