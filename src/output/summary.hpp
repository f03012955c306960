#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "sim/execution.hpp"

namespace simrun::output {

using TextWriter = std::function<void(std::string_view)>;

/// Of a run that has ended, in parts. The same input gives the same bytes.
void write_summary(const Execution& execution, const Json& verification, const TextWriter& write);
/// The same as one text.
std::string summary_json(const Execution& execution, const Json& verification = {});

/// A result for a person, in the unit that the scenario wrote.
struct ResultLine {
  std::string name;
  std::string value;
};

/// The ends of a confidence interval follow their result, and share its line.
std::vector<ResultLine> result_lines(const CompiledScenario& compiled, std::span<const Result> results);
/// The model's own account of its results, in those units. Each line starts with a line break. It may be empty.
std::string explanation(const Execution& execution);

/// The summary in a few lines, for a person. It leaves out the warnings, the failed checks and the error.
std::string readable_summary(const Execution& execution);

const char* version();

}  // namespace simrun::output
