#pragma once

#include <map>
#include <string>
#include <vector>

#include "ode/constraints/stage_solver.hpp"
#include "ode/events/mode_state.hpp"

namespace simrun::ode {

/// Makes one run's state meet its system's constraints at the start, and wherever an event or a switch breaks them.
///
/// The observer is told of Newton steps as of resets, which gives derivatives their jump conditions.
class ConsistencyKeeper {
 public:
  /// Corrects `state` at once, and has `mode` call it at each instant. A failure waits for the run's first instant.
  ConsistencyKeeper(const System& system, std::span<const double> parameters, std::vector<double>& state,
                    ModeState& mode, SolverObserver& observer);
  ConsistencyKeeper(const ConsistencyKeeper&) = delete;
  ConsistencyKeeper& operator=(const ConsistencyKeeper&) = delete;

 private:
  StageSolver& solver_for(const Constraints::Stage& stage, Freezing freezing);
  bool is_met(StageSolver& solver, double tolerances);
  void report_step(const StageSolver& solver);
  void solve(const Constraints::Stage& stage, Freezing freezing);
  void solve_with_warning(const Constraints::Stage& stage, Freezing freezing, bool warns);
  void start();
  void follow_reset(const Reset& reset);
  void follow_switches(bool chooses_sides);
  void note_moves(const std::vector<double>& before, const Constraints::Stage& stage);

  const System& system_;
  const Constraints& constraints_;
  std::span<const double> parameters_;
  std::vector<double>& state_;
  ModeState& mode_;
  SolverObserver& observer_;
  std::map<std::tuple<const CompiledMode*, const Constraints::Stage*, Freezing>, StageSolver> solvers_;
  std::string failure_;
  std::vector<std::string> warnings_;  ///< that are yet to be given
  bool has_warned_of_jump_ = false;
};

}  // namespace simrun::ode
