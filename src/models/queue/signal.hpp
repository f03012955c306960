#pragma once

#include <cmath>
#include <cstddef>

#include "core/time_span.hpp"
#include "expr/graph/piecewise.hpp"

namespace simrun::models::queue {

/// The whole number of nanoseconds that a time is, but for rounding, or else the time. So 0.2 + 0.1 ties with 0.3.
inline double in_decimal(double time) {
  const double decimal = std::rint(time * 1e9) / 1e9;
  return same_instant(time, decimal) ? decimal : time;
}

/// A rate or a roster. With a period P and a first breakpoint x0, its value at t is function(x0 + mod(t - x0, P)).
struct Signal {
  /// One piece of the function, in one cycle.
  struct Position {
    std::size_t piece = 0;
    double cycle = 0;
  };

  static Signal steady(double value) { return {{.breakpoints = {}, .pieces = {{0, {value}}}}}; }

  /// It agrees exactly with `end_of`: the end of a piece belongs to the next.
  Position position_at(double time) const;
  Position after(Position position) const;
  double end_of(Position position) const;
  double integral(double from, double to) const;

  // These are for a roster, whose pieces are constants.
  double level_at(double time) const { return function.pieces[position_at(time).piece].coefficients.front(); }
  double next_change(double time) const { return end_of(position_at(time)); }
  double greatest_from(double time) const;

  Piecewise function;
  double period = 0;  ///< 0 if it does not repeat; or else more than the span of the breakpoints
};

}  // namespace simrun::models::queue
