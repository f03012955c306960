// Where nonnegative states are at 0 in a step, by their inflow and not only by their computed values.

#include <algorithm>

#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "ode/events/mode_state.hpp"

namespace simrun::ode {
namespace {

/// A state's derivative with that state at 0, and the switches on the branches that they have. Or the rate of that.
const GuardKernel& inflow_kernel(const CompiledMode& mode, std::uint32_t state, bool is_rate) {
  return mode.cache.get({&mode.nonnegative(), std::size_t{2} * state + (is_rate ? 1 : 0)}, [&] {
    Graph& graph = mode.cache.graph();
    const Tape tape = tape_of(mode.rhs().derivatives()[state]);
    const Exprs inflow = rewrite(tape, [&](std::size_t i, const Operands& operands) {
      const Expr node = tape.originals[i];
      return node == graph.variable(state_buffer, state) ? graph.constant(0) : rebuilt(node, operands);
    });
    const Expr one = graph.constant(1);
    return GuardKernel((is_rate ? rates_of(inflow, {std::span(&one, 1), mode.rhs().derivatives()}) : inflow).front());
  });
}

}  // namespace

/// The fraction of the step up to which a state's inflow is positive, or nothing if it is not so just after `from`.
std::optional<double> ModeDetector::end_of_inflow(std::uint32_t state, double from, double to) {
  auto found = inflows_.find(state);
  if (found == inflows_.end())
    found = inflows_.try_emplace(state, inflow_kernel(mode_, state, false), parameters_, path()).first;
  GuardAlongStep& inflow = found->second;
  if (path().step->length() < 0 || !(inflow.at(from) >= -inflow.noise(from))) return std::nullopt;
  SubdivisionBudget effort;
  const std::optional<Root> turn = first_crossing(inflow, {0, infinity}, 0, from, to, effort);
  const double end = turn ? turn->theta : to;
  if (end == from && end < to) return std::nullopt;
  const double middle = (from + end) / 2;
  // Just past the turn, the inflow is negative by more than rounding, and so is sure to hold the state.
  const double past_end = std::min(end + 1e-9 + 64 * path().step->time_noise(end) / path().step->length(), to);
  if (inflow.at(middle) > 0 || inflow.at(from) > inflow.noise(from)) return past_end;
  // An inflow can be lost in rounding as it begins, as 1 - cos(t) is.
  if (inflow.noise(middle) == 0) return std::nullopt;
  GuardAlongStep rate(inflow_kernel(mode_, state, true), parameters_, path());
  return rate.at(middle) > 4 * rate.noise(middle) ? std::optional(past_end) : std::nullopt;
}

/// Gives a floor to each state that the crossings read at 0 though it has an inflow. Returns how far all those floors
/// hold, or nothing if there is no new one.
std::optional<double> ModeDetector::lift_dips(std::span<const Crossing> crossings, double to) {
  const Interpolant& step = *path().step;
  std::vector<double>& floors = path().floors;
  const auto rises = [&](std::uint32_t k) {
    return std::ranges::any_of(crossings, [&](const Crossing& crossing) {
      const ZeroCrossingSet::Member& own = set()[crossing.index];
      return crossing.exit.heading > 0 && own.argument.op() == Op::variable &&
             std::ranges::count(own.code.states, k) > 0;
    });
  };
  std::optional<double> end;
  for (const Crossing& crossing : crossings) {
    for (const std::uint32_t k : set()[crossing.index].code.states) {
      const double rounding = mode_.is_nonnegative(k) ? 8 * step.noise(k, 1) : 0;
      if (rounding == 0 || (!floors.empty() && floors[k] > 0) ||
          step.at(k, crossing.exit.theta) > 8 * step.noise(k, crossing.exit.theta) || rises(k))
        continue;
      const std::optional<double> own_end = end_of_inflow(k, crossing.exit.theta, to);
      if (!own_end) continue;
      floors.resize(step.size, -infinity);
      floors[k] = rounding;
      end = std::min(end.value_or(to), *own_end);
    }
  }
  return end;
}

/// A state can come to 0 with no crossing, where a dip was forgiven and the inflow has since ended. The switches that
/// it has left on a breakpoint then arrive there.
bool ModeDetector::find_emptied(double from, double to, std::vector<Crossing>& crossings) {
  const Interpolant& step = *path().step;
  crossings.clear();
  for (const std::uint32_t k : mode_.nonnegative()) {
    if (step.start[k] != 0 || step.end[k] != 0) continue;
    for (const std::size_t i : set().readers_of(k)) {
      if (branch(i) == 0 || set()[i].identity.kind != Switch::Kind::sign || value_at(i, to) != 0 ||
          value_at(i, from) != 0 || has_pending_dip(i) || end_of_inflow(k, from, to))
        continue;
      if (std::ranges::count(crossings, i, &Crossing::index) == 0) crossings.push_back({i, {from, -branch(i), true}});
    }
  }
  return !crossings.empty();
}

std::optional<double> ModeDetector::search_above_zero(std::span<const std::size_t> watched, double from, double to,
                                                      std::vector<Crossing>& crossings) {
  if (from == 0 && find_emptied(from, to, crossings)) {
    path().instant_width = 0;
    return path().instant = from;
  }
  for (double begin = from;;) {
    double end = to;
    std::optional<double> theta = search(watched, begin, end, crossings);
    while (const std::optional<double> lifted = lift_dips(crossings, end))
      theta = search(watched, begin, end = *lifted, crossings);
    path().floors.clear();
    // A state that is below 0 as its inflow ends comes to 0 there, and does not pass it.
    for (Crossing& crossing : crossings) crossing.exit.touch |= begin > from && crossing.exit.theta == begin;
    if (theta || end == to) return theta;
    begin = end;
  }
}

/// The switch at 0 of a nonnegative state that is exactly there, but counts as above it.
std::optional<std::size_t> ModeState::bound_of_dip(std::uint32_t state) {
  if (state_[state] != 0 || !compiled_mode().is_nonnegative(state)) return std::nullopt;
  for (const std::size_t i : detector().set().readers_of(state)) {
    if (detector().set()[i].argument.op() == Op::variable && detector().branch(i) > 0) return i;
  }
  return std::nullopt;
}

/// A state that drains as a root of itself has no Jacobian at 0, so from there no method can follow a small inflow. One
/// that a dip has left at 0 is put where its derivative vanishes, if that is within its tolerance.
void ModeState::balance_inflows() {
  const auto is_root = [](const Node& node) { return node.op == Op::sqrt || node.op == Op::pow; };
  for (const std::uint32_t k : compiled_mode().nonnegative()) {
    const std::optional<std::size_t> own = bound_of_dip(k);
    if (!own || std::ranges::none_of(rate_curve(*own).code().kernel.program().code, is_root)) continue;
    const auto rises_at = [&](double level) {
      state_[k] = level;
      return rate(*own) > 0;
    };
    double low = 1e-300;
    double high = accuracy_.error_bound(k, 0) / StateAccuracy::tolerances;
    const bool has_balance = high > low && rises_at(low) && !rises_at(high);
    for (int halving = 0; has_balance && halving < 40; ++halving) {
      const double middle = std::sqrt(low) * std::sqrt(high);
      (rises_at(middle) ? low : high) = middle;
    }
    state_[k] = has_balance ? low : 0;
  }
}

}  // namespace simrun::ode
