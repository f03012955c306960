#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "sim/graph/sensitivity/differentiator.hpp"
#include "study/evaluators/single_run_evaluator.hpp"

namespace simrun::study {

/// Finds derivatives by some factors: exact ones where there are any, and central differences elsewhere.
class Gradients {
 public:
  struct Request {
    std::vector<std::size_t> factors{};
    std::vector<std::size_t> results{};
    /// Cells of the run's table, for a fit. `cell` is a position in a member's rows.
    struct Cell {
      std::string column;
      double time;
      std::size_t cell;
    };
    std::vector<Cell> cells{};
    Differentiator::Method method = Differentiator::Method::cheaper;
    bool only_differences = false;
    double step = 0;  ///< of the differences, relative to each value; 0 to choose
    /// Also run a little to each side, to detect nonsmoothness, and derivatives that need tighter tolerances.
    bool cross_checks = false;
  };

  struct Evaluation {
    Batch run;  ///< at the point itself; notes and warnings on the derivatives are among its messages
    std::vector<double> values{};    ///< of the factors
    std::vector<double> jacobian{};  ///< for each result and then each cell, by each factor
  };

  /// `ModelCache::request_parameter_slot` must have been called for each factor.
  Gradients(const SingleRunEvaluator& runs, const ModelCache& model_cache, Request request)
      : runs_(runs), model_cache_(model_cache), request_(std::move(request)) {}

  Evaluation at(Point point, const StopToken& stop_token) const;
  /// True if nothing that is known before a run stands in the way of exact derivatives.
  bool are_exact_at(Point point) const;

 private:
  struct Exact;
  class Evaluator;

  const Exact& exact_for(const SpecializedModel& specialized, bool is_strict = false) const;

  const SingleRunEvaluator& runs_;
  const ModelCache& model_cache_;
  Request request_;
};

}  // namespace simrun::study
