#pragma once

#include <map>
#include <set>

#include "ode/loops/events/loop_pulses.hpp"
#include "ode/loops/events/sliding_motion.hpp"

namespace simrun::ode {

/// Integrates again, within a step, just the states that an event has disturbed: a multirate method.
///
/// The disturbed states are those that were changed, and all whose derivatives read a disturbed state or a changed
/// slot. They fall into clusters that do not read each other. Each cluster takes one step of its own, under the run's
/// tolerances, and reads any other state from its curve. Where that step ends early, the cluster is renewed from there.
class LocalIntegrator final : private CallbackRhs {
 public:
  /// A cluster that is known only as far as `time`.
  struct Renewal {
    double time;
    std::uint32_t state;
    double step_size;
  };

  /// `method` is that of the whole state. `pulses` may be null.
  LocalIntegrator(const LoopSystem& system, const CompiledRanges& code, const StepperSetup& small,
                  PiecewiseState& state, SlidingMotion& equations, PulseSearch* pulses, const Stepper& method);

  /// False if the change reaches too many states, so that all must start afresh. Otherwise it adds to the two lists
  /// the states that have new curves, and their renewals.
  bool follow(std::span<const std::uint32_t> changed_slots, std::span<const Renewal> due,
              std::vector<std::uint32_t>& moved, std::vector<Renewal>& renewals);

 private:
  /// A stepper for the clusters of one size.
  struct ClusterMethod {
    IntegratorSettings settings;
    std::unique_ptr<Rhs> rhs;
    std::unique_ptr<Stepper> stepper;
  };
  struct Row {
    SlidingMotion::Equation equation;
    std::size_t first_input;
  };

  template <class Visit>
  bool all_readers(std::uint32_t slot, const Visit& visit) const;
  bool add_seed(std::uint32_t seed);
  bool find_clusters(std::span<const std::uint32_t> changed_slots, std::span<const Renewal> due);
  double absolute_tolerance(std::uint32_t i);
  bool lacks_scale(const LoopSystem::Array& array);
  std::optional<double> bind(std::span<const std::uint32_t> cluster);
  Stepper& stepper_for_cluster();
  bool take_step(std::span<const std::uint32_t> cluster, Stepper& stepper, double step_size, double limit);
  bool integrate(std::span<const std::uint32_t> cluster, double step_size, std::vector<Renewal>& renewals);

  std::size_t size() const override { return rows_.size(); }
  void derivative(double t, const double* scaled, double* out) override;
  SparsePattern pattern() override;
  void jacobian(double t, const double* scaled, double* entries) override;

  const LoopSystem& system_;
  const CompiledRanges& code_;
  StepperSetup small_;
  PiecewiseState& state_;
  SlidingMotion& equations_;
  PulseSearch* pulses_;
  const Stepper& method_;
  Graph own_graph_;  ///< only a lock for the caches of the steppers
  Stats own_stats_;
  std::map<const LoopSystem::Array*, double> peaks_;   ///< the largest magnitude from which a cluster has started
  std::set<const LoopSystem::Array*> nonzero_arrays_;  ///< that the method of the whole state has seen
  std::map<std::pair<std::size_t, const Method*>, ClusterMethod> methods_;

  std::vector<std::uint32_t> cluster_of_;  ///< of each state, 1 more than the position of its cluster, or 0
  std::vector<std::vector<std::uint32_t>> clusters_;
  std::size_t disturbed_count_ = 0;

  // The cluster that is being integrated. Its unknowns are the states over their absolute tolerances, rounded to powers
  // of 2, so that one stepper serves states of any scale.
  std::vector<Row> rows_;
  std::vector<double> scales_;
  std::vector<double> inputs_;                                      ///< of all the rows
  std::vector<std::pair<std::size_t, std::size_t>> member_inputs_;  ///< an input, and the unknown that it is
  std::vector<std::pair<std::size_t, StateCurve>> outside_inputs_;
  std::vector<double> work_;
};

}  // namespace simrun::ode
