#pragma once

#include <memory>
#include <span>
#include <vector>

#include "study/search/fit/linearization.hpp"
#include "study/search/fit/observations.hpp"
#include "study/search/fit/predictor.hpp"
#include "study/search/iterative_study.hpp"

namespace simrun::study {

/// All the experiments, run at one value of each variable.
struct FitTrial {
  Batch row;  ///< of the fit's history
  Residuals residuals{};
  std::vector<double> predicted{};             ///< for each observation, experiment by experiment
  std::vector<std::vector<double>> results{};  ///< of each experiment's run
};

/// The scenario of one run, for the span of an experiment.
Document with_span(Document run, const Observations& data, const Experiment& experiment);

/// Compares the model with the data. Its results are the columns of a fit's history: the variables that belong to one
/// group, `rmse`, and the runs' own results, each of which has a value only where all the runs agree on it.
class ResidualEvaluator final : public MemberEvaluator {
 public:
  /// `like` is a cache of the scenario of one run, which is `run`. It must outlive this. Throws `InputError`.
  ResidualEvaluator(BuildContext& reader, const ModelCache& like, Document run, Observations observed,
                    std::vector<Variable> fitted);

  /// Each group then has the point's value of a factor.
  void run(Batch& batch, const StopToken& stop_token) const override;
  /// `x` has a value for each variable. The experiments run side by side.
  FitTrial trial(Point origin, std::span<const double> x, bool with_jacobian, const StopToken& stop_token) const;
  /// The matched columns of one experiment at many times, after a column of those. It may end early.
  std::vector<double> curve(std::size_t experiment, Point origin, std::span<const double> x,
                            const StopToken& stop_token) const;
  /// The weighted residual of one value, and its derivative by the predicted value.
  std::pair<double, double> residual(const Observation& observed, double predicted) const;

  const std::vector<OutputVariable>& run_results() const { return like_.results(); }
  /// The position of `rmse` among the results.
  std::size_t rmse_position() const { return results.size() - run_results().size() - 1; }

  const Observations data;
  const std::vector<Variable> variables;

 private:
  std::vector<double> point_of(const Experiment& experiment, Point origin, std::span<const double> x) const;
  std::unique_ptr<Predictor> make_predictor(const Experiment& experiment, std::vector<Reading> readings, Point point,
                                            BuildContext* reader) const;
  const Predictor& predictor_of(std::size_t experiment) const {
    return *predictors_[data.are_results ? 0 : experiment];
  }
  /// Why a prediction cannot be compared with the experiment's values, or nothing.
  std::string fault_of(const Experiment& experiment, const Prediction& prediction) const;
  void add_residuals(const Experiment& experiment, const Prediction& prediction, std::span<const double> x,
                     FitTrial& trial) const;
  void add_results(std::size_t experiment, const Batch& run, FitTrial& trial) const;

  const ModelCache& like_;
  Document run_;
  std::vector<std::size_t> factors_;                    ///< that are fitted
  std::vector<std::vector<std::size_t>> variables_of_;  ///< for each group, the variable of each of those factors
  std::vector<std::unique_ptr<Predictor>> predictors_;  ///< for each experiment; where results are matched, one for all
};

}  // namespace simrun::study
