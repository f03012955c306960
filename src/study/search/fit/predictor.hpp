#pragma once

#include <memory>
#include <string>
#include <vector>

#include "study/evaluators/single_run_evaluator.hpp"

namespace simrun::study {

/// One output at one time. A result has no time.
struct Reading {
  std::size_t output;
  double time;
};

struct Prediction {
  Batch run;                       ///< with the run's results, and its failure if there are no values
  std::vector<double> values{};    ///< for each reading
  std::vector<double> jacobian{};  ///< for each reading, by each factor, if it was asked for
  double accuracy = 0;             ///< of the values, relative to their size
  double rank_tolerance = 0;       ///< as in `Residuals`
};

/// Gives the model's values for some readings, and their derivatives by the fitted factors. Any threads can share it.
class Predictor {
 public:
  struct Setup {
    std::unique_ptr<ModelCache> model_cache;
    const CompiledScenario& sample;  ///< that the cache has discovered
    std::vector<std::string> outputs;
    std::vector<Reading> readings;
    std::vector<std::size_t> factors;
  };

  Predictor(Setup setup, bool keeps_rows);
  virtual ~Predictor() = default;

  virtual Prediction at(Point point, bool with_jacobian, const StopToken& stop_token) const = 0;

  const ModelCache& model_cache() const { return *setup_.model_cache; }

 protected:
  Setup setup_;
  SingleRunEvaluator runs_;
};

/// Reads the outputs from the table of a run, which must have just those columns, and rows at `row_times`.
std::unique_ptr<Predictor> column_predictor(Predictor::Setup setup, std::span<const double> row_times);
/// The outputs are results, and each has one reading.
std::unique_ptr<Predictor> result_predictor(Predictor::Setup setup);

}  // namespace simrun::study
