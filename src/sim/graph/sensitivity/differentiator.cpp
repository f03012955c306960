#include "sim/graph/sensitivity/differentiator.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <utility>

#include "core/sorted_set.hpp"
#include "ode/methods.hpp"
#include "ode/sensitivity/sensitivity_solver.hpp"
#include "sim/graph/sensitivity/analysis_derivatives.hpp"
#include "sim/graph/sensitivity/loop_derivatives.hpp"
#include "sim/graph/sensitivity/output_functionals.hpp"

namespace simrun::sim {
namespace {

using sensitivity::NotDifferentiable;
using sensitivity::TransitionKind;

class RunRecorder final : public TrajectoryObserver {
 public:
  explicit RunRecorder(sensitivity::RecordedTrajectory empty) : recording(std::move(empty)) {}

  double next_time_of_interest() const override { return 0; }
  void on_span(const StepSegment& span) override { recording.add_span(span); }
  void on_instant(const StateView& before, const std::vector<Crossing>& crossings) override {
    recording.add_instant(before, crossings);
  }
  void on_trigger(const DelayedTrigger& trigger) override { recording.add_trigger(trigger); }
  void on_reset(const Reset& reset, const StateView& before, std::span<const double> inputs) override {
    recording.add_reset(reset, before, inputs);
  }
  void on_firing(const EventOccurrence& firing) override { recording.add_firing(firing); }
  void on_warning(const std::string& /*code*/, const std::string& /*message*/) override {}
  void on_end(const StateView& last, const std::vector<double>& values, const std::vector<double>& when) override {
    recording.end(last);
    measured = values;
    times = when;
  }

  sensitivity::RecordedTrajectory recording;
  std::vector<double> measured;
  std::vector<double> times;
};

/// True if a jump in these expressions depends on a leaf that `is_random` picks.
bool jumps_by_chance(Graph& graph, const Exprs& roots, const std::function<bool(const Node&)>& is_random) {
  constexpr std::array jumps{Op::less, Op::less_equal, Op::equal, Op::not_equal, Op::sign, Op::floor, Op::mod};
  const Tape tape = graph.tape(roots);
  const std::vector<bool> is_reached = dependents(tape, is_random);
  for (std::size_t i = 0; i < is_reached.size(); ++i) {
    if (is_reached[i] && std::ranges::count(jumps, tape.nodes[i].op) > 0) return true;
  }
  return false;
}

/// The derivative of one such run leaves out that the branches become more or less likely, so its mean is wrong.
bool branches_by_chance(const System& system) {
  Exprs roots;
  if (system.is_recurrence()) {
    if (std::ranges::none_of(system.states, &System::State::is_draw)) return false;
    for (const System::State& state : system.states) roots.push_back(state.derivative);
  }
  for (const Event& event : system.events) {
    for (const Reset& reset : event.resets) {
      if (!reset.draws.empty()) roots.insert(roots.end(), reset.values.begin(), reset.values.end());
    }
  }
  const std::uint32_t buffer = system.is_recurrence() ? state_buffer : mode_buffer;
  return jumps_by_chance(*system.graph, roots,
                         [&](const Node& leaf) { return leaf.op == Op::variable && leaf.address().buffer == buffer; });
}

const GraphModel& differentiable(const CompiledScenario& compiled) {
  const auto* model = dynamic_cast<const GraphModel*>(compiled.model.get());
  if (model == nullptr || (!model->integration && !model->system.is_recurrence()))
    throw NotDifferentiable("this model is not a set of equations that are integrated or iterated");
  const System& system = model->system;
  if (system.has_delays()) throw NotDifferentiable("the equations have a delay");
  if (std::ranges::any_of(system.states, [](const System::State& state) { return bool(state.noise); }))
    throw NotDifferentiable("the equations have noise");
  if (model->integration && !model->integration->settings.locate_events)
    throw NotDifferentiable("events are not located");
  if (branches_by_chance(system)) throw NotDifferentiable("random draws decide between branches");
  return *model;
}

/// The derivative should be that of the number which the run reports. A method of low order is far enough from its
/// equations for theirs not to do.
TransitionKind motion_of(const GraphModel& model, bool reads_only_end) {
  if (model.system.is_recurrence()) return {TransitionKind::Kind::recurrence};
  const Method& method = *model.integration->settings.method;
  const TransitionKind along_flow{TransitionKind::Kind::flow, nullptr, model.schema.span.direction()};
  if (method.kind != Method::Kind::fixed_step) return along_flow;
  const bool is_smooth =
      model.integration->dynamics.compiled_mode({}).switches().size() == 0 && model.system.events.empty();
  if (method.tableau != nullptr && is_smooth && reads_only_end)
    return {TransitionKind::Kind::runge_kutta, method.tableau};
  if (method.tableau != nullptr && method.order >= 4) return along_flow;
  throw NotDifferentiable("they would be those of the equations, and not of what " + method.name + " makes of them");
}

/// The model's own results among `wanted`, and those that its formulas read.
std::vector<std::size_t> results_to_probe(const CompiledScenario& compiled, const std::vector<std::size_t>& wanted) {
  std::vector<std::size_t> probed;
  for (const std::size_t result : wanted) {
    if (result < compiled.model->output_schema().results.size()) {
      probed.push_back(result);
    } else {
      std::ranges::copy(variables_read(tape_of(compiled.results[result].term.expr), 0), std::back_inserter(probed));
    }
  }
  sort_and_drop_repeats(probed);
  return probed;
}

}  // namespace

struct Differentiator::Parts {
  Parts(const CompiledScenario& compiled, std::vector<std::size_t> results, std::vector<Reading> asked,
        const std::vector<Exprs>& handles, bool is_strict)
      : wanted(std::move(results)),
        readings(std::move(asked)),
        probed(results_to_probe(compiled, wanted)),
        functionals(differentiable(compiled), probed, is_strict),
        linearizer(functionals.model().system,
                   motion_of(functionals.model(), functionals.reads_only_end() && readings.empty()), handles) {}

  /// Links an output for each wanted result to the probes, after those of the readings.
  void link_results(const CompiledScenario& compiled, const std::vector<double>& values,
                    const sensitivity::CheckpointReplay& replay, sensitivity::LinearTape& chain) const {
    const auto output_of = [&](std::size_t result) {
      return chain.output(static_cast<std::size_t>(std::ranges::lower_bound(probed, result) - probed.begin()));
    };
    const std::uint32_t first_result = linearizer.slots.end();
    for (std::size_t k = 0; k < wanted.size(); ++k) {
      const std::uint32_t to = chain.output(probed.size() + readings.size() + k);
      if (wanted[k] < compiled.model->output_schema().results.size()) {
        chain.updates.push_back({to, output_of(wanted[k]), 1});
        continue;
      }
      const sensitivity::SparseJacobianKernel& partials = linearizer.jacobian_kernel(
          {this, k}, [&] { return Exprs{compiled.results[wanted[k]].term.expr}; }, first_result);
      std::vector<double> found(1 + partials.slots.size());
      Evaluator(partials.kernel, replay.parameters)(values.data(), nullptr, nullptr, found.data());
      for (std::size_t e = 0; e < partials.slots.size(); ++e) {
        const std::uint32_t slot = partials.slots[e];
        chain.updates.push_back({to, slot < first_result ? slot : output_of(slot - first_result), found[1 + e]});
      }
    }
  }

  Evaluation sweep(const CompiledScenario& compiled, const Request& job, const RunRecorder& recorder,
                   const Stats& work) const;

  std::vector<std::size_t> wanted;
  std::vector<Reading> readings;
  std::vector<std::size_t> probed;
  OutputFunctionals functionals;
  sensitivity::Linearizer linearizer;
};

Differentiator::Evaluation Differentiator::Parts::sweep(const CompiledScenario& compiled, const Request& job,
                                                        const RunRecorder& recorder, const Stats& work) const {
  static const IntegratorSettings no_settings;
  const GraphModel& model = functionals.model();
  RunResults with_formulas = job.setup.report;
  compiled.add_formulas(with_formulas, job.setup.parameters, true);
  sensitivity::CheckpointReplay replay{
      recorder.recording, linearizer,           model.integration ? model.integration->settings : no_settings,
      model.schema.span,  job.setup.parameters, job.poll};
  std::vector<sensitivity::OutputFunctional> probes = functionals.probes(recorder.measured, recorder.times);
  for (const Reading& reading : readings)
    probes.push_back({sensitivity::OutputFunctional::Kind::at_time, model.all_columns[reading.column], reading.time});
  sensitivity::LinearTape chain(replay, probes, wanted.size());
  link_results(compiled, with_formulas.results, replay, chain);

  sensitivity::SensitivitySolver sweeps(chain, replay, job.sizes, work.jacobians > work.steps / 50);
  const std::size_t width = job.sizes.size();
  const std::size_t height = wanted.size() + readings.size();
  const auto output_of = [&](std::size_t k) {
    return k < wanted.size() ? probes.size() + k : probed.size() + k - wanted.size();
  };
  Evaluation found{std::vector<double>(height * width),
                   job.method == Method::cheaper ? height < width : job.method == Method::adjoint};
  found.parts_instant = chain.parts_instant;
  found.time_scales = chain.time_scales;
  for (std::size_t j = 0; !found.by_adjoint && j < width; ++j) {
    const std::vector<double> partials = sweeps.forward(j);
    for (std::size_t k = 0; k < height; ++k) found.partials[k * width + j] = partials[output_of(k)];
  }
  for (std::size_t k = 0; k < height; ++k) {
    const double value = k < wanted.size() ? with_formulas.results[wanted[k]] : 0;
    double* const row = &found.partials[k * width];
    if (found.by_adjoint && std::isfinite(value)) std::ranges::copy(sweeps.adjoint(output_of(k), value), row);
    if (std::isfinite(value) && !all_finite(row, width)) throw NotDifferentiable("a slope is infinite along the way");
    if (!std::isfinite(value)) std::fill_n(row, width, not_a_number);
  }
  job.setup.report.stats.evaluations += sweeps.stats.evaluations;
  job.setup.report.stats.jacobians += sweeps.stats.jacobians;
  return found;
}

Differentiator::Differentiator(const CompiledScenario& compiled, const std::vector<std::size_t>& results,
                               std::vector<Reading> readings, const std::vector<Exprs>& handles, bool is_strict)
    : compiled_(compiled) {
  const auto lock = compiled.graph->lock();
  by_other_means_ = analysis_differentiator(compiled, results, !readings.empty(), handles, obstacle_);
  if (by_other_means_) return;
  try {
    if (const auto* model = dynamic_cast<const GraphModel*>(compiled.model.get()); model != nullptr && model->loops) {
      by_other_means_ = loop_differentiator(compiled, *model, results, results_to_probe(compiled, results), readings,
                                            handles, is_strict);
      may_have_kinks_ = !model->loop_integration || !model->measures.empty();
      return;
    }
    parts_ = std::make_unique<const Parts>(compiled, results, std::move(readings), handles, is_strict);
    const GraphModel& model = parts_->functionals.model();
    may_have_kinks_ =
        model.reports_events || model.system.is_recurrence() || model.measures.size() > model.own_measure_count;
  } catch (const NotDifferentiable& obstacle) {
    obstacle_ = obstacle.reason;
  }
}

Differentiator::~Differentiator() = default;

Differentiator::Evaluation Differentiator::find(const Request& job) const {
  if (by_other_means_) return by_other_means_(job);
  RunResults& report = job.setup.report;
  if (!parts_) {
    job.drive(*compiled_.model->start(job.setup), report);
    return {.obstacle = obstacle_};
  }
  const GraphModel& model = parts_->functionals.model();
  const TransitionKind::Kind motion = parts_->linearizer.motion.kind;
  RunRecorder recorder({model.system, model.schema.span, model.system.is_recurrence(),
                        motion == TransitionKind::Kind::flow, job.budget});
  RunResults larger;
  if (&model == compiled_.model.get()) {
    job.drive(*model.start(job.setup, &recorder), report);
  } else {
    // The results are those of the plain run, so that asking for derivatives does not change them.
    job.drive(*compiled_.model->start(job.setup), report);
    if (report.error.empty())
      job.drive(*model.start({job.setup.key, job.setup.parameters, {}, larger}, &recorder), larger);
  }
  if (!report.error.empty()) return {.obstacle = "the run failed"};
  if (!larger.error.empty()) return {.obstacle = "a measure cannot be integrated along with the states"};
  if (report.stop_reason == "zeno") return {.obstacle = "an event's times pile up"};
  if (!recorder.recording.obstacle.empty()) return {.obstacle = recorder.recording.obstacle};
  try {
    return parts_->sweep(compiled_, job, recorder, report.stats);
  } catch (const NotDifferentiable& obstacle) {
    return {.obstacle = obstacle.reason};
  } catch (const StepFailure&) {
    return {.obstacle = "a slope is infinite along the way"};
  }
}

}  // namespace simrun::sim
