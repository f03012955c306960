#include "ode/events/event_scheduler.hpp"
#include "core/time_grid.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace simrun::ode {

EventSchedule::EventSchedule(const Event& event, const ExprContext& view, std::span<const double> parameters,
                             TimeSpan span)
    : span_(span), max_firings_(event.max_firings) {
  if (event.times.empty()) return;
  const auto compile = [&] { return Kernel(in_order(event.times), Backend::interpreter); };
  values_ = evaluate_run_constants(view.cache.get({&event.times, 0}, compile), parameters);
  if (event.trigger == Event::Trigger::every) {
    const double offset = span.direction() * values_[Event::offset];
    const double first = offset == 0 ? span.start : TimeGrid(span.start, offset).at(1);
    clock_.emplace(first, span.direction() * values_[Event::period]);
    if (values_.size() > Event::until)
      max_firings_ = std::min(max_firings_, clock_->tick_at_or_before(values_[Event::until]) + 1);
    return;
  }
  for (std::size_t row = 0; row < values_.size(); ++row) {
    if (!span.before(values_[row], span.start)) in_run_order_.push_back(row);
  }
  const auto time_of_row = [&](std::size_t row) { return span.direction() * values_[row]; };
  std::ranges::stable_sort(in_run_order_, {}, time_of_row);
  if (!event.has_rows)
    in_run_order_.erase(std::ranges::unique(in_run_order_, {}, time_of_row).begin(), in_run_order_.end());
}

double EventSchedule::time_of(std::uint64_t k) const {
  if (!clock_) return k < in_run_order_.size() ? values_[in_run_order_[k]] : span_.never();
  const auto tick = static_cast<double>(k);
  if (tick >= max_firings_) return span_.never();
  const double time = clock_->at(tick);
  return same_instant(time, span_.stop) ? span_.stop : time;
}

EventScheduler::EventScheduler(const std::vector<Event>& events, const ExprContext& view,
                               std::span<const double> parameters, TimeSpan span)
    : events_(events), span_(span) {
  entries_.reserve(events.size());
  for (std::size_t e = 0; e < events.size(); ++e) {
    entries_.push_back({EventSchedule(events[e], view, parameters, span)});
    if (events[e].guard) guarded_.push_back(e);
    if (!events[e].times.empty()) schedule(e);
  }
}

void EventScheduler::reinitialize(const ExprContext& view, std::span<const double> parameters) {
  triggers_.clear();
  clock_queue_.clear();
  for (std::size_t e = 0; e < entries_.size(); ++e) {
    if (events_[e].times.empty()) continue;
    entries_[e] = {EventSchedule(events_[e], view, parameters, span_)};
    schedule(e);
  }
}

void EventScheduler::schedule(std::size_t e) {
  entries_[e].next_time = entries_[e].schedule.time_of(entries_[e].fired);
  clock_queue_.push_back(e);
  std::ranges::push_heap(clock_queue_, std::bind_front(&EventScheduler::is_due_later, this));
}

void EventScheduler::begin(std::span<const double> signals) {
  for (const std::size_t e : guarded_) entries_[e].signal = events_[e].fires_at_start ? 0 : signals[e];
  begin_instant();
}

void EventScheduler::begin_instant() {
  for (const std::size_t e : guarded_) {
    Entry& entry = entries_[e];
    entry.at_zero = entry.signal == 0;
    entry.signal_on_breakpoints = entry.signal;
  }
}

void EventScheduler::note_signal(std::size_t e, double signal, bool by_sides) {
  Entry& entry = entries_[e];
  const bool turns_true = entry.signal == 0 && signal == 1;
  // A crossing counts on leaving a side. Going on from the zero, or being turned back from it, is not a second one.
  const bool leaves_side = !entry.at_zero && signal * entry.signal <= 0;
  if (events_[e].trigger == Event::Trigger::crosses ? leaves_side : turns_true) triggers_.push_back({e, 0, by_sides});
  entry.at_zero = signal == 0 || (entry.at_zero && by_sides);
  entry.signal = signal;
}

void EventScheduler::note_breakpoints(std::span<const double> signals) {
  for (const std::size_t e : guarded_) {
    Entry& entry = entries_[e];
    if (std::exchange(entry.signal_on_breakpoints, signals[e]) != signals[e]) note_signal(e, signals[e], false);
    // A condition that holds on the breakpoints has not turned false, wherever it was heading.
    if (events_[e].trigger == Event::Trigger::when && signals[e] == 1) entry.signal = 1;
  }
}

void EventScheduler::note_sides(std::span<const double> signals) {
  for (const std::size_t e : guarded_) note_signal(e, signals[e], true);
}

void EventScheduler::note_time(double time) {
  const auto has_come = [&](double moment) { return !span_.before(time, moment) || same_instant(time, moment); };
  for (due_.clear(); !clock_queue_.empty() && has_come(next_time()); clock_queue_.pop_back()) {
    due_.push_back(clock_queue_.front());
    std::ranges::pop_heap(clock_queue_, std::bind_front(&EventScheduler::is_due_later, this));
  }
  std::ranges::sort(due_);
  for (const std::size_t e : due_) {
    Entry& entry = entries_[e];
    do {
      triggers_.push_back({e, entry.schedule.row_of(entry.fired++)});
    } while (events_[e].has_rows && has_come(entry.schedule.time_of(entry.fired)));
    schedule(e);
  }
}

}  // namespace simrun::ode
