#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "study/evaluators/single_run_evaluator.hpp"
#include "study/read/names.hpp"
#include "study/read/study_build_context.hpp"
#include "study/study.hpp"

namespace simrun::study {

/// A decision variable: a factor that is optimised or fitted.
struct Variable {
  std::size_t factor;
  std::string name;
  double lower;
  double upper;
  double start;
  std::string unit{};  ///< that its bounds are written in, if that is not SI
  bool is_whole = false;
  std::optional<std::size_t> group{};  ///< of a fit's experiments, if it is fitted for that one alone
};

/// The declaration of `over`. That of `optimize` needs bounds, and takes whole numbers.
FieldSchema variables_field(bool is_of_optimize);
FieldSchema starts_field();
/// Throws `InputError`.
std::vector<Variable> read_variables(StudyBuildContext& build_context, const ConfigNode& over, bool takes_whole);

/// A point of the Sobol sequence in the unit cube, for multistart.
std::vector<double> spread_point(std::size_t size, std::uint64_t number);

/// Adds a trial to the table and to the count of work.
void add_trial(StudyContext& context, std::uint64_t number, Batch trial);
/// Gives the report the warnings and notes of the best trial.
void pass_on_messages(const Batch& best, RunResults& report);

/// A study that chooses each member from the results of those before. Its table is the history of its trials, and its
/// results start with best.PATH.
class IterativeStudy : public Study {
 public:
  /// The scenario without its study, and with the best values that `results` hold. Of those that are fitted for each
  /// experiment, it has the first's.
  Document best_scenario(const Results& results) const;

 protected:
  IterativeStudy(std::unique_ptr<ModelCache> model_cache, std::unique_ptr<MemberEvaluator> evaluator,
                 std::vector<Variable> variables, Document whole);

  /// A line for each variable's best value, also in the unit that its bounds are written in.
  TextTable format_best(const Results& results) const;
  void declare_history_figure(const std::string& result, plot::FigureSet& figure_set) const;

  std::vector<Variable> variables_;

 private:
  Document whole_;
};

/// A study's `optimize` or `fit`, while the scenario is read.
class SearchSpec {
 public:
  virtual ~SearchSpec() = default;

  /// What a trial runs, given the scenario of one run.
  virtual Document trial_scenario(Document run) { return run; }
  /// `runs` is the evaluator itself, or null if a trial is more than one run. Throws `InputError`.
  virtual std::unique_ptr<Study> make(BuildContext& reader, std::unique_ptr<ModelCache> model_cache,
                                      std::unique_ptr<MemberEvaluator> evaluator, const SingleRunEvaluator* runs,
                                      const Document& whole) = 0;

  std::vector<Variable> variables;
  /// Other factors that the first trial sets, and their values.
  std::vector<std::pair<std::size_t, double>> fixed;
};

FieldSchema optimize_field();
std::unique_ptr<SearchSpec> read_optimize(StudyBuildContext& build_context, const ConfigNode& optimize);

FieldSchema fit_field();
std::unique_ptr<SearchSpec> read_fit(StudyBuildContext& build_context, const ConfigNode& fit);

}  // namespace simrun::study
