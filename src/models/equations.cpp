#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "models/constraints/constraint_reading.hpp"
#include "models/equation_reading.hpp"
#include "models/event_reading.hpp"
#include "models/loops/looped_equations.hpp"
#include "models/noise_reading.hpp"
#include "scenario/parts/part_files.hpp"
#include "sim/model.hpp"

namespace simrun::models {
namespace {

void read_nonnegative(BuildContext& reader, const ConfigNode& entry, GraphModelBuilder& model) {
  for (const std::uint32_t i : states_named_by(reader, entry, model)) {
    System::State& state = model.system.states[i];
    if (holds(state.initial < 0))
      entry.fail(fmt::format("{} starts at {}, below zero", state.name, rounded_text(state.initial.declared_value())));
    state.nonnegative = true;
  }
}

void mark_set_by_events(const System& system, std::vector<bool>& is_driven) {
  for (const Event& event : system.events) {
    for (const std::vector<Reset>* resets : {&event.resets, &event.on_zeno}) {
      for (const Reset& reset : *resets) {
        for (const std::uint32_t i : reset.states) is_driven[i] = true;
      }
    }
  }
}

std::unique_ptr<Model> read_typed_equations(BuildContext& reader, const ConfigNode& scenario) {
  if (std::unique_ptr<Model> looped = read_looped_equations(reader, scenario)) return looped;
  const ConfigNode section = scenario["model"];
  GraphModelBuilder model(reader, scenario, GraphModelBuilder::Time::needs_stop);
  if (!section["states"] && !section["define"] && !section["inputs"] && !section["unknowns"]) {
    if (!section.keys_are_known()) throw InputError();
    section.fail("needs 'states' with their 'derivatives', or 'define' for explicit functions of t");
  }
  const std::vector<ArrayDeclaration> states = read_states(reader, section["states"], model);
  allow_delays(model);
  ConstraintBuilder constraints(reader, scenario, model);
  read_unknowns(reader, section, model, constraints);
  read_inputs_and_definitions(reader, section, model);
  auto is_driven = read_equations(reader, section["derivatives"], model, [&](const StateEquation& equation) {
    model.system.states[equation.state].derivative = equation.read(model, "the derivative of ", dimensions::frequency);
  });
  read_constraints(reader, section, is_driven.value_or(std::vector<bool>{}), model, constraints);
  for (const ConfigNode& entry : section["nonnegative"].items())
    reader.diagnostics.attempt([&] { read_nonnegative(reader, entry, model); });
  const auto has_noise = read_noise(reader, section["noise"], model);
  read_events(reader, section["events"], model);
  if (is_driven && has_noise && !constraints.has_constraints() && section.keys_are_known() &&
      (reader.diagnostics.empty() || model.system.events.empty())) {
    std::transform(has_noise->begin(), has_noise->end(), is_driven->begin(), is_driven->begin(), std::logical_or{});
    mark_set_by_events(model.system, *is_driven);
    check_all_driven(reader, states, *is_driven,
                     "; give it a derivative (\"0\" to hold it), set it in an event, or make it a parameter");
  }
  model.report_events();
  return constraints.build();
}

FieldSchemas keys_of_part();

FieldSchemas equations_keys() {
  return FieldSchemas{
             field::map("states", values_field(),
                        "Each state, or a range such as T[i=0..9], and its value at the start.")
                 .with_sample(R"({"x": "10 cm", "v": "0 m/s"})"),
             field::map("derivatives", field::expression("", ""), "Each state's rate of change.")
                 .with_sample(R"({"x": "v", "v": "-25[1/s^2]*x - 0.2[1/s]*v"})"),
             define_field(),
             inputs_field("t"),
             events_field(),
             noise_field(),
             field::list("nonnegative", field::text("", ""), "States that stop at zero, and do not go below it."),
             ranges_field(),
             parts_field(keys_of_part),
         } +
         constraint_keys();
}

FieldSchemas keys_of_part() { return part_scenario_keys(field::object("equations", equations_keys, "")); }

}  // namespace

ModelType equations_model() {
  return {field::object("equations", equations_keys,
                        "Differential equations typed as text, with events and input signals."),
          read_typed_equations, "10"};
}

}  // namespace simrun::models
