#pragma once

#include <cstdint>
#include <vector>

#include "ode/pace.hpp"
#include "run/process.hpp"

namespace simrun {

/// A process in continuous time whose state changes only by jumps. Each event is a step.
class JumpProcess : public Process, private StepSource {
 public:
  bool advance(std::size_t most) override;
  Snapshot now() final { return {&setup_.view, time_, state_.data()}; }
  std::string stop_reason() const final;
  Stats stats() const final;

 protected:
  explicit JumpProcess(const ProcessSetup& setup);

  /// When the next event is, or infinity if there will be none.
  virtual double next_event_time() = 0;
  /// Carries out that event, at `time_`.
  virtual void handle_event() = 0;

  ProcessSetup setup_;
  double time_;
  std::vector<double> state_;

 private:
  void hold_until(double time);
  void check_progress();

  bool is_over_ = false;
  double next_time_of_interest_;
  std::vector<double> last_row_;
  std::uint64_t events_ = 0;
  Pace pace_;
};

}  // namespace simrun
