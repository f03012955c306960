#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::ode {

/// Watches the times at which one event fires, for gaps that shrink towards a limit (Zeno behaviour).
class ZenoDetector {
 public:
  /// `state` is the state after the firing.
  void note(double time, std::span<const double> state);
  void forget() { count_ = 0; }
  /// For another run.
  void reinitialize() {
    count_ = 0;
    steady_shrinks_ = stalls_ = 0;
    time_ = gap_ = ratio_ = first_gap_ = run_start_ = 0;
  }

  /// Where the times will end, once the gaps are so small that little is lost by going straight there.
  std::optional<double> limit() const;
  /// True if the last few firings were no further apart than roundings.
  bool stalled() const { return stalls_ >= 3 && count_ > 3; }
  /// Takes each state whose changes shrink from firing to firing to its own limit.
  void extrapolate(std::span<double> state) const;

 private:
  std::size_t count_ = 0;
  double time_ = 0;
  double gap_ = 0;
  double ratio_ = 0;
  int steady_shrinks_ = 0;
  int stalls_ = 0;
  double first_gap_ = 0;  ///< of the shrinking run
  double run_start_ = 0;
  std::array<std::vector<double>, 3> states_;  ///< the last three, the newest first
};

}  // namespace simrun::ode
