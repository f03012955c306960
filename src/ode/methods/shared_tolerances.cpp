// The absolute tolerances of a callback, whose states share one scale for each array, or for all the bodies.

#include <algorithm>
#include <array>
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
    // A forecast that no step can meet came from a jump of rounding noise, as on the foot of a `tanh`.
    if (trial.is_near_time_resolution() && trial.rejections > 0) array.forecast *= surge_growth;
    if (array.is_zero) peak = array.forecast;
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

/// The largest derivative of each array that is still 0, a time h after t, with the others moved along their `rates`.
std::vector<double> AbsoluteTolerances::forcings_after(double t, double h, const double* state, const double* rates) {
  const std::span<const std::size_t> ends = rhs_.code()->array_ends();
  std::vector<double> ahead(values_.size());
  for (std::size_t a = 0, i = 0; a < ends.size(); ++a) {
    for (; i < ends[a]; ++i) ahead[i] = arrays_[a].is_zero ? state[i] : state[i] + h * rates[i];
  }
  std::vector<double> forcings(values_.size());
  numeric().derivative(span_.earlier(t + h, span_.stop), ahead.data(), forcings.data());
  return largest_of_zero_arrays(forcings.data());
}

/// For each array that is still 0, its forcing within a step, or NaN if it is on the foot of a steep rise. The error
/// of that step is nothing beside what is to come, and no step would be short enough to follow the foot.
std::vector<double> AbsoluteTolerances::steady_forcings(double t, double length, const double* state) {
  const double duration = std::isinf(span_.stop) ? length : std::abs(span_.stop - span_.start);
  std::vector<double> rates(values_.size());
  const auto after = [&](double distance) { return forcings_after(t, direction_ * distance, state, rates.data()); };
  const std::vector<double> far = after(length + duration / 8);
  numeric().derivative(t, state, rates.data());
  const std::array near{after(0.618 * length), after(length), after(2 * length)};
  const double max_rise = length < duration / 100 ? 3 : steep_growth;
  std::vector<double> forcings(far.size());
  for (std::size_t a = 0; a < forcings.size(); ++a) {
    const double forcing = std::max(near[0][a], near[1][a]);
    forcings[a] = near[2][a] <= max_rise * forcing && far[a] <= surge_growth * forcing ? forcing : not_a_number;
  }
  return forcings;
}

/// An array's scale is what the attempt shows, or, if longer ones have failed, what its forcing would have given it.
/// One with no forcing of its own goes with those that may drive it.
bool AbsoluteTolerances::forecast_arrays(const StepAttempt& trial, const double* start, const double* end) {
  const std::vector<double> shown = largest_of_zero_arrays(end);
  if (trial.is_near_time_resolution() || std::ranges::all_of(shown, [](double size) { return size == 0; }))
    return false;
  const double length = std::max(std::abs(trial.h), first_length_);
  const std::vector<double> forcings = steady_forcings(trial.t, length, start);
  if (std::ranges::none_of(forcings, [](double forcing) { return forcing > 0; })) return false;
  const std::span<const std::size_t> ends = rhs_.code()->array_ends();
  bool is_revised = false;
  for (std::size_t a = 0, first = 0; a < ends.size(); first = ends[a++]) {
    if (shown[a] == 0 || std::isnan(forcings[a])) continue;
    const double scale = trial.rejections == 0 ? shown[a] : std::max(shown[a], length * forcings[a]);
    if (steep_growth * std::max(settings_.atol[first] * scale, min_atol) >= arrays_[a].tolerance) continue;
    arrays_[a].forecast = scale;
    is_revised = true;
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
