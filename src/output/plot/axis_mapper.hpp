#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/math/elementary.hpp"
#include "core/units/units.hpp"
#include "observe/figures/column_units.hpp"
#include "output/plot/chart.hpp"

namespace simrun::plot {

/// Reads one column of a row as a coordinate of a chart. NaN where there is no value, or no logarithm.
struct ColumnAccessor {
  explicit operator bool() const { return column != nullptr; }
  double operator()(std::span<const double> row) const {
    return column == nullptr ? not_a_number : convert(row[position]);
  }
  double convert(double cell) const {
    const double value = factor * cell + offset;
    // Beyond this, the width of a range would overflow.
    if (!(std::abs(value) < 1e300)) return not_a_number;
    if (without_logarithm == nullptr) return value;
    if (value > 0) return elementary().log10(value);
    *without_logarithm = true;
    return not_a_number;
  }

  const Column* column = nullptr;
  std::size_t position = 0;
  double factor = 1;
  double offset = 0;
  bool* without_logarithm = nullptr;  ///< given on a logarithmic axis
};

/// One axis of a figure, which takes its name, unit and extent from the columns that are put on it.
class AxisMapper {
 public:
  /// One that is `to_scale` spans its column's extent, however little of that the data fills, and takes the unit of
  /// `partner` if they measure the same thing.
  explicit AxisMapper(Axis axis, bool to_scale = false, const AxisMapper* partner = nullptr)
      : axis_(std::move(axis)), to_scale_(to_scale), partner_(partner) {}
  AxisMapper(const AxisMapper&) = delete;
  AxisMapper& operator=(const AxisMapper&) = delete;

  /// The first column settles the unit. One of another dimension stays in SI. Only one that is `named` names the axis.
  ColumnAccessor take(const Columns& columns, const Column* column, bool named);

  /// Without a range.
  Scale scale() const;
  /// The ends that the figure or the column fixes, as coordinates. NaN where the data decides.
  AxisRange fixed_ends() const;
  /// Of a column that wraps round, or 0.
  double period() const { return extent_ && extent_->is_periodic ? fixed_ends().width() : 0; }
  /// A column's name, with its unit if the axis has several.
  std::string legend_name(const Column& column) const;

  double from_si(double value) const;
  double to_si(double coordinate) const;
  /// True if it shows seconds only because nobody chose a unit.
  bool shows_plain_seconds() const {
    return unit_text_.empty() && !is_mixed_ && !axis_.log && dimension_ == dimensions::time;
  }
  bool is_mixed() const { return is_mixed_; }
  bool lost_values() const { return lost_values_; }
  bool is_named() const { return !names_.empty(); }

 private:
  void settle(const Column& column);
  /// True if the axis has its unit from another column, and nothing says that this one measures the same thing.
  bool is_of_unknown_kind(const Column& column) const {
    return !column.dimension && axis_.unit.empty() && !unit_text_.empty() && column.shown_unit != unit_text_;
  }
  bool fits(const Column& column) const { return !column.dimension || !dimension_ || *column.dimension == *dimension_; }

  Axis axis_;
  bool to_scale_;
  const AxisMapper* partner_;
  const Column* first_ = nullptr;
  std::vector<std::string> names_;
  std::optional<Dimension> dimension_;
  std::optional<Extent> extent_;
  std::string unit_text_;
  Unit unit_;
  bool is_mixed_ = false;
  bool lost_values_ = false;
};

/// "m/s^2" as "m/s²".
std::string typeset(std::string unit);

/// Reads a column in SI, for what is on no axis. `column` may be null.
ColumnAccessor plain_reading(const Columns& columns, const Column* column);

/// What a cell in SI says: its label, or else "k = 2 N/m".
std::string cell_text(const Column& column, double cell);

/// A name for several columns together: "x, v", or "T" for the elements of T, or nothing if that would be long.
std::string common_name(const std::vector<std::string>& names);

}  // namespace simrun::plot
