#include "ode/loops/loop_rhs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/constants.hpp"
#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "ode/loops/loop_jacobian.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {
namespace {

using LoopArrays = std::array<double*, first_free_array>;

const std::deque<CompiledLoop>& compiled_once(const LoopSystem& system, const std::vector<Loop>& loops) {
  return system.cache.get({&loops, 0}, [&] { return compile_loops(loops); });
}

std::vector<double> values_in_run(const LoopSystem& system, const Exprs& sources, std::span<const double> parameters) {
  if (sources.empty()) return {};
  // The numbers of a file are parameters in a row.
  const auto find_row = [&]() -> std::optional<std::size_t> {
    const auto lock = sources.front().graph().lock();
    const std::size_t first = sources.front().node().tag;
    for (std::size_t k = 0; k < sources.size(); ++k) {
      if (sources[k].op() != Op::parameter || sources[k].node().tag != first + k) return std::nullopt;
    }
    return first;
  };
  if (const std::optional<std::size_t> first = system.cache.get({&sources, 0}, find_row)) {
    const std::span<const double> row = parameters.subspan(*first, sources.size());
    return {row.begin(), row.end()};
  }
  const auto compile = [&] {
    const auto lock = sources.front().graph().lock();
    return Kernel(in_order(sources), Backend::interpreter);
  };
  return evaluate_run_constants(system.cache.get({&sources, 0}, compile), parameters);
}

}  // namespace

LoopRhs::LoopRhs(const LoopSystem& system, std::span<const double> parameters)
    : system_(system),
      parameters_(system.graph->parameters().size()),
      tables_(system.table_size),
      sums_(system.sum_size),
      sum_runner_(compiled_once(system, system.sums), false),
      event_sum_runner_(compiled_once(system, system.event_sums), false),
      signal_values_(2 * system.signals.size()) {
  const std::vector<double> constants = values_in_run(system, system.constant_sources, parameters);
  for (const LoopSystem::List& list : system.lists)
    std::ranges::copy(values_in_run(system, list.values, parameters), tables_.data() + list.start);
  const auto lock = system.graph->lock();
  for (std::size_t k = 0; k < constants.size(); ++k) parameters_[system.constants[k].node().tag] = constants[k];
  for (const LoopSystem::Array& array : system.arrays)
    array_ends_.push_back(array.start + static_cast<std::size_t>(point_count(array.counts)));
  step_slot_ = system.step.node().tag;
  for (const LoopSystem::Signal& signal : system.signals) signal_slots_.push_back(signal.value.node().tag);
  for (const LoopSystem::Signal& signal : system.signals) signal_slots_.push_back(signal.rate.node().tag);
}

void LoopRhs::use_signals(Evaluator& signals, const double* branches) {
  signals_ = &signals;
  branches_ = branches;
}

std::vector<double> LoopRhs::initial_state() {
  std::vector<double> state(size());
  const LoopArrays buffers{nullptr, nullptr, tables_.data(), nullptr, state.data()};
  LoopRunner(compiled_once(system_, system_.tables), false)(buffers, parameters_);
  LoopRunner(compiled_once(system_, system_.initial), true)(buffers, parameters_);
  return state;
}

void LoopRhs::prepare(double t, const double* state, std::span<double*> buffers) {
  if (before_evaluation) before_evaluation(t);
  if (signals_ != nullptr && !signal_slots_.empty()) (*signals_)(&t, nullptr, branches_, signal_values_.data());
  for (std::size_t k = 0; k < signal_slots_.size(); ++k) parameters_[signal_slots_[k]] = signal_values_[k];
  buffers[state_array] = const_cast<double*>(state);  // no loop writes it
  buffers[table_array] = tables_.data();
  buffers[sum_array] = sums_.data();
  std::fill_n(sums_.data(), sums_.size() - system_.event_sum_size, 0);
  sum_runner_(buffers, parameters_);
}

double LoopRhs::run(LoopRunner& loops, double t, const double* state, std::span<double*> buffers) {
  prepare(t, state, buffers);
  return loops(buffers, parameters_);
}

void LoopRhs::evaluate_nonlocal_inputs(double t, const double* state) {
  LoopArrays buffers{};
  prepare(t, state, buffers);
  std::ranges::fill(std::span(sums_).last(system_.event_sum_size), 0);
  event_sum_runner_(buffers, parameters_);
}

void LoopRhs::evaluate(LoopRunner& loops, double t, const double* state, double* results) {
  LoopArrays buffers{};
  buffers[result_array] = results;
  run(loops, t, state, buffers);
}

LoopRunner LoopRhs::runner_for(const std::vector<Loop>& loops) const { return {compiled_once(system_, loops), true}; }

void LoopRhs::derivative(double t, const double* state, double* out) {
  if (!derivative_runner_) derivative_runner_.emplace(compiled_once(system_, system_.derivatives), true);
  evaluate(*derivative_runner_, t, state, out);
}

const LoopJacobian& LoopRhs::sparse_jacobian() const {
  return system_.cache.get({&system_.derivatives, 1}, [&] { return LoopJacobian(system_); });
}

SparsePattern full_pattern(std::size_t size) {
  SparsePattern full;
  for (std::size_t row = 0; row < size; ++row) {
    for (std::uint32_t column = 0; column < size; ++column) full.columns.push_back(column);
    full.row_starts.push_back(static_cast<std::uint32_t>(full.columns.size()));
  }
  return full;
}

SparsePattern LoopRhs::pattern() { return is_dense() ? full_pattern(size()) : sparse_jacobian().pattern; }

void LoopRhs::jacobian(double t, const double* state, double* entries) {
  if (is_dense()) return dense_jacobian(t, state, entries);
  const LoopJacobian& code = sparse_jacobian();
  if (!jacobian_runner_) jacobian_runner_.emplace(code.loops, true);
  partials_.resize(code.entry_of_partial.size());
  LoopArrays buffers{};
  buffers[result_array] = partials_.data();
  run(*jacobian_runner_, t, state, buffers);
  std::fill_n(entries, code.pattern.columns.size() + size(), 0);
  for (std::size_t k = 0; k < partials_.size(); ++k) entries[code.entry_of_partial[k]] += partials_[k];
}

/// The derivatives by time are left at 0: the one method that reads them is not given sums.
void LoopRhs::dense_jacobian(double t, const double* state, double* entries) {
  const std::size_t n = size();
  std::vector<double> moved(state, state + n);
  std::vector<double> rates(2 * n);
  derivative(t, state, rates.data());
  for (std::size_t column = 0; const std::size_t end : array_ends_) {
    double scale = 0;
    for (std::size_t i = column; i < end; ++i) scale = std::max(scale, std::abs(state[i]));
    for (; column < end; ++column) {
      moved[column] += 1e-8 * (std::abs(state[column]) + (scale > 0 ? 1e-2 * scale : 1));
      derivative(t, moved.data(), rates.data() + n);
      for (std::size_t row = 0; row < n; ++row) {
        const double entry = (rates[n + row] - rates[row]) / (moved[column] - state[column]);
        entries[row * n + column] = std::isfinite(entry) ? entry : 0;
      }
      moved[column] = state[column];
    }
  }
  std::fill_n(entries + n * n, n, 0);
}

std::string LoopRhs::describe_worst_state(double t, const double* state, double step) {
  std::vector<double> rates(size());
  derivative(t, state, rates.data());
  const auto badness = [](double rate) { return std::isnan(rate) ? infinity : std::abs(rate); };
  auto worst = static_cast<std::size_t>(std::ranges::max_element(rates, {}, badness) - rates.begin());
  std::vector<double> ahead(size());
  std::vector<double> rates_ahead(size());
  const double reach = std::copysign(std::max(4 * std::abs(step), 1e-9 * std::abs(t)), step);
  for (std::size_t i = 0; i < size(); ++i) ahead[i] = state[i] + reach * rates[i];
  if (all_finite(ahead.data(), size())) derivative(t + reach, ahead.data(), rates_ahead.data());
  const auto first_nan = std::ranges::find_if(rates_ahead, [](double rate) { return std::isnan(rate); });
  if (first_nan != rates_ahead.end()) worst = static_cast<std::size_t>(first_nan - rates_ahead.begin());
  return fmt::format("{} = {} and its derivative is {}", system_.name_of(worst), rounded_text(state[worst]),
                     std::isnan(rates[worst]) ? "not a number" : rounded_text(rates[worst]));
}

void step_or_fail(Stepper& method, LoopRhs& rhs, double limit) {
  const double t = method.last_step().end_time;
  try {
    method.step(limit);
  } catch (const StepFailure& failure) {
    const std::string where = fmt::format("t = {}, where {}", rounded_text(t, 10),
                                          rhs.describe_worst_state(t, method.last_step().end, failure.step));
    switch (failure.cause) {
      case StepFailure::Cause::no_convergence:
        fail_run("the implicit step does not converge at " + where + "; try a shorter step");
      case StepFailure::Cause::vanishing_step:
        fail_run("the step has shrunk to nothing at " + where + "; the solution probably blows up there");
      default:
        fail_run("the solution is not a finite number just after " + where +
                 "; either it blows up, or the step is too long for the method");
    }
  }
}

}  // namespace simrun::ode
