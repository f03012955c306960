#include "sim/user_plots.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/text.hpp"
#include "observe/figures/column_units.hpp"

namespace simrun::plot {
namespace {

constexpr double max_plots = 24;
constexpr std::size_t max_series = 32;

using ColumnList = std::vector<const Column*>;

std::vector<ConfigNode> one_or_many(const ConfigNode& entry) {
  if (!entry) return {};
  return entry.is(Json::Type::array) ? entry.items() : std::vector{entry};
}

/// An array's name stands for all its elements.
bool names(const std::string& name, const Column& column) {
  return column.name == name || (!name.empty() && array_name(column.name) == name);
}

bool has_all_columns(const ConfigNode& plot, const Columns& columns) {
  for (const char* key : {"x", "y", "value", "by"}) {
    for (const ConfigNode& item : one_or_many(plot[key])) {
      if (std::ranges::none_of(columns.all, [&](const Column& each) { return names(item.text(), each); })) return false;
    }
  }
  return true;
}

/// A model with very many rows traces only some columns, and for the others the table has to serve.
std::string source_of(const ConfigNode& plot, const FigureSet& usual, const ColumnUnits& column_units) {
  if (plot["rows"].text() != "run") return plot["rows"].text();
  const bool needs_table = !has_all_columns(plot, column_units.describe(source::trace, usual)) &&
                           has_all_columns(plot, column_units.describe(source::table, usual));
  return needs_table ? source::table : source::trace;
}

/// True for plots that a study inherits from a single run, whose columns it does not have.
bool are_for_one_run(const ConfigNode& scenario, const FigureSet& usual, const ColumnUnits& column_units) {
  const ConfigNode plots = scenario["plots"];
  const auto& file = plots.location().file;
  if (!scenario.has("study") || file == scenario.location().file || file == scenario["study"].location().file)
    return false;
  return std::ranges::any_of(plots.items(), [&](const ConfigNode& plot) {
    return !has_all_columns(plot, column_units.describe(source_of(plot, usual, column_units), usual));
  });
}

/// Reads one entry of `plots`.
class PlotReader {
 public:
  PlotReader(BuildContext& reader, const ConfigNode& entry, const FigureSet& usual, const ColumnUnits& column_units)
      : reader_(reader),
        entry_(entry),
        usual_(usual),
        style_(entry["style"].text()),
        source_(source_of(entry, usual, column_units)),
        columns_(column_units.describe(source_, usual)) {
    if (columns_.all.empty()) entry["rows"].fail("this run has no such rows");
  }

  Figure read() {
    x_ = {entry_["x"] ? &column(entry_["x"]) : &usual_x()};
    read_y();
    if (entry_["value"]) value_ = {&column(entry_["value"])};
    check_style();
    figure_.title = entry_["title"] ? entry_["title"].text() : "";
    add_layers();
    read_scales();
    for (const ConfigNode& item : entry_["units"].items()) read_column_unit(item);
    share_unit();
    read_range(entry_["x_range"], *x_.front(), figure_.x);
    read_range(entry_["y_range"], y_.empty() || is_strips() || style_ == "histogram" ? Column{} : *y_.front(),
               figure_.y);
    return figure_;
  }

 private:
  bool is_strips() const { return style_ == "heat" && value_.empty(); }

  /// The time, which in a study's table of runs comes after the member.
  const Column& usual_x() const {
    const Column* time = columns_.find("t");
    return time != nullptr ? *time : columns_.all.front();
  }

  [[noreturn]] void refuse_name(const ConfigNode& entry) const {
    entry.fail("there is no column " + quote(entry.text()) + suggestion(entry.text(), names_of(columns_.all)));
  }

  const Column& column(const ConfigNode& entry) const {
    const Column* found = columns_.find(entry.text());
    if (found == nullptr) refuse_name(entry);
    return *found;
  }

  void read_y() {
    for (const ConfigNode& item : one_or_many(entry_["y"])) {
      if (const Column* exact = columns_.find(item.text())) {
        y_.push_back(exact);
        continue;
      }
      const std::size_t before = y_.size();
      for (const Column& each : columns_.all) {
        if (names(item.text(), each)) y_.push_back(&each);
      }
      if (y_.size() == before) refuse_name(item);
    }
  }

  void check_style() const {
    if (style_ == "histogram" && (entry_["y"] || !entry_["x"]))
      entry_.fail("a histogram counts the rows at each value of one column; name it as 'x', and give no 'y'");
    if (style_ != "histogram" && y_.empty()) entry_.fail("needs 'y', the column or columns to draw");
    if (style_ != "heat" && entry_["value"]) entry_["value"].fail(R"(goes only with "style": "heat")");
    if (entry_["value"] && y_.size() != 1) entry_["y"].fail("must be one column, since 'value' gives the colour");
    if (entry_["by"] && (style_ == "heat" || style_ == "stack" || style_ == "histogram"))
      entry_["by"].fail("does not go with the style " + quote(style_));
    if (entry_["starts"] && style_ != "phase") entry_["starts"].fail(R"(goes only with "style": "phase")");
    if (y_.size() > max_series && style_ != "heat") {
      entry_["y"].fail(fmt::format(R"(has {} columns, and the limit is {}; "style": "heat" shows any number)",
                                   y_.size(), max_series));
    }
  }

  /// Where rows belong to bodies or members, a line should not jump from one to the next.
  std::string group() const {
    if (entry_["by"]) return column(entry_["by"]).name;
    if (source_ == source::events || (x_.front()->is_shared && std::ranges::all_of(y_, &Column::is_shared))) return "";
    const auto serves = [&](const std::string& name) {
      return columns_.find(name) != nullptr && name != x_.front()->name;
    };
    for (const Figure& figure : usual_.figures) {
      if (figure.sprite && serves(figure.sprite->group)) return figure.sprite->group;
      for (const Layer& layer : figure.layers) {
        if (layer.source.empty() && serves(layer.group)) return layer.group;
      }
    }
    return "";
  }

  void add_phase_portrait() {
    if (y_.size() != 1 || !entry_["x"] || source_ != source::trace || !usual_.phase_portrait || entry_["by"] ||
        entry_["log"])
      entry_["style"].fail(
          "needs one state as 'x' and another as 'y', of a single run of equations, and no 'by', 'rows' or 'log'");
    std::vector<Point> starts;
    for (const ConfigNode& start : entry_["starts"].items()) {
      const auto coordinate = [&](const ConfigNode& item, const Column& like) {
        return reader_.bound(item, {.dimension = like.dimension, .has_units = like.dimension.has_value()}, like.name);
      };
      starts.push_back({coordinate(start.items().front(), *x_.front()), coordinate(start.items().back(), *y_.front())});
    }
    try {
      figure_.layers = usual_.phase_portrait(x_.front()->name, y_.front()->name, starts);
    } catch (const TextError& error) {
      entry_.fail(error.what());
    }
  }

  void add_layers() {
    if (style_ == "phase") return add_phase_portrait();
    static const std::map<std::string, Mark> marks{
        {"line", Mark::line},   {"steps", Mark::steps},         {"points", Mark::points}, {"both", Mark::line_points},
        {"stack", Mark::stack}, {"histogram", Mark::histogram}, {"heat", Mark::heat}};
    Layer layer{.mark = marks.at(style_), .x = x_.front()->name, .source = source_};
    if (style_ == "stack" || is_strips()) {
      for (const Column* each : y_) layer.columns.push_back(each->name);
    }
    if (!layer.columns.empty() || y_.empty()) return figure_.layers.push_back(layer);
    if (style_ == "heat") layer.value = value_.front()->name;
    if (style_ != "heat") layer.group = group();
    for (const Figure& usual : usual_.figures) {
      if (usual.sprite && usual.sprite->group == layer.group && y_.size() == 1) figure_.colours = usual.colours;
    }
    for (const Column* each : y_) {
      layer.y = each->name;
      figure_.layers.push_back(layer);
    }
  }

  void read_scales() {
    const std::string log = entry_["log"] ? entry_["log"].text() : "";
    figure_.x.log = log == "x" || log == "both";
    figure_.y.log = log == "y" || log == "both";
    figure_.value.log = log == "value";
    if (figure_.value.log && style_ != "heat") entry_["log"].fail(R"('value' goes only with "style": "heat")");
    if (figure_.y.log && (style_ == "stack" || style_ == "histogram" || is_strips()))
      entry_["log"].fail("the y axis of the style " + quote(style_) + " cannot be logarithmic");
    if (entry_["aspect"].text() != "equal") return;
    if (figure_.x.log != figure_.y.log) entry_["aspect"].fail("needs both axes to be logarithmic, or neither");
    figure_.frame = Frame::equal;
  }

  void read_column_unit(const ConfigNode& item) {
    const Unit unit = read_unit(item);
    bool is_drawn = false;
    for (const auto& [list, axis] :
         {std::pair{&x_, &figure_.x}, {&y_, is_strips() ? &figure_.value : &figure_.y}, {&value_, &figure_.value}}) {
      const auto found = std::ranges::find_if(*list, [&](const Column* each) { return names(item.key(), *each); });
      if (found == list->end()) continue;
      is_drawn = true;
      if (const auto& dimension = (*found)->dimension; dimension && *dimension != unit.dimension) {
        item.fail(fmt::format("{} is {}, but {} is {}", item.key(), describe(*dimension), quote(item.text()),
                              describe(unit.dimension)));
      }
      if (!axis->unit.empty() && axis->unit != trimmed(item.text()))
        item.fail("shares its axis with a column that is shown in " + quote(axis->unit) + "; give both one unit");
      axis->unit = trimmed(item.text());
    }
    if (!is_drawn) item.fail(quote(item.key()) + " is not in this plot");
  }

  /// A figure to scale has one unit, if both its axes measure the same thing.
  void share_unit() {
    if (figure_.frame != Frame::equal || y_.empty() || x_.front()->dimension != y_.front()->dimension) return;
    std::string& x = figure_.x.unit;
    std::string& y = figure_.y.unit;
    if (!x.empty() && !y.empty() && x != y)
      entry_["units"].fail("must give both axes one unit, since 'aspect' is equal");
    x = y = x.empty() ? y : x;
  }

  void read_range(const ConfigNode& entry, const Column& like, Axis& axis) {
    if (!entry) return;
    const TypedExpr subject{
        .dimension = like.dimension, .has_units = like.dimension.has_value(), .non_si = !axis.unit.empty()};
    const double lower = reader_.bound(entry.items().front(), subject, like.name);
    const double upper = reader_.bound(entry.items().back(), subject, like.name);
    if (!(lower < upper)) entry.fail("the first value must be below the second");
    if (axis.log && lower <= 0) entry.fail("must be above 0, since the axis is logarithmic");
    axis.min = lower;
    axis.max = upper;
  }

  BuildContext& reader_;
  ConfigNode entry_;
  const FigureSet& usual_;
  std::string style_;
  std::string source_;
  Columns columns_;
  ColumnList x_, y_, value_;
  Figure figure_;
};

FieldSchemas plot_keys() {
  const FieldSchema name = field::text("", "");
  return {
      field::text("title", "Written above it."),
      field::text("x", "The column along the bottom. By default the time."),
      field::one_of("y", {name, field::list("", name, "").between(1)},
                    "The column or columns to draw. An array's name stands for all its elements."),
      field::choice("style", {"line", "steps", "points", "both", "stack", "histogram", "heat", "phase"},
                    "How they are drawn; 'both' is a line with its points, and 'phase' one over the vector field.")
          .with_default("line"),
      field::text("value", "For heat: the column that gives the colour at (x, y). Without it, each y is a strip."),
      field::list("starts", field::vector("", std::nullopt, 2, 2, ""),
                  "For phase: each [x, y] from which another integral curve is drawn.")
          .between(1, 50),
      field::text("by", "A column for each of whose values there is a series. By default the body, actor or member."),
      field::choice("rows", {"run", "table", "events"},
                    "The whole run, whatever 'output' says; only the rows of the table; or the event log.")
          .with_default("run"),
      field::choice("log", {"x", "y", "both", "value"}, "Which axes are logarithmic."),
      field::choice("aspect", {"free", "equal"}, "With 'equal', a unit is as long on both axes.").with_default("free"),
      field::map("units", field::text("", ""), "Column to the unit of its axis. By default that of output.units."),
      field::vector("x_range", std::nullopt, 2, 2, "The ends of the x axis. By default it holds all the data."),
      field::vector("y_range", std::nullopt, 2, 2, "The ends of the y axis."),
  };
}

}  // namespace
}  // namespace simrun::plot

namespace simrun::sim {

std::vector<ConfigNode> plotted_names(const ConfigNode& plots) {
  std::vector<ConfigNode> names;
  for (const ConfigNode& entry : plots.items()) {
    if (entry["rows"].text() != "run") continue;
    for (const char* key : {"x", "y", "value", "by"})
      std::ranges::copy(plot::one_or_many(entry[key]), std::back_inserter(names));
  }
  return names;
}

FieldSchema plots_field() {
  return field::list("plots", field::object("", plot::plot_keys, ""),
                     "What --plot and --report draw, in place of the model's usual figures.")
      .between(1, plot::max_plots);
}

std::shared_ptr<const plot::FigureSet> read_plots(BuildContext& reader, const ConfigNode& scenario, const Model& model,
                                                  const std::vector<OutputVariable>& results) {
  const ConfigNode plots = scenario["plots"];
  if (!plots) return nullptr;
  auto figure_set = std::make_shared<plot::FigureSet>();
  model.declare_figures(*figure_set);
  const plot::ColumnUnits column_units(model.output_schema(), results);
  if (plot::are_for_one_run(scenario, *figure_set, column_units)) return nullptr;
  std::vector<plot::Figure> figures;
  for (const ConfigNode& entry : plots.items())
    reader.diagnostics.attempt(
        [&] { figures.push_back(plot::PlotReader(reader, entry, *figure_set, column_units).read()); });
  for (plot::Figure& figure : figure_set->figures) {
    figure.is_only_played = true;
    if (figure.sprite) figures.push_back(figure);
  }
  figure_set->figures = std::move(figures);
  return figure_set;
}

}  // namespace simrun::sim
