#include "sim/lanes/interleaved_runs.hpp"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "core/stop_check.hpp"
#include "ode/batch/call_batcher.hpp"
#include "ode/methods.hpp"
#include "ode/solver.hpp"
#include "sim/graph/graph_model.hpp"

namespace simrun::sim {
namespace {

/// The bounds on the quiet steps of one call. A lane that meets a switch is idle for the rest of it.
constexpr std::size_t min_quiet_steps = 16;
constexpr std::size_t max_quiet_steps = 256;
/// About so many fixed steps around a crossing are not quiet.
constexpr std::size_t steps_near_crossing = 5;
constexpr std::size_t max_steps_alone = 1024;

struct RunInLane {
  std::size_t index = 0;
  RunResults report;
  std::unique_ptr<Run> run;  ///< null once there are no more
  Solver* solver = nullptr;
  KernelCall call;
  bool awaits_call = false;
  bool was_in_lanes = false;                  ///< its last call
  std::size_t quiet_steps = min_quiet_steps;  ///< to ask for next
  std::size_t steps_alone = 1;                ///< to take when lanes next cannot help; it doubles until they do
};

class Interleaver {
 public:
  Interleaver(const GraphModel& model, const RunSeries& series) : model_(model), series_(series) {}

  std::uint64_t run() {
    std::vector<RunInLane> lanes(interleaved_run_count(*model_.integration->settings.method));
    for (RunInLane& lane : lanes) refill(lane);
    while (std::ranges::any_of(lanes, &RunInLane::awaits_call)) {
      series_.poll();
      for (const RunInLane& lane : lanes) {
        if (lane.awaits_call) make_calls(*lane.call.kernel, lanes);
      }
      for (RunInLane& lane : lanes) {
        if (lane.run && !goes_on(lane, [&] { return conclude_call(lane); })) refill(lane);
      }
    }
    return lane_steps_;
  }

 private:
  void refill(RunInLane& lane) {
    while (next_run_ < series_.count) {
      series_.poll();
      lane = {};
      lane.index = next_run_++;
      lane.run = model_.start(series_.setup(lane.index, lane.report));
      lane.solver = GraphModel::solver_of(*lane.run);
      if (goes_on(lane, [&] { return lane.run->advance(0); })) return;
    }
  }

  /// Does `first`, which is false if that ends the run, and then takes the run to its next call. If it ends before
  /// there is one, it is finished and leaves its lane.
  template <class First>
  bool goes_on(RunInLane& lane, const First& first) {
    try {
      for (bool more = first(); more; more = step_alone(lane)) {
        lane.awaits_call = lane.solver->prepare_call(lane.quiet_steps, lane.call);
        if (lane.awaits_call) return true;
      }
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::failed) throw;
      lane.report.error = error.what();
    }
    lane.run->finish(lane.report.error.empty());
    lane.run.reset();
    series_.finished(lane.index, lane.report);
    return false;
  }

  bool step_alone(RunInLane& lane) const {
    series_.poll();
    return lane.run->advance(std::exchange(lane.steps_alone, std::min(2 * lane.steps_alone, max_steps_alone)));
  }

  bool conclude_call(RunInLane& lane) {
    const std::size_t taken = lane.solver->conclude_call(lane.call);
    if (lane.was_in_lanes) lane_steps_ += lane.call.is_attempt ? 1 : taken;
    if (lane.call.is_attempt || taken > 0) lane.steps_alone = 1;
    if (lane.call.is_attempt) return lane.run->advance(1);
    if (taken == lane.call.times) {
      lane.quiet_steps = std::min(2 * lane.quiet_steps, max_quiet_steps);
      return true;
    }
    lane.quiet_steps = min_quiet_steps;
    return taken > 0 ? lane.run->advance(steps_near_crossing) : step_alone(lane);
  }

  /// Makes all the calls of one kernel. Runs in other modes, or with another method, have other kernels.
  void make_calls(const Kernel& kernel, std::vector<RunInLane>& lanes) {
    const auto is_due = [&](const RunInLane& lane) { return lane.awaits_call && lane.call.kernel == &kernel; };
    calls_.clear();
    std::size_t total = 0;
    for (const RunInLane& lane : lanes) {
      if (!is_due(lane)) continue;
      calls_.push_back(&lane.call);
      total += lane.call.times;
    }
    const std::size_t times = (total + calls_.size() - 1) / calls_.size();
    calls_.size() > 1 ? batcher_of(kernel).make(calls_, times) : calls_.front()->make_alone();
    for (RunInLane& lane : lanes) {
      if (!is_due(lane)) continue;
      lane.awaits_call = false;
      lane.was_in_lanes = calls_.size() > 1;
      lane.call.times = std::min(lane.call.times, times);
    }
  }

  CallBatcher& batcher_of(const Kernel& kernel) {
    const auto found = std::ranges::find(batchers_, &kernel, [](const CallBatcher& each) { return &each.kernel(); });
    if (found != batchers_.end()) return *found;
    return batchers_.emplace_back(kernel, model_.plain_view.cache, model_.system.graph->parameters());
  }

  const GraphModel& model_;
  const RunSeries& series_;
  std::vector<CallBatcher> batchers_;
  std::vector<const KernelCall*> calls_;
  std::size_t next_run_ = 0;
  std::uint64_t lane_steps_ = 0;
};

}  // namespace

std::size_t interleaved_run_count(const Method& method) {
  // Each attempt touches the whole of its run, so more adaptive runs would crowd the cache.
  return method.kind == Method::Kind::adaptive ? 2 * lane_count : CallBatcher::max_calls;
}

std::uint64_t run_interleaved(const Model& model, const RunSeries& series) {
  const auto poll = [&] {
    series.poll();
    return false;
  };
  const StopCheck within_steps(poll);
  return Interleaver(dynamic_cast<const GraphModel&>(model), series).run();
}

}  // namespace simrun::sim
