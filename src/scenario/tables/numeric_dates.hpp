#pragma once

#include "scenario/tables/data_table.hpp"

namespace simrun::scenario {

/// For a column of times that has no unit. If its numbers can hardly be anything but dates (Unix times in milliseconds
/// or less, a spreadsheet's serial days, or 20240501), makes it a column of dates, with a note. Warns if they only may
/// be.
void recognize_numeric_dates(DataColumn& column, DataTable& table);

}  // namespace simrun::scenario
