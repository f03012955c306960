#include "models/loops/total_planning.hpp"

#include <algorithm>
#include <utility>

#include "expr/graph/polynomial_degree.hpp"

namespace simrun::models::loops {
namespace {

struct Extent {
  double degree = 0;  ///< in the states; infinite for what is no polynomial in them alone
  double terms = 1;   ///< of the longest sum, with those inside it
};

Extent extent_of(LoopBodies& bodies, const LoopSystem& system, Expr body) {
  const Tape tape = tape_of(body);
  std::vector<double> degrees(tape.nodes.size());
  double terms = 1;
  for (std::size_t i = 0; i < degrees.size(); ++i) {
    const Node& node = tape.nodes[i];
    if (bodies.dependence(tape.originals[i]).is_fixed()) continue;
    degrees[i] = arity(node.op) > 0 ? polynomial_degree(node, degrees) : infinity;
    if (node.op == Op::variable && node.address().buffer == operand_buffer) {
      const BodyOperand& operand = bodies.operand(tape.originals[i]);
      const bool is_delayed =
          operand.lag || (operand.array != nullptr && std::cmp_greater_equal(operand.array->start, system.size));
      const Extent inner =
          operand.term ? extent_of(bodies, system, operand.term) : Extent{is_delayed ? infinity : 1, 0};
      degrees[i] = inner.degree;
      terms = std::max(terms, inner.terms * static_cast<double>(operand.length));
    }
  }
  return {degrees[tape.roots.front()], terms};
}

}  // namespace

bool has_sum(const ConfigNode& entry) {
  if (!entry.is(Json::Type::string)) return false;
  try {
    return std::ranges::count(parse_expression(entry.json().text()).items, PostfixOp::Kind::sum, &PostfixOp::kind) > 0;
  } catch (const TextError&) {
    return false;  // its reader reports that
  }
}

double longest_sum(LoopBodies& bodies, const LoopSystem& system, Expr body) {
  return extent_of(bodies, system, body).terms;
}

std::optional<std::size_t> plan_total(LoopBodies& bodies, LoopPlanner& planner, LoopSystem& system, Expr body,
                                      const ConfigNode& entry, bool is_recurrence) {
  constexpr double min_terms = 2000;
  const Extent extent = extent_of(bodies, system, body);
  if (extent.terms < min_terms || (!is_recurrence && extent.degree > 2)) return std::nullopt;
  if (extent.degree > 1) system.total_degree = 2;
  // The sums that only a total reads are kept apart, so that they cost the equations nothing.
  const auto shared = std::ssize(system.sums);
  planner.add({.start = static_cast<std::int64_t>(system.total_count)}, {}, body, entry);
  std::vector<Loop> loops = planner.take_loops(false);
  std::move(system.sums.begin() + shared, system.sums.end(), std::back_inserter(system.totals));
  system.sums.erase(system.sums.begin() + shared, system.sums.end());
  std::ranges::move(loops, std::back_inserter(system.totals));
  return system.total_count++;
}

}  // namespace simrun::models::loops
