#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "expr/graph/history_function.hpp"
#include "ode/delays/history.hpp"
#include "ode/system.hpp"

namespace simrun::ode {

/// One run's values of a system's delays.
///
/// A breakpoint is a time at which the states, or one of their derivatives, may jump. A line passes each one on after
/// its lag, and that makes a smoother breakpoint in turn. The solver steps to these arrivals. Until it passes one, the
/// line reads nothing from beyond that breakpoint, so every step sees smooth equations whatever the rounding of times.
///
/// A delay that only a measure reads is output-only: it does not affect the steps, so it cannot change the solution.
class DelayLines {
 public:
  /// For any system. The arguments must outlive this.
  DelayLines(const System& system, std::span<const double> parameters);
  DelayLines(const DelayLines&) = delete;
  DelayLines& operator=(const DelayLines&) = delete;

  /// The parameters that the run must use, which tell its compiled code where the lines are.
  std::span<const double> parameters() const { return parameters_; }
  /// The lines that such parameters came from. Null for a system with no delays.
  static DelayLines* of(const System& system, std::span<const double> parameters);

  /// Breakpoints are followed as far as the derivative `smoothness`, past which a method would not notice them.
  void begin(double time, const double* state, int smoothness);
  void record(const Interpolant& step);
  /// The run goes on from here. `changed` says that the state or the equations are not what they were.
  void resume(double time, const double* state, bool changed);

  double next_arrival() const;
  /// True if a delayed value itself, and not only a derivative, may jump at `time`.
  bool jumps_at(double time) const;
  void pass_arrivals(double time);

  /// The times between two others at which an output-only delay may jump or bend, in order. Good until the next call.
  std::span<const double> output_only_arrivals(double from, double to);

  /// How far a step from `time` may go without reading so many earlier steps that it could pass over a feature.
  double horizon(double time) const;
  double shortest_lag() const { return lines_.empty() ? infinity : lines_.front().lag; }
  /// The columns of the history that the lines read.
  const std::vector<std::size_t>& columns() const { return columns_; }
  /// True if the guess has been read since this was last asked.
  bool has_read_ahead() { return std::exchange(read_ahead_, false); }
  History& past() { return history_; }

 private:
  static constexpr int smooth = 1000;

  struct Breakpoint {
    double time = 0;
    std::size_t piece = 0;  ///< the first after it
    int derivative = 0;     ///< the lowest that may jump
  };

  /// The delays that have one lag.
  struct Line {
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

  /// The piece that a line reads for an earlier time.
  std::size_t locate(Line& line, double earlier) const;
  void aim(Line& line) const;
  bool differs_from_past(double time, const double* state) const;

  std::span<const double> parameters_;
  std::vector<double> own_parameters_;
  History history_;
  std::vector<Line> lines_;  ///< by lag
  std::vector<Line> output_only_lines_;
  std::vector<std::size_t> columns_;
  double longest_lag_ = 0;
  std::deque<DelayedValue> delayed_values_;
  std::vector<Breakpoint> breakpoints_;
  std::deque<double> restarts_;  ///< of the run, which the output-only lines have yet to pass on
  std::vector<double> output_only_arrivals_;
  int smoothness_ = 0;
  int arrived_ = smooth;  ///< the lowest derivative of the breakpoints that have just arrived
  bool read_ahead_ = false;
};

}  // namespace simrun::ode
