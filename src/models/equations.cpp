#include <fmt/core.h>

#include "core/text.hpp"
#include "models/common.hpp"
#include "models/events.hpp"
#include "models/models.hpp"

namespace simrun {
namespace {

void read_derivative(Reader& reader, const Entry& entry, GraphModel& model) {
  const std::uint32_t i = state_named_by(entry, model);
  Term rate = model.scope.meaning_of(entry.key());
  if (rate.dimension) rate.dimension = *rate.dimension / dimensions::time;
  model.system.states[i].derivative =
      reader.expression_like(entry, model.scope, rate, "the derivative of " + entry.key()).expr;
}

void read_noise(Reader& reader, const Entry& entry, GraphModel& model) {
  const std::uint32_t i = state_named_by(entry, model);
  if (model.span.direction() < 0) entry.fail("cannot run backward in time");
  Term scale = model.scope.meaning_of(entry.key());
  if (scale.dimension) scale.dimension = *scale.dimension / dimensions::time.to_the(0.5);
  model.system.states[i].noise = reader.expression_like(entry, model.scope, scale, "the noise of " + entry.key()).expr;
}

void read_nonnegative(const Entry& entry, GraphModel& model) {
  System::State& state = model.system.states[state_named_by(entry, model)];
  if (state.initial.value() < 0)
    entry.fail(fmt::format("{} starts at {}, below zero", state.name, rounded_text(state.initial.value())));
  state.nonnegative = true;
}

/// A state that nothing changes is most likely a forgotten equation.
void check_all_driven(Reader& reader, const Entry& section, const System& system) {
  std::vector<bool> is_set(system.states.size());
  for (const Event& event : system.events) {
    for (const std::vector<Reset>* resets : {&event.resets, &event.on_zeno}) {
      for (const Reset& reset : *resets) {
        for (const std::uint32_t i : reset.states) is_set[i] = true;
      }
    }
  }
  for (std::size_t i = 0; i < is_set.size(); ++i) {
    const std::string& name = system.states[i].name;
    if (is_set[i] || section["derivatives"].has(name) || section["noise"].has(name) ||
        !system.states[i].derivative.is(0))
      continue;
    reader.faults.add(section["states"][name].fault(
        "nothing changes " + quote(name) +
        "; give it a derivative (\"0\" to hold it), set it in an event, or make it a parameter"));
  }
}

std::unique_ptr<Model> read(Reader& reader, const Entry& scenario) {
  const Entry section = scenario["model"];
  GraphModel model(reader, scenario, GraphModel::Time::needs_stop);
  if (!section["states"] && !section["define"] && !section["inputs"]) {
    if (!section.keys_are_known()) throw InputError();
    section.fail("needs 'states' with their 'derivatives', or 'define' for explicit functions of t");
  }
  read_states(reader, section["states"], model);
  read_inputs_and_definitions(reader, section, model);
  bool keys_are_sound = section.keys_are_known();
  for (const Entry& entry : section["derivatives"].items()) {
    keys_are_sound = keys_are_sound && model.scope.owns(entry.key());
    reader.faults.attempt([&] { read_derivative(reader, entry, model); });
  }
  for (const Entry& entry : section["nonnegative"].items())
    reader.faults.attempt([&] { read_nonnegative(entry, model); });
  for (const Entry& entry : section["noise"].items()) reader.faults.attempt([&] { read_noise(reader, entry, model); });
  read_events(reader, section["events"], model);
  if (keys_are_sound && (reader.faults.empty() || model.system.events.empty()))
    check_all_driven(reader, section, model.system);
  model.report_events();
  return model.build();
}

Fields model_keys() {
  return {
      field::map("states", field::value("", std::nullopt, ""), "Each state, and its value at the start.")
          .with_sample(R"({"x": "10 cm", "v": "0 m/s"})"),
      field::map("derivatives", field::expression("", ""), "Each state's rate of change.")
          .with_sample(R"({"x": "v", "v": "-25*x - 0.2*v"})"),
      define_field(),
      inputs_field("t"),
      events_field(),
      field::map("noise", field::expression("", ""), "State to the coefficient of its own Wiener process (Ito)."),
      field::list("nonnegative", field::text("", ""), "States that stop at zero, and do not go below it."),
  };
}

}  // namespace

ModelType equations_model() {
  return {
      field::object("equations", model_keys, "Differential equations typed as text, with events and input signals."),
      read, "10"};
}

}  // namespace simrun
