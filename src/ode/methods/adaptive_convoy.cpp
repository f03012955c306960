#include <algorithm>
#include <optional>
#include <vector>

#include "ode/convoy.hpp"
#include "ode/methods.hpp"
#include "ode/methods/embedded_scheme.hpp"

namespace simrun {
namespace {

/// A longer run is left to the solver, whose watchdog begins to judge its pace here, and where `auto` makes a trial.
constexpr double most_steps = unprompted_stiff_trial;

/// The run that a lane holds.
struct Traveller {
  std::size_t run;
  StepSizer sizer;
  double t;
  double end_time = 0;
  StiffnessWatch watch{};
  std::uint64_t steps = 0;
  std::uint64_t rejected = 0;
  int rejections = 0;  ///< of this step
};

class AdaptiveConvoy {
 public:
  AdaptiveConvoy(Convoy& convoy, const StepperSetup& setup, const EmbeddedScheme& scheme, const Kernel& kernel,
                 const FirstSizer& first_sizer)
      : convoy_(convoy),
        setup_(setup),
        scheme_(scheme),
        first_sizer_(first_sizer),
        work_(setup, kernel, scheme.layout.kept()),
        slope_(scheme.n),
        start_(scheme.n),
        end_(scheme.n),
        may_change_method_(setup.settings.method->name == "auto"),
        steps_(convoy.stats.steps_by_method[scheme.tableau.name]) {
    work_.set(scheme.rtol, setup.settings.rtol);
    tolerances_.reserve(Convoy::width);
    while (tolerances_.size() < std::min(Convoy::width, convoy.count)) tolerances_.emplace_back(setup);
  }

  void run() {
    std::vector<std::optional<Traveller>> lanes(std::min(Convoy::width, convoy_.count));
    for (std::size_t round = 1;; ++round) {
      for (std::size_t i = 0; i < lanes.size(); ++i) {
        std::optional<Traveller>& lane = lanes[i];
        if (lane && !follow_attempt(*lane, work_.lane(i), tolerances_[i])) lane.reset();
        while (!lane && next_run_ < convoy_.count) lane = board(i, next_run_++);
        if (lane) prepare_attempt(*lane, work_.lane(i), tolerances_[i]);
      }
      while (!lanes.empty() && !lanes.back()) lanes.pop_back();
      if (lanes.empty()) return;
      work_.run(lanes.size());
      if (round % 256 == 0) convoy_.poll();
    }
  }

 private:
  std::optional<Traveller> board(std::size_t i, std::size_t run) {
    const std::span<const double> state = convoy_.state_of(run);
    NumericFlow flow(setup_.flow, convoy_.parameters_of(run), nullptr);
    AbsoluteTolerances& tolerances = tolerances_[i];
    tolerances.reset(convoy_.parameters_of(run));
    tolerances.observe(state);
    work_.lane(i).write(scheme_.atol, tolerances.values());
    try {
      Traveller traveller{run, first_sizer_(flow, state.data(), tolerances.values().data()), setup_.span.start};
      traveller.sizer.begin_step(traveller.t, setup_.span.stop);
      flow.derivative(traveller.t, state.data(), slope_.data());
      work_.set_parameters(i, convoy_.parameters_of(run));
      work_.lane(i).write(scheme_.start, state);
      work_.lane(i).write(scheme_.slopes, slope_);
      work_.lane(i)[scheme_.t] = traveller.t;
      return traveller;
    } catch (const StepFailure&) {
      return std::nullopt;
    }
  }

  void prepare_attempt(Traveller& traveller, LaneWork::Lane w, AbsoluteTolerances& tolerances) {
    w[scheme_.h] = (traveller.end_time = traveller.sizer.next_end()) - traveller.t;
    const AbsoluteTolerances::StepAttempt trial{traveller.t, w[scheme_.h], traveller.rejections, false};
    if (tolerances.are_constant() || !tolerances.is_review_due(trial)) return;
    w.read(scheme_.start, start_);
    w.read(scheme_.end, end_);
    tolerances.review(trial, start_.data(), end_.data());
    w.write(scheme_.atol, tolerances.values());
  }

  /// False once the run has left its lane.
  bool follow_attempt(Traveller& traveller, LaneWork::Lane w, AbsoluteTolerances& tolerances) {
    const std::size_t n = scheme_.n;
    const std::size_t end_slope = scheme_.end_slope();
    double poison = scheme_.has_unforeseen_end_slope(w) ? not_a_number : 0;
    for (std::size_t i = 0; i < n; ++i) poison += 0 * w[scheme_.end + i];  // NaN if it is not finite
    const StepSizer::Verdict verdict = traveller.sizer.judge(w[scheme_.squared_error] + poison);
    if (verdict != StepSizer::Verdict::accepted) {
      ++traveller.rejected;
      ++traveller.rejections;
      return verdict == StepSizer::Verdict::rejected;
    }
    ++traveller.steps;
    traveller.rejections = 0;
    if (traveller.end_time == setup_.span.stop) {
      arrive(traveller, w);
      return false;
    }
    traveller.watch.after_step(scheme_, w, traveller.end_time - traveller.t, traveller.sizer);
    for (std::size_t i = 0; i < n; ++i) {
      w[scheme_.start + i] = w[scheme_.end + i];
      w[scheme_.slopes + i] = w[end_slope + i];
    }
    if (tolerances.observe(w.from(scheme_.start))) w.write(scheme_.atol, tolerances.values());
    w[scheme_.t] = traveller.t = traveller.end_time;
    traveller.sizer.begin_step(traveller.t, setup_.span.stop);
    return !traveller.watch.is_convinced() && !(may_change_method_ && traveller.watch.suspects()) &&
           static_cast<double>(traveller.steps) < std::min(most_steps, setup_.settings.max_steps);
  }

  void arrive(const Traveller& traveller, LaneWork::Lane w) {
    constexpr std::uint64_t evaluations_to_start = 3;
    w.read(scheme_.end, convoy_.state_of(traveller.run));
    if (!convoy_.accepts(traveller.run)) return;
    convoy_.has_arrived[traveller.run] = true;
    steps_ += traveller.steps;
    convoy_.stats.steps += traveller.steps;
    convoy_.stats.rejected += traveller.rejected;
    convoy_.stats.evaluations += evaluations_to_start + (traveller.steps + traveller.rejected) * scheme_.tableau.stages;
  }

  Convoy& convoy_;
  const StepperSetup& setup_;
  const EmbeddedScheme& scheme_;
  const FirstSizer& first_sizer_;
  LaneWork work_;
  std::vector<double> slope_;
  std::vector<double> start_;
  std::vector<double> end_;
  bool may_change_method_;
  std::vector<AbsoluteTolerances> tolerances_;  ///< of each lane
  std::uint64_t& steps_;
  std::size_t next_run_ = 0;
};

}  // namespace

void escort_adaptively(Convoy& convoy, const StepperSetup& setup, const EmbeddedScheme& scheme, const Kernel& kernel,
                       const FirstSizer& first_sizer) {
  AdaptiveConvoy(convoy, setup, scheme, kernel, first_sizer).run();
}

}  // namespace simrun
