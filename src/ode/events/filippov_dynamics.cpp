#include "ode/events/filippov_dynamics.hpp"

#include <algorithm>
#include <set>

#include "expr/eval/program.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"

namespace simrun::ode {
namespace {

Expr difference(Expr a, Expr b) { return a == b ? literal(0, a) : a - b; }

bool tests_equality(Op op) { return op == Op::equal || op == Op::not_equal; }

/// The state that an expression is a function of, if it reads nothing else that varies.
std::optional<std::uint32_t> sole_state_of(Expr expression) {
  const Tape tape = tape_of(expression);
  const std::vector<std::uint32_t> states = variables_read(tape, state_buffer);
  return states.size() == 1 && variables_read(tape, time_buffer).empty() ? std::optional(states.front()) : std::nullopt;
}

}  // namespace

bool is_affine_in(const Tape& tape, Expr variable) {
  const std::vector<bool> reads =
      dependents(tape, [&](const Node& node) { return node.op == Op::variable && node.tag == variable.node().tag; });
  return std::ranges::all_of(tape.nodes, [&](const Node& node) {
    const auto read = [&](int k) { return k < arity(node.op) && reads[node.operands[k]]; };
    switch (node.op) {
      case Op::negate:
      case Op::add:
      case Op::subtract:
      case Op::nan_fallback: return true;
      case Op::multiply: return !read(0) || !read(1);
      case Op::divide: return !read(1);
      case Op::select: return !read(0);
      default: return !read(0) && !read(1) && !read(2);
    }
  });
}

Expr shifted_variable(Expr expression) {
  if (expression.op() == Op::variable) return expression;
  if (expression.op() != Op::add && expression.op() != Op::subtract) return {};
  if (expression.operand(1).is_run_constant()) return shifted_variable(expression.operand(0));
  return expression.op() == Op::add && expression.operand(0).is_run_constant() ? shifted_variable(expression.operand(1))
                                                                               : Expr{};
}

FilippovDynamics::FilippovDynamics(Graph& graph, std::vector<SwitchingSurface> surfaces, const Exprs& derivatives)
    : surfaces_(std::move(surfaces)), derivatives_(derivatives), ambiguous_(graph.constant(0)) {
  if (surfaces_.empty()) return;
  for (std::size_t j = 0; j < surfaces_.size(); ++j) {
    arguments_.push_back(surfaces_[j].identity.argument);
    surfaces_by_argument_[arguments_.back().id()].push_back(j);
    for (const CoincidentSwitch& other : surfaces_[j].coincident)
      surfaces_by_argument_[other.identity.argument.id()].push_back(j);
  }
  arguments_ = on_surfaces(arguments_);
  const Corners fields = corners(derivatives, Reading::by_side);
  solve_weights(fields);

  const std::vector<std::uint32_t> held_states = variables_read(graph.tape(arguments_), state_buffer);
  for (std::size_t j = 0; j < surfaces_.size(); ++j) {
    Exprs holding;
    for (const std::size_t i : fields.above[j].positions) {
      if (std::ranges::binary_search(held_states, i)) holding.push_back(derivatives[i]);
    }
    is_held_by_sign_.push_back(is_held_by_sign(j, holding));
  }
  derivatives_ = mixed(derivatives);
  const Exprs tangent = mixture(fields);
  for (const std::uint32_t i : held_states) derivatives_[i] = tangent[i];
  Exprs held = arguments_;
  for (const SwitchingSurface& surface : surfaces_) {
    for (const CoincidentSwitch& other : surface.coincident) {
      const bool is_passed = other.branch(-1) && other.branch(1) && other.branch(-1) != other.branch(1);
      if (is_passed && shifted_variable(other.identity.argument)) held.push_back(other.identity.argument);
    }
  }
  for (const Expr argument : held) {
    // A stuck velocity stays exactly 0, not 0 give or take rounding.
    if (const auto state = sole_state_of(argument)) derivatives_[*state] = graph.constant(0);
  }
  if (surfaces_.size() > 1) ambiguous_ = ambiguity(derivatives, fields);
}

Exprs FilippovDynamics::releases() const {
  Exprs all;
  for (std::size_t j = 0; j < weights_.size(); ++j) {
    const Expr side = (1 < weights_[j]) - (weights_[j] < 0);
    const Expr jump = normal_jumps_[j];
    const Expr says_nothing = select(side, 0 < jump, 0 <= jump);
    all.push_back(jump.is_run_constant() ? side : select(says_nothing, literal(repels, side), side));
  }
  return all;
}

void FilippovDynamics::solve_weights(const Corners& fields) {
  const std::size_t count = surfaces_.size();
  const Expr zero = literal(0, arguments_.front());
  const Expr one = literal(1, zero);
  std::vector<std::vector<std::size_t>> arguments_reading(fields.below.size());
  for (std::size_t i = 0; i < count; ++i) {
    for (const std::uint32_t state : variables_read(tape_of(arguments_[i]), state_buffer))
      arguments_reading[state].push_back(i);
  }

  std::vector<Exprs> rows(count, Exprs(count, zero));
  Exprs jump(fields.below.size(), zero);
  for (std::size_t j = 0; j < count; ++j) {
    const auto& [states, above] = fields.above[j];
    std::set<std::size_t> pulled;
    for (std::size_t k = 0; k < states.size(); ++k) {
      jump[states[k]] = difference(above[k], fields.below[states[k]]);
      pulled.insert(arguments_reading[states[k]].begin(), arguments_reading[states[k]].end());
    }
    for (const std::size_t i : pulled)
      rows[i][j] = rates_of({&arguments_[i], 1}, {std::span<const Expr>(), jump}).front();
    for (const std::size_t state : states) jump[state] = zero;
  }
  const Exprs rates_below = rates_of(arguments_, {std::span(&one, 1), fields.below});
  for (std::size_t i = 0; i < count; ++i) {
    const bool is_alone = std::ranges::count_if(rows[i], [](Expr entry) { return !entry.is(0); }) == 1;
    normal_jumps_.push_back(is_alone ? rows[i][i] : zero);
    rows[i].push_back(-rates_below[i]);
  }
  weights_ = solve_linear(rows);
  for (std::size_t i = 0; i < count; ++i) {
    // Where the two sides are for an instant the same, any weight will do.
    Expr fallback = literal(0.5, zero);
    if (count > 1 && !rows[i][i].is_run_constant()) {
      // Where no weights hold all the surfaces, each lets go the way that the mean right-hand side leads, if it leads
      // off.
      Expr rate = rates_below[i];
      for (std::size_t j = 0; j < count; ++j) rate += 0.5 * rows[i][j];
      fallback += rate / hypot(rate, 1e-150);    // any less, and its interval bounds overflow
      weights_[i] += weights_[i] - weights_[i];  // NaN for infinity
    }
    weights_[i] = nan_fallback(weights_[i], fallback);
  }
}

/// The jumps add up to the equations above all the surfaces, unless switches multiply each other.
Expr FilippovDynamics::ambiguity(const Exprs& derivatives, const Corners& fields) const {
  std::vector<Exprs> jumps(derivatives.size());
  for (const auto& [states, above] : fields.above) {
    for (std::size_t k = 0; k < states.size(); ++k)
      jumps[states[k]].push_back(difference(above[k], fields.below[states[k]]));
  }
  const Exprs all_above = frozen(derivatives, Reading::by_side, [](std::size_t) { return 1; });
  Expr any = literal(0, derivatives.front());
  for (std::size_t i = 0; i < derivatives.size(); ++i) {
    if (jumps[i].size() < 2) continue;
    Expr sum = fields.below[i];
    Expr size = abs(sum);
    for (const Expr jump : jumps[i]) {
      sum += jump;
      size += abs(jump);
    }
    any = either(any, 1e-9 * size < abs(difference(sum, all_above[i])));
  }
  return any;
}

std::span<const std::size_t> FilippovDynamics::surfaces_of(const Switch& identity) const {
  const auto found = surfaces_by_argument_.find(identity.argument.id());
  return found != surfaces_by_argument_.end() ? std::span(found->second) : std::span<const std::size_t>();
}

std::vector<std::vector<std::size_t>> FilippovDynamics::readers(std::span<const Expr> roots) const {
  std::vector<std::vector<std::size_t>> positions(surfaces_.size());
  if (roots.empty() || surfaces_.empty()) return positions;
  std::map<NodeId, std::span<const std::size_t>> of_node;
  with_frozen_branches(roots, [&](const SwitchUse& use) {
    of_node[use.node.id()] = surfaces_of(use.identity);
    return Expr{};
  });
  const Tape tape = roots.front().graph().tape(roots);
  std::vector<std::set<std::size_t>> read(tape.nodes.size());
  for (std::size_t i = 0; i < read.size(); ++i) {
    if (const auto own = of_node.find(tape.originals[i].id()); own != of_node.end())
      read[i].insert(own->second.begin(), own->second.end());
    for (int k = 0; k < arity(tape.nodes[i].op); ++k) {
      const std::set<std::size_t>& inner = read[tape.nodes[i].operands[k]];
      read[i].insert(inner.begin(), inner.end());
    }
  }
  for (std::size_t r = 0; r < roots.size(); ++r) {
    for (const std::size_t j : read[tape.roots[r]]) positions[j].push_back(r);
  }
  return positions;
}

std::optional<double> FilippovDynamics::branch_on(std::size_t j, const Switch& identity, double side) const {
  const SwitchingSurface& surface = surfaces_[j];
  if (surface.identity == identity) return identity.branch_beside(surface.breakpoint, side);
  const auto other = std::ranges::find(surface.coincident, identity, &CoincidentSwitch::identity);
  return other != surface.coincident.end() ? other->branch(side) : std::nullopt;
}

/// True if the right-hand sides jump at the surface only by terms in proportion to a sign.
bool FilippovDynamics::is_held_by_sign(std::size_t j, const Exprs& holding) const {
  Graph& graph = surfaces_[j].identity.argument.graph();
  const Expr control = graph.variable(output_buffer, 0);
  bool jumps_otherwise = false;
  const Exprs with_control = with_frozen_branches(holding, [&](const SwitchUse& use) {
    if (!branch_on(j, use.identity, 1) && !branch_on(j, use.identity, -1)) return Expr{};
    if (use.node.op() == Op::sign) return control;
    jumps_otherwise = jumps_otherwise || !(is_continuous(use.node.op()) || tests_equality(use.node.op()));
    return Expr{};
  });
  return !jumps_otherwise && is_affine_in(graph.tape(with_control), control);
}

Exprs FilippovDynamics::frozen(std::span<const Expr> roots, Reading reading,
                               const std::function<double(std::size_t)>& side) const {
  if (surfaces_.empty()) return {roots.begin(), roots.end()};
  return with_frozen_branches(roots, [&](const SwitchUse& use) -> Expr {
    for (const std::size_t j : surfaces_of(use.identity)) {
      const auto branch = [&](double at) { return branch_on(j, use.identity, at); };
      const std::optional<double> below = branch(-1);
      const std::optional<double> above = branch(1);
      const bool is_at_rest = reading == Reading::value && is_held_by_sign_[j];
      if (is_at_rest && use.node.op() == Op::sign && below && above) return *below + (*above - *below) * weights_[j];
      if (is_at_rest && is_continuous(use.node.op()) && surfaces_[j].identity != use.identity)
        continue;  // it may read that sign
      // An equality that holds all over one side, as where a limiter does not limit, is a matter of sides.
      const bool is_on =
          reading != Reading::by_side && tests_equality(use.node.op()) && below != branch(0) && above != branch(0);
      if (const auto chosen = branch(is_at_rest || is_on ? 0 : side(j))) return literal(*chosen, use.argument);
    }
    return {};
  });
}

Exprs FilippovDynamics::on_surfaces(std::span<const Expr> roots) const {
  return frozen(roots, Reading::condition, [&](std::size_t j) { return surfaces_[j].resting_side; });
}

FilippovDynamics::Corners FilippovDynamics::corners(std::span<const Expr> roots, Reading reading) const {
  Corners at{frozen(roots, reading, [](std::size_t) { return -1; }), {}};
  for (std::vector<std::size_t>& positions : readers(roots)) {
    Exprs changing;
    for (const std::size_t r : positions) changing.push_back(roots[r]);
    changing = frozen(changing, reading, [&](std::size_t j) { return j == at.above.size() ? 1 : -1; });
    at.above.push_back({std::move(positions), std::move(changing)});
  }
  return at;
}

Exprs FilippovDynamics::mixture(const Corners& at) const {
  Exprs sum = at.below;
  for (std::size_t j = 0; j < surfaces_.size(); ++j) {
    const auto& [positions, above] = at.above[j];
    for (std::size_t k = 0; k < positions.size(); ++k)
      sum[positions[k]] += weights_[j] * difference(above[k], at.below[positions[k]]);
  }
  return sum;
}

}  // namespace simrun::ode
