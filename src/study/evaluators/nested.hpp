#pragma once

#include <memory>

#include "study/execution/executor.hpp"
#include "study/execution/member_log.hpp"

namespace simrun::study {

/// Callbacks for each finished batch, in member order.
struct BatchCallbacks {
  std::function<void(Batch&)> check_members{};  ///< may add messages, before they are counted
  std::function<void(Batch&)> pass_on{};        ///< may take the batch
  std::vector<Dataset>* datasets = nullptr;
};

/// Runs members, and adds their statistics to the report.
MemberLog run_design(const StudyJob& work, MemberRange range, Executor& executor, RunResults& report,
                     const BatchCallbacks& callbacks = {});

/// A whole study for each member of another, such as the replications of each point of a sweep.
std::unique_ptr<MemberEvaluator> nested(std::unique_ptr<Design> design, std::unique_ptr<MemberEvaluator> inner,
                                        const ModelCache& model_cache);

/// Adds NAME.change to each result: its difference from the same run with `factor` at 0, on the same random numbers.
std::unique_ptr<MemberEvaluator> paired(std::unique_ptr<MemberEvaluator> inner, std::size_t factor);

/// Copies the messages of a one-member batch to member i of another.
void adopt_messages(const Batch& from, Batch& to, std::size_t i);

}  // namespace simrun::study
