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
  const auto evaluators = [&](const CompiledRanges::Actions::Resets& resets) {
    ResetEvaluators all(resets.size());
    for (std::size_t k = 0; k < resets.size(); ++k) {
      for (const PointFunctions& key : resets[k]) all[k].emplace_back(key, state, small);
    }
    return all;
  };
  ranges_.reserve(system_.events.size());
  for (const LoopSystem::EventRange& range : system_.events) {
    const CompiledRanges::Actions& actions = code.actions[ranges_.size()];
    ranges_.push_back({{range.shared, context, small.parameters, span_},
                       0,
                       {actions.times, state, small},
                       {actions.delays, state, small},
                       {actions.priorities, state, small},
                       evaluators(actions.resets),
                       evaluators(actions.on_zeno)});
    for (std::size_t k = 0; range.time_count > 0 && k < range.members.size(); ++k)
      schedule_times(range.members.start + k);
  }
}

std::vector<double> RangeAgenda::times_of(std::size_t event) {
  const LoopSystem::EventRange& range = system_.range_of(event);
  std::vector<double> times(range.time_count);
  for (std::size_t k = 0; k < times.size(); ++k)
    times[k] = own_range(event).times((event - range.members.start) * times.size() + k);
  return times;
}

/// A time that is listed twice fires once.
void RangeAgenda::schedule_times(std::size_t event) {
  const std::vector<double> times = times_of(event);
  if (!all_finite(times.data(), times.size()))
    fail_run("the time of the event " + quote(name_of(event)) + " is not a finite number");
  if (system_.range_of(event).shared.trigger == Event::Trigger::at) {
    std::set<double> seen;
    for (std::size_t k = 0; k < times.size(); ++k) {
      if (times[k] >= span_.start && seen.insert(times[k]).second) pending_.push({times[k], event, 0, k});
    }
    return;
  }
  const double extent = std::max(std::isinf(span_.stop) ? 0 : span_.stop - span_.start, std::abs(span_.start));
  if (!(1e10 * times[Event::period] > extent) || times[Event::offset] < 0) {
    fail_run(
        fmt::format("the event {} has a period of {} and an offset of {}; the period must be at least 1e-10 of "
                    "the run, and the offset 0 or more",
                    quote(name_of(event)), rounded_text(times[Event::period]), rounded_text(times[Event::offset])));
  }
  schedule_tick(event, 0);
}

void RangeAgenda::schedule_tick(std::size_t event, std::size_t tick) {
  const std::vector<double> times = times_of(event);
  const double offset = times[Event::offset];
  const TimeGrid clock(offset == 0 ? span_.start : TimeGrid(span_.start, offset).at(1), times[Event::period]);
  const auto count = static_cast<double>(tick);
  const LoopSystem::EventRange& range = system_.range_of(event);
  if (count >=
          (range.max_firings.empty() ? range.shared.max_firings : range.max_firings[event - range.members.start]) ||
      (times.size() > Event::until && count > clock.tick_at_or_before(times[Event::until])))
    return;
  pending_.push({same_instant(clock.at(count), span_.stop) ? span_.stop : clock.at(count), event, 0, tick});
}

void RangeAgenda::read_conditions(bool is_start) {
  if (system_.conditions.empty()) return;
  if (!system_.event_sums.empty()) rhs_.evaluate_nonlocal_inputs(state_.now(), state_.values().data());
  rhs_.evaluate(all_conditions_, state_.now(), state_.values().data(), new_signals_.data());
  for (std::size_t e = 0; e < signals_.size(); ++e) {
    if (is_start && !system_.range_of(e).shared.fires_at_start) signals_[e] = new_signals_[e];
    if (signals_[e] != new_signals_[e]) note_signal(e, new_signals_[e], false);
  }
}

void RangeAgenda::read_condition(std::size_t event, bool by_sides) {
  const double signal = conditions_(event);
  if (by_sides && signal != signals_[event]) on_breakpoints_.try_emplace(event, signals_[event]);
  note_signal(event, signal, by_sides);
}

/// The rule is that of `EventScheduler::note_breakpoints`.
bool RangeAgenda::note_breakpoints(std::size_t event, double signal) {
  const auto last = on_breakpoints_.find(event);
  if (last == on_breakpoints_.end() || std::exchange(last->second, signal) != signal) note_signal(event, signal, false);
  if (system_.range_of(event).shared.trigger == Event::Trigger::when && signal == 1) signals_[event] = 1;
  if (conditions_(event) != signal) return false;
  if (signals_[event] != signal) note_signal(event, signal, true);
  return true;
}

/// A crossing counts on leaving a side. Going on from the zero, or being sent back from it, is not a second one.
void RangeAgenda::note_signal(std::size_t event, double signal, bool by_sides) {
  const double before = std::exchange(signals_[event], signal);
  const Event& shared = system_.range_of(event).shared;
  bool has_turned = before == 0 && signal == 1;
  if (shared.trigger == Event::Trigger::crosses && signal != before) {
    const bool was_at_zero = at_zero_.erase(event) > 0 || before == 0;
    has_turned = !was_at_zero && before * signal <= 0;
    if (was_at_zero && by_sides) at_zero_.insert(event);
  }
  if (has_turned) trigger(event, std::nullopt, by_sides);
  if (shared.is_persistent || before != 1 || signal != 0) return;
  // A condition that was true on a breakpoint stays so for the rest of the instant, unless an event turns it.
  is_firing_ ? void(cancelled_[event] = triggers_) : lapsed_.push_back(event);
}

void RangeAgenda::cancel_lapsed() {
  for (const std::size_t event : lapsed_) {
    if (signals_[event] == 0) cancelled_[event] = triggers_;
  }
  lapsed_.clear();
}

bool RangeAgenda::is_cancelled(std::size_t event, std::uint64_t serial) const {
  if (cancelled_.empty()) return false;
  const auto found = cancelled_.find(event);
  return found != cancelled_.end() && serial != 0 && serial <= found->second;
}

/// An event with no delay, priority or held values is not made due a second time while it waits.
void RangeAgenda::trigger(std::size_t event, ChangeObserver::Tick tick, bool by_sides) {
  const LoopSystem::EventRange& range = system_.range_of(event);
  const bool queues =
      !range.delays.empty() || !range.priorities.empty() || range.shared.holds_values || !range.shared.is_persistent;
  if (!queues && is_due_[event]) return;
  const Firing firing{.event = event, .serial = ++triggers_, .by_sides = by_sides};
  if (recorder != nullptr) recorder->on_trigger(event, firing.serial, tick);
  if (range.shared.holds_values && !range.resets.empty()) {
    const std::span<const NewValue> values = new_values(firing, 0);
    held_[firing.serial].assign(values.begin(), values.end());
  }
  if (range.delays.empty()) return make_due(firing);
  const double now = state_.now();
  const double delay = own_range(event).delays(event - range.members.start);
  if (!(delay >= 0)) {
    fail_run(fmt::format("at t = {} the delay of the event {} is {}; it must be 0 or more", rounded_text(now),
                         quote(name_of(event)), rounded_text(delay)));
  }
  const double time = TimeGrid(now, delay).at(1);
  if (same_instant(time, now)) return make_due(firing);
  pending_.push({same_instant(time, span_.stop) ? span_.stop : time, event, firing.serial, 0});
}

void RangeAgenda::make_due(const Firing& firing) {
  is_due_[firing.event] = true;
  (system_.range_of(firing.event).priorities.empty() ? due_ : prioritized_).insert(firing);
}

void RangeAgenda::begin_instant() {
  ++instant_;
  cascade_ = 0;
  is_firing_ = false;
  at_zero_.clear();
  on_breakpoints_.clear();
}

void RangeAgenda::note_time(double time) {
  while (!pending_.empty() && pending_.top().time <= time) {
    const Pending next = pending_.top();
    pending_.pop();
    next.serial == 0 ? trigger(next.event, next.tick) : make_due({next.event, next.serial});
    if (next.serial == 0 && system_.range_of(next.event).shared.trigger == Event::Trigger::every)
      schedule_tick(next.event, next.tick + 1);
  }
  for (std::size_t r = 0; r < ranges_.size(); ++r) {
    Range& own = ranges_[r];
    if (own.schedule.time_of(own.ticks) > time) continue;
    const LoopSystem::EventRange& range = system_.events[r];
    const std::size_t tick = range.shared.trigger == Event::Trigger::at ? own.schedule.row_of(own.ticks) : own.ticks;
    ++own.ticks;
    for (std::size_t k = 0; k < range.members.size(); ++k) trigger(range.members.start + k, tick);
  }
}

double RangeAgenda::next_time() {
  for (; !pending_.empty() && is_cancelled(pending_.top().event, pending_.top().serial); pending_.pop())
    held_.erase(pending_.top().serial);
  double time = pending_.empty() ? infinity : pending_.top().time;
  for (const Range& range : ranges_) time = std::min(time, range.schedule.time_of(range.ticks));
  return time;
}

bool RangeAgenda::any_due() {
  const auto is_void = [&](const Firing& firing) { return is_cancelled(firing.event, firing.serial); };
  if (!cancelled_.empty()) std::erase_if(prioritized_, is_void);
  while (!due_.empty() && is_void(*due_.begin())) due_.erase(due_.begin());
  while (!ranked_.empty() && is_void(std::get<Firing>(*ranked_.begin()))) ranked_.erase(ranked_.begin());
  return !due_.empty() || !prioritized_.empty() || !ranked_.empty();
}

double RangeAgenda::priority_of(std::size_t event) {
  const double priority = own_range(event).priorities(event - system_.range_of(event).members.start);
  if (!std::isnan(priority)) return priority;
  fail_run(
      fmt::format("at t = {} the priority of the event {} is NaN", rounded_text(state_.now()), quote(name_of(event))));
}

double RangeAgenda::draw_for_tie() { return (ties_ ? *ties_ : ties_.emplace(key_, "event priorities")).uniform(); }

/// Choosing from very many would cost their square, so those whose priorities read no state are put in order once.
void RangeAgenda::rank_fixed_priorities() {
  std::erase_if(prioritized_, [&](const Firing& firing) {
    const PointFunctions& priorities = own_range(firing.event).priorities.functions();
    const LoopPoint point = priorities.find(firing.event - system_.range_of(firing.event).members.start);
    const PointFunction& function = priorities[point.function];
    if (!function.is_local || std::ranges::count(function.inputs, state_array, &Access::buffer) > 0) return false;
    return ranked_.emplace(-priority_of(firing.event), draw_for_tie(), firing).second;
  });
}

/// Ties are drawn as `EventAgenda` draws them. An event's own actions keep the order of their triggers.
std::set<RangeAgenda::Firing>::iterator RangeAgenda::most_urgent() {
  auto chosen = prioritized_.begin();
  if (prioritized_.size() + due_.size() == 1) return chosen;
  double highest = -infinity;
  double tied = 0;
  for (auto each = prioritized_.begin(); each != prioritized_.end(); ++each) {
    const std::size_t event = each->event;
    const double priority = priority_of(event);
    if (priority < highest || (tied > 0 && priority == highest && std::prev(each)->event == event)) continue;
    tied = priority > highest ? 1 : tied + 1;
    highest = priority;
    if (tied == 1 || draw_for_tie() * tied < 1) chosen = each;
  }
  return chosen;
}

RangeAgenda::Firing RangeAgenda::take_due() {
  constexpr std::size_t max_unranked = 2000;
  if (prioritized_.size() > max_unranked) rank_fixed_priorities();
  const auto urgent = prioritized_.empty() ? prioritized_.end() : most_urgent();
  Firing firing;
  if (!ranked_.empty() && (prioritized_.empty() || -std::get<0>(*ranked_.begin()) >= priority_of(urgent->event))) {
    firing = std::get<Firing>(ranked_.extract(ranked_.begin()).value());
  } else {
    firing = (prioritized_.empty() ? due_.extract(due_.begin()) : prioritized_.extract(urgent)).value();
  }
  is_due_[firing.event] = false;
  is_firing_ = true;
  return firing;
}

void RangeAgenda::count(const Firing& firing) {
  const std::size_t event = firing.event;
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
}

std::optional<std::pair<std::size_t, double>> RangeAgenda::take_pile_up() {
  if (pile_ups_.empty()) return std::nullopt;
  const std::pair<std::size_t, double> first = *pile_ups_.begin();
  pile_ups_.erase(pile_ups_.begin());
  closing_in_.erase(first.first);
  return first;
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
  if (const std::optional<double> limit = detector.stalled() ? now : detector.limit()) pile_ups_[event] = *limit;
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

std::span<const NewValue> RangeAgenda::new_values(const Firing& firing, std::size_t k) {
  if (!held_.empty() && held_.contains(firing.serial)) return new_values_ = held_.extract(firing.serial).mapped();
  const std::size_t event = firing.event;
  const LoopSystem::EventRange& range = system_.range_of(event);
  const std::vector<LoopSystem::EventRange::Assignments>& keys = resets_of(firing)[k];
  const auto fail = [&](std::size_t state, const std::string& how) {
    fail_run(fmt::format("at t = {} the event {} sets {} {}", rounded_text(state_.now()), quote(name_of(event)),
                         system_.name_of(state), how));
  };
  new_values_.clear();
  for (std::size_t key = 0; key < keys.size(); ++key) {
    PointEvaluator& evaluate = (firing.is_at_limit ? own_range(event).on_zeno : own_range(event).resets)[k][key];
    const std::size_t width = keys[key].width;
    const std::size_t first = (event - range.members.start) * width;
    for (std::size_t result = first; result < first + width; ++result) {
      const LoopPoint target = evaluate.functions().find(result + range.members.size() * width);
      const std::size_t state = address_of(evaluate.functions()[target.function].inputs.front(), target.at);
      draw(keys[key], event, state);
      const double value = evaluate(result);
      if (!std::isfinite(value)) fail(state, "to " + rounded_text(value));
      const LoopPoint source = recorder != nullptr ? evaluate.functions().find(result) : LoopPoint{};
      const bool is_cut_off = value < 0 && system_.is_nonnegative(state);
      new_values_.push_back({static_cast<std::uint32_t>(state), is_cut_off ? 0 : value,
                             is_cut_off ? nullptr : &evaluate.functions()[source.function], source.at});
    }
  }
  std::ranges::sort(new_values_, {}, &NewValue::state);
  if (const auto twice = std::ranges::adjacent_find(new_values_, {}, &NewValue::state); twice != new_values_.end())
    fail(twice->state, "twice in one map");
  return new_values_;
}

}  // namespace simrun::ode
