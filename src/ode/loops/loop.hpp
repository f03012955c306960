#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "expr/graph/graph.hpp"

namespace simrun::ode {

/// Three for an array's indices, and three for nested sums.
constexpr std::size_t max_axes = 6;
using AxisNumbers = std::array<std::int64_t, max_axes>;

/// The arrays of numbers that loops read and write.
enum LoopArray : std::uint8_t {
  index_array,  ///< has no memory: an element is its own address
  state_array,
  table_array,  ///< what is fixed during a run
  sum_array,
  result_array,
  first_free_array,
};

/// The element of a buffer that a loop uses at the point k, counted from 0 on each axis: offset + sum strides[a]*k[a],
/// or the entry of `addresses` there.
struct Access {
  bool operator==(const Access&) const = default;

  std::int64_t position(const AxisNumbers& point) const {
    std::int64_t sum = offset;
    for (std::size_t axis = 0; axis < max_axes; ++axis) sum += strides[axis] * point[axis];
    return sum;
  }
  std::int64_t address_at(std::int64_t flat_index) const {
    return addresses ? (*addresses)[static_cast<std::size_t>(flat_index)] : flat_index;
  }

  std::uint32_t buffer = state_array;
  std::int64_t offset = 0;
  AxisNumbers strides{};
  std::shared_ptr<const std::vector<std::uint32_t>> addresses{};
};

inline std::int64_t point_count(const AxisNumbers& counts) {
  std::int64_t product = 1;
  for (const std::int64_t count : counts) product *= count;
  return product;
}

/// Moves to the next point of a box, with the last axis fastest. False after the last.
inline bool next_point(AxisNumbers& point, const AxisNumbers& counts) {
  for (std::size_t axis = max_axes; axis-- > 0;) {
    if (++point[axis] < counts[axis]) return true;
    point[axis] = 0;
  }
  return false;
}

/// The strides of an array that holds one number for each point of a box.
inline AxisNumbers dense_strides(const AxisNumbers& counts) {
  AxisNumbers strides{};
  std::int64_t stride = 1;
  for (std::size_t axis = max_axes; axis-- > 0; stride *= counts[axis]) strides[axis] = counts[axis] > 1 ? stride : 0;
  return strides;
}

/// outputs[m] = values[m] at each point of a box, where the variable k of buffer 0 is inputs[k].
struct Loop {
  /// The variable that stands for an input.
  Expr read(Graph& graph, const Access& access);

  AxisNumbers counts{};
  std::vector<Access> inputs{};
  std::vector<Access> outputs{};
  Exprs values{};
  /// With this, the one value is summed along the axis and added to its output. No later axis has more than a point.
  std::optional<std::size_t> summed_axis{};
  /// If there is one, running the loop gives a number that is finite only if this is so at every point.
  Expr checked{};
};

}  // namespace simrun::ode
