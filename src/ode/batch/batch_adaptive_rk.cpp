#include <algorithm>
#include <optional>
#include <vector>

#include "ode/batch/ensemble_batch.hpp"
#include "ode/methods.hpp"
#include "ode/methods/explicit/embedded_scheme.hpp"

namespace simrun::ode {
namespace {

/// A longer run is left to the solver, whose `ProgressMonitor` begins to forecast the step count here, and where `auto`
/// makes a trial.
constexpr double max_lane_steps = unprompted_stiff_trial;

/// The run that a lane holds.
struct LaneRun {
  std::size_t run;
  StepSizeController sizer;
  double t;
  double end_time = 0;
  StiffnessDetector stiffness{};
  std::uint64_t steps = 0;
  std::uint64_t rejected = 0;
  int rejections = 0;  ///< of this step
};

class BatchAdaptiveRk {
 public:
  BatchAdaptiveRk(EnsembleBatch& batch, const StepperSetup& setup, const EmbeddedScheme& scheme, const Kernel& kernel,
                  const FirstStepChooser& first_sizer)
      : batch_(batch),
        setup_(setup),
        scheme_(scheme),
        first_sizer_(first_sizer),
        work_(setup, kernel, scheme.layout.kept()),
        derivative_(scheme.n),
        start_(scheme.n),
        end_(scheme.n),
        may_change_method_(setup.settings.method->name == "auto"),
        steps_(batch.stats.steps_by_method[scheme.tableau.name]) {
    work_.set(scheme.rtol, setup.settings.rtol);
    tolerances_.reserve(EnsembleBatch::width);
    while (tolerances_.size() < std::min(EnsembleBatch::width, batch.count)) tolerances_.emplace_back(setup);
  }

  void run() {
    std::vector<std::optional<LaneRun>> lanes(std::min(EnsembleBatch::width, batch_.count));
    for (std::size_t round = 1;; ++round) {
      for (std::size_t i = 0; i < lanes.size(); ++i) {
        std::optional<LaneRun>& lane = lanes[i];
        if (lane && !follow_attempt(*lane, work_.lane(i), tolerances_[i])) lane.reset();
        while (!lane && next_run_ < batch_.count) lane = load_lane(i, next_run_++);
        if (lane) prepare_attempt(*lane, work_.lane(i), tolerances_[i]);
      }
      while (!lanes.empty() && !lanes.back()) lanes.pop_back();
      if (lanes.empty()) return;
      work_.run(lanes.size());
      if (round % 256 == 0) batch_.poll();
    }
  }

 private:
  std::optional<LaneRun> load_lane(std::size_t i, std::size_t run) {
    const std::span<const double> state = batch_.state_of(run);
    RhsEvaluator rhs(setup_.rhs, batch_.parameters_of(run), nullptr);
    AbsoluteTolerances& tolerances = tolerances_[i];
    tolerances.reset(batch_.parameters_of(run));
    tolerances.observe(state);
    work_.lane(i).write(scheme_.atol, tolerances.values());
    try {
      LaneRun lane_run{run, first_sizer_(rhs, state.data(), tolerances.values().data()), setup_.span.start};
      lane_run.sizer.begin_step(lane_run.t, setup_.span.stop);
      rhs.derivative(lane_run.t, state.data(), derivative_.data());
      work_.set_parameters(i, batch_.parameters_of(run));
      work_.lane(i).write(scheme_.start, state);
      work_.lane(i).write(scheme_.stage_derivatives, derivative_);
      work_.lane(i)[scheme_.t] = lane_run.t;
      return lane_run;
    } catch (const StepFailure&) {
      return std::nullopt;
    }
  }

  void prepare_attempt(LaneRun& lane_run, LaneView w, AbsoluteTolerances& tolerances) {
    w[scheme_.h] = (lane_run.end_time = lane_run.sizer.next_end()) - lane_run.t;
    const AbsoluteTolerances::StepAttempt trial{lane_run.t, w[scheme_.h], lane_run.rejections, false};
    if (tolerances.are_constant() || !tolerances.is_review_due(trial)) return;
    w.read(scheme_.start, start_);
    w.read(scheme_.end, end_);
    tolerances.review(trial, start_.data(), end_.data());
    w.write(scheme_.atol, tolerances.values());
  }

  /// False once the run has left its lane.
  bool follow_attempt(LaneRun& lane_run, LaneView w, AbsoluteTolerances& tolerances) {
    const std::size_t n = scheme_.n;
    const std::size_t end_derivative = scheme_.end_derivative();
    double poison = scheme_.has_unforeseen_end_derivative(w) ? not_a_number : 0;
    for (std::size_t i = 0; i < n; ++i) poison += 0 * w[scheme_.end + i];  // NaN if it is not finite
    const StepSizeController::Verdict verdict = lane_run.sizer.judge(w[scheme_.squared_error] + poison);
    if (verdict != StepSizeController::Verdict::accepted) {
      ++lane_run.rejected;
      ++lane_run.rejections;
      return verdict == StepSizeController::Verdict::rejected;
    }
    ++lane_run.steps;
    lane_run.rejections = 0;
    if (lane_run.end_time == setup_.span.stop) {
      retire_lane(lane_run, w);
      return false;
    }
    lane_run.stiffness.after_step(scheme_, w, lane_run.end_time - lane_run.t, lane_run.sizer);
    for (std::size_t i = 0; i < n; ++i) {
      w[scheme_.start + i] = w[scheme_.end + i];
      w[scheme_.stage_derivatives + i] = w[end_derivative + i];
    }
    if (tolerances.observe(w.from(scheme_.start))) w.write(scheme_.atol, tolerances.values());
    w[scheme_.t] = lane_run.t = lane_run.end_time;
    lane_run.sizer.begin_step(lane_run.t, setup_.span.stop);
    return !lane_run.stiffness.is_convinced() && !(may_change_method_ && lane_run.stiffness.suspects()) &&
           static_cast<double>(lane_run.steps) < std::min(max_lane_steps, setup_.settings.max_steps);
  }

  void retire_lane(const LaneRun& lane_run, LaneView w) {
    constexpr std::uint64_t evaluations_to_start = 3;
    w.read(scheme_.end, batch_.state_of(lane_run.run));
    if (!batch_.accepts(lane_run.run)) return;
    batch_.finished[lane_run.run] = true;
    steps_ += lane_run.steps;
    batch_.stats.steps += lane_run.steps;
    batch_.stats.rejected += lane_run.rejected;
    batch_.stats.evaluations += evaluations_to_start + (lane_run.steps + lane_run.rejected) * scheme_.tableau.stages;
  }

  EnsembleBatch& batch_;
  const StepperSetup& setup_;
  const EmbeddedScheme& scheme_;
  const FirstStepChooser& first_sizer_;
  BatchWorkspace work_;
  std::vector<double> derivative_;
  std::vector<double> start_;
  std::vector<double> end_;
  bool may_change_method_;
  std::vector<AbsoluteTolerances> tolerances_;  ///< of each lane
  std::uint64_t& steps_;
  std::size_t next_run_ = 0;
};

}  // namespace

void integrate_batch_adaptively(EnsembleBatch& batch, const StepperSetup& setup, const EmbeddedScheme& scheme,
                                const Kernel& kernel, const FirstStepChooser& first_sizer) {
  BatchAdaptiveRk(batch, setup, scheme, kernel, first_sizer).run();
}

}  // namespace simrun::ode
