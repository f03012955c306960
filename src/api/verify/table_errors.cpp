#include "api/verify/table_errors.hpp"

#include <algorithm>
#include <cmath>

#include "api/verify/estimate.hpp"
#include "core/constants.hpp"

namespace simrun::api {
namespace {

using Tables = std::array<TableSample, 3>;

/// Fractions of a column's range.
constexpr double visible_gap = 0.01;
constexpr double gross_gap = 0.1;

bool is_key_column(const ColumnInfo& heading, std::size_t column) {
  return column == 0 || heading.name == "t" || heading.name == "id";
}

/// The rows, from the top, that stand for the same time, body or member in all three.
std::size_t matching_rows(const Tables& tables) {
  const std::vector<ColumnInfo>& headings = tables[0].headings();
  std::size_t rows = tables[0].rows();
  for (const TableSample& other : tables) {
    rows = other.headings().size() == headings.size() ? std::min(rows, other.rows()) : 0;
    for (std::size_t k = 0; k < headings.size(); ++k) {
      for (std::size_t row = 0; is_key_column(headings[k], k) && row < rows; ++row) {
        if (other.at(row, k) != tables[0].at(row, k)) rows = row;
      }
    }
  }
  return rows;
}

std::vector<std::size_t> measured_columns(const std::vector<ColumnInfo>& headings) {
  std::vector<std::size_t> columns;
  for (std::size_t k = 0; k < headings.size(); ++k) {
    if (!is_key_column(headings[k], k) && headings[k].labels.empty()) columns.push_back(k);
  }
  return columns;
}

/// In a periodic box, the images that are nearest to the last.
RefinementTriple cells_at(const Tables& tables, std::size_t row, std::size_t column) {
  RefinementTriple cells{tables[0].at(row, column), tables[1].at(row, column), tables[2].at(row, column)};
  if (const auto& extent = tables[0].headings()[column].extent; extent && extent->is_periodic) {
    for (double& cell : cells) cell = cells[2] + std::remainder(cell - cells[2], extent->max - extent->min);
  }
  return cells;
}

/// Each column's range. A column that is all rounding error beside the others is given a larger one.
std::vector<double> scales_of(const TableSample& table, std::span<const std::size_t> columns) {
  std::vector<double> scales;
  double largest = 0;
  for (const std::size_t column : columns) {
    double low = infinity;
    double high = -infinity;
    for (std::size_t row = 0; row < table.rows(); ++row) {
      if (!std::isfinite(table.at(row, column))) continue;
      low = std::min(low, table.at(row, column));
      high = std::max(high, table.at(row, column));
    }
    scales.push_back(high - low);
    largest = std::max({largest, high, -low});
  }
  for (double& scale : scales) scale = std::max(scale, 1e-7 * largest);
  return scales;
}

/// The largest errors at one time, as fractions of their columns' ranges.
struct SampledRow {
  double time = 0;
  double first_to_last = 0;
  double second_to_last = 0;
};

std::vector<SampledRow> gaps_in_time(const Tables& tables, std::size_t rows, std::span<const std::size_t> columns) {
  const std::vector<double> scales = scales_of(tables[2], columns);
  std::vector<SampledRow> instants;
  for (std::size_t row = 0; row < rows; ++row) {
    const double time = tables[0].at(row, 0);
    if (instants.empty() || instants.back().time != time) instants.push_back({time});
    SampledRow& now = instants.back();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const RefinementTriple cells = cells_at(tables, row, columns[i]);
      now.first_to_last = std::max(now.first_to_last, std::abs(cells[0] - cells[2]) / scales[i]);
      now.second_to_last = std::max(now.second_to_last, std::abs(cells[1] - cells[2]) / scales[i]);
    }
  }
  return instants;
}

/// The first time from which a gap is mostly above `limit`. A jump that comes a little late opens one only briefly.
std::optional<double> lasting_gap(std::span<const SampledRow> instants, double SampledRow::* gap, double limit) {
  constexpr std::size_t window = 10;
  const auto is_open = [&](const SampledRow& instant) { return instant.*gap > limit; };
  for (std::size_t i = 0; i < instants.size(); ++i) {
    const auto next = instants.subspan(i, std::min(window, instants.size() - i));
    if (is_open(instants[i]) && 2 * static_cast<std::size_t>(std::ranges::count_if(next, is_open)) > window)
      return instants[i].time;
  }
  return std::nullopt;
}

}  // namespace

void TableSample::row(std::span<const double> cells) {
  constexpr std::size_t max_at_instant = 2000;
  if (rows() == 0 || cells.front() != at(rows() - 1, 0)) cells_at_instant_ = 0;
  if (cells_at_instant_ >= max_at_instant || cells_.size() >= max_cells) return;
  cells_at_instant_ += cells.size();
  cells_.insert(cells_.end(), cells.begin(), cells.end());
}

TableErrors compare_tables(const Tables& tables) {
  TableErrors gaps;
  const std::size_t rows = matching_rows(tables);
  if (rows == 0) return gaps;
  const std::vector<ColumnInfo>& headings = tables[0].headings();
  const std::vector<std::size_t> columns = measured_columns(headings);
  for (const std::size_t column : columns) {
    ColumnError& gap = gaps.columns.emplace_back(ColumnError{headings[column].name});
    for (std::size_t row = 0; row < rows; ++row) {
      const double error = error_of_first(cells_at(tables, row, column));
      gap.error = std::max(gap.error, error);
      if (10 * row >= 9 * rows) gap.late_error = std::max(gap.late_error, error);
    }
  }
  if (headings.front().name != "t") return gaps;

  const std::vector<SampledRow> instants = gaps_in_time(tables, rows, columns);
  const auto tight_runs_part = lasting_gap(instants, &SampledRow::second_to_last, gross_gap);
  gaps.settles = !tight_runs_part;
  if (tight_runs_part || lasting_gap(instants, &SampledRow::first_to_last, gross_gap)) {
    gaps.wrong_from = lasting_gap(instants, &SampledRow::first_to_last, visible_gap);
    if (!gaps.wrong_from) gaps.wrong_from = tight_runs_part;
  }
  return gaps;
}

}  // namespace simrun::api
