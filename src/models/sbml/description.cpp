#include "models/sbml/description.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "models/sbml/given_values.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::models {
namespace sbml {
namespace {

/// An id, what there is to say of it, and its name.
using DescribedRow = std::array<std::string, 3>;

std::string section_text(const std::string& title, const std::vector<DescribedRow>& rows) {
  constexpr std::size_t widest = 48;
  std::array<std::size_t, 2> widths{};
  for (const DescribedRow& row : rows) {
    for (std::size_t k = 0; k < widths.size(); ++k) widths[k] = std::max(widths[k], std::min(widest, row[k].size()));
  }
  std::string text = rows.empty() ? "" : fmt::format("\n{} ({}):\n", title, rows.size());
  for (const auto& [id, detail, name] : rows)
    text += "  " +
            printable(
                trimmed(fmt::format("{:<{}}  {:<{}}  {}", id, widths[0], detail, widths[1], name == id ? "" : name))) +
            "\n";
  return text;
}

std::string value_text(const Symbol& symbol) {
  const SbmlVariable& variable = *symbol.variable;
  if (symbol.assignment || symbol.is_unknown) return "by a rule";
  if (symbol.initial != nullptr) return "by an initial assignment";
  if (!variable.value) return "no value";
  const std::string number = exact_text(*variable.value);
  if (!symbol.is_species()) return symbol.is_state() ? number + " at the start" : number;
  return (variable.value_is_amount ? symbol.id : concentration_name(symbol.id)) + " = " + number;
}

std::string side_text(const ReactionDefinition& reaction, bool of_products) {
  std::vector<std::string> terms;
  for (const Participant& each : reaction.participants) {
    if (each.is_product != of_products) continue;
    const Math& count = each.stoichiometry.math;
    std::string factor = count.kind == Math::Kind::name ? count.word : "(a formula)";
    if (count.kind == Math::Kind::number) factor = exact_text(count.number);
    terms.push_back(factor == "1" ? each.species : factor + " " + each.species);
  }
  return terms.empty() ? "0" : fmt::format("{}", fmt::join(terms, " + "));
}

std::string description_of(const SbmlDocument& document) {
  const SymbolTable table(document);
  std::array<std::vector<DescribedRow>, 4> variables;
  for (const SbmlVariable& variable : document.variables) {
    const Symbol& symbol = table.at(variable.id, variable.line);
    const std::string where =
        symbol.is_species() ? ", in " + variable.compartment + (variable.is_boundary ? ", boundary" : "") : "";
    variables.at(static_cast<std::size_t>(variable.kind))
        .push_back({variable.id, value_text(symbol) + where, variable.name});
  }
  std::vector<DescribedRow> reactions;
  for (const ReactionDefinition& reaction : document.reactions) {
    const std::string arrow = reaction.is_reversible ? " <-> " : " -> ";
    reactions.push_back(
        {reaction.id,
         side_text(reaction, false) + arrow + side_text(reaction, true) + (reaction.is_fast ? ", fast" : ""),
         reaction.name});
  }
  std::vector<DescribedRow> events;
  for (const EventDefinition& event : document.events) {
    std::vector<std::string> targets;
    targets.reserve(event.assignments.size());
    for (const Equation& assignment : event.assignments) targets.push_back(assignment.target);
    events.push_back({event.id, targets.empty() ? "" : "sets " + listed(targets), ""});
  }
  return fmt::format("{}: SBML Level {} Version {}\n",
                     printable(document.title.empty() ? *document.file : document.title), document.level,
                     document.version) +
         section_text("Species", variables[0]) + section_text("Compartments", variables[2]) +
         section_text("Parameters", variables[1]) + section_text("Stoichiometries", variables[3]) +
         section_text("Reactions", reactions) + section_text("Events", events);
}

}  // namespace
}  // namespace sbml

std::string describe_sbml(const std::string& path) {
  try {
    return sbml::description_of(*sbml::read_document(read_text_file(path), path));
  } catch (const TextError& error) {
    throw InputError(Diagnostic{{}, "", error.what()});
  }
}

}  // namespace simrun::models
