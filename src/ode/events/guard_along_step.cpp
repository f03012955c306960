#include "ode/events/guard_along_step.hpp"

#include <algorithm>

#include "expr/graph/polynomial_degree.hpp"
#include "ode/system.hpp"

namespace simrun::ode {
namespace {

double degree_in_time_and_states(const Program& program) {
  std::vector<double> degrees(program.code.size());
  for (std::size_t i = program.run_constant_count; i < degrees.size(); ++i) {
    const Node& node = program.code[i];
    if (node.op != Op::variable) degrees[i] = polynomial_degree(node, degrees);
    if (node.op == Op::variable && node.address().buffer != mode_buffer) degrees[i] = 1;
  }
  return degrees[program.stores.front().slot];
}

}  // namespace

GuardKernel::GuardKernel(Expr expression)
    : kernel(in_order({&expression, 1}), Backend::tiered),
      states(variables_read(kernel.program().code, state_buffer)),
      branches(variables_read(kernel.program().code, mode_buffer)),
      reads_time(!variables_read(kernel.program().code, time_buffer).empty()),
      opaque(
          std::ranges::any_of(kernel.program().code,
                              [](const Node& node) { return node.op == Op::stop_gradient && !node.is_run_constant; })),
      is_affine(degree_in_time_and_states(kernel.program()) <= 1) {}

GuardAlongStep::GuardAlongStep(const GuardKernel& code, std::span<const double> parameters, StepContext& path)
    : code_(&code),
      parameters_(parameters),
      path_(&path),
      evaluate_(code.kernel, parameters),
      tolerant_(code.kernel.program(), parameters) {}

void GuardAlongStep::reload_parameters() {
  evaluate_.set_parameters(parameters_);
  if (code_->kernel.program().leaf_count == code_->kernel.program().constant_count) return;
  tolerant_.reload_parameters();
  if (bound_) bound_->set_parameters(parameters_);
  if (balls_) balls_->set_parameters(parameters_);
}

double GuardAlongStep::tolerant_value(double t, const double* state) {
  double value = not_a_number;
  tolerant_.mend({nullptr, t, state, path_->branches.data(), path_->accuracy}, {&value, 1});
  return value;
}

[[gnu::always_inline]] inline void GuardAlongStep::load_states(double u) {
  const Interpolant& step = *path_->step;
  double* const state = path_->state.data();
  for (const std::uint32_t i : code_->states) state[i] = step.at(i, u);
  if (path_->floors.empty()) return;
  for (const std::uint32_t i : code_->states) state[i] = path_->floored(i, state[i]);
}

[[gnu::always_inline]] inline double GuardAlongStep::time_seen_at(double u) const {
  return code_->reads_time ? path_->step->time_seen_at(u) : path_->step->start_time;
}

double GuardAlongStep::at(double u) {
  load_states(u);
  return at(time_seen_at(u), path_->state.data());
}

GuardAlongStep::Samples GuardAlongStep::at(const Samples& fractions) {
  const std::vector<std::uint32_t>& states = code_->states;
  std::vector<Samples>& samples = path_->samples;
  if (samples.size() < states.size()) samples.resize(states.size());
  for (std::size_t j = 0; j < states.size(); ++j) samples[j] = path_->step->at(states[j], fractions);
  for (std::size_t j = 0; j < states.size() && !path_->floors.empty(); ++j) {
    for (double& sample : samples[j]) sample = path_->floored(states[j], sample);
  }
  Samples values{};
  for (std::size_t k = 0; k < values.size(); ++k) {
    for (std::size_t j = 0; j < states.size(); ++j) path_->state[states[j]] = samples[j][k];
    values[k] = at(time_seen_at(fractions[k]), path_->state.data());
  }
  return values;
}

IntervalBound GuardAlongStep::enclose_given_states(Interval time) {
  for (const std::uint32_t i : code_->branches) path_->branch_bounds[i] = {path_->branches[i], path_->branches[i]};
  if (!bound_) bound_.emplace(code_->kernel.program(), parameters_);
  return (*bound_)({&time, path_->state_bounds.data(), path_->branch_bounds.data(), nullptr});
}

IntervalBound GuardAlongStep::enclose(double from, double to) {
  if (code_->opaque) {
    // Such guards are smooth at the scale of a step, so a wide margin round three values serves.
    const auto [low, high] = std::minmax({at(from), at(from + 0.45 * (to - from)), at(to)});
    return {{low - 2 * (high - low), high + 2 * (high - low)}};
  }
  const Interpolant& step = *path_->step;
  for (const std::uint32_t i : code_->states) {
    const Interval bounds = step.bounds(i, from, to);
    path_->state_bounds[i] = {path_->floored(i, bounds.low), path_->floored(i, bounds.high)};
  }
  const double a = step.time_seen_at(from);
  const double b = step.time_seen_at(to);
  return enclose_given_states({std::min(a, b), std::max(a, b)});
}

bool GuardAlongStep::is_monotone(double from, double to) {
  if (!code_->is_affine) return false;
  const Interpolant& step = *path_->step;
  if (code_->states.size() == 1 && !code_->reads_time) return step.is_monotone(code_->states.front(), from, to);
  if (!path_->floors.empty()) return false;
  const double first = at(0);
  const double last = at(1);
  path_->dense.resize(step.dense_count);
  for (std::size_t k = 0; k < step.dense_count; ++k) {
    for (const std::uint32_t i : code_->states) path_->state[i] = step.start[i] + step.dense[k * step.size + i];
    path_->dense[k] = at(step.time_seen_at(0), path_->state.data()) - first;
  }
  const Interpolant own{
      .size = 1, .start = &first, .end = &last, .dense = path_->dense.data(), .dense_count = step.dense_count};
  return own.is_monotone(0, from, to);
}

Interval GuardAlongStep::enclose_roughly(const Stepper& stepper) {
  if (code_->opaque) return {-infinity, infinity};
  for (const std::uint32_t i : code_->states) {
    path_->state_bounds[i] = stepper.rough_bounds(i);
    if (std::isinf(path_->state_bounds[i].low)) return {-infinity, infinity};
  }
  const auto [earlier, later] = std::minmax(stepper.last_step().start_time, stepper.last_step().end_time);
  return enclose_given_states({earlier, later}).range;
}

bool GuardAlongStep::can_split(double from, double to) const {
  const double of_time = code_->reads_time ? 4 * path_->step->time_noise(0) / std::abs(path_->step->length()) : 0;
  return to - from > std::max({1e-15 * to, 1e-18, of_time});
}

double GuardAlongStep::noise(double u) {
  load_states(u);
  return noise(path_->step->time_seen_at(u), path_->state.data(), u);
}

double GuardAlongStep::noise(double t, const double* state, std::optional<double> u) {
  if (code_->opaque) return 64 * epsilon * std::abs(at(t, state));
  const Interpolant* const step = path_->step;
  for (const std::uint32_t i : code_->states)
    path_->state_errors[i] = u ? step->noise(i, *u) : epsilon * std::abs(state[i]);
  const double time_error = u ? step->time_noise(*u) : epsilon * std::abs(t);
  if (!balls_) balls_.emplace(code_->kernel.program(), parameters_);
  balls_->evaluate({&t, state, path_->branches.data()}, {&time_error, path_->state_errors.data()});
  const double width = 2 * balls_->result().radius;
  return std::isfinite(width) ? width : 0;
}

ChebyshevProxy::ChebyshevProxy(GuardAlongStep& curve, double first, double last) : from(first), to(last) {
  GuardAlongStep::Samples fractions{};
  for (std::size_t k = 0; k < size; ++k) fractions[k] = theta(k);
  values = curve.at(fractions);
  interpolate(values);
}

bool ChebyshevProxy::monotone() const {
  // The slope of the Chebyshev polynomial of degree j is at most j^2.
  double others = size * size * error();
  for (std::size_t j = 2; j < size; ++j) others += static_cast<double>(j * j) * std::abs(coefficients[j]);
  return std::abs(coefficients[1]) >= others;
}

bool ChebyshevProxy::may_hide_cusp(GuardAlongStep& curve, double slack) const {
  const double excess = error() - 1e-10 * variation() - slack - negligible;
  return excess > 0 && excess > 4 * curve.noise(to);
}

}  // namespace simrun::ode
