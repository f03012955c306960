#include "models/sbml/reactions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "expr/graph/math.hpp"

namespace simrun::models::sbml {
namespace {

/// True for a - b, or a multiple of it.
bool is_difference(Expr rate) {
  for (Exprs factors{rate}; !factors.empty();) {
    const Expr next = factors.back();
    factors.pop_back();
    if (next.is_run_constant()) continue;
    if (next.op() == Op::subtract) return true;
    if (next.op() == Op::multiply || next.op() == Op::divide) factors.push_back(next.operand(0));
    if (next.op() == Op::multiply && next.operand(1) != next.operand(0)) factors.push_back(next.operand(1));
  }
  return false;
}

void refuse_continuous_parts(const SymbolTable& table) {
  const SbmlDocument& document = table.document;
  const auto refuse = [&](int line, const std::string& what) {
    document.fail(line, "Gillespie's method cannot follow " + what + "; choose another integrator");
  };
  if (!document.rate_rules.empty()) refuse(document.rate_rules.front().formula.line, "a rate rule");
  if (!table.implicit_rules.empty()) refuse(table.implicit_rules.front()->line, "an algebraic rule");
  for (const ReactionDefinition& reaction : document.reactions) {
    if (reaction.is_fast) refuse(reaction.line, "a fast reaction");
  }
}

}  // namespace

std::vector<Reaction> countable_reactions(const SymbolTable& table, SbmlLowering& lowering,
                                          const std::map<const Symbol*, Expr>& states, System& system) {
  const SbmlDocument& document = table.document;
  refuse_continuous_parts(table);
  std::vector<Reaction> reactions;
  for (const ReactionDefinition& reaction : document.reactions) {
    reactions.push_back({reaction.id, lowering.value(table.at(reaction.id, reaction.line)), {}});
    if (reaction.is_reversible && is_difference(reactions.back().rate)) {
      document.fail(reaction.line, "Gillespie's method needs each direction of " + quote(reaction.id) +
                                       R"( as a reaction of its own; split it, or give it reversible="false")");
    }
  }
  for (const Symbol& species : table.symbols) {
    if (!species.is_state()) continue;
    const std::uint32_t i = states.at(&species).node().address().index;
    system.states[i].derivative = system.graph->constant(0);
    if (species.reactions.empty()) continue;
    Expr& count = system.states[i].initial;
    const Expr whole = floor(count + 0.5);
    if (!holds(both(0 <= whole, abs(count - whole) <= 1e-9 * whole)))
      document.fail(species.line, fmt::format("Gillespie's method needs whole amounts, but {} starts at {}", species.id,
                                              rounded_text(count.declared_value())));
    count = whole;
    for (const ReactionDefinition* reaction : species.reactions) {
      const Expr yield = lowering.yield(*reaction, species);
      if (!yield.is_run_constant())
        document.fail(reaction->line, "Gillespie's method cannot follow a stoichiometry that varies");
      const double change = yield.specialize();
      if (change != std::floor(change))
        document.fail(reaction->line, fmt::format("Gillespie's method needs whole changes, but this changes {} by {}",
                                                  species.id, rounded_text(change)));
      if (change != 0)
        reactions[static_cast<std::size_t>(reaction - document.reactions.data())].changes.emplace_back(i, change);
    }
  }
  return reactions;
}

}  // namespace simrun::models::sbml
