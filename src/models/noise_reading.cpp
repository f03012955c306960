#include "models/noise_reading.hpp"

#include <algorithm>
#include <map>

#include "core/text.hpp"
#include "expr/graph/math.hpp"

namespace simrun::models {
namespace {

/// Runs `read` on a text of the entry, and reports its error there.
template <class Read>
auto read_text_at(const ConfigNode& entry, const std::string& text, const Read& read) {
  try {
    return read(text);
  } catch (const TextError& error) {
    throw InputError(Diagnostic{entry.location(), entry.path(), error.what(), plain_symbols(text), error.offset()});
  }
}

/// A name such as w, or w[i] with its index worked out.
std::string process_name(BuildContext& reader, const ConfigNode& entry, std::span<const IndexValue> indices) {
  check_user_name(array_name_in(entry.key()), entry);
  return read_text_at(entry, entry.key(), [&](const std::string& text) {
    const ParsedKey key = parse_key(text);
    Subscripts subscripts;
    for (const ParsedKey::Subscript& subscript : key.subscripts) {
      if (subscript.last) throw TextError("a key here names one Wiener process, so it takes no range", 0);
      subscripts = subscripts.then(index_from(build_term(subscript.first, reader.graph(), reader.parameters, indices)));
    }
    return element_name(key.name, subscripts);
  });
}

void read_shared_noise(BuildContext& reader, const StateEquation& equation, const ArrayKey& key,
                       GraphModelBuilder& model) {
  const ConfigNode& processes = equation.elements.entry(equation.element);
  if (processes.json().items().empty()) processes.fail(R"(names no Wiener process; write one, as in {"w": 1})");
  const auto indices = key.indices_at(equation.elements.subscripts()[equation.element]);
  TypedExpr like = equation.meaning;
  if (like.dimension) like.dimension = *like.dimension * dimensions::time.to_the(-0.5);

  std::map<std::string, Expr> coefficients;
  for (const ConfigNode& entry : processes.items()) {
    const auto build = [&](const std::string& text) {
      return build_term(parse_expression(text), reader.graph(), model.scope, indices, key.elements.size());
    };
    const TypedExpr term = entry.is(Json::Type::number) ? reader.expression(entry, model.scope)
                                                        : read_text_at(entry, entry.json().text(), build);
    reader.check_like(entry, term, like, "the noise of " + equation.elements.name_of(equation.element));
    Expr& sum = coefficients[process_name(reader, entry, indices)];
    sum = sum ? sum + term.expr : term.expr;
  }
  System::State& state = model.system.states[equation.state];
  Expr variance = reader.graph().constant(0);
  for (const auto& [name, coefficient] : coefficients) {
    state.shared_noise.push_back({name, coefficient});
    variance += coefficient * coefficient;
  }
  state.noise = sqrt(variance);
}

}  // namespace

FieldSchema noise_field() {
  const FieldSchema coefficient = field::expression("", "");
  return field::map(
      "noise", field::one_of("", {coefficient, field::map("", coefficient, "")}, ""),
      "State to the coefficient of its own Wiener process (Ito), or to named processes and their coefficients.");
}

std::optional<std::vector<bool>> read_noise(BuildContext& reader, const ConfigNode& map, GraphModelBuilder& model) {
  std::map<std::string, ArrayKey> keys;
  return read_equations(reader, map, model, [&](const StateEquation& equation) {
    const ConfigNode& entry = equation.elements.entry(equation.element);
    if (model.span.direction() < 0) entry.fail("cannot run backward in time");
    if (entry.is(Json::Type::object))
      return read_shared_noise(reader, equation,
                               keys.try_emplace(entry.key(), reader, entry, entry.key()).first->second, model);
    model.system.states[equation.state].noise = equation.read(model, "the noise of ", dimensions::time.to_the(-0.5));
  });
}

}  // namespace simrun::models
