#include "tape.hpp"

#include <cmath>

namespace reference {
namespace {

int sign_of(double x) { return int(x > 0) - int(x < 0); }
bool has_many_bounds(Op op) { return op == Op::floor || op == Op::ceil || op == Op::mod; }
bool has_bound(Op op) { return is_switch(op) && op != Op::choose && op < Op::both; }
bool jumps(Op op) { return has_many_bounds(op) || is_comparison(op) || op == Op::sign; }
double distance_to_bound(Op op, double argument) {
  return std::abs(has_many_bounds(op) ? argument - std::rint(argument) : argument);
}

bool is_a_tick_off(Op op, double argument) {
  const double distance = distance_to_bound(op, argument);
  return distance > 0 && distance < 1e-8;
}

// Arithmetic on these is exact however it is arranged or fused.
bool is_short_binary(double x) { return x * 4096 == std::rint(x * 4096); }

NodeValue input_value(const Input& input, double t) {
  const auto& points = input.points;
  const auto next = std::ranges::upper_bound(points, t, {}, &std::pair<double, double>::first);
  const int branch = 2 * int(next - points.begin()) + 1;
  if (next == points.begin()) return {next->second, 1, branch};
  const auto [t0, u0] = next[-1];
  if (input.holds || next == points.end() || next->second == u0 || t == t0) return {u0, 1, branch};
  const double u = u0 + (next->second - u0) * (t - t0) / (next->first - t0);
  return {u, 1, branch, !(is_short_binary(u) && is_short_binary(u0) && is_short_binary(next->second))};
}

NodeValue stepwise(Op op, const NodeValue& a, const NodeValue& b, bool on_bound) {
  const double quotient = op == Op::mod ? a.value / b.value : a.value;
  const double argument = on_bound ? std::rint(quotient) : quotient;
  const double below = std::floor(argument);
  const int branch = 2 * int(std::clamp(below, -1e9, 1e9)) + int(argument != below);
  if (op == Op::mod)
    return {on_bound ? 0 : a.value - b.value * below, argument, branch,
            !on_bound && (a.is_inexact || !is_short_binary(a.value))};
  return {op == Op::floor ? below : std::ceil(argument), argument, branch};
}

[[gnu::always_inline]] inline NodeValue two_sided(Op op, const NodeValue& a, const NodeValue& b, bool on_bound) {
  const double difference = op == Op::abs || op == Op::sign ? a.value : a.value - b.value;
  const double g = on_bound ? 0 : difference;
  const int side = sign_of(g);
  const auto truth = [&](bool holds) { return NodeValue{double(holds), g, side}; };
  switch (op) {
    case Op::abs: return {std::abs(g), g, side, a.is_inexact && !on_bound};
    case Op::sign: return {double(side), g, side};
    case Op::less: return truth(g < 0);
    case Op::less_equal: return truth(g <= 0);
    case Op::greater: return truth(g > 0);
    case Op::greater_equal: return truth(g >= 0);
    case Op::equal: return truth(g == 0);
    case Op::not_equal: return truth(g != 0);
    default: break;
  }
  const bool takes_first = g == 0 ? b.is_inexact : (g < 0) == (op == Op::min);
  const NodeValue& taken = takes_first ? a : b;
  return {taken.value, g, side, taken.is_inexact};
}

double smooth_value(Op op, double a, double b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::power: return b == 2 ? a * a : std::pow(a, b);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::tanh: return std::tanh(a);
    case Op::exp: return std::exp(a);
    default: return -a;
  }
}

}  // namespace

NodeRange Tape::add(const Expr& expr, std::uint64_t key) {
  Random random(key);
  const std::size_t begin = size();
  return {begin, append(expr, 0, random)};
}

std::size_t Tape::append(const Expr& expr, double lag, Random& random) {
  if (expr.op == Op::definition)
    return append(std::ranges::find(scenario_.definitions, expr.name, &NamedExpr::name)->expr, lag, random);
  if (expr.op == Op::delay) return append(expr.args[0], expr.value, random);
  if (expr.op == Op::clamp)
    return append({Op::min, {{Op::max, {expr.args[0], expr.args[1]}}, expr.args[2]}}, lag, random);
  Node node = {.op = expr.op, .value = expr.value};
  for (std::size_t i = 0; i < expr.args.size(); ++i) node.args.at(i) = append(expr.args[i], lag, random);
  if (expr.args.size() == 1) node.args[1] = node.args[0];
  if (expr.op == Op::input)
    node.index = std::size_t(std::ranges::find(scenario_.inputs, expr.name, &Input::name) - scenario_.inputs.begin());
  if (expr.op == Op::state) {
    node = {.op = lag > 0 ? Op::delay : Op::state, .index = scenario_.state_index(expr.name), .value = lag};
    if (scenario_.states[node.index].is_nonnegative) node.lowest = 0;
  }
  return append_node(node, expr.args.size(), random);
}

std::size_t Tape::append_node(Node node, std::size_t arity, Random& random) {
  const double magnitude = random.between(300, 1000) / 1000.;
  node.factor = perturbation_.direction * (random.percent(50) ? magnitude : -magnitude);
  const bool scales = node.op == Op::multiply && nodes_[node.args[0]].op == Op::constant;
  node.arity = node.op <= Op::delay ? 0 : arity;
  node.is_affine = node.op <= Op::subtract || scales;
  for (std::size_t i = 0; i < arity; ++i) node.is_affine &= nodes_[node.args[i]].is_affine;
  if (has_bound(node.op) || node.op == Op::input || node.op == Op::delay || node.op == Op::peak)
    switches_.push_back(size());
  nodes_.push_back(node);
  return size() - 1;
}

[[gnu::always_inline]] inline NodeValue Tape::leaf(const Node& node, const Point& point) const {
  if (node.op == Op::state) {
    const double uncertainty = point.uncertainty[node.index];
    return {std::max(node.lowest, point.x[node.index] + node.factor * uncertainty), 0, 0, uncertainty > 0};
  }
  if (node.op == Op::delay) {
    const History::Value past = history_.at(node.index, point.t - node.value);
    return {std::max(node.lowest, past.x + node.factor * past.uncertainty), 1, 2 * past.jumps + 1,
            past.uncertainty > 0};
  }
  if (node.op == Op::input) {
    NodeValue u = input_value(scenario_.inputs[node.index], point.t);
    if (u.is_inexact) u.value += node.factor * 1e-14;
    return u;
  }
  const double off_grid = std::abs(point.t - std::rint(point.t * grid_per_second) / grid_per_second);
  return {point.t + node.factor * perturbation_.after(off_grid), 0, 0, off_grid > 0};
}

[[gnu::always_inline]] inline NodeValue Tape::arithmetic(const Node& node, const NodeValue& a,
                                                         const NodeValue& b) const {
  const double value = smooth_value(node.op, a.value, b.value);
  if (node.op >= Op::sin) {
    const double uncertainty =
        perturbation_.after(std::min(std::abs(a.value), a.value * a.value)) * std::min(1., std::abs(value));
    return {value + node.factor * uncertainty, 0, 0, a.is_inexact || a.value != 0};
  }
  if (a.is_inexact || b.is_inexact) {
    const auto is_zero = [](const NodeValue& x) { return x.value == 0 && !x.is_inexact; };
    const bool vanishes = (node.op == Op::multiply || node.op == Op::divide) && (is_zero(a) || is_zero(b));
    return {value, 0, 0, !vanishes};
  }
  if (value == 0 || node.op == Op::negate ||
      (is_short_binary(a.value) && is_short_binary(b.value) && is_short_binary(value)))
    return {value};
  return {value * (1 + node.factor * 1e-14), 0, 0, true};
}

[[gnu::always_inline]] inline NodeValue Tape::evaluate_node(const Node& node, const Point& point,
                                                            const Evaluation& values, bool on_bound) const {
  if (node.op == Op::constant) return {node.value};
  if (node.op <= Op::delay) return leaf(node, point);
  const NodeValue& a = values[node.args[0]];
  const NodeValue& b = values[node.args[1]];
  switch (node.op) {
    case Op::peak: return {a.value, a.value, sign_of(a.value), a.is_inexact};
    case Op::choose: return a.value != 0 ? b : values[node.args[2]];
    case Op::both: return {double(a.value != 0 && b.value != 0)};
    case Op::either: return {double(a.value != 0 || b.value != 0)};
    case Op::negation: return {double(a.value == 0)};
    case Op::floor:
    case Op::ceil:
    case Op::mod: return stepwise(node.op, a, b, on_bound);
    default: return is_switch(node.op) ? two_sided(node.op, a, b, on_bound) : arithmetic(node, a, b);
  }
}

void Tape::evaluate(const Point& point, Evaluation& values, std::size_t begin, std::size_t end) const {
  values.resize(size());
  for (std::size_t i = begin; i < end; ++i) {
    // Copied field by field, because a wide load of narrow stores stalls the processor.
    const auto [value, argument, branch, is_inexact] = evaluate_node(nodes_[i], point, values, false);
    values[i] = {value, argument, branch, is_inexact};
  }
}

Evaluation Tape::evaluate_switching(const Point& point, const Evaluation& left, const Evaluation& right,
                                    std::size_t end) const {
  Evaluation values(size());
  std::vector<bool> holds_arrival(size());  // of a switch that has been put on its bound
  for (std::size_t i = 0; i < end; ++i) {
    const Node& node = nodes_[i];
    values[i] = evaluate_node(node, point, values, false);
    for (std::size_t k = 0; k < node.arity; ++k) holds_arrival[i] = holds_arrival[i] || holds_arrival[node.args.at(k)];
    if (!has_bound(node.op)) continue;
    const double distance = distance_to_bound(node.op, values[i].argument);
    // As an inner switch leaves its bound, an argument can jump to just beside its own, and so never be on it.
    const bool arrives = holds_arrival[i] || std::abs(values[i].argument - left[i].argument) < 1e-3;
    const bool passes = left[i].branch != right[i].branch && left[i].branch % 2 != 0 && arrives && distance < 1e-6;
    // The point is up to a tick past the instant, at which x*x - abs(x) is 0 as well as abs(x).
    if (!passes && !(holds_arrival[i] && is_a_tick_off(node.op, values[i].argument))) continue;
    values[i] = evaluate_node(node, point, values, true);
    holds_arrival[i] = true;
  }
  return values;
}

bool Tape::same_branches(const Evaluation& a, const Evaluation& b, std::size_t end) const {
  return std::ranges::all_of(switches_, [&](std::size_t i) { return i >= end || a[i].branch == b[i].branch; });
}

bool Tape::may_graze(const Evaluation& a, const Evaluation& b, const Evaluation& c, std::size_t end) const {
  return std::ranges::any_of(switches_, [&](std::size_t i) {
    if (i >= end) return false;
    const double bend = std::abs(a[i].argument - 2 * b[i].argument + c[i].argument);
    const auto is_near = [&](const Evaluation& values) {
      return distance_to_bound(nodes_[i].op, values[i].argument) < bend;
    };
    return bend > 1e-14 && (is_near(a) || is_near(b) || is_near(c));
  });
}

template <class Test>
bool Tape::any_jump(NodeRange range, const Test& test) const {
  for (std::size_t i = range.begin; i <= range.root; ++i)
    if (jumps(nodes_[i].op) && test(nodes_[i], i)) return true;
  return false;
}

bool Tape::has_inexact_tie(const Evaluation& values, NodeRange range, bool even_if_monotone) const {
  return any_jump(range, [&](const Node& node, std::size_t i) {
    if (distance_to_bound(node.op, values[i].argument) > perturbation_.size) return false;
    const std::size_t a = node.args[0];
    const std::size_t b = node.args[1];
    const bool is_monotone = node.op != Op::equal && node.op != Op::not_equal && node.op != Op::mod &&
                             nodes_[a].is_affine && nodes_[b].is_affine;
    return (even_if_monotone || !is_monotone) && (values[a].is_inexact || values[b].is_inexact);
  });
}

bool Tape::is_near_bound(const Evaluation& values, NodeRange range) const {
  return any_jump(range, [&](const Node& node, std::size_t i) { return is_a_tick_off(node.op, values[i].argument); });
}

bool Tape::lands_near_bound(const Evaluation& before, const Evaluation& after, NodeRange range) const {
  return any_jump(range, [&](const Node& node, std::size_t i) {
    return is_a_tick_off(node.op, after[i].argument) && std::abs(after[i].argument - before[i].argument) > 1e-6;
  });
}

bool Tape::jumps_onto_inexact_bound(const Evaluation& left, const Evaluation& right, NodeRange range) const {
  return any_jump(range, [&](const Node& node, std::size_t i) {
    return right[i].branch % 2 == 0 && std::abs(right[i].argument - left[i].argument) > 1e-3 &&
           (right[node.args[0]].is_inexact || right[node.args[1]].is_inexact);
  });
}

bool Tape::stops_dead(const Passage& before, const Passage& after, NodeRange range, bool sets_speed) const {
  return any_jump(range, [&](const Node& node, std::size_t i) {
    const double old_move = before.ahead[i].argument - before.now[i].argument;
    const double new_move = after.ahead[i].argument - after.now[i].argument;
    const double distance =
        std::max(distance_to_bound(node.op, before.now[i].argument), distance_to_bound(node.op, after.now[i].argument));
    return distance < 1e-8 && old_move * new_move > 0 && (sets_speed || std::abs(new_move) > 1e-14) &&
           std::abs(new_move) < std::max(1e-2 * std::abs(old_move), sets_speed ? 1e-8 : 0);
  });
}

bool Tape::touches(const Evaluation& left, const Evaluation& right, NodeRange range) const {
  return any_jump(range, [&](const Node& node, std::size_t i) {
    bool meets = left[i].branch != right[i].branch;
    // As x passes 0, x*x is on its bound between the two points.
    for (std::size_t k = range.begin; k < i && distance_to_bound(node.op, left[i].argument) < 1e-17; ++k)
      meets |= nodes_[k].op == Op::state && left[k].value * right[k].value < 0;
    return left[i].branch % 2 != 0 && meets && std::abs(left[i].argument - right[i].argument) < 1e-13;
  });
}

bool Tape::hovers(const Evaluation& earlier, const Evaluation& later, NodeRange range) const {
  return any_jump(range, [&](const Node& node, std::size_t i) {
    const std::size_t a = node.args[0];
    return distance_to_bound(node.op, later[i].argument) < perturbation_.size &&
           (earlier[i].argument != later[i].argument || earlier[a].value != later[a].value);
  });
}

bool Tape::is_linear_in_signs(const Evaluation& above, const Evaluation& below, NodeRange range) const {
  std::vector<bool> reads_sign(size());
  for (std::size_t i = range.begin; i <= range.root; ++i) {
    const Node& node = nodes_[i];
    const auto reads = [&](std::size_t k) { return k < node.arity && reads_sign[node.args.at(k)]; };
    const bool is_linear = node.op == Op::add || node.op == Op::subtract || node.op == Op::negate ||
                           (node.op == Op::multiply && reads(0) != reads(1)) || (node.op == Op::divide && !reads(1)) ||
                           (node.op == Op::choose && !reads(0));
    reads_sign[i] = reads(0) || reads(1) || reads(2);
    if (reads_sign[i] && !is_linear) return false;
    if (node.op == Op::sign && above[i].value != below[i].value) reads_sign[i] = true;
  }
  return true;
}

bool Tape::leaves_bound(const Evaluation& earlier, const Evaluation& later, NodeRange range) const {
  return any_jump(range, [&](const Node&, std::size_t i) {
    return earlier[i].branch % 2 == 0 && earlier[i].branch != later[i].branch;
  });
}

bool Tape::has_exact_tie(const Evaluation& values, std::size_t end) const {
  return std::ranges::any_of(
      switches_, [&](std::size_t i) { return i < end && jumps(nodes_[i].op) && values[i].branch % 2 == 0; });
}

bool Tape::depends_on_time(NodeRange range) const {
  for (std::size_t i = range.begin; i <= range.root; ++i)
    if (nodes_[i].op == Op::time || nodes_[i].op == Op::input || nodes_[i].op == Op::delay) return true;
  return false;
}

}  // namespace reference
