#include "ode/methods/fixed_stepper.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/math/simd.hpp"

namespace simrun::ode {
namespace {

/// True if a cubic that starts at or above 0, and ends no lower, goes below 0 between although it rises at both ends.
/// The slopes are by the fraction of the step.
bool dips_below_zero(double start, double change, double start_slope, double end_slope) {
  if (!(start >= 0 && change >= 0 && start_slope >= 0 && end_slope > 3 * change)) return false;
  // In units of the end's slope, since squares of the values may underflow.
  const double c = start_slope / end_slope;
  const double b = 3 * change / end_slope - 2 * c - 1;
  const double a = c + 1 - 2 * change / end_slope;
  const double discriminant = b * b - 3 * a * c;
  if (!(discriminant > 0)) return false;
  const double lowest = (std::sqrt(discriminant) - b) / (3 * a);
  return start / end_slope + lowest * (c + lowest * (b + lowest * a)) < 0;
}

}  // namespace

FixedStepper::FixedStepper(const StepperSetup& setup, const std::string& name, int order)
    : n_(setup.rhs.size()),
      rhs_(setup.rhs, setup.parameters, setup.branches),
      stats_(setup.stats),
      system_(setup.system),
      clock_(setup.span.start, setup.span.direction() * setup.settings.step),
      direction_(setup.span.direction()),
      cubic_(order > 1 && n_ > 0),
      steps_(setup.stats.steps_by_method[name]) {
  step_.size = n_;
  step_.dense_count = cubic_ ? 2 : 0;
}

void FixedStepper::use_memory(double* previous, double* state) {
  step_.start = previous_ = previous;
  step_.end = state_ = state;
}

void FixedStepper::start(double t, const double* state, double /*step_size*/) {
  if (state_ == nullptr) {
    states_.resize(2 * n_);
    use_memory(states_.data(), states_.data() + n_);
  }
  std::copy_n(state, n_, state_);
  step_.end_time = t;
  tick_ = clock_.tick_at_or_before(t);
  on_grid_ = same_instant(t, clock_.at(tick_));
}

void FixedStepper::step(double limit) {
  const double t = step_.end_time;
  const double next = clock_.at(tick_ + 1);
  const bool meets_limit = same_instant(limit, next);
  const bool reaches_grid = meets_limit || direction_ * (limit - next) > 0;
  const double end = reaches_grid && !meets_limit ? next : limit;
  const bool whole_step = on_grid_ && reaches_grid;
  const double h = whole_step ? clock_.step() : end - t;
  advance(t, h, whole_step);
  if (!is_finite()) {
    std::copy_n(previous_, n_, state_);
    throw StepFailure(StepFailure::Cause::not_finite, h);
  }
  step_.start_time = t;
  step_.end_time = end;
  tick_ += reaches_grid ? 1 : 0;
  on_grid_ = reaches_grid;
  has_dense_ = false;
  ++steps_;
}

/// Times 0, every finite number is 0 and any other is NaN, so a large state needs no branch for each.
bool FixedStepper::is_finite() {
  constexpr std::size_t block = 4 * lane_count;
  const std::size_t in_blocks = n_ / block * block;
  double nothing = 0;
  if (in_blocks > 0) {
    with_widest_lanes([&] {
      std::array<Double4, block / lane_count> sums{};
      for (std::size_t i = 0; i < in_blocks; i += block) {
        for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += 0 * load_lanes(state_ + i + k * lane_count);
      }
      nothing = sum_of((sums[0] + sums[1]) + (sums[2] + sums[3]));
    });
  }
  return nothing == 0 && all_finite(state_ + in_blocks, n_ - in_blocks);
}

void FixedStepper::skip_ticks(std::size_t count) {
  tick_ += static_cast<double>(count);
  step_.end_time = clock_.at(tick_);
  steps_ += count;
}

const Interpolant& FixedStepper::interpolant() {
  if (!cubic_ || has_dense_) return step_;
  cubics_.resize(4 * n_);
  double* const rates = cubics_.data();
  double* const dense = rates + 2 * n_;
  step_.dense = dense;
  rhs_.derivative(step_.start_time, previous_, rates);
  rhs_.derivative(step_.end_time, state_, rates + n_);
  hermite_coefficients<double>(n_, step_.length(), previous_, state_, rates, rates + n_, dense);
  keep_rising_states_nonnegative(rates, dense);
  if (!all_finite(dense, 2 * n_)) std::fill_n(dense, 2 * n_, 0);  // the next step reports the cause
  has_dense_ = true;
  return step_;
}

/// The cubic through a state that leaves 0 faster than t^3, as one far down a chain does, first dips below 0. That
/// false crossing would cut every step short, so such a cubic gets the steepest slopes that keep it monotone (Fritsch
/// and Carlson). A lane never takes such a step, so its own cubic needs no limit.
void FixedStepper::keep_rising_states_nonnegative(const double* rates, double* dense) const {
  const double h = step_.length();
  for (std::size_t i = 0; i < std::min(n_, system_.states.size()); ++i) {
    const double change = state_[i] - previous_[i];
    if (!system_.states[i].nonnegative || !dips_below_zero(previous_[i], change, h * rates[i], h * rates[n_ + i]))
      continue;
    dense[i] = std::min(h * rates[i], 3 * change) - change;
    dense[n_ + i] = -2 * change - dense[i];
  }
}

}  // namespace simrun::ode
