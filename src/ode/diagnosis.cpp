#include "ode/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "expr/graph/domain_check.hpp"

namespace simrun::ode {
namespace {

class FailureDiagnoser {
 public:
  FailureDiagnoser(const System& system, std::span<const double> parameters, const ExprContext& view)
      : system_(system), parameters_(parameters), view_(view) {}

  std::vector<double> evaluate(const Exprs& expressions, double t, const double* state) const {
    std::vector<double> values(expressions.size());
    const Kernel kernel(in_order(view_.values(expressions)), Backend::interpreter);
    Evaluator(kernel, parameters_)(&t, state, nullptr, values.data());
    return values;
  }

  std::vector<double> rates(double t, const double* state) const {
    Exprs derivatives;
    for (const System::State& each : system_.states) derivatives.push_back(each.derivative);
    return evaluate(derivatives, t, state);
  }

  std::string where(Expr expression, double t, const double* state) const {
    std::vector<std::string> values;
    for (const std::uint32_t i : variables_read(tape_of(expression), state_buffer))
      values.push_back(system_.states[i].name + " = " + rounded_text(state[i]));
    return "at " + system_.time_name + " = " + rounded_text(t, 10) +
           (values.empty() ? "" : ", where " + listed(values));
  }

  /// The first table or index inside `subject` whose argument is out of range, or nothing.
  std::string broken_rule(Expr subject, double t, const double* state) const {
    const std::vector<DomainCheck> checks = domain_checks({&subject, 1});
    Exprs expressions;
    for (const DomainCheck& check : checks) expressions.insert(expressions.end(), {check.fails, check.argument});
    const std::vector<double> values = evaluate(expressions, t, state);
    for (std::size_t k = 0; k < checks.size(); ++k) {
      if (values[2 * k] == 0 || std::isnan(values[2 * k + 1])) continue;
      return fmt::format("{}, but is {} {}", checks[k].rule, rounded_text(values[2 * k + 1], 12),
                         where(checks[k].argument, t, state));
    }
    return "";
  }

  std::string bad_value(const NamedExpr& subject, double t, const double* state) const {
    if (std::string broken = broken_rule(subject.expr, t, state); !broken.empty()) return broken;
    const Exprs inside = tape_of(subject.expr).originals;
    std::vector<NamedExpr> parts;
    for (const NamedExpr& definition : system_.definitions) {
      if (definition.name != subject.name && std::ranges::binary_search(inside, definition.expr.id(), {}, &Expr::id))
        parts.push_back(definition);
    }
    std::ranges::stable_sort(parts, {}, [](const NamedExpr& part) { return part.expr.id(); });
    parts.push_back(subject);
    Exprs expressions;
    for (const NamedExpr& part : parts) expressions.push_back(part.expr);
    const std::vector<double> values = evaluate(expressions, t, state);
    std::size_t first = 0;
    while (first + 1 < parts.size() && std::isfinite(values[first])) ++first;
    const std::string cause =
        first + 1 < parts.size() ? fmt::format(" (because {} is {})", parts[first].name, word_for(values[first])) : "";
    return fmt::format("{} is {}{} {}", subject.name, word_for(values.back()), cause, where(subject.expr, t, state));
  }

  /// The first equation with no finite value at this state, or a little way along its tangent.
  std::string bad_equation(const StateView& at, double step) const {
    const std::vector<double> rate = rates(at.time, at.state);
    std::vector<double> ahead(rate.size());
    for (const double reach : {0.0, 0.5, 1.0, 1e1, 1e2, 1e4, 1e6}) {
      for (std::size_t i = 0; i < ahead.size(); ++i)
        ahead[i] = reach == 0 ? at.state[i] : at.state[i] + reach * step * rate[i];
      if (!all_finite(ahead.data(), ahead.size())) break;
      const double t = at.time + reach * step;
      const std::vector<double> values = rates(t, ahead.data());
      for (std::size_t i = 0; i < values.size(); ++i) {
        const bool counts =
            reach <= 1 ? !std::isfinite(values[i]) : std::isnan(values[i]) && std::abs(step) < 1e-9 * std::abs(at.time);
        if (counts)
          return bad_value({"the derivative of " + system_.states[i].name, system_.states[i].derivative}, t,
                           ahead.data());
      }
    }
    return "";
  }

  /// The state that changes fastest for its size, with its value and rate.
  std::string fastest_state(const StateView& at, bool by_size) const {
    const std::vector<double> rate = rates(at.time, at.state);
    const auto urgency = [&](std::size_t i) {
      return std::abs(rate[i]) / (by_size ? 1 : std::abs(at.state[i]) + 1e-6);
    };
    std::size_t worst = 0;
    for (std::size_t i = 1; i < rate.size(); ++i) worst = urgency(i) > urgency(worst) ? i : worst;
    if (rate.empty()) return "the time is too large";
    return fmt::format("{} = {} and its derivative is {}", system_.states[worst].name, rounded_text(at.state[worst]),
                       rounded_text(rate[worst]));
  }

 private:
  static std::string word_for(double value) {
    if (std::isfinite(value)) return rounded_text(value);
    return std::isinf(value) ? "infinite" : "not a number";
  }

  const System& system_;
  std::span<const double> parameters_;
  const ExprContext& view_;
};

}  // namespace

std::string explain(const StepFailure& failure, const System& system, std::span<const double> parameters,
                    const StateView& at) {
  const auto lock = system.graph->lock();
  const FailureDiagnoser examiner(system, parameters, *at.view);
  const std::string time = rounded_text(at.time, 10);
  const bool overflows =
      std::any_of(at.state, at.state + system.states.size(), [](double x) { return std::abs(x) > 1e100; });
  if (const std::string equation = examiner.bad_equation(at, failure.step); !equation.empty() && !overflows)
    return equation;
  switch (failure.cause) {
    case StepFailure::Cause::no_convergence:
      return fmt::format("the implicit step from t = {} does not converge, where {}; try a shorter step", time,
                         examiner.fastest_state(at, false));
    case StepFailure::Cause::vanishing_step:
      return fmt::format(
          "the step has shrunk to nothing at t = {}, where {}; the solution probably blows up or meets a singularity "
          "there. If it only changes very fast, count time from nearer that point",
          time, examiner.fastest_state(at, false));
    default:
      return fmt::format(
          "the solution {} just after t = {}, where {}; either it blows up, or the step is too long for the method",
          overflows ? "overflows" : "is not a finite number", time, examiner.fastest_state(at, true));
  }
}

std::string explain_value(const NamedExpr& subject, const System& system, std::span<const double> parameters,
                          const StateView& at) {
  const auto lock = system.graph->lock();
  return FailureDiagnoser(system, parameters, *at.view).bad_value(subject, at.time, at.state);
}

}  // namespace simrun::ode
