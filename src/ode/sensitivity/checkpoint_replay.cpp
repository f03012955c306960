#include "ode/sensitivity/checkpoint_replay.hpp"

#include <algorithm>

#include "ode/events/pulse_detection.hpp"
#include "ode/methods.hpp"

namespace simrun::ode::sensitivity {
namespace {

Steps integrate_again(const CheckpointReplay& replay, const SmoothSegment& stretch) {
  const Checkpoint& start = stretch.start;
  Stats unused;
  const StepperSetup setup{replay.linearizer.system,
                           start.compiled_mode->flow(),
                           replay.parameters,
                           start.pieces.data(),
                           replay.settings,
                           replay.span,
                           unused};
  const auto stepper = with_pulse_detection(replay.settings.method->make(setup), setup);
  stepper->start(start.time, start.state.data(), stretch.first_step);
  Steps steps;
  double t = start.time;
  while (t != stretch.end_time) {
    stepper->step(stretch.end_time);
    Interpolant shape = stepper->interpolant();
    shape.dense_count = std::min(shape.dense_count, replay.recording.max_dense_count);
    steps.add(shape, t, shape.end_time);
    if (steps.size() % 256 == 0) replay.poll();
    t = stepper->last_step().end_time;
  }
  return steps;
}

Steps iterate_again(const CheckpointReplay& replay, const SmoothSegment& stretch, const Checkpoint& end) {
  Evaluator update(replay.linearizer.recurrence(), replay.parameters);
  std::vector<double> state = stretch.start.state;
  std::vector<double> next = state;
  Steps steps;
  for (double n = stretch.start.time; n != stretch.end_time; state.swap(next)) {
    steps.add({n, n + 1, state.size(), state.data(), state.data()}, n, n + 1);
    update(&n, state.data(), nullptr, next.data());
    ++n;
  }
  if (state != end.state) throw NotDifferentiable("the run is too long to keep, and draws random numbers");
  return steps;
}

}  // namespace

const Steps& CheckpointReplay::steps_of(std::size_t stretch) {
  const SmoothSegment& wanted = recording.stretches[stretch];
  if (wanted.is_kept) return wanted.steps;
  if (retaken_stretch != stretch) {
    retaken = {};
    retaken = wanted.start.compiled_mode != nullptr
                  ? integrate_again(*this, wanted)
                  : iterate_again(*this, wanted, recording.stretches[stretch + 1].start);
    retaken_stretch = stretch;
  }
  return retaken;
}

Checkpoint CheckpointReplay::place_at(std::size_t stretch, double time) {
  Checkpoint place = recording.stretches[stretch].start;
  if (time == place.time) return place;
  const Steps& steps = steps_of(stretch);
  const Interpolant shape = steps[steps.find(time, span)].shape;
  shape.fill(shape.fraction_at(time), place.state.data());
  place.time = time;
  return place;
}

}  // namespace simrun::ode::sensitivity
