#pragma once

#include <functional>

#include "ode/sensitivity/linearizer.hpp"

namespace simrun::ode::sensitivity {

/// One recorded run, with all that is needed to go over it again.
struct CheckpointReplay {
  /// Those that were kept, or else new ones from the stretch's checkpoint. Good until the next call.
  const Steps& steps_of(std::size_t stretch);
  Checkpoint place_at(std::size_t stretch, double time);

  const RecordedTrajectory& recording;
  const Linearizer& linearizer;
  const IntegratorSettings& settings;
  TimeSpan span;
  std::span<const double> parameters;
  /// Called now and then. It may throw to end the work.
  const std::function<void()>& poll;

  Steps retaken{};
  std::size_t retaken_stretch = SIZE_MAX;
};

}  // namespace simrun::ode::sensitivity
