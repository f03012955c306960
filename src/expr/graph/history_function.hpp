#pragma once

#include <cstddef>

#include "expr/eval/interval.hpp"

namespace simrun::expr {

/// A function of time that a run works out as it goes, such as a state's own past. `Op::delay_lookup` reads it.
///
/// Compiled code is shared by all the runs of a model, and parameters are the one thing that each run gives to all of
/// it. So the operation's first operand is a parameter, whose value in a run is the `handle` of that run's function:
/// its index in a table of all that exist. Adding k to a handle gives that of the k-th derivative.
class HistoryFunction {
 public:
  static constexpr std::size_t derivative_count = 8;

  HistoryFunction();
  HistoryFunction(const HistoryFunction&) = delete;
  HistoryFunction& operator=(const HistoryFunction&) = delete;
  virtual ~HistoryFunction();

  virtual double at(double time, std::size_t derivative) = 0;
  virtual IntervalBound enclose(Interval times) = 0;

  double handle() const { return static_cast<double>((slot_ + 1) * derivative_count); }
  /// Null for 0, which is the parameter's value outside a run.
  static HistoryFunction* with_handle(double handle);

 private:
  std::size_t slot_;
};

/// The meaning of `Op::delay_lookup`, on numbers and on intervals.
double delay_lookup(double handle, double time);
IntervalBound enclose_delay_lookup(double handle, Interval times);

}  // namespace simrun::expr
