#pragma once

#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ode/dense_output.hpp"
#include "ode/events/compiled_mode.hpp"

namespace simrun::ode::sensitivity {

/// Why a run has no exact derivatives, as the end of a sentence that starts "because".
struct NotDifferentiable : std::exception {
  explicit NotDifferentiable(std::string why) : reason(std::move(why)) {}
  std::string reason;
};

/// A copy of a `StateView` that owns its memory.
struct Checkpoint {
  const CompiledMode* compiled_mode = nullptr;  ///< null in discrete time
  double time = 0;
  std::vector<double> state{};
  std::vector<double> branches{};
};

/// The zero crossings, resets and events at one time.
struct RecordedInstant {
  struct Jump {
    const Reset* reset;
    Checkpoint before;  ///< its `branches` hold the row and the random draws
  };

  /// Of an event that has an `after`.
  struct Trigger {
    std::size_t event;
    std::uint64_t serial;
    std::size_t jumps_before;
    Checkpoint at;  ///< its `branches` hold the row
  };

  Checkpoint before;
  std::vector<std::size_t> crossed{};  ///< the switches that brought it about
  std::vector<Jump> jumps{};
  std::vector<std::size_t> fired{};
  std::vector<Trigger> triggers{};
  std::vector<std::uint64_t> delayed_actions{};  ///< the serial numbers of their triggers
};

/// A part of the run with one smooth right-hand side. Its start is a checkpoint, from which steps that were not kept
/// can be taken again.
struct SmoothSegment {
  std::optional<RecordedInstant> opening;
  Checkpoint start;
  double end_time = 0;
  double first_step = 0;
  bool is_kept = true;
  DenseOutput steps{};
};

/// A run as derivatives need it, in bounded memory. The last segment has no length, and opens with the last instant.
class RecordedTrajectory {
 public:
  /// `budget` is how many numbers of the steps may be kept. Without `has_interpolants`, only their ends are.
  RecordedTrajectory(const System& system, TimeSpan span, bool is_discrete, bool has_interpolants, std::size_t budget);

  /// These throw nothing: the reason why the run cannot be differentiated is left in `obstacle`.
  void add_span(const StepSegment& span);
  void add_instant(const StateView& before, const std::vector<Crossing>& crossings);
  void add_trigger(const DelayedTrigger& trigger);
  void add_reset(const Reset& reset, const StateView& before, std::span<const double> inputs);
  void add_firing(const EventOccurrence& firing);
  void end(const StateView& last);

  std::vector<SmoothSegment> segments;
  std::vector<double> scales;  ///< the greatest size that each state has had
  std::size_t max_dense_count = 0;
  std::string obstacle;

 private:
  Checkpoint checkpoint_of(const StateView& snapshot);
  RecordedInstant& open_instant(const StateView& before);
  void begin_segment(const StateView& first, double step, bool is_kept);

  const System& system_;
  TimeSpan span_;
  bool is_discrete_;
  bool has_interpolants_;
  std::size_t budget_;
  std::size_t kept_ = 0;
  std::size_t in_segment_ = 0;
  std::size_t skeleton_ = 0;  ///< the numbers that all checkpoints hold
  std::optional<RecordedInstant> open_;
};

}  // namespace simrun::ode::sensitivity
