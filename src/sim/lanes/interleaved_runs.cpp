#include "sim/lanes/interleaved_runs.hpp"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "core/stop_check.hpp"
#include "ode/batch/uneventful_steps.hpp"
#include "ode/methods.hpp"
#include "ode/solver.hpp"
#include "sim/graph/graph_model.hpp"

namespace simrun::sim {
namespace {

constexpr std::size_t max_steps_alone = 1024;

/// A lane's run, which is used again for each member that it can serve.
struct RunInLane {
  LaneAssignment assignment;
  std::size_t index = 0;
  std::size_t steps_alone = 1;  ///< to take when lanes next cannot help; it doubles until they do
  std::vector<double> parameters;
  RunTimeSettings::Values settings;
  RunResults report;
  std::unique_ptr<GraphRun> run;
};

class Interleaver {
 public:
  Interleaver(const GraphModel& model, const RunSeries& series)
      : model_(model),
        series_(series),
        is_adaptive_(model.integration->settings.method->kind == Method::Kind::adaptive),
        runs_(std::min(series.count, interleaved_run_count)),
        lanes_(runs_.size()) {}

  /// Each phase serves all the runs that need it before the next begins, so that its code stays in the cache.
  std::uint64_t run() {
    for (std::size_t i = 0; i < runs_.size(); ++i) vacant_.push_back(i);
    std::vector<std::size_t> leaving;
    while (true) {
      series_.poll();
      for (const std::size_t i : vacant_) refill(i);
      vacant_.clear();
      for (const std::size_t i : waiting_) enter_lane(i);
      waiting_.clear();
      for (const std::size_t i : ended_) finish(i);
      ended_.clear();
      if (!vacant_.empty()) continue;
      if (busy_ == 0) return lane_steps_;

      for (leaving.clear(); leaving.empty();) {
        lanes_.run();
        for (std::size_t i = 0; i < runs_.size(); ++i) {
          const LaneAssignment& assignment = runs_[i].assignment;
          if (assignment.stepper != nullptr && !assignment.stepper->stays_in_lane(assignment.work))
            leaving.push_back(i);
        }
      }
      for (const std::size_t i : leaving) queue(i, goes_on(runs_[i], [&] { return leave_lane(i); }));
    }
  }

 private:
  void queue(std::size_t i, bool is_going_on) { (is_going_on ? waiting_ : ended_).push_back(i); }

  void refill(std::size_t i) {
    if (next_run_ == series_.count) return;
    RunInLane& own = runs_[i];
    start(own, next_run_++);
    queue(i, goes_on(own, [&] { return own.run->advance(0); }));
  }

  void start(RunInLane& own, std::size_t index) const {
    const RunSeries::Member member = series_.member(index);
    own.index = index;
    own.steps_alone = 1;
    own.parameters.assign(member.parameters.begin(), member.parameters.end());
    own.report.warnings.clear();
    own.report.notes.clear();
    own.report.error.clear();
    const RunTimeSettings::Values settings = model_.integration->run_time.under(own.parameters);
    if (std::exchange(own.settings, settings) == settings && own.run && member.table == nullptr)
      return own.run->reinitialize(member.key);
    own.run.reset();
    own.run = model_.start({member.key, own.parameters, {.table = member.table}, own.report}, nullptr);
  }

  /// False if `advance` ends the run, as it does by returning false or by failing.
  template <class Advance>
  static bool goes_on(RunInLane& own, const Advance& advance) try {
    return advance();
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::failed) throw;
    own.report.error = error.what();
    return false;
  }

  /// The run first takes any steps that it must take alone, and may end in them.
  void enter_lane(std::size_t i) {
    RunInLane& own = runs_[i];
    const bool has_entered = goes_on(own, [&] {
      do {
        own.assignment = own.run->solver()->enter_lane(lanes_, i, *own.run);
      } while (own.assignment.stepper == nullptr && step_alone(own));
      return own.assignment.stepper != nullptr;
    });
    if (has_entered) ++busy_;
    if (!has_entered) ended_.push_back(i);
  }

  void finish(std::size_t i) {
    RunInLane& own = runs_[i];
    own.run->finish(own.report.error.empty());
    series_.finished(own.index, own.report);
    vacant_.push_back(i);
  }

  bool step_alone(RunInLane& own) const {
    series_.poll();
    return own.run->advance(std::exchange(own.steps_alone, std::min(2 * own.steps_alone, max_steps_alone)));
  }

  /// Takes the step that the lane could not. False if that ends the run.
  bool leave_lane(std::size_t i) {
    RunInLane& own = runs_[i];
    const std::size_t taken = own.run->solver()->leave_lane(std::exchange(own.assignment, {}), *own.run);
    lanes_.vacate(i);
    --busy_;
    lane_steps_ += taken;
    if (taken == 0 && !is_adaptive_) return step_alone(own);
    own.steps_alone = 1;
    const bool is_going_on = own.run->advance(1);
    if (is_adaptive_) ++lane_steps_;  // the lane made its attempt
    return is_going_on;
  }

  const GraphModel& model_;
  const RunSeries& series_;
  bool is_adaptive_;
  std::vector<RunInLane> runs_;
  SimdLanes lanes_;
  /// The lanes that need a new run, those whose run is to enter them, and those whose run has ended.
  std::vector<std::size_t> vacant_, waiting_, ended_;
  std::size_t busy_ = 0;  ///< lanes
  std::size_t next_run_ = 0;
  std::uint64_t lane_steps_ = 0;
};

}  // namespace

std::uint64_t run_interleaved(const Model& model, const RunSeries& series) {
  const auto poll = [&] {
    series.poll();
    return false;
  };
  const StopCheck within_steps(poll);
  return Interleaver(dynamic_cast<const GraphModel&>(model), series).run();
}

}  // namespace simrun::sim
