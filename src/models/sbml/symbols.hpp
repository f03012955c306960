#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "models/sbml/document.hpp"

namespace simrun::models::sbml {

/// An id of a model, and what decides its value.
struct Symbol {
  bool is_species() const { return variable != nullptr && variable->kind == SbmlVariable::Kind::species; }
  bool is_state() const { return rate != nullptr || !reactions.empty() || is_set_by_event; }

  std::string id;
  int line = 0;
  const SbmlVariable* variable = nullptr;  ///< null for a reaction
  std::optional<Formula> assignment{};     ///< its rule, an algebraic rule solved for it, or a reaction's rate
  const Formula* rate = nullptr;
  const Formula* initial = nullptr;
  bool is_set_by_event = false;
  bool is_unknown = false;  ///< the `implicit_rules` decide it
  // Of a species:
  const Symbol* compartment = nullptr;
  bool means_concentration = false;                    ///< in formulas
  std::vector<const ReactionDefinition*> reactions{};  ///< that change it, each once
};

/// The ids of a model. Making it checks that each is declared once, and decided in only one way.
class SymbolTable {
 public:
  /// The document must outlive it. Throws `InputError`.
  explicit SymbolTable(const SbmlDocument& of);

  const Symbol* find(const std::string& id) const;
  /// Fails, at `line`, if there is none.
  const Symbol& at(const std::string& id, int line) const;
  const FunctionBody& function(const std::string& id, int line) const;
  /// All that a formula reads, directly or through assignments and compartments. Those that it names come first.
  std::vector<const Symbol*> reached_from(const Math& math, int line) const;

  const SbmlDocument& document;
  std::deque<Symbol> symbols;
  std::vector<const Formula*> implicit_rules;  ///< the algebraic rules that could not be made assignments

 private:
  Symbol& declare(const std::string& id, int line);
  Symbol& target_of(const Equation& equation, bool changes);
  void add_rules();
  void add_reactions();
  /// In algebraic_rules.cpp.
  void assign_algebraic_rules();

  std::unordered_map<std::string, Symbol*> by_id_;
  std::unordered_map<std::string, const FunctionBody*> functions_;
};

}  // namespace simrun::models::sbml
