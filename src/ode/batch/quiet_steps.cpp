#include "ode/batch/quiet_steps.hpp"

#include "expr/eval/ball_arithmetic.hpp"
#include "expr/graph/math.hpp"

namespace simrun::ode {
namespace {

Exprs watched_arguments(const CompiledMode& mode) {
  Exprs arguments;
  for (const std::size_t i : mode.watched()) arguments.push_back(mode.switches()[i].argument);
  return arguments;
}

std::vector<bool> varying_nodes(const Tape& tape) {
  return dependents(tape,
                    [](const Node& node) { return node.op == Op::variable && node.address().buffer != mode_buffer; });
}

/// True if the operation is continuous wherever its radius is finite, given that the base of a power stays above 0.
bool is_continuous_within_radius(Op op) {
  switch (op) {
    case Op::variable:
    case Op::negate:
    case Op::abs:
    case Op::sqrt:
    case Op::sin:
    case Op::cos:
    case Op::atan:
    case Op::sinh:
    case Op::cosh:
    case Op::tanh:
    case Op::exp:
    case Op::log:
    case Op::log10:
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::divide:
    case Op::min:
    case Op::max:
    case Op::nan_fallback:
    case Op::pow:
    case Op::hypot:
    case Op::multiply_add:
    case Op::multiply_subtract:
    case Op::subtract_product: return true;
    default: return false;
  }
}

/// The bases of the roots and powers that vary during a step.
Exprs varying_bases(const Tape& tape) {
  const std::vector<bool> varies = varying_nodes(tape);
  Exprs bases;
  for (std::size_t i = 0; i < varies.size(); ++i) {
    const Op op = tape.nodes[i].op;
    if (varies[i] && (op == Op::sqrt || op == Op::pow)) bases.push_back(tape.originals[i].operand(0));
  }
  return bases;
}

/// The solver's interpolant takes its length from two rounded times, which may be off by 1/32 of a step.
constexpr double radius_margin = 1.25;

Expr radius_of_state(const TracedStep& step, std::size_t i) {
  Expr motion = abs(step.end[i] - step.start[i]);
  for (std::size_t k = i; k < step.dense.size(); k += step.start.size()) motion += 0.25 * abs(step.dense[k]);
  return select(motion, radius_margin * motion + 8 * epsilon * abs(step.start[i]), motion);
}

}  // namespace

bool can_test_quietness(const CompiledMode& mode) {
  const Tape tape = mode.cache.graph().tape(watched_arguments(mode));
  const std::vector<bool> varies = varying_nodes(tape);
  for (std::size_t i = 0; i < varies.size(); ++i) {
    const Node& node = tape.nodes[i];
    const bool is_frozen_choice = node.op == Op::select && !varies[node.operands[0]];
    if (varies[i] && !is_frozen_choice && !is_continuous_within_radius(node.op)) return false;
  }
  return true;
}

Expr is_quiet(const CompiledMode& mode, const TracedStep& step, std::span<const Expr> bands) {
  Graph& graph = step.start_time.graph();
  Expr quiet = graph.constant(1);
  Exprs roots = watched_arguments(mode);
  const std::size_t count = roots.size();
  if (count == 0) return quiet;
  const Exprs bases = varying_bases(graph.tape(roots));
  roots.insert(roots.end(), bases.begin(), bases.end());

  // The radii are in terms of the work array, so putting the step's start in place of the state leaves them alone.
  const Expr time_radius = radius_margin * abs(step.end_time - step.start_time);
  Exprs state_radii;
  for (std::size_t i = 0; i < step.start.size(); ++i) state_radii.push_back(radius_of_state(step, i));
  const auto at_start = [&](const Exprs& values) {
    return substitute(graph.tape(values), {std::span(&step.start_time, 1), step.start});
  };
  const Exprs radii = at_start(radii_of(roots, {std::span(&time_radius, 1), state_radii}));
  const Exprs first = at_start(roots);
  const Exprs last = substitute(graph.tape(roots), {std::span(&step.end_time, 1), step.end});

  for (std::size_t k = 0; k < count; ++k) {
    const auto clearance = [&](Expr value) { return min(value - bands[2 * k], bands[2 * k + 1] - value); };
    const Expr is_clear = (radii[k] < clearance(first[k])) * (0 < clearance(last[k]));
    const Expr rests = equals(first[k], last[k]) * (0 <= clearance(last[k]));
    quiet = quiet * select(radii[k], is_clear, rests);
  }
  for (std::size_t k = count; k < roots.size(); ++k) quiet = quiet * (radii[k] < first[k]);
  return quiet;
}

void write_bands(const CompiledMode& mode, const double* branches, double* bands) {
  for (const std::size_t i : mode.watched()) {
    const Interval band = mode.switches()[i].identity.extent(branches[i]);
    *bands++ = band.low;
    *bands++ = band.high;
  }
}

}  // namespace simrun::ode
