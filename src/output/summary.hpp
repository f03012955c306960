#pragma once

#include <string>

#include "sim/execution.hpp"

namespace simrun::output {

/// Of a run that has ended. The same input gives the same bytes.
std::string summary_json(const Execution& execution, const Json& verification = {});

/// The same in a few lines, for a person. It leaves out the warnings, the failed checks and the error.
std::string readable_summary(const Execution& execution);

const char* version();

}  // namespace simrun::output
