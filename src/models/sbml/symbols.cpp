#include "models/sbml/symbols.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "core/text.hpp"

namespace simrun::models::sbml {
namespace {

template <class Visit>
void for_each_name(const Math& math, const Visit& visit) {
  if (math.kind == Math::Kind::name) visit(math.word);
  for (const Math& operand : math.operands) for_each_name(operand, visit);
}

}  // namespace

SymbolTable::SymbolTable(const SbmlDocument& of) : document(of) {
  for (const SbmlVariable& variable : document.variables) declare(variable.id, variable.line).variable = &variable;
  for (const FunctionBody& body : document.functions) {
    if (by_id_.contains(body.id) || !functions_.emplace(body.id, &body).second)
      document.fail(body.formula.line, "the id " + quote(body.id) + " is used twice");
  }
  for (Symbol& symbol : symbols) {
    if (!symbol.is_species()) continue;
    symbol.compartment = &at(symbol.variable->compartment, symbol.line);
    const SbmlVariable& compartment = *symbol.compartment->variable;
    if (compartment.kind != SbmlVariable::Kind::compartment)
      document.fail(symbol.line, quote(compartment.id) + " is not a compartment");
    symbol.means_concentration = !symbol.variable->has_only_substance_units && !compartment.has_no_dimensions;
  }
  add_rules();
  add_reactions();
  assign_algebraic_rules();
}

Symbol& SymbolTable::declare(const std::string& id, int line) {
  Symbol*& symbol = by_id_[id];
  if (symbol != nullptr)
    document.fail(line, fmt::format("the id {} is already used on line {}", quote(id), symbol->line));
  symbol = &symbols.emplace_back(Symbol{id, line});
  return *symbol;
}

const Symbol* SymbolTable::find(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? found->second : nullptr;
}

const Symbol& SymbolTable::at(const std::string& id, int line) const {
  if (const Symbol* symbol = find(id)) return *symbol;
  std::vector<std::string> known;
  known.reserve(symbols.size());
  for (const Symbol& symbol : symbols) known.push_back(symbol.id);
  document.fail(line, "unknown id " + quote(id) + suggestion(id, known));
}

const FunctionBody& SymbolTable::function(const std::string& id, int line) const {
  const auto found = functions_.find(id);
  if (found == functions_.end()) document.fail(line, "the function " + quote(id) + " is not defined");
  return *found->second;
}

Symbol& SymbolTable::target_of(const Equation& equation, bool changes) {
  const int line = equation.formula.line;
  Symbol& symbol = *by_id_.at(at(equation.target, line).id);
  if (changes && symbol.variable->is_constant.value_or(false))
    document.fail(line, quote(symbol.id) + R"( is constant, so it cannot be changed here; give it constant="false")");
  if (symbol.assignment)
    document.fail(
        line, fmt::format("{} is already decided by the rule on line {}", quote(symbol.id), symbol.assignment->line));
  return symbol;
}

void SymbolTable::add_rules() {
  const auto give = [&](const Formula*& slot, const Equation& equation) {
    if (slot != nullptr)
      document.fail(equation.formula.line,
                    fmt::format("{} already has one of these, on line {}", quote(equation.target), slot->line));
    slot = &equation.formula;
  };
  for (const Equation& rule : document.assignment_rules) target_of(rule, true).assignment = rule.formula;
  for (const Equation& rule : document.rate_rules) give(target_of(rule, true).rate, rule);
  for (const Equation& assignment : document.initial_assignments)
    give(target_of(assignment, false).initial, assignment);
  for (const EventDefinition& event : document.events) {
    for (const Equation& assignment : event.assignments) target_of(assignment, true).is_set_by_event = true;
  }
}

void SymbolTable::add_reactions() {
  for (const ReactionDefinition& reaction : document.reactions) {
    if (!reaction.rate)
      document.fail(reaction.line,
                    "the reaction " + quote(reaction.id) + " has no kinetic law, so it cannot be simulated");
    declare(reaction.id, reaction.line).assignment = reaction.rate;
    for (const Participant& participant : reaction.participants) {
      const int line = participant.stoichiometry.line;
      Symbol& species = *by_id_.at(at(participant.species, line).id);
      if (!species.is_species()) document.fail(line, quote(species.id) + " is not a species");
      if (species.variable->is_boundary) continue;
      if (species.assignment || species.rate != nullptr || species.variable->is_constant.value_or(false))
        document.fail(
            line,
            quote(species.id) +
                R"( is constant or has a rule, so a reaction cannot change it; give it boundaryCondition="true")");
      if (species.reactions.empty() || species.reactions.back() != &reaction) species.reactions.push_back(&reaction);
    }
  }
}

std::vector<const Symbol*> SymbolTable::reached_from(const Math& math, int line) const {
  std::vector<const Symbol*> reached;
  std::unordered_set<const Symbol*> seen;
  const auto add = [&](const std::string& id) {
    const Symbol* symbol = &at(id, line);
    if (seen.insert(symbol).second) reached.push_back(symbol);
  };
  for_each_name(math, add);
  for (std::size_t next = 0; next < reached.size();) {
    const Symbol& symbol = *reached[next++];
    line = symbol.assignment ? symbol.assignment->line : symbol.line;
    if (symbol.assignment) for_each_name(symbol.assignment->math, add);
    if (!symbol.assignment && symbol.means_concentration) add(symbol.compartment->id);
  }
  return reached;
}

}  // namespace simrun::models::sbml
