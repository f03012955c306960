#include "ode/sensitivity/checkpoint_replay.hpp"

#include <algorithm>

#include "ode/constraints/projection.hpp"
#include "ode/events/pulse_detection.hpp"
#include "ode/methods.hpp"

namespace simrun::ode::sensitivity {
namespace {

DenseOutput integrate_again(const CheckpointReplay& replay, const SmoothSegment& segment) {
  const Checkpoint& start = segment.start;
  Stats unused;
  const StepperSetup setup{replay.linearizer.system,
                           start.compiled_mode->rhs(),
                           replay.parameters,
                           start.branches.data(),
                           replay.settings,
                           replay.span,
                           unused};
  const auto stepper = with_projection(with_pulse_detection(replay.settings.method->make(setup), setup), setup,
                                       *start.compiled_mode, nullptr);
  stepper->start(start.time, start.state.data(), segment.first_step);
  DenseOutput steps;
  double t = start.time;
  while (t != segment.end_time) {
    stepper->step(segment.end_time);
    Interpolant interpolant = stepper->interpolant();
    interpolant.dense_count = std::min(interpolant.dense_count, replay.recording.max_dense_count);
    steps.add(interpolant, t, interpolant.end_time);
    if (steps.size() % 256 == 0) replay.poll();
    t = stepper->last_step().end_time;
  }
  return steps;
}

DenseOutput iterate_again(const CheckpointReplay& replay, const SmoothSegment& segment, const Checkpoint& end) {
  Evaluator update(replay.linearizer.recurrence(), replay.parameters);
  std::vector<double> state = segment.start.state;
  std::vector<double> next = state;
  DenseOutput steps;
  for (double n = segment.start.time; n != segment.end_time; state.swap(next)) {
    steps.add({n, n + 1, state.size(), state.data(), state.data()}, n, n + 1);
    update(&n, state.data(), nullptr, next.data());
    ++n;
  }
  if (state != end.state) throw NotDifferentiable("the run is too long to keep, and draws random numbers");
  return steps;
}

}  // namespace

const DenseOutput& CheckpointReplay::steps_of(std::size_t segment) {
  const SmoothSegment& wanted = recording.segments[segment];
  if (wanted.is_kept) return wanted.steps;
  if (retaken_segment != segment) {
    retaken = {};
    retaken = wanted.start.compiled_mode != nullptr
                  ? integrate_again(*this, wanted)
                  : iterate_again(*this, wanted, recording.segments[segment + 1].start);
    retaken_segment = segment;
  }
  return retaken;
}

Checkpoint CheckpointReplay::checkpoint_at(std::size_t segment, double time) {
  Checkpoint checkpoint = recording.segments[segment].start;
  if (time == checkpoint.time) return checkpoint;
  const DenseOutput& steps = steps_of(segment);
  const Interpolant interpolant = steps[steps.find(time, span)].curve;
  interpolant.fill(interpolant.fraction_at(time), checkpoint.state.data());
  checkpoint.time = time;
  return checkpoint;
}

}  // namespace simrun::ode::sensitivity
