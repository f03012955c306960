#include "sim/integrator_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "scenario/arrays/array_key.hpp"

namespace simrun::sim {
namespace {

constexpr double min_rtol = 1e-15;

FieldSchemas own_options_of(const Method& method) {
  if (method.name == "adams_bashforth")
    return {field::whole("order", "The order, and the number of slopes used.").between(2, 4).with_default(4)};
  if (method.name != "backward_euler") return {};
  return {field::choice("solve", {"newton", "linearized", "predictor"},
                        "Newton's method to convergence; one Newton step, x + (I/h - J)^-1 f; or x + h*f(x + h*f(x)).")
              .with_default("newton")};
}

FieldSchemas options_of(const Method& method) {
  const Method::Kind kind = method.kind;
  if (kind == Method::Kind::stepless) return {};
  FieldSchemas shared{
      field::whole("max_steps", "The run fails if it needs more steps.").between(1).with_default(1e9),
      field::whole("tighten", "How many times to halve step and max_step, and to divide the tolerances by 32.")
          .between(0, 20)
          .with_default(0.0),
      field::boolean("locate_events", "If false, conditions are tested only after each step, as textbook loops do.")
          .with_default(Json::boolean(true)),
      field::boolean("check_defect", "Check the solution against the equations as they are written, as --verify does.")
          .with_default(Json::boolean(false)),
  };
  if (method.takes_noise) shared.resize(shared.size() - 2);
  if (kind == Method::Kind::fixed_step)
    return FieldSchemas{field::value("step", dimensions::time, "The length of a step.").positive().required()} + shared;
  const FieldSchema tolerance = field::value("", std::nullopt, "").between(0);
  return FieldSchemas{
             field::value("rtol", dimensions::none, "The relative error allowed in each step.")
                 .between(min_rtol, 1)
                 .with_default(1e-8),
             field::one_of("atol", {tolerance, field::list("", tolerance, ""), field::map("", tolerance, "")},
                           "The absolute error allowed in each step: one value, or one for each state, by position or "
                           "by name. By default it follows each state's scale."),
             field::value("max_step", dimensions::time, "The longest step.").positive(),
         } +
         shared;
}

void read_atol(BuildContext& reader, const ConfigNode& entry, const System& system, IntegratorSettings& settings) {
  const std::size_t n = system.states.size();
  const bool by_name = entry.is(Json::Type::object);
  const bool by_position = entry.is(Json::Type::array);
  if (!by_name && !by_position) {
    settings.atol.assign(n, reader.number(entry));
    settings.scales_atol.assign(n, false);
    return;
  }
  const std::vector<ConfigNode> items = entry.items();
  const std::vector<std::string> names = names_of(system.states);
  if (by_position && items.size() != n)
    entry.fail(fmt::format("has {} values, but there are {} states: {}", items.size(), n, listed(names)));
  NameSelector picker(reader, names, "state");
  for (std::size_t k = 0; k < items.size(); ++k) {
    const std::vector<std::size_t> states = by_name ? picker.pick(items[k], items[k].key()) : std::vector{k};
    const double tolerance = reader.number(items[k]);
    for (const std::size_t i : states) {
      settings.atol[i] = tolerance;
      settings.scales_atol[i] = false;
    }
  }
}

void check_step_count(const ConfigNode& entry, double step, const TimeSpan& span, double max_steps) {
  const double largest_time = std::max(std::abs(span.start), std::isinf(span.stop) ? 0 : std::abs(span.stop));
  const double steps = std::ceil(std::abs(span.stop - span.start) / step * (1 - 4 * epsilon));
  if (std::isfinite(span.stop) && steps > max_steps) {
    entry.fail(fmt::format(
        "a step of {} s needs {} steps, and max_steps is {}; lengthen the step, or raise integrator.max_steps",
        rounded_text(step), rounded_text(steps), rounded_text(max_steps)));
  }
  if (step < 32 * epsilon * largest_time) {
    entry.fail(
        fmt::format("a step of {} s is lost in the rounding of times near {} s; lengthen it, or count time from 0",
                    rounded_text(step), rounded_text(largest_time)));
  }
}

/// A noisy path has no shape inside a step, so conditions are tested at the ends of steps.
void allow_for_noise(const ConfigNode& integrator, const System& system, IntegratorSettings& settings) {
  if (std::ranges::none_of(system.states, [](const System::State& state) { return bool(state.noise); })) return;
  if (!settings.method->takes_noise) {
    integrator.fail(settings.method->name +
                    R"( cannot follow noise; use {"method": "euler_maruyama", "step": ...}, or milstein)");
  }
  settings.locate_events = false;
}

/// A method of order 5 halves its steps when its tolerances are divided by 32.
void tighten(IntegratorSettings& settings, int times) {
  settings.step = std::ldexp(settings.step, -times);
  settings.max_step = std::ldexp(settings.max_step, -times);
  settings.max_steps = std::ldexp(settings.max_steps, times);
  if (settings.rtol > 0) settings.rtol = std::max(std::ldexp(settings.rtol, -5 * times), min_rtol);
  for (double& atol : settings.atol) atol = std::ldexp(atol, -5 * times);
}

}  // namespace

FieldSchema integrator_field() {
  FieldSchemas forms;
  forms.reserve(methods().size());
  for (const Method& method : methods()) {
    const auto options = [&method] { return own_options_of(method) + options_of(method); };
    forms.push_back(field::object(method.name, options, method.help).also_named(method.other_names));
  }
  return field::tagged("integrator", "method", std::move(forms), "How the equations are advanced.")
      .with_default("auto");
}

IntegratorSettings read_integrator(BuildContext& reader, const ConfigNode& integrator, const System& system,
                                   const TimeSpan& span) {
  IntegratorSettings settings;
  settings.method = &*std::ranges::find(methods(), integrator.form().name, &Method::name);
  // After an input error in the model, the system may be incomplete, and a refusal would only mislead.
  if (settings.method->refusal != nullptr && reader.diagnostics.empty()) {
    const std::string refusal = settings.method->refusal(system);
    if (!refusal.empty()) reader.diagnostics.add(integrator.diagnostic(settings.method->name + " " + refusal));
  }
  const auto read = [&](const std::string& key, const auto& use) {
    if (const ConfigNode entry = integrator[key]) reader.diagnostics.attempt([&] { use(entry); });
  };
  read("max_steps", [&](const ConfigNode& entry) { settings.max_steps = reader.number(entry); });
  read("step", [&](const ConfigNode& entry) {
    check_step_count(entry, settings.step = reader.number(entry), span, settings.max_steps);
  });
  read("max_step", [&](const ConfigNode& entry) {
    check_step_count(entry, settings.max_step = reader.number(entry), span, settings.max_steps);
  });
  read("rtol", [&](const ConfigNode& entry) { settings.rtol = reader.number(entry); });
  if (settings.rtol > 0) {
    settings.atol.assign(system.states.size(), default_atol);
    settings.scales_atol.assign(system.states.size(), true);
    read("atol", [&](const ConfigNode& entry) { read_atol(reader, entry, system, settings); });
  }
  read("tighten", [&](const ConfigNode& entry) { tighten(settings, static_cast<int>(reader.number(entry))); });
  read("order", [&](const ConfigNode& entry) { settings.order = static_cast<int>(reader.number(entry)); });
  read("solve", [&](const ConfigNode& entry) { settings.solve = entry.text(); });
  read("locate_events", [&](const ConfigNode& entry) { settings.locate_events = entry.boolean(); });
  read("check_defect", [&](const ConfigNode& entry) { settings.check_defect = entry.boolean(); });
  reader.diagnostics.attempt([&] { allow_for_noise(integrator, system, settings); });
  return settings;
}

bool is_default_option(const ConfigNode& integrator, const std::string& key) {
  const ConfigNode option = integrator[key];
  if (!option.given()) return true;
  // Stored resolved scenarios spell out `atol`.
  return to_text(option.json()) == to_text(key == "atol" ? Json(default_atol) : option.declaration().fallback);
}

void refuse_integrator(const ConfigNode& integrator, const std::string& model,
                       const std::vector<std::string>& allowed) {
  const FieldSchema& method = integrator.form();
  if (method.name != "auto" && std::ranges::count(allowed, method.name) == 0) {
    integrator.fail(fmt::format("{} takes no steps, so it cannot use {}; remove the integrator", model, method.name));
  }
  for (const FieldSchema& option : method.children) {
    if (!is_default_option(integrator, option.name))
      integrator[option.name].fail(model + " takes no steps, so it would ignore this; remove it");
  }
}

}  // namespace simrun::sim
