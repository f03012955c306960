/// An algebraic rule does not say which variable it decides. That is a maximum matching of the rules with the variables
/// that nothing else decides. A rule that can be rearranged for its variable then becomes an
/// assignment, so that it holds in initial assignments too, and costs no iteration.

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "models/sbml/symbols.hpp"

namespace simrun::models::sbml {
namespace {

std::size_t mentions(const Math& math, const std::string& id) {
  std::size_t count = math.kind == Math::Kind::name && math.word == id ? 1 : 0;
  for (const Math& operand : math.operands) count += mentions(operand, id);
  return count;
}

/// Solves `left` = `right` for an id that `left` mentions once, if only + - * / lie above it.
std::optional<Math> rearranged(const Math& left, Math right, const std::string& id) {
  if (left.kind == Math::Kind::name) return right;
  if (left.kind != Math::Kind::operation) return std::nullopt;
  std::vector<Math> others = left.operands;
  const auto position = std::ranges::find_if(others, [&](const Math& operand) { return mentions(operand, id) > 0; });
  const bool is_first = position == others.begin();
  const Math inner = std::move(*position);
  others.erase(position);
  if (left.word == "plus" || left.word == "times") {
    right = Math::apply(left.word == "plus" ? "minus" : "divide",
                        {std::move(right), Math::apply(left.word, std::move(others))});
  } else if (left.word == "minus" && others.empty()) {
    right = Math::apply("minus", {std::move(right)});
  } else if ((left.word == "minus" || left.word == "divide") && others.size() == 1) {
    const char* inverse = left.word == "minus" ? "plus" : "times";
    right = Math::apply(is_first ? inverse : left.word, {std::move(others.front()), std::move(right)});
  } else {
    return std::nullopt;
  }
  return rearranged(inner, std::move(right), id);
}

/// Kuhn's algorithm, by augmenting paths.
struct RuleMatching {
  bool augment(std::size_t rule) {
    return std::ranges::any_of(candidates[rule], [&](const Symbol* symbol) {
      if (!visited.insert(symbol).second) return false;
      const auto rival = rule_of.find(symbol);
      if (rival != rule_of.end() && !augment(rival->second)) return false;
      rule_of[symbol] = rule;
      return true;
    });
  }

  std::vector<std::vector<const Symbol*>> candidates;  ///< of each rule, the likeliest first
  std::map<const Symbol*, std::size_t> rule_of;
  std::set<const Symbol*> visited;
};

std::vector<const Symbol*> candidates_of(const Formula& rule, const SymbolTable& table) {
  std::vector<const Symbol*> candidates = table.reached_from(rule.math, rule.line);
  std::erase_if(candidates, [](const Symbol* symbol) {
    return symbol->assignment || symbol->is_state() || symbol->variable->is_constant.value_or(false);
  });
  // Several may do, above all in Level 1, which does not say what is constant. A value of 0 is likely a placeholder.
  std::ranges::stable_sort(candidates, {}, [&](const Symbol* symbol) {
    const SbmlVariable& variable = *symbol->variable;
    return std::tuple(mentions(rule.math, symbol->id) == 0, variable.value.has_value(), variable.kind,
                      variable.is_boundary, variable.value != 0.0);
  });
  return candidates;
}

}  // namespace

void SymbolTable::assign_algebraic_rules() {
  const std::vector<Formula>& rules = document.algebraic_rules;
  RuleMatching matching;
  for (const Formula& rule : rules) {
    matching.candidates.push_back(candidates_of(rule, *this));
    matching.visited.clear();
    if (!matching.augment(matching.candidates.size() - 1))
      document.fail(
          rule.line,
          "the model is overdetermined: all that this algebraic rule reads is constant, or decided elsewhere");
  }
  for (Symbol& symbol : symbols) {
    const auto matched = matching.rule_of.find(&symbol);
    if (matched == matching.rule_of.end()) continue;
    const Formula& rule = rules[matched->second];
    std::optional<Math> solution =
        mentions(rule.math, symbol.id) == 1 ? rearranged(rule.math, {}, symbol.id) : std::nullopt;
    if (solution && std::ranges::count(reached_from(*solution, rule.line), &symbol) == 0) {
      symbol.assignment = Formula{std::move(*solution), rule.line};
    } else {
      symbol.is_unknown = true;
      implicit_rules.push_back(&rule);
    }
  }
}

}  // namespace simrun::models::sbml
