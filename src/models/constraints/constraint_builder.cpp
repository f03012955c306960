#include "models/constraints/constraint_builder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "models/analysis/analysis_model.hpp"
#include "models/analysis/steady_start.hpp"
#include "ode/constraints/index_reduction.hpp"

namespace simrun::models {

ConstraintBuilder::ConstraintBuilder(BuildContext& reader, ConfigNode scenario, GraphModelBuilder& model)
    : reader_(reader), scenario_(std::move(scenario)), model_(model), delay_in_time_(model.scope.on_delay) {
  if (delay_in_time_) model.scope.on_delay = [this](Expr subject, double lag) { return delayed(subject, lag); };
  model.scope.function_names.emplace_back("der");
  model.scope.on_call = [this](const std::string& name, std::span<const TypedExpr> x) -> std::optional<TypedExpr> {
    if (name != "der") return std::nullopt;
    if (x.size() != 1) throw TextError(fmt::format("der takes 1 argument, as in der(x), not {}", x.size()), 0);
    const std::optional<Dimension>& dimension = x[0].dimension;
    return TypedExpr{der(x[0].expr), dimension ? std::optional(*dimension * dimensions::frequency) : std::nullopt,
                     x[0].has_units};
  };
}

bool ConstraintBuilder::reads_derivative(Expr subject) const {
  return std::ranges::any_of(variables_read(tape_of(subject), output_buffer),
                             [&](std::uint32_t k) { return !implicit_.operators[k].lag; });
}

Expr ConstraintBuilder::der(Expr subject) {
  const System& system = model_.system;
  if (is_lowered_) {
    const Expr one = literal(1, subject);
    Exprs rates;
    for (const System::State& state : system.states) rates.push_back(state.derivative);
    const Exprs resolved = system.constraints ? system.constraints->resolved({&subject, 1}) : Exprs{subject};
    return rates_of(resolved, {std::span(&one, 1), rates}).front();
  }
  if (reads_derivative(subject))
    throw TextError("der cannot be taken of der; name the first derivative as a state, as in \"der(x) = v\"", 0);
  return implicit_.add_operator({subject});
}

/// An analysis needs the delay itself, even that of a parameter.
Expr ConstraintBuilder::delayed(Expr subject, double lag) {
  if (model_.system.constraints) subject = model_.system.constraints->resolved({&subject, 1}).front();
  if (reads_derivative(subject))
    throw TextError("der cannot be delayed; write der(delay(x, T)), or delay an unknown that equals it", 0);
  if (!scenario_["analysis"].given()) return delay_in_time_(subject, lag);
  return lag == 0 ? subject : implicit_.add_operator({subject, lag});
}

void ConstraintBuilder::check_method() const {
  const std::vector<std::string> able{"auto", "rodas5p", "radau5", "bdf"};
  const std::string& method = scenario_["integrator"].form().name;
  if (std::ranges::any_of(model_.system.states, [](const System::State& state) { return bool(state.noise); }))
    scenario_["model"]["noise"].fail("does not go with constraints; " + listed(able) + " can hold those, but no noise");
  if (std::ranges::count(able, method) == 0)
    scenario_["integrator"].fail(method + " cannot hold constraints; choose " + listed(able, "or"));
}

void ConstraintBuilder::lower() {
  System& system = model_.system;
  for (const std::uint32_t i : implicit_.unknowns) {
    if (system.states[i].nonnegative)
      scenario_["model"]["nonnegative"].fail(quote(system.states[i].name) +
                                             " is an unknown, which only its "
                                             "constraints settle; use max() in them");
  }
  if (starts_steady_) system.steady_start = make_steady_start(system, implicit_, model_.start_time);
  system.constraints = std::make_shared<const Constraints>(has_constraints() || !implicit_.operators.empty()
                                                               ? reduce_to_ode(system, implicit_, model_.start_time)
                                                               : Constraints{});
  if (has_constraints() || !system.constraints->stages.empty()) check_method();
}

std::unique_ptr<Model> ConstraintBuilder::build() {
  try {
    if (scenario_["analysis"].given()) return read_analysis(reader_, scenario_, model_, implicit_);
    const bool is_plain = !has_constraints() && implicit_.operators.empty() && !starts_steady_;
    if (!is_plain) {
      reader_.diagnostics.throw_if_any();
      lower();
    }
  } catch (const TextError& error) {
    scenario_["model"]["constraints"].fail(error.what());
  }
  is_lowered_ = true;
  return model_.build();
}

}  // namespace simrun::models
