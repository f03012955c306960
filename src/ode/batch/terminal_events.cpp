#include "ode/batch/terminal_events.hpp"

#include <algorithm>

#include "ode/batch/uneventful_steps.hpp"

namespace simrun::ode {

bool TerminalEvents::are_all_events_of(const System& system) {
  return std::ranges::all_of(system.events, [](const Event& event) {
    return event.guard && event.stops && event.resets.empty() && !event.after && !event.priority &&
           event.is_persistent && !event.fires_at_start;
  });
}

TerminalEvents::TerminalEvents(const HybridSystem& dynamics, TimeSpan span)
    : span_(span),
      parameters_(dynamics.system().graph->parameters()),
      time_(span.start),
      state_(dynamics.system().states.size()),
      mode_(dynamics, parameters_, span.direction(), time_, state_, *this),
      scheduler_(dynamics.system().events, mode_.compiled_mode(), parameters_, span),
      signals_(dynamics.system().events.size()),
      first_signal_(mode_.detector().size()),
      first_edge_(first_signal_ + signals_.size()) {}

Expr TerminalEvents::trace_keeps_branches(const AffineForm& time, std::span<const AffineForm> states,
                                          std::span<const Expr> slots) const {
  std::vector<AffineForm> branches;
  for (const Expr branch : slots.first(first_signal_)) branches.push_back(AffineForm::exactly(branch));
  const Exprs arguments = watched_arguments(mode_.compiled_mode());
  return stay_between(affine_forms_of(arguments, {std::span(&time, 1), states, branches}), slots.subspan(first_edge_),
                      time.centre.graph());
}

double TerminalEvents::error_bound(std::size_t /*i*/, double /*value*/) const {
  needs_tolerances_ = true;
  return 0;
}

void TerminalEvents::load(std::span<const double> parameters, double time, std::span<const double> state) {
  std::ranges::copy(parameters, parameters_.begin());
  time_ = time;
  std::ranges::copy(state, state_.begin());
  mode_.reinitialize();
  scheduler_.clear_triggers();
  needs_tolerances_ = false;
}

std::span<const double> TerminalEvents::read_instant() {
  scheduler_.note_breakpoints(mode_.signals_on_breakpoints());
  mode_.choose_sides();
  const std::span<const double> signals = mode_.signals();
  scheduler_.note_sides(signals);
  return signals;
}

bool TerminalEvents::begin(std::span<const double> parameters, std::span<const double> state, LaneView slots) {
  load(parameters, span_.start, state);
  mode_.read_all();
  std::span<const double> signals = mode_.signals();
  if (mode_.is_on_a_breakpoint()) {
    scheduler_.begin(signals);
    signals = read_instant();
  }
  slots.write(first_signal_, signals);
  ZeroCrossingDetector& detector = mode_.detector();
  slots.write(0, detector.path().branches);
  write_edges(mode_.compiled_mode(), detector.path().branches.data(), slots.from(first_edge_));
  return scheduler_.triggers().empty() && !needs_tolerances_ && !detector.forgives_any() &&
         std::ranges::equal(state, state_);
}

TerminalEvents::Verdict TerminalEvents::search(std::span<const double> parameters, const Interpolant& step,
                                               LaneView slots) {
  load(parameters, step.start_time, {step.start, step.size});
  ZeroCrossingDetector& detector = mode_.detector();
  slots.read(0, detector.path().branches);
  detector.path().step = &step;
  const std::optional<double> theta = detector.search(mode_.compiled_mode().watched(), 0, 1, crossings_);
  if (detector.is_overwhelmed() || needs_tolerances_) return Verdict::needs_solver;
  if (!theta) return Verdict::goes_on;

  const double found = step.time_at(*theta);
  const double time = mode_.time_of(crossings_, found);
  const auto is_inside = [&](double t) {
    return span_.before(step.start_time, t) && span_.before(t, step.end_time) && !same_instant(step.start_time, t) &&
           !same_instant(step.end_time, t);
  };
  if (!is_inside(found) || !is_inside(time) || step.is_near_time_resolution()) return Verdict::needs_solver;
  time_ = time;
  step.fill(*theta, state_.data());
  slots.read(first_signal_, signals_);
  scheduler_.begin(signals_);
  mode_.arrive(crossings_);
  read_instant();
  const std::vector<EventTrigger>& triggers = scheduler_.triggers();
  const auto is_first = [&](const EventTrigger& trigger) { return trigger.event == event(); };
  return !triggers.empty() && std::ranges::all_of(triggers, is_first) && !needs_tolerances_ ? Verdict::ends
                                                                                            : Verdict::needs_solver;
}

}  // namespace simrun::ode
