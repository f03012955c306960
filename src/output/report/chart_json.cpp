#include "output/report/chart_json.hpp"

#include <fmt/core.h>
#include <cmath>

#include <algorithm>
#include <array>

#include "core/math/elementary.hpp"
#include "core/text.hpp"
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
    const double narrowness = std::max(std::abs(range.least), std::abs(range.most)) / range.width();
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
  return fmt::format(R"({{"least":{},"most":{},"name":{},"unit":{},"label":{},"log":{},"whole":{},"categories":{}}})",
                     exact(scale.least), exact(scale.most), text(scale.name), text(scale.unit), text(scale.label()),
                     scale.log, scale.is_whole, list(scale.categories, text));
}

std::string item_json(const Item& item, const Chart& chart) {
  constexpr std::array kinds{"line", "area", "dots", "rings", "crosses", "rules", "text"};
  return fmt::format(
      R"({{"kind":"{}","colour":"{}","name":{},"inLegend":{},"dashed":{},"width":{},"opacity":{},"points":{}}})",
      kinds[static_cast<std::size_t>(item.kind)], item.colour, text(item.name), item.in_legend, item.dashed, item.width,
      item.opacity, points_json(item.points, chart, 6));
}

std::string heat_json(const Chart& chart) {
  if (chart.heat.values.empty()) return "null";
  return fmt::format(R"({{"xEdges":{},"yEdges":{},"values":{}}})", list(chart.heat.x_edges, exact),
                     list(chart.heat.y_edges, exact), list(chart.heat.values, Rounding(chart.colour, 4)));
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
      R"({{"time":{},"bodies":{},"times":{},"angles":{},"places":{},"outline":{},"links":{},"period":[{},{}],)"
      R"("closeUp":{}}})",
      scale_json(motion.time), list(motion.bodies, body_json),
      list(motion.instants, [](const AnimationFrame& each) { return exact(each.time); }),
      list(motion.instants, [](const AnimationFrame& each) { return Rounding({-1, 1}, 5)(each.angle); }),
      list(motion.instants, [&](const AnimationFrame& each) { return points_json(each.places, chart, digits); }),
      points_json(motion.outline, chart, 4),
      list(motion.links, [](const auto& link) { return fmt::format("{},{}", link.first, link.second); }),
      exact(motion.period.x), exact(motion.period.y), exact(motion.close_up));
}

std::string chart_json(const Chart& chart) {
  const auto& centre = chart.map_centre;
  return fmt::format(
      R"({{"title":{},"note":{},"x":{},"y":{},"colour":{},"equal":{},"mapCentre":{},"heat":{},"items":{},"motion":{}}})",
      text(chart.title), text(chart.note), scale_json(chart.x), scale_json(chart.y), scale_json(chart.colour),
      chart.is_equal, centre ? list(std::array{centre->x, centre->y}, exact) : "null", heat_json(chart),
      list(chart.items, [&](const Item& item) { return item_json(item, chart); }), motion_json(chart));
}

}  // namespace

std::string charts_json(const std::vector<Chart>& charts) {
  std::vector<std::string> ramp;
  ramp.reserve(ramp_levels);
  for (std::size_t level = 0; level < ramp_levels; ++level) ramp.push_back(ramp_colour(level));
  return fmt::format(R"({{"ramp":{},"charts":{}}})", list(ramp, text), list(charts, chart_json));
}

}  // namespace simrun::plot
