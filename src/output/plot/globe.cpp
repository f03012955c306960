#include "output/plot/globe.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/math/elementary.hpp"
#include "output/plot/colours.hpp"
#include "output/plot/ticks.hpp"

namespace simrun::plot {
namespace {

constexpr double earth_radius = 6371008.8;  // m, the mean
constexpr double degree = std::numbers::pi / 180;
constexpr double map_aspect = 1.5;

double sine(double degrees) { return elementary().sin(degrees * degree); }
double cosine(double degrees) { return elementary().cos(degrees * degree); }
double angle_of(double y, double x) { return elementary().atan2(y, x) / degree; }

/// Between longitude and latitude, and metres east and north of a centre.
struct Projection {
  Point operator()(const Point& location) const {
    const double turn = location.x - centre.x;
    const Point way{cosine(location.y) * sine(turn),
                    cosine(centre.y) * sine(location.y) - sine(centre.y) * cosine(location.y) * cosine(turn)};
    const double aside = elementary().hypot(way.x, way.y);
    const double ahead = sine(centre.y) * sine(location.y) + cosine(centre.y) * cosine(location.y) * cosine(turn);
    return aside == 0 ? way : (earth_radius * elementary().atan2(aside, ahead) / aside) * way;
  }

  /// The longitude is within half a turn of the centre's.
  Point unproject(const Point& point) const {
    const double distance = std::max(elementary().hypot(point.x, point.y), 1e-9);
    const double arc = std::min(distance / earth_radius / degree, 180.0);
    const Point way = (sine(arc) / distance) * point;
    const double outward = cosine(arc) * cosine(centre.y) - way.y * sine(centre.y);
    const double up = cosine(arc) * sine(centre.y) + way.y * cosine(centre.y);
    return {centre.x + angle_of(way.x, outward), angle_of(up, elementary().hypot(way.x, outward))};
  }

  Point centre;
};

Point middle_of(const Chart& chart) {
  Point equatorial{0, 0};
  double polar = 0;
  for_each_point(chart, [&](const Point& location) {
    if (is_gap(location)) return;
    equatorial = equatorial + cosine(location.y) * Point{cosine(location.x), sine(location.x)};
    polar += sine(location.y);
  });
  return {angle_of(equatorial.y, equatorial.x), angle_of(polar, elementary().hypot(equatorial.x, equatorial.y))};
}

void frame_data(Chart& chart) {
  chart.x = chart.y = {};
  for_each_point(chart, [&](const Point& point) {
    chart.x.include(point.x);
    chart.y.include(point.y);
  });
  if (chart.x.is_empty()) chart.x.min = chart.x.max = chart.y.min = chart.y.max = 0;
  const double height = std::max({1.25 * chart.y.width(), 1.25 * chart.x.width() / map_aspect, 10.0});
  for (const auto& [scale, width] : {std::pair{&chart.x, height * map_aspect}, {&chart.y, height}}) {
    scale->min -= (width - scale->width()) / 2;
    scale->max = scale->min + width;
  }
}

class Graticule {
 public:
  Graticule(Chart& chart, const Projection& projection) : chart_(chart), project_(projection) {
    for (int i = 0; i <= samples; ++i) {
      for (int j = 0; j <= samples; ++j) {
        const Point location = project_.unproject({std::lerp(chart.x.min, chart.x.max, 1.0 * i / samples),
                                                   std::lerp(chart.y.min, chart.y.max, 1.0 * j / samples)});
        longitudes_.include(location.x);
        latitudes_.include(location.y);
      }
    }
    for (const double pole : {-90, 90}) {
      if (!shows(project_({0, pole}))) continue;
      latitudes_.include(pole);
      longitudes_ = {-180, 180};
    }
  }

  void draw() {
    Item lines{.colour = faint_colour, .width = 0.6, .opacity = 0.7, .is_backdrop = true};
    for (const bool is_meridian : {true, false}) {
      const AxisRange& across = is_meridian ? longitudes_ : latitudes_;
      const double step = step_for(across.width() / (is_meridian ? 5 : 6));
      const double first = std::ceil(across.min / step);
      for (int k = 0; (first + k) * step < across.max; ++k) {
        const Points line = line_at((first + k) * step, is_meridian);
        lines.points.insert(lines.points.end(), line.begin(), line.end());
        add_label(line, name_of((first + k) * step, step, is_meridian), is_meridian);
      }
    }
    chart_.items.insert(chart_.items.begin(), lines);
    chart_.items.insert(chart_.items.end(), labels_.begin(), labels_.end());
  }

 private:
  static constexpr int samples = 40;

  static double step_for(double min_step) {
    if (min_step <= 10) return round_step(min_step);
    return min_step <= 15 ? 15 : 30;
  }

  static std::string name_of(double angle, double step, bool is_longitude) {
    angle = std::remainder(angle, 360);
    std::string digits = number_label(std::abs(angle), step, 1) + "°";
    if (digits == "0°" || std::abs(angle) > 180 - step / 2) return digits;
    return digits + (is_longitude ? "WE" : "SN")[angle > 0 ? 1 : 0];
  }

  bool shows(const Point& point) const {
    return point.x >= chart_.x.min && point.x <= chart_.x.max && point.y >= chart_.y.min && point.y <= chart_.y.max;
  }

  Points line_at(double angle, bool is_meridian) const {
    constexpr int pieces = 240;
    const AxisRange& along = is_meridian ? latitudes_ : longitudes_;
    Points line;
    for (int i = 0; i <= pieces; ++i) {
      const double other = std::lerp(along.min, along.max, 1.0 * i / pieces);
      const Point point = project_(is_meridian ? Point{angle, other} : Point{other, angle});
      // The far side of the globe is spread round the rim, where lines would leap across the map.
      line.push_back(elementary().hypot(point.x, point.y) < 2.9 * earth_radius ? point : gap);
    }
    line.push_back(gap);
    return line;
  }

  /// At the end of the line that is nearest the equator or the west, if there is room for it there.
  void add_label(Points line, const std::string& name, bool is_meridian) {
    const double width = chart_.x.width() * 0.0135 * static_cast<double>(name.size());
    const double height = chart_.y.width() * 0.045;
    const auto has_room = [&](const Point& point) {
      return shows(point) && shows(point + Point{width, height}) &&
             std::ranges::none_of(labels_, [&](const Item& other) {
               const Point apart = other.points.front() - point;
               return std::abs(apart.x) < 1.2 * width && std::abs(apart.y) < height;
             });
    };
    if (is_meridian && latitudes_.min == -90 && latitudes_.max < 90) std::ranges::reverse(line);
    std::erase_if(line, [&](const Point& point) { return !shows(point); });
    if (is_meridian) line.resize(line.size() / 5);
    const auto location = std::ranges::find_if(line, has_room);
    if (location != line.end())
      labels_.push_back({.kind = Item::Kind::text,
                         .points = {*location},
                         .colour = series_colour(6),
                         .name = name,
                         .is_backdrop = true});
  }

  Chart& chart_;
  Projection project_;
  AxisRange longitudes_;
  AxisRange latitudes_;
  std::vector<Item> labels_;
};

}  // namespace

void make_map(Chart& chart) {
  const Projection project{middle_of(chart)};
  for_each_point(chart, [&](Point& point) { point = is_gap(point) ? gap : project(point); });
  chart.map_centre = project.centre;
  chart.motion.period = {0, 0};
  frame_data(chart);
  Graticule(chart, project).draw();
}

}  // namespace simrun::plot
