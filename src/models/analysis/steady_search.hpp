#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/analysis/conserved_totals.hpp"

namespace simrun::models {

/// The search for F(v) = 0, with the conserved totals of the initial values.
///
/// It starts with Newton's method and a line search, which also finds unstable points. If that fails, pseudo-transient
/// continuation follows the motion by steps (E/dt - J) dv = F, where E and J are the Jacobians of G and F, and tries
/// Newton's method again along the way; and then the same backward in time. A point is accepted only if each equation
/// is 0 to within its own rounding.
class SteadySearch {
 public:
  SteadySearch(const DescriptorSystem& system, std::span<const double> parameters);

  /// Does some of the work. False once it is over, whether or not it `is_found`.
  bool advance();
  bool is_found() const { return phase_ == Phase::found; }
  /// Works to the end, and throws `Error` if there is no steady state.
  const RealVector& find();
  /// The point so far.
  const RealVector& point() const { return point_; }
  /// Where the search came nearest, as the end of a sentence.
  std::string describe_failure();

  /// The steady state's rates of change, for those of the graph's parameters. Nothing if it has none.
  std::optional<RealVector> tangent(const RealVector& of_parameters);
  /// The Jacobians of F and G there, in which each total is a constraint in place of its row.
  MatrixEntries rate_jacobian(const RealVector& v);
  MatrixEntries store_jacobian(const RealVector& v);

  DescriptorEvaluator equations;
  std::vector<ConservedTotal> totals;
  bool is_multiple_root = false;
  std::size_t jacobian_count = 0;
  std::vector<RealVector>* path = nullptr;  ///< if it is set, it gets the iterates

 private:
  enum class Phase : std::uint8_t { newton, forward, backward, found, failed };

  void begin(Phase phase);
  RealVector residuals(const RealVector& v);
  MatrixEntries finite_jacobian(const RealVector& v);
  RealVector moved(RealVector v, const RealVector& step, double factor) const;
  bool is_root(const RealVector& v, double slack, bool with_replaced_rows = false);
  void round_to_zero(RealVector& root);
  bool has_converged(RealVector& v, const RealVector& peaks, bool has_stalled);
  std::optional<RealVector> damped_step(const RealVector& v, double& length);
  std::optional<RealVector> newton(RealVector v);
  bool is_asymptote(const RealVector& root);
  bool changes_signs(const RealVector& root) const;
  void try_newton();
  void continue_in_time();
  std::optional<double> try_time_step();
  void give_up_phase();

  RealVector start_;
  RealVector start_stores_;
  std::vector<RealVector> samples_;
  std::vector<bool> is_replaced_;
  RealVector point_;
  RealVector nearest_;
  double min_residual_ = 0;
  std::optional<RealVector> reserve_;  ///< a root to fall back on
  Phase phase_ = Phase::newton;
  double time_step_ = 0;
  double share_ = 1;  ///< of the constraints' residuals that a step takes away
  std::size_t steps_ = 0;
  std::size_t next_trial_ = 0;
};

}  // namespace simrun::models
