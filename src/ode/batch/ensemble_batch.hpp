#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ode/batch/simd_lanes.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

class TerminalEvents;

/// Runs of one smooth system that differ only in their parameters, integrated together in SIMD lanes.
/// Each gets the bits that it would get alone.
/// The lanes run the same traced step and step control as scalar code; a member that fails or turns stiff drops out,
/// and runs alone.
struct EnsembleBatch {
  struct Ending {
    double time = 0;
    std::optional<std::size_t> event{};  ///< that ended the run
  };

  /// Enough lanes for the CPU to overlap their groups.
  static constexpr std::size_t width = 8 * lane_count;

  std::span<const double> parameters_of(std::size_t run) const {
    return parameters.subspan(run * (parameters.size() / count), parameters.size() / count);
  }
  std::span<double> state_of(std::size_t run) {
    return std::span(states).subspan(run * (states.size() / count), states.size() / count);
  }

  std::size_t count;
  std::span<const double> parameters;
  /// Called now and then. It may throw to end the work.
  const std::function<void()>& poll;
  std::vector<double> states{};  ///< initial on entry, final on return
  /// Called for each run once its final state is stored. False rejects the run.
  std::function<bool(std::size_t, const Ending&)> accepts{};
  TerminalEvents* events = nullptr;  ///< if the system has events, which only an adaptive method takes
  /// A run that needs more than plain steps, as when it fails or turns stiff, is dropped, to be made alone.
  std::vector<bool> finished = std::vector<bool>(count);
  Stats stats{};  ///< of the finished runs
};

/// The work array of a method, in each SIMD lane of a batch.
class BatchWorkspace {
 public:
  /// `kernel` reads and writes `size` work elements.
  BatchWorkspace(const BatchKernel& kernel, std::span<const double> parameters, std::size_t size)
      : size_(size),
        evaluator_(kernel, parameters, EnsembleBatch::width / lane_count),
        work_(EnsembleBatch::width / lane_count * size) {}

  LaneView lane(std::size_t i) { return LaneView(work_[i / lane_count * size_].data() + i % lane_count); }
  void set_parameters(std::size_t lane, std::span<const double> parameters) {
    evaluator_.set_parameters(lane, parameters);
  }
  /// In every lane.
  void set(std::size_t offset, double value) {
    for (std::size_t i = offset; i < work_.size(); i += size_) work_[i].fill(value);
  }
  /// Runs the kernel once in at least the first `lanes` lanes.
  void run(std::size_t lanes) {
    evaluator_(nullptr, nullptr, nullptr, work_.data(), (lanes + lane_count - 1) / lane_count);
  }

 private:
  std::size_t size_;
  BatchEvaluator evaluator_;
  std::vector<SimdPack> work_;
};

}  // namespace simrun::ode
