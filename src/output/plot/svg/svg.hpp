#pragma once

#include <string>
#include <vector>

#include "output/plot/chart.hpp"

namespace simrun::plot {

/// One sheet with all the charts, in two columns if there are several. The same charts give the same bytes.
std::string svg_sheet(const std::string& title, const std::vector<Chart>& charts);

}  // namespace simrun::plot
