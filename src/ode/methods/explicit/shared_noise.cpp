#include "ode/methods/explicit/shared_noise.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/random/random.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"

namespace simrun::ode {
namespace {

/// L_j g_ik by the names of j and k, for one state i.
using NoiseDerivatives = std::map<std::pair<std::string, std::string>, Expr>;

NoiseDerivatives noise_derivatives(const System& system, const System::State& state) {
  NoiseDerivatives derivatives;
  for (const NamedExpr& own : state.shared_noise) {
    for (const auto& [m, partial] : gradient(own.expr, state_buffer)) {
      for (const NamedExpr& other : system.states[m].shared_noise) {
        Expr& sum = derivatives[{other.name, own.name}];
        sum = sum ? sum + other.expr * partial : other.expr * partial;
      }
    }
  }
  return derivatives;
}

/// Sampling says nothing about a branch that it does not take, nor about the past.
bool is_analytic(const Tape& tape) {
  return std::ranges::none_of(tape.nodes, [](const Node& node) {
    const bool compares = node.op >= Op::min && node.op <= Op::not_equal;
    return compares || node.op == Op::abs || node.op == Op::sign || node.op == Op::floor || node.op == Op::mod ||
           node.op == Op::search || node.op == Op::delay_lookup;
  });
}

/// Two analytic functions that agree at random points agree everywhere. The parameters are drawn too, so that the
/// answer holds for all the members of a study.
bool are_identical(Expr a, Expr b) {
  if (a == b) return true;
  const Exprs both_sides{a, b};
  const Tape tape = a.graph().tape(both_sides);
  if (!is_analytic(tape)) return false;
  RandomStream stream(RandomKey{}, "commutativity");
  int agreements = 0;
  for (int trial = 0; trial < 16; ++trial) {
    const double reach = trial % 2 == 0 ? 1 : 8;
    const Exprs values = rewrite(tape, [&](std::size_t i, const Operands& operands) {
      const Expr node = tape.originals[i];
      if (node.op() == Op::variable) return literal(reach * stream.uniform(), node);
      if (node.op() != Op::parameter) return rebuilt(node, operands);
      return literal((node.declared_value() != 0 ? node.declared_value() : 0.5) * (1 + stream.uniform()) / 2, node);
    });
    const double x = values[0].declared_value();
    const double y = values[1].declared_value();
    if (std::abs(x - y) > 1e-11 * (std::abs(x) + std::abs(y))) return false;
    agreements += std::isfinite(x - y) ? 1 : 0;
  }
  return agreements > 0;
}

}  // namespace

SharedNoiseTerms::SharedNoiseTerms(const System& system, bool corrects) {
  std::map<std::string, std::uint32_t> positions;
  const auto position_of = [&](const std::string& name) {
    const auto [found, is_new] = positions.try_emplace(name, static_cast<std::uint32_t>(processes.size()));
    if (is_new) processes.push_back(name);
    return found->second;
  };
  for (std::uint32_t i = 0; i < system.states.size(); ++i) {
    for (const NamedExpr& coefficient : system.states[i].shared_noise) {
      terms.push_back({i, position_of(coefficient.name)});
      factors.push_back(coefficient.expr);
    }
    if (!corrects) continue;
    for (const auto& [names, value] : noise_derivatives(system, system.states[i])) {
      terms.push_back({i, position_of(names.first), position_of(names.second), true});
      const Expr factor = finite_or_zero(value / 2);
      // Below 0 the truncated g is flat.
      factors.push_back(system.states[i].nonnegative ? select(equals(system.state(i), 0), literal(0, factor), factor)
                                                     : factor);
    }
  }
  if (!factors.empty()) kernel = Kernel(in_order(factors));
}

std::string noncommuting_noise(const System& system) {
  for (const System::State& state : system.states) {
    const NoiseDerivatives derivatives = noise_derivatives(system, state);
    for (const auto& [names, value] : derivatives) {
      const auto mirror = derivatives.find({names.second, names.first});
      if (are_identical(value, mirror != derivatives.end() ? mirror->second : literal(0, value))) continue;
      return fmt::format("the processes {} and {} do not commute in the noise of {}", names.first, names.second,
                         state.name);
    }
  }
  return "";
}

}  // namespace simrun::ode
