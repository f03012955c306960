#pragma once

#include <string>
#include <vector>

#include "output/plot/chart.hpp"

namespace simrun::plot {

struct Tick {
  double at = 0;
  std::string label;
};

/// The smallest of 1, 2 and 5 times a power of ten that is not below `min_step`.
double round_step(double min_step);

/// A multiple of `step`, with just the digits that tell it from the next. `largest` picks the notation for a whole
/// axis.
std::string number_label(double value, double step, double largest);

/// Round values, no more than about `room` of them. The report's axes.js does the same for a zoomed axis.
std::vector<Tick> ticks(const Scale& scale, double room);

}  // namespace simrun::plot
