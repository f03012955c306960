#pragma once

#include <memory>
#include <string>
#include <vector>

#include "study/groundwork.hpp"
#include "study/runs.hpp"
#include "study/study.hpp"

namespace simrun::study {

/// A factor whose best value is looked for.
struct Variable {
  std::size_t factor;
  std::string name;
  double least;
  double most;
  double start;
  std::string unit{};  ///< that its bounds are written in, if that is not SI
};

/// The declaration of `over`.
Field variables_field(bool needs_bounds);
Field starts_field();
/// Throws `InputError`.
std::vector<Variable> read_variables(Groundwork& groundwork, const Entry& over);

/// One of a sequence of points that fill the unit cube evenly, for further starts.
std::vector<double> spread_point(std::size_t size, std::uint64_t number);

/// A study that chooses each member from what came of those before. Its table is the history of its trials, and its
/// results start with best.PATH.
class Search : public Study {
 public:
  /// The scenario without its study, and with the best values that `results` hold.
  Document best_scenario(const Results& results) const;

 protected:
  Search(std::unique_ptr<Workshop> workshop, std::unique_ptr<Experiment> experiment, std::vector<Variable> variables,
         Document whole);

  std::vector<double> point_at(const Stage& stage, std::span<const double> values) const;
  /// Adds a trial to the table and to the count of work.
  static void add_trial(Stage& stage, std::uint64_t number, Batch trial);
  /// Gives the report the warnings and notes of the best trial.
  static void pass_on_remarks(const Batch& best, Report& report);
  /// A line for each variable's best value, also in the unit that its bounds are written in.
  Lines explain_best(const Results& results) const;
  void illustrate_history(const std::string& result, plot::Gallery& gallery) const;

  std::vector<Variable> variables_;

 private:
  Document whole_;
};

/// A study's `optimize` or `fit`, while the scenario is read.
class SearchPlan {
 public:
  virtual ~SearchPlan() = default;

  /// What a trial runs, given the scenario of one run.
  virtual Document trial_scenario(Document run) const { return run; }
  virtual bool reads_rows() const { return false; }
  /// `runs` is the experiment itself, or null if a trial is more than one run. Throws `InputError`.
  virtual std::unique_ptr<Study> make(Reader& reader, std::unique_ptr<Workshop> workshop,
                                      std::unique_ptr<Experiment> experiment, const Runs* runs,
                                      const Document& whole) = 0;

  std::vector<Variable> variables;
};

Field optimize_field();
std::unique_ptr<SearchPlan> read_optimize(Groundwork& groundwork, const Entry& optimize);

Field fit_field();
std::unique_ptr<SearchPlan> read_fit(Groundwork& groundwork, const Entry& fit);

}  // namespace simrun::study
