#include "ode/constraints/consistency.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/text.hpp"

namespace simrun::ode {
namespace {

/// Inside a step, the state may miss a constraint by this many tolerances. Correcting that at an instant would only
/// move it back across the breakpoint that it has reached.
constexpr double tolerances_of_drift = 100;
/// The same, for a constraint whose states an event has set.
constexpr double tolerances_after_reset = 3;

}  // namespace

ConsistencyKeeper::ConsistencyKeeper(const System& system, std::span<const double> parameters,
                                     std::vector<double>& state, ModeState& mode, SolverObserver& observer)
    : system_(system),
      constraints_(*system.constraints),
      parameters_(parameters),
      state_(state),
      mode_(mode),
      observer_(observer) {
  mode.after_reset = [this](const Reset& reset) { follow_reset(reset); };
  mode.after_switching = [this](bool chooses_sides) { follow_switches(chooses_sides); };
  try {
    start();
  } catch (const Error& error) {
    failure_ = error.what();
  }
}

StageSolver& ConsistencyKeeper::solver_for(const Constraints::Stage& stage, Freezing freezing) {
  const CompiledMode& mode = mode_.compiled_mode();
  StageSolver& solver =
      solvers_.try_emplace({&mode, &stage, freezing}, system_, stage, mode, freezing, parameters_).first->second;
  solver.set_instant(mode_.snapshot().time, mode_.snapshot().branches);
  return solver;
}

bool ConsistencyKeeper::is_met(StageSolver& solver, double tolerances) {
  const StateAccuracy& accuracy = *mode_.snapshot().accuracy;
  return solver.is_met(state_, [&](std::uint32_t i) {
    return tolerances / StateAccuracy::tolerances * accuracy.error_bound(i, state_[i]);
  });
}

void ConsistencyKeeper::report_step(const StageSolver& solver) {
  observer_.on_reset(solver.newton_step(), mode_.snapshot(), mode_.detector().path().branches);
}

void ConsistencyKeeper::solve(const Constraints::Stage& stage, Freezing freezing) {
  StageSolver& solver = solver_for(stage, freezing);
  // Which of many solutions is found depends on the way there.
  const auto on_step = [&] {
    if (stage.moved.size() > stage.residuals.size()) report_step(solver);
  };
  if (solver.search(state_, on_step)) return;
  std::vector<std::string> values;
  values.reserve(stage.moved.size());
  for (const std::uint32_t i : stage.moved) values.push_back(system_.states[i].name + " = " + rounded_text(state_[i]));
  fail_run(fmt::format("at t = {} no solution of {} was found from {}; there may be none, or it needs a better guess",
                       rounded_text(mode_.snapshot().time, 10), stage.name, listed(values)));
}

void ConsistencyKeeper::note_moves(const std::vector<double>& before, const Constraints::Stage& stage) {
  double size = 0;
  for (const std::uint32_t i : stage.moved) size = std::max(size, constraints_.is_guess[i] ? 0 : std::abs(before[i]));
  std::vector<std::string> moves;
  for (const std::uint32_t i : stage.moved) {
    const double bound = mode_.snapshot().accuracy->error_bound(i, size) / StateAccuracy::tolerances;
    if (constraints_.is_guess[i] || std::abs(state_[i] - before[i]) <= bound + 1e-14) continue;
    moves.push_back(
        fmt::format("{} from {} to {}", system_.states[i].name, rounded_text(before[i]), rounded_text(state_[i])));
  }
  if (moves.empty()) return;
  warnings_.push_back(fmt::format("at t = {} the states break {}, so they were moved as little as may be: {}",
                                  rounded_text(mode_.snapshot().time), stage.name, listed(moves)));
}

void ConsistencyKeeper::start() {
  if (system_.steady_start) std::ranges::copy(system_.steady_start->state(parameters_), state_.begin());
  const std::vector<double> written = state_;
  for (const Constraints::Stage& each : constraints_.stages) {
    const Constraints::Stage& stage = each.for_written_values();
    solve(stage, Freezing::at_start);
    report_step(solver_for(stage, Freezing::at_start));
    note_moves(written, stage);
  }
}

void ConsistencyKeeper::solve_with_warning(const Constraints::Stage& stage, Freezing freezing, bool warns) {
  if (!warns || has_warned_of_jump_) return solve(stage, freezing);
  const std::vector<double> before = state_;
  solve(stage, freezing);
  const std::size_t count = warnings_.size();
  note_moves(before, stage);
  has_warned_of_jump_ = warnings_.size() > count;
}

void ConsistencyKeeper::follow_reset(const Reset& reset) {
  const auto sets_any = [&](const std::vector<std::uint32_t>& states) {
    return std::ranges::any_of(reset.states, [&](std::uint32_t i) { return std::ranges::binary_search(states, i); });
  };
  for (const Constraints::Stage& each : constraints_.stages) {
    const bool is_written = each.min_move && sets_any(each.moved);
    const Constraints::Stage& stage = is_written ? each.for_written_values() : each;
    StageSolver& solver = solver_for(stage, Freezing::none);
    if (!is_met(solver, sets_any(stage.read) ? tolerances_after_reset : tolerances_of_drift))
      solve_with_warning(
          stage, Freezing::none,
          stage.has_choice() || std::ranges::find_first_of(reset.states, stage.moved) != reset.states.end());
    report_step(solver);
  }
}

/// New branches change the constraints, whose solution may change the branches again.
void ConsistencyKeeper::follow_switches(bool chooses_sides) {
  constexpr int max_rounds = 50;
  if (!failure_.empty()) fail_run(failure_);

  const auto is_broken = [&](const Constraints::Stage& stage) {
    return !is_met(solver_for(stage, Freezing::all), tolerances_of_drift);
  };
  for (int round = 0;; ++round) {
    const auto broken = std::ranges::find_if(constraints_.stages, is_broken);
    if (broken == constraints_.stages.end()) break;
    if (round == max_rounds) {
      fail_run(fmt::format("at t = {} no branch of the switches in {} has a solution",
                           rounded_text(mode_.snapshot().time, 10), broken->name));
    }
    mode_.follow([&] {
      for (auto stage = broken; stage != constraints_.stages.end(); ++stage) {
        if (is_broken(*stage))
          solve_with_warning(*stage, round % 2 == 0 ? Freezing::outer : Freezing::all, stage->has_choice());
      }
    });
    mode_.request_restart();
    if (chooses_sides) mode_.choose_sides();
  }
  for (const Constraints::Stage& stage : constraints_.stages) report_step(solver_for(stage, Freezing::all));
  for (const std::string& message : std::exchange(warnings_, {})) observer_.on_warning("inconsistent", message);
}

}  // namespace simrun::ode
