#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "expr/graph/history_function.hpp"
#include "ode/delays/history.hpp"
#include "ode/dependencies.hpp"
#include "ode/system.hpp"

namespace simrun::ode {

/// One run's values of a system's delays.
///
/// A breakpoint is a time at which the states, or one of their derivatives, may jump. A line passes each one on after
/// its lag, and that makes a smoother breakpoint in turn. The solver steps to these arrivals. Until it passes one, the
/// line reads nothing from beyond that breakpoint, so every step sees smooth equations whatever the rounding of times.
///
/// With a few lags, all the states share their breakpoints. With many, each state has its own, so that a breakpoint
/// comes back only through the delays of the states that it reaches.
///
/// A delay that only a measure reads is output-only: it does not affect the steps, so it cannot change the solution.
class DelayLines {
 public:
  /// For any system. The arguments must outlive this.
  DelayLines(const System& system, std::span<const double> parameters);
  DelayLines(const DelayLines&) = delete;
  DelayLines& operator=(const DelayLines&) = delete;

  /// A state that steers the run through a delay, and where its past is.
  struct Column {
    std::uint32_t state = 0;
    const History* history = nullptr;
    std::size_t index = 0;
  };

  /// The parameters that the run must use, which tell its compiled code where the lines are.
  std::span<const double> parameters() const { return parameters_; }
  /// The lines that such parameters came from. Null for a system with no delays.
  static DelayLines* of(const System& system, std::span<const double> parameters);

  /// Breakpoints are followed as far as the derivative `smoothness`, past which a method would not notice them.
  void begin(double time, const double* state, int smoothness);
  void record(const Interpolant& step);
  /// A stepper has been started on these equations.
  void use_equations(const Rhs& rhs);
  /// The states and the mode vector before an instant. `resume` tells from them what the instant has changed.
  void begin_instant(double time, const double* state, std::span<const double> branches);
  /// The run goes on from here. `changed` says that the state or the equations are not what they were.
  void resume(double time, const double* state, bool changed);

  /// Where the solver must stop next.
  double next_arrival() const;
  /// True if a delayed value itself, and not only a derivative, may jump at `time`.
  bool jumps_at(double time) const;
  void pass_arrivals(double time);

  /// The times between two others at which an output-only delay may jump or have a kink, in order. Good until the next
  /// call.
  std::span<const double> output_only_arrivals(double from, double to);

  /// How far a step from `time` may go without reading so many earlier steps that it could pass over a feature.
  double horizon(double time) const;
  double shortest_lag() const { return shortest_lag_; }
  const std::vector<Column>& columns() const { return columns_; }
  /// True if the guess has been read since this was last asked.
  bool has_read_ahead() { return std::exchange(read_ahead_, false); }
  /// See `History`.
  void guess(const Interpolant& step);
  void guess_still(const double* state);
  double guess_length() const;

  // The rest is for a stepper that corrects its steps for corners: the breakpoints that are not jumps.

  bool follows_each_state() const { return follows_each_state_; }
  /// Until a stepper is next started, the solver is to stop only for jumps, and a line reads on past a corner that it
  /// has not passed, by the polynomial from before it.
  void leave_corners_to_stepper();
  /// The next arrival of any kind.
  double next_corner() const;
  std::size_t line_count() const { return lines_.size(); }
  double arrival(std::size_t line) const { return lines_[line].arrival; }
  /// The parameters by which the equations read a line.
  std::span<const std::uint32_t> handles(std::size_t line) const { return handles_[line]; }
  /// Passes what arrives on some lines inside a step, until `undo_arrivals`.
  void try_arrivals(std::span<const std::size_t> lines, double time);
  void undo_arrivals();
  /// The same for good. Returns the lowest derivative that may jump.
  int cross_arrivals(std::span<const std::size_t> lines, double time);
  /// From `time` on, a state follows `step`, which is the last one corrected. `derivative` may jump there.
  void amend(std::uint32_t state, const Interpolant& step, double time, int derivative);

 private:
  static constexpr int smooth = 1000;

  struct Breakpoint {
    double time = 0;
    std::size_t piece = 0;  ///< the first after it
    int derivative = 0;     ///< the lowest that may jump
  };

  struct Line;

  /// Some states that share their breakpoints.
  struct Track {
    History history;
    std::vector<Breakpoint> breakpoints{};
    std::span<Line> lines{};  ///< that steer
    double longest_lag = 0;
  };

  /// The delays of one track that have one lag.
  struct Line {
    bool awaits_one() const { return next_breakpoint < track->breakpoints.size(); }
    const Breakpoint& awaited() const { return track->breakpoints[next_breakpoint]; }

    Track* track = nullptr;
    double lag = 0;
    bool moves = false;  ///< it has a state that changes between events
    std::size_t first_piece = 0;
    std::size_t next_breakpoint = 0;
    double arrival = infinity;  ///< of that breakpoint
    std::size_t hint = 0;
  };

  /// One delay.
  class DelayedValue final : public HistoryFunction {
   public:
    DelayedValue(DelayLines& owner, Line& line, std::size_t column, bool nonnegative)
        : owner_(&owner), line_(&line), column_(column), lower_bound_(nonnegative ? 0 : -infinity) {}

    double at(double time, std::size_t derivative) override;
    IntervalBound enclose(Interval times) override;
    DelayLines& owner() const { return *owner_; }

   private:
    DelayLines* owner_;
    Line* line_;
    std::size_t column_;
    double lower_bound_;
  };

  struct Instant {
    double time = not_a_number;
    const Rhs* rhs = nullptr;
    std::vector<double> state{};
    std::vector<double> branches{};
    std::span<const double> live_branches{};
  };

  /// How far rounding may have moved time - lag.
  static double blur_at(double time, double lag) { return 4 * epsilon * std::max(std::abs(time), lag); }
  /// The piece that a line reads for an earlier time.
  static std::size_t locate(Line& line, double earlier);

  void make_tracks(const System& system, const std::vector<System::Delay>& steering);
  void note_restart(double time);

  // These are in breakpoints.cpp.
  void aim(Line& line) const;
  int pass(Line& line, double time) const;
  void add_breakpoint(Track& track, double time, int derivative);
  void add_breakpoints(double time, const double* state, bool changed);
  static bool differs_from_past(const Column& column, double time, const double* state);
  std::vector<int> lowest_jumps(double time, const double* state, bool changed);
  void spread_jumps(std::vector<Dependencies::Input> jumping, std::vector<int>& lowest);
  void lower_smoothness(int smoothness);
  std::size_t pending_count() const;

  std::span<const double> parameters_;
  std::vector<double> own_parameters_;
  bool follows_each_state_ = false;
  std::vector<Track> tracks_;
  std::vector<Track*> track_of_;  ///< each state; null if it is not delayed
  std::vector<Line> lines_;       ///< by track and lag
  std::vector<std::vector<std::uint32_t>> handles_;
  std::vector<Line> output_only_lines_;
  std::vector<Column> columns_;
  double shortest_lag_ = infinity;
  double longest_lag_ = 0;
  std::deque<DelayedValue> delayed_values_;
  std::deque<double> restarts_;  ///< of the run, which the output-only lines have yet to pass on
  std::vector<double> output_only_arrivals_;
  bool read_ahead_ = false;

  int smoothness_ = 0;
  int stopping_smoothness_ = 0;    ///< as much of it as is worth a stop of all the states at each arrival
  int correcting_smoothness_ = 0;  ///< as much as may be worth a correction
  bool steps_cross_corners_ = false;
  std::size_t crossed_ = 0;
  std::size_t dear_stops_ = 0;  ///< at arrivals that were not worth one
  std::vector<std::pair<std::size_t, int>>
      arrived_;  ///< the lines that have just passed a breakpoint, and its derivative
  std::vector<std::pair<std::size_t, Line>> tried_;
  const Rhs* rhs_ = nullptr;
  std::optional<Dependencies> dependencies_;
  Instant instant_;
};

}  // namespace simrun::ode
