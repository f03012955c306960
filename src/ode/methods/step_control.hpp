#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "core/constants.hpp"

namespace simrun::ode {

/// Chooses the next step from the error of the last. It also follows the trend of the last two (Gustafsson), which
/// spares most of the rejections on the way into a fast passage. Errors come squared, in units of the tolerance.
class PredictiveController {
 public:
  /// The error estimate goes as the step to the power `order`.
  explicit PredictiveController(int order) : exponent_(0.5 / order) {}

  void forget() { last_step_ = 0; }

  double after_accepting(double step, double squared_error) {
    const double log_error = rough_log2(std::max(squared_error, 1e-30));
    double log_factor = log_safety - exponent_ * log_error;
    if (last_step_ > 0)
      log_factor += negative_part(rough_log2(step / last_step_) + exponent_ * (last_log_error_ - log_error));
    const double ceiling = just_rejected_ ? 0 : log_max_growth;
    just_rejected_ = false;
    last_step_ = step;
    last_log_error_ = std::max(log_error, -13.0);  // a tiny error says little of the trend
    return step * rough_exp2(std::clamp(log_factor, log_max_shrinking, ceiling));
  }

  double after_rejecting(double step, double squared_error) {
    just_rejected_ = true;
    if (!std::isfinite(squared_error)) return step / 4;
    return step * rough_exp2(std::max(log_safety - exponent_ * rough_log2(squared_error), log_max_shrinking));
  }

 private:
  static constexpr double log_safety = -0.4;  // bolder steps lose more to rejections than they gain
  static constexpr double log_max_growth = 2.6;
  static constexpr double log_max_shrinking = -2.3;
  static constexpr double mantissa_unit = 0x1p52;
  static constexpr std::int64_t bits_of_one = std::bit_cast<std::int64_t>(1.0);

  /// The bits of a double are nearly its logarithm. A true `pow` would take as long as a whole step of a small system.
  static double rough_log2(double x) {
    return static_cast<double>(std::bit_cast<std::int64_t>(x) - bits_of_one) / mantissa_unit;
  }
  static double rough_exp2(double x) {
    return std::bit_cast<double>(static_cast<std::int64_t>(x * mantissa_unit) + bits_of_one);
  }

  /// min(x, 0), for which the compiler would make a branch that is mispredicted at every other step.
  static double negative_part(double x) { return (x - std::abs(x)) / 2; }

  double exponent_;
  double last_step_ = 0;
  double last_log_error_ = 0;
  bool just_rejected_ = false;
};

/// Picks the end of each attempt at a step, and judges it.
class StepSizeController {
 public:
  enum class Verdict : std::uint8_t { accepted, rejected, hopeless };

  StepSizeController(int order, double max_step, double direction)
      : control_(order), max_step_(max_step), direction_(direction) {}

  void restart(double step_size) {
    size_ = step_size;
    control_.forget();
  }
  /// The length of the next attempt, or 0 if none is known.
  double size() const { return size_; }
  /// True if the error, and not a limit, keeps the next attempt from being much longer than `length`.
  bool is_held_near(double length) const { return size_ < std::min(2 * length, max_step_); }
  void cap(double max) { size_ = std::min(size_, max); }

  /// Before the first attempt at a step from `t`, which may end no later than `limit`.
  void begin_step(double t, double limit) {
    t_ = t;
    limit_ = limit;
    shortest_ = std::max(8 * epsilon * std::abs(t), 1e-290);
    size_ = std::max(size_, 4 * shortest_);
  }

  double next_end() {
    wanted_ = std::min(size_, max_step_);
    const bool lands = direction_ * (limit_ - t_) <= std::min(1.05 * wanted_, max_step_ + shortest_);
    return end_ = lands ? limit_ : t_ + direction_ * wanted_;
  }

  /// False if one more rejection cannot make the step hopeless.
  bool may_give_up() const { return !(direction_ * (end_ - t_) > 8 * shortest_) || std::isinf(end_); }

  Verdict judge(double squared_error) {
    const double length = direction_ * (end_ - t_);
    if (squared_error <= 1 && length > 0) {
      // A step that was cut short says little of how long the next may be.
      if (length < wanted_ / 2) control_.forget();
      if (length >= wanted_ / 2) size_ = control_.after_accepting(length, squared_error);
      return Verdict::accepted;
    }
    size_ = control_.after_rejecting(length, squared_error);
    return size_ > shortest_ && !std::isinf(end_) ? Verdict::rejected : Verdict::hopeless;
  }

 private:
  PredictiveController control_;
  double max_step_;
  double direction_;
  double size_ = 0;
  double t_ = 0;
  double limit_ = 0;
  double shortest_ = 0;
  double wanted_ = 0;
  double end_ = 0;
};

}  // namespace simrun::ode
