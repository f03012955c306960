#include "models/queue/signal.hpp"

#include <algorithm>

namespace simrun::models::queue {
namespace {

double breakpoint_in(const Signal& signal, double breakpoint, double cycle) {
  return cycle == 0 ? breakpoint : in_decimal(breakpoint + cycle * signal.period);
}

double start_of_cycle(const Signal& signal, double cycle) {
  return breakpoint_in(signal, signal.function.breakpoints.front(), cycle);
}

}  // namespace

Signal::Position Signal::position_at(double time) const {
  const std::vector<double>& breakpoints = function.breakpoints;
  double cycle = 0;
  if (period > 0) {
    cycle = std::floor((time - breakpoints.front()) / period);
    if (time < start_of_cycle(*this, cycle)) cycle -= 1;
    if (time >= start_of_cycle(*this, cycle + 1)) cycle += 1;
  }
  const auto next =
      std::ranges::upper_bound(breakpoints, time, {}, [&](double each) { return breakpoint_in(*this, each, cycle); });
  return {static_cast<std::size_t>(next - breakpoints.begin()), cycle};
}

Signal::Position Signal::after(Position position) const {
  if (position.piece < function.breakpoints.size()) return {position.piece + 1, position.cycle};
  return {1, position.cycle + 1};
}

double Signal::end_of(Position position) const {
  const double end_of_cycle = period > 0 ? start_of_cycle(*this, position.cycle + 1) : infinity;
  if (position.piece == function.breakpoints.size()) return end_of_cycle;
  return std::min(end_of_cycle, breakpoint_in(*this, function.breakpoints[position.piece], position.cycle));
}

double Signal::integral(double from, double to) const {
  if (period == 0) return function.integral(from, to);
  const double origin = function.breakpoints.front();
  const auto until = [&](double time) {
    const double cycles = position_at(time).cycle;
    return cycles * function.integral(origin, origin + period) + function.integral(origin, time - cycles * period);
  };
  return until(to) - until(from);
}

double Signal::greatest_from(double time) const {
  double greatest = 0;
  for (std::size_t piece = period > 0 ? 1 : position_at(time).piece; piece < function.pieces.size(); ++piece)
    greatest = std::max(greatest, function.pieces[piece].coefficients.front());
  return greatest;
}

}  // namespace simrun::models::queue
