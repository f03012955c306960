#include "ode/monitors/defect_monitor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "ode/events/compiled_mode.hpp"
#include "ode/methods.hpp"

namespace simrun::ode {
namespace {

constexpr std::array<double, 4> samples{0.07, 0.36, 0.62, 0.93};
/// The half width of a sample, as a fraction of its span.
constexpr double sample_radius = 1e-4;

/// An interval evaluator gives its first result, so there is always one more than is needed.
Program compile(Exprs roots, Graph& graph) {
  roots.push_back(graph.constant(0));
  return Program(in_order(roots));
}

const Program& derivatives_as_written(const System& system, const ExprContext& view) {
  return view.cache.get({&samples, 0}, [&] {
    Exprs roots;
    for (const System::State& state : system.states) roots.push_back(state.derivative);
    return compile(roots, *system.graph);
  });
}

bool fires_on_guard(const Event& event) { return event.guard && !event.after; }

const Program& triggers_as_written(const System& system, const ExprContext& view) {
  return view.cache.get({&samples, 1}, [&] {
    Exprs signals = event_signals(system);
    for (std::size_t e = 0; e < signals.size(); ++e) {
      if (!fires_on_guard(system.events[e])) signals[e] = system.graph->constant(0);
    }
    return compile(signals, *system.graph);
  });
}

Interval widened(Interval range, double margin) { return {range.low - margin, range.high + margin}; }

}  // namespace

DefectMonitor::DefectMonitor(const System& system, const ExprContext& view, const IntegratorSettings& settings,
                             double start, std::span<const double> parameters, SolverObserver& next)
    : system_(system),
      settings_(settings),
      next_(next),
      start_(start),
      derivatives_(derivatives_as_written(system, view), parameters),
      triggers_(triggers_as_written(system, view), parameters),
      state_(system.states.size()),
      peaks_(state_.size()),
      box_(state_.size()),
      certain_signals_(system.events.size(), not_a_number) {}

void DefectMonitor::report(double time, const std::string& what) {
  if (std::exchange(has_reported_, true)) return;
  next_.on_warning("defect", fmt::format("at t = {} the solution does not satisfy the model as it is written: {}",
                                         rounded_text(time), what));
}

/// A state that only events change is exact, so that a test such as mode == 1 is certain.
double DefectMonitor::margin(const StateView& at, std::size_t i, double value) const {
  return system_.states[i].derivative.is(0)
             ? 0
             : at.accuracy->error_bound(i, value) + 1e-10 * std::max(std::abs(value), peaks_[i]);
}

/// A fixed step has no tolerance. Its stages are weighed from all over the step, so there the box is the step's.
void DefectMonitor::check_derivatives(const StepSegment& span, double from, double to) {
  const Interpolant& step = span.source->interpolant();
  const bool is_fixed = settings_.method->kind == Method::Kind::fixed_step;
  const double first = is_fixed ? 0 : from;
  const double last = is_fixed ? 1 : to;
  for (std::size_t i = 0; i < box_.size(); ++i) {
    const Interval range = step.bounds(i, first, last);
    box_[i] = widened(range, margin(span.first, i, range.low) + (is_fixed ? range.width() : 0));
  }
  const auto [early, late] = std::minmax({step.time_at(first), step.time_at(last)});
  const Interval times = widened({early, late}, 4 * step.time_noise(1) + (is_fixed ? late - early : 0));
  derivatives_({&times, box_.data(), nullptr, nullptr});
  for (std::size_t i = 0; i < box_.size(); ++i) {
    Interval allowed = derivatives_.result(i).range;
    if (system_.states[i].nonnegative && box_[i].low <= 0) allowed.high = std::max(allowed.high, 0.0);
    const double slope = (step.at(i, to) - step.at(i, from)) / ((to - from) * step.length());
    const double by_error = margin(span.first, i, step.at(i, to)) + 4 * step.noise(i, to) / (to - from);
    allowed = widened(allowed, by_error / std::abs(step.length()) + (is_fixed ? allowed.width() : 0));
    if (slope < allowed.low || slope > allowed.high) {
      report(step.time_at(from), fmt::format("{} changes at {}, where its derivative is {}", system_.states[i].name,
                                             rounded_text(slope), rounded_text((allowed.low + allowed.high) / 2)));
    }
  }
}

void DefectMonitor::enclose_triggers(const StateView& at, double step_length) {
  for (std::size_t i = 0; i < box_.size(); ++i)
    box_[i] = widened({at.state[i], at.state[i]}, margin(at, i, at.state[i]));
  const Interval time = widened({at.time, at.time}, 64 * epsilon * std::abs(at.time) + 1e-9 * step_length);
  triggers_({&time, box_.data(), nullptr, nullptr});
}

void DefectMonitor::check_triggers(const StepSegment& span, double u) {
  const Interpolant& step = span.source->interpolant();
  step.fill(u, state_.data());
  enclose_triggers(span.first.moved_to(step.time_at(u), state_.data()), last_step_);
  for (std::size_t e = 0; e < certain_signals_.size(); ++e) {
    const Interval signal = triggers_.result(e).range;
    if (signal.width() != 0) continue;
    const double before = std::exchange(certain_signals_[e], signal.low);
    const bool has_turned =
        system_.events[e].trigger == Event::Trigger::when ? before == 0 && signal.low == 1 : before * signal.low < 0;
    if (has_turned) report(step.time_at(u), "the event " + quote(system_.events[e].name) + " should have fired");
  }
}

void DefectMonitor::on_span(const StepSegment& span) {
  last_step_ = std::abs(span.source->last_step().length());
  for (std::size_t i = 0; i < peaks_.size(); ++i)
    peaks_[i] = std::max({peaks_[i], std::abs(span.first.state[i]), std::abs(span.source->last_step().end[i])});
  const double width = span.to - span.from;
  if (!has_reported_ && !span.is_extrapolated && width > 1e-6) {
    const bool checks_triggers = settings_.locate_events && !system_.events.empty();
    if (settings_.method->kind == Method::Kind::fixed_step) check_derivatives(span, span.from, span.to);
    for (const double sample : samples) {
      const double u = span.from + sample * width;
      if (settings_.method->kind != Method::Kind::fixed_step)
        check_derivatives(span, u - sample_radius * width, u + sample_radius * width);
      if (checks_triggers) check_triggers(span, u);
    }
    if (checks_triggers) check_triggers(span, span.to - sample_radius * width);
  }
  next_.on_span(span);
}

void DefectMonitor::on_instant(const StateView& before, const std::vector<Crossing>& crossings) {
  is_first_firing_ = true;
  next_.on_instant(before, crossings);
}

/// Only an instant's first firing is judged, as an event stays due though those before it undo its trigger.
void DefectMonitor::on_firing(const EventOccurrence& firing) {
  const Event& event = system_.events[firing.event];
  certain_signals_[firing.event] = not_a_number;
  if (std::exchange(is_first_firing_, false) && fires_on_guard(event) && !firing.at_limit && settings_.locate_events &&
      !system_.has_delays()) {
    enclose_triggers(firing.before, last_step_);
    const Interval signal = triggers_.result(firing.event).range;
    if (event.trigger == Event::Trigger::when ? signal.high == 0 : !signal.contains(0.0))
      report(firing.before.time, "the event " + quote(event.name) + " fired without cause");
  }
  next_.on_firing(firing);
}

}  // namespace simrun::ode
