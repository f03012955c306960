#include "ode/watchdog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/fault.hpp"
#include "core/text.hpp"
#include "ode/methods.hpp"

namespace simrun {

Watchdog::Watchdog(const System& system, const IntegratorSettings& settings, TimeSpan span, Listener& listener)
    : settings_(settings),
      span_(span),
      listener_(listener),
      may_end_sooner_(std::ranges::any_of(system.events, &Event::stops)) {}

bool Watchdog::note_crossing(const Switch& crossed, double time, double step_length) {
  if (!(std::abs(time - instant_) <= 1e-12 * step_length) && !same_instant(time, instant_)) crossed_at_instant_.clear();
  instant_ = time;
  const std::ptrdiff_t repeats = std::ranges::count(crossed_at_instant_, &crossed);
  crossed_at_instant_.push_back(&crossed);
  if (repeats > 40) {
    fail_run(fmt::format(
        "at t = {} a switch in the equations changes back and forth without end, and sliding along it is not "
        "possible; smooth it, as tanh(v/0.001) does for sign(v)",
        rounded_text(time, 10)));
  }
  return repeats > 2;
}

double Watchdog::forecast(std::uint64_t steps, double time) {
  if (steps < next_forecast_) return 0;
  next_forecast_ = 2 * steps;
  const double gain = std::abs(time - std::exchange(last_time_, time));
  const double ratio = gain / std::exchange(last_gain_, gain);
  const double ratio_before = std::exchange(last_ratio_, ratio);
  const auto both_between = [&](double low, double high) {
    return ratio > low && ratio < high && ratio_before > low && ratio_before < high;
  };
  const double gains_to_go = std::abs(span_.stop - time) / gain;
  const auto taken = static_cast<double>(steps);
  // If each doubling gains the same time, the steps shrink exponentially. If it gains twice as much, they are steady.
  if (steps >= 1U << 17U && both_between(0.4, 1.25)) return taken * std::exp2(gains_to_go);
  const bool long_enough = steps >= 1U << (chatters(steps) ? 16U : 21U);
  return long_enough && both_between(0, 2.2) && !may_end_sooner_ ? taken / 2 * gains_to_go : 0;
}

void Watchdog::check(std::uint64_t steps, double time, const Stepper& stepper) {
  next_check_ =
      static_cast<std::uint64_t>(std::min(static_cast<double>(steps - steps % 256 + 256), settings_.max_steps));
  const bool stiff = stepper.is_held_back_by_stiffness();
  if (stiff && steps >= 1000 && !std::exchange(told_of_stiffness_, true)) {
    listener_.on_warning(
        "stiff",
        fmt::format(
            "at t = {} the problem is stiff, and holds {} to steps of about {} s; auto or rodas5p would be much faster",
            rounded_text(time), settings_.method->name, rounded_text(stepper.step_size(), 2)));
  }
  const bool spent = static_cast<double>(steps) >= settings_.max_steps;
  if (!spent && !(forecast(steps, time) > 10 * settings_.max_steps)) return;
  std::string advice = std::isinf(span_.stop) ? "give time.stop, or raise integrator.max_steps"
                                              : "raise integrator.max_steps if that is intended";
  if (stiff) advice = "the problem is stiff, so use auto or rodas5p";
  if (chatters(steps) && !spent) advice = "a switch or event chatters, so smooth it, or give it some hysteresis";
  fail_run(fmt::format("too many steps: {} have reached only t = {}, and the run {} more than max_steps, {}; {}", steps,
                       rounded_text(time), spent ? "needs" : "would need far", rounded_text(settings_.max_steps),
                       advice));
}

}  // namespace simrun
