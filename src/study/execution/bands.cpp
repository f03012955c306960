#include "study/execution/bands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/time_grid.hpp"

namespace simrun::study {

std::vector<ColumnInfo> Bands::headings(const std::vector<ColumnInfo>& own) {
  std::vector<ColumnInfo> all{own.front(), {"members"}};
  for (const ColumnInfo& column : std::span(own).subspan(1)) {
    for (const char* statistic : {"mean", "sd", "p05", "p50", "p95"})
      all.push_back({.name = column_name(column.name, statistic), .dimension = column.dimension});
  }
  return all;
}

std::string Bands::column_name(std::string column, const std::string& statistic) {
  return column.insert(std::min(column.find(" ["), column.size()), "." + statistic);
}

void Bands::add(std::span<const double> rows) {
  if (capacity_ == 0 && !rows.empty())
    capacity_ = std::clamp<std::size_t>(std::bit_floor((1U << 22U) / rows.size()), 128, 1U << 14U);
  const double direction = grid_.span.direction();
  std::pair<double, std::size_t> key(not_a_number, 0);
  for (; !rows.empty(); rows = rows.subspan(1 + width_)) {
    const double time = rows[1];
    // A member that ends early has a last row at a time of its own.
    const auto is_on = [&](const TimeGrid& clock) {
      return std::abs(clock.at(std::round((time - clock.at(0)) / clock.step())) - time) <=
             1e-9 * std::abs(clock.step());
    };
    if (grid_.every && !is_on(*grid_.every) && !same_instant(time, grid_.span.stop)) continue;
    key = {direction * time, direction * time == key.first ? key.second + 1 : 0};
    Row& row = rows_[key];
    if (rows_.size() * width_ > limits::band_cells)
      fail_run(
          fmt::format("the bands have more than {} cells, which is the limit; lengthen output.every, or choose "
                      "fewer output.columns",
                      limits::band_cells));
    row.cells.resize(width_ - 1, {{}, QuantileSketch(capacity_)});
    ++row.members;
    for (std::size_t k = 0; k + 1 < width_; ++k) {
      if (!std::isfinite(rows[2 + k])) continue;
      row.cells[k].moments.add(rows[2 + k]);
      row.cells[k].quantiles.add(rows[2 + k]);
    }
  }
}

void Bands::write(Sink& sink) const {
  std::vector<double> cells;
  for (const auto& [key, row] : rows_) {
    cells = {grid_.span.direction() * key.first, row.members};
    for (const Cell& cell : row.cells) {
      cells.insert(cells.end(), {cell.moments.mean(), cell.moments.sd()});
      std::ranges::copy(cell.quantiles.at({0.05, 0.5, 0.95}), std::back_inserter(cells));
    }
    sink.row(cells);
  }
}

}  // namespace simrun::study
