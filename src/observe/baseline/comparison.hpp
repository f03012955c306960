#pragma once

#include <vector>

#include "observe/baseline/baseline.hpp"

namespace simrun::observe {

/// A sink that compares a run's table with its baseline, and forwards the rows.
class BaselineComparison final : public Sink {
 public:
  /// Both must outlive it. `next` may be null.
  BaselineComparison(const Baseline& baseline, Sink* next);

  void begin(const std::vector<ColumnInfo>& headings) override;
  void label(std::size_t column, std::size_t index, std::string_view text) override;
  void row(std::span<const double> cells) override;
  void end() override;

  /// Adds `baseline.COLUMN` for each column. That of the first says whether the rows cover the same ground.
  void add_checks(std::vector<Check>& checks) const;

 private:
  const Baseline& baseline_;
  Sink* next_;
  StringInterner texts_;
  std::vector<std::vector<double>> labels_;  ///< for each of the baseline's columns, as numbers in `texts_`
  std::vector<std::vector<double>> values_;
  std::size_t rows_ = 0;  ///< seen, which may be more than are kept
};

}  // namespace simrun::observe
