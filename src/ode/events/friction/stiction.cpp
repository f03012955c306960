#include "ode/events/friction/stiction.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "expr/graph/math.hpp"
#include "ode/events/filippov_dynamics.hpp"

namespace simrun::ode {
namespace {

constexpr std::size_t no_root = SIZE_MAX;
constexpr std::size_t several_roots = SIZE_MAX - 1;

/// For each position of a tape, the one root that reads it.
std::vector<std::size_t> sole_roots(const Tape& tape) {
  std::vector<std::size_t> roots(tape.nodes.size(), no_root);
  const auto add = [&](NodeId position, std::size_t root) {
    roots[position] = roots[position] == no_root || roots[position] == root ? root : several_roots;
  };
  for (std::size_t r = 0; r < tape.roots.size(); ++r) add(tape.roots[r], r);
  for (std::size_t i = roots.size(); i-- > 0;) {
    for (int k = 0; k < arity(tape.nodes[i].op); ++k) add(tape.nodes[i].operands[k], roots[i]);
  }
  return roots;
}

/// For each state, the argument of the sign that is the only jump in its equation, and the only one that reads it.
Exprs lone_signs(const Exprs& derivatives, const Tape& tape) {
  std::unordered_map<NodeId, Expr> jumps;
  with_frozen_branches(derivatives, [&](const SwitchUse& use) {
    if (!is_continuous(use.node.op())) jumps[use.node.id()] = use.identity.argument;
    return Expr{};
  });
  const std::vector<std::size_t> roots = sole_roots(tape);
  Exprs signs(derivatives.size());
  std::vector<bool> is_barred(derivatives.size());
  std::vector<bool> has_other_jump(tape.nodes.size());
  for (std::size_t i = 0; i < tape.nodes.size(); ++i) {
    const Node& node = tape.nodes[i];
    for (int k = 0; k < arity(node.op); ++k) has_other_jump[i] = has_other_jump[i] || has_other_jump[node.operands[k]];
    const auto jump = jumps.find(tape.originals[i].id());
    if (jump == jumps.end()) continue;
    const Expr argument = jump->second;
    for (const std::uint32_t state : variables_read(tape_of(argument), state_buffer)) {
      const bool is_own = node.op == Op::sign && roots[i] == state && shifted_variable(argument) &&
                          (!signs[state] || signs[state] == argument);
      if (is_own) signs[state] = argument;
      if (!is_own) is_barred[state] = has_other_jump[i] = true;
    }
  }
  for (std::size_t state = 0; state < signs.size(); ++state) {
    if (is_barred[state] || has_other_jump[tape.roots[state]]) signs[state] = {};
  }
  return signs;
}

/// With `branch` for the sign of `argument`, and for its corners too unless `is_sign_alone`.
Expr with_sign(Expr derivative, Expr argument, Expr branch, bool is_sign_alone) {
  const auto branch_of = [&](const SwitchUse& use) {
    const bool is_it = use.identity.argument == argument && (use.node.op() == Op::sign || !is_sign_alone);
    return is_it ? branch : Expr{};
  };
  return with_frozen_branches({&derivative, 1}, branch_of).front();
}

/// A test of the argument itself would be a formula of the user's own for the surface.
Expr is_at_rest(Expr argument) { return equals(sign(argument), 0); }

}  // namespace

Stiction::Stiction(Exprs derivatives, bool is_allowed) : derivatives_(std::move(derivatives)) {
  if (!is_allowed || derivatives_.size() < min_contacts) return;
  Graph& graph = derivatives_.front().graph();
  const Tape tape = graph.tape(derivatives_);
  if (std::cmp_less(std::ranges::count(tape.nodes, Op::sign, &Node::op), min_contacts)) return;
  Exprs signs = lone_signs(derivatives_, tape);
  const Expr control = graph.variable(output_buffer, 0);
  for (std::uint32_t i = 0; i < signs.size(); ++i) {
    if (signs[i] && is_affine_in(tape_of(with_sign(derivatives_[i], signs[i], control, true)), control))
      contacts_[signs[i].id()] = {i};
  }
  if (contacts_.size() < min_contacts) contacts_.clear();
  for (auto& entry : contacts_) {
    auto& [state, above, below] = entry.second;
    above = with_sign(derivatives_[state], signs[state], graph.constant(1), false);
    below = with_sign(derivatives_[state], signs[state], graph.constant(-1), false);
    // The corners are watched only at rest, so that they do not stop the integrator while the body moves.
    const Expr rests = is_at_rest(signs[state]);
    const Expr slip =
        max(select(rests, above, graph.constant(-1)), 0) + min(select(rests, below, graph.constant(1)), 0);
    derivatives_[state] = select(rests, slip, derivatives_[state]);
  }
}

const Stiction::Contact* Stiction::contact_of(const Switch& identity) const {
  const auto found = contacts_.find(identity.argument.id());
  return found != contacts_.end() && identity.kind == Switch::Kind::sign ? &found->second : nullptr;
}

std::optional<std::uint32_t> Stiction::state_of(const Switch& identity) const {
  const Contact* const contact = contact_of(identity);
  return contact != nullptr ? std::optional(contact->state) : std::nullopt;
}

Exprs Stiction::values(Exprs roots) const {
  if (contacts_.empty()) return roots;
  return with_frozen_branches(roots, [&](const SwitchUse& use) {
    const Contact* const contact = use.node.op() == Op::sign ? contact_of(use.identity) : nullptr;
    if (contact == nullptr) return Expr{};
    const auto& [state, above, below] = *contact;
    const Expr is_held = both(both(above <= 0, 0 <= below), above < below);
    return select(both(is_at_rest(use.identity.argument), is_held), (below + above) / (below - above),
                  sign(use.identity.argument));
  });
}

}  // namespace simrun::ode
