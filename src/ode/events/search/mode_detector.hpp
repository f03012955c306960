#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "ode/events/compiled_mode.hpp"

namespace simrun::ode {

/// The search of a step for the next instant of a mode. It adds what the equations and the triggers imply:
///
/// - A nonnegative state x cannot be at 0 while its inflow f(t, x = 0) is positive. Its computed value can, by the
///   method's error, and is then read as just above 0.
/// - The breakpoints of a `floor` or `mod` that only triggers read need no visit while bounds show that no
///   trigger turns.
class ModeDetector final : public ZeroCrossingDetector {
 public:
  ModeDetector(const CompiledMode& mode, std::size_t state_count, std::span<const double> parameters);

  void reinitialize_with_inflows();
  /// The run must go on from the instant that it returns, which has no crossings if it only ends some breakpoints that
  /// were passed. To look ahead, use `search`.
  std::optional<double> next_instant(std::span<const std::size_t> watched, double from, double to,
                                     std::vector<Crossing>& crossings);
  /// True if the last `next_instant` passed breakpoints, and so changed branches.
  bool has_passed_breakpoints() const { return has_passed_breakpoints_; }

 private:
  /// A signal, with the staircases frozen and with them free.
  struct Signal {
    GuardAlongStep frozen;
    GuardAlongStep free;
  };

  // These are in zero_bounds.cpp.
  std::optional<double> end_of_inflow(std::uint32_t state, double from, double to);
  std::optional<double> lift_dips(std::span<const Crossing> crossings, double to);
  std::optional<double> search_above_zero(std::span<const std::size_t> watched, double from, double to,
                                          std::vector<Crossing>& crossings);
  bool find_emptied(double from, double to, std::vector<Crossing>& crossings);

  double quiet_until(double from, double first, double to, double shortest);
  std::optional<double> pass_staircases(double from, double first, double to, std::vector<Crossing>& crossings);

  const CompiledMode& mode_;
  std::span<const double> parameters_;
  std::map<std::uint32_t, GuardAlongStep> inflows_;
  const Staircases* staircases_ = nullptr;  ///< once they are needed
  std::vector<Signal> signals_;             ///< that read them
  bool has_passed_breakpoints_ = false;
};

}  // namespace simrun::ode
