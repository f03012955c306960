#include "ode/delays/delay_lines.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/diagnostic.hpp"
#include "core/sorted_set.hpp"
#include "core/text.hpp"
#include "core/time_grid.hpp"

namespace simrun::ode {
namespace {

/// With more lags than this, their sums are too many to follow for all the states alike.
constexpr std::size_t max_shared_lags = 6;
constexpr std::size_t max_bytes = std::size_t{1} << 30;

template <class Value>
std::vector<Value> distinct(const std::vector<System::Delay>& delays, Value System::Delay::* member) {
  std::vector<Value> values;
  values.reserve(delays.size());
  for (const System::Delay& delay : delays) values.push_back(delay.*member);
  sort_and_drop_repeats(values);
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

}  // namespace

DelayLines::DelayLines(const System& system, std::span<const double> parameters) : parameters_(parameters) {
  if (!system.has_delays()) return;
  const auto lock = system.graph->lock();
  own_parameters_.assign(parameters.begin(), parameters.end());
  parameters_ = own_parameters_;
  const std::vector<bool> is_read = parameters_read(system);
  std::vector<System::Delay> steering = system.delays;
  std::erase_if(steering, [&](const System::Delay& delay) { return !is_read[delay.handle]; });
  make_tracks(system, steering);

  const auto column_of = [&](std::uint32_t state) {
    const std::vector<std::uint32_t>& kept = track_of_[state]->history.kept();
    return static_cast<std::size_t>(std::ranges::lower_bound(kept, state) - kept.begin());
  };
  for (const std::uint32_t state : distinct(steering, &System::Delay::state))
    columns_.push_back({state, &track_of_[state]->history, column_of(state)});
  handles_.resize(lines_.size());
  output_only_lines_.reserve(system.delays.size() - steering.size());
  for (const System::Delay& delay : system.delays) {
    const System::State& state = system.states[delay.state];
    Track& track = *track_of_[delay.state];
    Line& line = is_read[delay.handle] ? *std::ranges::lower_bound(track.lines, delay.lag, {}, &Line::lag)
                                       : output_only_lines_.emplace_back(Line{&track, delay.lag});
    if (is_read[delay.handle]) handles_[static_cast<std::size_t>(&line - lines_.data())].push_back(delay.handle);
    line.moves = line.moves || !state.derivative.is(0) || state.noise;
    track.longest_lag = std::max(track.longest_lag, delay.lag);
    longest_lag_ = std::max(longest_lag_, delay.lag);
    own_parameters_[delay.handle] =
        delayed_values_.emplace_back(*this, line, column_of(delay.state), state.nonnegative).handle();
  }
}

void DelayLines::make_tracks(const System& system, const std::vector<System::Delay>& steering) {
  const std::vector<double> lags = distinct(steering, &System::Delay::lag);
  if (!lags.empty()) shortest_lag_ = lags.front();
  // Constraints tie states together in ways that the right-hand side does not show.
  follows_each_state_ = lags.size() > max_shared_lags && !system.constraints;
  const std::vector<std::uint32_t> kept = distinct(system.delays, &System::Delay::state);
  track_of_.resize(system.states.size());
  tracks_.reserve(follows_each_state_ ? kept.size() : 1);
  if (!follows_each_state_) tracks_.push_back({History(kept)});
  for (const std::uint32_t state : kept) {
    if (follows_each_state_) tracks_.push_back({History({state})});
    track_of_[state] = &tracks_.back();
  }
  std::set<std::pair<Track*, double>> wanted;
  for (const System::Delay& delay : steering) wanted.emplace(track_of_[delay.state], delay.lag);
  lines_.reserve(wanted.size());
  for (const auto& [track, lag] : wanted) {
    lines_.push_back({track, lag});
    track->lines = std::span(lines_).last(track->lines.size() + 1);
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
  for (Track& track : tracks_) track.history.begin(time, state);
  // A break comes back by every sum of lags. With many lags, the smoother ones are left to the control of the error.
  constexpr double max_echoes = 2000;
  std::set<double> lags;
  for (const Line& line : lines_) lags.insert(line.lag);
  double echoes = 1;
  for (smoothness_ = 0; smoothness_ < smoothness; ++smoothness_) {
    echoes *= (static_cast<double>(lags.size()) + smoothness_ + 1) / (smoothness_ + 1);
    if (echoes > max_echoes) break;
  }
  stopping_smoothness_ = smoothness_;
  correcting_smoothness_ = smoothness;
}

void DelayLines::record(const Interpolant& step) {
  std::size_t bytes = 0;
  for (Track& track : tracks_) {
    track.history.record(step);
    bytes += track.history.bytes();
    track.history.forget_before(step.start_time - track.longest_lag - 8 * blur_at(step.start_time, track.longest_lag));
  }
  if (bytes > max_bytes) {
    fail_run("at t = " + rounded_text(step.end_time) +
             " the steps that a delay looks back over fill 1 GiB, which is the limit; take longer steps");
  }
}

void DelayLines::guess(const Interpolant& step) {
  for (Track& track : tracks_) track.history.guess(step);
}

void DelayLines::guess_still(const double* state) {
  for (Track& track : tracks_) track.history.guess_still(state);
}

double DelayLines::guess_length() const {
  const History& history = tracks_.front().history;
  return history.piece(history.count()).curve.length();
}

void DelayLines::use_equations(const Rhs& rhs) {
  if (std::exchange(rhs_, &rhs) != &rhs) dependencies_.reset();
  steps_cross_corners_ = false;
}

void DelayLines::leave_corners_to_stepper() {
  steps_cross_corners_ = true;
  smoothness_ = correcting_smoothness_;
}

void DelayLines::begin_instant(double time, const double* state, std::span<const double> branches) {
  if (!follows_each_state_) return;
  instant_ = {time, rhs_, {state, state + track_of_.size()}, {branches.begin(), branches.end()}, branches};
}

void DelayLines::resume(double time, const double* state, bool changed) {
  for (Track& track : tracks_) track.history.cut(time);
  note_restart(time);
  add_breakpoints(time, state, changed);
  if (changed) guess_still(state);
}

void DelayLines::amend(std::uint32_t state, const Interpolant& step, double time, int derivative) {
  Track* const track = track_of_[state];
  if (track == nullptr) return;
  note_restart(time);
  add_breakpoint(*track, time, derivative);
  track->history.record(step, time);
}

void DelayLines::note_restart(double time) {
  if (output_only_lines_.empty() || (!restarts_.empty() && restarts_.back() == time)) return;
  restarts_.push_back(time);
  while (restarts_.front() < time - longest_lag_) restarts_.pop_front();
}

std::span<const double> DelayLines::output_only_arrivals(double from, double to) {
  output_only_arrivals_.clear();
  for (const Line& line : output_only_lines_) {
    for (auto restart = std::ranges::upper_bound(restarts_, from - line.lag);
         restart != restarts_.end() && (*restart + line.lag < to || same_instant(*restart + line.lag, to)); ++restart) {
      const double arrival = TimeGrid(*restart, line.lag).at(1);
      if (!same_instant(arrival, from)) output_only_arrivals_.push_back(arrival);
    }
  }
  std::ranges::sort(output_only_arrivals_);
  return output_only_arrivals_;
}

}  // namespace simrun::ode
