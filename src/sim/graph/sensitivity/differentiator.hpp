#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sim/compiled_scenario.hpp"

namespace simrun::sim {

/// Exact derivatives of some results and readings of one compiled scenario, by some of its parameters. Any threads can
/// share it.
class Differentiator {
 public:
  enum class Method : std::uint8_t { cheaper, forward, adjoint };

  /// A column's value at one time.
  struct Reading {
    std::size_t column;
    double time;
  };

  struct Request {
    RunSetup setup;
    Method method;
    std::vector<double> sizes;  ///< a typical size of each parameter
    /// Takes a run to its end and finishes it, leaving any failure in its report.
    std::function<void(Run&, RunResults&)> drive;
    std::function<void()> poll;
    /// How many numbers of the run's steps may be kept. The rest are taken again from checkpoints.
    std::size_t budget = std::size_t{1} << 22U;
  };

  struct Evaluation {
    std::vector<double>
        partials{};  ///< for each result and then each reading, by each parameter; NaN where it has no value
    bool by_adjoint = false;
    std::string obstacle{};  ///< why there are none, as the end of a sentence that starts "because"
    /// For each parameter, as in `sensitivity::LinearTape`.
    std::vector<bool> parts_instant{};
    std::vector<double> time_scales{};
  };

  /// Each element of `handles` is the graph's parameters that move as one. `compiled` must outlive it.
  /// A strict one follows a run with far tighter tolerances than the scenario's.
  Differentiator(const CompiledScenario& compiled, const std::vector<std::size_t>& results,
                 std::vector<Reading> readings, const std::vector<Exprs>& handles, bool is_strict = false);
  ~Differentiator();
  Differentiator(const Differentiator&) = delete;
  Differentiator& operator=(const Differentiator&) = delete;

  /// What rules out exact derivatives for any run, or nothing.
  const std::string& obstacle() const { return obstacle_; }
  /// True if the user's own switches, events or measures could put a kink or a jump into a result.
  bool may_have_kinks() const { return may_have_kinks_; }
  /// Runs the scenario, as the job's setup asks, and finds the derivatives.
  Evaluation find(const Request& job) const;

 private:
  struct Parts;
  const CompiledScenario& compiled_;
  std::unique_ptr<const Parts> parts_;
  std::string obstacle_;
  std::function<Evaluation(const Request&)> by_other_means_;  ///< for an analysis, or for loops
  bool may_have_kinks_ = false;
};

}  // namespace simrun::sim
