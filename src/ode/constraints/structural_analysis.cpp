#include "ode/constraints/structural_analysis.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "expr/eval/program.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "ode/constraints/matching.hpp"

namespace simrun::ode {
namespace {

class StructureAnalyzer {
  using Role = FirstOrderForm::Role;

 public:
  StructureAnalyzer(const System& system, const ImplicitEquations& implicit)
      : system_(system), graph_(*system.graph), count_(system.states.size()), is_differentiated_(count_) {
    form_.roles.assign(count_, Role::explicit_state);
    for (const std::uint32_t i : implicit.without_derivative) form_.roles[i] = Role::implicit_state;
    for (const std::uint32_t i : implicit.unknowns) form_.roles[i] = Role::algebraic;
    for (std::size_t i = 0; i < count_; ++i) unknown_rates_.push_back(graph_.variable(output_buffer, i));
    expand_operators(implicit);
  }

  FirstOrderForm analyze() {
    const std::vector<bool> is_optional = hold_discrete_states();
    Incidence incidence = incidence_of_equations();
    Incidence required = incidence;
    for (std::vector<std::uint32_t>& row : required)
      std::erase_if(row, [&](std::uint32_t i) { return is_optional[i]; });
    Matching matching(incidence.size(), count_);
    for (std::size_t k = 0; k < explicit_states_.size(); ++k) {
      const auto row = static_cast<std::uint32_t>(form_.equations.size() + k);
      matching.column_of[row] = explicit_states_[k];
      matching.row_of[explicit_states_[k]] = row;
    }
    matching.maximize(required);
    matching.maximize(incidence);
    for (std::uint32_t i = 0; i < count_; ++i) {
      if (is_optional[i] && matching.row_of[i] == Matching::none) {
        form_.roles[i] = Role::explicit_state;
        matching.row_of[i] = static_cast<std::uint32_t>(incidence.size());
        matching.column_of.push_back(i);
        incidence.push_back({i});
      }
    }
    refuse_mismatch(matching.overdetermined(incidence), matching.underdetermined(incidence), matching);
    insert_known_rates();
    return std::move(form_);
  }

 private:
  /// A derivative that is written with `der` is one more equation.
  void expand_operators(const ImplicitEquations& implicit) {
    const Expr one = graph_.constant(1);
    Replacements expanded;
    for (std::size_t k = 0; k < implicit.operators.size(); ++k) {
      const Expr subject = replaced(implicit.operators[k].subject, expanded);
      expanded[graph_.variable(output_buffer, k).id()] =
          implicit.operators[k].lag ? system_.time()
                                    : rates_of({&subject, 1}, {std::span(&one, 1), unknown_rates_}).front();
    }
    for (const NamedExpr& constraint : implicit.constraints)
      form_.equations.push_back({constraint.name, replaced(constraint.expr, expanded)});
    for (std::size_t i = 0; i < count_; ++i) {
      const Expr rate = form_.rates.emplace_back(replaced(system_.states[i].derivative, expanded));
      if (variables_read(tape_of(rate), output_buffer).empty()) continue;
      form_.roles[i] = Role::implicit_state;
      form_.equations.push_back({"the derivative of " + system_.states[i].name, unknown_rates_[i] - rate});
    }
    for (const NamedExpr& equation : form_.equations) {
      for (const std::uint32_t i : variables_read(tape_of(equation.expr), output_buffer)) is_differentiated_[i] = true;
    }
  }

  /// A state that has no derivative and that events set is still between them. Returns those whose `der` is used, which
  /// are still only if no equation is left over for them.
  std::vector<bool> hold_discrete_states() {
    std::vector<bool> is_optional(count_);
    const auto hold = [&](const Reset& reset) {
      for (const std::uint32_t i : reset.states) {
        if (form_.roles[i] != Role::implicit_state) continue;
        is_optional[i] = is_differentiated_[i];
        if (!is_differentiated_[i]) form_.roles[i] = Role::explicit_state;
      }
    };
    for (const Event& event : system_.events) {
      std::ranges::for_each(event.resets, hold);
      std::ranges::for_each(event.on_zeno, hold);
    }
    return is_optional;
  }

  /// A state and its derivative are one column. The explicit derivatives are the last rows.
  Incidence incidence_of_equations() {
    Incidence incidence;
    for (const NamedExpr& equation : form_.equations) {
      std::vector<std::uint32_t>& row = incidence.emplace_back();
      for (const auto& partial : partial_derivatives(equation.expr))
        row.push_back(partial.first.node().address().index);
    }
    for (std::uint32_t i = 0; i < count_; ++i) {
      if (form_.roles[i] != Role::explicit_state) continue;
      explicit_states_.push_back(i);
      incidence.emplace_back(variables_read(tape_of(form_.rates[i]), state_buffer)).push_back(i);
    }
    return incidence;
  }

  std::vector<std::string> equations_in(const Submatrix& part) const {
    std::vector<std::string> names;
    for (const std::uint32_t row : part.rows) {
      if (row < form_.equations.size()) names.push_back(form_.equations[row].name);
    }
    return names;
  }

  std::vector<std::string> variables_in(const Submatrix& part, bool with_explicit) const {
    std::vector<std::string> names;
    for (const std::uint32_t i : part.columns) {
      if (with_explicit || form_.roles[i] != Role::explicit_state) names.push_back(quote(system_.states[i].name));
    }
    return names;
  }

  std::string describe_lack(Submatrix under, const Matching& matching) const {
    std::ranges::stable_partition(under.columns, [&](std::uint32_t i) { return matching.row_of[i] == Matching::none; });
    const std::vector<std::string> equations = equations_in(under);
    const std::size_t missing = under.columns.size() - under.rows.size();
    const std::string names = listed(variables_in(under, false));
    return fmt::format("there are too few constraints: {}; add {} more, or give a state its derivative",
                       equations.empty() ? "nothing settles " + names
                                         : fmt::format("{} cannot be settled by {} alone", names, listed(equations)),
                       missing);
  }

  std::string describe_excess(const Submatrix& over) const {
    const std::vector<std::string> names = variables_in(over, true);
    const std::vector<std::string> equations = equations_in(over);
    return fmt::format("there are too many constraints: {} {} {}; remove {}, or add an unknown", listed(equations),
                       equations.size() == 1 ? "has" : "have",
                       names.empty() ? "no unknown to settle" : "only " + listed(names) + " to settle",
                       over.rows.size() - over.columns.size());
  }

  void refuse_mismatch(const Submatrix& over, const Submatrix& under, const Matching& matching) const {
    std::string message = under.columns.empty() ? "" : describe_lack(under, matching);
    if (!over.rows.empty()) message += (message.empty() ? "" : ". Elsewhere ") + describe_excess(over);
    if (!message.empty()) throw TextError(message, 0);
  }

  void insert_known_rates() {
    Replacements known;
    for (std::size_t i = 0; i < count_; ++i) {
      if (form_.roles[i] == Role::algebraic && is_differentiated_[i]) form_.roles[i] = Role::implicit_state;
      if (form_.roles[i] == Role::implicit_state) form_.rates[i] = unknown_rates_[i];
      if (form_.roles[i] == Role::explicit_state) known[unknown_rates_[i].id()] = form_.rates[i];
    }
    for (NamedExpr& equation : form_.equations) equation.expr = replaced(equation.expr, known);
  }

  const System& system_;
  Graph& graph_;
  std::size_t count_;
  FirstOrderForm form_;
  Exprs unknown_rates_;
  std::vector<bool> is_differentiated_;
  std::vector<std::uint32_t> explicit_states_;
};

}  // namespace

std::vector<std::pair<Expr, Expr>> partial_derivatives(Expr residual) {
  std::vector<std::pair<Expr, Expr>> partials;
  for (const std::uint32_t buffer : {state_buffer, output_buffer}) {
    for (const auto& [index, partial] : gradient(residual, buffer)) {
      if (!partial.is_run_constant() || holds(differs(partial, 0)))
        partials.emplace_back(residual.graph().variable(buffer, index), partial);
    }
  }
  return partials;
}

FirstOrderForm analyze_structure(const System& system, const ImplicitEquations& implicit) {
  return StructureAnalyzer(system, implicit).analyze();
}

}  // namespace simrun::ode
