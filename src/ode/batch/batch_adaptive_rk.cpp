#include "ode/batch/batch_adaptive_rk.hpp"

#include <algorithm>
#include <vector>

#include "ode/batch/batch_step_code.hpp"
#include "ode/methods.hpp"
#include "ode/methods/starting_step.hpp"

namespace simrun::ode {
namespace {

/// A longer run is left to the solver, whose `ProgressMonitor` begins to forecast the step count here, and where `auto`
/// makes a trial.
constexpr double max_lane_steps = unprompted_stiff_trial;

/// A lane, and the run that it holds.
struct Lane {
  LaneView work;
  AbsoluteTolerances tolerances;
  StepSizeController sizer;
  bool is_occupied = false;
  StepSizeController::Verdict verdict{};  ///< on the last attempt
  std::size_t run = 0;
  double t = 0;
  double end_time = 0;
  StiffnessDetector stiffness{};
  std::uint64_t steps = 0;
  std::uint64_t rejected = 0;
  int rejections = 0;  ///< of this step
};

class BatchAdaptiveRk {
 public:
  BatchAdaptiveRk(EnsembleBatch& batch, const StepperSetup& setup, const EmbeddedScheme& scheme,
                  const InterpolantOfLane& interpolant_of, const BatchStepCode& code)
      : batch_(batch),
        setup_(setup),
        scheme_(scheme),
        interpolant_of_(interpolant_of),
        code_(code),
        work_(code.size),
        start_(code.start.kernel, setup.parameters, BatchWorkspace::groups),
        attempt_(code.attempt.kernel, setup.parameters, BatchWorkspace::groups),
        new_sizer_(scheme.tableau.order, setup.settings.max_step, setup.span.direction()),
        reviewed_(2 * scheme.n),
        may_change_method_(setup.settings.method->name == "auto"),
        max_steps_(static_cast<std::uint64_t>(std::min(max_lane_steps, setup.settings.max_steps))),
        steps_(batch.stats.steps_by_method[scheme.tableau.name]) {
    if (code.dense_output) dense_output_.emplace(code.dense_output->kernel, setup.parameters, BatchWorkspace::groups);
    work_.set(scheme.rtol, setup.settings.rtol);
    work_.set(code.guess, StartingStep::guess_for(setup.span));
    lanes_.reserve(EnsembleBatch::width);
    for (std::size_t i = 0; i < std::min(EnsembleBatch::width, batch.count); ++i)
      lanes_.push_back({work_.lane(i), AbsoluteTolerances(setup), new_sizer_});
  }

  void run() {
    for (std::size_t round = 1;; ++round) {
      start_new_runs();
      while (!lanes_.empty() && !lanes_.back().is_occupied && !has_run_to_load()) lanes_.pop_back();
      if (lanes_.empty()) return;
      work_.run(attempt_, lanes_.size());
      judge_attempts();
      for (Lane& lane : lanes_) {
        if (lane.is_occupied) lane.is_occupied = follow_attempt(lane);
      }
      if (round % 256 == 0) batch_.poll();
    }
  }

 private:
  /// Where most runs drop out, the rest would only take their first steps twice.
  bool has_run_to_load() const { return next_run_ < std::min(batch_.count, 2 * finished_ + 2 * EnsembleBatch::width); }

  void start_new_runs() {
    BatchWorkspace::LaneSet loaded;
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      while (!lanes_[i].is_occupied && has_run_to_load()) loaded[i] = lanes_[i].is_occupied = load_lane(i, next_run_++);
    }
    if (loaded.none()) return;
    work_.run(start_, loaded);
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      if (!loaded[i]) continue;
      Lane& lane = lanes_[i];
      lane.work[code_.is_new] = 0;
      lane.is_occupied = !std::isnan(lane.work[code_.first_length]);
      if (!lane.is_occupied) continue;
      lane.sizer.restart(lane.work[code_.first_length]);
      lane.sizer.begin_step(lane.t, setup_.span.stop);
      prepare_attempt(lane);
    }
  }

  /// False if the run needs a solver from its start.
  bool load_lane(std::size_t i, std::size_t run) {
    const std::span<const double> parameters = batch_.parameters_of(run);
    const std::span<const double> state = batch_.state_of(run);
    Lane& lane = lanes_[i];
    const LaneView w = lane.work;
    if (batch_.events != nullptr && !batch_.events->begin(parameters, state, w.from(code_.event_slots))) return false;
    start_.set_parameters(i, parameters);
    attempt_.set_parameters(i, parameters);
    if (dense_output_) dense_output_->set_parameters(i, parameters);
    lane.tolerances.reset(parameters);
    lane.tolerances.observe(state);
    w.write(scheme_.atol, lane.tolerances.values());
    w.write(scheme_.end, state);
    w[scheme_.t] = lane.t = setup_.span.start;
    w[code_.is_new] = w[code_.follows_step] = 1;
    lane.sizer = new_sizer_;
    lane.run = run;
    lane.stiffness = {};
    lane.steps = lane.rejected = 0;
    lane.rejections = 0;
    return true;
  }

  void prepare_attempt(Lane& lane) {
    lane.end_time = lane.sizer.next_end();
    const double h = lane.work[scheme_.h] = lane.end_time - lane.t;
    if (!lane.tolerances.are_constant() && lane.tolerances.is_review_due({lane.t, h, lane.rejections, false}))
      review_tolerances(lane);
  }

  void review_tolerances(Lane& lane) {
    const LaneView w = lane.work;
    const std::span<double> start = std::span(reviewed_).first(scheme_.n);
    const std::span<double> end = std::span(reviewed_).last(scheme_.n);
    w.read(lane.rejections == 0 ? scheme_.end : scheme_.start, start);
    w.read(scheme_.end, end);
    lane.tolerances.review({lane.t, w[scheme_.h], lane.rejections, false}, start.data(), end.data());
    w.write(scheme_.atol, lane.tolerances.values());
  }

  /// The loop is kept short, so that the CPU overlaps the lanes' arithmetic.
  void judge_attempts() {
    BatchWorkspace::LaneSet to_search;
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      Lane& lane = lanes_[i];
      if (!lane.is_occupied) continue;
      lane.verdict = lane.sizer.judge(lane.work[code_.error]);
      if (lane.work[code_.is_clear] == 0 && lane.verdict == StepSizeController::Verdict::accepted) to_search[i] = true;
    }
    if (dense_output_ && to_search.any()) work_.run(*dense_output_, to_search);
  }

  /// Prepares the next attempt. False if the run has left its lane.
  bool follow_attempt(Lane& lane) {
    const bool is_accepted = lane.verdict == StepSizeController::Verdict::accepted;
    if (is_accepted ? !follow_step(lane) : lane.verdict == StepSizeController::Verdict::hopeless) return false;
    lane.work[code_.follows_step] = is_accepted ? 1 : 0;
    lane.rejections = is_accepted ? 0 : lane.rejections + 1;
    lane.rejected += is_accepted ? 0 : 1;
    prepare_attempt(lane);
    return true;
  }

  bool follow_step(Lane& lane) {
    const LaneView w = lane.work;
    ++lane.steps;
    if (w[code_.is_clear] == 0 && !passes_events(lane)) return false;
    if (lane.end_time == setup_.span.stop) {
      w.read(scheme_.end, batch_.state_of(lane.run));
      retire(lane, {lane.end_time});
      return false;
    }
    lane.stiffness.after_step(scheme_, w, lane.end_time - lane.t, lane.sizer);
    if (lane.tolerances.observe(w.from(scheme_.end))) w.write(scheme_.atol, lane.tolerances.values());
    w[scheme_.t] = lane.t = lane.end_time;
    lane.sizer.begin_step(lane.t, setup_.span.stop);
    return !lane.stiffness.is_convinced() && !(may_change_method_ && lane.stiffness.suspects()) &&
           lane.steps < max_steps_;
  }

  /// False if the run ends in the step, or needs a solver there.
  [[gnu::noinline]] bool passes_events(const Lane& lane) {
    TerminalEvents& events = *batch_.events;
    const Interpolant* const step = interpolant_of_(lane.work, lane.end_time);
    if (step == nullptr) return false;
    const TerminalEvents::Verdict verdict =
        events.search(batch_.parameters_of(lane.run), *step, lane.work.from(code_.event_slots));
    if (verdict == TerminalEvents::Verdict::ends) {
      std::ranges::copy(events.state(), batch_.state_of(lane.run).begin());
      retire(lane, {events.time(), events.event()});
    }
    return verdict == TerminalEvents::Verdict::goes_on;
  }

  void retire(const Lane& lane, const EnsembleBatch::Ending& ending) {
    constexpr std::uint64_t evaluations_to_start = 3;
    if (!batch_.accepts(lane.run, ending)) return;
    batch_.finished[lane.run] = true;
    ++finished_;
    steps_ += lane.steps;
    batch_.stats.steps += lane.steps;
    batch_.stats.rejected += lane.rejected;
    batch_.stats.evaluations += evaluations_to_start + (lane.steps + lane.rejected) * scheme_.tableau.stages;
  }

  EnsembleBatch& batch_;
  const StepperSetup& setup_;
  const EmbeddedScheme& scheme_;
  const InterpolantOfLane& interpolant_of_;
  const BatchStepCode& code_;
  BatchWorkspace work_;
  BatchEvaluator start_;
  BatchEvaluator attempt_;
  std::optional<BatchEvaluator> dense_output_;
  StepSizeController new_sizer_;
  std::vector<double> reviewed_;  ///< the two ends of an attempt
  bool may_change_method_;
  std::uint64_t max_steps_;
  std::vector<Lane> lanes_;
  std::uint64_t& steps_;
  std::size_t next_run_ = 0;
  std::size_t finished_ = 0;
};

}  // namespace

void integrate_batch_adaptively(EnsembleBatch& batch, const StepperSetup& setup, const EmbeddedScheme& scheme,
                                const InterpolantOfLane& interpolant_of) {
  const BatchStepCode& code = setup.rhs.cache.get(
      {&scheme.tableau, 0}, [&] { return BatchStepCode(scheme, setup.span.direction(), batch.events); });
  BatchAdaptiveRk(batch, setup, scheme, interpolant_of, code).run();
}

}  // namespace simrun::ode
