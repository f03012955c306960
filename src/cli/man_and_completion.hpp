#pragma once

#include <string>
#include <vector>

#include "core/namespaces.hpp"

namespace CLI {
class App;
}  // namespace CLI

namespace simrun::cli {

/// "man", and the names of the shells.
std::vector<std::string> generated_kinds();
/// The manual page or a shell's completion script, from the declaration of the command line.
std::string generate(const std::string& kind, const CLI::App& app);

}  // namespace simrun::cli
