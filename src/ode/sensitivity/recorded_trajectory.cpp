#include "ode/sensitivity/recorded_trajectory.hpp"

#include <algorithm>
#include <cmath>

namespace simrun::ode::sensitivity {
namespace {

constexpr std::size_t max_skeleton = std::size_t{1} << 24U;
/// About what a checkpoint or a step takes beyond its numbers, counted in numbers.
constexpr std::size_t checkpoint_overhead = 32;
constexpr std::size_t step_overhead = 6;

}  // namespace

RecordedTrajectory::RecordedTrajectory(const System& system, TimeSpan span, bool is_discrete, bool has_interpolants,
                                       std::size_t budget)
    : scales(system.states.size()),
      system_(system),
      span_(span),
      is_discrete_(is_discrete),
      has_interpolants_(has_interpolants),
      budget_(budget) {}

Checkpoint RecordedTrajectory::checkpoint_of(const StateView& snapshot) {
  Checkpoint checkpoint{is_discrete_ ? nullptr : dynamic_cast<const CompiledMode*>(snapshot.view),
                        snapshot.time,
                        {snapshot.state, snapshot.state + scales.size()}};
  if (checkpoint.compiled_mode != nullptr && snapshot.branches != nullptr)
    checkpoint.branches.assign(snapshot.branches, snapshot.branches + checkpoint.compiled_mode->switches().size());
  for (std::size_t i = 0; i < scales.size(); ++i) scales[i] = std::max(scales[i], std::abs(checkpoint.state[i]));
  skeleton_ += checkpoint.state.size() + checkpoint.branches.size() + checkpoint_overhead;
  if (skeleton_ > max_skeleton) obstacle = "the run has too many events and switches to keep in memory";
  return checkpoint;
}

RecordedInstant& RecordedTrajectory::open_instant(const StateView& before) {
  if (!open_) open_ = RecordedInstant{checkpoint_of(before)};
  return *open_;
}

void RecordedTrajectory::begin_segment(const StateView& first, double step, bool is_kept) {
  if (segments.empty()) open_instant(first);
  segments.push_back({std::exchange(open_, std::nullopt), checkpoint_of(first), first.time, step, is_kept});
  in_segment_ = 0;
}

void RecordedTrajectory::add_span(const StepSegment& span) {
  if (!obstacle.empty()) return;
  Interpolant interpolant = has_interpolants_ ? span.source->interpolant() : span.source->last_step();
  if (!has_interpolants_) interpolant.dense_count = 0;
  if (interpolant.start_remainder != 0 || interpolant.end_remainder != 0)
    obstacle = "a transient is too fast for its times to be told apart";
  // What follows an instant within a rounding belongs to it.
  const bool follows_instant = open_ || segments.empty();
  if (follows_instant && (same_instant(span.first.time, span.end_time) || span.to - span.from < 1e-12)) return;

  const std::size_t size = (2 + interpolant.dense_count) * interpolant.size + step_overhead;
  const bool fits = kept_ + size <= budget_;
  if (follows_instant || (!fits && segments.back().is_kept) || in_segment_ + size > budget_)
    begin_segment(span.first, std::abs(interpolant.length()), fits);
  SmoothSegment& segment = segments.back();
  if (segment.is_kept) segment.steps.add(interpolant, span.first.time, span.end_time);
  segment.end_time = span.end_time;
  kept_ += size;
  in_segment_ += size;
  max_dense_count = std::max(max_dense_count, interpolant.dense_count);
  for (std::size_t i = 0; i < scales.size(); ++i) scales[i] = std::max(scales[i], std::abs(span.first.state[i]));
}

void RecordedTrajectory::add_instant(const StateView& before, const std::vector<Crossing>& crossings) {
  if (!obstacle.empty()) return;
  // A crossing that follows at once is a consequence, and the start of the run does not move.
  const bool is_cause = !open_ && !segments.empty();
  RecordedInstant& instant = open_instant(before);
  for (const Crossing& crossing : crossings) {
    if (is_cause && crossing.exit.heading != 0) instant.crossed.push_back(crossing.index);
  }
}

void RecordedTrajectory::add_trigger(const DelayedTrigger& trigger) {
  if (!obstacle.empty()) return;
  Checkpoint checkpoint = checkpoint_of(trigger.at);
  checkpoint.branches.assign(trigger.inputs.begin(), trigger.inputs.end());
  RecordedInstant& instant = open_instant(trigger.at);
  instant.triggers.push_back({trigger.event, trigger.serial, instant.jumps.size(), std::move(checkpoint)});
}

void RecordedTrajectory::add_reset(const Reset& reset, const StateView& before, std::span<const double> inputs) {
  if (!obstacle.empty()) return;
  Checkpoint checkpoint = checkpoint_of(before);
  checkpoint.branches.assign(inputs.begin(), inputs.end());
  open_instant(before).jumps.push_back({&reset, std::move(checkpoint)});
}

void RecordedTrajectory::add_firing(const EventOccurrence& firing) {
  if (firing.at_limit) obstacle = "an event's times pile up";
  if (firing.has_old_values) obstacle = "an event sets values from the time of its trigger";
  if (!obstacle.empty()) return;
  RecordedInstant& instant = open_instant(firing.before);
  instant.fired.push_back(firing.event);
  if (!system_.events[firing.event].after) return;
  instant.delayed_actions.push_back(firing.trigger);
  if (std::ranges::count(instant.triggers, firing.trigger, &RecordedInstant::Trigger::serial) > 0)
    obstacle = "an event's delay is 0, and so can change only one way";
}

void RecordedTrajectory::end(const StateView& last) {
  open_instant(last);
  begin_segment(last, 0, true);
}

}  // namespace simrun::ode::sensitivity
