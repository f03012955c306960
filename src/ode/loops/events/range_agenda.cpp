#include "ode/loops/events/range_agenda.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

namespace simrun::ode {

RangeAgenda::RangeAgenda(const CompiledRanges& code, const StepperSetup& small, LoopRhs& rhs, PiecewiseState& state)
    : system_(rhs.system()),
      span_(small.span),
      key_(small.key),
      rhs_(rhs),
      state_(state),
      all_conditions_(rhs.runner_for(system_.conditions)),
      conditions_(code.conditions, state, small),
      signals_(system_.event_count()),
      new_signals_(signals_),
      is_due_(signals_.size()),
      records_(signals_.size()),
      gaps_(signals_.size()),
      last_instants_(signals_.size()) {
  const ExprContext context(small.rhs.cache.graph());
  ranges_.reserve(system_.events.size());
  for (const LoopSystem::EventRange& range : system_.events) {
    const CompiledRanges::Actions& actions = code.actions[position_of(range)];
    ranges_.push_back({{range.shared, context, small.parameters, span_}, 0, {actions.delays, state, small}, {}});
    for (const std::deque<PointFunctions>& reset : actions.resets) {
      std::vector<PointEvaluator>& keys = ranges_.back().resets.emplace_back();
      for (const PointFunctions& key : reset) keys.emplace_back(key, state, small);
    }
    PointEvaluator times(actions.times, state, small);
    for (std::size_t k = 0; !range.times.empty() && k < range.members.size(); ++k) {
      const double time = times(k);
      if (!std::isfinite(time))
        fail_run("the time of the event " + quote(name_of(range.members.start + k)) + " is not a finite number");
      if (time >= span_.start) pending_.push({time, range.members.start + k, true});
    }
  }
}

void RangeAgenda::read_conditions(bool is_start) {
  if (system_.conditions.empty()) return;
  rhs_.evaluate(all_conditions_, state_.now(), state_.values().data(), new_signals_.data());
  for (std::size_t e = 0; e < signals_.size(); ++e) {
    if (is_start && !system_.range_of(e).shared.fires_at_start) signals_[e] = new_signals_[e];
    if (signals_[e] != new_signals_[e]) note_signal(e, new_signals_[e]);
  }
}

/// A crossing counts on leaving a side. Going on from the zero, or being sent back at once, is not a second one.
void RangeAgenda::note_signal(std::size_t event, double signal) {
  const double before = std::exchange(signals_[event], signal);
  const bool has_turned = system_.range_of(event).shared.trigger == Event::Trigger::when
                              ? before == 0 && signal == 1
                              : before != 0 && before * signal <= 0 && triggered_now_.insert(event).second;
  if (has_turned) trigger(event);
}

void RangeAgenda::trigger(std::size_t event) {
  const LoopSystem::EventRange& range = system_.range_of(event);
  if (range.delays.empty()) {
    if (!is_due_[event]) due_.push(event);
    is_due_[event] = true;
    return;
  }
  const double now = state_.now();
  const double delay = ranges_[position_of(range)].delays(event - range.members.start);
  if (!(delay >= 0)) {
    fail_run(fmt::format("at t = {} the delay of the event {} is {}; it must be 0 or more", rounded_text(now),
                         quote(name_of(event)), rounded_text(delay)));
  }
  const double time = TimeGrid(now, delay).at(1);
  if (same_instant(time, now)) return due_.push(event);
  pending_.push({same_instant(time, span_.stop) ? span_.stop : time, event, false});
}

void RangeAgenda::begin_instant() {
  ++instant_;
  cascade_ = 0;
  triggered_now_.clear();
}

void RangeAgenda::note_time(double time) {
  while (!pending_.empty() && pending_.top().time <= time) {
    const Action action = pending_.top();
    pending_.pop();
    action.is_trigger ? trigger(action.event) : due_.push(action.event);
  }
  for (std::size_t r = 0; r < ranges_.size(); ++r) {
    if (ranges_[r].schedule.time_of(ranges_[r].ticks) > time) continue;
    ++ranges_[r].ticks;
    const LoopSystem::Array& members = system_.events[r].members;
    for (std::size_t k = 0; k < members.size(); ++k) trigger(members.start + k);
  }
}

double RangeAgenda::next_time() const {
  double time = pending_.empty() ? infinity : pending_.top().time;
  for (const Range& range : ranges_) time = std::min(time, range.schedule.time_of(range.ticks));
  return time;
}

void RangeAgenda::drop_stalled() {
  if (!pile_up_) pile_up_.emplace(due_.top(), state_.now());
  due_.pop();
}

std::size_t RangeAgenda::take_due() {
  const std::size_t event = due_.top();
  due_.pop();
  is_due_[event] = false;
  const LoopSystem::EventRange& range = system_.range_of(event);
  const bool has_guard =
      range.shared.trigger == Event::Trigger::when || range.shared.trigger == Event::Trigger::crosses;
  if (std::exchange(last_instants_[event], instant_) != instant_) {
    if (has_guard && range.delays.empty()) watch_for_pile_up(event);
  } else if (has_guard && ++cascade_ > limits::firings_at_one_instant + records_.size()) {
    fail_run(
        fmt::format("at t = {} there is a loop of events that trigger each other without end, among them {}; "
                    "leave a gap between their conditions",
                    rounded_text(state_.now()), quote(name_of(event))));
  }
  records_[event].add(state_.now());
  return event;
}

void RangeAgenda::watch_for_pile_up(std::size_t event) {
  const double now = state_.now();
  const double last = records_[event].last;
  const double gap = now - last;
  if (!(gap < 0.999 * std::exchange(gaps_[event], gap) || gap <= 64 * epsilon * std::abs(now))) {
    closing_in_.erase(event);
    return;
  }
  const auto [found, is_new] = closing_in_.try_emplace(event);
  ZenoDetector& detector = found->second;
  if (is_new) detector.note(last, {});
  detector.note(now, {});
  if (const std::optional<double> limit = detector.stalled() ? now : detector.limit()) pile_up_.emplace(event, *limit);
}

void RangeAgenda::draw(const LoopSystem::EventRange::Assignments& assignments, std::size_t event, std::size_t state) {
  for (const LoopSystem::Draws& draws : assignments.draws) {
    const std::array identity{draws.elements.start, event, state};
    auto found = streams_.find(identity);
    if (found == streams_.end())
      found =
          streams_
              .try_emplace(identity, key_, name_of(event) + assignments.path + system_.name_of(state) + draws.suffix)
              .first;
    rhs_.tables()[draws.elements.start] =
        draws.kind == RandomVariateKind::normal ? found->second.normal() : found->second.uniform();
  }
}

std::span<const RangeAgenda::NewValue> RangeAgenda::new_values(std::size_t event, std::size_t k) {
  const LoopSystem::EventRange& range = system_.range_of(event);
  const auto fail = [&](std::size_t state, const std::string& how) {
    fail_run(fmt::format("at t = {} the event {} sets {} {}", rounded_text(state_.now()), quote(name_of(event)),
                         system_.name_of(state), how));
  };
  new_values_.clear();
  for (std::size_t key = 0; key < range.resets[k].size(); ++key) {
    PointEvaluator& evaluate = ranges_[position_of(range)].resets[k][key];
    const std::size_t width = range.resets[k][key].width;
    const std::size_t first = (event - range.members.start) * width;
    for (std::size_t result = first; result < first + width; ++result) {
      const LoopPoint target = evaluate.functions().find(result + range.members.size() * width);
      const std::size_t state = address_of(evaluate.functions()[target.function].inputs.front(), target.at);
      draw(range.resets[k][key], event, state);
      const double value = evaluate(result);
      if (!std::isfinite(value)) fail(state, "to " + rounded_text(value));
      new_values_.push_back(
          {static_cast<std::uint32_t>(state), system_.array_of(state).is_nonnegative ? std::max(value, 0.0) : value});
    }
  }
  std::ranges::sort(new_values_, {}, &NewValue::state);
  if (const auto twice = std::ranges::adjacent_find(new_values_, {}, &NewValue::state); twice != new_values_.end())
    fail(twice->state, "twice in one map");
  return new_values_;
}

}  // namespace simrun::ode
