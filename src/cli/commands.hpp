#pragma once

#include "cli/arguments.hpp"
#include "cli/console.hpp"

/// Each command returns its exit code, or throws `Error`.
namespace simrun::cli {

int check_scenarios(const Arguments& arguments, Console& console);
int test_scenarios(const Arguments& arguments, Console& console);

/// What `list`, `describe`, `new` and `schema` print.
std::string reference_text(const Arguments& arguments);

void print(const std::string& text);

}  // namespace simrun::cli
