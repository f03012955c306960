#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "observe/figures/figure.hpp"
#include "observe/output_schema.hpp"

namespace simrun::plot {

/// A column as figures see it. Its name carries no unit, and it has a dimension only if one is worth showing.
struct Column : ColumnInfo {
  std::string cell_unit{};     ///< that its cells are in; empty for SI
  std::string shown_unit{};    ///< that `output.units` gives it
  bool is_difference = false;  ///< of two temperatures, so a scale's zero does not count
};

/// The columns of one source of rows.
class Columns {
 public:
  explicit Columns(std::vector<Column> columns = {});

  /// By its name, or by its heading in the table. Null if there is none.
  const Column* find(const std::string& name) const;
  /// Of its first cell in a row.
  std::size_t position(const Column& column) const { return cells_[static_cast<std::size_t>(&column - all.data())]; }

  std::vector<Column> all;

 private:
  std::unordered_map<std::string, std::size_t> positions_;
  std::vector<std::size_t> cells_;
};

/// Looks up the dimensions and units of columns by name. The output schema and the results must outlive it.
class ColumnUnits {
 public:
  ColumnUnits(const OutputSchema& schema, const std::vector<OutputVariable>& results);

  Columns describe(const std::vector<ColumnInfo>& headings) const;
  /// Of `source::trace`, `source::table` or `source::events`.
  Columns describe(const std::string& stream, const FigureSet& figure_set) const;

 private:
  std::optional<Dimension> dimension_of(std::string_view name) const;

  const OutputSchema& schema_;
  std::unordered_map<std::string_view, const TypedExpr*> terms_;
  std::unordered_map<std::string, std::string> shown_units_;
  bool time_has_unit_;
};

/// "T" for "T[3]" and "T[3][4]", and nothing for a name that is not an element's.
std::string array_name(const std::string& column);

}  // namespace simrun::plot
