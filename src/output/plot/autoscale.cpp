#include "output/plot/autoscale.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/text.hpp"
#include "output/plot/axis_mapper.hpp"

namespace simrun::plot {
namespace {

/// What a chart draws along one axis.
struct AxisExtent {
  AxisRange all;
  AxisRange loose;  ///< of the marks that need a margin round them
  bool is_whole = true;
  bool has_base = false;  ///< bars or areas stand on 0, which then needs no margin

  void include(double value, bool needs_margin) {
    all.include(value);
    if (needs_margin) loose.include(value);
    is_whole = is_whole && !(value > std::floor(value));
  }
};

void include_item(const Item& item, const Chart& chart, AxisExtent& x, AxisExtent& y) {
  if (item.is_backdrop) return;
  const bool is_rules = item.kind == Item::Kind::rules;
  const bool is_area = item.kind == Item::Kind::area && !chart.is_equal;
  // Curves over time fill the frame from side to side.
  const bool fills_width = (chart.x.name == "t" || chart.x.name == "n") && (item.kind == Item::Kind::line || is_area);
  for (const Point& point : item.points) {
    if (is_gap(point) && !is_rules) continue;
    x.include(point.x, !fills_width && !is_rules);
    y.include(point.y, true);
    x.has_base = x.has_base || (is_area && point.x == 0);
    y.has_base = y.has_base || (is_area && point.y == 0);
  }
}

/// In widths and heights of the frame.
double length_of(const Points& line, const Chart& chart) {
  double length = 0;
  for (std::size_t i = 1; i < line.size(); ++i) {
    const Point step = line[i] - line[i - 1];
    if (!is_gap(step)) length += std::abs(step.x) / chart.x.width() + std::abs(step.y) / chart.y.width();
  }
  return length;
}

bool hides(const Item& upper, const Item& lower, const Chart& chart) {
  return lower.kind == Item::Kind::line && lower.in_legend &&
         std::ranges::equal(upper.points, lower.points, [&](const Point& a, const Point& b) {
           return a.x == b.x && std::abs(a.y - b.y) < 0.004 * chart.y.width();
         });
}

void include_motion(const Chart& chart, AxisExtent& x, AxisExtent& y) {
  for (const AnimationFrame& instant : chart.motion.instants) {
    for (std::size_t k = 0; k < instant.positions.size(); ++k) {
      for (const double side : {-1, 1}) {
        x.include(instant.positions[k].x + side * chart.motion.bodies[k].radius, true);
        y.include(instant.positions[k].y + side * chart.motion.bodies[k].radius, true);
      }
    }
  }
}

/// They fill the frame.
void include_cells(const std::vector<double>& edges, AxisExtent& spread) {
  if (edges.empty()) return;
  for (std::size_t i = 1; i < edges.size(); ++i) spread.include((edges[i - 1] + edges[i]) / 2, false);
  spread.all.include(edges.front());
  spread.all.include(edges.back());
  spread.loose = {};
}

/// A range of no width, or of only rounding, becomes one round its value.
void open_up(AxisRange& range) {
  if (range.is_empty()) range = {0, 1};
  const double size = std::max(std::abs(range.min), std::abs(range.max));
  if (range.width() > std::max(1e-12 * size, 1e-290)) return;
  const double half = size > 1e-290 ? size / 10 : 1;
  range = {range.min - half, range.max + half};
}

void fit(Scale& scale, const AxisExtent& spread, const AxisRange& fixed) {
  AxisRange range = spread.all;
  const double margin = scale.categories.empty() ? 0.045 * range.width() : 0.3;
  range.include(spread.loose.min - margin);
  range.include(spread.loose.max + margin);
  if (spread.has_base && spread.all.min == 0) range.min = 0;
  if (!std::isnan(fixed.min)) range = {fixed.min, std::max(range.max, fixed.min)};
  if (!std::isnan(fixed.max)) range = {std::min(range.min, fixed.max), fixed.max};
  open_up(range);
  static_cast<AxisRange&>(scale) = range;
  scale.is_whole = spread.is_whole && !scale.log && range.width() >= 1;
}

AxisRange heights_of(const Item& item) {
  AxisRange range;
  for (const Point& point : item.points) range.include(point.y);
  return range;
}

/// The colours of the series that are too flat to read beside the tallest.
std::set<std::string> dwarfed_colours(const Chart& chart) {
  double tallest = 0;
  for (const Item& item : chart.items) tallest = std::max(tallest, heights_of(item).width());
  std::set<std::string> colours;
  for (const Item& item : chart.items) {
    const double height = heights_of(item).width();
    if (item.kind == Item::Kind::line && height > 0 && height < 0.08 * tallest) colours.insert(item.colour);
  }
  for (const Item& item : chart.items) {
    // Colours repeat when there are many series, and the tallest must stay.
    if (heights_of(item).width() == tallest) colours.erase(item.colour);
  }
  return colours;
}

void name_after_series(Chart& chart) {
  std::vector<std::string> names;
  const auto is_series = [](const Item& item) { return item.kind == Item::Kind::line && !item.name.empty(); };
  for (const Item& item : chart.items) {
    if (is_series(item)) names.push_back(item.name);
  }
  chart.y.name = common_name(names);
  for (Item& item : chart.items) item.in_legend = is_series(item) ? names.size() > 1 : item.in_legend;
}

}  // namespace

void fit_ranges(Chart& chart, const FixedEnds& fixed) {
  AxisExtent x;
  AxisExtent y;
  for (const Item& item : chart.items) include_item(item, chart, x, y);
  include_motion(chart, x, y);
  include_cells(chart.heat.x_edges, x);
  include_cells(chart.heat.y_edges, y);
  fit(chart.x, x, fixed.x);
  fit(chart.y, y, fixed.y);
  if (!chart.colour.is_empty()) open_up(chart.colour);
}

void tune_lines(Chart& chart) {
  const auto bodies = static_cast<double>(chart.motion.bodies.size());
  for (auto item = chart.items.begin(); item != chart.items.end(); ++item) {
    if (item->kind != Item::Kind::line || item->is_backdrop) continue;
    const double length = length_of(item->points, chart);
    const bool hides_bodies = bodies > 1 && length * bodies > 30 && !item->name.empty();
    if (length > 25 || hides_bodies) item->width = std::min(item->width, 0.9);
    if (hides_bodies) item->opacity = std::clamp(std::round(1200 / (length * bodies)) / 100, 0.15, 0.4);
    const auto is_hidden = [&](const Item& lower) { return hides(*item, lower, chart); };
    if (item->in_legend && std::any_of(chart.items.begin(), item, is_hidden)) item->dashed = true;
  }
}

double choose_time_unit(Scale& scale) {
  struct Choice {
    double from;
    double seconds;
    const char* name;
  };
  constexpr std::array<Choice, 8> choices{{{1e8, 365.25 * 86400, "yr"},
                                           {5 * 86400, 86400, "d"},
                                           {3 * 3600, 3600, "h"},
                                           {600, 60, "min"},
                                           {0.1, 1, "s"},
                                           {1e-4, 1e-3, "ms"},
                                           {1e-7, 1e-6, "µs"},
                                           {1e-10, 1e-9, "ns"}}};
  const double size = std::max(std::abs(scale.min), std::abs(scale.max));
  for (const Choice& choice : choices) {
    if (size < choice.from) continue;
    scale.unit = choice.name;
    scale.min /= choice.seconds;
    scale.max /= choice.seconds;
    scale.is_whole = scale.is_whole && choice.seconds == 1;
    return 1 / choice.seconds;
  }
  return 1;
}

void rescale(Chart& chart, Point factor) {
  for_each_point(chart, [&](Point& point) { point = {point.x * factor.x, point.y * factor.y}; });
  for (Item& item : chart.items) {
    for (auto& [from, to] : item.cells) {
      from = {from.x * factor.x, from.y * factor.y};
      to = {to.x * factor.x, to.y * factor.y};
    }
  }
  chart.time_factor *= factor.x;
  for (double& centre : chart.heat.x_centres) centre *= factor.x;
  for (double& centre : chart.heat.y_centres) centre *= factor.y;
  for (double& edge : chart.heat.x_edges) edge *= factor.x;
  for (double& edge : chart.heat.y_edges) edge *= factor.y;
}

std::vector<Chart> split_by_size(Chart chart) {
  std::vector<std::string> order = names_of(chart.items);
  std::vector<Chart> charts{std::move(chart)};
  for (auto small = dwarfed_colours(charts.back()); !small.empty(); small = dwarfed_colours(charts.back())) {
    Chart rest = charts.back();
    const auto is_rules = [](const Item& item) { return item.kind == Item::Kind::rules; };
    std::erase_if(charts.back().items,
                  [&](const Item& item) { return !is_rules(item) && small.contains(item.colour); });
    std::erase_if(rest.items, [&](const Item& item) { return !is_rules(item) && !small.contains(item.colour); });
    name_after_series(charts.back());
    name_after_series(rest);
    charts.push_back(std::move(rest));
  }
  std::ranges::stable_sort(charts, {}, [&](const Chart& each) {
    const auto first = std::ranges::find(each.items, Item::Kind::line, &Item::kind);
    return first == each.items.end() ? order.end() : std::ranges::find(order, first->name);
  });
  return charts;
}

}  // namespace simrun::plot
