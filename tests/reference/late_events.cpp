#include "late_events.hpp"

#include <algorithm>
#include <cmath>

namespace reference {
namespace {

double grid_difference(double a, double b) { return std::round((a - b) * grid_per_second) / grid_per_second; }

}  // namespace

Json with_late_events(Json written, double start) {
  if (!written["model"].contains("events")) return written;
  for (Json& event : written["model"]["events"]) {
    if (event.contains("offset")) {
      const double delay = event["offset"];
      event.erase("offset");
      event["after"] = delay;
      if (event.contains("until")) event["until"] = grid_difference(event["until"], delay);
    }
    if (!event.contains("at")) continue;
    std::vector<double> times = event["at"].is_array() ? event["at"] : Json::array({event["at"]});
    std::erase_if(times, [&](double time) { return time < start; });
    if (times.empty()) continue;
    const double delay = grid_difference(std::ranges::min(times), start);
    for (double& time : times) time = grid_difference(time, delay);
    event["at"] = times;
    event["after"] = delay;
  }
  return written;
}

}  // namespace reference
