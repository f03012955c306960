#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "observe/element_range.hpp"
#include "output/plot/axis_mapper.hpp"
#include "output/plot/decimation.hpp"

namespace simrun::plot {

/// How much one layer may keep, so that a whole figure set stays small.
struct Budget {
  std::size_t points = 0;     ///< for each unit of `budget_weight`
  std::size_t heat_side = 0;  ///< cells along each side
  std::size_t positions = 0;  ///< of all the bodies of a sprite, at all times
};

inline bool is_over_time(const Layer& layer) { return layer.x == "t" || layer.x == "n"; }
/// A path, a scatter or a crowd of lines needs more points than one line over time.
inline std::size_t budget_weight(const Layer& layer) {
  return is_over_time(layer) && layer.group.empty() && layer.mark != Mark::points ? 1 : 6;
}

/// A layer with its columns found.
struct BoundLayer {
  /// Null unless the one entry of `columns` is a whole array, as it may be for heat or a field.
  const ElementRange* whole_array() const {
    return columns.size() == 1 ? columns.front().column->elements.get() : nullptr;
  }

  const Layer& layer;
  Budget budget;
  const AxisMapper& x_mapper;
  const AxisMapper& y_mapper;
  ColumnAccessor x{}, y{}, low{}, high{}, value{}, group{}, flag{};
  std::vector<ColumnAccessor> columns{};
  ColumnAccessor key{};                    ///< the time or the member that a row belongs to, unless x tells the time
  std::span<const std::string> colours{};  ///< see `Figure::colours`
  AxisRange window{};                      ///< the ends of the x axis that the figure fixes, or NaN
  bool is_on_globe = false;
  bool shares_axis = false;  ///< with another series in colour, so the axis alone does not name it
};

/// The column of the time, if a source's rows have one.
const Column* time_column(const Columns& columns);
/// The colour that the scenario chose for a value of `group`, or else `usual`.
std::string chosen_colour(std::span<const std::string> colours, double key, const std::string& usual);
/// Gives an item the times or the members of its points.
void set_keys(Item& item, const ColumnAccessor& key, std::vector<double> values);

/// Hands out the colours of one chart.
class Palette {
 public:
  /// An item in a layer's colour role. Once the colours run out, they come again with dashes.
  Item pen(const Layer& layer, Item::Kind kind);

 private:
  std::size_t used_ = 0;
};

/// Takes the rows of one layer as they come, and in the end draws it.
class Collector {
 public:
  virtual ~Collector() = default;
  virtual void add(std::span<const double> row) = 0;
  /// Called once. The chart's ranges hold the layers that were drawn before.
  virtual void draw(Chart& chart, Palette& palette) = 0;
};

/// Lines, steps, points, rules and shapes.
std::unique_ptr<Collector> collect_series(const BoundLayer& binding);
std::unique_ptr<Collector> collect_heat(const BoundLayer& binding);
std::unique_ptr<Collector> collect_field(const BoundLayer& binding);
std::unique_ptr<Collector> collect_band(const BoundLayer& binding);
std::unique_ptr<Collector> collect_stack(const BoundLayer& binding);
std::unique_ptr<Collector> collect_histogram(const BoundLayer& binding);
std::unique_ptr<Collector> collect_bars(const BoundLayer& binding);
std::unique_ptr<Collector> collect_arrows(const BoundLayer& binding);

/// Marks the rows that a binding's `flag` picks out.
class Flags {
 public:
  void add(const BoundLayer& binding, std::span<const double> row);
  void draw(Chart& chart);

 private:
  struct Kind {
    double label = 0;
    std::string name;
    Decimator positions{false};
    Decimator without_value{false};
    bool lacks_values = false;  ///< and so gets crosses, and not rings
  };

  std::vector<Kind> kinds_;
  ColumnAccessor key_;
};

void add_note(Chart& chart, const std::string& note);

}  // namespace simrun::plot
