#pragma once

#include <vector>

#include "output/plot/chart.hpp"

namespace simrun::plot {

/// The ends of a figure's axes that the data does not decide. NaN for one that it does.
struct FixedEnds {
  AxisRange x;
  AxisRange y;
};

/// Sets a chart's ranges to hold what it draws, with a margin where a mark would otherwise touch the frame.
void fit_ranges(Chart& chart, const FixedEnds& fixed);

/// Draws finer a line that would fill the frame, and dashes one that would hide another.
void tune_lines(Chart& chart);

/// Shows a scale of seconds in the unit that suits its size, and returns the factor for its coordinates.
double choose_time_unit(Scale& scale);
void rescale(Chart& chart, Point factor);

/// Moves the lines that others dwarf to a chart of their own, as often as it takes. The ranges must be fitted again.
std::vector<Chart> split_by_size(Chart chart);

}  // namespace simrun::plot
