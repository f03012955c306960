#include "integration.hpp"

#include <cmath>

#include "accumulator.hpp"
#include "event_iteration.hpp"
#include "stepper.hpp"

namespace reference {
namespace {

// Time is counted in ticks, each the shortest step.
constexpr std::int64_t ticks_per_grid = std::int64_t{1} << 28;
constexpr double ticks_per_second = double(ticks_per_grid) * grid_per_second;

std::vector<Measure> with_definitions(const Scenario& scenario) {
  std::vector<Measure> measures = scenario.measures;
  for (const auto& [name, expr] : scenario.definitions) measures.push_back({"final." + name, Statistic::final, expr});
  return measures;
}

class Integration {
 public:
  Integration(const Scenario& scenario, Perturbation perturbation)
      : scenario_(scenario),
        perturbation_(perturbation),
        system_(scenario, with_definitions(scenario), perturbation),
        stepper_(system_, perturbation),
        events_(scenario, system_, perturbation),
        has_delays_(scenario.contains([](Op op) { return op == Op::delay; })) {
    for (const Measure& measure : with_definitions(scenario))
      accumulators_.emplace_back(measure, scenario.start, perturbation);
    tied_since_.assign(system_.derivatives.size() + system_.guards.size() + system_.measures.size(), scenario.start);
  }

  Solution run(std::int64_t longest_step) {
    start();
    const std::int64_t last_tick = std::llround(scenario_.stop * ticks_per_second);
    std::int64_t step = longest_step;
    for (int attempts = 0; tick_ < last_tick && !events_.has_stopped(); ++attempts) {
      if (attempts > 30000 || short_steps_ > 600) throw Unsettled("too many switchings");
      if (!try_step(step))
        step /= 2;
      else if (step < longest_step && tick_ % (2 * step) == 0)
        step *= 2;
    }
    for (std::size_t i = 0; i < scenario_.states.size(); ++i)
      solution_.results["final." + scenario_.states[i].name] = {Quantity::state, now_.point.x[i]};
    events_.add_results(solution_.results);
    for (const Accumulator& accumulator : accumulators_)
      if (const auto result = accumulator.result()) solution_.results[accumulator.measure().name] = *result;
    return solution_;
  }

 private:
  void start() {
    tick_ = std::llround(scenario_.start * ticks_per_second);
    now_.point.t = scenario_.start;
    for (std::size_t i = 0; i < scenario_.states.size(); ++i) now_.point.x.at(i) = scenario_.states[i].initial;
    record(now_);
    system_.evaluate(now_);
    finish_instant(true);
  }

  bool try_step(std::int64_t step) {
    const double t = double(tick_ + step) / ticks_per_second;
    if (step == 1)
      stepper_.euler_step(now_, t, next_);
    else if (!stepper_.try_step(now_, t, middle_, next_))
      return false;
    tick_ += step;
    for (const double x : next_.point.x)
      if (!(std::abs(x) < 1000)) throw Unsettled("a solution that grows too large");
    if (step == 1) {
      cross_switches();
    } else {
      record(middle_);
      for (std::size_t i = 0; i < accumulators_.size(); ++i)
        accumulators_[i].add_step(now_.point.t, t, measured(now_, i), measured(middle_, i), measured(next_, i));
    }
    std::swap(now_, next_);
    finish_instant(step == 1);
    return true;
  }

  // Guards and measures see the switching instant itself, which lies within a step of one tick.
  void cross_switches() {
    ++short_steps_;
    const double t = next_.point.t;
    const Evaluation instant =
        system_.tape.evaluate_switching(next_.point, now_.values, next_.values, system_.measures_end);
    const auto grazes = [&](NodeRange range) {
      return perturbation_.direction == 0 && system_.tape.touches(now_.values, next_.values, range);
    };
    if (std::ranges::any_of(system_.guards, grazes)) throw Unsettled("a grazing contact");
    const auto is_tied = [&](NodeRange range) {
      return perturbation_.direction == 0 && system_.tape.jumps_onto_inexact_bound(now_.values, next_.values, range);
    };
    if (std::ranges::any_of(system_.guards, is_tied)) throw Unsettled("a tie that rounding decides");
    events_.read_guards(instant);
    events_.read_guards(next_.values);
    system_.check_passage(now_, instant, next_);
    if (events_.any_due() && !is_on_grid()) check_late_events();
    for (std::size_t i = 0; i < accumulators_.size(); ++i) {
      Accumulator& accumulator = accumulators_[i];
      const std::size_t root = system_.measures[i].root;
      if (!is_on_grid()) accumulator.add_instant(t, instant[root], Phase::only);
      const auto jumps_to = [&](const Evaluation& values) {
        return std::abs(values[root].value - now_.values[root].value) > 1e-4;
      };
      if (accumulator.is_integral() || (!jumps_to(instant) && !jumps_to(next_.values))) continue;
      const bool is_tied_to_event = events_.any_due() && !is_on_grid();
      if (is_tied_to_event || accumulator.measure().before || grazes(system_.measures[i])) doubted_.push_back(i);
    }
  }

  // An event on `t > 1` fires a tick late, when other guards and delays have already left that instant.
  void check_late_events() const {
    const auto leaves = [&](NodeRange guard) { return system_.tape.leaves_bound(now_.values, next_.values, guard); };
    const auto leaving = std::ranges::count_if(system_.guards, leaves);
    if (leaving > (has_delays_ ? 0 : 1)) throw Unsettled("events in no certain order");
  }

  // See `EventIteration::check_set`.
  void check_margins(const Evaluation& before_events) {
    for (std::size_t i = 0; i < accumulators_.size(); ++i) {
      const bool lands = system_.tape.lands_near_bound(before_events, now_.values, system_.measures[i]);
      if (lands && !accumulators_[i].is_integral()) doubted_.push_back(i);
    }
  }

  // Fires the events of the present instant, and shows it to the measures.
  void finish_instant(bool after_switch) {
    const double t = now_.point.t;
    events_.read_guards(now_.values);
    if (is_on_grid()) events_.read_clock(t);
    const bool fires = events_.any_due();
    Evaluation before_events;
    if (fires) {
      before_events = now_.values;
      record(now_);
      observe(Phase::before);
      events_.fire(now_, [this] { observe(Phase::between); });
      ++jumps_;
    }
    if (fires && !is_on_grid()) check_margins(before_events);
    if (fires || after_switch) system_.update_sliding(now_);
    // To a delay, a kink is a switch too.
    for (std::size_t i = 0; after_switch && t > scenario_.start && i < max_states; ++i)
      jumps_ += int(std::abs(now_.rate[i] - next_.rate[i]) > 1e-4);
    system_.check_sliding(now_);
    observe(fires ? Phase::after : Phase::only);
    record(now_);
    for (Accumulator& accumulator : accumulators_) {
      // An event on `t > 1` may or may not belong to the instant 1.
      if (!fires || is_on_grid() || accumulator.is_integral() || !accumulator.has_time_near(t, 1e-7)) continue;
      accumulator.doubt(std::rint(t * grid_per_second) / grid_per_second);
    }
    for (const std::size_t i : doubted_) accumulators_[i].doubt(t);
    doubted_.clear();
    if (perturbation_.direction == 0) check_ties(fires);
  }

  NodeValue measured(const Sample& sample, std::size_t i) {
    const NodeRange range = system_.measures[i];
    if (system_.is_tied_beside_surface(sample, range) || system_.bends_sign(sample, range))
      accumulators_[i].doubt(sample.point.t);
    if (!system_.straddles(sample, range)) return sample.values[range.root];
    const Measure& measure = accumulators_[i].measure();
    const bool is_friction = measure.statistic == Statistic::integral && measure.expr.op == Op::sign &&
                             measure.expr.args[0].op == Op::state && system_.is_mixture(sample, range);
    if (!is_friction) accumulators_[i].doubt(sample.point.t);
    return {std::lerp(sample.below[range.root].value, sample.above[range.root].value, sample.weight), 0, 0, true};
  }

  void observe(Phase phase) {
    solution_.has_exact_ties |= system_.tape.has_exact_tie(now_.values, system_.measures_end);
    for (std::size_t i = 0; i < accumulators_.size(); ++i) {
      accumulators_[i].add_instant(now_.point.t, now_.values[system_.measures[i].root], phase);
      measured(now_, i);
    }
  }

  // An inexact tie matters if it lasts, or if it falls on a time that the scenario names.
  void check_ties(bool fires) {
    const double t = now_.point.t;
    const bool is_marked = is_on_grid() && (fires || t == scenario_.stop);
    auto since = tied_since_.begin();
    const auto matters = [&](NodeRange range, bool at_once) {
      double& first = *since++;
      const bool is_tied = system_.tape.has_inexact_tie(now_.values, range);
      const bool hovers = range.begin >= system_.rates_end && t > scenario_.start &&
                          system_.tape.hovers(next_.values, now_.values, range);
      if (!is_tied && !hovers) first = t;
      return (is_tied && at_once) || t - first > 0.01 + std::cbrt(perturbation_.size);
    };
    for (const NodeRange range : system_.derivatives)
      if (matters(range, false)) throw Unsettled("a tie that rounding decides");
    for (std::size_t i = 0; i < system_.guards.size(); ++i)
      if (matters(system_.guards[i], is_marked || (fires && !events_.fired_at(i, t))))
        throw Unsettled("a tie that rounding decides");
    for (std::size_t i = 0; i < accumulators_.size(); ++i) {
      Accumulator& accumulator = accumulators_[i];
      const bool is_read = is_marked || events_.has_stopped() || accumulator.has_time_near(t, 0);
      if (matters(system_.measures[i], is_read && !accumulator.is_integral())) accumulator.doubt(t);
      // The tilt of the perturbed runs can hide a jump at the very end.
      if (t == scenario_.stop && accumulator.wants_time() &&
          system_.tape.has_inexact_tie(now_.values, system_.measures[i], true))
        accumulator.doubt(t);
    }
  }

  bool is_on_grid() const { return tick_ % ticks_per_grid == 0; }

  void record(const Sample& sample) {
    if (has_delays_) system_.history.add(sample.point, sample.rate, jumps_);
  }

  const Scenario& scenario_;
  Perturbation perturbation_;
  System system_;
  Stepper stepper_;
  EventIteration events_;
  bool has_delays_;
  std::vector<Accumulator> accumulators_;
  std::vector<std::size_t> doubted_;  // measures that jump at the present instant, in no certain order with its events
  std::vector<double> tied_since_;
  Sample now_;
  Sample middle_;
  Sample next_;  // between steps, the sample before `now_`
  std::int64_t tick_ = 0;
  int short_steps_ = 0;
  int jumps_ = 0;
  Solution solution_;
};

}  // namespace

Solution integrate(const Scenario& scenario, int steps_per_second, Perturbation perturbation) {
  return Integration(scenario, perturbation).run(ticks_per_grid * grid_per_second / steps_per_second);
}

}  // namespace reference
