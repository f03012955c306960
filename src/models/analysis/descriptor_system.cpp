#include "models/analysis/descriptor_system.hpp"

#include <algorithm>

#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "ode/constraints/structural_analysis.hpp"

namespace simrun::models {
namespace {

/// Whether each state's own derivative is one of the equations.
std::vector<bool> has_own_row(const System& system, const ImplicitEquations& implicit) {
  std::vector<bool> has_row(system.states.size(), true);
  if (implicit.constraints.empty() && implicit.unknowns.empty()) return has_row;
  const FirstOrderForm form = analyze_structure(system, implicit);
  for (const auto* states : {&implicit.unknowns, &implicit.without_derivative}) {
    for (const std::uint32_t i : *states) has_row[i] = form.roles[i] == FirstOrderForm::Role::explicit_state;
  }
  return has_row;
}

}  // namespace

void DescriptorSystem::add_row(std::string name, Expr rate, Expr store) {
  row_names.push_back(std::move(name));
  rates_.push_back(rate);
  stores_.push_back(store);
}

DescriptorSystem::DescriptorSystem(const System& system, const ImplicitEquations& implicit, Expr time, Exprs outputs,
                                   Expr input)
    : outputs_(std::move(outputs)), cache_(*system.graph) {
  Graph& graph = *system.graph;
  const Expr zero = graph.constant(0);
  const std::vector<bool> has_row = has_own_row(system, implicit);
  std::vector<std::pair<std::size_t, std::size_t>> still;  // row and state
  for (std::size_t i = 0; i < system.states.size(); ++i) {
    const System::State& state = system.states[i];
    const Expr x = system.state(i);
    variable_names.push_back(state.name);
    is_nonnegative.push_back(state.nonnegative);
    initial_.push_back(state.initial);
    if (!has_row[i]) continue;
    if (state.derivative.is(0)) still.emplace_back(rates_.size(), i);
    const Expr rests = state.nonnegative ? both(x <= 0, state.derivative < 0) : zero;
    add_row("the derivative of " + state.name, select(rests, -x, state.derivative), x);
  }
  for (const NamedExpr& constraint : implicit.constraints) add_row(constraint.name, constraint.expr, zero);

  Replacements operators;
  for (std::size_t k = 0; k < implicit.operators.size(); ++k) {
    const auto variable = static_cast<std::uint32_t>(size());
    const Expr y = graph.variable(state_buffer, variable);
    const Expr subject = replaced(implicit.operators[k].subject, operators);
    const std::optional<double> lag = implicit.operators[k].lag;
    operators[graph.variable(output_buffer, k).id()] = y;
    variable_names.emplace_back(lag ? "a delayed value" : "a rate");
    is_nonnegative.push_back(false);
    initial_.push_back(lag ? substitute(tape_of(subject), {std::span(&time, 1), initial_}).front() : zero);
    if (lag) delays.push_back({static_cast<std::uint32_t>(rates_.size()), variable, *lag});
    add_row(lag ? "a delay" : "a der()", lag ? subject - y : y, lag ? *lag * y : subject);
  }

  if (input) operators[input.id()] = input + graph.variable(state_buffer, size());
  for (Exprs* roots : {&rates_, &stores_, &outputs_})
    *roots = replaced(replaced(with_constant_history(system, *roots), operators), {{system.time().id(), time}});
  for (const auto& [row, i] : still) {
    rates_[row] = initial_[i] - system.state(i);
    stores_[row] = zero;
  }
}

DescriptorSystem::JacobianCode DescriptorSystem::differentiate(std::span<const Expr> rows) {
  MatrixEntries pattern;
  Exprs partials;
  for (std::uint32_t row = 0; row < rows.size(); ++row) {
    for (const auto& [column, partial] : gradient(rows[row], state_buffer)) {
      pattern.push_back({row, column, 0});
      partials.push_back(partial);
    }
  }
  return {std::move(pattern), Kernel(in_order(partials), Backend::interpreter)};
}

DescriptorEvaluator::DescriptorEvaluator(const DescriptorSystem& of, std::span<const double> values)
    : system(of),
      parameters(values),
      rate_code_(jacobian_of(of.rates_)),
      store_code_(jacobian_of(of.stores_)),
      rates_(kernel_of(of.rates_), values),
      stores_(kernel_of(of.stores_), values),
      rate_slopes_(rate_code_.values, values),
      store_stages_(store_code_.values, values),
      bounds_(rates_.program(), values) {}

const Kernel& DescriptorEvaluator::kernel_of(const Exprs& roots) const {
  return system.cache_.get({&roots, 0}, [&] { return Kernel(in_order(roots), Backend::interpreter); });
}

const DescriptorSystem::JacobianCode& DescriptorEvaluator::jacobian_of(std::span<const Expr> rows) const {
  return system.cache_.get({rows.data(), 1}, [&] { return DescriptorSystem::differentiate(rows); });
}

RealVector DescriptorEvaluator::evaluate(Evaluator& code, RealVector v) {
  v.push_back(0);
  RealVector values(code.program().stores.size());
  code(nullptr, v.data(), nullptr, values.data());
  return values;
}

RealVector DescriptorEvaluator::initial() const {
  return evaluate_run_constants(kernel_of(system.initial_), parameters);
}

RealVector DescriptorEvaluator::outputs(const RealVector& v) const {
  Evaluator code(kernel_of(system.outputs_), parameters);
  return evaluate(code, v);
}

std::vector<Ball> DescriptorEvaluator::rate_bounds(const RealVector& v, const RealVector& radii) {
  RealVector point = v;
  RealVector reach = radii;
  point.push_back(0);
  reach.push_back(0);
  bounds_.evaluate({nullptr, point.data()}, {nullptr, reach.data()});
  std::vector<Ball> balls(v.size());
  for (std::size_t i = 0; i < balls.size(); ++i) balls[i] = bounds_.result(i);
  return balls;
}

MatrixEntries DescriptorEvaluator::jacobian(const DescriptorSystem::JacobianCode& code, Evaluator& partials,
                                            const RealVector& v) {
  MatrixEntries entries = code.pattern;
  const RealVector values = evaluate(partials, v);
  for (std::size_t k = 0; k < entries.size(); ++k) entries[k].value = values[k];
  return entries;
}

MatrixEntries DescriptorEvaluator::output_jacobian(std::size_t output, const RealVector& v) const {
  const DescriptorSystem::JacobianCode& code = jacobian_of({&system.outputs_[output], 1});
  Evaluator partials(code.values, parameters);
  return jacobian(code, partials, v);
}

/// The variables' rates are in the time buffer, and the parameters' in the mode buffer.
DescriptorEvaluator::Tangent DescriptorEvaluator::tangent(const RealVector& v, const RealVector& of_variables,
                                                          const RealVector& of_parameters) const {
  const Kernel& kernel = system.cache_.get({&system, 2}, [&] {
    Graph& graph = system.cache_.graph();
    Exprs start = system.initial_;
    start.push_back(graph.constant(0));
    const Exprs at_start = substitute(graph.tape(system.stores_), {std::span<const Expr>(), start});
    Exprs roots = system.rates_;
    for (std::size_t i = 0; i < at_start.size(); ++i) roots.push_back(at_start[i] - system.stores_[i]);
    roots.insert(roots.end(), system.outputs_.begin(), system.outputs_.end());
    const auto rate_of = [&](Expr leaf) {
      if (leaf.is_run_constant()) return graph.variable(mode_buffer, leaf.node().tag);
      const std::uint32_t i = leaf.node().address().index;
      return i < system.size() ? graph.variable(time_buffer, i) : graph.constant(0);
    };
    return Kernel(in_order(push_forward(roots, rate_of)), Backend::interpreter);
  });
  RealVector point = v;
  point.push_back(0);
  RealVector all(kernel.program().stores.size());
  Evaluator(kernel, parameters)(of_variables.data(), point.data(), of_parameters.data(), all.data());
  const auto spent = all.begin() + std::ssize(v);
  const auto outputs = spent + std::ssize(v);
  return {{all.begin(), spent}, {spent, outputs}, {outputs, all.end()}};
}

}  // namespace simrun::models
