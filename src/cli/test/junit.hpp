#pragma once

#include <span>
#include <string>

#include "cli/test/outcome.hpp"

namespace simrun::cli {

/// JUnit XML: a suite for each file, with a case for its run and one for each check. No two cases share a name.
std::string junit_xml(std::span<const TestOutcome> outcomes);

}  // namespace simrun::cli
