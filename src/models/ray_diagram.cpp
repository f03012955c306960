#include "models/ray_diagram.hpp"

#include <algorithm>
#include <cmath>

#include "observe/figures/figure.hpp"

namespace simrun::models {
namespace {

using plot::ColourRole;
using plot::Mark;
using Rays = std::vector<std::vector<Point>>;

/// Lines that become one layer.
struct PolylineLayer {
  explicit PolylineLayer(const char* name)
      : rows{name, {{.name = "x", .dimension = dimensions::length}, {.name = "y", .dimension = dimensions::length}}} {}

  void add(const std::vector<Point>& line) {
    for (const Point& point : line) rows.cells.insert(rows.cells.end(), {point.x, point.y});
    rows.cells.insert(rows.cells.end(), 2, not_a_number);
  }

  Dataset rows;
};

/// How many times the heights must be stretched for rays that keep near the x axis to be told apart; mostly 1.
double stretch_for(const Rays& rays, const std::optional<Image>& image) {
  Point lower = image ? image->point : rays.front().front();
  Point upper = lower;
  for (const std::vector<Point>& ray : rays) {
    for (const Point& point : ray) {
      lower = {std::min(lower.x, point.x), std::min(lower.y, point.y)};
      upper = {std::max(upper.x, point.x), std::max(upper.y, point.y)};
    }
  }
  const double flatness = (upper.x - lower.x) / (upper.y - lower.y);
  return flatness > 15 && flatness < 1e9 ? flatness / 3 : 1;
}

/// An element without an edge is drawn a little wider than the rays that meet it.
double half_width(const OpticalElement& element, std::size_t index, const Rays& rays, double stretch) {
  if (std::isfinite(element.aperture)) return element.aperture / 2;
  double half = 0.08 * length(element.point - rays.front().front()) / stretch;
  for (const std::vector<Point>& ray : rays) {
    if (index + 2 < ray.size())
      half = std::max(half, 1.25 * std::abs(dot(ray[index + 1] - element.point, element.normal.left())));
  }
  return half;
}

/// With the usual arrowheads: outward if it gathers rays, and inward if it spreads them.
void draw_lens(const OpticalElement& lens, double half, double stretch, PolylineLayer& polylines) {
  const Point across = half * lens.normal.left();
  polylines.add({lens.point - across, lens.point + across});
  for (const double side : {-1, 1}) {
    const Point tip = lens.point + side * across;
    const Point back = tip - std::copysign(0.12, lens.power) * side * across;
    const Point barb = 0.08 * half * stretch * lens.normal;
    polylines.add({back + barb, tip, back - barb});
  }
}

/// Hatched on the side away from the light.
void draw_mirror(const OpticalElement& mirror, double half, double stretch, Point lit_from, PolylineLayer& polylines) {
  constexpr int pieces = 48;
  const double curvature = mirror.power / 2;
  half = std::min(half, 1 / std::abs(curvature));
  const Point behind = std::copysign(0.07 * half, dot(mirror.point - lit_from, mirror.normal)) * mirror.normal;
  std::vector<Point> face;
  for (int i = 0; i <= pieces; ++i) {
    const double lateral = half * (2.0 * i / pieces - 1);
    const double sine = curvature * lateral;
    const double depth = sine * lateral / (1 + std::sqrt(std::max(0.0, 1 - sine * sine)));
    face.push_back(mirror.point + lateral * mirror.normal.left() + depth * mirror.normal);
    if (i % 4 == 0) polylines.add({face.back(), face.back() + stretch * behind + behind.left()});
  }
  polylines.add(face);
}

}  // namespace

void draw_ray_diagram(const Rays& rays, const std::vector<OpticalElement>& elements, const std::optional<Image>& image,
                      plot::FigureSet& figure_set) {
  PolylineLayer light("rays");
  PolylineLayer seeming("virtual rays");
  PolylineLayer parts("elements");
  PolylineLayer axes("axes");
  PolylineLayer source("source");
  PolylineLayer focus("image");
  for (const std::vector<Point>& ray : rays) {
    light.add(ray);
    if (image && image->is_virtual) seeming.add({ray[ray.size() - 2], image->point});
  }
  const double stretch = stretch_for(rays, image);
  Point before = rays.front().front();
  source.add({before});
  for (std::size_t k = 0; k < elements.size(); before = elements[k++].point) {
    const OpticalElement& element = elements[k];
    const double half = half_width(element, k, rays, stretch);
    element.kind == OpticalElement::Kind::thin_lens ? draw_lens(element, half, stretch, parts)
                                                    : draw_mirror(element, half, stretch, before, parts);
    const auto foot_of = [&](Point point) {
      return element.point + dot(point - element.point, element.normal) * element.normal;
    };
    if (element.kind == OpticalElement::Kind::plane_mirror) continue;
    axes.add({foot_of(before), element.point});
    if (image && k + 1 == elements.size()) axes.add({element.point, foot_of(image->point)});
  }
  plot::Figure figure{
      .title = stretch > 1 ? "Rays, with the heights stretched" : "",
      .layers = {{.x = "x", .y = "y", .colour_role = ColourRole::faint, .source = "axes"},
                 {.x = "x", .y = "y", .label = "rays", .source = "rays"},
                 {.x = "x", .y = "y", .colour_role = ColourRole::same, .dashed = true, .source = "virtual rays"},
                 {.x = "x", .y = "y", .colour_role = ColourRole::strong, .source = "elements"},
                 {.mark = Mark::points, .x = "x", .y = "y", .label = "source", .source = "source"}},
      .x = {"x"},
      .y = {"y"},
      .frame = stretch > 1 ? plot::Frame::free : plot::Frame::equal};
  if (image) {
    focus.add({image->point});
    const char* label = image->is_virtual ? "virtual image" : "real image";
    figure.layers.push_back({.mark = Mark::points, .x = "x", .y = "y", .label = label, .source = "image"});
  }
  figure_set.figures = {figure};
  figure_set.datasets = {light.rows, seeming.rows, parts.rows, axes.rows, source.rows, focus.rows};
}

}  // namespace simrun::models
