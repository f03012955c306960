#pragma once

#include <string>
#include <vector>

#include "expr/graph/piecewise.hpp"
#include "scenario/build_context.hpp"
#include "scenario/tables/data_table.hpp"

namespace simrun::scenario {

/// One column of a list of points, as a model declares it.
struct PointColumn {
  std::string key;                   ///< that names the column of a file
  std::vector<std::string> headers;  ///< to look for when that key is absent
  std::optional<Dimension> dimension{};
};

/// y against x, in SI.
struct Points {
  std::vector<double> x;
  std::vector<double> y;
  TypedExpr y_kind;  ///< its dimension; there is no expression
};

/// The two forms of an object that gives points, in the scenario or in a data file. Both also take `shared`.
FieldSchemas points_forms(const PointColumn& x, const PointColumn& y, const FieldSchemas& shared);

/// Reads either form. x must increase, or at least not fall if `allow_jumps`.
Points read_points(BuildContext& reader, const ConfigNode& entry, const PointColumn& x, const PointColumn& y,
                   bool allow_jumps);

/// Points, joined as their `interpolate` says, and the dimension of their values.
std::pair<Piecewise, TypedExpr> read_signal(BuildContext& reader, const ConfigNode& entry, const PointColumn& x,
                                            const PointColumn& y);

/// The `units` that may stand beside a `file`.
FieldSchema units_field();
/// The `origin` that may stand beside a `file` with a column of times.
FieldSchema origin_field();
/// Some columns of the entry's `file`, in SI, each with the unit that it was converted from. Dates are seconds since
/// the entry's `origin`, or else since the first row. With no `columns`, it reads all.
DataTable read_data_columns(BuildContext& reader, const ConfigNode& entry, const std::vector<PointColumn>& columns,
                            const TableOptions& options = {});
/// One column of the entry's `file`, in SI.
std::vector<double> read_data_column(BuildContext& reader, const ConfigNode& entry, const PointColumn& column);

}  // namespace simrun::scenario
