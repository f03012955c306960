#include "ode/monitors/progress_monitor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "ode/methods.hpp"

namespace simrun::ode {

ProgressMonitor::ProgressMonitor(const System& system, const IntegratorSettings& settings, TimeSpan span,
                                 SolverObserver& observer)
    : settings_(settings),
      span_(span),
      observer_(observer),
      may_end_sooner_(std::ranges::any_of(system.events, &Event::stops)) {
  schedule_check(0);
}

void ProgressMonitor::reinitialize() {
  told_of_stiffness_ = false;
  cuts_ = 0;
  instant_ = not_a_number;
  step_forecast_ = {};
  schedule_check(0);
}

void ProgressMonitor::schedule_check(std::uint64_t steps) {
  next_check_ =
      static_cast<std::uint64_t>(std::min(static_cast<double>(steps - steps % 256 + 256), settings_.max_steps));
}

std::size_t ProgressMonitor::note_crossing(const Switch& crossed, double time, double step_length) {
  if (!(std::abs(time - instant_) <= 1e-12 * step_length + 16 * dwell_) && !same_instant(time, instant_)) {
    crossed_at_instant_.clear();
    first_step_ = step_length;
    dwell_ = 0;
  }
  instant_ = time;
  const auto repeats = static_cast<std::size_t>(std::ranges::count(crossed_at_instant_, &crossed));
  crossed_at_instant_.push_back(&crossed);
  if (repeats > 40 || dwell_ > 1e-6 * first_step_ + 1e5 * epsilon * std::abs(time)) {
    fail_run(fmt::format(
        "at t = {} a switch in the equations changes back and forth without end, and sliding along it is not "
        "possible; smooth it, as tanh(v/0.001) does for sign(v)",
        rounded_text(time, 10)));
  }
  return repeats;
}

double ProgressMonitor::dwell_time() {
  return dwell_ = std::max({4 * dwell_, 1e-12 * first_step_, 64 * epsilon * std::abs(instant_)});
}

double ProgressMonitor::forecast(std::uint64_t steps, double time) {
  const StepCountForecast::Forecast forecast = step_forecast_.look(steps, time, span_.stop);
  if (forecast.is_exponential) return steps >= 1U << 17U ? forecast.steps : 0;
  return steps >= 1U << (chatters(steps) ? 16U : 21U) && !may_end_sooner_ ? forecast.steps : 0;
}

void ProgressMonitor::check(std::uint64_t steps, double time, const Stepper& stepper) {
  schedule_check(steps);
  const bool stiff = stepper.is_held_back_by_stiffness();
  if (stiff && steps >= 1000 && !std::exchange(told_of_stiffness_, true)) {
    observer_.on_warning(
        "stiff",
        fmt::format(
            "at t = {} the problem is stiff, and holds {} to steps of about {} s; auto or rodas5p would be much faster",
            rounded_text(time), settings_.method->name, rounded_text(stepper.step_size(), 2)));
  }
  const bool spent = static_cast<double>(steps) >= settings_.max_steps;
  if (!spent && !(forecast(steps, time) > 10 * settings_.max_steps)) return;
  std::string advice = std::isinf(span_.stop) ? "give time.stop, or raise integrator.max_steps"
                                              : "raise integrator.max_steps if that is intended";
  const std::string& method = settings_.method->name;
  // Stiffness can escape the estimate, and `auto` measures.
  if (method == "dopri5" || method == "dop853") advice += "; if the problem is stiff, auto will be much faster";
  if (stiff) advice = "the problem is stiff, so use auto or rodas5p";
  if (chatters(steps) && !spent) advice = "a switch or event chatters, so smooth it, or give it some hysteresis";
  fail_run(fmt::format("too many steps: {} have reached only t = {}, and the run {} more than max_steps, {}; {}", steps,
                       rounded_text(time), spent ? "needs" : "would need far", rounded_text(settings_.max_steps),
                       advice));
}

}  // namespace simrun::ode
