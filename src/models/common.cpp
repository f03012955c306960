#include "models/common.hpp"

#include "core/text.hpp"
#include "expr/piecewise.hpp"
#include "scenario/points.hpp"

namespace simrun {
namespace {

PointColumn time_column(const std::string& time_name) {
  if (time_name == "n") return {"time", {"n", "t", "time", "step"}, dimensions::none};
  return {"time", {"t", "time"}, dimensions::time};
}

Term read_input(Reader& reader, const Entry& entry, const Named& time) {
  auto [signal, term] = read_signal(reader, entry, time_column(time.name), {"column", {entry.key()}});
  term.expr = TableFunction(reader.graph(), signal)(time.term.expr);
  return term;
}

/// One whose definition has a fault is still a column, so that what names it is not faulted too.
void add_as_column(Reader& reader, const Entry& entry, GraphModel& model) {
  const bool defined = reader.faults.attempt([&] {
    const Term term = model.scope.meaning_of(entry.key());
    model.add_column(entry.key(), term);
    model.system.definitions.push_back({entry.key(), term.expr});
  });
  if (!defined) model.add_column(entry.key(), {reader.graph().constant(not_a_number)});
}

}  // namespace

Field gravity_field() {
  return field::value("gravity", dimensions::acceleration, "The acceleration of gravity, downward.")
      .positive()
      .with_default(9.80665);
}

Field steps_field() {
  return field::whole("steps", "How many steps to take.").between(0, 1e10).required().with_sample("50");
}

Field define_field() {
  return field::map("define", field::expression("", ""), "Named expressions, in any order. They can be columns.");
}

Field inputs_field(const std::string& time_name) {
  const Fields shared{
      field::choice("interpolate", {"linear", "hold", "cubic"}, "How the points are joined.").with_default("linear")};
  return field::map(
      "inputs", field::one_of("", points_forms(time_column(time_name), {"column", {"the input's name"}}, shared), ""),
      "Named signals, from points or from a file. The end values hold outside their range.");
}

void read_states(Reader& reader, const Entry& map, GraphModel& model) {
  for (const Entry& entry : map.items()) {
    Term term{reader.graph().constant(0)};
    reader.faults.attempt([&] { model.scope.declare(entry.key(), entry); });
    reader.faults.attempt([&] { term = reader.value(entry); });
    term.expr = model.system.add_state(entry.key(), term.expr);
    model.add_column(entry.key(), term);
  }
}

std::uint32_t state_named_by(const Entry& entry, const GraphModel& model) {
  const std::string& name = entry.key().empty() ? entry.text() : entry.key();
  const Expr meaning = model.scope.owns(name) ? model.scope.meaning_of(name).expr : Expr{};
  const bool is_state = meaning && meaning.op() == Op::variable && meaning.node().address().bank == state_bank &&
                        plain_symbols(model.system.states[meaning.node().address().index].name) == plain_symbols(name);
  if (!is_state) entry.fail(quote(name) + " is not a state" + suggestion(name, names_of(model.system.states)));
  return meaning.node().address().index;
}

void read_inputs_and_definitions(Reader& reader, const Entry& section, GraphModel& model) {
  const std::vector<Entry> inputs = section["inputs"].items();
  for (const Entry& entry : inputs) {
    reader.faults.attempt([&] {
      model.scope.declare(entry.key(), entry);
      model.scope.add(entry.key(), read_input(reader, entry, model.time()));
    });
  }
  reader.read_definitions(section["define"], model.scope);
  model.end_default_columns();
  for (const Entry& entry : section["define"].items()) add_as_column(reader, entry, model);
  if (section["states"].items().empty()) model.end_default_columns();
  for (const Entry& entry : inputs) add_as_column(reader, entry, model);
  if (section["states"].items().empty() && section["define"].items().empty()) model.end_default_columns();
}

}  // namespace simrun
