#include "models/loops/events/clipped_peaks.hpp"

#include <cmath>
#include <set>

namespace simrun::models::loops {
namespace {

/// The extrema that an expression may have as the values that it reads move.
struct Extrema {
  Extrema operator|(Extrema other) const { return {has_peak || other.has_peak, has_valley || other.has_valley}; }
  Extrema negated() const { return {has_valley, has_peak}; }
  Extrema of_either_sign() const { return *this | negated(); }

  bool has_peak = false;
  bool has_valley = false;
};

bool is_steady(LoopBodies& bodies, Expr expr) {
  const Dependence reads = bodies.dependence(expr);
  return !reads.on_moving_state && !reads.on_time;
}

Extrema times_factor(Extrema extrema, const Node& factor) {
  if (!factor.is_run_constant) return extrema.of_either_sign();
  return factor.value < 0 ? extrema.negated() : extrema;
}

/// `is_one_source` is true if both operands move, and with the same values.
Extrema extrema_at(const Tape& tape, const Node& node, const std::vector<Extrema>& known, bool is_one_source) {
  constexpr Extrema peak{.has_peak = true};
  constexpr Extrema valley{.has_valley = true};
  const auto [first, second, third] = node.operands;
  const Extrema a = known[first];
  const Extrema b = arity(node.op) > 1 ? known[second] : Extrema{};
  switch (node.op) {
    case Op::negate: return a.negated();
    case Op::subtract: return a | b.negated();
    case Op::abs:
    case Op::cosh:
    case Op::hypot: return (a | b).of_either_sign() | valley;
    case Op::min: return is_one_source ? a | b | peak : a | b;
    case Op::max: return is_one_source ? a | b | valley : a | b;
    case Op::sin:
    case Op::cos: return peak | valley;
    case Op::pow: return std::fmod(tape.nodes[second].value, 2) == 0 ? peak | valley : (a | b).of_either_sign();
    case Op::select: return b | known[third];
    case Op::multiply:
      if (first == second) return a.of_either_sign() | valley;
      return is_one_source ? peak | valley : times_factor(a, tape.nodes[second]) | times_factor(b, tape.nodes[first]);
    case Op::divide: return times_factor(a, tape.nodes[second]) | times_factor(b.negated(), tape.nodes[first]);
    default: return a | b;
  }
}

Extrema extrema_of(LoopBodies& bodies, Expr expr) {
  const Tape tape = tape_of(expr);
  std::vector<Extrema> extrema(tape.nodes.size());
  std::vector<std::set<std::size_t>> sources(tape.nodes.size());
  for (std::size_t i = 0; i < tape.nodes.size(); ++i) {
    const Node& node = tape.nodes[i];
    if (is_steady(bodies, tape.originals[i])) continue;
    if (node.op == Op::variable) {
      sources[i] = {i};
      continue;
    }
    for (int k = 0; k < arity(node.op); ++k)
      sources[i].insert(sources[node.operands[k]].begin(), sources[node.operands[k]].end());
    extrema[i] =
        extrema_at(tape, node, extrema, arity(node.op) == 2 && sources[node.operands[0]] == sources[node.operands[1]]);
  }
  return extrema[tape.roots.front()];
}

}  // namespace

bool is_clipped_peak(LoopBodies& bodies, Expr corner) {
  const bool is_first_steady = is_steady(bodies, corner.operand(0));
  if (is_first_steady == is_steady(bodies, corner.operand(1))) return false;
  const Extrema extrema = extrema_of(bodies, corner.operand(is_first_steady ? 1 : 0));
  return corner.op() == Op::max ? extrema.has_peak : extrema.has_valley;
}

}  // namespace simrun::models::loops
