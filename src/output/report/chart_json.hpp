#pragma once

#include <string>
#include <vector>

#include "output/plot/chart.hpp"

namespace simrun::plot {

/// What the report's script reads; types.js describes it. It holds no '<', so it can stand inside a script element.
std::string charts_json(const std::vector<Chart>& charts);

}  // namespace simrun::plot
