// How breakpoints are made and passed on. If derivative k of something that an equation reads may jump, then so may
// derivative k + 1 of that equation's state. A delayed value jumps as its state did one lag before.

#include <algorithm>
#include <cmath>

#include "core/time_grid.hpp"
#include "ode/delays/delay_lines.hpp"

namespace simrun::ode {
namespace {

bool has_come(double moment, double time) { return moment <= time || same_instant(moment, time); }

}  // namespace

bool DelayLines::differs_from_past(const Column& column, double time, const double* state) {
  const Interpolant last = column.history->piece(column.history->count() - 1).curve;
  const std::size_t k = column.index;
  // Where a step was cut short, the time and so the state are known only to rounding.
  const double u = last.fraction_at(time);
  const double blur = blur_at(time, last.length()) / last.length();
  const double rounding = last.bounds(k, u - blur, u + blur).width() + 4 * last.noise(k, u);
  return std::abs(state[column.state] - last.at(k, u)) > rounding;
}

/// For each state, the lowest derivative that may jump.
std::vector<int> DelayLines::lowest_jumps(double time, const double* state, bool changed) {
  using Kind = Dependencies::Input::Kind;
  const bool knows_changes = instant_.time == time && instant_.rhs == rhs_;
  std::vector<int> lowest(track_of_.size(), changed && !knows_changes ? 1 : smooth);
  std::vector<Dependencies::Input> jumping;
  if (changed && knows_changes) {
    for (std::size_t i = 0; i < lowest.size(); ++i) {
      if (state[i] == instant_.state[i]) continue;
      lowest[i] = 1;
      jumping.push_back({Kind::state, i});
    }
    for (std::size_t i = 0; i < instant_.branches.size(); ++i) {
      if (instant_.live_branches[i] != instant_.branches[i]) jumping.push_back({Kind::branch, i});
    }
  }
  for (const Column& column : columns_) {
    if (lowest[column.state] == 1 && differs_from_past(column, time, state)) lowest[column.state] = 0;
  }
  if (!jumping.empty() || !arrived_.empty()) spread_jumps(std::move(jumping), lowest);
  return lowest;
}

/// A jump in derivative k of something makes one in derivative k + 1 of each state whose equation reads it.
void DelayLines::spread_jumps(std::vector<Dependencies::Input> jumping, std::vector<int>& lowest) {
  using Kind = Dependencies::Input::Kind;
  if (!dependencies_) dependencies_.emplace(*rhs_);
  dependencies_->begin_walk();
  std::vector<std::uint32_t> reached;
  for (int k = 0; k < smoothness_; ++k) {
    for (const auto& [line, derivative] : arrived_) {
      if (derivative != k) continue;
      for (const std::uint32_t handle : handles_[line]) jumping.push_back({Kind::parameter, handle});
    }
    reached.clear();
    for (const Dependencies::Input input : jumping) dependencies_->add_readers(input, reached);
    jumping.clear();
    for (const std::uint32_t i : reached) {
      lowest[i] = std::min(lowest[i], k + 1);
      jumping.push_back({Kind::state, i});
    }
  }
}

void DelayLines::add_breakpoints(double time, const double* state, bool changed) {
  if (follows_each_state_) {
    const std::vector<int> lowest = lowest_jumps(time, state, changed);
    for (const Column& column : columns_) add_breakpoint(*track_of_[column.state], time, lowest[column.state]);
    // Where each arrival makes several more, their number would grow as a power of the smoothness.
    while (smoothness_ > stopping_smoothness_ && pending_count() > 4 * lines_.size()) lower_smoothness(smoothness_ - 1);
  } else {
    int lowest = smooth;
    for (const auto& [line, derivative] : arrived_) lowest = std::min(lowest, derivative + 1);
    const auto jumps = [&](const Column& column) { return differs_from_past(column, time, state); };
    if (changed) lowest = std::ranges::any_of(columns_, jumps) ? 0 : 1;
    add_breakpoint(tracks_.front(), time, lowest);
  }
  arrived_.clear();
  instant_.time = not_a_number;
}

void DelayLines::add_breakpoint(Track& track, double time, int derivative) {
  if (derivative > smoothness_ || track.lines.empty()) return;
  std::vector<Breakpoint>& breakpoints = track.breakpoints;
  const std::size_t passed = std::ranges::min(track.lines, {}, &Line::next_breakpoint).next_breakpoint;
  const std::size_t dropped = 2 * passed >= breakpoints.size() ? passed : 0;
  breakpoints.erase(breakpoints.begin(), breakpoints.begin() + static_cast<std::ptrdiff_t>(dropped));
  breakpoints.push_back({time, track.history.count(), derivative});
  for (Line& line : track.lines) {
    line.next_breakpoint -= dropped;
    if (std::isinf(line.arrival)) aim(line);
  }
}

void DelayLines::aim(Line& line) const {
  while (line.awaits_one() && line.awaited().derivative > (line.moves ? smoothness_ : 0)) ++line.next_breakpoint;
  line.arrival = line.awaits_one() ? TimeGrid(line.awaited().time, line.lag).at(1) : infinity;
}

void DelayLines::lower_smoothness(int smoothness) {
  smoothness_ = correcting_smoothness_ = smoothness;
  for (Line& line : lines_) aim(line);
}

std::size_t DelayLines::pending_count() const {
  const auto is_followed = [&](const Breakpoint& breakpoint) { return breakpoint.derivative <= smoothness_; };
  std::ptrdiff_t count = 0;
  for (const Line& line : lines_)
    count += std::ranges::count_if(std::span(line.track->breakpoints).subspan(line.next_breakpoint), is_followed);
  return static_cast<std::size_t>(count);
}

double DelayLines::next_corner() const {
  return lines_.empty() ? infinity : std::ranges::min(lines_, {}, &Line::arrival).arrival;
}

double DelayLines::next_arrival() const {
  if (!steps_cross_corners_) return next_corner();
  double first = infinity;
  for (Line line : lines_) {
    while (line.awaits_one() && line.awaited().derivative > 0) ++line.next_breakpoint;
    if (line.awaits_one()) first = std::min(first, TimeGrid(line.awaited().time, line.lag).at(1));
  }
  return first;
}

/// Returns the lowest derivative among the breakpoints that have come.
int DelayLines::pass(Line& line, double time) const {
  int lowest = smooth;
  while (has_come(line.arrival, time)) {
    line.first_piece = line.awaited().piece;
    lowest = std::min(lowest, line.awaited().derivative);
    ++line.next_breakpoint;
    aim(line);
  }
  return lowest;
}

bool DelayLines::jumps_at(double time) const {
  return std::ranges::any_of(lines_, [&](Line line) { return pass(line, time) == 0; });
}

void DelayLines::pass_arrivals(double time) {
  int lowest = smooth;
  for (std::size_t k = 0; k < lines_.size(); ++k) {
    const int derivative = pass(lines_[k], time);
    if (derivative != smooth) arrived_.emplace_back(k, derivative);
    lowest = std::min(lowest, derivative);
  }
  // The smoother breakpoints are followed only for as long as corrections deal with most of them.
  if (lowest != smooth && lowest > stopping_smoothness_ && ++dear_stops_ > 32 + crossed_ / 4)
    lower_smoothness(stopping_smoothness_);
}

void DelayLines::try_arrivals(std::span<const std::size_t> lines, double time) {
  for (const std::size_t k : lines) {
    tried_.emplace_back(k, lines_[k]);
    pass(lines_[k], time);
  }
}

void DelayLines::undo_arrivals() {
  for (const auto& [k, line] : tried_) lines_[k] = line;
  tried_.clear();
}

int DelayLines::cross_arrivals(std::span<const std::size_t> lines, double time) {
  int lowest = smooth;
  for (const std::size_t k : lines) lowest = std::min(lowest, pass(lines_[k], time));
  ++crossed_;
  return lowest;
}

}  // namespace simrun::ode
