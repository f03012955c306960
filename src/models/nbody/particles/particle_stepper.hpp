#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/nbody/particles/particle_rhs.hpp"
#include "models/nbody/particles/tunnelling_check.hpp"
#include "ode/stepper.hpp"

namespace simrun::models::particles {

/// Steps the particles with any method. Retries a step that tunnelled through an encounter or outgrew the Jacobian's
/// pattern.
class ParticleStepper {
 public:
  /// `system` is a dummy; `rhs` has the equations. All the arguments but the last must outlive this.
  ParticleStepper(const World& world, ParticleRhs& rhs, const System& system, const IntegratorSettings& settings,
                  std::vector<double> start);

  /// Takes one step. On failure, throws `Error` and leaves the state unchanged.
  void step();

  /// The last step. It has zero length before the first step and after a failure.
  const Interpolant& last_step() const { return last_; }
  const Interpolant& interpolant() { return last_.length() == 0 || is_split_ ? last_ : method_->interpolant(); }
  /// True if the last step was an implicit one that converged only in parts.
  bool is_split() const { return is_split_; }
  const Stepper& method() const { return *method_; }
  const Stats& stats() const { return stats_; }

 private:
  void take_part();
  void restart(double step_size);
  /// Returns the time that a further attempt must stop at, or nothing if the step is accepted.
  std::optional<double> attempt(double limit);
  /// False if the part that failed is too short to halve.
  bool halve_part(double limit);
  void discard_attempt(double step_size);
  std::string explain(const StepFailure& failure);

  const World& world_;
  ParticleRhs& code_;
  const System& system_;
  const IntegratorSettings& settings_;
  bool may_split_;
  bool may_go_back_;
  std::optional<TunnellingCheck> tunnelling_check_;

  Graph graph_;
  std::unique_ptr<Rhs> rhs_;
  std::unique_ptr<Stepper> method_;
  Stats stats_;
  std::map<std::string, std::uint64_t> steps_before_;
  std::vector<double> saved_state_;  ///< the state at the start of a step that may be taken again
  Interpolant last_;
  int regrowths_ = 0;  ///< of the sparsity pattern, at the step size being tried
  double longest_part_ = infinity;
  bool is_split_ = false;
  std::vector<double> before_split_;
};

/// True for a method that solves with the Jacobian, or may come to.
bool uses_jacobian(const IntegratorSettings& settings);

}  // namespace simrun::models::particles
