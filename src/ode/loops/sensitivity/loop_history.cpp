#include "ode/loops/sensitivity/loop_history.hpp"

#include <numeric>

#include "core/sorted_set.hpp"
#include "ode/loops/sensitivity/point_linearizer.hpp"

namespace simrun::ode::sensitivity {
namespace {

class InstantRecorder final : public ChangeObserver {
 public:
  InstantRecorder(const LoopLinearization& linearization, const StepperSetup& small, RangeEvents& events, LoopRhs& rhs,
                  std::vector<LoopProbe>& probes, double blur, LoopHistory& history)
      : linearization_(linearization),
        system_(rhs.system()),
        events_(events),
        code_(events.code()),
        rhs_(rhs),
        points_(linearization, small, events),
        probes_(probes),
        blur_(blur),
        history_(history),
        firings_(system_.event_count()),
        misses_(probes.size(), infinity) {
    const auto lock = small.system.graph->lock();
    for (std::size_t p = 0; p < probes.size(); ++p) {
      if (probes[p].factor == 0 || !(probes[p].is_integral || probes[p].extreme)) continue;
      for (const std::uint32_t i : variables_read(tape_of(subject_of(probes[p])), state_buffer))
        probes_reading_.emplace(linearization.system.elements[i], p);
    }
  }

  /// The present one. Those that are only roundings apart are the same.
  LoopInstant& instant() {
    const TimeSpan& span = history_.span;
    const double gap = 1e-12 * (std::abs(now()) + span.stop - span.start);
    std::vector<LoopInstant>& all = history_.instants;
    if (now() - all.back().time <= gap) return all.back();
    causes_.clear();
    rate_causes_.clear();
    grazing_states_.clear();
    return all.emplace_back(LoopInstant{span.stop - now() <= gap ? span.stop : now(), all.back().signal_mode});
  }

  void finish() {
    if (!events_.stop_reason().empty()) {
      history_.span.stop = instant().time;
      for (std::size_t p = 0; p < probes_.size(); ++p) end_early(p);
    }
    for (LoopProbe& probe : probes_) {
      if (probe.events != nullptr) probe.of_scalars = {{time_of_firing(probe), 1}};
    }
  }

 private:
  using Place = LoopInstant::Place;
  using Linear = PointLinearizer::Linear;
  /// A tau, and when it was noted.
  struct Cause {
    auto operator<=>(const Cause&) const = default;

    std::uint64_t serial = 0;
    std::uint32_t scalar = 0;
  };
  using Causes = std::unordered_map<std::uint32_t, Cause>;

  double now() { return events_.state().now(); }
  std::uint32_t slot_of_switch(std::uint32_t number) const { return static_cast<std::uint32_t>(system_.size + number); }
  double branch(std::size_t number) { return rhs_.tables()[system_.branch_start + number]; }
  Expr subject_of(const LoopProbe& probe) const {
    return (probe.is_integral ? linearization_.integrands : linearization_.values)[probe.subject];
  }

  void update(Place target, bool adds, std::span<const LoopInstant::Term> terms) {
    constexpr std::size_t max_terms = std::size_t{1} << 26U;
    LoopInstant& own = instant();
    for (const LoopInstant::Term& term : terms) {
      if (term.factor != 0 && (term.source.space != Place::scalar || term.source.index != 0)) own.terms.push_back(term);
    }
    if (adds && own.terms.size() == (own.updates.empty() ? 0 : own.updates.back().end_term)) return;
    own.updates.push_back({target, adds, static_cast<std::uint32_t>(own.terms.size())});
    term_count_ += terms.size();
    if (term_count_ > max_terms) throw NotDifferentiable("the loops' instants would fill over 2 GiB");
  }

  /// The change of something that is read at the moving time `cause`.
  std::uint32_t add_scalar(Linear linear, std::uint32_t cause) {
    if (cause != 0 && linear.rate != 0) linear.terms.push_back({{Place::scalar, cause}, linear.rate});
    if (linear.terms.empty()) return 0;
    const auto scalar = static_cast<std::uint32_t>(history_.scalar_count++);
    update({Place::scalar, scalar}, false, linear.terms);
    return scalar;
  }

  /// The latest among the slots that a function reads.
  Cause latest_cause(const Causes& causes, const PointFunctions& functions, std::size_t address) const {
    const LoopPoint point = functions.find(address);
    Cause latest;
    for (const Access& input : functions[point.function].inputs) {
      const std::optional<std::size_t> slot = slot_of(system_, input, point.at);
      if (const auto found = slot ? causes.find(static_cast<std::uint32_t>(*slot)) : causes.end();
          found != causes.end())
        latest = std::max(latest, found->second);
    }
    return latest;
  }

  void on_start() override {
    for (std::uint32_t number = 0; number < system_.switch_count; ++number)
      instant().changes.push_back({slot_of_switch(number), 0, branch(number)});
  }

  /// For a state that comes to 0 with next to no speed, as a tank does that drains by a root. The time of that is 0/0.
  void note_grazing(std::uint32_t number) {
    const RangeSwitches::Normal normal = events_.switches().normal(number);
    if (normal.size() != 1 || normal.contains(0)) return;
    const auto i = static_cast<std::uint32_t>(normal.begin()->first - 1);
    const double tolerance = events_.method().absolute_tolerance(i);
    const double travel = std::abs(events_.sliding().derivative(i)) * (history_.span.stop - history_.span.start);
    if (std::abs(events_.state()[i]) <= 1e3 * tolerance && travel <= 1e-2 * std::min(tolerance / default_atol, 1.0))
      grazing_states_.push_back(i);
  }

  /// A switch leaves a breakpoint because of whatever has just put it there, or has changed how its states move.
  void on_crossing(std::uint32_t number, bool was_on) override {
    instant();
    if (!was_on) note_grazing(number);
    Linear linear = was_on ? Linear{} : points_.at(code_.arguments, number);
    Cause& cause = causes_[slot_of_switch(number)];
    if (linear.rate == 0) {
      cause = {++serial_, std::max(cause, latest_cause(rate_causes_, code_.arguments, number)).scalar};
      return;
    }
    for (LoopInstant::Term& term : linear.terms) term.factor /= -linear.rate;
    cause = {++serial_, add_scalar(linear, 0)};
  }

  void before_branch(std::uint32_t number) override {
    const std::uint32_t slot = slot_of_switch(number);
    instant().changes.push_back({slot, branch(number), 0});
    if (!grazing_states_.empty() && !events_.switches().declaration(number).steers) {
      const std::vector<std::uint32_t> states = events_.switches().states_of(number);
      if (std::ranges::find_first_of(states, grazing_states_) != states.end())
        on_obstacle("a trigger reads a state that comes to 0 along a tangent");
    }
    Cause& own = causes_[slot];
    cause_ = std::max(own, latest_cause(causes_, code_.arguments, number)).scalar;
    own = {++serial_, cause_};
    before_change({&slot, 1});
  }

  void after_branch(std::uint32_t number) override {
    instant().changes.back().after = branch(number);
    after_change();
  }

  void on_snap(std::uint32_t state) override { instant().changes.push_back({state, 0, events_.state()[state]}); }

  Linear time_on_clock(std::size_t event, std::size_t tick) {
    const LoopSystem::EventRange& range = system_.range_of(event);
    const auto time = [&](std::size_t k) {
      if (range.time_count == 0) return points_.of(range.shared.times[k]);
      return points_.at(actions_of(event).times, (event - range.members.start) * range.time_count + k);
    };
    if (range.shared.trigger == Event::Trigger::at) return time(tick);
    Linear linear = time(Event::offset);
    for (const LoopInstant::Term& term : time(Event::period).terms)
      linear.terms.push_back({term.source, term.factor * static_cast<double>(tick)});
    return linear;
  }

  const CompiledRanges::Actions& actions_of(std::size_t event) const {
    return code_.actions[static_cast<std::size_t>(&system_.range_of(event) - system_.events.data())];
  }

  void on_trigger(std::size_t event, std::uint64_t serial, Tick tick) override {
    instant();
    std::uint32_t cause =
        tick ? add_scalar(time_on_clock(event, *tick), 0) : latest_cause(causes_, code_.conditions, event).scalar;
    if (const LoopSystem::EventRange& range = system_.range_of(event); !range.delays.empty()) {
      Linear delay = points_.at(actions_of(event).delays, event - range.members.start);
      delay.rate += 1;
      cause = add_scalar(delay, cause);
    }
    if (cause != 0) actions_[serial] = cause;
  }

  void on_firing(std::size_t event, std::uint64_t serial) override {
    instant();
    const auto action = actions_.extract(serial);
    firings_[event][1] = firing_cause_ = action ? action.mapped() : 0;
    if (events_.records()[event].count == 1) firings_[event][0] = firing_cause_;
    if (system_.range_of(event).shared.stops && !stop_cause_) stop_cause_ = firing_cause_;
  }

  void before_reset(std::span<const NewValue> values) override {
    cause_ = firing_cause_;
    std::vector<std::uint32_t> states;
    for (const NewValue& each : values) {
      states.push_back(each.state);
      new_values_[each.state] = each.function != nullptr ? add_scalar(points_.at(*each.function, each.at), cause_) : 0;
    }
    before_change(states);
  }

  void after_reset(std::span<const NewValue> values) override {
    for (const NewValue& each : values) {
      instant().changes.push_back({each.state, 0, each.value});
      causes_[each.state] = {++serial_, cause_};
    }
    after_change();
  }

  void on_obstacle(const char* reason) override { throw NotDifferentiable(reason); }

  std::vector<double> rates_of_affected() {
    std::vector<double> rates(affected_.size());
    if (affected_.size() < system_.size) {
      for (std::size_t k = 0; k < rates.size(); ++k) rates[k] = events_.sliding().derivative(affected_[k]);
    } else {
      rhs_.derivative(now(), events_.state().whole(), rates.data());
    }
    return rates;
  }

  void before_change(std::span<const std::uint32_t> slots) {
    affected_.clear();
    for (const std::uint32_t slot : slots) {
      if (slot < system_.size) affected_.push_back(slot);
      std::ranges::copy(code_.derivative_readers.of(slot), std::back_inserter(affected_));
    }
    sort_and_drop_repeats(affected_);
    if (std::ranges::any_of(slots, [&](std::uint32_t slot) { return bool{code_.is_summed[slot]}; })) {
      affected_.resize(system_.size);
      std::iota(affected_.begin(), affected_.end(), 0);
    }
    rates_ = rates_of_affected();
    touched_.clear();
    for (const std::uint32_t i : affected_) {
      for (auto [each, end] = probes_reading_.equal_range(i); each != end; ++each) touched_[each->second] = 0;
    }
    for (auto& [p, value] : touched_) value = read_probe(p);
  }

  void after_change() {
    const std::vector<double> rates = rates_of_affected();
    const Place tau{Place::scalar, cause_};
    for (std::size_t k = 0; k < affected_.size(); ++k) {
      const Place state{Place::state, affected_[k]};
      if (const auto reset = new_values_.find(state.index); reset != new_values_.end()) {
        update(state, false,
               std::array{LoopInstant::Term{{Place::scalar, reset->second}, 1}, LoopInstant::Term{tau, -rates[k]}});
      } else {
        update(state, true, std::array{LoopInstant::Term{tau, rates_[k] - rates[k]}});
      }
      if (rates[k] != rates_[k]) rate_causes_[state.index] = {++serial_, cause_};
    }
    for (const auto& [p, before] : touched_) {
      const double jump = before - read_probe(p);
      LoopProbe& probe = probes_[p];
      if (probe.is_integral && jump != 0 && probe.from < now() && now() < probe.to)
        probe.of_scalars.emplace_back(cause_, probe.factor * jump);
    }
    new_values_.clear();
  }

  /// Gives the integrand. An extreme takes the present for its own, if no other comes as near to its value.
  double read_probe(std::size_t p) {
    LoopProbe& probe = probes_[p];
    if (probe.is_integral) return new_values_.empty() ? 0 : points_.of(subject_of(probe)).value;
    if (std::abs(now() - probe.to) > blur_) return 0;
    const Linear subject = points_.of(subject_of(probe));
    const double miss = std::abs(subject.value - probe.extreme.value_or(0));
    if (!(miss < misses_[p])) return 0;
    misses_[p] = miss;
    probe.factor = 0;
    probe.of_scalars = {{add_scalar(subject, cause_), 1}};
    return 0;
  }

  void end_early(std::size_t p) {
    LoopProbe& probe = probes_[p];
    const double end = history_.span.stop;
    if (probe.factor == 0 || probe.to < end - (probe.extreme ? blur_ : 0)) return;
    const Linear subject = points_.of(subject_of(probe));
    probe.to = end;
    if (probe.is_integral) {
      probe.of_scalars.emplace_back(stop_cause_.value_or(0), probe.factor * (subject.value - probe.mean));
    } else {
      probe.of_scalars = {{add_scalar(subject, stop_cause_.value_or(0)), std::exchange(probe.factor, 0)}};
    }
  }

  std::uint32_t time_of_firing(const LoopProbe& probe) const {
    std::uint32_t scalar = 0;
    double best = infinity;
    for (const auto& [first, count] : probe.events->events) {
      for (std::size_t e = first; e < first + count; ++e) {
        const double rank = probe.is_last ? -events_.records()[e].last : events_.records()[e].first;
        if (!(rank < best)) continue;
        best = rank;
        scalar = firings_[e][probe.is_last ? 1 : 0];
      }
    }
    return scalar;
  }

  const LoopLinearization& linearization_;
  const LoopSystem& system_;
  RangeEvents& events_;
  const CompiledRanges& code_;
  LoopRhs& rhs_;
  PointLinearizer points_;
  std::vector<LoopProbe>& probes_;
  double blur_;
  LoopHistory& history_;
  std::size_t term_count_ = 0;
  std::unordered_multimap<std::uint32_t, std::size_t> probes_reading_;  ///< the integrals and extremes, by state
  std::unordered_map<std::uint64_t, std::uint32_t> actions_;            ///< the tau of each that waits
  std::vector<std::array<std::uint32_t, 2>> firings_;                   ///< that of each event's first, and last
  std::vector<double> misses_;                                          ///< of the extremes
  std::optional<std::uint32_t> stop_cause_;

  // Of the present instant: why each slot has changed, and why each state's derivative has.
  Causes causes_;
  Causes rate_causes_;
  std::vector<std::uint32_t> grazing_states_;
  std::uint64_t serial_ = 0;
  std::uint32_t firing_cause_ = 0;

  // Of the present change.
  std::uint32_t cause_ = 0;
  std::vector<std::uint32_t> affected_;
  std::vector<double> rates_;
  std::map<std::uint32_t, std::uint32_t> new_values_;  ///< the scalar of each state that is set
  std::map<std::size_t, double> touched_;              ///< probes, with their integrands before
};

}  // namespace

/// The next end of one of the run's steps, since each peak is at one. An end that is only roundings away is passed.
double LoopHistory::step_limit(double time) const {
  const auto next = std::ranges::upper_bound(step_ends, time + 1e-12 * (std::abs(time) + span.stop - span.start));
  return next != step_ends.end() ? *next : infinity;
}

LoopHistory record_history(const LoopLinearization& linearization, const StepperSetup& small,
                           std::vector<SignalMode> modes, std::vector<double> step_ends, std::vector<LoopProbe>& probes,
                           double blur, const std::function<void()>& poll) {
  if (modes.size() > 1 && modes[1].time == modes[0].time) modes.erase(modes.begin());
  LoopHistory history{small.span, std::move(modes), std::move(step_ends)};
  const std::vector<SignalMode>& signals = history.signal_modes;
  for (std::size_t m = 0; m < (linearization.system.has_range_events ? 1 : signals.size()); ++m)
    history.instants.push_back({signals[m].time, m});
  if (!linearization.system.has_range_events) return history;

  std::vector<double> branches = signals.front().branches;
  StepperSetup setup = small;
  setup.branches = branches.data();
  FiringObserver nobody;
  LoopIntegrator integrator(linearization.system, small.settings, small.parameters, &nobody);
  integrator.make_stepper(setup);
  RangeEvents& events = *integrator.events();
  InstantRecorder recorder(linearization, setup, events, integrator.rhs(), probes, blur, history);
  events.record_with(recorder);
  try {
    for (std::size_t m = 0; m < signals.size(); ++m) {
      std::ranges::copy(signals[m].branches, branches.begin());
      recorder.instant().signal_mode = m;
      events.start(signals[m].time);
      const double limit = m + 1 < signals.size() ? signals[m + 1].time : small.span.stop;
      for (; events.state().now() < limit; poll())
        events.end_segment(events.prepare_segment(std::min(limit, history.step_limit(events.state().now())), true));
    }
    events.start(small.span.stop);
  } catch (const StoppedByEvent&) {
    if (recorder.instant().time == small.span.start) throw NotDifferentiable("the run ends as it starts");
  }
  recorder.finish();
  return history;
}

}  // namespace simrun::ode::sensitivity
