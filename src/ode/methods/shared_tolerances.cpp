// The absolute tolerances of a callback, whose states share one scale for each array, or for all the bodies.

#include <algorithm>
#include <cmath>
#include <utility>

#include "ode/methods/absolute_tolerances.hpp"

namespace simrun::ode {

void AbsoluteTolerances::share_scales(const StepAttempt& trial, const double* state) {
  countdown_ = 0;
  if (rhs_.code()->is_second_order()) return share_among_bodies(std::abs(trial.h));
  const std::span<const std::size_t> ends = rhs_.code()->array_ends();
  arrays_.resize(ends.size());
  has_zero_arrays_ = false;
  const bool is_due = trial.rejections >= suspect_rejections || ++interval_ % usual_review_interval == 0;
  // An array that is still 0 takes the scale of the largest, until an attempt shows its own.
  double model_scale = 0;
  for (std::size_t i = 0; i < peaks_.size() && model_scale < 1; ++i) model_scale = larger(model_scale, peaks_[i]);
  if (model_scale == 0) model_scale = 1;
  bool knows_noise = false;
  for (std::size_t a = 0, first = 0; a < ends.size(); first = ends[a++]) {
    ArrayScale& array = arrays_[a];
    const double atol = settings_.atol[first];
    double peak = 0;
    for (std::size_t i = first; i < ends[a] && peak < 1; ++i) peak = larger(peak, peaks_[i]);
    array.is_zero = peak == 0 && is_scaled(first);
    has_zero_arrays_ = has_zero_arrays_ || array.is_zero;
    if (array.is_zero || direction_ * trial.t < array.forecast_end) peak = std::max(peak, array.forecast);
    if (is_due && peak < 1e-4 && !std::exchange(knows_noise, true)) estimate_array_noise(trial.t, state);
    // An array that is not much more than the rounding of its derivative has no scale of its own.
    const double floor = noise_margin * array.noise * std::abs(trial.h);
    const double scaled = peak > 1e6 * floor ? atol * peak : std::max(atol * peak, floor);
    const double value = std::max(std::min(peak > 0 ? scaled : atol * model_scale, atol), min_atol);
    if (std::exchange(array.tolerance, value) != value)
      std::fill(values_.data() + first, values_.data() + ends[a], value);
  }
}

/// The largest magnitude in each array that is still 0 at the start of the step, and 0 for any other.
std::vector<double> AbsoluteTolerances::largest_of_zero_arrays(const double* values) const {
  const std::span<const std::size_t> ends = rhs_.code()->array_ends();
  std::vector<double> largest(ends.size());
  for (std::size_t a = 0, first = 0; a < ends.size(); first = ends[a++]) {
    for (std::size_t i = first; arrays_[a].is_zero && i < ends[a]; ++i)
      largest[a] = larger(std::abs(values[i]), largest[a]);
  }
  return largest;
}

/// The largest derivative of each array that is still 0. One that has none takes that of the others, which may drive
/// it.
std::vector<double> AbsoluteTolerances::forcings_at(double t, const double* state) {
  std::vector<double> rates(values_.size());
  numeric().derivative(span_.earlier(t, span_.stop), state, rates.data());
  std::vector<double> forcings = largest_of_zero_arrays(rates.data());
  std::ranges::replace(forcings, 0.0, std::ranges::max(forcings));
  return forcings;
}

/// An array that rises as a high power of time shows less the shorter the attempt is. So its scale is at least what
/// its forcing would give it over the step's first attempt, or, if that forcing is rising, over a hundredth of the run.
bool AbsoluteTolerances::forecast_arrays(const StepAttempt& trial, const double* start, const double* end) {
  const std::vector<double> shown = largest_of_zero_arrays(end);
  if (std::ranges::all_of(shown, [](double size) { return size == 0; })) return false;
  const double length = std::max(std::abs(trial.h), first_length_);
  const double horizon = std::isinf(span_.stop) ? length : std::max(length, std::abs(span_.stop - span_.start) / 100);
  const std::span<const std::size_t> ends = rhs_.code()->array_ends();
  std::vector<double> ahead(values_.size());
  numeric().derivative(trial.t, start, ahead.data());
  for (std::size_t a = 0, i = 0; a < ends.size(); ++a) {
    for (; i < ends[a]; ++i) ahead[i] = arrays_[a].is_zero ? start[i] : start[i] + direction_ * length * ahead[i];
  }
  const std::vector<double> near = forcings_at(trial.t + direction_ * length, ahead.data());
  const std::vector<double> far = forcings_at(trial.t + direction_ * horizon, start);
  bool is_revised = false;
  for (std::size_t a = 0, first = 0; a < ends.size(); first = ends[a++]) {
    if (shown[a] == 0) continue;
    ArrayScale& array = arrays_[a];
    const bool is_rising = far[a] > steep_growth * near[a];
    array.forecast = std::max(shown[a], is_rising ? horizon * far[a] : length * near[a]);
    array.forecast_end = direction_ * trial.t + (is_rising ? horizon : 0);
    is_revised =
        is_revised || steep_growth * std::max(settings_.atol[first] * array.forecast, min_atol) < array.tolerance;
  }
  return is_revised;
}

void AbsoluteTolerances::estimate_array_noise(double t, const double* state) {
  const std::size_t n = values_.size();
  std::vector<double> memory(3 * n);
  numeric().derivative(t, state, &memory[2 * n]);
  // A state at rest has no rounding. It may be a mode on the bound of a comparison, which a nudge would make jump.
  for (std::size_t i = 0; i < n; ++i)
    memory[i] = memory[2 * n + i] == 0 ? state[i] : state[i] * (i % 3 == 0 ? 1 + epsilon : 1 - epsilon);
  numeric().derivative(t, memory.data(), &memory[n]);
  for (std::size_t a = 0, i = 0; a < arrays_.size(); ++a) {
    double& noise = arrays_[a].noise;
    for (noise = 0; i < rhs_.code()->array_ends()[a]; ++i)
      noise = larger(std::abs(memory[n + i] - memory[2 * n + i]), noise);
  }
}

/// An array that is rising from 0 is given larger scales until it can go on.
void AbsoluteTolerances::loosen_arrays() {
  for (std::size_t a = 0, first = 0; a < arrays_.size(); first = rhs_.code()->array_ends()[a++]) {
    double& tolerance = arrays_[a].tolerance;
    if (tolerance >= settings_.atol[first]) continue;
    tolerance = std::max(std::min(steep_growth * tolerance, settings_.atol[first]), min_atol);
    peaks_[first] = std::max(peaks_[first], tolerance / settings_.atol[first]);
    std::fill(values_.data() + first, values_.data() + rhs_.code()->array_ends()[a], tolerance);
  }
}

/// The axes are arbitrary, so all positions have one scale, and all velocities another. An error of a velocity that
/// moves no body by more than a few roundings is allowed, since the forces are no more exact than that.
void AbsoluteTolerances::share_among_bodies(double length) {
  const std::size_t half = peaks_.size() / 2;
  const double extent = std::ranges::max(std::span(peaks_).first(half));
  const double speed = std::ranges::max(std::span(peaks_).subspan(half));
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (!is_scaled(i)) continue;
    const double atol = settings_.atol[i];
    const double scaled = i < half ? atol * extent : std::max(atol * speed, noise_margin * epsilon * extent / length);
    values_[i] = scaled > 0 ? std::max(std::min(scaled, atol), min_atol) : atol;
  }
}

}  // namespace simrun::ode
