#pragma once

#include <string>
#include <vector>

#include "expr/graph/piecewise.hpp"
#include "scenario/tables/data_file.hpp"

namespace simrun::scenario {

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

/// The `repeat` that may be among the keys of a signal.
FieldSchema repeat_field(std::optional<Dimension> dimension = dimensions::time);
/// The period P of a signal whose points gave `cycle`, or 0 if it does not repeat. With x0 at the first point, the
/// signal is then cycle(x0 + mod(x - x0, P)) for every x.
double read_period(BuildContext& reader, const ConfigNode& entry, const Piecewise& cycle);
/// A signal as an expression in `x`, repeated if it says so.
TypedExpr read_signal_at(BuildContext& reader, const ConfigNode& entry, const PointColumn& x_column,
                         const PointColumn& y_column, Expr x);

}  // namespace simrun::scenario
