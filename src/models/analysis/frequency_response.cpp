#include "models/analysis/frequency_response.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/math/elementary.hpp"
#include "core/math/root_finding.hpp"

namespace simrun::models {
namespace {

constexpr double half_turn = std::numbers::pi;
constexpr double full_turn = 2 * std::numbers::pi;
constexpr double shortest_ratio = 1e-11;
/// The most that the phase, or the logarithm of the gain, may change in a step.
constexpr double largest_change = 0.4;

double log_ratio(double a, double b) { return a == b ? 0 : elementary().log(a / b); }

}  // namespace

FrequencyResponse::FrequencyResponse(TransferFunction transfer, const std::vector<ComplexNumber>& poles, double from,
                                     double to)
    : transfer_(std::move(transfer)), from_(from), to_(to), fastest_(to), stops_{from, to} {
  double slowest = std::min(from, 1 / transfer_.total_lag());
  for (const ComplexNumber pole : poles) {
    if (std::abs(pole) > 0) slowest = std::min(slowest, std::abs(pole));
    fastest_ = std::max(fastest_, std::abs(pole));
    const double width = std::abs(pole.real()) + 1e-9 * pole.imag();
    if (width > longest_ratio * pole.imag()) continue;
    for (const double offset : {-3.0, -1.0, -0.3, 0.3, 1.0, 3.0}) stops_.push_back(pole.imag() + offset * width);
  }
  std::ranges::sort(stops_, std::greater{});
  start_curve(slowest);
}

ResponsePoint FrequencyResponse::beside(const ResponsePoint& known, double omega) const {
  const ComplexNumber value = transfer_.at(omega);
  const double gain = elementary().hypot(value.real(), value.imag());
  const double angle = gain == 0 ? known.phase : elementary().atan2(value.imag(), value.real());
  return {omega, gain, angle + full_turn * std::round((known.phase - angle) / full_turn)};
}

/// At low frequencies the response is K s^n, whose phase is n quarter turns, and half a turn more if K is negative.
void FrequencyResponse::start_curve(double slowest) {
  const double omega = 1e-4 * slowest;
  const double slope = log_ratio(beside({}, 2 * omega).gain, beside({}, omega).gain) / std::numbers::ln2;
  const double power = std::isfinite(slope) ? std::round(slope) : 0;
  const double expected = power * half_turn / 2;
  ResponsePoint first = beside({0, 0, expected}, omega);
  is_inverting_ = std::abs(first.phase - expected) > half_turn / 2;
  curve_.push_back(first);
  if (power > 0) features_.dc_gain = 0;
  if (power != 0) return;
  // A conserved total makes the equations singular at 0. The real part is even, so the limit is extrapolated.
  const double limit = (4 * transfer_.at(omega).real() - transfer_.at(2 * omega).real()) / 3;
  const double exact = transfer_.at(0).real();
  features_.dc_gain = std::abs(exact - limit) <= 1e-8 * std::abs(limit) ? exact : limit;
}

/// Beyond the rows, a delay is followed for some turns, and anything else until no gain is left.
bool FrequencyResponse::is_far_enough() const {
  const ResponsePoint& last = curve_.back();
  if (last.omega < to_) return false;
  const bool is_small = last.gain < 1e-9 * std::min(1.0, curve_.front().gain) && last.omega > 10 * fastest_;
  const double max_lag = last.gain < 0.5 && last.omega > fastest_ ? 20 : 300;
  return is_small || last.omega * transfer_.total_lag() > max_lag || last.omega > 1e5 * fastest_;
}

bool FrequencyResponse::advance() {
  const ResponsePoint last = curve_.back();
  if (is_far_enough()) {
    // Of the two ways to count half a turn, the one that starts the rows nearer to 0.
    const double shift =
        is_inverting_ && std::abs(at(from_).phase) > half_turn ? std::copysign(full_turn, at(from_).phase) : 0;
    for (ResponsePoint& point : curve_) point.phase -= shift;
    add_extremes();
    find_peak();
    find_margins();
    return false;
  }
  while (!stops_.empty() && stops_.back() <= last.omega) stops_.pop_back();
  const double reach = std::min(ratio_ * last.omega, 1 / transfer_.total_lag());
  const double omega = std::min(last.omega + reach, stops_.empty() ? infinity : stops_.back());
  ResponsePoint next = beside(last, omega);
  if (!std::isfinite(next.gain)) next = beside(last, omega * (1 + shortest_ratio / 8));
  const double turn = next.phase - last.phase;
  const double change = std::max(std::abs(turn), std::abs(log_ratio(next.gain, last.gain)));
  // A response that is all rounding cannot be resolved.
  constexpr std::size_t max_points = 20'000;
  const bool may_refine = static_cast<double>(curve_.size()) < max_points + 4 * last.omega * transfer_.total_lag();
  if (change > largest_change && ratio_ > shortest_ratio && may_refine) {
    ratio_ = std::min(ratio_, omega / last.omega - 1) / 2;
    return true;
  }
  if (std::abs(turn) > half_turn / 2 && may_refine) {
    // On the axis itself, a pole or a zero is taken as the limit of a damped one.
    const bool is_pole = next.gain > beside(last, omega * (1 + 1e-6)).gain;
    if (is_pole == (turn > 0)) next.phase -= std::copysign(full_turn, turn);
    has_pole_in_range_ = has_pole_in_range_ || (is_pole && omega >= from_ && last.omega <= to_);
  }
  if (!std::isfinite(next.phase)) next.phase = last.phase;
  if (!(change > largest_change / 2) || !may_refine) ratio_ = std::min(2 * ratio_, longest_ratio);
  curve_.push_back(next);
  return true;
}

ResponsePoint FrequencyResponse::at(double omega) const {
  const auto known = std::ranges::lower_bound(curve_, omega, {}, &ResponsePoint::omega);
  return beside(known != curve_.end() ? *known : curve_.back(), omega);
}

/// With each peak and dip of the gain as a point, no crossing lies hidden between two points.
void FrequencyResponse::add_extremes() {
  std::vector<ResponsePoint> extremes;
  for (std::size_t k = 1; k + 1 < curve_.size(); ++k) {
    const double rise = curve_[k].gain - curve_[k - 1].gain;
    const double fall = curve_[k].gain - curve_[k + 1].gain;
    if (!(rise * fall >= 0 && std::abs(rise + fall) > 1e-11 * curve_[k].gain)) continue;
    const double low = curve_[k - 1].omega;
    const double high = curve_[k + 1].omega;
    const auto climb = [&](double omega) {
      const double h = 1e-4 * (high - low);
      return (rise + fall) * (beside(curve_[k], omega + h).gain - beside(curve_[k], omega - h).gain);
    };
    if (const double first = climb(low), last = climb(high); first > 0 && last < 0)
      extremes.push_back(beside(curve_[k], find_sign_change(climb, low, first, high, last)));
  }
  curve_.insert(curve_.end(), extremes.begin(), extremes.end());
  std::ranges::stable_sort(curve_, {}, &ResponsePoint::omega);
}

void FrequencyResponse::find_peak() {
  for (const ResponsePoint& point : curve_) {
    if (point.omega < from_ || point.omega > to_ || point.gain <= features_.peak_gain) continue;
    features_.peak_gain = point.gain;
    features_.peak_omega = point.omega;
  }
  if (has_pole_in_range_) features_.peak_gain = not_a_number;
}

template <class Height>
std::vector<ResponsePoint> FrequencyResponse::crossings(const Height& height) const {
  constexpr double rounding = 1e-11;
  std::vector<ResponsePoint> found;
  const ResponsePoint* before = nullptr;
  for (const ResponsePoint& point : curve_) {
    if (!(std::abs(height(point)) > rounding)) continue;
    if (before != nullptr && height(*before) * height(point) < 0) {
      const double sense = height(*before) > 0 ? 1 : -1;
      const auto along = [&](double omega) { return sense * height(beside(point, omega)); };
      found.push_back(beside(
          point, find_sign_change(along, before->omega, sense * height(*before), point.omega, sense * height(point))));
    }
    before = &point;
  }
  return found;
}

/// Of several margins, the one nearest to instability counts.
void FrequencyResponse::find_margins() {
  const double half_power = std::abs(features_.dc_gain) / std::numbers::sqrt2;
  const auto falls = crossings([&](const ResponsePoint& point) { return point.gain / half_power - 1; });
  if (half_power > 0 && !falls.empty()) features_.bandwidth = falls.front().omega;

  for (const ResponsePoint& point : crossings([](const ResponsePoint& each) { return each.gain - 1; })) {
    // A lag of more than a whole turn is not wrapped round, or it would pass for a margin.
    const double margin = half_turn + point.phase - full_turn * std::max(0.0, std::ceil(point.phase / full_turn));
    if (std::abs(margin) >= std::abs(features_.phase_margin)) continue;
    features_.phase_margin = margin;
    features_.gain_crossover = point.omega;
  }
  auto reversals = crossings([](const ResponsePoint& point) { return elementary().cos(point.phase / 2); });
  if (features_.dc_gain < 0) reversals.push_back({0, -features_.dc_gain, half_turn});
  for (const ResponsePoint& point : reversals) {
    if (std::abs(log_ratio(1, point.gain)) >= std::abs(log_ratio(features_.gain_margin, 1))) continue;
    features_.gain_margin = 1 / point.gain;
    features_.phase_crossover = point.omega;
  }
}

}  // namespace simrun::models
