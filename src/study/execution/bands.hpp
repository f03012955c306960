#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/statistics/quantile_sketch.hpp"
#include "core/statistics/running_moments.hpp"
#include "core/time_grid.hpp"
#include "observe/sink.hpp"

namespace simrun::study {

/// The times that the members' rows have in common, in the unit of the table.
struct BandGrid {
  TimeSpan span{};
  std::optional<TimeGrid> every{};  ///< without it, every row counts
};

/// The mean and the percentiles of each column over the members, at each time.
class Bands {
 public:
  Bands(const BandGrid& grid, std::size_t width) : grid_(grid), width_(width) {}

  /// The time, `members`, and the statistics of each other column.
  static std::vector<ColumnInfo> headings(const std::vector<ColumnInfo>& own);
  /// The name of one of them, such as "x.mean". A unit stays at the end, as in "x.mean [ft]".
  static std::string column_name(std::string column, const std::string& statistic);

  /// One member's rows, each after its number.
  void add(std::span<const double> rows);
  void write(Sink& sink) const;

 private:
  struct Cell {
    RunningMoments moments;
    QuantileSketch quantiles;
  };
  struct Row {
    double members = 0;
    std::vector<Cell> cells;
  };

  const BandGrid& grid_;
  std::size_t width_;
  std::size_t capacity_ = 0;
  /// By time in the order of the run, and then by turn, for a model that has a row for each body.
  std::map<std::pair<double, std::size_t>, Row> rows_;
};

}  // namespace simrun::study
