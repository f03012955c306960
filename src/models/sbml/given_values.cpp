#include "models/sbml/given_values.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace simrun::models::sbml {
namespace {

const FieldSchema& any_number() {
  static const FieldSchema field;
  return field;
}

}  // namespace

GivenValues::GivenValues(BuildContext& reader, const ConfigNode& values, const SymbolTable& table)
    : reader_(reader), values_(values) {
  for (const ConfigNode& entry : values.items()) reader.diagnostics.attempt([&] { read_override(entry, table); });
  for (const Symbol& symbol : table.symbols) {
    const bool is_parameter = reader.parameters.owns(symbol.id) && reader.parameters.rank_of(symbol.id) == 0;
    if (!is_parameter || given_.contains(&symbol)) continue;
    if (symbol.assignment)
      table.document.fail(symbol.assignment->line, "this decides " + quote(symbol.id) +
                                                       ", so the scenario cannot have a parameter of that name");
    if (const std::optional<TypedExpr> term = reader.parameters.find(symbol.id)) given_[&symbol] = {term->expr};
  }
}

void GivenValues::read_override(const ConfigNode& entry, const SymbolTable& table) {
  const std::string& name = entry.key();
  const bool is_concentration = name.starts_with('[') && name.ends_with(']');
  const Symbol* symbol = table.find(is_concentration ? name.substr(1, name.size() - 2) : name);
  if (symbol == nullptr || (is_concentration && !symbol->is_species())) {
    std::vector<std::string> known;
    known.reserve(table.document.variables.size());
    for (const SbmlVariable& variable : table.document.variables) known.push_back(variable.id);
    entry.fail("the model has no species, parameter or compartment " + quote(name) + suggestion(name, known));
  }
  if (symbol->assignment)
    entry.fail(
        fmt::format("cannot be set, because the formula on line {} of the model decides it", symbol->assignment->line));
  if (given_.contains(symbol))
    entry.fail("both the amount and the concentration of " + symbol->id + " are given; remove one");
  const TypedExpr term = reader_.value(entry);
  if (term.has_units) entry.fail("is in the model's own units, so write it with none");
  given_[symbol] = {term.expr, is_concentration};
  handles_[name] = term.expr;
}

std::optional<GivenValue> GivenValues::of(const Symbol& symbol) {
  if (const auto found = given_.find(&symbol); found != given_.end()) return found->second;
  const SbmlVariable& variable = *symbol.variable;
  if (symbol.initial != nullptr) return std::nullopt;
  std::optional<double> number = variable.value;
  if (!number && (symbol.is_unknown || variable.kind == SbmlVariable::Kind::compartment)) {
    number = 1;
    if (!symbol.is_unknown && !variable.has_no_dimensions)
      reader_.warn("no_size", values_,
                   "the compartment " + quote(symbol.id) + " has no size, so it is taken as 1; give it one here");
  }
  if (!number) return std::nullopt;
  const GivenValue value{reader_.graph().parameter(*number), symbol.is_species() && !variable.value_is_amount};
  const std::string name = value.name_for(symbol);
  handles_[name] = value.expr;
  reader_.values_read.push_back({path_of(name), {value.expr}, &any_number(), value.expr});
  return given_[&symbol] = value;
}

Expr GivenValues::offset_of(const std::string& name) {
  if (handles_.contains(name) || !reader_.needs_parameter_slot || !reader_.needs_parameter_slot(path_of(name)))
    return {};
  Expr& offset = offsets_[name];
  if (!offset) offset = reader_.graph().parameter(0);
  return offset;
}

void GivenValues::add_path(const std::string& name, Expr value) {
  if (!handles_.contains(name)) reader_.values_read.push_back({path_of(name), {value}, &any_number(), offset_of(name)});
}

}  // namespace simrun::models::sbml
