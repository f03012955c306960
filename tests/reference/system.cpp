#include "system.hpp"

#include <cmath>

#include "results.hpp"

namespace reference {
namespace {

constexpr double side_offset = 1e-12;
constexpr double least_jump = 1e-6;

std::uint64_t text_hash(const std::string& text) {
  std::uint64_t hash = 0;
  for (const char letter : text) hash = hash * 131 + std::uint64_t(letter);
  return hash;
}

// Whether a value on the surface is the mean of those beside it, as with `sign`.
bool is_centred(const Sample& sample, std::size_t node) {
  return std::abs(sample.above[node].value + sample.below[node].value - 2 * sample.values[node].value) < least_jump;
}

}  // namespace

System::System(const Scenario& scenario, const std::vector<Measure>& all_measures, Perturbation perturbation)
    : tape(scenario, history, perturbation), perturbation_(perturbation) {
  for (const State& state : scenario.states) {
    if (state.is_nonnegative) nonnegative_.push_back(derivatives.size());
    derivatives.push_back(tape.add(state.derivative, tape.size()));
  }
  rates_end = tape.size();
  for (const Event& event : scenario.events) {
    const Expr guard = event.trigger == Trigger::crosses ? Expr{Op::sign, {event.guard}} : event.guard;
    guards.push_back(tape.add(guard, text_hash(to_text(guard))));  // equal guards turn at one instant
  }
  for (const Measure& measure : all_measures) measures.push_back(tape.add(measure.expr, tape.size()));
  measures_end = tape.size();
  for (const Event& event : scenario.events) {
    auto& maps = sets.emplace_back();
    for (const auto& map : event.sets) {
      maps.emplace_back();
      for (const NamedExpr& assignment : map) maps.back().push_back(tape.add(assignment.expr, tape.size()));
    }
  }
}

void System::evaluate_sides(Sample& sample, std::size_t state, std::size_t end) const {
  Point side = sample.point;
  side.x[state] = sample.point.x[state] + side_offset;
  tape.evaluate(side, sample.above, 0, end);
  side.x[state] = sample.point.x[state] - side_offset;
  tape.evaluate(side, sample.below, 0, end);
  const double above = sample.above[derivatives[state].root].value;
  const double below = sample.below[derivatives[state].root].value;
  constexpr double negligible = 10 * side_offset;
  sample.is_held = above <= negligible && below >= -negligible && below - above > least_jump;
  sample.weight = sample.is_held ? below / (below - above) : double(above > 0);
}

void System::evaluate_up_to(Sample& sample, std::size_t end) const {
  tape.evaluate(sample.point, sample.values, 0, end);
  if (!sliding_) {
    sample.is_held = false;
    for (std::size_t i = 0; i < derivatives.size(); ++i) sample.rate[i] = sample.values[derivatives[i].root].value;
    return hold_at_zero(sample);
  }
  evaluate_sides(sample, *sliding_, end);
  for (std::size_t i = 0; i < derivatives.size(); ++i) {
    const std::size_t root = derivatives[i].root;
    sample.rate[i] = straddles(sample, derivatives[i])
                         ? std::lerp(sample.below[root].value, sample.above[root].value, sample.weight)
                         : sample.values[root].value;
  }
  sample.rate[*sliding_] = 0;
  hold_at_zero(sample);
}

void System::hold_at_zero(Sample& sample) const {
  for (const std::size_t i : nonnegative_) {
    sample.is_empty[i] = sample.point.x[i] == 0 && sample.point.uncertainty[i] == 0 && sample.rate[i] < 0;
    if (sample.is_empty[i]) sample.rate[i] = 0;
  }
}

void System::stop_at_zero(Sample& sample) const {
  for (const std::size_t i : nonnegative_) {
    if (sample.point.x[i] > -std::abs(perturbation_.direction) * sample.point.uncertainty[i]) continue;
    sample.point.x[i] = sample.point.uncertainty[i] = sample.carry[i] = 0;
  }
}

bool System::same_branches(const Sample& a, const Sample& b, bool only_rates) const {
  const std::size_t end = only_rates ? rates_end : measures_end;
  if (a.is_empty != b.is_empty || !tape.same_branches(a.values, b.values, end)) return false;
  return !sliding_ || (a.is_held == b.is_held && tape.same_branches(a.above, b.above, end) &&
                       tape.same_branches(a.below, b.below, end));
}

bool System::may_graze(const Sample& a, const Sample& b, const Sample& c) const {
  return tape.may_graze(a.values, b.values, c.values, measures_end);
}

bool System::straddles(const Sample& sample, NodeRange range) const {
  const auto differs = [&](const Evaluation& side) {
    return std::abs(side[range.root].value - sample.values[range.root].value) > least_jump;
  };
  return sliding_ && (differs(sample.above) || differs(sample.below));
}

bool System::is_tied_beside_surface(const Sample& sample, NodeRange range) const {
  return sliding_ && (tape.lands_near_bound(sample.values, sample.above, range) ||
                      tape.lands_near_bound(sample.values, sample.below, range));
}

bool System::is_mixture(const Sample& sample, NodeRange range) const {
  return sliding_ && is_centred(sample, range.root) && is_centred(sample, derivatives[*sliding_].root);
}

void System::check_sliding(const Sample& sample) const {
  if (!sliding_) return;
  for (const NodeRange guard : guards)
    if (straddles(sample, guard)) throw Unsettled("a switch on a surface of sliding");
  for (std::size_t i = 0; i < derivatives.size(); ++i) {
    if (i == *sliding_) continue;
    if (bends_sign(sample, derivatives[i]) ||
        (straddles(sample, derivatives[i]) && !is_mixture(sample, derivatives[i])))
      throw Unsettled("a switch on a surface of sliding");
  }
}

void System::check_passage(const Sample& left, const Evaluation& instant, const Sample& right) const {
  for (std::size_t i = 0; i < derivatives.size(); ++i) {
    const bool flows = left.rate[i] * right.rate[i] > least_jump;
    if (flows && instant[derivatives[i].root].value / left.rate[i] < 1e-3)
      throw Unsettled("more than one way to leave a bound");
  }
}

Evaluation System::look_ahead(const Sample& sample) const {
  Sample ahead = sample;
  for (const double h : {1e-5 / 3, 0.5e-5, 1e-5}) {  // Horner's rule, which sees a state that starts from rest as t^3
    ahead.point.t = sample.point.t + h;
    for (std::size_t i = 0; i < derivatives.size(); ++i) ahead.point.x[i] = sample.point.x[i] + h * ahead.rate[i];
    evaluate(ahead);
  }
  return ahead.values;
}

bool System::try_sliding(Sample& sample, std::size_t state) {
  const double bound = std::rint(sample.point.x[state] * grid_per_second) / grid_per_second;
  const double reach = 1e-7 + 3 * std::abs(perturbation_.direction) * sample.point.uncertainty[state];
  if (std::abs(sample.point.x[state] - bound) > reach) return false;
  Sample trial = sample;
  trial.point.x[state] = bound;
  trial.point.uncertainty[state] = trial.carry[state] = 0;
  evaluate_sides(trial, state, rates_end);
  if (sample.point.x[state] == bound) {
    const double above = trial.above[derivatives[state].root].value;
    const double below = trial.below[derivatives[state].root].value;
    const bool repels = above > least_jump && below < -least_jump;
    const bool is_floor = bound == 0 && above < 0 && std::ranges::count(nonnegative_, state) > 0;
    const bool rests_in_flow = above * below > least_jump && sample.rate[state] * above <= 0 && !is_floor;
    if (repels || rests_in_flow) throw Unsettled("more than one way to leave a bound");
  }
  if (!trial.is_held) return false;
  sliding_ = state;
  sample = trial;
  evaluate(sample);
  return true;
}

void System::update_sliding(Sample& sample) {
  if (sliding_ && sample.is_held) return;
  if (sliding_) {
    const std::size_t root = derivatives[*sliding_].root;
    const double above = sample.above[root].value;
    const double below = sample.below[root].value;
    if (above > least_jump && below < -least_jump) throw Unsettled("more than one way to leave a bound");
    if (sample.values[root].value == 0 && std::abs(above - below) > least_jump &&
        std::min(std::abs(above), std::abs(below)) < least_jump)
      throw Unsettled("more than one way to leave a bound");
    // Where a jump ends the sliding, the state is still exactly on its bound.
    if (std::min(std::abs(above), std::abs(below)) < least_jump &&
        std::max(std::abs(above), std::abs(below)) > least_jump)
      sample.point.x[*sliding_] += above + below > 0 ? side_offset : -side_offset;
    sample.point.uncertainty[*sliding_] = perturbation_.after(side_offset);
    sliding_.reset();
    evaluate(sample);
  }
  for (std::size_t i = 0; i < derivatives.size(); ++i)
    if (try_sliding(sample, i)) return;
}

void System::assign(Sample& sample, std::size_t state, const NodeValue& value) {
  sample.point.x[state] = value.value;
  sample.point.uncertainty[state] = value.is_inexact ? perturbation_.size : 0;
  sample.carry[state] = 0;
  stop_at_zero(sample);
  if (sliding_ == state) sliding_.reset();
}

}  // namespace reference
