#include "ode/batch/batch_adaptive_rk.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "ode/batch/terminal_events.hpp"
#include "ode/methods.hpp"

namespace simrun::ode {
namespace {

/// A longer run is left to the solver, whose `ProgressMonitor` begins to forecast the step count here, and where `auto`
/// makes a trial.
constexpr double max_lane_steps = unprompted_stiff_trial;

/// What follows the scheme's work array in a lane. Then come the slots of the `TerminalEvents`.
enum BatchElement : std::uint8_t {
  follows_accepted,  ///< this attempt starts from the end of the last
  judged_error,      ///< the squared error, or NaN if the attempt broke down
  is_clear,          ///< no switch can change in it
  first_event_slot
};

/// The condition that no switch changes in an attempt, by bounds that need no dense output.
Expr trace_is_clear(const EmbeddedScheme& scheme, const TerminalEvents& events, const Exprs& w,
                    std::span<const Expr> slots) {
  const Expr t = w[scheme.t];
  const Expr h = w[scheme.h];
  std::vector<AffineForm> states;
  for (std::size_t i = 0; i < scheme.n; ++i) {
    const Expr start = w[scheme.start + i];
    const Expr half_change = 0.5 * (w[scheme.end + i] - start);
    const Expr radius = abs(half_change) + scheme.reach_beyond_ends(w.data(), i) + 8 * epsilon * abs(start);
    states.push_back({start + half_change, literal(0, t), radius});
  }
  return events.trace_keeps_branches({t + 0.5 * h, 0.5 * h, 16 * epsilon * (abs(t) + abs(h))}, states, slots);
}

LaneCode trace_batch_attempt(const Rhs& rhs, const EmbeddedScheme& scheme, const TerminalEvents* events) {
  const std::size_t kept = scheme.layout.kept();
  const std::size_t size = kept + first_event_slot + (events != nullptr ? events->slot_count() : 0);
  const Exprs before = work_variables(rhs.cache.graph(), std::max(size, scheme.layout.size()));
  const Expr follows = before[kept + follows_accepted];
  Exprs w = before;
  for (std::size_t i = 0; i < scheme.n; ++i)
    w[scheme.start + i] = select(follows, w[scheme.end + i], w[scheme.start + i]);
  const Expr is_sound = scheme.trace_attempt(RhsTracer(rhs), w.data(), follows);
  std::ranges::copy(std::span(before).subspan(kept), &w[kept]);  // the attempt's scratch was there
  w[kept + judged_error] = checked_error_of(scheme, w, is_sound);
  w[kept + is_clear] = events != nullptr
                           ? trace_is_clear(scheme, *events, w, std::span(w).subspan(kept + first_event_slot))
                           : literal(1, follows);
  return {Program(changes_between(before, w)), {size}};
}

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
  BatchAdaptiveRk(EnsembleBatch& batch, const StepperSetup& setup, const EmbeddedScheme& scheme,
                  const ScalarParts& scalar, const LaneCode& code)
      : batch_(batch),
        setup_(setup),
        scheme_(scheme),
        scalar_(scalar),
        kept_(scheme.layout.kept()),
        work_(code.kernel, setup.parameters, code.size()),
        parameters_(setup.parameters.begin(), setup.parameters.end()),
        rhs_(setup.rhs, parameters_, nullptr),
        start_(scheme.n),
        end_(scheme.n),
        may_change_method_(setup.settings.method->name == "auto"),
        max_steps_(static_cast<std::uint64_t>(std::min(max_lane_steps, setup.settings.max_steps))),
        steps_(batch.stats.steps_by_method[scheme.tableau.name]) {
    work_.set(scheme.rtol, setup.settings.rtol);
    tolerances_.reserve(EnsembleBatch::width);
    while (tolerances_.size() < std::min(EnsembleBatch::width, batch.count)) tolerances_.emplace_back(setup);
  }

  void run() {
    std::vector<std::optional<LaneRun>> lanes(tolerances_.size());
    for (std::size_t round = 1;; ++round) {
      for (std::size_t i = 0; i < lanes.size(); ++i) {
        std::optional<LaneRun>& lane = lanes[i];
        if (lane && !follow_attempt(*lane, work_.lane(i), tolerances_[i])) lane.reset();
        while (!lane && has_run_to_load()) lane = load_lane(i, next_run_++);
        if (lane) prepare_attempt(*lane, work_.lane(i), tolerances_[i]);
      }
      while (!lanes.empty() && !lanes.back()) lanes.pop_back();
      if (lanes.empty()) return;
      work_.run(lanes.size());
      if (round % 256 == 0) batch_.poll();
    }
  }

 private:
  /// Where most runs drop out, the rest would only take their first steps twice.
  bool has_run_to_load() const { return next_run_ < std::min(batch_.count, 2 * finished_ + 2 * EnsembleBatch::width); }

  std::optional<LaneRun> load_lane(std::size_t i, std::size_t run) {
    const std::span<const double> parameters = batch_.parameters_of(run);
    const std::span<const double> state = batch_.state_of(run);
    const LaneView w = work_.lane(i);
    if (batch_.events != nullptr && !batch_.events->begin(parameters, state, w.from(kept_ + first_event_slot)))
      return std::nullopt;
    std::ranges::copy(parameters, parameters_.begin());
    rhs_.reload_parameters();
    AbsoluteTolerances& tolerances = tolerances_[i];
    tolerances.reset(parameters);
    tolerances.observe(state);
    w.write(scheme_.atol, tolerances.values());
    try {
      LaneRun lane_run{run, scalar_.first_sizer(rhs_, state.data(), tolerances.values().data()), setup_.span.start};
      lane_run.sizer.begin_step(lane_run.t, setup_.span.stop);
      rhs_.derivative(lane_run.t, state.data(), end_.data());
      work_.set_parameters(i, parameters);
      w.write(scheme_.end, state);
      w.write(scheme_.end_derivative(), end_);
      w[scheme_.t] = lane_run.t;
      w[kept_ + follows_accepted] = 1;
      return lane_run;
    } catch (const StepFailure&) {
      return std::nullopt;
    }
  }

  void prepare_attempt(LaneRun& lane_run, LaneView w, AbsoluteTolerances& tolerances) {
    w[scheme_.h] = (lane_run.end_time = lane_run.sizer.next_end()) - lane_run.t;
    const AbsoluteTolerances::StepAttempt trial{lane_run.t, w[scheme_.h], lane_run.rejections, false};
    if (tolerances.are_constant() || !tolerances.is_review_due(trial)) return;
    w.read(lane_run.rejections == 0 ? scheme_.end : scheme_.start, start_);
    w.read(scheme_.end, end_);
    tolerances.review(trial, start_.data(), end_.data());
    w.write(scheme_.atol, tolerances.values());
  }

  /// False once the run has left its lane.
  bool follow_attempt(LaneRun& lane_run, LaneView w, AbsoluteTolerances& tolerances) {
    const LaneView own = w.from(kept_);
    const StepSizeController::Verdict verdict = lane_run.sizer.judge(own[judged_error]);
    if (verdict != StepSizeController::Verdict::accepted) {
      ++lane_run.rejected;
      ++lane_run.rejections;
      own[follows_accepted] = 0;
      return verdict == StepSizeController::Verdict::rejected;
    }
    ++lane_run.steps;
    lane_run.rejections = 0;
    own[follows_accepted] = 1;
    if (own[is_clear] == 0 && !passes_events(lane_run, w)) return false;
    if (lane_run.end_time == setup_.span.stop) {
      w.read(scheme_.end, batch_.state_of(lane_run.run));
      retire(lane_run, {lane_run.end_time});
      return false;
    }
    lane_run.stiffness.after_step(scheme_, w, lane_run.end_time - lane_run.t, lane_run.sizer);
    if (tolerances.observe(w.from(scheme_.end))) w.write(scheme_.atol, tolerances.values());
    w[scheme_.t] = lane_run.t = lane_run.end_time;
    lane_run.sizer.begin_step(lane_run.t, setup_.span.stop);
    return !lane_run.stiffness.is_convinced() && !(may_change_method_ && lane_run.stiffness.suspects()) &&
           lane_run.steps < max_steps_;
  }

  /// False if the run ends in the step, or needs a solver there.
  bool passes_events(const LaneRun& lane_run, LaneView w) {
    TerminalEvents& events = *batch_.events;
    const std::span<const double> parameters = batch_.parameters_of(lane_run.run);
    const TerminalEvents::Verdict verdict = events.search(
        parameters, scalar_.interpolant(w, parameters, lane_run.end_time), w.from(kept_ + first_event_slot));
    if (verdict == TerminalEvents::Verdict::ends) {
      std::ranges::copy(events.state(), batch_.state_of(lane_run.run).begin());
      retire(lane_run, {events.time(), events.event()});
    }
    return verdict == TerminalEvents::Verdict::goes_on;
  }

  void retire(const LaneRun& lane_run, const EnsembleBatch::Ending& ending) {
    constexpr std::uint64_t evaluations_to_start = 3;
    if (!batch_.accepts(lane_run.run, ending)) return;
    batch_.finished[lane_run.run] = true;
    ++finished_;
    steps_ += lane_run.steps;
    batch_.stats.steps += lane_run.steps;
    batch_.stats.rejected += lane_run.rejected;
    batch_.stats.evaluations += evaluations_to_start + (lane_run.steps + lane_run.rejected) * scheme_.tableau.stages;
  }

  EnsembleBatch& batch_;
  const StepperSetup& setup_;
  const EmbeddedScheme& scheme_;
  const ScalarParts& scalar_;
  std::size_t kept_;  ///< the scheme's part of a lane
  BatchWorkspace work_;
  std::vector<double> parameters_;  ///< of the run that is being loaded
  RhsEvaluator rhs_;
  std::vector<double> start_;
  std::vector<double> end_;
  bool may_change_method_;
  std::uint64_t max_steps_;
  std::vector<AbsoluteTolerances> tolerances_;  ///< of each lane
  std::uint64_t& steps_;
  std::size_t next_run_ = 0;
  std::size_t finished_ = 0;
};

}  // namespace

void integrate_batch_adaptively(EnsembleBatch& batch, const StepperSetup& setup, const EmbeddedScheme& scheme,
                                const ScalarParts& scalar) {
  const LaneCode& code =
      setup.rhs.cache.get({&scheme.tableau, 0}, [&] { return trace_batch_attempt(setup.rhs, scheme, batch.events); });
  BatchAdaptiveRk(batch, setup, scheme, scalar, code).run();
}

}  // namespace simrun::ode
