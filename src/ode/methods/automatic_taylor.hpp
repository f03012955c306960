#pragma once

#include <cstdint>
#include <utility>

#include "ode/methods/adaptive_stepper.hpp"

namespace simrun::ode {

/// When `auto` uses Taylor's method in place of its Runge-Kutta one. Progress is time per operation.
///
/// Taylor's method goes on while each sample of its steps makes clearly more progress than the last sample of
/// Runge-Kutta steps did. It cannot detect stiffness, so even then it gives way to another such sample now and then.
class TaylorSchedule {
 public:
  /// Records some steps, and returns true if the other method is due.
  bool is_change_due(bool is_taylor, std::uint64_t steps, double time, double work) {
    steps_ += steps;
    time_ += time;
    work_ += work;
    if (steps_ % sample_length != 0) return false;
    const double progress = std::exchange(time_, 0) / std::exchange(work_, 0);
    if (!is_taylor) {
      runge_kutta_progress_ = progress;
      if (steps_ < wait_) return false;
    } else if (progress < margin * runge_kutta_progress_) {
      wait_ *= 2;
    } else if (steps_ < longest_turn) {
      return false;
    } else {
      wait_ = sample_length;
    }
    steps_ = 0;
    return true;
  }

  /// False if so many more Runge-Kutta steps cannot make Taylor's method due.
  bool may_be_due_after(std::uint64_t steps) const { return steps_ + steps >= wait_; }

  /// Call if Taylor's method could not take a step.
  void note_failure() {
    wait_ *= 2;
    steps_ = 0;
    time_ = work_ = 0;
  }

  double runge_kutta_progress() const { return runge_kutta_progress_; }

 private:
  static constexpr std::uint64_t sample_length = 512;
  static constexpr std::uint64_t longest_turn = 64 * sample_length;
  /// Counts of operations are only a rough guide to time.
  static constexpr double margin = 1.15;

  /// The Runge-Kutta steps before the next turn. A run has left its SIMD lane before the first, so lanes need not know.
  std::uint64_t wait_ = unprompted_stiff_trial + sample_length;
  std::uint64_t steps_ = 0;  ///< since the last change
  double time_ = 0;
  double work_ = 0;
  double runge_kutta_progress_ = 0;
};

}  // namespace simrun::ode
