#include "models/sbml/fast_reactions.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_set>

#include "core/text.hpp"
#include "expr/graph/math.hpp"

namespace simrun::models::sbml {
namespace {

using Matrix = std::vector<std::vector<double>>;

/// Gauss-Jordan elimination. It leaves the rows of C in N = B C, and returns the columns that are B.
std::vector<std::size_t> reduce_to_echelon_form(Matrix& rows, std::size_t width) {
  std::vector<std::size_t> pivots;
  for (std::size_t column = 0; column < width && pivots.size() < rows.size(); ++column) {
    const auto top = rows.begin() + std::ssize(pivots);
    std::iter_swap(
        top, std::ranges::max_element(top, rows.end(), {}, [&](const auto& row) { return std::abs(row[column]); }));
    const double pivot = (*top)[column];
    if (pivot == 0) continue;
    for (double& entry : *top) entry /= pivot;
    for (std::vector<double>& row : rows) {
      const double factor = &row == &*top ? 0 : row[column];
      std::ranges::transform(row, *top, row.begin(), [&](double own, double other) {
        const double rest = own - factor * other;
        return std::abs(rest) < 1e-12 * std::abs(own) ? 0 : rest;
      });
    }
    pivots.push_back(column);
  }
  rows.resize(pivots.size());
  return pivots;
}

std::uint32_t index_of_state(Expr state) { return state.node().address().index; }

/// Those of a product that can make it 0, each once.
Exprs factors_of(Expr product) {
  Exprs factors;
  std::unordered_set<NodeId> seen;
  for (Exprs pending{product}; !pending.empty();) {
    const Expr next = pending.back();
    pending.pop_back();
    if (!seen.insert(next.id()).second) continue;
    const bool has_factors = next.op() == Op::multiply || next.op() == Op::divide || next.op() == Op::negate;
    (has_factors ? pending : factors).push_back(has_factors ? next.operand(0) : next);
    if (next.op() == Op::multiply) pending.push_back(next.operand(1));
  }
  return factors;
}

}  // namespace

FastReactions::FastReactions(const SymbolTable& table, SbmlLowering& lowering,
                             const std::map<const Symbol*, Expr>& states, GraphModelBuilder& model)
    : table_(table), lowering_(lowering), model_(model), zero_(model.system.graph->constant(0)) {
  for (const ReactionDefinition& reaction : table.document.reactions) {
    if (reaction.is_fast) reactions_.push_back(&reaction);
  }
  for (const auto& [symbol, state] : states) {
    if (symbol->rate == nullptr && symbol->reactions.empty()) held_states_.insert(index_of_state(state));
  }
  std::vector<const Symbol*> symbols;
  const ReactionDefinition* varying = nullptr;
  bool is_held = true;
  for (const Symbol& symbol : table.symbols) {
    if (std::ranges::none_of(symbol.reactions, &ReactionDefinition::is_fast)) continue;
    symbols.push_back(&symbol);
    FastSpecies& species =
        species_.emplace_back(FastSpecies{index_of_state(states.at(&symbol)), states.at(&symbol), {}});
    std::vector<double>& row = combinations_.emplace_back();
    for (const ReactionDefinition* reaction : reactions_) {
      const Expr yield = species.yields.emplace_back(lowering.yield(*reaction, symbol));
      row.push_back(yield.is_run_constant() ? yield.specialize() : std::numbers::pi);  // any value that is not special
      if (!yield.is_run_constant()) varying = reaction;
      is_held = is_held && changes_only_by_events(yield);
    }
  }
  basis_ = reduce_to_echelon_form(combinations_, reactions_.size());
  if (varying != nullptr && (!is_held || basis_.size() < reactions_.size()))
    table.document.fail(varying->line,
                        "simrun cannot simulate the varying stoichiometry of the fast reaction " + quote(varying->id));
  for (const std::size_t r : basis_) extents_.push_back(model.system.add_state(reactions_[r]->id + ".extent", zero_));
  for (std::size_t s = 0; s < species_.size(); ++s) {
    for (std::size_t k = 0; k < basis_.size(); ++k) species_[s].amount += species_[s].yields[basis_[k]] * extents_[k];
    model.system.states[species_[s].state].name += ".slow";
    lowering.store(*symbols[s], species_[s].amount);
  }
}

bool FastReactions::changes_only_by_events(Expr value) const {
  return std::ranges::all_of(tape_of(value).nodes, [&](const Node& node) {
    return node.op != Op::variable ||
           (node.address().buffer == state_buffer && held_states_.contains(node.address().index));
  });
}

/// A rate that is a multiple of some amounts is 0 where any is. The reaction goes the way of its rate, until the first
/// of them runs out. This is that extent, or 0.
Expr FastReactions::completion_of(std::size_t reaction, Expr rate) const {
  const Exprs factors = factors_of(rate);
  const Expr never = literal(infinity, rate);
  Expr forward = never;
  Expr backward = -never;
  for (const FastSpecies& species : species_) {
    const Expr yield = species.yields[reaction];
    if (yield.is(0) || std::ranges::count(factors, species.amount) == 0) continue;
    const Expr exhausted = -species.amount / yield;
    forward = min(forward, select(yield < 0, exhausted, never));
    backward = max(backward, select(0 < yield, exhausted, -never));
  }
  return finite_or_zero(select(0 < rate, forward, select(rate < 0, backward, zero_)));
}

std::vector<NamedExpr> FastReactions::equilibria() {
  std::vector<NamedExpr> all;
  Exprs initial;
  initial.reserve(model_.system.states.size());
  for (const System::State& state : model_.system.states) initial.push_back(state.initial);
  for (std::size_t k = 0; k < basis_.size(); ++k) {
    Expr net = zero_;
    for (std::size_t r = 0; r < reactions_.size(); ++r)
      net += combinations_[k][r] * lowering_.value(table_.at(reactions_[r]->id, reactions_[r]->line));
    Expr is_off = zero_;
    for (const Expr factor : factors_of(net)) {
      if (changes_only_by_events(factor)) is_off = either(is_off, equals(factor, 0));
    }
    all.push_back({"the fast reaction " + reactions_[basis_[k]]->id, select(is_off, -extents_[k], net)});
    guesses_.push_back(completion_of(basis_[k], net));
    const Expr first =
        substitute(tape_of(guesses_.back()), {std::span<const Expr>(&model_.start_time, 1), initial}).front();
    if (first.is_run_constant()) model_.system.states[index_of_state(extents_[k])].initial = first;
    for (const std::uint32_t i : variables_read(tape_of(net), state_buffer)) states_read_.insert(i);
  }
  for (const FastSpecies& species : species_) {
    for (const std::uint32_t i : variables_read(tape_of(species.amount), state_buffer)) states_read_.insert(i);
  }
  return all;
}

bool FastReactions::restart_after(std::vector<Reset>& resets) const {
  Reset& reset = resets.front();
  if (std::ranges::none_of(reset.states, [&](std::uint32_t i) { return states_read_.contains(i); })) return false;
  const auto add = [&](std::uint32_t state, Expr value) {
    if (std::ranges::count(reset.states, state) > 0) return;
    reset.states.push_back(state);
    reset.values.push_back(value);
  };
  for (const FastSpecies& species : species_) add(species.state, species.amount);
  Reset guessed;
  Exprs at_zero(model_.system.states.size());
  for (std::size_t i = 0; i < at_zero.size(); ++i) at_zero[i] = model_.system.state(i);
  for (const Expr extent : extents_) {
    add(index_of_state(extent), zero_);
    guessed.states.push_back(index_of_state(extent));
    at_zero[index_of_state(extent)] = zero_;
  }
  guessed.values = substitute(model_.system.graph->tape(guesses_), {std::span<const Expr>(), at_zero});
  resets.push_back(std::move(guessed));
  return true;
}

}  // namespace simrun::models::sbml
