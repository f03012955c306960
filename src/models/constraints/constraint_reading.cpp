#include "models/constraints/constraint_reading.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "models/equation_reading.hpp"

namespace simrun::models {
namespace {

/// The offset of an '=' that stands alone and outside all brackets.
std::optional<std::size_t> find_equals_sign(const std::string& text) {
  std::optional<std::size_t> found;
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '(' || text[i] == '[') ++depth;
    if (text[i] == ')' || text[i] == ']') --depth;
    const bool is_alone = (i == 0 || std::string_view("<>!=").find(text[i - 1]) == std::string_view::npos) &&
                          (i + 1 == text.size() || text[i + 1] != '=');
    if (text[i] != '=' || depth != 0 || !is_alone) continue;
    if (found) throw TextError("a constraint has one '='; write a second constraint for this", i);
    found = i;
  }
  return found;
}

/// "A = B" as A - B. The sign is parsed as a comparison, which binds as loosely and keeps the offsets.
ParsedExpr parse_constraint(std::string text) {
  const std::optional<std::size_t> sign = find_equals_sign(text);
  if (sign) text[*sign] = '<';
  ParsedExpr syntax = parse_expression(text);
  PostfixOp& last = syntax.items.back();
  if (last.kind == PostfixOp::Kind::operation && (last.offset == sign || last.word == "==")) last.word = "-";
  return syntax;
}

/// `key` gives the indices, if the constraint has a range.
void read_constraint(BuildContext& reader, const ConfigNode& entry, const ArrayKey* key, GraphModelBuilder& model,
                     ConstraintBuilder& constraints) {
  const std::string text = entry.is(Json::Type::string) ? plain_symbols(entry.text()) : to_text(entry.json());
  try {
    const ParsedExpr syntax = parse_constraint(text);
    const auto add = [&](const std::string& name, std::span<const IndexValue> indices, std::size_t repeats) {
      const TypedExpr term = build_term(syntax, reader.graph(), model.scope, indices, repeats);
      if (term.is_condition) throw TextError("expected 'A = B', or an expression that should be 0, not a condition", 0);
      constraints.add_constraint(name + " " + quote(text), term.expr);
    };
    if (key == nullptr) return add(entry.path(), {}, 1);
    for (const Subscripts subscripts : key->elements)
      add(element_name(key->name, subscripts), key->indices_at(subscripts), key->elements.size());
  } catch (const TextError& error) {
    throw InputError(Diagnostic{entry.location(), entry.path(), error.what(), text, error.offset()});
  }
}

}  // namespace

FieldSchemas constraint_keys() {
  const FieldSchema equation = field::expression("", "");
  return {
      field::map("unknowns", values_field(), "Algebraic variables, or ranges of them, each with a first guess."),
      field::list("constraints", field::one_of("", {equation, field::map("", equation, "")}, ""),
                  "Equations 'A = B', or expressions that equal 0, which may use der(). An object gives them names, "
                  "or ranges such as node[i=1..9]."),
      field::choice("initial", {"steady"}, "Start from the steady state that the written values lead to."),
  };
}

void read_unknowns(BuildContext& reader, const ConfigNode& section, GraphModelBuilder& model,
                   ConstraintBuilder& constraints) {
  const std::size_t first = model.system.states.size();
  read_states(reader, section["unknowns"], model);
  for (std::size_t i = first; i < model.system.states.size(); ++i) constraints.mark_unknown(model.system.state(i));
}

void read_constraints(BuildContext& reader, const ConfigNode& section, const std::vector<bool>& has_derivative,
                      GraphModelBuilder& model, ConstraintBuilder& constraints) {
  for (const ConfigNode& item : section["constraints"].items()) {
    reader.diagnostics.attempt([&] {
      if (!item.is(Json::Type::object)) return read_constraint(reader, item, nullptr, model, constraints);
      for (const ConfigNode& entry : item.items()) {
        const ArrayKey key(reader, entry, entry.key());
        read_constraint(reader, entry, &key, model, constraints);
      }
    });
  }
  for (std::size_t i = 0; i < has_derivative.size(); ++i) {
    if (!has_derivative[i]) constraints.leave_derivative(model.system.state(i));
  }
  for (const std::uint32_t i : constraints.unknowns()) {
    if (i >= has_derivative.size() || !has_derivative[i]) continue;
    reader.diagnostics.add(section["derivatives"].diagnostic(
        quote(model.system.states[i].name) + " is an unknown, so it takes no derivative; move it to 'states'"));
  }
  if (section["initial"].given()) constraints.start_steady();
}

}  // namespace simrun::models
