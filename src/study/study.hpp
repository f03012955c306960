#pragma once

#include <functional>
#include <memory>

#include "study/designs/design.hpp"
#include "study/execution/member_table.hpp"

namespace simrun::study {

/// The inputs and outputs of one execution of a study.
struct StudyContext {
  std::vector<double> origin;
  const RunOptions& options;
  const StopToken& stop_token;
  /// Passes members on to the table. It takes the batch's contents, and may wait until there is room.
  std::function<void(Batch&)> show;
  bool has_figures = false;  ///< if not, nothing reads `datasets`
  RunResults report{};
  std::vector<Dataset> datasets{};
};

/// Many runs, as one model. Each step of its run is one member, and its columns are those of the members' table.
///
/// The work goes on in a thread of its own, so that whoever drives the run can write rows and heed signals meanwhile.
class Study : public Model {
 public:
  const OutputSchema& output_schema() const final { return schema_; }
  std::unique_ptr<Run> start(const RunSetup& setup) const final;

  /// Does all the work, and fills in the context's report.
  virtual void run_study(StudyContext& context) const = 0;
  /// How many members the whole study has, if that is known.
  virtual std::optional<std::uint64_t> member_count() const { return std::nullopt; }

  const ModelCache& model_cache() const { return *model_cache_; }
  const MemberEvaluator& evaluator() const { return *evaluator_; }
  const TableLayout& table() const { return table_; }
  void set_table(TableLayout layout);

 protected:
  /// `factors` are those that the table shows.
  Study(std::unique_ptr<ModelCache> model_cache, std::unique_ptr<MemberEvaluator> evaluator,
        const std::vector<std::size_t>& factors);

  OutputSchema schema_;

 private:
  std::unique_ptr<ModelCache> model_cache_;
  std::unique_ptr<MemberEvaluator> evaluator_;
  TableLayout table_;
};

/// Each line starts with a line break, and the cells stand in columns.
std::string aligned(const TextTable& lines);

}  // namespace simrun::study
