#pragma once

#include <map>
#include <set>
#include <vector>

#include "models/sbml/lowering.hpp"

namespace simrun::models::sbml {

/// Fast reactions are always at equilibrium. With N their stoichiometry and v their rates, write N = B C, where B is a
/// basis of N's columns. The amounts are then x = y + B z: the states y follow the slow reactions alone, and the
/// unknown extents z solve C v(x) = 0. So the start keeps whatever the fast reactions conserve. An event that disturbs
/// them makes a new start, with y = x and z = 0.
class FastReactions {
 public:
  /// Adds the extents as states, and tells `lowering` of the amounts. `states` has y for each species that reacts.
  FastReactions(const SymbolTable& table, SbmlLowering& lowering, const std::map<const Symbol*, Expr>& states,
                GraphModelBuilder& model);

  const Exprs& extents() const { return extents_; }
  /// C v, with the name of the reaction that leads each row. Call it once the states have their initial values. It
  /// gives the extents their first guesses.
  std::vector<NamedExpr> equilibria();
  /// If an event's one reset sets anything that they read, this adds the new start to it. True if it did.
  bool restart_after(std::vector<Reset>& resets) const;

 private:
  struct FastSpecies {
    std::uint32_t state;
    Expr amount;
    Exprs yields;  ///< of each reaction
  };

  bool changes_only_by_events(Expr value) const;
  Expr completion_of(std::size_t reaction, Expr rate) const;

  const SymbolTable& table_;
  SbmlLowering& lowering_;
  GraphModelBuilder& model_;
  Expr zero_;
  std::set<std::uint32_t> held_states_;  ///< that only events change
  std::vector<const ReactionDefinition*> reactions_;
  std::vector<FastSpecies> species_;
  std::vector<std::size_t> basis_;
  std::vector<std::vector<double>> combinations_;  ///< C
  Exprs extents_;
  Exprs guesses_;  ///< for the extents, from a state in which they are 0
  std::set<std::uint32_t> states_read_;
};

}  // namespace simrun::models::sbml
