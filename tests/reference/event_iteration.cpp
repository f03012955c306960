#include "event_iteration.hpp"

#include <cmath>

namespace reference {
namespace {

long grid_index(double t) { return std::lround(t * grid_per_second); }

bool turns(const Event& event, double before, double now) {
  return event.trigger == Trigger::when ? before == 0 && now != 0 : before != 0 && now != before;
}

}  // namespace

EventIteration::EventIteration(const Scenario& scenario, System& system, Perturbation perturbation)
    : scenario_(scenario), system_(system), perturbation_(perturbation), records_(scenario.events.size()) {}

void EventIteration::read_guards(const Evaluation& values) {
  for (std::size_t i = 0; i < records_.size(); ++i) {
    Record& record = records_[i];
    const double now = values[system_.guards[i].root].value;
    record.is_due |= turns(scenario_.events[i], record.guard.value_or(now), now);
    record.guard = now;
  }
}

void EventIteration::read_clock(double t) {
  for (std::size_t i = 0; i < records_.size(); ++i) {
    const Event& event = scenario_.events[i];
    Record& record = records_[i];
    if (event.trigger == Trigger::at) record.is_due |= std::ranges::count(event.times, t) > 0;
    if (event.trigger != Trigger::every || record.count == event.count || t > event.until.value_or(t)) continue;
    record.is_due |= grid_index(t) == grid_index(scenario_.start + event.offset + record.count * event.period);
  }
}

bool EventIteration::any_due() const { return std::ranges::any_of(records_, &Record::is_due); }

void EventIteration::check_separation(const Sample& sample) const {
  const double t = sample.point.t;
  for (std::size_t i = 0; i < records_.size(); ++i) {
    if (!records_[i].is_due) continue;
    if (t - records_[i].last.value_or(t - 1) < 1e-3) throw Unsettled("a pile-up of events");
    // `t > 1` turns just after an event at 1. Taken as one instant, the two could fire in the other order.
    const bool follows_at_once = perturbation_.direction == 0 && t - last_instant_.value_or(t - 1) < 1e-7;
    if (follows_at_once && (last_firings_ > 1 || system_.tape.depends_on_time(system_.guards[i])))
      throw Unsettled("events in no certain order");
  }
}

// With x rising from exactly 0, `x > 0` fires "at once", which may be before or after the other events of the instant.
void EventIteration::check_departures(const Sample& sample) const {
  if (perturbation_.direction != 0) return;
  const Evaluation ahead = system_.look_ahead(sample);
  for (std::size_t i = 0; i < records_.size(); ++i) {
    const NodeRange guard = system_.guards[i];
    if (turns(scenario_.events[i], sample.values[guard.root].value, ahead[guard.root].value) &&
        system_.tape.leaves_bound(sample.values, ahead, guard))
      throw Unsettled("events in no certain order");
  }
}

void EventIteration::apply(std::size_t event, Sample& sample) {
  for (std::size_t m = 0; m < system_.sets[event].size(); ++m) {
    const std::vector<NodeRange>& map = system_.sets[event][m];
    system_.evaluate_up_to(sample, map.back().root + 1);
    for (const NodeRange range : map) {
      // A set reads the state exactly on the bound that fired it, which the reference has passed.
      if (perturbation_.direction == 0 &&
          (system_.tape.has_inexact_tie(sample.values, range) || system_.tape.is_near_bound(sample.values, range)))
        throw Unsettled("a tie that rounding decides");
      if (system_.straddles(sample, range)) throw Unsettled("a switch on a surface of sliding");
    }
    for (std::size_t k = 0; k < map.size(); ++k)
      system_.assign(sample, scenario_.state_index(scenario_.events[event].sets[m][k].name),
                     sample.values[map[k].root]);
  }
  system_.evaluate(sample);
}

void EventIteration::check_set(std::size_t event, const Sample& before, const Sample& after) const {
  if (perturbation_.direction != 0 || system_.sets[event].empty()) return;
  const auto is_speed = [&](const NamedExpr& assignment) {
    return std::ranges::any_of(scenario_.states, [&](const State& state) {
      return state.derivative.op == Op::state && state.derivative.name == assignment.name;
    });
  };
  const bool sets_speed = std::ranges::any_of(scenario_.events[event].sets,
                                              [&](const auto& map) { return std::ranges::any_of(map, is_speed); });
  // After a dead stop, the sign of a speed that is 0 to rounding decides between endless rebounds and passing through.
  if (system_.tape.stops_dead({before.values, system_.look_ahead(before)}, {after.values, system_.look_ahead(after)},
                              system_.guards[event], sets_speed))
    throw Unsettled("a pile-up of events");
  // An event is located up to a tick late, so a set that lands on a bound seems to miss it by that much.
  const auto lands = [&](NodeRange guard) { return system_.tape.lands_near_bound(before.values, after.values, guard); };
  if (std::ranges::any_of(system_.guards, lands)) throw Unsettled("a tie that rounding decides");
  // So does an expression that an earlier event has stopped on 0, and taking it off is then no crossing.
  for (std::size_t i = 0; i < records_.size(); ++i) {
    const NodeRange guard = system_.guards[i];
    if (scenario_.events[i].trigger == Trigger::crosses && !records_[i].is_due && !fired_at(i, after.point.t) &&
        system_.tape.is_near_bound(before.values, guard) &&
        before.values[guard.root].value != after.values[guard.root].value)
      throw Unsettled("a tie that rounding decides");
  }
}

void EventIteration::fire(Sample& sample, const std::function<void()>& between) {
  check_separation(sample);
  const std::vector<Record> at_first = records_;
  const double t = sample.point.t;
  // A state that has only just left an exact value is past it by the length of a step, which is no margin.
  for (std::size_t i = 0; i < max_states; ++i)
    if (sample.point.uncertainty[i] > 0)
      sample.point.uncertainty[i] = std::max(perturbation_.size, 1e-9 * std::abs(sample.rate[i]));
  last_instant_ = t;
  for (last_firings_ = 0; any_due(); ++last_firings_) {
    if (last_firings_ > 200) throw Unsettled("a pile-up of events");
    if (last_firings_ > 0) between();
    check_departures(sample);
    const auto i = std::size_t(std::ranges::find_if(records_, &Record::is_due) - records_.begin());
    Record& record = records_[i];
    // The event is located just past its bound, so a set onto that bound would look like a second crossing.
    const bool is_near_bound = at_first[i].is_due || scenario_.events[i].trigger == Trigger::crosses;
    if (is_near_bound && t - record.last.value_or(t - 1) < 1e-7) throw Unsettled("an event that sets itself off");
    record = {record.guard, false, record.count + 1, record.first.value_or(t), t};
    has_stopped_ |= scenario_.events[i].stops;
    const Sample before = sample;
    apply(i, sample);
    check_set(i, before, sample);
    read_guards(sample.values);
  }
  if (has_stopped_) check_departures(sample);
}

void EventIteration::add_results(Results& results) const {
  for (std::size_t i = 0; i < records_.size(); ++i) {
    const std::string& name = scenario_.events[i].name;
    results[name + ".count"] = {Quantity::count, records_[i].count};
    results[name + ".first"] = {Quantity::event_time, records_[i].first};
    results[name + ".last"] = {Quantity::event_time, records_[i].last};
  }
}

}  // namespace reference
