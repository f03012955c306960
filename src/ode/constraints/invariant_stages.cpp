#include "ode/constraints/invariant_stages.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "ode/constraints/matching.hpp"
#include "ode/constraints/structural_analysis.hpp"

namespace simrun::ode {
namespace {

using WeightRows = std::vector<Constraints::Weights>;

Incidence states_settled_by(const Exprs& residuals, const std::vector<bool>& is_available) {
  Incidence incidence;
  for (const Expr residual : residuals) {
    std::vector<std::uint32_t>& row = incidence.emplace_back();
    for (const auto& partial : partial_derivatives(residual)) {
      if (const std::uint32_t i = partial.first.node().address().index; is_available[i]) row.push_back(i);
    }
  }
  return incidence;
}

bool can_all_be_met(const Incidence& incidence, std::size_t state_count) {
  Matching matching(incidence.size(), state_count);
  matching.maximize(incidence);
  return std::ranges::count(matching.column_of, Matching::none) == 0;
}

/// The conditions that do not compete with the invariants for states.
WeightRows compatible_with(Incidence incidence, WeightRows conditions, const std::vector<bool>& is_available) {
  const std::size_t first = incidence.size();
  for (Constraints::Weights& weights : conditions) {
    std::erase_if(weights, [&](const auto& weight) { return !is_available[weight.first]; });
    std::vector<std::uint32_t>& row = incidence.emplace_back();
    for (const auto& weight : weights) row.push_back(weight.first);
  }
  Matching matching(incidence.size(), is_available.size());
  matching.maximize(incidence);
  for (const std::uint32_t row : matching.overdetermined(incidence).rows) {
    if (row >= first) conditions[row - first].clear();
  }
  std::erase_if(conditions, [](const Constraints::Weights& weights) { return weights.empty(); });
  return conditions;
}

/// A condition on one state only holds it still, and one that reaches no moved state is met already.
Constraints::Stage stage_keeping(Constraints::Stage stage, const WeightRows& candidates, std::vector<bool> is_available,
                                 const std::vector<bool>& is_guess) {
  WeightRows conditions = compatible_with(states_settled_by(stage.residuals, is_available), candidates, is_available);
  for (const Constraints::Weights& weights : conditions) {
    if (weights.size() == 1) is_available[weights.begin()->first] = false;
  }
  Incidence incidence = states_settled_by(stage.residuals, is_available);
  std::set<std::uint32_t> moved;
  for (const std::vector<std::uint32_t>& row : incidence) moved.insert(row.begin(), row.end());
  for (std::size_t known = SIZE_MAX; std::exchange(known, stage.kept.size()) != stage.kept.size();) {
    for (Constraints::Weights& weights : conditions) {
      std::erase_if(weights, [&](const auto& weight) { return !is_available[weight.first]; });
      if (std::ranges::none_of(weights, [&](const auto& weight) { return moved.contains(weight.first); })) continue;
      for (const auto& weight : weights) moved.insert(weight.first);
      stage.kept.push_back(std::exchange(weights, {}));
    }
  }
  for (std::vector<std::uint32_t>& row : incidence) std::erase_if(row, [&](std::uint32_t i) { return !is_guess[i]; });
  Matching of_guesses(incidence.size(), is_guess.size());
  of_guesses.maximize(incidence);
  stage.moved.assign(moved.begin(), moved.end());
  for (const std::uint32_t i : moved) stage.is_free.push_back(of_guesses.row_of[i] != Matching::none);
  stage.read = variables_read(stage.residuals.front().graph().tape(stage.residuals), state_buffer);
  return stage;
}

}  // namespace

std::vector<Constraints::Stage> InvariantStaging::stages_for(const std::vector<Constraints::Stage>& levels) const {
  // Where a capacitor lies between two unknowns, only their guesses can say what it starts at.
  WeightRows among_guesses = continuous;
  std::erase_if(among_guesses, [&](const Constraints::Weights& weights) {
    return weights.size() < 2 ||
           !std::ranges::all_of(weights, [&](const auto& weight) { return is_guess[weight.first]; });
  });
  std::vector<Constraints::Stage> stages;
  std::vector<bool> is_available = is_movable;
  const auto mark = [&](const Constraints::Stage& stage, bool available) {
    for (const std::uint32_t i : stage.moved) is_available[i] = available;
  };
  for (Constraints::Stage level : levels) {
    while (!stages.empty() && !can_all_be_met(states_settled_by(level.residuals, is_available), is_available.size())) {
      level.residuals.insert(level.residuals.end(), stages.back().residuals.begin(), stages.back().residuals.end());
      mark(stages.back(), true);
      mark(stages.back().for_written_values(), true);
      stages.pop_back();
    }
    Constraints::Stage stage = stage_keeping(level, continuous, is_available, is_guess);
    Constraints::Stage plain = stage_keeping(level, among_guesses, is_available, is_guess);
    mark(stage, false);
    mark(plain, false);
    if (plain.moved != stage.moved || plain.kept != stage.kept)
      stage.min_move = std::make_shared<const Constraints::Stage>(std::move(plain));
    stages.push_back(std::move(stage));
  }
  return stages;
}

}  // namespace simrun::ode
