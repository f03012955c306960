#include "ode/constraints/stage_solver.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "ode/constraints/symbolic_elimination.hpp"

namespace simrun::ode {
namespace {

using StageColumns = std::vector<std::map<std::uint32_t, Expr>>;

StageColumns jacobian_columns(const Constraints::Stage& stage, const Exprs& residuals) {
  std::map<std::uint32_t, std::size_t> positions;
  for (std::size_t j = 0; j < stage.moved.size(); ++j) positions[stage.moved[j]] = j;
  StageColumns columns(stage.moved.size());
  for (std::uint32_t row = 0; row < residuals.size(); ++row) {
    for (const auto& [state, partial] : gradient(residuals[row], state_buffer)) {
      if (positions.contains(state)) columns[positions.at(state)][row] = partial;
    }
  }
  for (std::size_t k = 0; k < stage.kept.size(); ++k) {
    for (const auto& [state, weight] : stage.kept[k])
      columns[positions.at(state)][static_cast<std::uint32_t>(residuals.size() + k)] = weight;
  }
  return columns;
}

Exprs solution_of(std::vector<SymbolicRow> rows, bool is_definite) {
  Exprs values(rows.size());
  SymbolicElimination elimination(std::move(rows), values.size(), false);
  if (!is_definite) elimination.eliminate_by_fixed_pivots();
  elimination.eliminate_rest(is_definite);
  elimination.back_substitute(values);
  return values;
}

Exprs frozen_where(const CompiledMode& mode, std::span<const Expr> roots, const std::function<bool(Expr)>& is_frozen) {
  return with_frozen_branches(mode.values(roots), [&](const SwitchUse& use) {
    const std::optional<std::size_t> known = mode.switches().find(use.identity);
    return known && is_frozen(use.identity.argument) ? use.argument.graph().variable(mode_buffer, *known) : Expr{};
  });
}

}  // namespace

/// With multipliers m, a state that is not free moves by pull + scale^2 (J'm), and one that is has J'm = 0.
Exprs newton_correction(const Constraints::Stage& stage, const Exprs& residuals, const Exprs& values,
                        const Exprs& scales, const Exprs& pulls) {
  const StageColumns columns = jacobian_columns(stage, residuals);
  std::vector<SymbolicRow> rows;
  rows.reserve(values.size() + columns.size());
  for (const Expr value : values) rows.push_back({{}, value});
  const Expr zero = literal(0, values.front());
  const std::size_t row_count = values.size() + stage.kept.size();
  rows.resize(row_count, {{}, zero});
  if (columns.size() == row_count) {
    for (std::uint32_t j = 0; j < columns.size(); ++j) {
      for (const auto& [row, partial] : columns[j]) rows[row].entries[j] = partial;
    }
    return solution_of(std::move(rows), false);
  }
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (stage.is_free[j]) rows.push_back({columns[j], zero});
    for (const auto& [row, partial] : columns[j]) {
      if (stage.is_free[j]) {
        rows[row].entries[static_cast<std::uint32_t>(rows.size() - 1)] = partial;
        continue;
      }
      rows[row].rest += partial * pulls[j];
      for (const auto& [other, its_slope] : columns[j])
        rows[row].entries.try_emplace(other, zero).first->second += (scales[j] * partial) * (scales[j] * its_slope);
    }
  }
  const bool is_definite = rows.size() == row_count;
  const Exprs solved = solution_of(std::move(rows), is_definite);
  Exprs correction;
  for (std::size_t j = 0, next_free = row_count; j < columns.size(); ++j) {
    Expr force = zero;
    for (const auto& [row, partial] : columns[j]) force += (scales[j] * partial) * solved[row];
    correction.push_back(stage.is_free[j] ? solved[next_free++] : pulls[j] + scales[j] * force);
  }
  return correction;
}

Exprs frozen_in_mode(const CompiledMode& mode, std::span<const Expr> roots) {
  return frozen_where(mode, roots, [](Expr) { return true; });
}

StageSolver::Code StageSolver::compile(const System& system, const Constraints::Stage& stage, const CompiledMode& mode,
                                       Freezing freezing) {
  Graph& graph = *system.graph;
  const auto is_frozen = [&](Expr argument) {
    const std::vector<std::uint32_t> read = variables_read(tape_of(argument), state_buffer);
    return freezing == Freezing::all || std::ranges::find_first_of(read, stage.moved) == read.end();
  };
  Exprs residuals =
      freezing < Freezing::outer ? mode.values(stage.residuals) : frozen_where(mode, stage.residuals, is_frozen);
  if (freezing == Freezing::at_start) residuals = with_constant_history(system, residuals);
  Exprs values;
  Exprs pulls;
  for (std::size_t k = 0; k < residuals.size() + stage.moved.size(); ++k)
    (k < residuals.size() ? values : pulls).push_back(graph.variable(time_buffer, 1 + k));
  const Exprs ones(pulls.size(), graph.constant(1));
  Reset step{stage.moved, newton_correction(stage, residuals, residuals, ones, Exprs(pulls.size(), graph.constant(0)))};
  for (std::size_t j = 0; j < stage.moved.size(); ++j) step.values[j] += system.state(stage.moved[j]);
  return {Kernel(in_order(residuals), Backend::interpreter),
          Kernel(in_order(newton_correction(stage, residuals, values, ones, pulls)), Backend::interpreter),
          std::move(step)};
}

StageSolver::StageSolver(const System& system, const Constraints::Stage& stage, const CompiledMode& mode,
                         Freezing freezing, std::span<const double> parameters)
    : stage_(stage),
      code_(mode.cache.get({&stage, static_cast<std::size_t>(freezing)},
                           [&] { return compile(system, stage, mode, freezing); })),
      residuals_(code_.residuals, parameters),
      correction_(code_.correction, parameters),
      rounding_(code_.residuals.program(), parameters),
      inputs_(1 + stage.residuals.size() + stage.moved.size()),
      step_(stage.moved.size()),
      next_step_(step_),
      origin_(step_) {}

void StageSolver::set_instant(double time, const double* branches) {
  inputs_.front() = time;
  branches_ = branches;
}

void StageSolver::read_residuals(const State& state) {
  residuals_(inputs_.data(), state.data(), branches_, inputs_.data() + 1);
}

double StageSolver::correct(const State& state, State& correction) {
  correction_(inputs_.data(), state.data(), branches_, correction.data());
  double length = 0;
  for (const double part : correction) length = elementary().hypot(length, part);
  return length;
}

bool StageSolver::is_met_to_rounding(const State& state) {
  thread_local State radii;  // one for all the stages, which may be as many as the states
  radii.resize(state.size());
  for (const std::uint32_t i : stage_.read) radii[i] = epsilon * std::abs(state[i]);
  rounding_.evaluate({inputs_.data(), state.data(), branches_}, {nullptr, radii.data()});
  for (std::size_t k = 0; k < stage_.residuals.size(); ++k) {
    const auto [value, radius] = rounding_.result(k);
    if (value != 0 && !(std::abs(value) <= 2 * radius && std::isfinite(radius))) return false;
  }
  return true;
}

bool StageSolver::is_met(const State& state, const std::function<double(std::uint32_t)>& allowed) {
  read_residuals(state);
  correct(state, step_);
  for (std::size_t j = 0; j < step_.size(); ++j) {
    if (!(std::abs(step_[j]) <= allowed(stage_.moved[j]))) return is_met_to_rounding(state);
  }
  return true;
}

/// Deuflhard's natural monotonicity test, which no scaling of the equations affects. Down the side of an exponential a
/// full step gains little, so there it is lengthened.
std::optional<double> StageSolver::damping(State& state, double length) {
  for (std::size_t j = 0; j < step_.size(); ++j) origin_[j] = state[stage_.moved[j]];
  bool has_moved = false;
  const auto length_after = [&](double factor) {
    for (std::size_t j = 0; j < step_.size(); ++j) state[stage_.moved[j]] += factor * step_[j];
    read_residuals(state);
    has_moved = false;
    for (std::size_t j = 0; j < step_.size(); ++j)
      has_moved = std::exchange(state[stage_.moved[j]], origin_[j]) != origin_[j] || has_moved;
    return correct(state, next_step_);
  };
  double factor = 1;
  double left = length_after(factor);
  if (left > 0.3 * length && left < 0.4 * length) {
    while (factor < 1e3 && length_after(2 * factor) < left) left = length_after(factor *= 2);
  }
  while (!(left <= (1 - std::min(factor, 1.0) / 4) * length)) {
    left = length_after(factor /= 2);
    if (!has_moved || factor == 0) return std::nullopt;
  }
  return factor;
}

bool StageSolver::converge(State& state, const std::function<void()>& before_full_step) {
  constexpr int max_iterations = 200;
  for (int iteration = 0; iteration < max_iterations; ++iteration) {
    if (is_met_to_rounding(state)) return true;
    read_residuals(state);
    const double length = correct(state, step_);
    const std::optional<double> factor = std::isfinite(length) ? damping(state, length) : std::nullopt;
    if (!factor) return false;
    if (*factor == 1 && before_full_step) before_full_step();
    for (std::size_t j = 0; j < step_.size(); ++j) state[stage_.moved[j]] += *factor * step_[j];
  }
  return false;
}

/// Slides a solution along the constraints, towards `wanted`. A shorter pull suits a sharper curve.
void StageSolver::approach(const State& wanted, State& state) {
  constexpr int max_rounds = 100;
  const std::span<double> pulls = std::span(inputs_).last(step_.size());
  double strength = 1;
  double last_slide = infinity;
  for (int round = 0; round < max_rounds; ++round) {
    double size = 0;
    for (std::size_t j = 0; j < pulls.size(); ++j) {
      pulls[j] = wanted[stage_.moved[j]] - state[stage_.moved[j]];
      size = std::max(size, std::abs(state[stage_.moved[j]]) + std::abs(pulls[j]));
    }
    read_residuals(state);
    const double slide = correct(state, step_);
    std::ranges::fill(pulls, 0);
    if (!(slide > 1e-14 * size)) return;
    if (slide > 0.9 * std::exchange(last_slide, slide)) strength /= 2;
    State next = state;
    for (std::size_t j = 0; j < step_.size(); ++j) next[stage_.moved[j]] += strength * step_[j];
    if (converge(next)) state = next;
  }
}

bool StageSolver::search(State& state, const std::function<void()>& before_full_step) {
  State wanted(stage_.moved.size());
  for (std::size_t j = 0; j < wanted.size(); ++j) wanted[j] = state[stage_.moved[j]];
  bool is_found = converge(state, before_full_step);
  // Other guesses are shifts of the first one, then of 0. No two states get the same shift, which may be singular.
  constexpr std::array shifts{0.0, 0.1, -0.1, 1.0, -1.0, 10.0, -10.0, 1e3, -1e3};
  for (std::size_t attempt = 1; attempt < 2 * shifts.size() && !is_found; ++attempt) {
    for (std::size_t j = 0; j < wanted.size(); ++j) {
      const double shift = shifts[attempt / 2] * (1 + std::fmod(0.618 * static_cast<double>(j), 1.0));
      state[stage_.moved[j]] = (attempt % 2 == 0 ? wanted[j] : 0) + shift;
    }
    is_found = converge(state);
  }
  if (is_found && !stage_.has_choice()) return true;
  State first = state;
  for (std::size_t j = 0; j < wanted.size(); ++j) first[stage_.moved[j]] = wanted[j];
  if (is_found) approach(first, state);
  if (!is_found) state = first;
  return is_found;
}

}  // namespace simrun::ode
