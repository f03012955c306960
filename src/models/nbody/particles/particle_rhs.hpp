#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "models/nbody/particles/forces/force_field.hpp"
#include "models/nbody/particles/pair_jacobian.hpp"
#include "models/nbody/particles/reflecting_walls.hpp"
#include "ode/callback_rhs.hpp"

namespace simrun::models::particles {

/// Newton's second law for all the bodies of one run.
class ParticleRhs final : public SecondOrderCallbackRhs {
 public:
  /// `field` may be null.
  ParticleRhs(const std::vector<ForceSpec>& specs, const FieldFormula* field, const ForceSetup& setup);

  std::size_t size() const override { return 2 * half_; }
  bool reads_velocities() const override { return is_damped_; }
  void accelerate(double t, const double* state, double* accelerations) override;
  /// The sparsity pattern: the neighbours at the step's start, and all pairs that `jacobian` has missed in this step.
  SparsePattern pattern() override;
  void jacobian(double t, const double* state, double* entries) override;

  /// Only evaluations between these two calls may affect later steps. `state` must stay unchanged meanwhile.
  void begin_step(const double* state);
  void end_step();
  /// For backward Euler with Newton's method. Dashpots wait a step (see `Configuration::damps_from`), and a Jacobian
  /// that outgrows its pattern throws `StepFailure` at once.
  void serve_newton() { serves_newton_ = true; }
  /// True, once, if the pattern lacked an interacting pair. The step must be retried with a new pattern.
  bool has_outgrown_pattern() { return std::exchange(is_outgrown_, false); }

  /// The cause of the first non-finite force in this step. Empty if it is not known.
  const std::string& failure_reason() const { return failure_reason_; }
  /// The pair with the strongest force for their mass, if any pair acts.
  std::optional<PairInteraction> strongest_interaction(const double* state);

  PotentialEnergy potential_energy(const double* state);
  /// The total force on each body, fixed ones too.
  void total_forces(double t, const double* state, double* forces);
  /// See `ForceField::safe_fraction`.
  double safe_fraction(const Interpolant& step) { return field_ ? field_->safe_fraction(step, reflecting_walls_) : 1; }
  bool has_force_field() const { return field_.has_value(); }
  ForceRanges force_ranges() const;
  const ReflectingWalls& reflecting_walls() const { return reflecting_walls_; }

 private:
  Configuration configuration_of(const double* state);
  void for_each_interaction(const Configuration& at, const PairVisitor& visit);
  /// All but those of the uniform fields.
  void sum_forces(double t, const Configuration& at, double* forces);
  void add_pairs(const Configuration& at, BodyPairs& pairs);
  template <std::size_t dimensions>
  bool divide_by_masses(double* forces) const;
  void find_failure_reason(const Configuration& at);

  const World& world_;
  std::size_t half_;
  ReflectingWalls reflecting_walls_;
  bool is_damped_;
  bool serves_newton_ = false;
  std::vector<std::unique_ptr<Force>> forces_;
  std::optional<ForceField> field_;
  std::vector<double> folded_;
  std::vector<double> signs_;

  const double* step_start_ = nullptr;
  std::string failure_reason_;
  std::optional<PairJacobian> jacobian_;
  BodyPairs missed_;
  bool is_outgrown_ = false;
};

}  // namespace simrun::models::particles
