#include "accumulator.hpp"

#include <cmath>

namespace reference {

bool Accumulator::is_integral() const {
  return measure_.statistic >= Statistic::integral && measure_.statistic <= Statistic::rms;
}

bool Accumulator::covers(double t) const {
  return t >= measure_.from.value_or(t) && t <= measure_.to.value_or(t) && t == measure_.at.value_or(t);
}

bool Accumulator::has_time_near(double t, double distance) const {
  const auto is_near = [&](std::optional<double> time) { return time && t >= *time && t - *time <= distance; };
  return is_near(measure_.from) || is_near(measure_.to) || is_near(measure_.at);
}

void Accumulator::doubt(double t) {
  const bool is_known = measure_.statistic == Statistic::first_time && value_ && *value_ < t - 1e-3;
  if (covers(t) && !is_known) is_doubtful_ = true;
}

void Accumulator::add_candidate(double t, const NodeValue& value) {
  const Statistic statistic = measure_.statistic;
  double score = statistic == Statistic::max || statistic == Statistic::time_of_max ? value.value : -value.value;
  // The tilt makes the perturbed runs choose differently among peaks of equal height.
  if (wants_time() && value.is_inexact)
    score += std::max(2e-4, 10 * perturbation_.size) *
             (std::abs(perturbation_.direction) * 4 + perturbation_.direction * (t - start_));
  if (best_ && score <= *best_) return;
  // Passing an earlier extreme by a tick's overshoot is a tie.
  if (wants_time() && perturbation_.direction == 0)
    is_tied_ = best_ && score - *best_ < 1e-7 && (is_tied_ || t - value_.value_or(t) > 1e-2);
  best_ = score;
  value_ = wants_time() ? t : value.value;
}

void Accumulator::add_instant(double t, const NodeValue& value, Phase phase) {
  const bool is_last = phase == Phase::only || phase == Phase::after;
  const bool is_first = phase == Phase::only || phase == Phase::before;
  if (!covers(t) || (t == measure_.from && !is_last)) return;
  // The manual does not say whether a window that closes at an event includes it, so the runs differ on that.
  if (t == measure_.to && !is_first && perturbation_.direction != 0) return;
  switch (measure_.statistic) {
    case Statistic::first_time:
      if (value.value != 0 && !value_) value_ = t;
      break;
    case Statistic::last_time:
      if (value.value != 0) value_ = t;
      break;
    case Statistic::value:
    case Statistic::final:
      if (is_first || !measure_.before) value_ = value.value;
      is_doubtful_ &= measure_.statistic != Statistic::final;
      break;
    default:
      if (!is_integral()) add_candidate(t, value);
  }
}

void Accumulator::add_step(double t0, double t1, const NodeValue& a, const NodeValue& b, const NodeValue& c) {
  if (!covers(t0) || !covers(t1)) return;
  const double h = t1 - t0;
  duration_ += h;
  if (measure_.statistic == Statistic::rms)
    integral_ += h / 6 * (a.value * a.value + 4 * b.value * b.value + c.value * c.value);
  else
    integral_ += h / 6 * (a.value + 4 * b.value + c.value);
  if (measure_.statistic > Statistic::time_of_min) return;

  // The vertex of the parabola through the three values, at s from -1 to 1.
  const double slope = (c.value - a.value) / 2;
  const double bend = a.value - 2 * b.value + c.value;
  if (std::abs(slope) >= std::abs(bend)) return;
  const double s = -slope / bend;
  // A value that leaves its rest as t^3 gives the parabola a vertex that it does not have.
  if (!a.is_inexact && (b.value - a.value) * (c.value - b.value) > 0 && std::abs(bend) < 1e-5) return;
  add_candidate(t0 + h * (1 + s) / 2, {b.value + slope * s / 2, 0, 0, true});
}

std::optional<Result> Accumulator::result() const {
  if (is_doubtful_ || is_tied_ || (is_integral() && duration_ < 1e-3)) return {};
  switch (measure_.statistic) {
    case Statistic::integral: return Result{Quantity::measure, integral_};
    case Statistic::mean: return Result{Quantity::measure, integral_ / duration_};
    case Statistic::rms: return Result{Quantity::measure, std::sqrt(integral_ / duration_)};
    case Statistic::time_of_max:
    case Statistic::time_of_min: return Result{Quantity::time_of_extreme, value_};
    case Statistic::first_time:
    case Statistic::last_time: return Result{Quantity::time, value_};
    default: return Result{Quantity::measure, value_};
  }
}

}  // namespace reference
