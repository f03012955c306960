#pragma once

#include <map>
#include <vector>

#include "models/reactions/gillespie.hpp"
#include "models/sbml/lowering.hpp"

namespace simrun::models::sbml {

/// The model's reactions as random events, with each kinetic law as a propensity. It rounds the states' initial values,
/// and refuses what cannot be counted.
std::vector<Reaction> countable_reactions(const SymbolTable& table, SbmlLowering& lowering,
                                          const std::map<const Symbol*, Expr>& states, System& system);

}  // namespace simrun::models::sbml
