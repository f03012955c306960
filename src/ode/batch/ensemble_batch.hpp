#pragma once

#include <bitset>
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
    return parameters.subspan(run * parameter_count, parameter_count);
  }
  std::span<double> state_of(std::size_t run) { return std::span(states).subspan(run * state_count, state_count); }

  std::size_t count;
  std::size_t state_count;
  std::span<const double> parameters;
  /// Called now and then. It may throw to end the work.
  const std::function<void()>& poll;
  std::size_t parameter_count = parameters.size() / count;
  std::vector<double> states = std::vector<double>(count * state_count);  ///< initial on entry, final on return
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
  static constexpr std::size_t groups = EnsembleBatch::width / lane_count;
  using LaneSet = std::bitset<EnsembleBatch::width>;

  explicit BatchWorkspace(std::size_t size) : size_(size), work_(groups * size) {}

  LaneView lane(std::size_t i) { return LaneView(work_[i / lane_count * size_].data() + i % lane_count); }
  /// In every lane.
  void set(std::size_t offset, double value) {
    for (std::size_t i = offset; i < work_.size(); i += size_) work_[i].fill(value);
  }
  /// Runs a kernel once in at least the first `lanes` lanes.
  void run(BatchEvaluator& kernel, std::size_t lanes) {
    kernel(nullptr, nullptr, nullptr, work_.data(), (lanes + lane_count - 1) / lane_count);
  }
  /// The same in each group that has one of these lanes.
  void run(BatchEvaluator& kernel, const LaneSet& lanes) {
    const auto is_needed = [&](std::size_t group) {
      return (lanes >> group * lane_count & LaneSet((1U << lane_count) - 1)).any();
    };
    for_each_range_of_groups(groups, is_needed, [&](std::size_t first, std::size_t end) {
      kernel(nullptr, nullptr, nullptr, &work_[first * size_], end - first, first);
    });
  }

 private:
  std::size_t size_;
  std::vector<SimdPack> work_;
};

}  // namespace simrun::ode
