#pragma once

#include <string_view>

#include "core/namespaces.hpp"

namespace simrun::plot {

/// The text of this folder's scripts and of its style sheet. cmake/embed.cmake writes their definitions.
std::string_view report_script();
std::string_view report_style();

}  // namespace simrun::plot
