#pragma once

#include <memory>

#include "study/execution/executor.hpp"
#include "study/execution/member_log.hpp"

namespace simrun::study {

/// What watches a study's members, as they come in order.
struct BatchCallbacks {
  std::function<void(Batch&)> judge{};    ///< may add remarks, before they are counted
  std::function<void(Batch&)> pass_on{};  ///< may take the batch
  std::vector<Dataset>* datasets = nullptr;
};

/// Runs members, and adds what is concluded from them to the report.
MemberLog run_design(const StudyJob& work, MemberRange range, Executor& executor, RunResults& report,
                     const BatchCallbacks& callbacks = {});

/// A whole study for each member of another, such as the replications of each point of a sweep.
std::unique_ptr<MemberEvaluator> nested(std::unique_ptr<Design> design, std::unique_ptr<MemberEvaluator> inner,
                                        const ModelCache& model_cache);

/// Adds NAME.change to each result: its difference from the same run with `factor` at 0, on the same random numbers.
std::unique_ptr<MemberEvaluator> paired(std::unique_ptr<MemberEvaluator> inner, std::size_t factor);

/// Copies what one experiment said of its only member to member i of a batch.
void adopt_remarks(const Batch& from, Batch& to, std::size_t i);

}  // namespace simrun::study
