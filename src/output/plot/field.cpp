#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/text.hpp"
#include "output/plot/collector.hpp"

namespace simrun::plot {
namespace {

/// "u[3][4]" as x = 4 and y = 3.
Point grid_position(const std::string& name) {
  const auto index_after = [&](std::size_t bracket) {
    return parse_number(name.substr(bracket + 1, name.find(']', bracket) - bracket - 1)).value_or(0);
  };
  return {index_after(name.rfind('[')), index_after(name.find('['))};
}

template <class Visit>
void for_each_element(const BoundLayer& binding, const Visit& visit) {
  const ElementRange* const whole = binding.whole_array();
  if (whole == nullptr) {
    for (const ColumnAccessor& element : binding.columns) visit(grid_position(element.column->name), element);
    return;
  }
  ColumnAccessor element = binding.columns.front();
  for (std::size_t k = 0, size = whole->size(); k < size; ++k, ++element.position) {
    const Subscripts subscripts = whole->box.at(k);
    visit(Point{1.0 * subscripts.at[1], 1.0 * subscripts.at[0]}, element);
  }
}

/// Every so many of a range of indices.
struct GridAxis {
  GridAxis() = default;
  GridAxis(const AxisRange& indices, double max_cells)
      : stride(std::ceil((indices.width() + 1) / max_cells)), edges{indices.min - stride / 2} {
    for (int k = 0; k * stride <= indices.width(); ++k) {
      const double index = indices.min + k * stride;
      centres.push_back(index);
      edges.push_back(index + stride / 2);
    }
  }

  std::optional<std::size_t> cell_of(double index) const {
    const double cell = (index - centres.front()) / stride;
    return cell == std::floor(cell) ? std::optional(static_cast<std::size_t>(cell)) : std::nullopt;
  }

  double stride = 1;
  std::vector<double> edges;
  std::vector<double> centres;
};

/// Keeps a grid of an array's elements, at fewer and fewer of the times as a run goes on, and at the last.
class PlayedField final : public Collector {
 public:
  explicit PlayedField(const BoundLayer& binding) : time_(binding.key) {
    constexpr double max_side = 64;
    AxisRange columns;
    AxisRange rows;
    for_each_element(binding, [&](Point position, const ColumnAccessor& /*element*/) {
      columns.include(position.x);
      rows.include(position.y);
    });
    x_ = {columns, max_side};
    y_ = {rows, max_side};
    cells_.resize(x_.centres.size() * y_.centres.size());
    for_each_element(binding, [&](Point position, const ColumnAccessor& element) {
      const auto column = x_.cell_of(position.x);
      const auto row = y_.cell_of(position.y);
      if (column && row) cells_[*row * x_.centres.size() + *column] = element;
    });
    max_frames_ =
        std::clamp<std::size_t>(8 * binding.budget.heat_side * binding.budget.heat_side / cells_.size(), 4, 200);
  }

  void add(std::span<const double> row) override {
    if (frames_.size() >= 8 * max_frames_) thin(4 * max_frames_);
    const std::size_t count = frames_.size();
    if (count < 2 || std::abs(frames_[count - 1].time - frames_[count - 2].time) >= interval_) frames_.emplace_back();
    frames_.back().time = time_(row);
    frames_.back().values.resize(cells_.size());
    std::ranges::transform(cells_, frames_.back().values.begin(),
                           [&](const ColumnAccessor& cell) { return cell(row); });
  }

  void draw(Chart& chart, Palette& /*palette*/) override {
    if (frames_.empty()) return;
    if (frames_.size() > max_frames_) thin(max_frames_);
    chart.heat = {x_.edges, y_.edges, frames_.back().values, x_.centres, y_.centres};
    for (Snapshot& frame : frames_) {
      for (const double value : frame.values) chart.colour.include(value);
      chart.heat.times.push_back(frame.time);
      chart.heat.frames.push_back(std::move(frame.values));
    }
    if (x_.stride * y_.stride > 1) add_note(chart, fmt::format("one element in {} is drawn", x_.stride * y_.stride));
  }

 private:
  struct Snapshot {
    double time = 0;
    std::vector<double> values;
  };

  void thin(std::size_t count) { interval_ = thin_frames(frames_, count); }

  ColumnAccessor time_;
  GridAxis x_;
  GridAxis y_;
  std::vector<ColumnAccessor> cells_;
  std::size_t max_frames_ = 0;
  double interval_ = 0;
  std::vector<Snapshot> frames_;
};

}  // namespace

std::unique_ptr<Collector> collect_field(const BoundLayer& binding) { return std::make_unique<PlayedField>(binding); }

}  // namespace simrun::plot
