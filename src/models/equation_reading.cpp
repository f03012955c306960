#include "models/equation_reading.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "ode/delays/delay_builder.hpp"
#include "scenario/tables/signal_reader.hpp"

namespace simrun::models {
namespace {

PointColumn time_column(const std::string& time_name) {
  if (time_name == "n") return {"time", {"n", "t", "time", "step"}, dimensions::none};
  return {"time", {"t", "time"}, dimensions::time};
}

/// One whose definition has an error is still a column, so that what names it gets no second error.
void add_as_columns(BuildContext& reader, const ConfigNode& entry, GraphModelBuilder& model) {
  const std::string name = array_name_in(entry.key());
  if (!model.scope.owns(name)) return model.add_column(name, {reader.graph().constant(not_a_number)});
  for (const Subscripts subscripts : model.scope.elements_of(name)) {
    const std::string column = element_name(name, subscripts);
    TypedExpr term{reader.graph().constant(not_a_number)};
    const bool is_defined = reader.diagnostics.attempt([&] { term = model.scope.meaning_of(column); });
    if (is_defined) model.system.definitions.push_back({column, term.expr});
    // An array whose keys have an error has no elements, and must not pass for a single value.
    if (subscripts.rank > 0 || name == entry.key()) model.add_column(column, term);
  }
}

/// The meaning of an element that must be a state.
TypedExpr state_called(const std::string& name, Subscripts subscripts, const ConfigNode& entry,
                       const GraphModelBuilder& model) {
  const std::optional<TypedExpr> meaning = model.scope.meaning_of(name, subscripts);
  if (!meaning && model.scope.owns(name)) {
    if (subscripts.rank > 0) entry.fail(model.scope.describe_missing(name, subscripts));
    entry.fail(fmt::format("{0} is an array, so a key names its elements, as in {0}[0] or {0}[i=0..9]", name));
  }
  if (meaning && meaning->expr.op() == Op::variable && meaning->expr.node().address().buffer == state_buffer) {
    const std::string declared(
        split_element_name(model.system.states[meaning->expr.node().address().index].name).first);
    if (declared == name || plain_symbols(declared) == plain_symbols(name)) return *meaning;
  }
  std::vector<std::string> known;
  for (const System::State& state : model.system.states) {
    const std::string_view array = split_element_name(state.name).first;
    if (known.empty() || known.back() != array) known.emplace_back(array);
  }
  entry.fail(quote(name) + " is not a state" + suggestion(name, known));
}

double lag_of(const std::string& name, std::span<const TypedExpr> indices, Expr n) {
  const Expr index = indices.front().expr;
  const Expr zero = literal(0, n);
  const Expr offset = substitute(tape_of(index), {std::span(&zero, 1)}).front();
  const double lag =
      offset.is_run_constant() && derivative(index, n).is(1) && indices.size() == 1 ? -offset.specialize() : -1;
  if (!(lag >= 0) || lag != std::floor(lag))
    throw TextError(fmt::format("an earlier value is written {0}[n-1], {0}[n-2] and so on", name), 0);
  if (lag > static_cast<double>(limits::lag))
    throw TextError(fmt::format("this looks back more than {} steps, which is the limit", limits::lag), 0);
  return lag;
}

FieldSchemas input_forms(const std::string& time_name) {
  const FieldSchemas shared{
      field::choice("interpolate", {"linear", "hold", "cubic", "monotone"}, "How the points are joined.")
          .with_default("linear"),
      repeat_field(time_column(time_name).dimension)};
  return points_forms(time_column(time_name), {"column", {"the input's name"}}, shared);
}

}  // namespace

Expr shifted_back(Expr subject, double lag, Expr start, const EarlierVariable& earlier) {
  const Tape tape = tape_of(subject);
  const auto shift = [&](std::size_t i, const Operands& operands) {
    const Expr original = tape.originals[i];
    if (original.op() != Op::variable || lag == 0) return rebuilt(original, operands);
    return original.node().address().buffer == time_buffer ? max(original - lag, start) : earlier(original, lag);
  };
  return rewrite(tape, shift).front();
}

TypedExpr read_earlier_value(Scope& scope, Expr n, const std::string& name, std::span<const TypedExpr> indices,
                             const EarlierVariable& earlier) {
  const std::size_t rank = scope.rank_of(name);
  const auto found = rank > 0 ? scope.element(name, indices.first(rank)) : scope.find(name);
  if (!found) throw TextError("unknown name " + quote(name) + suggestion(name, scope.known()), 0);
  const double lag = lag_of(name + std::string("[i][j][k]", 3 * rank), indices.subspan(rank), n);
  TypedExpr term = *found;
  term.expr = shifted_back(term.expr, lag, literal(0, n), earlier);
  return term;
}

void allow_delays(GraphModelBuilder& model) {
  model.scope.on_delay = [&model, on_delay = DelayBuilder(model.system, model.start_time)](Expr subject,
                                                                                           double lag) mutable {
    if (model.span.direction() < 0) throw TextError("a delay cannot run backward in time", 0);
    return on_delay(subject, lag);
  };
}

TypedExpr read_input(BuildContext& reader, const ConfigNode& entry, const OutputVariable& time) {
  return read_signal_at(reader, entry, time_column(time.name), {"column", {entry.key()}}, time.term.expr);
}

FieldSchema gravity_field() {
  return field::value("gravity", dimensions::acceleration, "The acceleration of gravity, downward.")
      .positive()
      .with_default(9.80665);
}

FieldSchema steps_field() {
  return field::whole("steps", "How many steps to take.").between(0, 1e10).required().with_sample("50");
}

FieldSchema define_field() {
  return field::map("define", field::expression("", ""), "Named expressions, in any order. They can be columns.");
}

FieldSchema inputs_field(const std::string& time_name) {
  return field::map("inputs",
                    field::one_of(
                        "", [time_name] { return input_forms(time_name); }, ""),
                    "Named signals, from points or from a file. The end values hold outside their range.");
}

std::vector<ArrayDeclaration> read_states(BuildContext& reader, const ConfigNode& map, GraphModelBuilder& model) {
  std::vector<ArrayDeclaration> states;
  for (const std::vector<ConfigNode>& entries : grouped_by_name(map.items())) {
    const std::string name = array_name_in(entries.front().key());
    reader.diagnostics.attempt([&] { model.scope.declare(name, entries.front()); });
    const bool is_sound = reader.diagnostics.attempt([&] {
      ArrayDeclaration elements(reader, entries);
      elements.require_some();
      states.push_back(std::move(elements));
    });
    for (std::size_t k = 0; is_sound && k < states.back().size(); ++k) {
      TypedExpr term{reader.graph().constant(0)};
      states.back().attempt(k, [&] { term = states.back().value(k); });
      const std::string element = states.back().name_of(k);
      term.expr = model.system.add_state(element, term.expr);
      model.add_column(element, term);
    }
  }
  return states;
}

std::vector<std::uint32_t> states_named_by(BuildContext& reader, const ConfigNode& entry,
                                           const GraphModelBuilder& model) {
  ArrayKey key(reader, entry, entry.key().empty() ? entry.text() : entry.key());
  if (key.rank == 0 && model.scope.owns(key.name)) key.elements = model.scope.elements_of(key.name);
  std::vector<std::uint32_t> states;
  states.reserve(key.elements.size());
  for (const Subscripts subscripts : key.elements)
    states.push_back(state_called(key.name, subscripts, entry, model).expr.node().address().index);
  return states;
}

Expr StateEquation::read(GraphModelBuilder& model, const char* what, const Dimension& factor) const {
  TypedExpr like = meaning;
  if (like.dimension) like.dimension = *like.dimension * factor;
  return elements.expression_like(element, model.scope, like, what).expr;
}

std::optional<std::vector<bool>> read_equations(BuildContext& reader, const ConfigNode& map, GraphModelBuilder& model,
                                                const std::function<void(const StateEquation&)>& use) {
  std::vector<bool> has_equation(model.system.states.size());
  bool keys_are_sound = true;
  for (const std::vector<ConfigNode>& entries : grouped_by_name(map.items())) {
    const auto read_group = [&] {
      ArrayDeclaration elements(reader, entries);
      for (std::size_t k = 0; k < elements.size(); ++k) {
        const TypedExpr meaning = state_called(elements.name(), elements.subscripts()[k], elements.entry(k), model);
        const std::uint32_t state = meaning.expr.node().address().index;
        has_equation[state] = true;
        elements.attempt(k, [&] { use({elements, k, state, meaning}); });
      }
    };
    keys_are_sound = reader.diagnostics.attempt(read_group) && keys_are_sound;
  }
  return keys_are_sound ? std::optional(has_equation) : std::nullopt;
}

void check_all_driven(BuildContext& reader, const std::vector<ArrayDeclaration>& states,
                      const std::vector<bool>& is_driven, const std::string& advice) {
  auto first = is_driven.begin();
  for (const ArrayDeclaration& elements : states) {
    const auto last = first + static_cast<std::ptrdiff_t>(elements.size());
    const auto k = static_cast<std::size_t>(std::find(first, last, false) - first);
    std::vector<std::string> names;
    for (std::size_t i = k; i < elements.size(); ++i) {
      if (!first[static_cast<std::ptrdiff_t>(i)]) names.push_back(quote(elements.name_of(i)));
    }
    if (!names.empty())
      reader.diagnostics.add(elements.entry(k).diagnostic("nothing changes " + listed(names, "or") + advice));
    first = last;
  }
}

void read_inputs_and_definitions(BuildContext& reader, const ConfigNode& section, GraphModelBuilder& model) {
  const std::vector<ConfigNode> inputs = section["inputs"].items();
  for (const ConfigNode& entry : inputs) {
    reader.diagnostics.attempt([&] {
      model.scope.declare(entry.key(), entry);
      model.scope.add(entry.key(), read_input(reader, entry, model.time()));
    });
  }
  reader.read_definitions(section["define"], model.scope);
  model.end_default_columns();
  for (const std::vector<ConfigNode>& entries : grouped_by_name(section["define"].items()))
    add_as_columns(reader, entries.front(), model);
  const bool has_states = section["states"] && !section["states"].json().items().empty();
  if (!has_states) model.end_default_columns();
  for (const ConfigNode& entry : inputs) add_as_columns(reader, entry, model);
  if (!has_states && section["define"].items().empty()) model.end_default_columns();
}

}  // namespace simrun::models
