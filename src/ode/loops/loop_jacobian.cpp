#include "ode/loops/loop_jacobian.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/diagnostic.hpp"
#include "expr/passes/differentiate.hpp"

namespace simrun::ode {
namespace {

/// The partial derivatives of one output of a loop by one input, or else by the time.
struct PartialBlock {
  const AxisNumbers* counts;
  const Access* row;
  const Access* column;
};

/// Calls `visit(block, row, column)` for each partial, in the order of the result buffer.
template <class Visit>
void for_each_partial(const std::vector<PartialBlock>& blocks, const Visit& visit) {
  for (const PartialBlock& block : blocks) {
    AxisNumbers outer = *block.counts;
    std::size_t line = max_axes - 1;
    while (line > 0 && outer[line] == 1) --line;
    const std::int64_t length = std::exchange(outer[line], 1);
    const Access& column = block.column != nullptr ? *block.column : *block.row;
    AxisNumbers point{};
    do {
      const std::int64_t first_row = block.row->position(point);
      const std::int64_t first_column = column.position(point);
      for (std::int64_t e = 0; e < length; ++e) {
        visit(block, static_cast<std::uint32_t>(first_row + e * block.row->strides[line]),
              static_cast<std::uint32_t>(column.address_at(first_column + e * column.strides[line])));
      }
    } while (next_point(point, outer));
  }
}

SparsePattern pattern_of_partials(const std::vector<PartialBlock>& blocks, std::size_t n) {
  std::vector<std::uint32_t> ends(n + 1);
  for_each_partial(blocks, [&](const PartialBlock& block, std::uint32_t row, std::uint32_t) {
    ends[row + 1] += block.column != nullptr ? 1 : 0;
  });
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<std::uint32_t> columns(ends.back());
  for_each_partial(blocks, [&](const PartialBlock& block, std::uint32_t row, std::uint32_t column) {
    if (block.column != nullptr) columns[ends[row]++] = column;
  });
  SparsePattern pattern;
  pattern.columns.reserve(columns.size());
  for (std::size_t row = 0; row < n; ++row) {
    const std::span own = std::span(columns).first(ends[row]).subspan(row == 0 ? 0 : ends[row - 1]);
    std::ranges::sort(own);
    std::ranges::unique_copy(own, std::back_inserter(pattern.columns));
    pattern.row_starts.push_back(static_cast<std::uint32_t>(pattern.columns.size()));
  }
  return pattern;
}

}  // namespace

LoopJacobian::LoopJacobian(const LoopSystem& system) {
  const auto rate_of = [&](Expr leaf) {
    const auto signal = std::ranges::find(system.signals, leaf, &LoopSystem::Signal::value);
    return signal != system.signals.end() ? signal->rate : literal(0, leaf);
  };
  std::vector<PartialBlock> blocks;
  std::int64_t count = 0;
  for (const Loop& source : system.derivatives) {
    Loop loop{source.counts, source.inputs};
    const auto add = [&](Expr partial, const Access& row, const Access* column) {
      loop.values.push_back(finite_or_zero(partial));
      loop.outputs.push_back({result_array, count, dense_strides(loop.counts)});
      blocks.push_back({&source.counts, &row, column});
      count += point_count(loop.counts);
    };
    const Exprs by_time = push_forward(source.values, rate_of);
    for (std::size_t m = 0; m < source.values.size(); ++m) {
      for (const auto& [k, partial] : gradient(source.values[m], 0)) {
        if (source.inputs[k].buffer == state_array) add(partial, source.outputs[m], &source.inputs[k]);
      }
      if (!by_time[m].is(0)) add(by_time[m], source.outputs[m], nullptr);
    }
    if (!loop.values.empty()) loops.emplace_back(std::move(loop));
  }
  constexpr std::int64_t max = 500'000'000;
  if (count > max) fail_run("the Jacobian has more than 5e8 entries, which is the limit; choose an explicit method");

  pattern = pattern_of_partials(blocks, system.size);
  entry_of_partial.reserve(static_cast<std::size_t>(count));
  for_each_partial(blocks, [&](const PartialBlock& block, std::uint32_t row, std::uint32_t column) {
    const auto first = pattern.columns.begin();
    const auto index =
        block.column == nullptr
            ? std::ssize(pattern.columns) + row
            : std::lower_bound(first + pattern.row_starts[row], first + pattern.row_starts[row + 1], column) - first;
    entry_of_partial.push_back(static_cast<std::uint32_t>(index));
  });
}

}  // namespace simrun::ode
