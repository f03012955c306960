#pragma once

#include <string>
#include <vector>

#include "output/plot/chart.hpp"
#include "output/plot/study/member_list.hpp"
#include "sim/execution.hpp"

namespace simrun::plot {

/// One page that needs no other file, about a run that has ended. The same input gives the same bytes.
std::string report_html(const Execution& execution, const Json& scenario, const std::vector<Chart>& charts,
                        const MemberList& members);

}  // namespace simrun::plot
