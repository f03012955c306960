#include "ode/constraints/index_reduction.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "expr/eval/program.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "ode/constraints/block_solution.hpp"
#include "ode/constraints/invariant_stages.hpp"
#include "ode/constraints/matching.hpp"
#include "ode/constraints/structural_analysis.hpp"
#include "ode/constraints/symbolic_elimination.hpp"

namespace simrun::ode {
namespace {

/// An equation that needs differentiating more often than this is taken to repeat others.
constexpr std::size_t max_differentiations = 8;

bool may_have_no_value(Expr value) {
  return std::ranges::any_of(tape_of(value).nodes, [](const Node& node) {
    return !node.is_run_constant && (node.op == Op::sqrt || node.op == Op::log || node.op == Op::log10 ||
                                     node.op == Op::pow || node.op == Op::asin || node.op == Op::acos);
  });
}

/// der(E) is finite only if E is continuous, so where a switch in E jumps, a state in it must jump too. Such an E
/// becomes an unknown, whose value is then kept as any other is.
void name_jumping_subjects(System& system, ImplicitEquations& implicit, Expr start_time) {
  constexpr std::array jumps{Op::less, Op::less_equal, Op::equal, Op::not_equal,
                             Op::sign, Op::floor,      Op::mod,   Op::search};
  const auto is_jump = [&](const Node& node) {
    return !node.is_run_constant && std::ranges::count(jumps, node.op) > 0;
  };
  Exprs initial;
  for (const System::State& state : system.states) initial.push_back(state.initial);
  Replacements named;
  for (ImplicitEquations::Operator& each : implicit.operators) {
    const Tape tape = tape_of(each.subject);
    if (each.lag || std::ranges::none_of(tape.nodes, is_jump) || gradient(each.subject, state_buffer).empty() ||
        !variables_read(tape, output_buffer).empty())
      continue;
    Expr& unknown = named[each.subject.id()];
    if (!unknown) {
      const Tape at_start = tape_of(with_constant_history(system, {&each.subject, 1}).front());
      implicit.unknowns.push_back(static_cast<std::uint32_t>(system.states.size()));
      unknown =
          system.add_state("the subject of a der", substitute(at_start, {std::span(&start_time, 1), initial}).front());
      implicit.constraints.push_back({"the subject of a der", unknown - each.subject});
    }
    each.subject = unknown;
  }
}

class IndexReducer {
 public:
  IndexReducer(System& system, const ImplicitEquations& implicit)
      : system_(system), implicit_(implicit), graph_(*system.graph) {
    FirstOrderForm form = analyze_structure(system, implicit);
    rates_ = std::move(form.rates);
    for (const NamedExpr& equation : form.equations) equations_.push_back({equation.name, equation.expr});
    for (std::uint32_t i = 0; i < rates_.size(); ++i) {
      if (form.roles[i] == FirstOrderForm::Role::explicit_state) explicit_states_.push_back(i);
      if (form.roles[i] == FirstOrderForm::Role::algebraic) variables_.push_back(system.state(i));
      if (form.roles[i] == FirstOrderForm::Role::implicit_state) variables_.push_back(rates_[i]);
    }
    made_.is_guess.resize(rates_.size());
    for (const std::uint32_t i : implicit.unknowns) made_.is_guess[i] = true;
  }

  Constraints reduce() {
    while (!solve_blocks()) {
    }
    const Exprs written_rates = rates_;
    for (const auto& [part, solution] : solved_) adopt(part, solution);
    rates_ = replaced(rates_, made_.solutions);
    made_.degrees_of_freedom = static_cast<std::size_t>(std::ranges::count_if(rates_, [](Expr e) { return !e.is(0); }));
    stage_invariants(written_rates);
    for (const TrackedBlock& block : tracked_) track(block);
    rewrite_system();
    return std::move(made_);
  }

 private:
  struct Equation {
    std::string name;
    Expr residual;
    Exprs invariants{};  ///< what it was before each differentiation
  };

  /// Equations that are left for Newton's method, and their Jacobian by the states that they settle.
  struct TrackedBlock {
    Constraints::Stage stage;
    std::vector<SymbolicRow> jacobian{};
  };

  static std::uint32_t index_of(Expr variable) { return variable.node().address().index; }
  static bool is_rate(Expr variable) { return variable.node().address().buffer == output_buffer; }

  Exprs time_derivatives(std::span<const Expr> roots) const {
    const Expr one = graph_.constant(1);
    return rates_of(roots, {std::span(&one, 1), rates_});
  }

  std::string name_of(const std::vector<std::uint32_t>& rows) const {
    std::vector<std::string> names;
    names.reserve(rows.size());
    for (const std::uint32_t row : rows) names.push_back(equations_[row].name);
    return listed(names);
  }

  /// A state that holds a variable: its own, or a new one for a derivative.
  Expr state_for(Expr variable) {
    if (!is_rate(variable)) return variable;
    rates_.push_back(graph_.constant(0));
    made_.is_guess.push_back(true);
    return system_.add_state("der(" + system_.states[index_of(variable)].name + ")", graph_.constant(0));
  }

  /// For each equation, the variables that it can settle, and all those that it reads, as in conditions.
  std::pair<Incidence, Incidence> incidences() const {
    std::unordered_map<NodeId, std::uint32_t> columns;
    for (std::uint32_t j = 0; j < variables_.size(); ++j) columns[variables_[j].id()] = j;
    Incidence settled(equations_.size());
    Incidence read(equations_.size());
    const auto note = [&](Expr node, std::vector<std::uint32_t>& row) {
      if (const auto found = columns.find(node.id()); found != columns.end()) row.push_back(found->second);
    };
    for (std::size_t row = 0; row < equations_.size(); ++row) {
      for (const auto& partial : partial_derivatives(equations_[row].residual)) note(partial.first, settled[row]);
      for (const Expr node : tape_of(equations_[row].residual).originals) note(node, read[row]);
    }
    return {std::move(settled), std::move(read)};
  }

  void differentiate(const Submatrix& part) {
    Replacements promoted;
    for (const std::uint32_t j : part.columns) {
      const Expr state = promoted[variables_[j].id()] = state_for(variables_[j]);
      if (is_rate(variables_[j])) rates_[index_of(variables_[j])] = state;
      rates_[index_of(state)] = variables_[j] = graph_.variable(output_buffer, index_of(state));
    }
    for (Equation& equation : equations_) equation.residual = replaced(equation.residual, promoted);
    for (const std::uint32_t row : part.rows) {
      Equation& equation = equations_[row];
      if (equation.invariants.size() == max_differentiations || equation.residual.is_run_constant()) {
        throw TextError(name_of(part.rows) +
                            " repeats or contradicts the other equations, so together they are "
                            "singular; write an independent one in its place",
                        0);
      }
      equation.invariants.push_back(equation.residual);
      equation.residual = time_derivatives({&equation.residual, 1}).front();
    }
  }

  /// False if it had to change the equations, and must be called again.
  bool solve_blocks() {
    const auto [settled, read] = incidences();
    Matching matching(equations_.size(), variables_.size());
    matching.maximize(settled);
    if (const Submatrix excess = matching.overdetermined(settled); !excess.rows.empty()) {
      differentiate(excess);
      return false;
    }
    std::set<NodeId> delayed;  // only a state has a history
    for (const System::Delay& delay : system_.delays) delayed.insert(system_.state(delay.state).id());
    solved_.clear();
    bool is_regular = true;
    for (const Submatrix& part : matching.blocks(read)) {
      Exprs residuals;
      residuals.reserve(part.rows.size());
      Exprs variables;
      std::vector<bool> kept;
      kept.reserve(part.columns.size());
      for (const std::uint32_t row : part.rows) residuals.push_back(equations_[row].residual);
      for (const std::uint32_t j : part.columns)
        kept.push_back(delayed.contains(variables.emplace_back(variables_[j]).id()));
      const BlockSolution& solution = solved_.emplace_back(part, BlockSolution(residuals, variables, kept)).second;
      for (const auto& [position, combination] : solution.hidden)
        equations_[part.rows[position]].residual = combination;
      is_regular = is_regular && solution.hidden.empty();
      if (!solution.hidden.empty() && ++combinations_ > max_differentiations * equations_.size())
        throw TextError(name_of(part.rows) + " are singular, as one of them repeats or contradicts the others", 0);
    }
    return is_regular;
  }

  /// Puts a block's solution in terms of the states.
  void adopt(const Submatrix& part, const BlockSolution& solution) {
    const std::string name = name_of(part.rows);
    TrackedBlock tracked{{name, {}}};
    std::unordered_map<NodeId, std::uint32_t> columns;
    for (std::size_t k = 0; k < part.columns.size(); ++k) {
      const Expr variable = variables_[part.columns[k]];
      if (solution.values[k] != variable) continue;
      columns[variable.id()] = static_cast<std::uint32_t>(tracked.stage.moved.size());
      tracked.stage.moved.push_back(index_of(made_.solutions[variable.id()] = state_for(variable)));
    }
    const Exprs values = made_.resolved(solution.values);
    Constraints::Block block{name, made_.resolved(solution.pivots), {}};
    for (std::size_t k = 0; k < part.columns.size(); ++k) {
      const Expr variable = variables_[part.columns[k]];
      made_.solutions[variable.id()] = values[k];
      if (is_rate(variable) || solution.values[k] == variable) continue;
      if (may_have_no_value(solution.values[k])) block.values.push_back(values[k]);
      solved_names_.push_back({fmt::format("{}, by {},", system_.states[index_of(variable)].name, name), values[k]});
    }
    if (!block.pivots.empty() || !block.values.empty()) made_.blocks.push_back(std::move(block));
    for (const Expr residual : solution.remaining) {
      tracked.stage.residuals.push_back(replaced(residual, made_.solutions));
      SymbolicRow& row = tracked.jacobian.emplace_back();
      for (const auto& [variable, partial] : partial_derivatives(residual)) {
        if (columns.contains(variable.id()))
          row.entries[columns.at(variable.id())] = replaced(partial, made_.solutions);
      }
    }
    if (!solution.remaining.empty()) tracked_.push_back(std::move(tracked));
  }

  /// The states of this block and of later ones are still, so far.
  void track(TrackedBlock block) {
    const Exprs drifts = time_derivatives(block.stage.residuals);
    for (std::size_t k = 0; k < drifts.size(); ++k) block.jacobian[k].rest = drifts[k];
    SymbolicElimination elimination(std::move(block.jacobian), drifts.size(), true);
    elimination.eliminate_by_fixed_pivots();
    made_.blocks.push_back({block.stage.name, elimination.eliminate_rest(), {}});
    Exprs rates(drifts.size());
    elimination.back_substitute(rates);
    for (std::size_t k = 0; k < rates.size(); ++k) rates_[block.stage.moved[k]] = rates[k];
    block.stage.is_free.assign(drifts.size(), true);
    block.stage.read = variables_read(graph_.tape(block.stage.residuals), state_buffer);
    made_.stages.push_back(std::move(block.stage));
  }

  /// The states whose motion the equations have a say in. No other is moved to suit them, as a clock must not be.
  std::vector<bool> driven_states(const Exprs& rates) const {
    std::set<NodeId> sources;
    for (const Expr variable : variables_) sources.insert(variable.id());
    Incidence readers(rates.size());
    std::vector<std::uint32_t> pending;
    for (std::uint32_t i = 0; i < rates.size(); ++i) {
      for (const Expr node : tape_of(rates[i]).originals) {
        if (sources.contains(node.id())) pending.push_back(i);
        if (node.op() == Op::variable && node.node().address().buffer == state_buffer)
          readers[index_of(node)].push_back(i);
      }
    }
    std::vector<bool> is_driven(rates_.size());
    for (std::size_t next = 0; next < pending.size(); ++next) {
      const std::uint32_t i = pending[next];
      if (!is_driven[i]) pending.insert(pending.end(), readers[i].begin(), readers[i].end());
      is_driven[i] = true;
    }
    return is_driven;
  }

  /// `rates` are as they were before the solutions were put in.
  void stage_invariants(const Exprs& rates) {
    InvariantStaging staging{driven_states(rates), made_.is_guess, {}};
    for (const std::uint32_t i : explicit_states_) staging.continuous.push_back({{i, graph_.constant(1)}});
    std::vector<std::vector<std::uint32_t>> rows(max_differentiations);
    std::vector<Constraints::Stage> levels(max_differentiations);
    for (std::uint32_t row = 0; row < equations_.size(); ++row) {
      const Exprs invariants = made_.resolved(equations_[row].invariants);
      for (std::size_t k = 0; k < invariants.size(); ++k) {
        rows[rows.size() - invariants.size() + k].push_back(row);
        levels[rows.size() - invariants.size() + k].residuals.push_back(invariants[k]);
      }
      made_.degrees_of_freedom -= std::min(made_.degrees_of_freedom, invariants.size());
      if (!invariants.empty()) continue;
      Constraints::Weights& masses = staging.continuous.emplace_back();
      for (const auto& [variable, partial] : partial_derivatives(equations_[row].residual)) {
        if (is_rate(variable)) masses[index_of(variable)] = replaced(partial, made_.solutions);
      }
    }
    for (std::size_t k = 0; k < levels.size(); ++k) levels[k].name = name_of(rows[k]);
    std::erase_if(levels, [](const Constraints::Stage& level) { return level.residuals.empty(); });
    made_.stages = staging.stages_for(levels);
  }

  void rewrite_system() {
    std::erase_if(made_.solutions, [&](const auto& entry) { return is_rate({&graph_, entry.first}); });
    for (std::size_t k = 0; k < implicit_.operators.size(); ++k) {
      const Exprs subject = made_.resolved({&implicit_.operators[k].subject, 1});
      made_.solutions[graph_.variable(output_buffer, k).id()] = time_derivatives(subject).front();
    }
    for (std::size_t i = 0; i < rates_.size(); ++i) system_.states[i].derivative = rates_[i];
    for (Event& event : system_.events) {
      if (event.guard) event.guard = replaced(event.guard, made_.solutions);
    }
    Exprs definitions;
    for (const NamedExpr& definition : system_.definitions) definitions.push_back(definition.expr);
    definitions = made_.resolved(definitions);
    for (std::size_t k = 0; k < definitions.size(); ++k) system_.definitions[k].expr = definitions[k];
    system_.definitions.insert(system_.definitions.end(), solved_names_.begin(), solved_names_.end());
  }

  System& system_;
  const ImplicitEquations& implicit_;
  Graph& graph_;
  Exprs rates_;
  Exprs variables_;  ///< that the equations are to settle: algebraic states, and derivatives
  std::vector<Equation> equations_;
  std::vector<std::uint32_t> explicit_states_;
  std::size_t combinations_ = 0;
  std::vector<std::pair<Submatrix, BlockSolution>> solved_;
  std::vector<TrackedBlock> tracked_;
  std::vector<NamedExpr> solved_names_;
  Constraints made_;
};

}  // namespace

Constraints reduce_to_ode(System& system, ImplicitEquations implicit, Expr start_time) {
  name_jumping_subjects(system, implicit, start_time);
  return IndexReducer(system, implicit).reduce();
}

}  // namespace simrun::ode
