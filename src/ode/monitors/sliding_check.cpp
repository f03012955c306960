#include "ode/monitors/sliding_check.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "expr/eval/ball_arithmetic.hpp"

namespace simrun::ode {
namespace {

/// A switch's argument, and what a short move along the solution does to it.
struct GuardMotion {
  double value = 0;
  double net = 0;    ///< the sum of the changes that the states make one at a time
  double gross = 0;  ///< the sum of their sizes
};

bool is_surface_among_states(const GuardKernel& guard) { return guard.states.size() > 1 && !guard.reads_time; }

/// The derivatives, with 0 for any that is only rounding.
std::vector<double> significant_rates(const Rhs& rhs, const StateView& at, std::span<const double> parameters) {
  std::vector<double> rates(rhs.size());
  for (std::size_t i = 0; i < rates.size(); ++i) rates[i] = epsilon * std::abs(at.state[i]);
  const double time_rounding = epsilon * std::abs(at.time);
  BallEvaluator balls(rhs.kernel().program(), parameters);
  balls.evaluate({&at.time, at.state, at.branches}, {&time_rounding, rates.data()});
  for (std::size_t i = 0; i < rates.size(); ++i) {
    const auto [rate, radius] = balls.result(i);
    rates[i] = std::abs(rate) > 1e4 * radius ? rate : 0;
  }
  return rates;
}

GuardMotion motion_of(const GuardKernel& guard, const StateView& at, std::span<const double> parameters,
                      std::span<const double> rates, std::vector<double>& state) {
  Evaluator evaluate(guard.kernel, parameters);
  GuardMotion motion;
  evaluate(&at.time, at.state, at.branches, &motion.value);
  // No state moves by more than a millionth of its size.
  double duration = infinity;
  for (const std::uint32_t i : guard.states) {
    if (rates[i] != 0 && state[i] != 0) duration = std::min(duration, 1e-6 * std::abs(state[i] / rates[i]));
  }
  double rounding = 0;
  for (const std::uint32_t i : guard.states) {
    if (rates[i] == 0 || std::isinf(duration)) continue;
    double moved = 0;
    state[i] += duration * rates[i];
    evaluate(&at.time, state.data(), at.branches, &moved);
    state[i] = at.state[i];
    motion.net += moved - motion.value;
    motion.gross += std::abs(moved - motion.value);
    rounding = std::max(rounding, epsilon * std::abs(state[i] / (duration * rates[i])));
  }
  return rounding < 1e-5 ? motion : GuardMotion{motion.value};
}

}  // namespace

bool is_sliding_degenerate(const CompiledMode& mode, const StateView& at, std::span<const double> parameters) {
  if (std::ranges::none_of(mode.surface_arguments(), is_surface_among_states)) return false;
  const std::vector<double> rates = significant_rates(mode.rhs(), at, parameters);
  std::vector<double> state(at.state, at.state + rates.size());
  std::vector<bool> is_held(rates.size());
  for (const GuardKernel& guard : mode.surface_arguments()) {
    if (!is_surface_among_states(guard)) continue;
    for (const std::uint32_t i : guard.states) is_held[i] = true;
    const GuardMotion motion = motion_of(guard, at, parameters, rates, state);
    // With x a rounding off 0, a move of y changes x*y, but only by a part of that residual.
    const double residual = std::abs(motion.value - std::rint(motion.value));
    if (std::abs(motion.net) > std::max(0.05 * motion.gross, 1e-3 * residual)) return true;
  }
  return std::ranges::any_of(mode.watched(), [&](std::size_t i) {
    const ZeroCrossingSet::Member& other = mode.switches()[i];
    if (!mode.steers_rhs(i) || !is_surface_among_states(other.code) ||
        !std::ranges::all_of(other.code.states, [&](std::uint32_t k) { return is_held[k]; }))
      return false;
    const GuardMotion motion = motion_of(other.code, at, parameters, rates, state);
    const double miss = std::abs(motion.value - other.identity.nearest_breakpoint(motion.value));
    return miss < 1e-3 * motion.gross && std::abs(motion.net) < 1e-4 * motion.gross;
  });
}

}  // namespace simrun::ode
