#include "sim/graph/sensitivity/output_functionals.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "expr/graph/math.hpp"
#include "ode/methods.hpp"

namespace simrun::sim {

using sensitivity::OutputFunctional;

OutputFunctionals::OutputFunctionals(const GraphModel& model, const std::vector<std::size_t>& results, bool is_strict)
    : model_(model), system_(model.system) {
  for (const std::size_t result : results) recipes_.push_back(recipe_for(result));
  const bool tightens = is_strict && model.integration && model.integration->settings.rtol > 0;
  if (tightens || system_.states.size() > model.system.states.size()) enlarge(tightens);
}

OutputFunctionals::Recipe OutputFunctionals::recipe_for(std::size_t result) {
  if (result < model_.all_columns.size()) return {{OutputFunctional::Kind::at_end, model_.all_columns[result]}};
  const std::size_t of_events = result - model_.all_columns.size();
  if (model_.reports_events && of_events < 3 * system_.events.size()) {
    constexpr std::array kinds{OutputFunctional::Kind::constant, OutputFunctional::Kind::first_firing,
                               OutputFunctional::Kind::last_firing};
    return {{.kind = kinds[of_events % 3], .event = of_events / 3}};
  }
  const std::string& name = model_.schema.results[result].name;
  const auto measure = std::ranges::find(model_.measures, name, [](const Measure& each) { return each.result.name; });
  if (measure == model_.measures.end())
    throw sensitivity::NotDifferentiable(name + " is not an expression in the states");
  return recipe_for_measure(static_cast<std::size_t>(measure - model_.measures.begin()));
}

OutputFunctionals::Recipe OutputFunctionals::recipe_for_measure(std::size_t m) {
  const Measure& measure = model_.measures[m];
  const Expr subject = measure.subject;
  const auto mean_of = [&](Expr e) { return add_integral(e, measure) / add_integral(literal(1, e), measure); };
  switch (measure.kind) {
    case Measure::Kind::final_value: return {{OutputFunctional::Kind::at_end, subject}};
    case Measure::Kind::integral: return {{OutputFunctional::Kind::at_end, add_integral(subject, measure)}};
    case Measure::Kind::mean: return {{OutputFunctional::Kind::at_end, mean_of(subject)}};
    case Measure::Kind::rms: return {{OutputFunctional::Kind::at_end, sqrt(mean_of(subject * subject))}};
    case Measure::Kind::value:
      return {{measure.before_events ? OutputFunctional::Kind::before_time : OutputFunctional::Kind::at_time, subject,
               measure.from.value_or(0)},
              m};
    default: break;
  }
  follow_switches(measure);
  if (measure.kind == Measure::Kind::max || measure.kind == Measure::Kind::min)
    return {{OutputFunctional::Kind::extreme, subject}, m};
  if (model_.system.is_recurrence()) return {};
  const bool is_of_extreme = measure.kind == Measure::Kind::time_of_max || measure.kind == Measure::Kind::time_of_min;
  return {{is_of_extreme ? OutputFunctional::Kind::extreme_time : OutputFunctional::Kind::instant_time, subject}, m};
}

Expr OutputFunctionals::add_integral(Expr subject, const Measure& measure) {
  const Expr zero = literal(0, subject);
  const double direction = model_.schema.span.direction();
  const Expr t = system_.time();
  Expr rate = subject;
  if (measure.from) rate = select(direction > 0 ? *measure.from <= t : t <= *measure.from, rate, zero);
  if (measure.to) rate = select(direction > 0 ? t < *measure.to : *measure.to < t, rate, zero);
  const Expr integral = system_.add_state("the integral for " + measure.result.name, zero);
  system_.set_derivative(integral, model_.system.is_recurrence() ? integral + rate : rate);
  return integral;
}

void OutputFunctionals::follow_switches(const Measure& measure) {
  if (model_.system.is_recurrence()) return;
  const CompiledMode& compiled_mode = model_.integration->dynamics.compiled_mode({});
  if (!sensitivity::is_followed_by(compiled_mode, compiled_mode.values({&measure.subject, 1}).front()))
    add_integral(measure.subject, measure);
}

void OutputFunctionals::enlarge(bool is_strict) {
  larger_ = std::make_unique<GraphModel>(system_);
  larger_->schema = model_.schema;
  larger_->all_columns = model_.all_columns;
  larger_->measures = model_.measures;
  larger_->own_measure_count = model_.own_measure_count;
  larger_->own_results = model_.own_results;
  larger_->reports_events = model_.reports_events;
  larger_->process = model_.process;
  if (!model_.integration) return;
  IntegratorSettings settings = model_.integration->settings;
  if (settings.method->kind == Method::Kind::stepless) {
    settings.method = &methods().front();
    settings.rtol = 1e-10;
  }
  settings.atol.resize(system_.states.size(), default_atol);
  settings.scales_atol.resize(system_.states.size(), true);
  if (is_strict) {
    const double factor = std::clamp(1e-13 / settings.rtol, 1e-4, 1.0);
    settings.rtol *= factor;
    for (double& atol : settings.atol) atol *= factor;
  }
  larger_->integration = std::make_shared<const Integration>(Integration{{system_, settings.locate_events}, settings});
  larger_->process = integrated(larger_->integration);
}

bool OutputFunctionals::reads_only_end() const {
  return !larger_ && std::ranges::all_of(recipes_, [](const Recipe& recipe) {
    return recipe.probe.kind == OutputFunctional::Kind::at_end;
  });
}

std::vector<OutputFunctional> OutputFunctionals::probes(const std::vector<double>& measured,
                                                        const std::vector<double>& times) const {
  std::vector<OutputFunctional> all;
  for (const auto& [declared, m] : recipes_) {
    OutputFunctional& probe = all.emplace_back(declared);
    if (m == SIZE_MAX) continue;
    const Measure& measure = model_.measures[m];
    if (probe.kind == OutputFunctional::Kind::extreme) probe.time = times[m];
    const bool is_time =
        probe.kind == OutputFunctional::Kind::extreme_time || probe.kind == OutputFunctional::Kind::instant_time;
    (is_time ? probe.time : probe.value) = measured[m];
    const auto is_edge = [&](std::optional<double> edge) { return edge && same_output_time(*edge, probe.time); };
    probe.is_at_edge = probe.kind == OutputFunctional::Kind::extreme && (is_edge(measure.from) || is_edge(measure.to));
    if (std::isnan(measured[m]) || (is_time && (is_edge(measure.from) || is_edge(measure.to)))) probe = {};
  }
  return all;
}

}  // namespace simrun::sim
