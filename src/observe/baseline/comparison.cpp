#include "observe/baseline/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/text.hpp"
#include "observe/baseline/mismatches.hpp"

namespace simrun::observe {
namespace {

using Rows = std::vector<std::size_t>;

/// The rows of one body or actor in each table.
struct ComparedColumn {
  Rows found;
  Rows expected;
};

class TableComparer {
 public:
  TableComparer(const Baseline& baseline, const std::vector<std::vector<double>>& found, const StringInterner& texts)
      : baseline_(baseline), columns_(baseline.columns), found_(found), texts_(texts) {
    const std::optional<std::size_t>& key = baseline.series;
    for (std::size_t row = 0; row < found[0].size(); ++row) series_[key ? found[*key][row] : 0].found.push_back(row);
    for (std::size_t row = 0; row < columns_[0].values.size(); ++row)
      series_[key ? columns_[*key].values[row] : 0].expected.push_back(row);
  }

  /// Why the two tables do not cover the same ground, or nothing.
  std::string mismatch_of_rows() const {
    if (!baseline_.is_in_time) {
      if (found_[0].size() == columns_[0].values.size()) return mismatch_of_column(0);
      return fmt::format("the table has {} rows, and the baseline has {}", found_[0].size(), columns_[0].values.size());
    }
    for (const auto& [key, rows] : series_) {
      if (rows.expected.empty()) return "the baseline has no rows" + of(key);
      if (rows.found.empty()) return "the table has no rows" + of(key);
      const std::vector<double>& expected = columns_[0].values;
      const std::array ends{found_[0][rows.found.front()], found_[0][rows.found.back()],
                            expected[rows.expected.front()], expected[rows.expected.back()]};
      if (std::max(gap_between(ends[0], ends[2]), gap_between(ends[1], ends[3])) > columns_[0].tolerance) {
        return fmt::format("the rows{} go from {} = {} to {}, and in the baseline from {} to {}", of(key),
                           columns_[0].title(), exact_text(ends[0]), exact_text(ends[1]), exact_text(ends[2]),
                           exact_text(ends[3]));
      }
    }
    return "";
  }

  /// Where a column first leaves the baseline, or nothing.
  std::string mismatch_of_column(std::size_t k) const {
    std::string message;
    double earliest = infinity;
    for (const auto& [key, rows] : series_) {
      const MismatchTracker mismatches = compare(k, rows);
      if (!mismatches.first || !mismatches.worst || mismatches.first->time >= earliest) continue;
      const Mismatch& first = *mismatches.first;
      earliest = first.time;
      const int digits = rounded_text(first.found) == rounded_text(first.expected) ? 17 : 7;
      message =
          fmt::format("{}{} is {} {}, and the baseline has {}", columns_[k].title(), of(key),
                      cell_text(k, first.found, digits), location_text(first), cell_text(k, first.expected, digits));
      if (columns_[k].heading->labels.empty() && std::isfinite(mismatches.worst->gap)) {
        message += fmt::format("; the gap reaches {} {}, and may be {}", rounded_text(mismatches.worst->gap, 3),
                               location_text(*mismatches.worst), rounded_text(columns_[k].tolerance, 3));
      }
    }
    return message;
  }

 private:
  MismatchTracker compare(std::size_t k, const ComparedColumn& rows) const {
    MismatchTracker mismatches(columns_[k].tolerance);
    if (baseline_.is_in_time) {
      compare_curves(curve(found_[0], found_[k], rows.found),
                     curve(columns_[0].values, columns_[k].values, rows.expected), baseline_.time_slack, mismatches);
      return mismatches;
    }
    for (std::size_t row = 0; row < std::min(rows.found.size(), rows.expected.size()); ++row) {
      const double found = found_[k][row];
      const double expected = columns_[k].values[row];
      mismatches.consider({static_cast<double>(row), found, expected, gap_between(found, expected)});
    }
    return mismatches;
  }

  Polyline curve(const std::vector<double>& times, const std::vector<double>& values, const Rows& rows) const {
    Polyline points;
    for (const std::size_t row : rows) {
      points.times.push_back(baseline_.direction * times[row]);
      points.values.push_back(values[row]);
    }
    return points;
  }

  std::string cell_text(std::size_t k, double value, int digits = 7) const {
    if (std::isnan(value)) return "none";
    return columns_[k].heading->labels.empty() ? rounded_text(value, digits) : quote(texts_.text_of(value));
  }

  std::string of(double key) const {
    return baseline_.series ? " of " + columns_[*baseline_.series].name + " " + cell_text(*baseline_.series, key) : "";
  }

  std::string location_text(const Mismatch& mismatch) const {
    const double first_cell =
        baseline_.is_in_time ? baseline_.direction * mismatch.time : found_[0][static_cast<std::size_t>(mismatch.time)];
    return "at " + columns_[0].title() + " = " + cell_text(0, first_cell);
  }

  const Baseline& baseline_;
  const std::vector<Baseline::Column>& columns_;
  const std::vector<std::vector<double>>& found_;
  const StringInterner& texts_;
  std::map<double, ComparedColumn> series_;
};

}  // namespace

BaselineComparison::BaselineComparison(const Baseline& baseline, Sink* next)
    : baseline_(baseline), next_(next), texts_(baseline.texts), values_(baseline.columns.size()) {
  for (const Baseline::Column& column : baseline.columns) {
    std::vector<double>& numbers = labels_.emplace_back();
    for (const std::string& text : column.heading->labels) numbers.push_back(texts_.number_of(text));
  }
}

void BaselineComparison::begin(const std::vector<ColumnInfo>& headings) {
  if (next_ != nullptr) next_->begin(headings);
}

void BaselineComparison::label(std::size_t column, std::size_t index, std::string_view text) {
  if (next_ != nullptr) next_->label(column, index, text);
  const auto found = std::ranges::find(baseline_.columns, column, &Baseline::Column::heading_index);
  if (found == baseline_.columns.end()) return;
  std::vector<double>& numbers = labels_[static_cast<std::size_t>(found - baseline_.columns.begin())];
  numbers.resize(std::max(numbers.size(), index + 1));
  numbers[index] = texts_.number_of(text);
}

void BaselineComparison::row(std::span<const double> cells) {
  if (next_ != nullptr) next_->row(cells);
  // A table that is far longer than its baseline fails, and must not fill the memory first.
  constexpr std::size_t spare_cells = 10'000'000;
  if (++rows_ > 10 * baseline_.columns[0].values.size() + spare_cells / values_.size()) return;
  for (std::size_t k = 0; k < values_.size(); ++k) {
    const double cell = cells[baseline_.columns[k].position];
    if (labels_[k].empty()) {
      values_[k].push_back(std::isfinite(cell) ? cell : not_a_number);
    } else {
      values_[k].push_back(std::isnan(cell) ? texts_.number_of("") : labels_[k][static_cast<std::size_t>(cell)]);
    }
  }
}

void BaselineComparison::end() {
  if (next_ != nullptr) next_->end();
}

void BaselineComparison::add_checks(std::vector<Check>& checks) const {
  const auto add = [&](const Baseline::Column& column, const std::string& mismatch) {
    checks.push_back({"baseline." + column.name, mismatch.empty(),
                      mismatch.empty() ? column.title() + " agrees with the baseline" : mismatch});
  };
  if (rows_ > values_[0].size()) {
    return add(baseline_.columns[0], fmt::format("the table has {} rows, too many to compare with the baseline's {}",
                                                 rows_, baseline_.columns[0].values.size()));
  }
  const TableComparer comparer(baseline_, values_, texts_);
  add(baseline_.columns[0], comparer.mismatch_of_rows());
  for (std::size_t k = 1; k < values_.size(); ++k) {
    if (k != baseline_.series) add(baseline_.columns[k], comparer.mismatch_of_column(k));
  }
}

}  // namespace simrun::observe
