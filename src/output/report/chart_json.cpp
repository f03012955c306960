#include "output/report/chart_json.hpp"

#include <fmt/core.h>
#include <cmath>

#include <algorithm>
#include <array>

#include "core/math/elementary.hpp"
#include "core/text.hpp"
#include "output/plot/animation_recorder.hpp"
#include "output/plot/colours.hpp"
#include "output/plot/svg/markup.hpp"
#include "scenario/json/json.hpp"

namespace simrun::plot {
namespace {

std::string text(std::string_view words) {
  std::string safe;
  for (const char c : json_string(shortened(words, 200))) safe += c == '<' ? "\\u003c" : std::string(1, c);
  return safe;
}

std::string exact(double value) { return std::isfinite(value) ? exact_text(value) : "null"; }

template <class Things, class Write>
std::string list(const Things& things, const Write& write) {
  std::string json = "[";
  for (const auto& thing : things) json.append(json.size() > 1 ? "," : "").append(write(thing));
  return json + "]";
}

/// Writes numbers with `digits` significant digits, or with more if a narrow range far from 0 needs them.
class Rounding {
 public:
  Rounding(const AxisRange& range, int digits) : digits_(digits) {
    const double narrowness = std::max(std::abs(range.min), std::abs(range.max)) / range.width();
    if (narrowness > 3) digits_ += static_cast<int>(std::min(std::ceil(elementary().log10(narrowness)), 17.0 - digits));
  }

  std::string operator()(double value) const {
    if (std::isinf(value)) return "-1e999";
    if (value == std::floor(value) && std::abs(value) < 1e10) return fmt::format("{:.0f}", value);
    return std::isnan(value) ? "null" : fmt::format("{:.{}g}", value, digits_);
  }

 private:
  int digits_;
};

/// x and y in turn, in one flat list.
std::string points_json(const Points& points, const Chart& chart, int digits) {
  const Rounding x(chart.x, digits);
  const Rounding y(chart.y, digits);
  return list(points, [&](const Point& point) { return x(point.x) + "," + y(point.y); });
}

std::string scale_json(const Scale& scale) {
  if (scale.is_empty()) return "null";
  return fmt::format(R"({{"min":{},"max":{},"name":{},"unit":{},"label":{},"log":{},"whole":{},"categories":{}}})",
                     exact(scale.min), exact(scale.max), text(scale.name), text(scale.unit), text(scale.label()),
                     scale.log, scale.is_whole, list(scale.categories, text));
}

std::string times_json(const std::vector<double>& times, const Chart& chart) {
  const auto [first, last] = std::minmax(chart.clock.first, chart.clock.last);
  return list(times, Rounding({first, last}, 6));
}

std::string item_json(const Item& item, const Chart& chart) {
  constexpr std::array kinds{"line", "area", "dots", "rings", "crosses", "rules", "text"};
  constexpr std::array readings{"points", "steps", "range", "layer", "bin", "bar"};
  Points corners;
  for (const AreaCell& cell : item.cells) corners.insert(corners.end(), {cell.from, cell.to});
  return fmt::format(
      R"({{"kind":"{}","colour":"{}","name":{},"inLegend":{},"dashed":{},"width":{},"opacity":{},"points":{},)"
      R"("backdrop":{},"reading":"{}","cells":{},"times":{},"members":{},"thinned":{}}})",
      kinds[static_cast<std::size_t>(item.kind)], item.colour, text(item.name), item.in_legend, item.dashed, item.width,
      item.opacity, points_json(item.points, chart, 6), item.is_backdrop,
      readings[static_cast<std::size_t>(item.reading)], points_json(corners, chart, 6), times_json(item.times, chart),
      list(item.members, exact), item.is_thinned);
}

std::string heat_json(const Chart& chart) {
  const Heat& heat = chart.heat;
  if (heat.values.empty()) return "null";
  const auto values_json = [&](const std::vector<double>& values) { return list(values, Rounding(chart.colour, 4)); };
  return fmt::format(
      R"({{"xEdges":{},"yEdges":{},"values":{},"xCentres":{},"yCentres":{},"kinds":"{}","times":{},"frames":{}}})",
      list(heat.x_edges, exact), list(heat.y_edges, exact), values_json(heat.values), list(heat.x_centres, exact),
      list(heat.y_centres, exact), heat.kinds, list(heat.times, exact), list(heat.frames, values_json));
}

std::string order_json(const AnimationFrame& frame) {
  return frame.depths.empty() ? "[]" : list(drawing_order(frame), [](std::size_t k) { return std::to_string(k); });
}

std::string motion_json(const Chart& chart) {
  const Animation& motion = chart.motion;
  if (motion.instants.empty()) return "null";
  const int digits = motion.bodies.size() > 20 ? 4 : 6;
  const auto body_json = [](const AnimatedBody& body) {
    return fmt::format(R"({{"name":{},"colour":"{}","radius":{:.4g}}})", text(body.name), body.colour,
                       body.radius > 0 ? body.radius : 0);
  };
  return fmt::format(
      R"({{"orders":{},"bodies":{},"times":{},"angles":{},"positions":{},"outline":{},"links":{},"period":[{},{}],)"
      R"("closeUp":{}}})",
      list(motion.instants, order_json), list(motion.bodies, body_json),
      list(motion.instants, [](const AnimationFrame& each) { return exact(each.time); }),
      list(motion.instants, [](const AnimationFrame& each) { return Rounding({-1, 1}, 5)(each.angle); }),
      list(motion.instants, [&](const AnimationFrame& each) { return points_json(each.positions, chart, digits); }),
      points_json(motion.outline, chart, 4),
      list(motion.links, [](const auto& link) { return fmt::format("{},{}", link.first, link.second); }),
      exact(motion.period.x), exact(motion.period.y), exact(motion.close_up));
}

std::string chart_json(const Chart& chart) {
  const auto& centre = chart.map_centre;
  return fmt::format(
      R"({{"title":{},"note":{},"x":{},"y":{},"colour":{},"equal":{},"mapCentre":{},"heat":{},"items":{},)"
      R"("motion":{},"timeFactor":{}}})",
      text(chart.title), text(chart.note), scale_json(chart.x), scale_json(chart.y), scale_json(chart.colour),
      chart.is_equal, centre ? list(std::array{centre->x, centre->y}, exact) : "null", heat_json(chart),
      list(chart.items, [&](const Item& item) { return item_json(item, chart); }), motion_json(chart),
      exact(chart.time_factor));
}

std::string clock_json(const Clock& clock) {
  if (clock.name.empty()) return "null";
  return fmt::format(R"({{"name":{},"unit":{},"factor":{},"first":{},"last":{}}})", text(clock.name), text(clock.unit),
                     exact(clock.factor), exact(clock.first), exact(clock.last));
}

}  // namespace

std::string charts_json(const std::vector<Chart>& charts) {
  std::vector<std::string> ramp;
  ramp.reserve(ramp_levels);
  for (std::size_t level = 0; level < ramp_levels; ++level) ramp.push_back(ramp_colour(level));
  return fmt::format(R"({{"ramp":{},"clock":{},"charts":{}}})", list(ramp, text),
                     charts.empty() ? "null" : clock_json(charts.front().clock), list(charts, chart_json));
}

}  // namespace simrun::plot
