#pragma once

#include <memory>

#include "study/executor.hpp"
#include "study/roll.hpp"

namespace simrun::study {

/// What watches a study's members, as they come in order.
struct Onlooker {
  std::function<void(Batch&)> judge{};    ///< may add remarks, before they are counted
  std::function<void(Batch&)> pass_on{};  ///< may take the batch
  std::vector<Dataset>* datasets = nullptr;
};

/// Runs members, and adds what is concluded from them to the report.
Roll carry_out(const Work& work, Range range, Executor& executor, Report& report, const Onlooker& onlooker = {});

/// A whole study for each member of another, such as the replications of each point of a sweep.
std::unique_ptr<Experiment> nested(std::unique_ptr<Design> design, std::unique_ptr<Experiment> inner,
                                   const Workshop& workshop);

/// Adds NAME.change to each result: its difference from the same run with `factor` at 0, on the same random numbers.
std::unique_ptr<Experiment> paired(std::unique_ptr<Experiment> inner, std::size_t factor);

/// Copies what one experiment said of its only member to member i of a batch.
void adopt_remarks(const Batch& from, Batch& to, std::size_t i);

}  // namespace simrun::study
