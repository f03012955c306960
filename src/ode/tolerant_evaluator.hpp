#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "expr/eval/ball_arithmetic.hpp"
#include "ode/observer.hpp"

namespace simrun::ode {

/// Gives values where the error of the states alone has made NaN. A concentration that decays to 0 may be computed as
/// -1e-20, and its fractional powers are then those of 0. An argument that is clearly out of range still gives NaN.
class TolerantEvaluator {
 public:
  /// The program must outlive it. It takes no memory until it is needed.
  TolerantEvaluator(const Program& program, std::span<const double> parameters)
      : program_(&program), parameters_(parameters) {}

  /// Call it once the parameters have new values.
  void reload_parameters() {
    if (balls_) balls_->set_parameters(parameters_);
  }

  /// `values` is what the program gave at a snapshot. Those that are NaN are replaced.
  void mend(const StateView& at, std::span<double> values) {
    bool has_nan = false;
    for (const double value : values) has_nan |= std::isnan(value);
    if (has_nan && at.accuracy != nullptr) evaluate(at, values);
  }

 private:
  void evaluate(const StateView& at, std::span<double> values);

  const Program* program_;
  std::span<const double> parameters_;
  std::optional<BallEvaluator> balls_;
  std::vector<std::uint32_t> states_;  ///< that the program reads
  std::vector<double> radii_;
};

/// Expressions in which a root or a power that would be NaN is that of 0.
Exprs with_clamped_powers(std::span<const Expr> roots);

}  // namespace simrun::ode
