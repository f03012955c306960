#include "observe/measure_accumulator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/stop_check.hpp"
#include "core/text.hpp"
#include "expr/graph/math.hpp"

namespace simrun::observe {
namespace {

struct SubjectCode {
  SubjectCode(const Measure& measure, Expr subject, const CodeCache& cache)
      : code(measure.kind == Measure::Kind::final_value ? subject : switches.freeze({&subject, 1}, &cache).front()) {}

  ZeroCrossingSet switches;
  GuardKernel code;
};

}  // namespace

Expr Measure::subject_in(const ExprContext& view) const {
  const Expr accumulated = kind == Kind::rms ? subject * subject : subject;
  if (is_of_condition()) return with_two_sided_comparisons(view.conditions({&accumulated, 1}).front());
  return view.values({&accumulated, 1}).front();
}

MeasureAccumulator::CompiledSubject::CompiledSubject(const ExprContext& context, const ZeroCrossingSet& switches,
                                                     const GuardKernel& code, std::size_t state_count,
                                                     std::span<const double> parameters)
    : view(context),
      detector(switches, state_count, parameters),
      curve(code, parameters, detector.path()),
      all_switches(switches.size()),
      arguments(switches.size()) {
  std::iota(all_switches.begin(), all_switches.end(), 0);
  reads_time =
      code.reads_time || std::ranges::any_of(all_switches, [&](std::size_t i) { return switches[i].code.reads_time; });
}

MeasureAccumulator::MeasureAccumulator(const Setup& setup)
    : measure_(setup.measure),
      span_(setup.span),
      from_(measure_.from.value_or(span_.start)),
      to_(measure_.to.value_or(span_.never())),
      parameters_(setup.parameters),
      state_(setup.state_count) {}

void MeasureAccumulator::reinitialize() {
  for (const auto& [view, subject] : subjects_) {
    subject->detector.reinitialize();
    subject->curve.reload_parameters();
    if (subject->unfrozen) subject->unfrozen->reload_parameters();
  }
  moment_ = {};
  step_ = nullptr;
  effort_ = {};
  time_without_value_ = not_a_number;
  over_ = has_stalled_ = false;
  hint_ = StepHint::none;
}

double MeasureAccumulator::next_fixed_time(double now) const {
  if (lane_slot_count(measure_) == 0 || !is_open_at(now)) return next_time_of_interest();
  return to_;
}

MeasureAccumulator::CompiledSubject& MeasureAccumulator::subject_for(const StateView& snapshot) {
  const ExprContext& view = *snapshot.view;
  std::unique_ptr<CompiledSubject>& subject = subjects_[&view];
  if (!subject) {
    const SubjectCode& code =
        view.cache.get({&measure_, 0}, [&] { return SubjectCode(measure_, measure_.subject_in(view), view.cache); });
    subject = std::make_unique<CompiledSubject>(view, code.switches, code.code, state_.size(), parameters_);
  }
  subject->detector.path().accuracy = snapshot.accuracy;
  curve_ = &subject->curve;
  return *subject;
}

double MeasureAccumulator::value_at(const StateView& snapshot) {
  CompiledSubject& subject = subject_for(snapshot);
  step_ = nullptr;
  point_ = snapshot.state;
  subject.detector.read_branches(snapshot.time, snapshot.state);
  const double value = subject.curve.at(snapshot.time, snapshot.state);
  if (!std::isfinite(value)) note_no_value(snapshot.time);
  return value;
}

void MeasureAccumulator::keep_moment(double time) {
  moment_.time = time;
  if (!measure_.keeps_moment) return;
  moment_.state.resize(state_.size());
  if (step_ != nullptr) step_->fill(step_->fraction_at(time), moment_.state.data());
  if (step_ == nullptr) std::copy_n(point_, state_.size(), moment_.state.begin());
}

double MeasureAccumulator::rounding_at(double time) {
  return step_ != nullptr ? curve_->noise(step_->fraction_at(time)) : 0;
}

void MeasureAccumulator::note_no_value(double time) {
  if (std::isnan(time_without_value_)) time_without_value_ = time;
  over_ = true;
}

bool MeasureAccumulator::was_cut_short() const {
  return effort_.exhausted() || has_stalled_ ||
         std::ranges::any_of(subjects_, [](const auto& subject) { return subject.second->detector.is_overwhelmed(); });
}

void MeasureAccumulator::on_point(const StateView& snapshot) {
  if (!over_ && !span_.before(snapshot.time, from_) && !span_.before(to_, snapshot.time))
    take_point(snapshot.time, value_at(snapshot));
}

void MeasureAccumulator::on_span(const StepSegment& span) {
  over_ = over_ || span_.before(to_, span.first.time);
  // A step may be shorter than a rounding of the time at which the window opens.
  if (over_ || (!span_.before(from_, span.end_time) && !(span.is_short && span.first.time == from_))) return;
  // A window opens after an event at its time, even one that is located a rounding late.
  if (span_.before(span.first.time, from_) && span.ends_at(from_)) return;
  const Interpolant& ends = span.source->last_step();
  if (ends.discrete || (ends.start == ends.end && !subject_for(span.first).reads_time)) {
    const double begin = span_.before(span.first.time, from_) ? from_ : span.first.time;
    const double end = span_.earlier(span.end_time, to_);
    const double value = value_at(span.first);
    take_point(begin, value);
    take_level(value, end - begin);
    if (!ends.discrete) take_point(end, value);
    return;
  }
  const bool opens = span_.before(span.first.time, from_);
  const bool closes = span_.before(to_, span.end_time);
  if (!opens && !closes && span.breakpoints.empty() && takes_end_alone(span)) return;
  const Interpolant& step = span.source->interpolant();
  double from = opens ? step.fraction_at(from_) : span.from;
  const double to = std::max(from, closes ? step.fraction_at(to_) : span.to);
  double start_time = opens ? from_ : span.first.time;
  for (const double time : span.breakpoints) {
    const double u = std::min(step.fraction_at(time), to);
    // A delay is read as arrived within a few roundings of that time, or of the earlier one that it reads.
    const double before = u - 32 * std::max(step.time_noise(u), epsilon * std::abs(span_.start)) / step.length();
    if (!(from < before) || (span_.before(to_, time) && !same_instant(to_, time)) || over_) continue;
    walk(subject_for(span.first), step, std::exchange(start_time, time), from, before);
    cross_arrival(subject_for(span.first), std::exchange(from, u), before, u);
  }
  if (!over_) walk(subject_for(span.first), step, start_time, from, to);
  if (!closes || over_) return;
  // A switch may change at the very end of the window, which is part of it.
  step.fill(to, state_.data());
  on_point(span.first.moved_to(to_, state_.data()));
}

/// True if nothing in a segment can matter but its end, which is then taken if need be.
bool MeasureAccumulator::takes_end_alone(const StepSegment& span) {
  const Interpolant& ends = span.source->last_step();
  const StepHint hint = ends.end_time == end_of_hinted_step_ ? hint_ : StepHint::none;
  if (hint == StepHint::holds_nothing) return true;
  // In a short part of the step, rounding may outweigh the gain.
  const bool improves = hint == StepHint::improves_throughout && span.to - span.from > 0.05 && !measure_.keeps_moment;
  if (!improves && measure_.kind != Measure::Kind::last_time) return false;
  if (span.to < 1) span.source->interpolant().fill(span.to, state_.data());
  const StateView end = span.first.moved_to(span.end_time, span.to < 1 ? state_.data() : ends.end);
  const double value = value_at(end);
  if (!improves && value == 0) return false;
  take_point(end.time, value);
  return true;
}

void MeasureAccumulator::walk(CompiledSubject& subject, const Interpolant& step, double start_time, double from,
                              double to) {
  effort_.begin_search();
  subject.detector.path().step = step_ = &step;
  if (subject.detector.size() == 0) return take_segment(subject.curve, step, from, to);
  step.fill(from, state_.data());
  subject.detector.read_branches(start_time, state_.data());
  std::size_t stalls = 0;
  parts_ = 0;
  constexpr std::size_t parts_between_skips = 64;
  std::size_t wait = parts_between_skips;
  std::size_t next_skip = wait;
  double last_skip = from;
  bool is_first = true;
  while (!over_) {
    const bool searches = stalls < 8 + 2 * subject.detector.size();
    has_stalled_ = has_stalled_ || !searches;
    passed_.swap(crossings_);
    const auto theta = searches ? subject.detector.search(subject.all_switches, from, to, crossings_) : std::nullopt;
    // A crossing is located on its far side, where after a jump the old branch means nothing.
    const bool jumps =
        theta && std::ranges::any_of(crossings_, [](const Crossing& each) { return each.exit.heading == 0; });
    const bool is_passing = !is_first && theta && are_one_instant(subject.detector, from, *theta);
    const double end = jumps ? std::max(from, *theta * (1 - 8 * epsilon)) : theta.value_or(to);
    if (!is_passing) take_segment(subject.curve, step, from, end);
    if (!theta) return;
    stalls = *theta == from ? stalls + 1 : 0;
    from = *theta;
    step.fill(from, state_.data());
    pass_breakpoints(subject, step.time_at(from), !is_passing);
    if (from == to) return;
    effort_.begin_search();
    count_part(from);
    is_first = false;
    if (parts_ < next_skip || over_) continue;
    const double reached = skip_breakpoints(subject, from, to, (from - last_skip) * (16 / static_cast<double>(wait)));
    if (reached == to) return;
    is_first = reached > from;
    wait = is_first ? parts_between_skips : 2 * wait;
    next_skip = parts_ + wait;
    last_skip = from = reached;
  }
}

/// True if only rounding parts the crossings that were passed at `from` from the next ones, at `to`. So it is where a
/// switch at once leaves the breakpoint that another's branch put it on.
bool MeasureAccumulator::are_one_instant(ZeroCrossingDetector& detector, double from, double to) const {
  if (to - from > 1e-12) return false;
  const auto are_clear = [&](const std::vector<Crossing>& crossings, double u) {
    return std::ranges::all_of(crossings, [&](const Crossing& each) {
      const double value = detector.value_at(each.index, u);
      return detector.set()[each.index].identity.extent(detector.branch(each.index)).width() > 0 &&
             !detector.breakpoint_at(each.index, value, step_->time_seen_at(u), detector.path().state.data());
    });
  };
  // Near each crossing, which leaves a margin for the rounding that the states have gathered.
  return !are_clear(passed_, std::lerp(from, to, 0.25)) || !are_clear(crossings_, std::lerp(from, to, 0.75));
}

/// Passes what bounds on the subject settle, without visiting its breakpoints. Returns the fraction of the step from
/// which the walk must go on, with the switches on their branches there.
double MeasureAccumulator::skip_breakpoints(CompiledSubject& subject, double from, double to, double resolution) {
  if (!subject.unfrozen) {
    const GuardKernel& code =
        subject.view.cache.get({&measure_, 1}, [&] { return GuardKernel(measure_.subject_in(subject.view)); });
    subject.unfrozen.emplace(code, parameters_, subject.detector.path());
  }
  if (subject.unfrozen->code().opaque) return from;
  const double reached = first_unsettled(*subject.unfrozen, from, to, resolution);
  if (reached > from) {
    step_->fill(reached, state_.data());
    subject.detector.read_branches(step_->time_seen_at(reached), state_.data());
  }
  return reached;
}

/// By bisection, in order of time, down to parts as short as `resolution`.
double MeasureAccumulator::first_unsettled(GuardAlongStep& curve, double from, double to, double resolution) {
  count_part(from);
  if (take_bounds(curve.enclose(from, to).range, *step_, from, to)) return to;
  if (to - from <= resolution || !curve.can_split(from, to)) return from;
  const double middle = (from + to) / 2;
  if (const double value = curve.at(middle); std::isfinite(value)) look_ahead(step_->time_at(middle), value);
  const double reached = first_unsettled(curve, from, middle, resolution);
  return reached < middle ? reached : first_unsettled(curve, middle, to, resolution);
}

void MeasureAccumulator::count_part(double fraction) {
  check_for_stop();
  if (!limits::are_too_many_breakpoints(++parts_, fraction)) return;
  fail_run(fmt::format(
      "the measure {} would pass more than {} breakpoints in the one step from t = {}; smooth its expression",
      measure_.result.name, limits::breakpoints_in_a_step, rounded_text(step_->start_time)));
}

/// Where a delayed kink arrives, between `before` and u, a switch may pass through its breakpoint. At a jump it does
/// not.
void MeasureAccumulator::cross_arrival(CompiledSubject& subject, double from, double before, double u) {
  ZeroCrossingDetector& detector = subject.detector;
  const auto argument_at = [&](std::size_t i, double fraction) {
    step_->fill(fraction, state_.data());
    return detector.value(i, step_->time_seen_at(fraction), state_.data());
  };
  const auto is_continuous = [&](std::size_t i) {
    const double last = argument_at(i, before);
    return std::abs(argument_at(i, u) - last) <= 1e-6 * std::abs(last - argument_at(i, from));
  };
  if (over_ || !std::ranges::all_of(subject.all_switches, is_continuous) ||
      !detector.search(subject.all_switches, before, u, crossings_))
    return;
  step_->fill(u, state_.data());
  pass_breakpoints(subject, step_->time_at(u), true);
}

/// Makes a change of branches, and reads again the switches whose arguments it moves. Those no longer count as
/// crossing.
void MeasureAccumulator::move_switches(CompiledSubject& subject, double time, bool notes_touches,
                                       const std::function<void()>& move) {
  ZeroCrossingDetector& detector = subject.detector;
  for (const std::size_t i : detector.set().nested()) subject.arguments[i] = detector.value(i, time, state_.data());
  move();
  for (const std::size_t i : detector.set().nested()) {
    const double value = detector.value(i, time, state_.data());
    const bool has_touched = notes_touches && detector.holds_another(i, crossings_) && detector.has_touched(i, value);
    if (same_value(value, subject.arguments[i]) && !has_touched) continue;
    const std::optional<double> breakpoint = detector.breakpoint_at(i, value, time, state_.data());
    if (const auto branch = detector.branch_after_move(i, value, breakpoint)) detector.set_branch(i, *branch, value);
    for (Crossing& crossing : crossings_) crossing.exit.touch = crossing.exit.touch || crossing.index == i;
  }
}

/// The subject is read at the breakpoint too, because `x == 1` is true only there. A switch that holds another which
/// crosses is left at its breakpoint, and the next search shows which way it goes.
void MeasureAccumulator::pass_breakpoints(CompiledSubject& subject, double time, bool reads_breakpoint) {
  ZeroCrossingDetector& detector = subject.detector;
  const auto move_to = [&](const Crossing& crossing, double breakpoint, double side) {
    const double value = detector.value(crossing.index, time, state_.data());
    const Switch& identity = detector.set()[crossing.index].identity;
    detector.set_branch(
        crossing.index,
        crossing.exit.heading != 0 ? identity.branch_beside(breakpoint, side) : identity.branch_at(value), value);
  };
  // Outer switches go first, while their arguments are still those that crossed.
  std::ranges::sort(crossings_, std::greater(), &Crossing::index);
  move_switches(subject, time, true, [&] {
    for (const Crossing& crossing : crossings_) move_to(crossing, detector.breakpoint_of(crossing), 0);
  });
  if (reads_breakpoint) take_point(time, subject.curve.at(time, state_.data()));
  move_switches(subject, time, false, [&] {
    for (const Crossing& crossing : crossings_) {
      if (crossing.exit.touch || crossing.exit.heading == 0 || detector.holds_another(crossing.index, crossings_))
        continue;
      move_to(crossing, detector.set()[crossing.index].identity.extent(detector.branch(crossing.index)).low,
              crossing.exit.heading);
    }
  });
}

}  // namespace simrun::observe
