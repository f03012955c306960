#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "ode/events/event_scheduler.hpp"
#include "ode/sensitivity/checkpoint_replay.hpp"

namespace simrun::ode::sensitivity {

/// The partial derivatives of one time, by slot. None is zero.
using TimeGradient = std::map<std::uint32_t, double>;

/// How the firings of an `at` or `every` event move with the parameters.
class FiringTimes {
 public:
  FiringTimes(const Event& event, const CheckpointReplay& replay);

  /// Adds the gradient of the next firing: several, if its time is listed more than once.
  void add_next(std::vector<TimeGradient>& gradients);
  /// After the run's last firing: how far a time must move to add a firing or drop one, with the gradient of that gap.
  std::vector<std::pair<double, TimeGradient>> margins(double end_time) const;

 private:
  /// Adds `weight` times the gradient of the event's time number `row`.
  void accumulate(std::size_t row, double weight, TimeGradient& sum) const;
  TimeGradient gradient_of_tick(double tick) const;

  const Event& event_;
  TimeSpan span_;
  EventSchedule schedule_;
  const SparseJacobianKernel& jacobian_;
  std::vector<double> values_;                 ///< of the Jacobian's kernel
  std::multimap<double, std::size_t> listed_;  ///< each time of `at`, and its row
  std::uint64_t fired_ = 0;
};

}  // namespace simrun::ode::sensitivity
