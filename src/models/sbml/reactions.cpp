#include "models/sbml/reactions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "expr/graph/math.hpp"

namespace simrun::models::sbml {
namespace {

using Matrix = std::vector<std::vector<double>>;

double fixed_yield(const SymbolTable& table, SbmlLowering& lowering, const ReactionDefinition& reaction,
                   const Symbol& species, const std::string& need) {
  const Expr yield = lowering.yield(reaction, species);
  if (!yield.uniform())
    table.document.fail(reaction.line,
                        fmt::format("the stoichiometry of {} varies, and {} needs it fixed", quote(reaction.id), need));
  return yield.specialize();
}

/// Gauss-Jordan elimination. It leaves the rows of C in N = B C, and returns the columns that are B.
std::vector<std::size_t> reduce_to_echelon_form(Matrix& rows, std::size_t width) {
  std::vector<std::size_t> pivots;
  for (std::size_t column = 0; column < width && pivots.size() < rows.size(); ++column) {
    const auto top = rows.begin() + std::ssize(pivots);
    std::iter_swap(
        top, std::ranges::max_element(top, rows.end(), {}, [&](const auto& row) { return std::abs(row[column]); }));
    const double pivot = (*top)[column];
    if (pivot == 0) continue;
    for (double& entry : *top) entry /= pivot;
    for (std::vector<double>& row : rows) {
      const double factor = &row == &*top ? 0 : row[column];
      std::ranges::transform(row, *top, row.begin(), [&](double own, double other) {
        const double rest = own - factor * other;
        return std::abs(rest) < 1e-12 * std::abs(own) ? 0 : rest;
      });
    }
    pivots.push_back(column);
  }
  rows.resize(pivots.size());
  return pivots;
}

/// True for a - b, or a multiple of it.
bool is_difference(Expr rate) {
  for (Exprs factors{rate}; !factors.empty();) {
    const Expr next = factors.back();
    factors.pop_back();
    if (next.uniform()) continue;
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

FastReactions::FastReactions(const SymbolTable& table, SbmlLowering& lowering,
                             const std::map<const Symbol*, Expr>& states, System& system)
    : zero_(system.graph->constant(0)) {
  for (const ReactionDefinition& reaction : table.document.reactions) {
    if (reaction.is_fast) reactions_.push_back(&reaction);
  }
  std::vector<const Symbol*> species;
  Matrix stoichiometry;
  for (const Symbol& symbol : table.symbols) {
    if (std::ranges::none_of(symbol.reactions, &ReactionDefinition::is_fast)) continue;
    species.push_back(&symbol);
    std::vector<double>& row = stoichiometry.emplace_back();
    for (const ReactionDefinition* reaction : reactions_)
      row.push_back(fixed_yield(table, lowering, *reaction, symbol, "a fast reaction"));
  }
  combinations_ = stoichiometry;
  basis_ = reduce_to_echelon_form(combinations_, reactions_.size());
  for (const std::size_t r : basis_) extents_.push_back(system.add_state(reactions_[r]->id + ".extent", zero_));
  for (std::size_t s = 0; s < species.size(); ++s) {
    Expr& shift = shifts_[species[s]] = zero_;
    for (std::size_t k = 0; k < basis_.size(); ++k) shift += stoichiometry[s][basis_[k]] * extents_[k];
    const Expr slow = states.at(species[s]);
    system.states[slow.node().address().index].name += ".slow";
    lowering.store(*species[s], slow + shift);
  }
}

std::vector<NamedExpr> FastReactions::equilibria(SbmlLowering& lowering) const {
  std::vector<NamedExpr> all;
  for (std::size_t k = 0; k < basis_.size(); ++k) {
    Expr net = zero_;
    for (std::size_t r = 0; r < reactions_.size(); ++r)
      net += combinations_[k][r] * lowering.value(reactions_[r]->rate.value_or(Formula{}));
    all.push_back({"the fast reaction " + reactions_[basis_[k]]->id, net});
  }
  return all;
}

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
      const double change = fixed_yield(table, lowering, *reaction, species, "Gillespie's method");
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
