#include "api/user_model.hpp"

#include <cmath>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "sim/graph/graph_model_builder.hpp"

namespace simrun::api {
namespace {

/// The model's expressions, with the parameters that a scenario gives.
std::vector<TypedExpr> read_user_terms(const UserModel& user, BuildContext& reader, const ConfigNode& section) {
  std::vector<TypedExpr> parameters;
  bool are_sound = true;
  for (const FieldSchema& key : user.parameters) {
    are_sound &= reader.diagnostics.attempt([&] { parameters.push_back(reader.value(section[key.name])); });
    // The definition's dimensions were checked with those of the defaults, so a unit in the scenario adds none.
    if (are_sound) parameters.back().has_units = key.dimension.has_value();
    if (are_sound) parameters.back().dimension = key.dimension;
  }
  if (!are_sound) throw InputError();
  std::vector<TypedExpr> terms;
  terms.reserve(user.ops.size());
  try {
    for (const RecordedOp& op : user.ops) terms.push_back(replay(op, reader.graph(), terms, parameters));
  } catch (const TextError& error) {
    section.fail(error.what());
  }
  return terms;
}

std::vector<Reset> user_resets(const UserModel::Assignments& assignments, const std::vector<TypedExpr>& terms) {
  if (assignments.states.empty()) return {};
  Reset reset{assignments.states, {}};
  for (const std::size_t value : assignments.values) reset.values.push_back(terms[value].expr);
  return {reset};
}

Event user_event(const UserModel::Trigger& trigger, const std::vector<TypedExpr>& terms, const TimeSpan& span,
                 const ConfigNode& section) {
  Event event{.name = trigger.name,
              .trigger = trigger.kind,
              .resets = user_resets(trigger.set, terms),
              .on_zeno = user_resets(trigger.on_zeno, terms),
              .stops = trigger.stops};
  const Expr value = terms[trigger.value].expr;
  if (trigger.kind == Event::Trigger::when || trigger.kind == Event::Trigger::crosses) {
    event.guard = value;
    return event;
  }
  if (!holds(abs(value) < infinity))
    section.fail("the time of the event " + quote(event.name) + " is not a finite number");
  event.times = {value};
  if (trigger.kind == Event::Trigger::at) return event;
  const double duration = std::isfinite(span.stop) ? std::abs(span.stop - span.start) : 0;
  if (!holds(std::max(1e-10 * duration, 64 * epsilon * std::abs(span.start)) < value))
    section.fail("the period of the event " + quote(event.name) +
                 " must be above 0, and let it fire at most 1e10 times");
  event.times.push_back(literal(0, value));
  return event;
}

std::optional<Dimension> dimension_of_statistic(Measure::Kind kind, const TypedExpr& subject) {
  if (kind == Measure::Kind::time_of_max || kind == Measure::Kind::time_of_min) return dimensions::time;
  if (!subject.dimension) return std::nullopt;
  return kind == Measure::Kind::integral ? *subject.dimension * dimensions::time : *subject.dimension;
}

std::unique_ptr<Model> read_user_model(const UserModel& user, BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode section = scenario["model"];
  GraphModelBuilder model(reader, scenario, GraphModelBuilder::Time::needs_stop);
  const std::vector<TypedExpr> terms = read_user_terms(user, reader, section);
  for (const UserModel::State& state : user.states) {
    const Expr initial = terms[state.initial].expr;
    if (!holds(abs(initial) < infinity))
      section.fail("the initial value of " + quote(state.name) + " is not a finite number");
    const Expr variable = model.system.add_state(state.name, initial);
    if (state.derivative) model.system.set_derivative(variable, terms[*state.derivative].expr);
  }
  for (const UserModel::Column& column : user.columns) model.add_column(column.name, terms[column.value]);
  for (const UserModel::Trigger& trigger : user.events)
    model.system.events.push_back(user_event(trigger, terms, model.span, section));
  for (const UserModel::Statistic& result : user.results) {
    const TypedExpr& subject = terms[result.value];
    model.add_result(result.name, result.kind, subject.expr, dimension_of_statistic(result.kind, subject));
  }
  model.report_events();
  return model.build();
}

}  // namespace

ModelType model_type(UserModel user) {
  const auto shared = std::make_shared<const UserModel>(std::move(user));
  return {
      field::object(shared->name, shared->parameters, shared->help),
      [shared](BuildContext& reader, const ConfigNode& scenario) { return read_user_model(*shared, reader, scenario); },
      "10"};
}

}  // namespace simrun::api
