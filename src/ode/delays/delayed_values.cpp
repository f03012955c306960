// How the lines read the past.

#include <algorithm>
#include <array>
#include <cmath>

#include "ode/delays/delay_lines.hpp"

namespace simrun::ode {
namespace {

/// Runs the nested form of `Interpolant` on a value together with its derivatives.
double derivative_of(const Interpolant& curve, std::size_t i, double u, std::size_t derivative) {
  std::array<double, HistoryFunction::derivative_count> jet{};
  const auto nest = [&](double constant, bool rises) {
    const double factor = rises ? u : 1 - u;
    const double slope = (rises ? 1 : -1) / curve.length();
    for (std::size_t k = derivative; k > 0; --k) jet[k] = factor * jet[k] + static_cast<double>(k) * slope * jet[k - 1];
    jet[0] = constant + factor * jet[0];
  };
  for (std::size_t k = curve.dense_count; k-- > 0;) nest(curve.dense[k * curve.size + i], k % 2 == 0);
  nest(curve.end[i] - curve.start[i], false);
  nest(curve.start[i], true);
  return jet[derivative];
}

/// How far a piece's polynomial is carried on, past a corner that a line has yet to pass.
double reach_of(const DenseOutput::Piece& piece) {
  return std::isinf(piece.from) ? infinity : piece.curve.end_time + piece.curve.length();
}

}  // namespace

double DelayLines::horizon(double time) const {
  constexpr std::size_t max_pieces = 8;
  double horizon = infinity;
  for (const Line& line : lines_) {
    if (!line.moves) continue;
    const History& history = line.track->history;
    const double blur = blur_at(time, line.lag);
    const std::size_t beyond = history.find(time - line.lag + 256 * blur, line.hint) + max_pieces;
    if (beyond < history.count()) horizon = std::min(horizon, history.piece(beyond).from + line.lag);
    if (steps_cross_corners_ && std::isfinite(line.arrival))
      horizon = std::min(horizon, reach_of(history.piece(line.awaited().piece - 1)) + line.lag);
  }
  return horizon;
}

std::size_t DelayLines::locate(Line& line, double earlier) {
  const History& history = line.track->history;
  line.hint = history.find(earlier, line.hint);
  const std::size_t last = std::isinf(line.arrival) ? history.count() : line.awaited().piece - 1;
  return std::max(std::min(line.hint, last), line.first_piece);
}

double DelayLines::DelayedValue::at(double time, std::size_t derivative) {
  const double blur = blur_at(time, line_->lag);
  double earlier = time - line_->lag;
  const DenseOutput::Piece piece = line_->track->history.piece(locate(*line_, earlier + blur));
  if (earlier >= piece.to - blur)
    earlier = owner_->steps_cross_corners_ && earlier > piece.to + blur ? std::min(earlier, reach_of(piece)) : piece.to;
  if (earlier <= piece.from + blur) earlier = piece.from;
  if (std::isinf(piece.to) && earlier > piece.from) owner_->read_ahead_ = true;
  const double u = piece.curve.fraction_at(earlier);
  return derivative == 0 ? std::max(piece.curve.at(column_, u), lower_bound_)
                         : derivative_of(piece.curve, column_, u, derivative);
}

IntervalBound DelayLines::DelayedValue::enclose(Interval times) {
  constexpr std::size_t max_bounded = 64;
  constexpr std::size_t max_resolved = 3;
  const double blur = blur_at(times.high, line_->lag);
  const Interval earlier{times.low - line_->lag - blur, times.high - line_->lag + blur};
  const std::size_t last = locate(*line_, earlier.high);
  const std::size_t first = locate(*line_, earlier.low);
  if (last - first >= max_bounded) return {{-infinity, infinity}, false};
  Interval range{infinity, -infinity};
  bool is_resolved = last - first < max_resolved;
  double breakpoint = 0;
  for (std::size_t number = first; number <= last; ++number) {
    const DenseOutput::Piece piece = line_->track->history.piece(number);
    // Steps are searched once they are recorded, so no more than the start of the guess is wanted.
    const double end = std::isinf(piece.to) ? piece.from : piece.to;
    const double from = piece.curve.fraction_at(std::clamp(earlier.low, piece.from, end));
    const double to = piece.curve.fraction_at(std::clamp(earlier.high, piece.from, end));
    const Interval bounds = piece.curve.bounds(column_, from, to);
    const double noise = piece.curve.noise(column_, to);
    range = {std::min(range.low, bounds.low - noise), std::max(range.high, bounds.high + noise)};
    // Only a bystander sees a jump inside a step.
    is_resolved = is_resolved &&
                  (number == first || std::abs(piece.curve.at(column_, from) - breakpoint) <= 1e-9 * range.width());
    breakpoint = piece.curve.at(column_, to);
  }
  // Near t = 0 the times are far finer than the earlier ones that they read, and to part them further shows nothing.
  is_resolved = is_resolved || times.width() <= blur;
  return {{std::max(range.low, lower_bound_), std::max(range.high, lower_bound_)}, is_resolved};
}

}  // namespace simrun::ode
