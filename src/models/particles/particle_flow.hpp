#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "models/particles/link_jacobian.hpp"
#include "models/particles/mirrors.hpp"
#include "ode/coded_flow.hpp"

namespace simrun::particles {

/// Newton's second law for all the bodies of one run.
class ParticleFlow final : public CodedFlow {
 public:
  ParticleFlow(const std::vector<ForcePlan>& plans, const ForceSetup& setup);

  std::size_t size() const override { return 2 * half_; }
  bool reads_velocities() const override { return is_damped_; }
  void accelerate(double t, const double* state, double* accelerations) override;
  /// It has room for the neighbours where the step starts, and for all that `jacobian` has missed in this step.
  SparsePattern pattern() override;
  void jacobian(double t, const double* state, double* entries) override;

  /// Only what happens between these two may leave a trace on the steps. `state` must stay as it is meanwhile.
  void begin_step(const double* state);
  void end_step();
  /// For backward Euler with Newton's method. Dashpots wait a step (see `Configuration::damps_from`), and a Jacobian
  /// that outgrows its pattern throws `StepFailure` at once.
  void serve_newton() { serves_newton_ = true; }
  /// True, once, if a Jacobian had no place for a pair that acts. The step must be taken again, with a new pattern.
  bool has_outgrown_pattern() { return std::exchange(is_outgrown_, false); }

  /// Why there was no finite force, the first time in this step that there was none. Empty if it is not known.
  const std::string& trouble() const { return trouble_; }
  /// The pair with the strongest force for their mass, if any pair acts.
  std::optional<Link> strongest_link(const double* state);

  PotentialEnergy potential_energy(const double* state);
  Onsets onsets() const;
  const Mirrors& mirrors() const { return mirrors_; }

 private:
  Configuration configuration_of(const double* state);
  void for_each_link(const Configuration& at, const LinkVisitor& visit);
  void add_pairs(const Configuration& at, BodyPairs& pairs);
  template <std::size_t dimensions>
  bool divide_by_masses(double* forces) const;
  void find_trouble(const Configuration& at);

  const World& world_;
  std::size_t half_;
  Mirrors mirrors_;
  bool is_damped_;
  bool serves_newton_ = false;
  std::vector<std::unique_ptr<Force>> forces_;
  std::vector<double> folded_;
  std::vector<double> signs_;

  const double* step_start_ = nullptr;
  std::string trouble_;
  std::optional<LinkJacobian> jacobian_;
  BodyPairs missed_;
  bool is_outgrown_ = false;
};

}  // namespace simrun::particles
