#include "sim/lanes/batch_runner.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "ode/batch/ensemble_batch.hpp"
#include "ode/batch/terminal_events.hpp"
#include "ode/events/sharp_terms.hpp"
#include "ode/methods.hpp"
#include "ode/solver.hpp"
#include "sim/graph/event_output.hpp"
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
  return {};
}

bool suits_batches(const GraphModel& model) {
  const System& system = model.system;
  const TimeSpan& span = model.schema.span;
  const IntegratorSettings& settings = model.integration->settings;
  const bool is_adaptive = settings.method->kind == Method::Kind::adaptive;
  if (std::ranges::any_of(system.states, &System::State::nonnegative) || span.stop == span.start) return false;
  if (!model.measures.empty() || !model.own_results.empty() || model.finalize) return false;
  if (system.events.empty() ? std::isinf(span.stop)
                            : !(is_adaptive && settings.locate_events && TerminalEvents::are_all_events_of(system)))
    return false;
  const CompiledMode& mode = model.integration->dynamics.compiled_mode({});
  return !mode.steers_rhs(0) && (!is_adaptive || sharp_terms(mode.rhs()).empty());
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
  if (suits_batches(model) && stepper->supports_batches())
    return {.takes_whole_runs = true, .grain = EnsembleBatch::width};
  return {.grain = interleaved_run_count};
}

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
  const Kernel& columns = built.plain_view.cache.get(
      {&built.integration, 1}, [&] { return Kernel(in_order(built.all_columns), Backend::tiered); });
  EnsembleBatch batch{count, built.system.states.size(), parameters, poll};
  const Integration& integration = *built.integration;
  const RunTimeSettings::Values shared = integration.run_time.under(batch.parameters_of(0));
  for (std::size_t run = 1; run < count; ++run) {
    if (integration.run_time.under(batch.parameters_of(run)) != shared) return {{}, std::move(batch.finished), {}};
  }
  const TimeSpan span = shared.applied_to(built.schema.span);
  const IntegratorSettings settings = shared.applied_to(integration.settings).value_or(integration.settings);
  Evaluator first(initial_kernel(built.system, built.plain_view), batch.parameters_of(0));
  for (std::size_t run = 0; run < count; ++run) {
    first.set_parameters(batch.parameters_of(run));
    first(&span.start, nullptr, nullptr, batch.state_of(run).data());
  }

  const std::size_t width = built.schema.results.size();
  std::vector<double> results(count * width);
  Evaluator last(columns, batch.parameters_of(0));
  std::vector<double> own;
  const EventValues event_values(built.system, span);
  std::vector<EventRecord> records(built.system.events.size());
  batch.accepts = [&](std::size_t run, const EnsembleBatch::Ending& ending) {
    own.resize(built.all_columns.size());
    last.set_parameters(batch.parameters_of(run));
    last(&ending.time, batch.state_of(run).data(), nullptr, own.data());
    std::ranges::fill(records, EventRecord{});
    if (ending.event) records[*ending.event].add(ending.time);
    if (built.reports_events) event_values.append(records, own);
    std::ranges::copy(own, &results[run * width]);
    return all_finite(own.data(), built.all_columns.size());
  };
  std::optional<TerminalEvents> events;
  if (!records.empty()) batch.events = &events.emplace(integration.dynamics, span);
  Stats unused;
  const std::unique_ptr<Stepper> stepper = make_stepper(built, settings, span, nullptr, unused);
  if (stepper->supports_batches()) stepper->integrate_batch(batch);
  batch.stats.lane_steps = batch.stats.steps;
  return {std::move(results), std::move(batch.finished), std::move(batch.stats)};
}

}  // namespace simrun::sim
