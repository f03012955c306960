#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "observe/sink.hpp"

namespace simrun::api {

/// Keeps as much of a table as is needed to compare it with another: of many bodies, only the first.
class TableSample final : public Sink {
 public:
  static constexpr std::size_t max_cells = 4'000'000;

  void begin(const std::vector<ColumnInfo>& headings) override { headings_ = headings; }
  void row(std::span<const double> cells) override;
  void end() override {}

  const std::vector<ColumnInfo>& headings() const { return headings_; }
  std::size_t rows() const { return headings_.empty() ? 0 : cells_.size() / headings_.size(); }
  double at(std::size_t row, std::size_t column) const { return cells_[row * headings_.size() + column]; }

 private:
  std::vector<ColumnInfo> headings_;
  std::vector<double> cells_;
  std::size_t cells_at_instant_ = 0;
};

struct ColumnError {
  std::string name;
  double error = 0;       ///< the largest in the first run
  double late_error = 0;  ///< the same over the last tenth of the rows
};

/// The differences among the tables of three successively refined runs.
struct TableErrors {
  std::vector<ColumnError> columns;
  /// The time at which the first run diverges from the finest, if it ends up grossly different.
  std::optional<double> wrong_from;
  /// False if the last two differ grossly too.
  bool settles = true;
};

TableErrors compare_tables(const std::array<TableSample, 3>& tables);

}  // namespace simrun::api
