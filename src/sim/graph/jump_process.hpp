#pragma once

#include <cstdint>
#include <vector>

#include "ode/monitors/step_count_forecast.hpp"
#include "sim/graph/process.hpp"

namespace simrun::sim {

/// A process in continuous time whose state changes only by jumps. Each event is a step.
class JumpProcess : public Process, private DenseOutputSource {
 public:
  StateView now() final {
    update_state();
    return {&setup_.view, time_, state_.data()};
  }
  std::string stop_reason() const override;
  Stats stats() const final;

 protected:
  explicit JumpProcess(const ProcessSetup& setup);

  /// For a process that fills in `state_` only when it is read.
  virtual void update_state() {}

  /// The body of `advance`. `next_event_time()` gives infinity if there will be none, and `handle_event()` carries the
  /// event out, at `time_`. An event can take less time than two virtual calls, so they are not virtual.
  template <class Next, class Handle>
  bool take_events(std::size_t max_steps, const Next& next_event_time, const Handle& handle_event) {
    for (; max_steps > 0 && !is_over_; --max_steps) {
      const double next = next_event_time();
      is_over_ = next > setup_.span.stop || std::isinf(next);
      const double end = is_over_ ? setup_.span.stop : next;
      if (std::isinf(end)) break;
      if (end >= next_time_of_interest_ && end > time_) tell_of_span(end);
      time_ = end;
      if (is_over_) break;
      handle_event();
      if (++events_ % (1U << 20U) == 0) check_progress();
    }
    return !is_over_;
  }

  /// Ends the run at the event that is being handled.
  void end_run() { is_over_ = true; }

  ProcessSetup setup_;
  double time_;
  std::vector<double> state_;
  std::size_t row_states_ = state_.size();  ///< a change in one of this many leading states starts a row

 private:
  void tell_of_span(double end);
  void check_progress();

  bool is_over_ = false;
  double next_time_of_interest_;
  std::vector<double> last_row_;
  std::uint64_t events_ = 0;
  StepCountForecast pace_;
};

}  // namespace simrun::sim
