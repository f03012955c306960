#include "ode/sensitivity/firing_times.hpp"

#include <cmath>

namespace simrun::ode::sensitivity {

FiringTimes::FiringTimes(const Event& event, const CheckpointReplay& replay)
    : event_(event),
      span_(replay.span),
      schedule_(event, *replay.recording.segments.front().start.compiled_mode, replay.parameters, replay.span),
      jacobian_(replay.linearizer.jacobian_kernel({&event.times, 0}, [&] { return event.times; })),
      values_(evaluate_run_constants(jacobian_.kernel, replay.parameters)) {
  if (event.trigger != Event::Trigger::at) return;
  for (std::size_t row = 0; row < event.times.size(); ++row) listed_.emplace(schedule_.values()[row], row);
}

void FiringTimes::accumulate(std::size_t row, double weight, TimeGradient& sum) const {
  for (std::size_t e = jacobian_.row_starts[row]; e < jacobian_.row_starts[row + 1]; ++e) {
    const std::uint32_t slot = jacobian_.slots[e];
    sum[slot] += weight * values_[event_.times.size() + e];
    if (sum[slot] == 0) sum.erase(slot);
  }
}

TimeGradient FiringTimes::gradient_of_tick(double tick) const {
  TimeGradient gradient;
  accumulate(Event::offset, span_.direction(), gradient);
  accumulate(Event::period, span_.direction() * tick, gradient);
  return gradient;
}

void FiringTimes::add_next(std::vector<TimeGradient>& gradients) {
  const std::uint64_t k = fired_++;
  if (event_.trigger == Event::Trigger::every) return gradients.push_back(gradient_of_tick(static_cast<double>(k)));
  const auto [first, end] = listed_.equal_range(schedule_.time_of(k));
  for (auto each = first; each != end; ++each) accumulate(each->second, 1, gradients.emplace_back());
}

std::vector<std::pair<double, TimeGradient>> FiringTimes::margins(double end_time) const {
  std::vector<std::pair<double, TimeGradient>> found;
  for (const auto& [time, row] : listed_) {
    const bool is_early = span_.before(time, span_.start);
    if (!is_early && !span_.before(end_time, time)) continue;
    accumulate(row, 1, found.emplace_back(std::abs(time - (is_early ? span_.start : end_time)), TimeGradient{}).second);
  }
  if (event_.trigger != Event::Trigger::every) return found;
  const std::vector<double>& given = schedule_.values();
  const auto next = static_cast<double>(fired_);
  const auto time_of = [&](double tick) {
    return span_.start + span_.direction() * (given[Event::offset] + tick * given[Event::period]);
  };
  found.emplace_back(std::abs(time_of(next) - end_time), gradient_of_tick(next));
  if (given.size() <= Event::until) return found;
  for (const double tick : {next - 1, next}) {
    found.emplace_back(std::abs(time_of(tick) - given[Event::until]), gradient_of_tick(tick));
    accumulate(Event::until, -1, found.back().second);
  }
  return found;
}

}  // namespace simrun::ode::sensitivity
