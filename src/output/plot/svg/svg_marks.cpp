#include "output/plot/svg/svg_marks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "output/plot/animation_recorder.hpp"
#include "output/plot/colours.hpp"
#include "output/plot/svg/markup.hpp"

namespace simrun::plot {
namespace {

/// Renderers lose their way with coordinates far beyond this.
constexpr double far = 1e6;
/// More rules than this would hide the curves, so they shrink to ticks along the top.
constexpr std::size_t max_rules = 30;

std::string outline_path(const Item& item, const Viewport& view) {
  const char* close = item.kind == Item::Kind::area ? "z" : "";
  std::string path;
  bool pen_is_down = false;
  for (const Point& point : item.points) {
    if (!is_gap(point)) {
      path += fmt::format("{}{:.1f} {:.1f}", pen_is_down ? ' ' : 'M', view.x_at(point.x), view.y_at(point.y));
    } else if (pen_is_down) {
      path += close;
    }
    pen_is_down = !is_gap(point);
  }
  return path + (pen_is_down ? close : "");
}

std::string marker_path(const Item& item, const Viewport& view) {
  const double r = item.width;
  std::string shape = "h.01";
  if (item.kind == Item::Kind::rings) shape = fmt::format("m-{0} 0a{0} {0} 0 1 0 {1} 0a{0} {0} 0 1 0 -{1} 0", r, 2 * r);
  if (item.kind == Item::Kind::crosses) shape = fmt::format("m-{0} -{0}l{1} {1}m0 -{1}l-{1} {1}", r, 2 * r);
  std::string path;
  for (const Point& point : item.points) {
    if (is_gap(point)) continue;
    const double y = std::isinf(point.y) ? view.bottom() - r - 2 : view.y_at(point.y);
    path += fmt::format("M{:.1f} {:.1f}{}", view.x_at(point.x), y, shape);
  }
  return path;
}

std::string rules_path(const Item& item, const Viewport& view) {
  const double length = item.points.size() > max_rules ? 8 : view.height;
  std::string path;
  for (const Point& point : item.points) {
    if (!std::isnan(point.x)) path += fmt::format("M{:.1f} {:.1f}v{:.1f}", view.x_at(point.x), view.top, length);
    if (!std::isnan(point.y)) path += fmt::format("M{:.1f} {:.1f}h{:.1f}", view.left, view.y_at(point.y), view.width);
  }
  return path;
}

std::string stroked(const std::string& path, const Item& item, double width, const std::string& more) {
  if (path.empty()) return "";
  return fmt::format(R"(<path stroke="{}" stroke-width="{}"{} d="{}"/>)", item.colour, width, more, path) + "\n";
}

std::string svg_links(const Animation& motion, const Viewport& view) {
  const Points& positions = motion.instants.back().positions;
  Item links{.colour = faint_colour, .width = 1};
  for (const auto& [a, b] : motion.links) links.points.insert(links.points.end(), {positions[a], positions[b], gap});
  return svg_item(links, view);
}

}  // namespace

double Viewport::x_at(double value) const { return std::clamp(left + (value - x.min) / x.width() * width, -far, far); }
double Viewport::y_at(double value) const { return std::clamp(top + (y.max - value) / y.width() * height, -far, far); }

std::string svg_text(double x, double y, std::string_view text, std::string_view attributes) {
  if (text.empty()) return "";
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\"{}{}>{}</text>\n", x, y, attributes.empty() ? "" : " ", attributes,
                     escaped(text));
}

std::string svg_item(const Item& item, const Viewport& view) {
  const std::string dashes = item.dashed ? R"( stroke-dasharray="5 4")" : "";
  const std::string faded = item.opacity < 1 ? fmt::format(R"( stroke-opacity="{}")", item.opacity) : "";
  switch (item.kind) {
    case Item::Kind::line:
      return stroked(outline_path(item, view), item, item.width, R"( fill="none")" + dashes + faded);
    case Item::Kind::area:
      return stroked(outline_path(item, view), item, item.width,
                     fmt::format(R"( fill="{}" fill-opacity="{}")", item.colour, item.opacity) + dashes);
    case Item::Kind::dots: return stroked(marker_path(item, view), item, 2 * item.width, faded);
    case Item::Kind::rules:
      return stroked(rules_path(item, view), item, item.width,
                     item.points.size() > max_rules ? "" : R"( stroke-dasharray="2 3")");
    case Item::Kind::text:
      return svg_text(view.x_at(item.points.front().x) + 3, view.y_at(item.points.front().y) - 3, item.name,
                      fmt::format(R"(font-size="10" fill="{}")", item.colour));
    default: return stroked(marker_path(item, view), item, 1.6, R"( fill="none")");
  }
}

std::string svg_heat(const Heat& heat, const AxisRange& colours, const Viewport& view) {
  if (heat.values.empty()) return "";
  const std::size_t across = heat.x_edges.size() - 1;
  const auto level_of = [&](double value) {
    return std::isnan(value) ? ramp_levels : ramp_level((value - colours.min) / colours.width());
  };
  // One path for each colour, in which cells that adjoin in a row are one rectangle.
  std::array<std::string, ramp_levels + 1> paths;
  for (std::size_t row = 0; row + 1 < heat.y_edges.size(); ++row) {
    for (std::size_t first = 0, end = 1; first < across; first = end++) {
      const std::size_t level = level_of(heat.values[row * across + first]);
      while (end < across && level_of(heat.values[row * across + end]) == level) ++end;
      paths[level] +=
          fmt::format("M{0:.1f} {1:.1f}H{2:.1f}V{3:.1f}H{0:.1f}z", view.x_at(heat.x_edges[first]),
                      view.y_at(heat.y_edges[row]), view.x_at(heat.x_edges[end]), view.y_at(heat.y_edges[row + 1]));
    }
  }
  std::string svg = "<g shape-rendering=\"crispEdges\">\n";
  for (std::size_t level = 0; level < ramp_levels; ++level) {
    if (!paths[level].empty()) svg += fmt::format("<path fill=\"{}\" d=\"{}\"/>\n", ramp_colour(level), paths[level]);
  }
  return svg + "</g>\n";
}

std::string svg_bodies(const Animation& motion, const Viewport& view) {
  if (motion.instants.empty()) return "";
  const AnimationFrame& last = motion.instants.back();
  const double dot = std::clamp(45 / std::sqrt(static_cast<double>(motion.bodies.size())), 1.5, 4.5);
  std::string svg = svg_links(motion, view);
  for (const std::size_t k : drawing_order(last)) {
    const AnimatedBody& body = motion.bodies[k];
    const Point& position = last.positions[k];
    if (is_gap(position)) continue;
    if (!motion.outline.empty()) {
      const Points corners = placed(motion.outline, position, last.angle);
      svg += svg_item({.kind = Item::Kind::area, .points = corners, .colour = body.colour, .opacity = 0.3}, view);
      continue;
    }
    const double radius = body.radius > 0 ? std::max(body.radius / view.x.width() * view.width, dot / 1.5) : dot;
    svg += fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"{:.1f}\" fill=\"{}\"{}/>\n", view.x_at(position.x),
                       view.y_at(position.y), radius, body.colour,
                       radius > 3 ? R"( stroke="#fff" stroke-width=".6")" : "");
  }
  return svg;
}

}  // namespace simrun::plot
