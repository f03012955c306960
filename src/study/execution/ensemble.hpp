#pragma once

#include <memory>
#include <vector>

#include "observe/expectation.hpp"
#include "study/execution/executor.hpp"
#include "study/study.hpp"

namespace simrun::study {

/// A study whose members are all known beforehand, so that they can run in any order, anywhere.
class Ensemble final : public Study {
 public:
  Ensemble(std::unique_ptr<ModelCache> model_cache, std::unique_ptr<MemberEvaluator> evaluator,
           std::unique_ptr<Design> design);

  void run_study(StudyContext& context) const override;
  std::optional<std::uint64_t> member_count() const override { return design_->count; }
  std::string format_summary(const Results& results) const override;
  std::string format_partial_summary(const Results& results) const override;
  void declare_figures(plot::FigureSet& figure_set) const override;

  const Design& design() const { return *design_; }
  /// A member's values, as in "k = 2, m = 0.5 kg".
  std::string describe_member(std::uint64_t member) const;
  /// One member as a scenario of its own, and the number of its replication.
  std::pair<Document, std::uint64_t> member_alone(std::uint64_t member) const;
  /// Notes which whole arrays `output.results` lists.
  void keep_arrays(const ConfigNode& results);

  /// On results that a member has beyond those of its runs, which check themselves.
  std::vector<Expectation> expectations;
  /// All the results that are checked for each member.
  std::vector<std::string> checked;
  /// The results NAME.missing whose statistics are checked, among those of the study and those of each member.
  std::vector<std::size_t> gaps_of_study;
  std::vector<std::size_t> gaps_of_members;
  /// The scenario, without what is about the study as a whole.
  Document for_members;

 private:
  void check_members(Batch& batch) const;
  void warn_of_gaps(RunResults& report, std::uint64_t failed) const;
  void declare_time_figures(plot::FigureSet& figure_set) const;

  std::unique_ptr<Design> design_;
};

}  // namespace simrun::study
