#include "sim/graph/sensitivity/loop_derivatives.hpp"

#include <algorithm>

#include "expr/graph/math.hpp"
#include "ode/events/sharp_terms.hpp"
#include "ode/loops/sensitivity/loop_passes.hpp"
#include "ode/methods.hpp"

namespace simrun::sim {
namespace {

using sensitivity::LoopProbe;

/// The nodes of `roots` at which a value, or with `counts_corners` a slope, can jump during a run.
Exprs jumps_in(Graph& graph, const Exprs& roots, bool counts_corners) {
  constexpr std::array jumps{Op::less, Op::less_equal, Op::equal, Op::not_equal,
                             Op::sign, Op::floor,      Op::mod,   Op::search};
  Exprs nodes = graph.tape(roots).originals;
  std::erase_if(nodes, [&](Expr node) {
    const bool is_corner = node.op() == Op::abs || node.op() == Op::min || node.op() == Op::max;
    return node.is_run_constant() || (is_corner ? !counts_corners : std::ranges::count(jumps, node.op()) == 0);
  });
  return nodes;
}

Exprs jumps_in_signals(const GraphModel& model) {
  Exprs sources;
  for (const LoopSystem::Signal& signal : model.loops->loops.signals) sources.push_back(signal.source);
  return model.loop_integration ? jumps_in(*model.system.graph, sources, false) : Exprs{};
}

bool has_loop_noise(const GraphModel& model) { return !model.loops->loops.noise.loops.empty(); }

std::string obstacle_in_loops(const GraphModel& model) {
  const LoopSystem& loops = model.loops->loops;
  if (has_loop_noise(model)) return "the equations have noise";
  if ((model.loop_integration && !loops.earlier.empty()) || model.system.has_delays()) return "the loops have delays";
  // In differential equations with no delays, only the draws of events take room after the states.
  if (!loops.draws.empty() || (model.loop_integration && loops.extra_size > 0)) return "the loops draw random numbers";
  if (!model.system.events.empty()) return "the loops have only single events";
  if (std::ranges::any_of(loops.events, [](const auto& range) { return range.shared.holds_values; }))
    return "an event sets values from its trigger";
  if (model.loop_integration && !model.loop_integration->settings.locate_events) return "events are not located";
  const TimeSpan& span = model.schema.span;
  return span.start < span.stop && std::isfinite(span.stop) ? "" : "the loops do not run forward in time";
}

bool is_integrated_measure(const Measure& measure) {
  return measure.kind == Measure::Kind::integral || measure.kind == Measure::Kind::mean ||
         measure.kind == Measure::Kind::rms;
}

/// True for the max(0, x) that a nonnegative state is read through. Its corners are instants of the run.
bool is_zero_bound(const GraphModel& model, Expr node) {
  if (node.op() != Op::max || !node.operand(0).is(0) || node.operand(1).op() != Op::variable) return false;
  const auto [buffer, i] = node.operand(1).node().address();
  const ProjectedSystem& system = *model.loops;
  return buffer == state_buffer && system.elements[i] < system.loops.size &&
         system.loops.is_nonnegative(system.elements[i]);
}

bool can_probe(const GraphModel& model, const Measure& measure) {
  if (measure.kind == Measure::Kind::value || measure.kind == Measure::Kind::final_value) return true;
  const bool is_extreme = measure.kind == Measure::Kind::max || measure.kind == Measure::Kind::min;
  if (!model.loop_integration || !measure.subject) return is_extreme;
  // An extreme at a corner moves with the corner, unless that is the 0 of an `abs` around a maximum.
  const bool is_magnitude = measure.kind == Measure::Kind::max && measure.subject.op() == Op::abs;
  const Expr subject = is_magnitude ? measure.subject.operand(0) : measure.subject;
  return (is_extreme || is_integrated_measure(measure)) &&
         std::ranges::all_of(jumps_in(*model.system.graph, {subject}, true),
                             [&](Expr node) { return is_zero_bound(model, node); });
}

/// Keeps what a replay needs of a run: the modes of the signals, the measures, and perhaps the ends of its steps.
class SignalRecorder final : public TrajectoryObserver {
 public:
  SignalRecorder(double start, std::size_t branch_count, bool keeps_steps)
      : modes{{start, std::vector<double>(branch_count)}}, keeps_steps_(keeps_steps) {}

  double next_time_of_interest() const override { return may_have_switched_ || keeps_steps_ ? -infinity : infinity; }
  void on_instant(const StateView& /*before*/, const std::vector<Crossing>& /*crossings*/) override {
    may_have_switched_ = true;
  }
  void on_span(const StepSegment& span) override {
    may_have_switched_ = false;
    if (keeps_steps_) step_ends.push_back(span.end_time);
    const std::span branches(span.first.branches, modes.back().branches.size());
    if (!std::ranges::equal(branches, modes.back().branches))
      modes.push_back({span.first.time, {branches.begin(), branches.end()}});
  }
  void on_firing(const EventOccurrence& /*firing*/) override {}
  void on_warning(const std::string& /*code*/, const std::string& /*message*/) override {}
  void on_end(const StateView& last, const std::vector<double>& values, const std::vector<double>& when) override {
    end_time = last.time;
    measured = values;
    times = when;
  }

  std::vector<sensitivity::SignalMode> modes;
  std::vector<double> step_ends;
  double end_time = 0;
  std::vector<double> measured;
  std::vector<double> times;

 private:
  bool keeps_steps_;
  bool may_have_switched_ = true;
};

class LoopDifferentiator {
 public:
  LoopDifferentiator(const CompiledScenario& compiled, const GraphModel& model, std::vector<std::size_t> wanted,
                     std::vector<std::size_t> probed, const std::vector<Differentiator::Reading>& readings,
                     const std::vector<Exprs>& handles, bool is_strict)
      : compiled_(compiled),
        model_(model),
        wanted_(std::move(wanted)),
        probed_(std::move(probed)),
        reading_count_(readings.size()) {
    if (const std::string obstacle = obstacle_in_loops(model); !obstacle.empty())
      throw sensitivity::NotDifferentiable(obstacle);
    for (const std::size_t result : probed_) add_result(result);
    for (const Differentiator::Reading& reading : readings) {
      const double time = std::min(reading.time, model.schema.span.stop);
      add_probe(model.all_columns[reading.column], {.from = time, .to = time});
    }
    choose_method();
    if (model.loop_integration) settings_ = model.loop_integration->settings;
    if (is_strict) blur_ += 100 * settings_.rtol;
    if (is_strict && settings_.rtol > 0)
      settings_.rtol = std::max(1e-4 * settings_.rtol, std::min(settings_.rtol, 1e-13));
    if (model.loop_integration) small_rhs_ = &model.loop_integration->dynamics.compiled_mode({}).rhs();
    has_pulses_ =
        small_rhs_ != nullptr && settings_.method->kind == Method::Kind::adaptive && !sharp_terms(*small_rhs_).empty();
    linearization_ = std::make_unique<sensitivity::LoopLinearization>(*model.loops, model.system, small_rhs_, handles,
                                                                      subjects_[0], subjects_[1]);
    if (std::ranges::count(linearization_->are_moved(jumps_in_signals(model)), true) > 0)
      throw sensitivity::NotDifferentiable("a path moves the time at which the loops' equations jump");
    const std::vector<std::uint32_t> branches =
        variables_read(model.system.graph->tape(linearization_->signals), mode_buffer);
    branch_count_ = branches.empty() ? 0 : branches.back() + 1;
  }

  Differentiator::Evaluation find(const Differentiator::Request& job) const {
    SignalRecorder recorder(model_.schema.span.start, branch_count_, has_pulses_);
    job.drive(*model_.start(job.setup, &recorder), job.setup.report);
    if (!job.setup.report.error.empty()) return {.obstacle = "the run failed"};
    try {
      return take_passes(job, recorder);
    } catch (const sensitivity::NotDifferentiable& obstacle) {
      return {.obstacle = obstacle.reason};
    } catch (const StepFailure&) {
      return {.obstacle = "a slope is infinite along the way"};
    }
  }

 private:
  /// A result or a reading as a linear combination of the probes and the parameters.
  struct Output {
    std::vector<std::pair<std::size_t, double>> of_probes;
    std::vector<double> of_parameters;
    bool has_value = true;
  };

  void add_probe(Expr subject, LoopProbe probe, std::size_t measure = SIZE_MAX) {
    for (const std::uint32_t state : variables_read(tape_of(subject), state_buffer)) {
      if (model_.loops->elements[state] == ProjectedSystem::no_element)
        throw sensitivity::NotDifferentiable("loops work out " + model_.system.states[state].name +
                                             " apart from its elements");
    }
    Exprs& subjects = subjects_[probe.is_integral ? 1 : 0];
    const auto [found, is_new] = positions_.try_emplace({probe.is_integral, subject.id()}, subjects.size());
    if (is_new) subjects.push_back(subject);
    probe.subject = found->second;
    probes_.emplace_back(probe, measure);
  }

  void add_result(std::size_t result) {
    const TimeSpan& span = model_.schema.span;
    if (result < model_.all_columns.size())
      return add_probe(model_.all_columns[result], {.from = span.stop, .to = span.stop});
    // A count has no derivative but 0.
    if (const std::size_t own = result - model_.all_columns.size(); own < 3 * model_.loops->event_results.size()) {
      const EventResults* const events = own % 3 == 0 ? nullptr : &model_.loops->event_results[own / 3];
      probes_.emplace_back(LoopProbe{.factor = 0, .events = events, .is_last = own % 3 == 2}, SIZE_MAX);
      return;
    }
    const std::size_t m = model_.measures.size() - (model_.schema.results.size() - result);
    if (m >= model_.measures.size() || !can_probe(model_, model_.measures[m]))
      throw sensitivity::NotDifferentiable("loops have none of " + model_.schema.results[result].name);
    const Measure& measure = model_.measures[m];
    const double from = std::max(measure.from.value_or(span.start), span.start);
    if (!is_integrated_measure(measure)) {
      const double time = measure.kind == Measure::Kind::value ? from : span.stop;
      return add_probe(measure.subject, {.from = time, .to = time}, m);
    }
    const double to = std::min(measure.to.value_or(span.stop), span.stop);
    if (!(from < to)) throw sensitivity::NotDifferentiable("the window of " + measure.result.name + " is empty");
    add_probe(measure.kind == Measure::Kind::rms ? measure.subject * measure.subject : measure.subject,
              {.is_integral = true, .from = from, .to = to}, m);
  }

  /// As for an unrolled model, the derivative should be that of the number which the run reports.
  void choose_method() {
    is_map_ = !model_.loop_integration;
    if (is_map_ || model_.loop_integration->settings.method->kind != Method::Kind::fixed_step) return;
    const Method& method = *model_.loop_integration->settings.method;
    tableau_ = method.tableau;
    is_map_ =
        tableau_ != nullptr && !model_.loops->has_range_events && std::ranges::all_of(probes_, [&](const auto& probe) {
          return probe.first.from == model_.schema.span.stop &&
                 (probe.second == SIZE_MAX || model_.measures[probe.second].kind == Measure::Kind::value);
        });
    if (!is_map_ && (tableau_ == nullptr || method.order < 4))
      throw sensitivity::NotDifferentiable("they would be those of the equations, and not of what " + method.name +
                                           " makes of them");
  }

  std::vector<LoopProbe> probes_of_run(const SignalRecorder& recorder) const {
    std::vector<LoopProbe> all;
    for (const auto& [declared, m] : probes_) {
      LoopProbe& probe = all.emplace_back(declared);
      if (m == SIZE_MAX) continue;
      const Measure::Kind kind = model_.measures[m].kind;
      const double measured = recorder.measured[m];
      if (kind == Measure::Kind::max || kind == Measure::Kind::min) {
        probe.from = probe.to = recorder.times[m];
        probe.extreme = measured;
      }
      if (kind == Measure::Kind::mean || kind == Measure::Kind::rms) {
        probe.mean = kind == Measure::Kind::rms ? measured * measured : measured;
        probe.factor =
            1 / (std::min(probe.to, recorder.end_time) - probe.from) / (kind == Measure::Kind::rms ? 2 * measured : 1);
      }
      if (probe.is_integral && !(probe.from < recorder.end_time)) probe = {.factor = 0};
      if (std::isnan(recorder.measured[m])) probe = {.factor = 0};
    }
    return all;
  }

  std::vector<Output> outputs_of_run(const Differentiator::Request& job) const {
    RunResults with_formulas = job.setup.report;
    compiled_.add_formulas(with_formulas, job.setup.parameters, true);
    const auto probe_of = [&](std::size_t result) {
      return static_cast<std::size_t>(std::ranges::lower_bound(probed_, result) - probed_.begin());
    };
    const sensitivity::TangentLayout& slots = linearization_->linearizer.slots;
    std::vector<Output> outputs(wanted_.size() + reading_count_, {{}, std::vector<double>(slots.parameter_count)});
    for (std::size_t k = 0; k < reading_count_; ++k) outputs[wanted_.size() + k].of_probes = {{probed_.size() + k, 1}};
    for (std::size_t k = 0; k < wanted_.size(); ++k) {
      outputs[k].has_value = std::isfinite(with_formulas.results[wanted_[k]]);
      if (wanted_[k] < model_.schema.results.size()) {
        outputs[k].of_probes = {{probe_of(wanted_[k]), 1}};
        continue;
      }
      const sensitivity::SparseJacobianKernel& partials = linearization_->linearizer.jacobian_kernel(
          {this, k}, [&] { return Exprs{compiled_.results[wanted_[k]].term.expr}; }, slots.end());
      std::vector<double> found(1 + partials.slots.size());
      Evaluator(partials.kernel, job.setup.parameters)(with_formulas.results.data(), nullptr, nullptr, found.data());
      for (std::size_t e = 0; e < partials.slots.size(); ++e) {
        const std::uint32_t slot = partials.slots[e];
        if (slot < slots.end()) outputs[k].of_parameters[slot - slots.parameter(0)] += found[1 + e];
        if (slot >= slots.end()) outputs[k].of_probes.emplace_back(probe_of(slot - slots.end()), found[1 + e]);
      }
    }
    return outputs;
  }

  static void add_forward(sensitivity::LoopPasses& passes, const std::vector<LoopProbe>& probes,
                          std::vector<Output>& outputs) {
    for (std::size_t j = 0; !outputs.empty() && j < outputs.front().of_parameters.size(); ++j) {
      const std::vector<double> changes = passes.forward(j, probes);
      for (Output& output : outputs) {
        for (const auto& [probe, weight] : output.of_probes) output.of_parameters[j] += weight * changes[probe];
      }
    }
  }

  static void add_adjoint(sensitivity::LoopPasses& passes, const std::vector<LoopProbe>& probes, Output& output) {
    std::vector<LoopProbe> weighted;
    for (const auto& [probe, weight] : output.of_probes) weighted.emplace_back(probes[probe]).scale(weight);
    std::ranges::transform(passes.adjoint(weighted), output.of_parameters, output.of_parameters.begin(), std::plus{});
  }

  /// A pass takes a step of the whole state at each instant, where a run may pay only for what the instant touches.
  void check_cost(const sensitivity::LoopHistory& history, const Stats& work, std::size_t pass_count,
                  std::size_t width) const {
    constexpr double elements_per_instant = 300;
    const auto size = static_cast<double>(model_.loops->loops.size);
    const auto instants = static_cast<double>(history.instants.size());
    const double exact = instants * size * static_cast<double>(1 + 3 * pass_count);
    const double run = static_cast<double>(work.evaluations) / 10 * size + elements_per_instant * instants;
    if (exact > 1e8 && exact > 40 * static_cast<double>(width) * run)
      throw sensitivity::NotDifferentiable(
          "the loops have so many instants that exact derivatives would take far longer");
  }

  Differentiator::Evaluation take_passes(const Differentiator::Request& job, const SignalRecorder& recorder) const {
    Graph unused_graph;
    const Rhs no_rhs(unused_graph, Exprs{});
    Stats work;
    const TimeSpan& span = model_.schema.span;
    const StepperSetup small{
        model_.system, small_rhs_ != nullptr ? *small_rhs_ : no_rhs, job.setup.parameters, nullptr, settings_, span,
        work};
    std::vector<LoopProbe> probes = probes_of_run(recorder);
    std::vector<Output> outputs = outputs_of_run(job);
    const std::size_t width = job.sizes.size();
    sensitivity::LoopHistory history = record_history(*linearization_, small, recorder.modes, recorder.step_ends,
                                                      probes, blur_ * (span.stop - span.start), job.poll);
    if (job.method == Differentiator::Method::cheaper)
      check_cost(history, work, std::min(outputs.size(), width), width);
    sensitivity::LoopReplay replay(*model_.loops, small, linearization_->signal_kernel(), std::move(history), !is_map_,
                                   job.poll);
    sensitivity::LoopTangents tangents(*linearization_, replay, job.setup.parameters);
    const auto passes = is_map_ ? make_map_passes(tangents, replay, tableau_, job.poll)
                                : make_flow_passes(tangents, replay, small, job.poll);

    Differentiator::Evaluation found{.by_adjoint = job.method == Differentiator::Method::cheaper
                                                       ? outputs.size() < width
                                                       : job.method == Differentiator::Method::adjoint,
                                     .parts_instant = std::vector<bool>(width),
                                     .time_scales = std::vector<double>(width, infinity)};
    if (!found.by_adjoint) add_forward(*passes, probes, outputs);
    for (Output& output : outputs) {
      if (!output.has_value) std::ranges::fill(output.of_parameters, not_a_number);
      if (output.has_value && found.by_adjoint) add_adjoint(*passes, probes, output);
      if (output.has_value && !all_finite(output.of_parameters.data(), width))
        throw sensitivity::NotDifferentiable("a slope is infinite along the way");
      found.partials.insert(found.partials.end(), output.of_parameters.begin(), output.of_parameters.end());
    }
    job.setup.report.stats.evaluations += work.evaluations;
    job.setup.report.stats.jacobians += work.jacobians;
    return found;
  }

  const CompiledScenario& compiled_;
  const GraphModel& model_;
  std::vector<std::size_t> wanted_;
  std::vector<std::size_t> probed_;
  std::size_t reading_count_;
  std::vector<std::pair<LoopProbe, std::size_t>> probes_;  ///< with its measure, if any; the readings come last
  std::array<Exprs, 2> subjects_;                          ///< the values, and the integrands
  std::map<std::pair<bool, NodeId>, std::size_t> positions_;
  IntegratorSettings settings_;
  double blur_ = 1e-11;  ///< the share of the run by which its instants may move when they are found again
  bool is_map_ = false;
  bool has_pulses_ = false;  ///< in time alone, which only the small system looks for
  const ButcherTableau* tableau_ = nullptr;
  const Rhs* small_rhs_ = nullptr;
  std::unique_ptr<const sensitivity::LoopLinearization> linearization_;
  std::size_t branch_count_ = 0;
};

}  // namespace

std::function<Differentiator::Evaluation(const Differentiator::Request&)> loop_differentiator(
    const CompiledScenario& compiled, const GraphModel& model, std::vector<std::size_t> wanted,
    std::vector<std::size_t> probed, const std::vector<Differentiator::Reading>& readings,
    const std::vector<Exprs>& handles, bool is_strict) {
  const auto shared = std::make_shared<const LoopDifferentiator>(compiled, model, std::move(wanted), std::move(probed),
                                                                 readings, handles, is_strict);
  return [shared](const Differentiator::Request& job) { return shared->find(job); };
}

bool are_loops_differentiable(const GraphModel& model) {
  if (has_loop_noise(model) || (model.loop_integration && !model.loops->loops.earlier.empty())) return true;
  const std::vector<Node> moving = model.system.graph->tape(jumps_in_signals(model)).nodes;
  return obstacle_in_loops(model).empty() && std::ranges::count(moving, Op::parameter, &Node::op) == 0 &&
         std::ranges::all_of(model.measures, [&](const Measure& measure) { return can_probe(model, measure); });
}

}  // namespace simrun::sim
