#include "sim/graph/jump_process.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "ode/solver.hpp"

namespace simrun::sim {

JumpProcess::JumpProcess(const ProcessSetup& setup)
    : setup_(setup),
      time_(setup.span.start),
      state_(initial_state(setup.system, setup.view, setup.parameters)),
      next_time_of_interest_(setup.observer.next_time_of_interest()),
      last_row_(state_.size(), not_a_number) {}

void JumpProcess::tell_of_span(double end) {
  step_ = {time_, end, state_.size(), state_.data(), state_.data()};
  const StateView start = now();
  const bool has_changed =
      !std::ranges::equal(std::span(state_).first(row_states_), std::span(last_row_).first(row_states_));
  setup_.observer.on_span({start, this, 0, 1, end, has_changed});
  last_row_ = state_;
  next_time_of_interest_ = setup_.observer.next_time_of_interest();
}

void JumpProcess::check_progress() {
  // A population may grow exponentially for a good while before it levels off, so forecasts wait.
  const StepCountForecast::Forecast forecast = pace_.look(events_, time_, setup_.span.stop);
  const bool hopeless = events_ >= 1U << 26U && forecast.steps > 10 * limits::jumps;
  if (!hopeless && static_cast<double>(events_) <= limits::jumps) return;
  fail_run(fmt::format("too many events: {} have reached only t = {}, and the limit is {}; {}", events_,
                       rounded_text(time_), rounded_text(limits::jumps),
                       forecast.is_exponential ? "they come ever faster, so something grows without bound"
                                               : "give an earlier time.stop"));
}

std::string JumpProcess::stop_reason() const { return std::isfinite(setup_.span.stop) ? "stop_time" : "finished"; }

Stats JumpProcess::stats() const {
  Stats stats;
  stats.steps = stats.steps_by_method["events"] = events_;
  return stats;
}

}  // namespace simrun::sim
