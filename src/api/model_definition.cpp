#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "api/registry.hpp"
#include "api/user_model.hpp"
#include "core/text.hpp"
#include "simrun/model.hpp"

namespace simrun {

using namespace api;

namespace {

Measure::Kind measure_kind(Statistic statistic) {
  switch (statistic) {
    case Statistic::final_value: return Measure::Kind::final_value;
    case Statistic::max: return Measure::Kind::max;
    case Statistic::min: return Measure::Kind::min;
    case Statistic::time_of_max: return Measure::Kind::time_of_max;
    case Statistic::time_of_min: return Measure::Kind::time_of_min;
    case Statistic::integral: return Measure::Kind::integral;
    case Statistic::mean: return Measure::Kind::mean;
    case Statistic::rms: return Measure::Kind::rms;
  }
  throw Error(Error::Kind::misuse, "this is not a value of Statistic");
}

}  // namespace

struct ModelDefinition::State {
  [[noreturn]] void refuse(const std::string& message) const {
    throw Error(Error::Kind::misuse, "the model " + quote(model.name) + ": " + message);
  }

  void check_name(const std::string& name) const {
    static const Json nothing;
    static const FieldSchema any = field::anything("", "");
    try {
      check_user_name(name, ConfigNode(nothing, any));
    } catch (const InputError& error) {
      refuse(error.diagnostics().front().message);
    }
  }

  /// Columns, results and events share their names. This comes after every other check, so a refused call takes none.
  void claim(const std::string& name) {
    check_name(name);
    if (!names.insert(name).second)
      refuse(quote(name) + " is already the name of a state, a column, a result or an event");
  }

  /// The value of a number or a quantity, as a constant.
  RecordedOp parse_constant(const std::string& text) const {
    if (const std::optional<double> number = parse_number(trimmed(text))) return {.number = *number};
    const std::optional<Quantity> quantity = parse_quantity(text);
    if (!quantity) refuse("expected a finite number with a known unit, such as \"2 kg\", found " + quote(text));
    return {.number = quantity->value, .type = {.dimension = quantity->unit.dimension, .has_units = true}};
  }

  const std::vector<RecordedOp>& ops() const { return recording->ops; }
  const TypedExpr& term(std::size_t index) const { return recording->terms[index]; }

  /// The position of an expression that must have the dimension of `like` times `factor`, if both are known.
  std::size_t index_like(const Expression& expression, TypedExpr like, const Dimension& factor,
                         const std::string& what) const {
    const std::size_t index = recording->index_of(expression);
    const TypedExpr& found = term(index);
    if (like.dimension && found.dimension && (like.has_units || found.has_units) &&
        *found.dimension != *like.dimension * factor)
      refuse(fmt::format("{} must be {}, but is {}", what, describe(*like.dimension * factor),
                         describe(*found.dimension)));
    return index;
  }

  std::size_t fixed(std::size_t index, const std::string& what) const {
    if (!term(index).expr.is_run_constant()) refuse(what + " can use parameters, but not the time or a state");
    return index;
  }

  std::size_t state_number(const Expression& expression, const std::string& what) const {
    const RecordedOp& op = recording->ops[recording->index_of(expression)];
    if (op.kind != RecordedOp::Kind::state) refuse(what + " needs a state, as state() returned it");
    return op.index;
  }

  UserModel::Assignments assignments(const std::vector<std::pair<Expression, Expression>>& pairs,
                                     const std::string& event) const {
    UserModel::Assignments found;
    for (const auto& [target, value] : pairs) {
      const auto i = static_cast<std::uint32_t>(state_number(target, "the event " + quote(event)));
      const UserModel::State& state = model.states[i];
      if (std::ranges::count(found.states, i) > 0)
        refuse("the event " + quote(event) + " sets " + quote(state.name) + " twice");
      found.states.push_back(i);
      found.values.push_back(
          index_like(value, term(state.initial), dimensions::none, "the new value of " + state.name));
    }
    return found;
  }

  void add_event(const std::string& name, Event::Trigger kind, std::size_t value, const EventAction& action) {
    if (name == "zeno" || name == "stop_time")
      refuse(quote(name) + " is a stop reason of its own; choose another name");
    UserModel::Trigger trigger{
        name, kind, value, assignments(action.set, name), assignments(action.on_zeno, name), action.stop};
    claim(name);
    for (const std::uint32_t i : trigger.set.states) model.states[i].is_reset = true;
    for (const std::uint32_t i : trigger.on_zeno.states) model.states[i].is_reset = true;
    model.events.push_back(std::move(trigger));
  }

  void add_timed_event(const std::string& name, Event::Trigger kind, const Expression& time,
                       const EventAction& action) {
    const std::string what = "the time of the event " + quote(name);
    if (!action.on_zeno.empty()) refuse("the times of the event " + quote(name) + " cannot pile up; remove on_zeno");
    add_event(name, kind, fixed(index_like(time, {.dimension = dimensions::time}, dimensions::none, what), what),
              action);
  }

  UserModel model;
  std::shared_ptr<Expression::Recording> recording = std::make_shared<Expression::Recording>();
  std::unordered_set<std::string> names{};
};

ModelDefinition::ModelDefinition(const std::string& name, const std::string& help)
    : state_(std::make_unique<State>(State{{name, help}})) {
  if (!is_identifier(name) || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
    state_->refuse("its name must start with a letter, and have only lower-case letters, digits and '_'");
}

ModelDefinition::ModelDefinition(ModelDefinition&& other) noexcept = default;
ModelDefinition& ModelDefinition::operator=(ModelDefinition&& other) noexcept = default;
ModelDefinition::~ModelDefinition() = default;

ModelDefinition::State& ModelDefinition::get() const {
  if (!state_) throw Error(Error::Kind::misuse, "this model's definition has been moved away");
  return *state_;
}

Expression ModelDefinition::parameter(const std::string& key, const std::string& fallback, const std::string& help,
                                      const ParameterRange& range) {
  State& self = get();
  self.check_name(key);
  FieldSchemas& keys = self.model.parameters;
  if (key == "type" || std::ranges::count(keys, key, &FieldSchema::name) > 0)
    self.refuse("it has a key " + quote(key) + " already");
  const RecordedOp value = self.parse_constant(fallback);
  const bool is_angle = fallback.ends_with(" deg") || fallback.ends_with(" rad");
  FieldSchema declared = (is_angle ? field::angle(key, help) : field::value(key, value.type.dimension, help))
                             .between(range.min, range.max)
                             .with_default(value.type.has_units ? Json(fallback) : Json(value.number));
  declared.excludes_min = range.excludes_min;
  if (!((range.excludes_min ? value.number > range.min : value.number >= range.min) && value.number <= range.max))
    self.refuse("the default of " + quote(key) + " is outside its range");
  keys.push_back(std::move(declared));
  Expression::Recording& recording = *self.recording;
  recording.parameters.push_back({recording.graph.parameter(value.number), value.type.dimension, value.type.has_units});
  return recording.add({.kind = RecordedOp::Kind::parameter, .index = keys.size() - 1});
}

Expression ModelDefinition::parameter(const std::string& key, double fallback, const std::string& help,
                                      const ParameterRange& range) {
  return parameter(key, exact_text(fallback), help, range);
}

Expression ModelDefinition::constant(const std::string& quantity) {
  return get().recording->add(get().parse_constant(quantity));
}

Expression ModelDefinition::time() { return get().recording->add({RecordedOp::Kind::time}); }

Expression ModelDefinition::state(const std::string& name, const Expression& initial) {
  State& self = get();
  const std::size_t start = self.fixed(self.recording->index_of(initial), "the initial value of " + quote(name));
  self.claim(name);
  Expression variable =
      self.recording->add({.kind = RecordedOp::Kind::state, .operands = {start}, .index = self.model.states.size()});
  self.model.states.push_back({name, start});
  self.model.columns.push_back({name, variable.index_});
  return variable;
}

void ModelDefinition::derivative(const Expression& state, const Expression& rate) {
  State& self = get();
  UserModel::State& found = self.model.states[self.state_number(state, "derivative()")];
  if (found.derivative) self.refuse(quote(found.name) + " has a derivative already");
  found.derivative =
      self.index_like(rate, self.term(found.initial), dimensions::frequency, "the derivative of " + found.name);
}

void ModelDefinition::column(const std::string& name, const Expression& value) {
  State& self = get();
  const std::size_t index = self.recording->index_of(value);
  self.claim(name);
  self.model.columns.push_back({name, index});
}

void ModelDefinition::result(const std::string& name, Statistic statistic, const Expression& value) {
  State& self = get();
  UserModel::Statistic added{name, measure_kind(statistic), self.recording->index_of(value)};
  if (name == "reason" || name == "warnings" || name == "variant")
    self.refuse(quote(name) + " is a column of a study's table; choose another name");
  self.claim(name);
  self.model.results.push_back(std::move(added));
}

void ModelDefinition::when(const std::string& name, const Expression& condition, const EventAction& action) {
  State& self = get();
  const std::size_t guard = self.recording->index_of(condition);
  if (!self.term(guard).is_condition)
    self.refuse("when() needs a condition, such as x < 0; for a sign change, use crosses()");
  self.add_event(name, Event::Trigger::when, guard, action);
}

void ModelDefinition::crosses(const std::string& name, const Expression& value, const EventAction& action) {
  State& self = get();
  const std::size_t guard = self.recording->index_of(value);
  if (self.term(guard).is_condition) self.refuse("crosses() needs a value, such as x - 1; for a condition, use when()");
  self.add_event(name, Event::Trigger::crosses, guard, action);
}

void ModelDefinition::at(const std::string& name, const Expression& time, const EventAction& action) {
  get().add_timed_event(name, Event::Trigger::at, time, action);
}

void ModelDefinition::every(const std::string& name, const Expression& period, const EventAction& action) {
  get().add_timed_event(name, Event::Trigger::every, period, action);
}

void register_model(const ModelDefinition& definition) {
  const ModelDefinition::State& self = definition.get();
  if (self.model.columns.empty()) self.refuse("it needs a state or a column");
  for (const UserModel::State& state : self.model.states) {
    if (!state.derivative && !state.is_reset)
      self.refuse("nothing changes " + quote(state.name) +
                  "; give it a derivative (0 to hold it), or set it in an event");
  }
  UserModel model = self.model;
  model.ops = self.ops();
  add_to_registry(model_type(std::move(model)));
}

}  // namespace simrun
