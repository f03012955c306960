#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/constants.hpp"
#include "observe/figures/figure.hpp"

/// A chart is a figure with its data filled in, reduced to the few shapes that the SVG writer and the report's script
/// both draw. Its coordinates are in the units shown, and on a logarithmic axis are the logarithms.
namespace simrun::plot {

using Points = std::vector<Point>;

/// Parts one line or polygon from the next.
constexpr Point gap{not_a_number, not_a_number};
inline bool is_gap(const Point& point) { return std::isnan(point.x) || std::isnan(point.y); }

struct AxisRange {
  double min = infinity;
  double max = -infinity;

  /// Ignores what is not finite.
  void include(double value) {
    if (!std::isfinite(value)) return;
    min = std::min(min, value);
    max = std::max(max, value);
  }
  bool is_empty() const { return min > max; }
  double width() const { return max - min; }
};

struct Scale : AxisRange {
  std::string name{};
  std::string unit{};
  bool log = false;
  bool is_whole = false;                  ///< it has ticks only at whole numbers
  std::vector<std::string> categories{};  ///< written at 0, 1, 2, ... in place of numbers

  std::string label() const { return unit.empty() ? name : name + (name.empty() ? "(" : " (") + unit + ")"; }
};

/// A part of an area that stands for one value.
struct AreaCell {
  Point from;
  Point to;
};

struct Item {
  enum class Kind : std::uint8_t {
    line,
    area,     ///< filled polygons
    dots,     ///< a y of minus infinity is on the lower edge
    rings,    ///< the same, round what is in doubt
    crosses,  ///< the same, for what went wrong
    rules,    ///< upright at each x, or level at each y where x has no value
    text,     ///< `name`, starting at its one point
  };

  /// How a report reads its values.
  enum class Reading : std::uint8_t {
    points,
    steps,  ///< at the points, but for the corners between them
    range,  ///< of each cell, from its bottom to its top
    layer,  ///< each cell starts at the top of the stack so far, and `to.y` is the layer's own value
    bin,    ///< each cell is a range of x, and its top a count
    bar,    ///< each cell ends at its value of x
  };

  Kind kind = Kind::line;
  Points points{};
  std::string colour{};
  std::string name{};  ///< of its values; one without is only a guide
  bool in_legend = false;
  bool dashed = false;
  double width = 1.6;        ///< of a line, or the radius of a dot, in pixels
  double opacity = 1;        ///< of an area, that of its inside
  bool is_backdrop = false;  ///< it is fitted to the frame, and not the frame to it
  Reading reading = Reading::points;
  std::vector<AreaCell> cells{};
  /// Of the row that each point comes from, or empty. A time is in SI, and is left out where x tells it.
  std::vector<double> times{};
  std::vector<double> members{};
  bool is_thinned = false;  ///< some rows were left out, or in a histogram merged
};

struct Heat {
  std::vector<double> x_edges;
  std::vector<double> y_edges;
  std::vector<double> values;  ///< row after row, from the bottom
  /// The one coordinate of each column or row of cells. Empty where a cell covers a range.
  std::vector<double> x_centres{};
  std::vector<double> y_centres{};
  /// What each value is: '=' its cell's only one, '<' the lowest, '>' the highest, or '~' one between two rows.
  std::string kinds{};
  /// Of a map that plays: its values at each of some times, in SI.
  std::vector<double> times{};
  std::vector<std::vector<double>> frames{};
};

/// The time that a report plays, which is the same for all its charts.
struct Clock {
  std::string name;  ///< empty if there is none
  std::string unit{};
  double factor = 1;  ///< from SI to that unit
  double first = 0;
  double last = 0;
};

struct AnimatedBody {
  std::string name;
  std::string colour;
  double radius = 0;
};

struct AnimationFrame {
  double time = 0;   ///< in SI
  Points positions;  ///< one for each body; a gap where it is absent
  double angle = 0;
  std::vector<float> depths{};  ///< of each body, toward the viewer; empty in a flat scene
};

struct Animation {
  std::vector<AnimatedBody> bodies;
  std::vector<AnimationFrame> instants;
  Points outline;
  std::vector<std::pair<std::size_t, std::size_t>> links;
  Point period{0, 0};  ///< along each axis that wraps round
  double close_up = 0;
};

/// Ticks and frames are left to the SVG writer and the report, because a report is laid out again at each zoom.
struct Chart {
  std::string title;
  std::string note;  ///< what was left out
  Scale x;
  Scale y;
  Scale colour;  ///< of the heat, or of many series; empty if there is no colour bar
  bool is_equal = false;
  std::optional<Point> map_centre;  ///< longitude and latitude; a map has a scale bar in place of axes
  Heat heat;
  std::vector<Item> items;
  Animation motion;  ///< without instants if nothing moves
  bool is_only_played = false;
  Clock clock;
  double time_factor = 0;  ///< if x is the time: from SI to its unit
};

/// Calls `visit` with each point of the items and each position of a body.
template <class AnyChart, class Visit>
void for_each_point(AnyChart& chart, const Visit& visit) {
  for (auto& item : chart.items) {
    for (auto& point : item.points) visit(point);
  }
  for (auto& instant : chart.motion.instants) {
    for (auto& point : instant.positions) visit(point);
  }
}

}  // namespace simrun::plot
