#include <algorithm>

#include "core/time_grid.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

/// Nothing is integrated, so the steps only portion out the time for rows, measures and the search for events.
class Exact final : public Stepper {
 public:
  explicit Exact(const StepperSetup& setup)
      : span_(setup.span),
        clock_(span_.start, std::isinf(span_.stop) ? 1. / 64 : (span_.stop - span_.start) / 200),
        max_step_(setup.settings.max_step),
        state_(setup.rhs.size()),
        steps_(setup.stats.steps_by_method["exact"]) {
    step_.size = state_.size();
    step_.start = step_.end = state_.data();
  }

  void start(double t, const double* state, double /*step_size*/) override {
    std::copy_n(state, state_.size(), state_.begin());
    step_.end_time = t;
  }

  void step(double limit) override {
    const double t = step_.start_time = step_.end_time;
    // With no stop time, the steps grow with the time so far.
    const double ticks = std::isinf(span_.stop) ? std::floor((t - span_.start) / clock_.step() / 16) + 1 : 1;
    double next = span_.earlier(clock_.at(clock_.tick_at_or_before(t) + ticks), t + span_.direction() * max_step_);
    if (!span_.before(t, next) || same_instant(limit, next)) next = limit;
    step_.end_time = span_.earlier(next, limit);
    ++steps_;
  }

  double step_size() const override { return std::abs(clock_.step()); }

 private:
  TimeSpan span_;
  TimeGrid clock_;
  double max_step_;
  std::vector<double> state_;
  std::uint64_t& steps_;
};

}  // namespace

bool is_explicit_in_time(const System& system) {
  const auto lock = system.graph->lock();
  return std::ranges::all_of(system.states, [](const System::State& state) { return state.derivative.is(0); });
}

std::unique_ptr<Stepper> make_exact(const StepperSetup& setup) { return std::make_unique<Exact>(setup); }

}  // namespace simrun::ode
