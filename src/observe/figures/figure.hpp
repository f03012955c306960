#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/math/vec2.hpp"
#include "observe/sink.hpp"

/// What a model shows of a run, as data. Columns are named, never copied: the writers fetch them, thin them, and find
/// the ranges, ticks, units, colours and legends.
namespace simrun::plot {

using Point = Vec2<double>;

/// The sources that every run has. Any other name is that of a `Dataset`.
namespace source {
/// The rows sent to `Sinks::trace`, or those of the table if the figure set declares no trace.
constexpr const char* trace = "";
constexpr const char* table = "table";
constexpr const char* events = "events";
/// One row, with a column for each result.
constexpr const char* results = "results";
}  // namespace source

enum class Mark : std::uint8_t {
  line,         ///< through (x, y) in the order of the rows; a row without a value breaks it
  steps,        ///< a line that holds each y until the next x
  points,       ///< at (x, y), with a whisker from `low` to `high` if they are named
  line_points,  ///< both
  band,         ///< from `low` to `high`, along x
  stack,        ///< `columns` piled on each other, along x
  heat,         ///< `value` as a colour over (x, y); or with `columns`, each of them as one strip along x
  histogram,    ///< of x; each row counts y times, if y is named
  bars,         ///< x for each label of the text column y, or the last value of each of `columns`; longest first
  rules,        ///< across the figure, at each x or else at each y
  arrows,       ///< at (x, y), in the direction of (`columns[0]`, `columns[1]`); all of one length
  shapes,       ///< filled polygons through (x, y), parted by rows without a value
  field,        ///< `columns`, which are the elements of an array with two indices, as a heat map that plays
};

enum class ColourRole : std::uint8_t {
  series,  ///< the next colour
  same,    ///< the colour of the layer before, as for a band round a line
  strong,  ///< the colour of text: walls, mirrors, measured data
  faint,   ///< grey, for what is only a guide
};

/// The inputs of `Layer::compute`.
struct LayerContext {
  Point min;  ///< the corners of the figure, in SI, as the layers that are not computed set them
  Point max;
  std::span<const Point> points;  ///< of the figure's first series
  const Dataset& results;         ///< its last headings stand for the whole arrays
};

struct Layer {
  Mark mark = Mark::line;
  std::string x{};
  std::string y{};
  std::string low{};
  std::string high{};
  std::string value{};
  std::vector<std::string> columns{};
  /// A column for each of whose values there is a series: a member, an actor, a body, an event.
  std::string group{};
  /// A text column. A point or a cell of heat whose label is not the first is marked with it, even if it has no value.
  std::string flag{};
  std::string label{};  ///< for the legend; by default the name of y, or nothing in a guide's colour role
  ColourRole colour_role = ColourRole::series;
  bool dashed = false;
  std::string source{};
  /// In place of `source`: rows that are worked out when the run is over, such as a curve across the figure.
  std::function<Dataset(const LayerContext&)> compute{};
  /// If not 0, a line shows only this many rows, as a close-up of the start; and nothing if the run is not far longer.
  std::size_t opening_rows = 0;
  bool is_guide = false;     ///< it has no name, and no values to read: a wall
  bool is_backdrop = false;  ///< it is computed to fill the frame, and does not widen it
};

/// Animated bodies. A report plays them against the first column of the trace, and a still picture shows the end.
struct Sprite {
  std::string x{};  ///< without it, 0
  std::string y{};
  std::string group{};   ///< tells bodies apart, where the trace has a row for each at each time
  std::string radius{};  ///< a column, in the unit of x; without it or an outline, a body is a dot
  std::string colour{};  ///< a column whose equal values get equal colours; by default each of a few bodies has its own
  std::string angle{};   ///< a column that turns the outline anticlockwise
  std::vector<std::vector<Point>> outline{};  ///< polygons about (x, y)
  /// Pairs of values of `group` that are joined by a line, as by a spring.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> links{};
  double close_up = 0;  ///< the width of a view that follows the first body, if the whole figure is too wide to see it
  std::string depth{};  ///< a column along the line of sight, by which nearer bodies are drawn in front
  double toward_viewer = 1;  ///< -1 if a greater depth is further away
};

struct Axis {
  std::string label{};  ///< by default the name of its column
  std::string unit{};   ///< to show it in, such as "deg"; by default that of `output.units`, or else SI
  bool log = false;
  std::optional<double> min{};  ///< in SI; by default the column's extent, or else whatever holds the data
  std::optional<double> max{};
};

enum class Frame : std::uint8_t {
  free,
  equal,  ///< a unit is as long on both axes
  globe,  ///< x is longitude and y latitude, in degrees: a map with a graticule and a scale
};

struct Figure {
  std::string title{};
  std::vector<Layer> layers{};  ///< the later are drawn on top
  Axis x{};
  Axis y{};
  Frame frame = Frame::free;
  std::optional<Sprite> sprite{};
  Axis value{};  ///< the colours of heat
  /// Lines that the others would dwarf move to a figure of their own.
  bool may_split = false;
  bool is_only_played = false;  ///< it is left out of a still picture
  /// The CSS colour of the series or body with each value of `group`. Where it is missing or empty, one is chosen.
  std::vector<std::string> colours{};
};

/// A figure with a line for each of some columns.
inline Figure lines(const std::string& title, const std::string& x, const std::vector<std::string>& columns) {
  Figure figure{title};
  for (const std::string& y : columns) figure.layers.push_back({.x = x, .y = y});
  return figure;
}

/// The path of one body, to scale, with the body moving along it.
inline Figure path(const std::string& title, const std::string& x, const std::string& y) {
  return {.title = title, .layers = {{.x = x, .y = y}}, .frame = Frame::equal, .sprite = Sprite{.x = x, .y = y}};
}

struct FigureSet {
  /// With none, each column is drawn against the first.
  std::vector<Figure> figures;
  /// The columns of the rows that a run sends to `Sinks::trace`, in SI and whatever `output` says. The first is the
  /// time. Leave it empty to have the figures read the table.
  std::vector<ColumnInfo> trace;
  /// Rows that are known before the run: walls, a track, measured data.
  std::vector<Dataset> datasets;
  /// Of a model whose states have rates: the layers of a phase portrait in two of them, with an integral curve from
  /// each start. Throws `TextError` if it has none for these columns.
  std::function<std::vector<Layer>(const std::string& x, const std::string& y, const std::vector<Point>& starts)>
      phase_portrait;
};

}  // namespace simrun::plot
