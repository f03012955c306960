#include "ode/delays/delay_lines.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/diagnostic.hpp"
#include "core/time_grid.hpp"

namespace simrun::ode {
namespace {

template <class Value>
std::vector<Value> distinct(const std::vector<System::Delay>& delays, Value System::Delay::* member) {
  std::vector<Value> values;
  values.reserve(delays.size());
  for (const System::Delay& delay : delays) values.push_back(delay.*member);
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

/// For each parameter, whether the system itself reads it.
std::vector<bool> parameters_read(const System& system) {
  Exprs roots;
  for (const System::State& state : system.states) roots.insert(roots.end(), {state.derivative, state.noise});
  for (const NamedExpr& definition : system.definitions) roots.push_back(definition.expr);
  for (const Event& event : system.events) {
    roots.insert(roots.end(), {event.guard, event.after, event.priority});
    for (const std::vector<Reset>* resets : {&event.resets, &event.on_zeno}) {
      for (const Reset& reset : *resets) roots.insert(roots.end(), reset.values.begin(), reset.values.end());
    }
  }
  std::erase(roots, Expr{});
  std::vector<bool> is_read(system.graph->parameters().size());
  for (const Node& node : system.graph->tape(roots).nodes) {
    if (node.op == Op::parameter) is_read[node.tag] = true;
  }
  return is_read;
}

bool has_come(double moment, double time) { return moment <= time || same_instant(moment, time); }

/// How far rounding may have moved time - lag.
double blur_at(double time, double lag) { return 4 * epsilon * std::max(std::abs(time), lag); }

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

}  // namespace

DelayLines::DelayLines(const System& system, std::span<const double> parameters)
    : parameters_(parameters), history_(distinct(system.delays, &System::Delay::state)) {
  if (!system.has_delays()) return;
  const auto lock = system.graph->lock();
  own_parameters_.assign(parameters.begin(), parameters.end());
  parameters_ = own_parameters_;
  const auto column_of = [&](std::uint32_t state) {
    return static_cast<std::size_t>(std::ranges::lower_bound(history_.kept(), state) - history_.kept().begin());
  };
  const std::vector<bool> is_read = parameters_read(system);
  std::vector<System::Delay> steering = system.delays;
  std::erase_if(steering, [&](const System::Delay& delay) { return !is_read[delay.handle]; });
  for (const double lag : distinct(steering, &System::Delay::lag)) lines_.push_back({lag});
  for (const std::uint32_t state : distinct(steering, &System::Delay::state)) columns_.push_back(column_of(state));
  output_only_lines_.reserve(system.delays.size() - steering.size());
  for (const System::Delay& delay : system.delays) {
    const System::State& state = system.states[delay.state];
    Line& line = is_read[delay.handle] ? *std::ranges::lower_bound(lines_, delay.lag, {}, &Line::lag)
                                       : output_only_lines_.emplace_back(Line{delay.lag});
    line.moves = line.moves || !state.derivative.is(0) || state.noise;
    longest_lag_ = std::max(longest_lag_, delay.lag);
    own_parameters_[delay.handle] =
        delayed_values_.emplace_back(*this, line, column_of(delay.state), state.nonnegative).handle();
  }
}

DelayLines* DelayLines::of(const System& system, std::span<const double> parameters) {
  if (!system.has_delays()) return nullptr;
  const auto* const tap =
      dynamic_cast<DelayedValue*>(HistoryFunction::with_handle(parameters[system.delays.front().handle]));
  if (tap == nullptr) fail_run("this kind of run cannot follow a delay");
  return &tap->owner();
}

void DelayLines::begin(double time, const double* state, int smoothness) {
  history_.begin(time, state);
  // A break comes back by every sum of lags. With many lags, the smoother ones are left to the control of the error.
  constexpr double max_echoes = 2000;
  double echoes = 1;
  for (smoothness_ = 0; smoothness_ < smoothness; ++smoothness_) {
    echoes *= (static_cast<double>(lines_.size()) + smoothness_ + 1) / (smoothness_ + 1);
    if (echoes > max_echoes) break;
  }
}

void DelayLines::record(const Interpolant& step) {
  history_.record(step);
  history_.forget_before(step.start_time - longest_lag_ - 8 * blur_at(step.start_time, longest_lag_));
}

bool DelayLines::differs_from_past(double time, const double* state) const {
  const Interpolant last = history_.piece(history_.count() - 1).curve;
  return std::ranges::any_of(columns_, [&](std::size_t k) {
    // Where a step was cut short, the time and so the state are known only to rounding.
    const double u = last.fraction_at(time);
    const double blur = blur_at(time, last.length()) / last.length();
    const double rounding = last.bounds(k, u - blur, u + blur).width() + 4 * last.noise(k, u);
    return std::abs(state[history_.kept()[k]] - last.at(k, u)) > rounding;
  });
}

void DelayLines::resume(double time, const double* state, bool changed) {
  history_.cut(time);
  if (!output_only_lines_.empty()) {
    restarts_.push_back(time);
    while (restarts_.front() < time - longest_lag_) restarts_.pop_front();
  }
  int derivative = std::exchange(arrived_, smooth) + 1;
  if (changed) {
    derivative = differs_from_past(time, state) ? 0 : 1;
    history_.guess_still(state);
  }
  if (derivative > smoothness_ || lines_.empty()) return;
  const std::size_t passed = std::ranges::min(lines_, {}, &Line::next_breakpoint).next_breakpoint;
  const std::size_t dropped = 2 * passed >= breakpoints_.size() ? passed : 0;
  breakpoints_.erase(breakpoints_.begin(), breakpoints_.begin() + static_cast<std::ptrdiff_t>(dropped));
  breakpoints_.push_back({time, history_.count(), derivative});
  for (Line& line : lines_) {
    line.next_breakpoint -= dropped;
    if (std::isinf(line.arrival)) aim(line);
  }
}

void DelayLines::aim(Line& line) const {
  while (line.next_breakpoint < breakpoints_.size() && !line.moves && breakpoints_[line.next_breakpoint].derivative > 0)
    ++line.next_breakpoint;
  line.arrival = line.next_breakpoint < breakpoints_.size()
                     ? TimeGrid(breakpoints_[line.next_breakpoint].time, line.lag).at(1)
                     : infinity;
}

double DelayLines::next_arrival() const {
  return lines_.empty() ? infinity : std::ranges::min(lines_, {}, &Line::arrival).arrival;
}

bool DelayLines::jumps_at(double time) const {
  for (Line line : lines_) {
    for (; has_come(line.arrival, time); aim(line)) {
      if (breakpoints_[line.next_breakpoint++].derivative == 0) return true;
    }
  }
  return false;
}

void DelayLines::pass_arrivals(double time) {
  for (Line& line : lines_) {
    for (; has_come(line.arrival, time); aim(line)) {
      const Breakpoint& passed = breakpoints_[line.next_breakpoint++];
      line.first_piece = passed.piece;
      arrived_ = std::min(arrived_, passed.derivative);
    }
  }
}

std::span<const double> DelayLines::output_only_arrivals(double from, double to) {
  output_only_arrivals_.clear();
  for (const Line& line : output_only_lines_) {
    for (auto restart = std::ranges::upper_bound(restarts_, from - line.lag);
         restart != restarts_.end() && *restart + line.lag < to; ++restart) {
      const double arrival = TimeGrid(*restart, line.lag).at(1);
      if (!same_instant(arrival, from) && !same_instant(arrival, to)) output_only_arrivals_.push_back(arrival);
    }
  }
  std::ranges::sort(output_only_arrivals_);
  return output_only_arrivals_;
}

double DelayLines::horizon(double time) const {
  constexpr std::size_t max_pieces = 8;
  double horizon = infinity;
  for (const Line& line : lines_) {
    const double blur = blur_at(time, line.lag);
    const std::size_t beyond = history_.find(time - line.lag + 256 * blur, line.hint) + max_pieces;
    if (line.moves && beyond < history_.count()) horizon = std::min(horizon, history_.piece(beyond).from + line.lag);
  }
  return horizon;
}

std::size_t DelayLines::locate(Line& line, double earlier) const {
  line.hint = history_.find(earlier, line.hint);
  const std::size_t last = std::isinf(line.arrival) ? history_.count() : breakpoints_[line.next_breakpoint].piece - 1;
  return std::max(std::min(line.hint, last), line.first_piece);
}

double DelayLines::DelayedValue::at(double time, std::size_t derivative) {
  const double blur = blur_at(time, line_->lag);
  double earlier = time - line_->lag;
  const DenseOutput::Piece piece = owner_->history_.piece(owner_->locate(*line_, earlier + blur));
  if (earlier >= piece.to - blur) earlier = piece.to;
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
  const std::size_t last = owner_->locate(*line_, earlier.high);
  const std::size_t first = owner_->locate(*line_, earlier.low);
  if (last - first >= max_bounded) return {{-infinity, infinity}, false};
  Interval range{infinity, -infinity};
  bool is_resolved = last - first < max_resolved;
  double breakpoint = 0;
  for (std::size_t number = first; number <= last; ++number) {
    const DenseOutput::Piece piece = owner_->history_.piece(number);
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
  return {{std::max(range.low, lower_bound_), std::max(range.high, lower_bound_)}, is_resolved};
}

}  // namespace simrun::ode
