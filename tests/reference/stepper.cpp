#include "stepper.hpp"

#include <algorithm>
#include <cmath>

#include "results.hpp"

namespace reference {
namespace {

bool is_close(const Vector& a, const Vector& b) {
  return std::ranges::equal(a, b, [](double x, double y) { return std::abs(x - y) < 1e-6; });
}

}  // namespace

void Stepper::advance(const Sample& start, double t, const Vector& rate, Sample& end) const {
  end.point.t = t;
  for (std::size_t i = 0; i < system_.derivatives.size(); ++i) {
    const double change = (t - start.point.t) * rate[i];
    end.point.x[i] = start.point.x[i] + (change + start.carry[i]);
    end.carry[i] = (change + start.carry[i]) - (end.point.x[i] - start.point.x[i]);
    end.point.uncertainty[i] =
        std::min(perturbation_.size, start.point.uncertainty[i] + perturbation_.after(std::abs(change)));
  }
  system_.stop_at_zero(end);
}

void Stepper::euler_step(const Sample& start, double t, Sample& end) const {
  // The rates on a bound hold for no time at all if the solution leaves it, first by the time and then by a state.
  Vector rate = start.rate;
  for (const bool moves_states : {false, true}) {
    advance(start, t, moves_states ? rate : Vector{}, end);
    system_.evaluate_up_to(end, system_.rates_end);
    if (system_.tape.leaves_bound(start.values, end.values, {0, system_.rates_end - 1})) rate = end.rate;
  }
  if (rate != start.rate) {
    // In x' = (t <= x) at 0, the rates on the bound keep the solution there, and so are as good as those beside it.
    advance(start, t, start.rate, end);
    system_.evaluate_up_to(end, system_.rates_end);
    if (is_close(end.rate, start.rate) && !is_close(rate, start.rate))
      throw Unsettled("more than one way to leave a bound");
  }
  advance(start, t, rate, end);
  system_.evaluate(end);
  // States that each turn the other's rate as they leave their bounds can leave in more than one way.
  int changed = 0;
  bool reverses = false;
  for (std::size_t i = 0; i < system_.derivatives.size(); ++i) {
    changed += int(std::abs(end.rate[i] - rate[i]) > 1e-6 && start.point.uncertainty[i] == 0);
    reverses |= end.rate[i] * rate[i] < -1e-6;
  }
  if (changed > 1 && reverses) throw Unsettled("more than one way to leave a bound");
  // A state that starts from rest leaves its bound in the same tick as the speed that moves it.
  const Vector first = rate;
  for (std::size_t i = 0; i < system_.derivatives.size(); ++i)
    if (rate[i] == 0 && std::abs(end.rate[i]) < 1e-6) rate[i] = end.rate[i] / 2;
  if (rate == first) return;
  advance(start, t, rate, end);
  system_.evaluate(end);
}

bool Stepper::runge_kutta_step(const Sample& start, double t, Sample& end) {
  const double half = (start.point.t + t) / 2;
  Vector rate = start.rate;
  Vector sum = start.rate;
  for (const auto& [time, weight] : {std::pair(half, 2.), std::pair(half, 2.), std::pair(t, 1.)}) {
    advance(start, time, rate, stage_);
    system_.evaluate_up_to(stage_, system_.rates_end);
    if (!system_.same_branches(start, stage_, true)) return false;
    rate = stage_.rate;
    for (std::size_t i = 0; i < max_states; ++i) sum[i] += weight * rate[i];
  }
  for (double& component : sum) component /= 6;
  advance(start, t, sum, end);
  system_.evaluate(end);
  return system_.same_branches(start, end);
}

bool Stepper::try_step(const Sample& start, double t, Sample& middle, Sample& end) {
  if (!runge_kutta_step(start, (start.point.t + t) / 2, middle) || !runge_kutta_step(middle, t, end)) return false;
  for (std::size_t i = 0; i < system_.derivatives.size(); ++i) {
    const double simpson = (t - start.point.t) / 6 * (start.rate[i] + 4 * middle.rate[i] + end.rate[i]);
    const double error = std::abs(end.point.x[i] - start.point.x[i] - simpson);
    if (!(error < 0.02 * std::min(perturbation_.size, 1e-6) * (1 + std::abs(start.point.x[i])))) return false;
  }
  for (const NodeRange measure : system_.measures) {
    const double value = middle.values[measure.root].value;
    const double bend = start.values[measure.root].value - 2 * value + end.values[measure.root].value;
    if (std::abs(bend) > std::max(3e-4, 10 * perturbation_.size) * (1 + std::abs(value))) return false;
  }
  return !system_.may_graze(start, middle, end);
}

}  // namespace reference
