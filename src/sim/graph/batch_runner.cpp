#include "sim/graph/batch_runner.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "ode/batch/ensemble_batch.hpp"
#include "ode/events/sharp_terms.hpp"
#include "ode/methods.hpp"
#include "sim/graph/graph_model.hpp"

namespace simrun::sim {
namespace {

std::unique_ptr<Stepper> make_stepper(const GraphModel& model, Stats& stats) {
  const auto& [dynamics, settings] = *model.integration;
  return settings.method->make({dynamics.system(), dynamics.compiled_mode({}).rhs(), model.system.graph->parameters(),
                                nullptr, settings, model.schema.span, stats});
}

bool is_smooth(const GraphModel& model) {
  const System& system = model.system;
  const auto is_plain = [](const System::State& state) { return !state.nonnegative && !state.noise; };
  const TimeSpan& span = model.schema.span;
  if (system.states.empty() || !system.events.empty() || !std::ranges::all_of(system.states, is_plain)) return false;
  if (model.schema.results.size() != model.all_columns.size() || model.finalize) return false;
  if (system.has_delays() || system.constraints || std::isinf(span.stop) || span.stop == span.start) return false;
  const CompiledMode& compiled_mode = model.integration->dynamics.compiled_mode({});
  const bool is_adaptive = model.integration->settings.method->kind == Method::Kind::adaptive;
  return compiled_mode.switches().size() == 0 && (!is_adaptive || sharp_terms(compiled_mode.rhs()).empty());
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

bool suits_lanes(const Model& model) {
  static const bool forbidden = std::getenv("SIMRUN_NO_LANES") != nullptr;
  const auto* built = dynamic_cast<const GraphModel*>(&model);
  if (forbidden || built == nullptr || !built->integration) return false;
  return built->plain_view.cache.get({&built->integration, 0}, [&] {
    Stats unused;
    return is_smooth(*built) && make_stepper(*built, unused)->supports_batches();
  });
}

LaneResults run_in_lanes(const Model& model, std::span<const double> parameters, std::size_t count,
                         const std::function<void()>& poll) {
  const auto& built = dynamic_cast<const GraphModel&>(model);
  const Ends& ends = built.plain_view.cache.get({&built.integration, 1}, [&] { return Ends(built); });
  std::vector<double> frame(std::max(ends.first.code.size(), ends.last.code.size()));
  EnsembleBatch batch{count, parameters, poll, std::vector<double>(count * built.system.states.size())};
  const auto evaluate = [&](const Program& program, std::size_t run, double* out) {
    program.prepare(batch.parameters_of(run), frame.data());
    program.interpret({&built.schema.span.stop, batch.state_of(run).data()}, out, frame.data());
  };
  for (std::size_t run = 0; run < count; ++run) evaluate(ends.first, run, batch.state_of(run).data());

  const std::size_t width = built.all_columns.size();
  std::vector<double> results(count * width);
  batch.accepts = [&](std::size_t run) {
    evaluate(ends.last, run, &results[run * width]);
    return all_finite(&results[run * width], width);
  };
  Stats unused;
  make_stepper(built, unused)->integrate_batch(batch);
  return {std::move(results), std::move(batch.finished), std::move(batch.stats)};
}

}  // namespace simrun::sim
