#pragma once

#include <map>
#include <vector>

#include "models/reactions/gillespie.hpp"
#include "models/sbml/lowering.hpp"

/// Reactions that are not simply integrated: the fast ones, and all under Gillespie's method.
namespace simrun::models::sbml {

/// Fast reactions are always at equilibrium. With N their stoichiometry and v their rates, write N = B C, where B is a
/// basis of N's columns. The amounts are then x = y + B z: the states y follow the slow reactions alone, and the
/// unknown extents z solve C v(x) = 0. So the start, and the state after an event, keep whatever the fast reactions
/// conserve.
class FastReactions {
 public:
  /// Adds the extents as states, and tells `lowering` of the amounts. `states` has y for each species that reacts.
  FastReactions(const SymbolTable& table, SbmlLowering& lowering, const std::map<const Symbol*, Expr>& states,
                System& system);

  /// B z for a species, or 0.
  Expr shift_of(const Symbol& species) const { return shifts_.contains(&species) ? shifts_.at(&species) : zero_; }
  const Exprs& extents() const { return extents_; }
  /// C v, with the name of the reaction that leads each row.
  std::vector<NamedExpr> equilibria(SbmlLowering& lowering) const;

 private:
  std::vector<const ReactionDefinition*> reactions_;
  std::vector<std::size_t> basis_;
  std::vector<std::vector<double>> combinations_;  ///< C
  Exprs extents_;
  std::map<const Symbol*, Expr> shifts_;
  Expr zero_;
};

/// The model's reactions as random events, with each kinetic law as a propensity. It rounds the states' initial values,
/// and refuses what cannot be counted.
std::vector<Reaction> countable_reactions(const SymbolTable& table, SbmlLowering& lowering,
                                          const std::map<const Symbol*, Expr>& states, System& system);

}  // namespace simrun::models::sbml
