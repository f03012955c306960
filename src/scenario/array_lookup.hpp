#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "expr/graph/indexed_values.hpp"
#include "expr/parse/typed_expr.hpp"

namespace simrun::scenario {

/// Which indices of an element vary during the run, and the values of the others.
struct IndexPattern {
  explicit IndexPattern(std::span<const TypedExpr> indices);

  bool matches(Subscripts subscripts) const;
  /// "[2][...]".
  std::string text() const;

  std::vector<std::optional<std::int32_t>> fixed;
};

/// The elements of an array that fit a pattern, to be read at indices that vary, as in ratio[gear].
class ArrayLookup {
 public:
  using Elements = std::vector<std::pair<Subscripts, TypedExpr>>;

  /// The elements are in order. Throws `TextError`.
  ArrayLookup(const std::string& name, const IndexPattern& pattern, const Elements& elements);

  /// An index that is not whole, or is out of range, fails a domain check.
  TypedExpr operator()(std::span<const TypedExpr> indices) const;

 private:
  /// A varying index is one switch. Its odd branches are narrow bands around the values that it may take.
  struct Axis {
    std::size_t index = 0;
    std::vector<std::int32_t> values{};
    std::uint32_t bands = 0;
    std::uint32_t positions = 0;  ///< among `values`, by branch; -1 between the bands
    std::string rule{};
  };

  static Axis axis_of(const std::string& name, std::size_t index, const Elements& elements);

  TypedExpr kind_;
  std::vector<Axis> axes_;
  IndexedValues values_;
};

}  // namespace simrun::scenario
