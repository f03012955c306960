#include "models/derby/figures.hpp"

#include <algorithm>
#include <array>
#include <numbers>

#include "core/math/elementary.hpp"
#include "expr/eval/kernel.hpp"
#include "observe/figures/figure.hpp"

namespace simrun::models::derby {
namespace {

using plot::ColourRole;
using plot::Frame;
using plot::Mark;
using plot::Point;
using Polygons = std::vector<std::vector<Point>>;

ColumnInfo length_column(const char* name) { return {.name = name, .dimension = dimensions::length}; }

/// Both sides of every breakpoint are among its rows, so that a jump in the curvature is upright.
Dataset track_rows(const TrackShape& track) {
  constexpr int pieces = 600;
  std::vector<double> arc_lengths;
  for (int i = 0; i <= pieces; ++i) arc_lengths.push_back(std::lerp(track.first(), track.last(), 1.0 * i / pieces));
  for (const double breakpoint : track.angle.breakpoints)
    arc_lengths.insert(arc_lengths.end(), {breakpoint - 1e-9, breakpoint + 1e-9});
  std::erase_if(arc_lengths, [&](double s) { return s <= track.first() || s >= track.last(); });
  std::ranges::sort(arc_lengths);
  Dataset rows{"track",
               {length_column("s"),
                length_column("x"),
                length_column("y"),
                {"angle"},
                {.name = "curvature", .dimension = dimensions::none / dimensions::length}}};
  const Piecewise curvature = track.angle.derivative();
  for (const double s : arc_lengths)
    rows.cells.insert(rows.cells.end(), {s, track.x(s), track.y(s), track.angle(s), curvature(s)});
  return rows;
}

std::vector<Point> circle(Point centre, double radius) {
  constexpr int corners = 32;
  std::vector<Point> points;
  for (int i = 0; i < corners; ++i) {
    const double angle = 2 * std::numbers::pi * i / corners;
    points.push_back(centre + radius * Point{elementary().cos(angle), elementary().sin(angle)});
  }
  return points;
}

/// About the centre of gravity, which is marked. The wheels and the nose are to scale; the wedge only joins them.
Polygons car_outline(const Car& car) {
  const Point axle{-car.cg.x.declared_value(), -car.cg.y.declared_value()};
  const double wheel = car.axles[rear].wheel_radius.declared_value();
  const double nose = car.front_offset.declared_value();
  const double tail = std::min(-1.4 * wheel, car.cg.x.declared_value() - 0.3 * wheel);
  const double top = std::max(1.3 * wheel, car.cg.y.declared_value() + 0.5 * wheel);
  return {{axle + Point{tail, -0.25 * wheel}, axle + Point{nose, -0.25 * wheel}, axle + Point{nose, 0.2 * wheel},
           axle + Point{tail, top}},
          circle(axle, wheel),
          circle(axle + Point{car.wheelbase.declared_value(), 0}, car.axles[front].wheel_radius.declared_value()),
          circle({0, 0}, 0.15 * wheel)};
}

/// The arc length round which the track turns, or the start if it is straight.
double middle_of_curve(const Race& race) {
  constexpr int pieces = 2000;
  double weight = 0;
  double moment = 0;
  for (int i = 0; i < pieces; ++i) {
    const double from = std::lerp(race.start, race.finish, 1.0 * i / pieces);
    const double to = std::lerp(race.start, race.finish, (i + 1.0) / pieces);
    const double turn = race.track.angle(to) - race.track.angle(from);
    weight += turn * turn;
    moment += turn * turn * from;
  }
  return weight > 0 ? moment / weight : race.start;
}

plot::Figure through_the_curve(const Race& race, const Polygons& outline, plot::FigureSet& figure_set) {
  const CarPose& pose = race.pose;
  Graph& graph = pose.cg.x.graph();
  const auto lock = graph.lock();
  const Kernel kernel(in_order(Exprs{pose.cg.x, pose.cg.y, pose.heading.x, pose.heading.y}), Backend::interpreter);
  Evaluator evaluate_pose(kernel, graph.parameters());
  const double spacing = 1.35 * race.car.front_offset.declared_value();
  const double middle = middle_of_curve(race);
  const double from = std::max(middle - 2.5 * spacing, race.track.first());
  const double to = std::min(middle + 2.5 * spacing, race.track.last());

  Dataset cars{"cars", {length_column("x"), length_column("y")}};
  for (int k = 0; from + (k + 0.99) * spacing <= to; ++k) {
    const double s = from + (k + 0.2) * spacing;
    std::array<double, 4> found{};
    evaluate_pose(nullptr, &s, nullptr, found.data());
    const Point heading{found[2], found[3]};
    for (const std::vector<Point>& polygon : outline) {
      for (const Point& corner : polygon) {
        const Point point = Point{found[0], found[1]} + corner.x * heading + corner.y * heading.left();
        cars.cells.insert(cars.cells.end(), {point.x, point.y});
      }
      cars.cells.insert(cars.cells.end(), 2, not_a_number);
    }
  }
  Dataset curve{"curve", cars.headings};
  for (int i = 0; i <= 100; ++i) {
    const double s = std::lerp(from, to, i / 100.0);
    curve.cells.insert(curve.cells.end(), {race.track.x(s), race.track.y(s)});
  }
  figure_set.datasets.insert(figure_set.datasets.end(), {cars, curve});
  return {.title = "The car through the curve, to scale",
          .layers = {{.x = "x", .y = "y", .colour_role = ColourRole::strong, .source = "curve"},
                     {.mark = Mark::shapes, .x = "x", .y = "y", .source = "cars"}},
          .frame = Frame::equal};
}

}  // namespace

void declare_figures(const Race& race, plot::FigureSet& figure_set) {
  const TrackShape& track = race.track;
  figure_set.datasets.push_back(track_rows(track));
  figure_set.datasets.push_back(
      {"ends",
       {length_column("x"), length_column("y"), {"end", {"start", "finish"}}},
       {track.x(race.start), track.y(race.start), 0, track.x(race.finish), track.y(race.finish), 1}});
  const plot::Layer profile{.x = "x", .y = "y", .colour_role = ColourRole::strong, .source = "track"};
  const plot::Layer ends{.mark = Mark::points, .x = "x", .y = "y", .group = "end", .source = "ends"};
  const Polygons outline = car_outline(race.car);
  const plot::Sprite car{
      .x = "x", .y = "y", .angle = "pitch", .outline = outline, .close_up = 8 * race.car.front_offset.declared_value()};
  figure_set.figures = {
      {.title = "The race", .layers = {profile, ends}, .frame = Frame::equal, .sprite = car, .is_only_played = true},
      {.title = "Track profile", .layers = {profile, ends}, .frame = Frame::equal},
      {.title = "Track angle", .layers = {{.x = "s", .y = "angle", .source = "track"}}, .y = {.unit = "deg"}},
      {.title = "Track curvature", .layers = {{.x = "s", .y = "curvature", .source = "track"}}},
      through_the_curve(race, outline, figure_set),
      plot::lines("Speed", "t", {"speed"}),
      plot::lines("Normal forces", "s", {"normal_force.rear", "normal_force.front"}),
      {.title = "Energy budget", .layers = {{.mark = Mark::stack, .x = "t", .columns = race.energy_columns}}},
  };
}

}  // namespace simrun::models::derby
