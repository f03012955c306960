#pragma once

#include <span>
#include <string>
#include <vector>

#include "expr/graph/grid_function.hpp"
#include "scenario/build_context.hpp"

namespace simrun::scenario {

/// The declaration of a scenario's `tables`.
FieldSchema tables_field();

/// One of a scenario's `tables`.
class UserTable {
 public:
  /// Throws `InputError`.
  static UserTable read(BuildContext& reader, const ConfigNode& entry);

  /// Throws `TextError`.
  TypedExpr operator()(std::span<const TypedExpr> x) const;

 private:
  UserTable(Graph& graph, std::string name, const Grid& grid, std::vector<TypedExpr> kinds);

  std::string name_;
  GridFunction function_;
  std::vector<TypedExpr> kinds_;    ///< the dimensions of the axes, and then of the values
  std::vector<std::string> rules_;  ///< of each axis, if it must not be left
};

}  // namespace simrun::scenario
