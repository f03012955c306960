#pragma once

#include <functional>

#include "ode/sensitivity/linearizer.hpp"

namespace simrun::ode::sensitivity {

/// A recorded run, with what is needed to integrate it again from its checkpoints.
struct CheckpointReplay {
  /// A segment's stored steps, or else steps recomputed from the segment's checkpoint. Good until the next call.
  const DenseOutput& steps_of(std::size_t segment);
  Checkpoint checkpoint_at(std::size_t segment, double time);

  const RecordedTrajectory& recording;
  const Linearizer& linearizer;
  const IntegratorSettings& settings;
  TimeSpan span;
  std::span<const double> parameters;
  /// Called now and then. It may throw to end the work.
  const std::function<void()>& poll;

  DenseOutput retaken{};
  std::size_t retaken_segment = SIZE_MAX;
};

}  // namespace simrun::ode::sensitivity
