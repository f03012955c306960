#include "ode/derivatives/recording.hpp"

#include <algorithm>
#include <cmath>

namespace simrun::exact {
namespace {

constexpr std::size_t most_skeleton = std::size_t{1} << 24U;
/// About what a place or a step takes beyond its numbers, counted in numbers.
constexpr std::size_t place_overhead = 32;
constexpr std::size_t step_overhead = 6;

}  // namespace

void Steps::add(const Interpolant& shape, double from, double to) {
  state_count_ = shape.size;
  heads_.push_back({from, to, shape.start_time, shape.end_time, shape.bend_count, numbers_.size()});
  numbers_.insert(numbers_.end(), shape.start, shape.start + shape.size);
  numbers_.insert(numbers_.end(), shape.end, shape.end + shape.size);
  numbers_.insert(numbers_.end(), shape.bends, shape.bends + shape.size * shape.bend_count);
}

Steps::Step Steps::operator[](std::size_t i) const {
  const Head& head = heads_[i];
  const double* const start = numbers_.data() + head.offset;
  const std::size_t n = state_count_;
  return {head.from, head.to, {head.start_time, head.end_time, n, start, start + n, start + 2 * n, head.bend_count}};
}

std::size_t Steps::find(double time, const TimeSpan& span) const {
  const auto found =
      std::ranges::partition_point(heads_, [&](const Head& head) { return !span.before(time, head.to); });
  return std::min(static_cast<std::size_t>(found - heads_.begin()), heads_.size() - 1);
}

Recording::Recording(const System& system, TimeSpan span, RandomKey key, bool is_discrete, bool has_shapes,
                     std::size_t budget)
    : scales(system.states.size()),
      span_(span),
      key_(key),
      is_discrete_(is_discrete),
      has_shapes_(has_shapes),
      budget_(budget) {}

Place Recording::place_of(const Snapshot& snapshot) {
  Place place{is_discrete_ ? nullptr : dynamic_cast<const Regime*>(snapshot.view),
              snapshot.time,
              {snapshot.state, snapshot.state + scales.size()}};
  if (place.regime != nullptr && snapshot.pieces != nullptr)
    place.pieces.assign(snapshot.pieces, snapshot.pieces + place.regime->switches().size());
  for (std::size_t i = 0; i < scales.size(); ++i) scales[i] = std::max(scales[i], std::abs(place.state[i]));
  skeleton_ += place.state.size() + place.pieces.size() + place_overhead;
  if (skeleton_ > most_skeleton) obstacle = "the run has too many events and switches to keep in memory";
  return place;
}

Instant& Recording::open_instant(const Snapshot& before) {
  if (!open_) open_ = Instant{place_of(before)};
  return *open_;
}

void Recording::begin_stretch(const Snapshot& first, double step, bool is_kept) {
  if (stretches.empty()) open_instant(first);
  stretches.push_back({std::exchange(open_, std::nullopt), place_of(first), first.time, step, is_kept});
  in_stretch_ = 0;
}

void Recording::add_span(const Span& span) {
  if (!obstacle.empty()) return;
  Interpolant shape = has_shapes_ ? span.source->interpolant() : span.source->last_step();
  if (!has_shapes_) shape.bend_count = 0;
  if (shape.start_remainder != 0 || shape.end_remainder != 0)
    obstacle = "a transient is too fast for its times to be told apart";
  // What follows an instant within a rounding belongs to it.
  const bool follows_instant = open_ || stretches.empty();
  if (follows_instant && (same_instant(span.first.time, span.end_time) || span.to - span.from < 1e-12)) return;

  const std::size_t size = (2 + shape.bend_count) * shape.size + step_overhead;
  const bool fits = kept_ + size <= budget_;
  if (follows_instant || (!fits && stretches.back().is_kept) || in_stretch_ + size > budget_)
    begin_stretch(span.first, std::abs(shape.length()), fits);
  Stretch& stretch = stretches.back();
  if (stretch.is_kept) stretch.steps.add(shape, span.first.time, span.end_time);
  stretch.end_time = span.end_time;
  kept_ += size;
  in_stretch_ += size;
  most_bends = std::max(most_bends, shape.bend_count);
  for (std::size_t i = 0; i < scales.size(); ++i) scales[i] = std::max(scales[i], std::abs(span.first.state[i]));
}

void Recording::add_instant(const Snapshot& before, const std::vector<Crossing>& crossings) {
  if (!obstacle.empty()) return;
  // A crossing that follows at once is a consequence, and the start of the run does not move.
  const bool is_cause = !open_ && !stretches.empty();
  Instant& instant = open_instant(before);
  for (const Crossing& crossing : crossings) {
    if (is_cause && crossing.exit.heading != 0) instant.crossed.push_back(crossing.index);
  }
}

void Recording::add_reset(const Reset& reset, const Snapshot& before) {
  if (!obstacle.empty()) return;
  Place place = place_of(before);
  place.pieces = draws_.try_emplace(&reset, reset.draws, key_).first->second.next();
  open_instant(before).jumps.push_back({&reset, std::move(place)});
}

void Recording::add_firing(const Firing& firing) {
  if (firing.at_limit) obstacle = "an event's times pile up";
  if (obstacle.empty()) open_instant(firing.before).fired.push_back(firing.event);
}

void Recording::end(const Snapshot& last) {
  open_instant(last);
  begin_stretch(last, 0, true);
}

}  // namespace simrun::exact
