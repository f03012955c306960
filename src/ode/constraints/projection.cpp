#include "ode/constraints/projection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "ode/constraints/stage_solver.hpp"
#include "ode/methods.hpp"
#include "ode/tolerant_evaluator.hpp"

namespace simrun::ode {
namespace {

std::string singularity_message(const std::string& name, double time) {
  return fmt::format("at t = {} the solution of {} is lost, or turns singular, so the run cannot go on",
                     rounded_text(time, 10), name);
}

/// One Newton step of each stage in turn. The time buffer holds the tolerance of each state after the time.
Kernel compile_projection(const System& system, const CompiledMode& mode) {
  // A stage's states share its correction by their tolerances, but none counts for less than this beside the largest.
  constexpr double min_fraction = 1e-4;
  Graph& graph = *system.graph;
  Replacements moved;
  std::vector<Assignment> assignments;
  for (const Constraints::Stage& stage : system.constraints->stages) {
    Expr largest = graph.constant(0);
    Exprs scales;
    for (const std::uint32_t i : stage.moved)
      largest = max(largest, scales.emplace_back(graph.variable(time_buffer, 1 + i)));
    for (Expr& scale : scales) scale = max(scale * (1 / largest), min_fraction);
    const Exprs residuals = frozen_in_mode(mode, stage.residuals);
    const Exprs pulls(scales.size(), graph.constant(0));
    const Exprs correction = replaced(newton_correction(stage, residuals, residuals, scales, pulls), moved);
    for (std::size_t j = 0; j < correction.size(); ++j) {
      const Expr state = system.state(stage.moved[j]);
      assignments.push_back({stage.moved[j], moved[state.id()] = state + correction[j]});
    }
  }
  return Kernel(assignments);
}

/// The pivots, then the values, of each block in turn.
Kernel compile_regularity(const System& system, const CompiledMode& mode) {
  Exprs all;
  for (const Constraints::Block& block : system.constraints->blocks) {
    all.insert(all.end(), block.pivots.begin(), block.pivots.end());
    all.insert(all.end(), block.values.begin(), block.values.end());
  }
  return Kernel(in_order(frozen_in_mode(mode, all)));
}

class ProjectedStepper final : public Stepper {
 public:
  ProjectedStepper(std::unique_ptr<Stepper> inner, const StepperSetup& setup, const CompiledMode& mode,
                   const StateAccuracy* accuracy)
      : inner_(std::move(inner)),
        setup_(setup),
        mode_(mode),
        accuracy_(accuracy),
        constraints_(*setup.system.constraints),
        project_(mode.cache.get({&constraints_, 0}, [&] { return compile_projection(setup.system, mode); }),
                 setup.parameters),
        regularity_(mode.cache.get({&constraints_, 1}, [&] { return compile_regularity(setup.system, mode); }),
                    setup.parameters),
        tolerant_(regularity_.program(), setup.parameters),
        allowed_drift_(setup.settings.method->name == "bdf" ? 50 : 0.25),
        start_(setup.rhs.size()),
        end_(start_),
        before_(start_),
        inputs_(1 + start_.size()),
        readings_(regularity_.program().stores.size()),
        signs_(constraints_.blocks.size()) {
    for (const Constraints::Stage& stage : constraints_.stages)
      moved_.insert(moved_.end(), stage.moved.begin(), stage.moved.end());
  }

  void start(double t, const double* state, double step_size) override {
    inner_->start(t, state, step_size);
    std::copy_n(state, end_.size(), end_.begin());
    adopt(inner_->last_step());
    has_drifted_ = false;
    std::ranges::fill(signs_, 0);
    singular_at_start_ = irregular_block(t);
  }

  void step(double limit) override {
    constexpr int max_halvings = 60;
    const double t = step_.end_time;
    if (singular_at_start_ != nullptr) fail_run(singularity_message(*singular_at_start_, t));
    start_ = end_;
    if (std::exchange(has_drifted_, false)) inner_->start(t, start_.data(), inner_->step_size());
    for (int halvings = 0;; ++halvings) {
      inner_->step(limit);
      const Interpolant& taken = inner_->last_step();
      std::copy_n(taken.end, end_.size(), end_.begin());
      const std::string* culprit = project(taken.end_time);
      if (culprit == nullptr) culprit = irregular_block(taken.end_time);
      if (culprit == nullptr) break;
      end_ = start_;
      const double half = taken.length() / 2;
      if (halvings == max_halvings || std::abs(half) < 1e3 * epsilon * std::abs(t))
        fail_run(singularity_message(*culprit, t));
      limit = t + half;
      inner_->start(t, start_.data(), std::abs(half));
      ++setup_.stats.rejected;
    }
    adopt(inner_->last_step());
    refuse_creeping();
  }

  const Interpolant& interpolant() override {
    adopt(inner_->interpolant());
    return step_;
  }

  Interval rough_bounds(std::size_t i) const override {
    const Interpolant& own = inner_->last_step();
    const Interval bounds = inner_->rough_bounds(i);
    const double shift = std::abs(start_[i] - own.start[i]) + std::abs(end_[i] - own.end[i]);
    return {bounds.low - shift, bounds.high + shift};
  }
  double absolute_tolerance(std::size_t i) const override { return inner_->absolute_tolerance(i); }
  double step_size() const override { return inner_->step_size(); }
  bool is_held_back_by_stiffness() const override { return inner_->is_held_back_by_stiffness(); }

 private:
  void adopt(const Interpolant& taken) {
    step_ = taken;
    step_.start = start_.data();
    step_.end = end_.data();
  }

  /// At a singular point, rounding may keep steps from ever failing.
  void refuse_creeping() {
    constexpr std::size_t patience = 2000;
    short_steps_ = std::abs(step_.length()) < 1e-10 * std::abs(step_.end_time) ? short_steps_ + 1 : 0;
    if (short_steps_ == 0 || short_steps_ % patience != 0) return;
    const std::string message = explain_singularity({StepFailure::Cause::vanishing_step, step_.length()}, setup_.system,
                                                    setup_.parameters, {&mode_, step_.end_time, end_.data()});
    if (!message.empty()) fail_run(message);
  }

  /// Corrects `end_`. Returns the name of a stage that cannot be met, or null.
  const std::string* project(double time) {
    // One Newton step is enough after a correction of so many tolerances.
    const double small = std::min(300.0, 1e-3 / std::sqrt(setup_.settings.rtol) + 1);
    inputs_.front() = time;
    for (const std::uint32_t i : moved_)
      inputs_[1 + i] = inner_->absolute_tolerance(i) + setup_.settings.rtol * std::abs(end_[i]) + 1e-300;
    for (int round = 0; round < 3; ++round) {
      before_ = end_;
      project_(inputs_.data(), before_.data(), setup_.branches, end_.data());
      double size = 0;
      for (const std::uint32_t i : moved_) size = max(size, std::abs(end_[i] - before_[i]) / inputs_[1 + i]);
      has_drifted_ = has_drifted_ || !(size <= allowed_drift_);
      if (size <= small) return nullptr;
    }
    return project_with_care(time);
  }

  /// It also tells a correction that is only rounding from one that does not converge.
  const std::string* project_with_care(double time) {
    const double* const reached = inner_->last_step().end;
    std::copy_n(reached, end_.size(), end_.begin());
    for (std::size_t k = 0; k < constraints_.stages.size(); ++k) {
      const Constraints::Stage& stage = constraints_.stages[k];
      if (k == solvers_.size()) solvers_.emplace_back(setup_.system, stage, mode_, Freezing::all, setup_.parameters);
      solvers_[k].set_instant(time, setup_.branches);
      if (!solvers_[k].converge(end_)) return &stage.name;
    }
    return nullptr;
  }

  /// The name of a block that has no solution at `end_`, or whose determinant has changed sign since `start`; or null.
  const std::string* irregular_block(double time) {
    regularity_(&time, end_.data(), setup_.branches, readings_.data());
    tolerant_.mend({&mode_, time, end_.data(), setup_.branches, accuracy_}, readings_);
    const double* reading = readings_.data();
    for (std::size_t b = 0; b < signs_.size(); ++b) {
      const Constraints::Block& block = constraints_.blocks[b];
      double sign = 1;
      for (std::size_t k = 0; k < block.pivots.size(); ++k) sign *= apply(Op::sign, *reading++, 0, 0);
      if (signs_[b] == 0) signs_[b] = sign;
      if (!(sign * signs_[b] > 0) || !all_finite(reading, block.values.size())) return &block.name;
      reading += block.values.size();
    }
    return nullptr;
  }

  std::unique_ptr<Stepper> inner_;
  StepperSetup setup_;
  const CompiledMode& mode_;
  const StateAccuracy* accuracy_;
  const Constraints& constraints_;
  Evaluator project_;
  Evaluator regularity_;
  TolerantEvaluator tolerant_;
  /// The method goes on from its own state until that is off by so many tolerances, since a restart has a cost. For a
  /// multistep method it is a large one.
  double allowed_drift_;
  bool has_drifted_ = false;
  std::size_t short_steps_ = 0;  ///< in a row
  std::vector<std::uint32_t> moved_;
  std::vector<double> start_, end_, before_, inputs_, readings_, signs_;
  const std::string* singular_at_start_ = nullptr;
  std::deque<StageSolver> solvers_;
};

}  // namespace

std::unique_ptr<Stepper> with_projection(std::unique_ptr<Stepper> stepper, const StepperSetup& setup,
                                         const CompiledMode& mode, const StateAccuracy* accuracy) {
  const Constraints* const constraints = setup.system.constraints.get();
  if (constraints == nullptr || (constraints->stages.empty() && constraints->blocks.empty())) return stepper;
  return std::make_unique<ProjectedStepper>(std::move(stepper), setup, mode, accuracy);
}

/// The culprit is the block whose determinant would reach 0 soonest, at its present rate.
std::string explain_singularity(const StepFailure& failure, const System& system, std::span<const double> parameters,
                                const StateView& at) {
  if (!system.constraints) return "";
  const auto lock = system.graph->lock();
  const Expr one = system.graph->constant(1);
  Exprs derivatives;
  for (const System::State& state : system.states) derivatives.push_back(state.derivative);
  double fastest = 1 / (1e-6 * std::abs(at.time) + 1e3 * std::abs(failure.step) + 1e-300);
  std::string message;
  for (const Constraints::Block& block : system.constraints->blocks) {
    const Exprs rates = rates_of(block.pivots, {std::span(&one, 1), derivatives});
    Expr decay = literal(0, one);
    for (std::size_t k = 0; k < rates.size(); ++k) decay -= rates[k] / block.pivots[k];
    double rate = 0;
    const Kernel kernel(in_order(at.view->values({&decay, 1})), Backend::interpreter);
    Evaluator(kernel, parameters)(&at.time, at.state, nullptr, &rate);
    if (failure.step < 0) rate = -rate;
    if (!(rate > fastest)) continue;
    fastest = rate;
    message = singularity_message(block.name, at.time);
  }
  return message;
}

}  // namespace simrun::ode
