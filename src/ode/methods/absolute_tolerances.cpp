#include "ode/methods/absolute_tolerances.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace simrun::ode {
namespace {

/// So many surges are taken for a front that passes along a chain of states.
constexpr int front_surges = 8;
constexpr int short_review_interval = 16;
constexpr int long_review_interval = 2048;

Kernel nominal_kernel(const System& system) {
  Exprs values;
  for (const System::State& state : system.states)
    values.push_back(state.nominal ? state.nominal : system.graph->constant(0));
  return Kernel(in_order(values), Backend::interpreter);
}

}  // namespace

AbsoluteTolerances::AbsoluteTolerances(const StepperSetup& setup)
    : system_(setup.system),
      rhs_(setup.rhs),
      settings_(setup.settings),
      branches_(setup.branches),
      span_(setup.span),
      direction_(setup.span.direction()),
      values_(setup.rhs.size()) {
  const std::size_t n = values_.size();
  if (std::ranges::count(settings_.scales_atol, true) > 0) peaks_.resize(n);
  if (!are_constant() && is_graph()) {
    const auto parts = {&expected_, &forecasts_, &marks_, &noise_floors_, &probe_, &rates_};
    storage_.resize(parts.size() * n);
    for (std::size_t k = 0; std::span<double> * part : parts) *part = std::span(storage_).subspan(n * k++, n);
    if (std::ranges::any_of(system_.states, [](const System::State& state) { return bool(state.nominal); }))
      nominal_.emplace(rhs_.cache.get({&system_.states, 0}, [&] { return nominal_kernel(system_); }), setup.parameters);
  }
  reset(setup.parameters);
  for (std::size_t i = 0; setup.predecessor != nullptr && i < peaks_.size(); ++i) {
    const double inherited = setup.predecessor->absolute_tolerance(i);
    if (!is_scaled(i) || inherited <= min_atol) continue;
    peaks_[i] = std::min(inherited / settings_.atol[i], 1.0);
    refresh(i);
  }
  if (!storage_.empty()) noise_.emplace(rhs_.kernel().program(), parameters_);
}

void AbsoluteTolerances::reset(std::span<const double> parameters) {
  if (std::exchange(parameters_, parameters).data() != parameters.data()) numeric_.reset();
  if (numeric_) numeric_->reload_parameters();
  is_noise_stale_ = true;
  std::ranges::fill(peaks_, 0);
  std::ranges::fill(storage_, 0);
  arrays_.clear();
  has_zero_arrays_ = false;
  for (std::size_t i = 0; i < values_.size(); ++i)
    values_[i] = std::max(is_scaled(i) ? 0 : settings_.atol[i], min_atol);
  if (nominal_) {
    nominal_->set_parameters(parameters);
    (*nominal_)(nullptr, nullptr, nullptr, probe_.data());
    observe(probe_);
  }
  has_expectations_ = has_new_surge_ = false;
  surges_ = 0;
  interval_ = usual_review_interval;
  countdown_ = is_graph() ? interval_ : 0;
  min_length_ = longest_length_ = 0;
  max_length_ = forecast_end_ = infinity;
}

double AbsoluteTolerances::scaled_tolerance(std::size_t i) const {
  const double scale = is_graph() ? std::max(peaks_[i], expected_[i]) : peaks_[i];
  return std::max(settings_.atol[i] * std::min(scale, 1.0), min_atol);
}

bool AbsoluteTolerances::refresh(std::size_t i) {
  if (!is_scaled(i)) return false;
  const double value = std::max(scaled_tolerance(i), is_graph() ? noise_floors_[i] : values_[i]);
  return std::exchange(values_[i], value) != value;
}

/// The Jacobian of long equations takes longer to compile than a few more rejections do to run.
int AbsoluteTolerances::rejections_before_estimates(const StepAttempt& trial) const {
  const bool is_dear = !trial.is_implicit && !has_expectations_ && rhs_.tape().nodes.size() > 64 * values_.size();
  return is_dear ? 3 * suspect_rejections : suspect_rejections;
}

void AbsoluteTolerances::review(const StepAttempt& trial, const double* start, const double* end) {
  if (!is_graph()) return share_scales(trial, start);
  if (trial.is_near_time_resolution()) raise_negligible_peaks();
  const bool is_stuck = trial.rejections >= rejections_before_estimates(trial);
  const auto is_rising = [&](std::size_t i) {
    return is_stuck && is_scaled(i) && peaks_[i] < 1 && !(std::abs(end[i]) <= steep_growth * peaks_[i]);
  };
  bool needs_estimates = expire_forecasts(trial.t) || (countdown_ <= 0 && has_expectations_);
  const bool has_front = surges_ >= front_surges && std::ssize(values_) >= front_surges;
  if (std::exchange(has_new_surge_, false))
    needs_estimates = forecast_pulses(trial, start) || has_front || needs_estimates;
  for (std::size_t i = 0; is_stuck && i < values_.size(); ++i) needs_estimates = needs_estimates || is_rising(i);
  if (needs_estimates) estimate_scales(trial, start, is_rising);
  finish_review(trial, start);
}

/// Where switches release a chain of states from 0, each has moved for only a few roundings of the time. No step is
/// short enough to follow that with relative accuracy.
void AbsoluteTolerances::raise_negligible_peaks() {
  const double floor = 1e-20 * std::min(std::ranges::max(peaks_), 1.0);
  for (double& peak : peaks_) peak = std::max(peak, floor);
}

void AbsoluteTolerances::review_at_rest(double t, double h, const double* state, bool has_failed) {
  if (!is_graph()) return share_scales({t, h, suspect_rejections, true}, state);
  first_length_ = std::abs(h);
  expire_forecasts(t);
  const StepAttempt trial{t, h, has_failed ? 4 * suspect_rejections : suspect_rejections, true};
  estimate_scales(trial, state, [&](std::size_t i) { return is_scaled(i) && peaks_[i] < 1; });
  finish_review(trial, state);
}

void AbsoluteTolerances::loosen_at_rest() {
  loosen_arrays();
  for (std::size_t i = 0; i < expected_.size(); ++i) {
    if (peaks_[i] < 1) noise_floors_[i] = std::max(noise_floors_[i], settings_.atol[i] * expected_[i]);
    refresh(i);
  }
}

void AbsoluteTolerances::finish_review(const StepAttempt& trial, const double* state) {
  const bool is_noisy = cover_noise(trial, state);
  longest_length_ = 0;
  if (countdown_ <= 0) countdown_ = interval_ = std::min(2 * interval_, long_review_interval);
  if (is_noisy) countdown_ = std::min(countdown_, usual_review_interval);
  for (std::size_t i = 0; i < values_.size(); ++i) refresh(i);
}

/// True if it did.
bool AbsoluteTolerances::expire_forecasts(double t) {
  if (direction_ * t < forecast_end_) return false;
  std::ranges::fill(forecasts_, 0);
  forecast_end_ = infinity;
  return true;
}

void AbsoluteTolerances::note_surge(std::size_t i) {
  if (std::exchange(marks_[i], peaks_[i]) == 0 || !is_scaled(i) || expected_[i] > steep_growth * peaks_[i]) return;
  ++surges_;
  has_new_surge_ = true;
}

/// Looks ahead in time alone, at doubling distances, for where the forcing of a state stops rising. True if that
/// promises some state a much larger scale.
bool AbsoluteTolerances::forecast_pulses(const StepAttempt& trial, const double* state) {
  if (system_.has_delays()) return false;
  constexpr int max_doublings = 16;
  const double length = std::abs(trial.h);
  const std::span<double> last = probe_;  // infinite once it has stopped rising
  std::ranges::fill(last, 0);
  bool has_found = false;
  for (int k = 0; k < max_doublings; ++k) {
    const double ahead = trial.t + std::ldexp(trial.h, k);
    numeric().derivative(span_.earlier(ahead, span_.stop), state, rates_.data());
    for (std::size_t i = 0; i < last.size(); ++i) {
      if (std::abs(rates_[i]) > 1.01 * last[i]) {
        last[i] = std::abs(rates_[i]);
        continue;
      }
      const double change = std::exchange(last[i], infinity) * length;
      if (!std::isfinite(change) || peaks_[i] >= 1 || change <= steep_growth * std::max(peaks_[i], forecasts_[i]))
        continue;
      forecasts_[i] = change;
      forecast_end_ = std::min(forecast_end_, direction_ * ahead);
      has_found = true;
    }
    if (span_.before(span_.stop, ahead)) break;
  }
  return has_found;
}

RhsEvaluator& AbsoluteTolerances::numeric() {
  if (!numeric_) numeric_.emplace(rhs_, parameters_, branches_);
  return *numeric_;
}

StateCoupling& AbsoluteTolerances::linearize(const StepAttempt& trial, double t, const double* state) {
  StateCoupling& coupling = coupling_ ? *coupling_ : coupling_.emplace(system_, rhs_);
  const double duration = std::abs((std::isinf(span_.stop) ? trial.t : span_.stop) - span_.start);
  coupling.linearize(numeric(), t, state, 1 / std::max(duration, first_length_));
  return coupling;
}

template <class Pick>
void AbsoluteTolerances::estimate_scales(const StepAttempt& trial, const double* state, const Pick& is_rising) {
  surges_ = 0;
  // A product or a power of states at 0 shows no coupling, so they are put at the scales that are known so far.
  for (std::size_t i = 0; i < probe_.size(); ++i) probe_[i] = peaks_[i] > 0 ? state[i] : expected_[i];
  const double ahead =
      trial.t + (trial.rejections == rejections_before_estimates(trial) ? direction_ * first_length_ : trial.h);
  StateCoupling& coupling = linearize(trial, ahead, probe_.data());
  numeric().derivative(ahead, probe_.data(), rates_.data());
  if (trial.rejections >= 4 * suspect_rejections) {
    // A fractional power of a state that is leaving 0 shows no coupling either, until that state has moved on.
    for (std::size_t i = 0; i < probe_.size(); ++i)
      probe_[i] += direction_ * rates_[i] * std::min(first_length_, 1 / coupling.rate(i));
    numeric().derivative(ahead, probe_.data(), rates_.data());
  }
  for (std::size_t i = 0; i < probe_.size(); ++i) {
    const double change = std::abs(rates_[i]) * std::min(first_length_, 1 / coupling.rate(i));
    if (is_rising(i) && std::isfinite(change) && change > std::max(forecasts_[i], peaks_[i])) {
      forecasts_[i] = change;
      forecast_end_ = std::min(forecast_end_, direction_ * trial.t + first_length_);
    }
    expected_[i] = std::max(peaks_[i], forecasts_[i]);
  }
  coupling.propagate(probe_.data(), expected_);
  if (!std::exchange(has_expectations_, true)) countdown_ = interval_ = short_review_interval;
}

/// True if some state needs a noise floor.
bool AbsoluteTolerances::cover_noise(const StepAttempt& trial, const double* state) {
  const double length = std::abs(trial.h);
  // Near a singularity everything is noise, and the run must fail there.
  if (trial.is_near_time_resolution()) return max_length_ < infinity;
  std::ranges::fill(noise_floors_, 0);
  bool is_noisy = false;
  const StateCoupling* coupling = nullptr;
  BallEvaluator& rates = noise_ ? *noise_ : noise_.emplace(rhs_.kernel().program(), parameters_);
  if (std::exchange(is_noise_stale_, false)) rates.set_parameters(parameters_);
  // Just clear of any jump at the start. Further on the state is out of date, and an exponential could be huge.
  const double t = trial.t + direction_ * 64 * epsilon * std::abs(trial.t);
  const double time_radius = epsilon * std::abs(t);
  // Each pass finds the states that are driven by the noisy ones of the pass before.
  for (int pass = 0, found = 1; pass < 3 && found > 0; ++pass) {
    for (std::size_t i = 0; i < probe_.size(); ++i) probe_[i] = epsilon * std::abs(state[i]) + noise_floors_[i];
    rates.evaluate({&t, state, branches_}, {&time_radius, probe_.data()});
    found = 0;
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const auto [rate, noise] = rates.result(i);
      if (!is_scaled(i) || noise_floors_[i] > 0 || !(noise > 1e-11 * std::abs(rate))) continue;
      const double min_floor = (settings_.rtol * std::abs(state[i]) + scaled_tolerance(i)) / noise_margin;
      double floor = noise_margin * noise * length;
      if (floor > min_floor && trial.is_implicit) {
        if (coupling == nullptr) coupling = &linearize(trial, trial.t, state);
        floor /= std::max(1.0, length * coupling->rate(i));
      }
      if (!(floor > min_floor) || std::isinf(floor)) continue;
      noise_floors_[i] = floor;
      is_noisy = true;
      ++found;
    }
  }
  min_length_ = is_noisy ? length / 64 : 0;
  max_length_ = is_noisy ? 4 * length : infinity;
  return is_noisy;
}

}  // namespace simrun::ode
