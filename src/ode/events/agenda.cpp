#include "ode/events/agenda.hpp"

#include <algorithm>
#include <utility>

namespace simrun {

Agenda::Agenda(const std::vector<Event>& events, TimeSpan span)
    : events_(events), span_(span), entries_(events.size()), next_time_(span.never()) {
  for (std::size_t e = 0; e < events.size(); ++e) {
    if (events[e].trigger == Event::Trigger::every) {
      const double first =
          events[e].offset == 0 ? span.start : Clock(span.start, span.direction() * events[e].offset).at(1);
      entries_[e].clock.emplace(first, span.direction() * events[e].period);
    }
    entries_[e].next_time = scheduled(e);
    next_time_ = span.earlier(next_time_, entries_[e].next_time);
  }
}

double Agenda::scheduled(std::size_t e) const {
  const Event& event = events_[e];
  const Entry& entry = entries_[e];
  if (!entry.clock) {
    const auto next = static_cast<std::size_t>(entry.fired);
    return next < event.times.size() ? event.times[next] : span_.never();
  }
  const bool over =
      entry.fired >= event.most_firings || (event.until && entry.fired > entry.clock->tick_at_or_before(*event.until));
  if (over) return span_.never();
  const double time = entry.clock->at(entry.fired);
  return same_instant(time, span_.stop) ? span_.stop : time;
}

void Agenda::begin(std::span<const double> signals) {
  for (std::size_t e = 0; e < entries_.size(); ++e) entries_[e].signal = signals[e];
  begin_instant();
}

void Agenda::begin_instant() {
  for (Entry& entry : entries_) {
    entry.at_zero = entry.signal == 0;
    entry.signal_on_joints = entry.signal;
  }
}

void Agenda::note_signals(std::span<const double> on_joints, std::span<const double> on_sides) {
  for (std::size_t e = 0; e < entries_.size(); ++e) {
    Entry& entry = entries_[e];
    const auto take = [&](double signal) {
      const bool turns_true = entry.signal == 0 && signal == 1;
      // A crossing counts on leaving a side. Going on from the zero, or being turned back from it, is not a second one.
      const bool leaves_side = !entry.at_zero && signal * entry.signal <= 0;
      entry.due = entry.due || (events_[e].trigger == Event::Trigger::crosses ? leaves_side : turns_true);
      entry.at_zero = entry.at_zero || signal == 0;
      entry.signal = signal;
    };
    if (std::exchange(entry.signal_on_joints, on_joints[e]) != on_joints[e]) take(on_joints[e]);
    // A condition that holds on the joints has not turned false, wherever it was heading.
    if (events_[e].trigger == Event::Trigger::when && on_joints[e] == 1) entry.signal = 1;
    take(on_sides[e]);
  }
}

void Agenda::note_time(double time) {
  const auto has_come = [&](double moment) { return !span_.before(time, moment) || same_instant(time, moment); };
  if (!has_come(next_time_)) return;
  next_time_ = span_.never();
  for (std::size_t e = 0; e < entries_.size(); ++e) {
    Entry& entry = entries_[e];
    if (has_come(entry.next_time)) {
      entry.due = true;
      ++entry.fired;
      entry.next_time = scheduled(e);
    }
    next_time_ = span_.earlier(next_time_, entry.next_time);
  }
}

std::optional<std::size_t> Agenda::take_due() {
  const auto first = std::ranges::find(entries_, true, &Entry::due);
  if (first == entries_.end()) return std::nullopt;
  first->due = false;
  return static_cast<std::size_t>(first - entries_.begin());
}

}  // namespace simrun
