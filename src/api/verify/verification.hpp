#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/verify/table_errors.hpp"
#include "sim/run_loop.hpp"

namespace simrun::api {

struct ErrorEstimate {
  Result result;
  std::optional<double> error{};  ///< nothing if a tighter run gives the result no value
  int digits = 0;
};

/// How far a run can be trusted, judged by running it again more tightly.
struct Verification {
  bool was_made = false;
  std::string method{};                    ///< a sentence: what was done, or why nothing could be
  std::vector<ErrorEstimate> estimates{};  ///< of the results that have a value
  TableErrors table{};
  std::vector<std::string> marginal_checks{};  ///< whose outcome the error could change
  std::vector<Warning> warnings{};
};

/// `done` is a complete run of `document`. The reruns take about seven times its work.
/// The reruns set `integrator.tighten`, which reaches every model that reads an integrator and every member of a study;
/// a model that refuses it has nothing to tighten.
Verification verify(const Document& document, const Registry& registry, Execution& done, const StopRequest& must_stop);

}  // namespace simrun::api
