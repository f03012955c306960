#include "sim/lanes/batch_runner.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "ode/batch/ensemble_batch.hpp"
#include "ode/events/sharp_terms.hpp"
#include "ode/methods.hpp"
#include "sim/graph/graph_model.hpp"
#include "sim/lanes/interleaved_runs.hpp"

namespace simrun::sim {
namespace {

std::unique_ptr<Stepper> make_stepper(const GraphModel& model, const IntegratorSettings& settings, TimeSpan span,
                                      const double* branches, Stats& stats) {
  const HybridSystem& dynamics = model.integration->dynamics;
  return settings.method->make({dynamics.system(), dynamics.compiled_mode({}).rhs(), model.system.graph->parameters(),
                                branches, settings, span, stats});
}

std::string_view obstacle_in_system(const System& system) {
  constexpr std::size_t max_states = 1000;
  if (system.states.empty()) return "the model has no states";
  if (system.states.size() > max_states) return "the equations are too large";
  if (system.has_delays()) return "the equations have delays";
  if (system.constraints) return "the equations have constraints";
  for (const System::State& state : system.states) {
    if (!state.shared_noise.empty()) return "states share a Wiener process";
    if (state.noise && state.nonnegative) return "a nonnegative state has noise";
  }
  return {};
}

bool is_smooth(const GraphModel& model) {
  const System& system = model.system;
  const TimeSpan& span = model.schema.span;
  if (!system.events.empty() || std::ranges::any_of(system.states, &System::State::nonnegative)) return false;
  if (model.schema.results.size() != model.all_columns.size() || model.finalize) return false;
  if (std::isinf(span.stop) || span.stop == span.start) return false;
  const CompiledMode& compiled_mode = model.integration->dynamics.compiled_mode({});
  const bool is_adaptive = model.integration->settings.method->kind == Method::Kind::adaptive;
  return compiled_mode.switches().size() == 0 && (!is_adaptive || sharp_terms(compiled_mode.rhs()).empty());
}

LanePlan make_plan(const GraphModel& model) {
  if (const std::string_view found = obstacle_in_system(model.system); !found.empty()) return {found};
  const IntegratorSettings& settings = model.integration->settings;
  const Method& method = *settings.method;
  if (method.tableau == nullptr && !method.takes_noise && method.name != "auto" && method.name != "rodas5p")
    return {"the method has none"};
  if (settings.check_defect) return {"check_defect reads every step"};
  const CompiledMode& mode = model.integration->dynamics.compiled_mode({});
  if (!mode.rhs().kernel().is_native()) return {"there is no machine code"};
  const std::vector<double> branches(mode.switches().size());
  Stats unused;
  const std::unique_ptr<Stepper> stepper = make_stepper(model, settings, model.schema.span, branches.data(), unused);
  if (!stepper->has_lanes()) return {"the equations are too large, or suit a method that has none"};
  if (is_smooth(model) && stepper->supports_batches()) return {.is_smooth = true, .grain = EnsembleBatch::width};
  return {.grain = interleaved_run_count};
}

/// What turns parameters into a first state, and a last state into results.
struct Ends {
  explicit Ends(const GraphModel& model) : first(initial_values(model.system)), last(in_order(model.all_columns)) {}

  static std::vector<Assignment> initial_values(const System& system) {
    Exprs values;
    for (const System::State& state : system.states) values.push_back(state.initial);
    return in_order(values);
  }

  Program first;
  Program last;
};

}  // namespace

LanePlan plan_lanes(const Model& model) {
  static const bool forbidden = std::getenv("SIMRUN_NO_LANES") != nullptr;
  if (forbidden) return {"SIMRUN_NO_LANES is set"};
  const auto* built = dynamic_cast<const GraphModel*>(&model);
  if (built == nullptr || !built->integration) return {"the model is not a small set of differential equations"};
  return built->plain_view.cache.get({&built->integration, 0}, [&] { return make_plan(*built); });
}

LaneResults run_in_lanes(const Model& model, std::span<const double> parameters, std::size_t count,
                         const std::function<void()>& poll) {
  const auto& built = dynamic_cast<const GraphModel&>(model);
  const Ends& ends = built.plain_view.cache.get({&built.integration, 1}, [&] { return Ends(built); });
  std::vector<double> frame(std::max(ends.first.code.size(), ends.last.code.size()));
  EnsembleBatch batch{count, parameters, poll, std::vector<double>(count * built.system.states.size())};
  const Integration& integration = *built.integration;
  const RunTimeSettings::Values shared = integration.run_time.under(batch.parameters_of(0));
  for (std::size_t run = 1; run < count; ++run) {
    if (integration.run_time.under(batch.parameters_of(run)) != shared) return {{}, std::move(batch.finished), {}};
  }
  const TimeSpan span = shared.applied_to(built.schema.span);
  const IntegratorSettings settings = shared.applied_to(integration.settings).value_or(integration.settings);
  const auto evaluate = [&](const Program& program, std::size_t run, double* out) {
    program.prepare(batch.parameters_of(run), frame.data());
    program.interpret({&span.stop, batch.state_of(run).data()}, out, frame.data());
  };
  for (std::size_t run = 0; run < count; ++run) evaluate(ends.first, run, batch.state_of(run).data());

  const std::size_t width = built.all_columns.size();
  std::vector<double> results(count * width);
  batch.accepts = [&](std::size_t run) {
    evaluate(ends.last, run, &results[run * width]);
    return all_finite(&results[run * width], width);
  };
  Stats unused;
  const std::unique_ptr<Stepper> stepper = make_stepper(built, settings, span, nullptr, unused);
  if (stepper->supports_batches()) stepper->integrate_batch(batch);
  batch.stats.lane_steps = batch.stats.steps;
  return {std::move(results), std::move(batch.finished), std::move(batch.stats)};
}

}  // namespace simrun::sim
