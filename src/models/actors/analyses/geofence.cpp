#include "models/actors/analyses/geofence.hpp"

#include <GeographicLib/Geodesic.hpp>
#include <algorithm>

#include "core/math/root_finding.hpp"

namespace simrun::models::actors {
namespace {

using Point = Vec2<double>;

/// A geodesic this long is within a quarter of a millimetre of a straight line in the projection.
constexpr double longest_piece = 2000;
constexpr double earth_radius = 6371e3;
/// Cosines of the angle from the middle.
constexpr double farthest_corner = 0.17;
constexpr double farthest_position = 0.1;
constexpr std::size_t max_pieces = 2'000'000;

/// Positive if `p` is to the left of the line from `a` to `b`.
double side(const Point& a, const Point& b, const Point& p) {
  return (b.x - a.x) * (p.y - a.y) - (b.y - a.y) * (p.x - a.x);
}

bool touches(const Point& a, const Point& b, const Point& p, double margin) {
  const Vec3 edge{b.x - a.x, b.y - a.y};
  const Vec3 offset{p.x - a.x, p.y - a.y};
  const double fraction = dot(edge, edge) > 0 ? std::clamp(dot(offset, edge) / dot(edge, edge), 0.0, 1.0) : 0;
  const Vec3 gap = offset - fraction * edge;
  return dot(gap, gap) <= margin * margin;
}

std::size_t pieces_in(ReferenceFrame frame, double ground) {
  return frame == ReferenceFrame::local ? 1 : 1 + static_cast<std::size_t>(ground / longest_piece);
}

/// Adds the time at which `f` changes sign, if it does.
template <class Function>
void add_root(const Function& f, double from, double first, double to, double last, std::vector<double>& times) {
  if (first == 0 || !(first * last <= 0)) return;
  const double sign = first > 0 ? 1 : -1;
  times.push_back(find_sign_change([&](double time) { return sign * f(time); }, from, sign * first, to, sign * last));
}

}  // namespace

Geofence::Geofence(ReferenceFrame frame, const Waypoints& corners, double floor, double ceiling)
    : frame_(frame), margin_(frame == ReferenceFrame::globe ? 1e-3 : 1e-6), floor_(floor), ceiling_(ceiling) {
  if (frame == ReferenceFrame::globe) face_middle_of(corners);
  trace(corners);
  for (const GeodeticPosition& position : outline_) {
    const Point point = points_.emplace_back(project(position).value_or(Point{}));
    lower_ = {std::min(lower_.x, point.x - margin_), std::min(lower_.y, point.y - margin_)};
    upper_ = {std::max(upper_.x, point.x + margin_), std::max(upper_.y, point.y + margin_)};
  }
  sort_into_strips();
}

/// The middle of the corners' bounding box, which a crowd of corners on one side does not pull over.
void Geofence::face_middle_of(const Waypoints& corners) {
  Vec3 low = vertical(frame_, corners.positions.front());
  Vec3 high = low;
  for (const GeodeticPosition& corner : corners.positions) {
    const Vec3 each = vertical(frame_, corner);
    low = {std::min(low[0], each[0]), std::min(low[1], each[1]), std::min(low[2], each[2])};
    high = {std::max(high[0], each[0]), std::max(high[1], each[1]), std::max(high[2], each[2])};
  }
  middle_ = (1 / norm(low + high)) * (low + high);
  for (std::size_t i = 0; i < corners.size(); ++i) {
    if (!(dot(vertical(frame_, corners.positions[i]), middle_) >= farthest_corner))
      corners.fail(i, "is more than 80 degrees from the middle of the polygon; split the polygon in two");
  }
  right_ = cross(std::abs(middle_[2]) < 0.9 ? Vec3{0, 0, 1} : Vec3{1, 0, 0}, middle_);
  right_ = (1 / norm(right_)) * right_;
  up_ = cross(middle_, right_);
}

void Geofence::trace(const Waypoints& corners) {
  for (std::size_t i = 0; i < corners.size(); ++i) {
    const GeodeticPosition& from = corners.positions[i];
    const Course course = course_between(frame_, from, corners.positions[(i + 1) % corners.size()]);
    const std::size_t pieces = pieces_in(frame_, course.length);
    if (outline_.size() + pieces > max_pieces)
      corners.fail(i, "the polygon passes the limit of 2 million corners, counting one for each 2 km of edge");
    outline_.push_back(from);
    for (std::size_t k = 1; k < pieces; ++k) {
      GeodeticPosition& position = outline_.emplace_back();
      const double covered = course.length * static_cast<double>(k) / static_cast<double>(pieces);
      GeographicLib::Geodesic::WGS84().Direct(from[0], from[1], course.first_azimuth, covered, position[0],
                                              position[1]);
    }
  }
  outline_.push_back(corners.positions.front());
}

/// There are as many strips as keep each edge in about two of them.
void Geofence::sort_into_strips() {
  double travel = upper_.y - lower_.y;
  for (std::size_t e = 1; e < points_.size(); ++e) travel += std::abs(points_[e].y - points_[e - 1].y);
  strips_.resize(1 + static_cast<std::size_t>(static_cast<double>(points_.size()) * (upper_.y - lower_.y) / travel));
  for (std::size_t e = 0; e + 1 < points_.size(); ++e) {
    const auto [low, high] = std::minmax(points_[e].y, points_[e + 1].y);
    for (std::size_t s = strip_of(low - margin_); s <= strip_of(high + margin_); ++s) strips_[s].push_back(e);
  }
}

std::size_t Geofence::strip_of(double y) const {
  const auto count = static_cast<double>(strips_.size());
  return static_cast<std::size_t>(std::clamp(count * (y - lower_.y) / (upper_.y - lower_.y), 0.0, count - 1));
}

std::optional<Point> Geofence::project(const GeodeticPosition& position) const {
  if (frame_ == ReferenceFrame::local) return Point{position[0], position[1]};
  const Vec3 direction = vertical(frame_, position);
  const double depth = dot(direction, middle_);
  if (depth < farthest_position) return std::nullopt;
  return Point{earth_radius * dot(direction, right_) / depth, earth_radius * dot(direction, up_) / depth};
}

bool Geofence::contains(const GeodeticPosition& position) const {
  const std::optional<Point> p = project(position);
  if (!p || position[2] < floor_ - margin_ || position[2] > ceiling_ + margin_) return false;
  if (p->x < lower_.x || p->x > upper_.x || p->y < lower_.y || p->y > upper_.y) return false;
  bool inside = false;
  for (const std::size_t e : strips_[strip_of(p->y)]) {
    const Point& a = points_[e];
    const Point& b = points_[e + 1];
    if (touches(a, b, *p, margin_)) return true;
    if ((a.y > p->y) != (b.y > p->y) && (side(a, b, *p) > 0) == (b.y > a.y)) inside = !inside;
  }
  return inside;
}

void Geofence::add_crossings(RouteCursor& actor, double from, double to, std::vector<double>& times) const {
  for (const double level : {floor_, ceiling_}) {
    const auto height = [&](double time) { return actor.at(time).position[2] - level; };
    add_root(height, from, height(from), to, height(to), times);
  }
  const double ground = actor.leg_at(from).ground;
  // Twice as many, because an actor that speeds up covers up to twice its share in one.
  const std::size_t pieces = ground > 0 ? pieces_in(frame_, 2 * ground) : 0;
  const auto time_at = [&](std::size_t k) {
    return std::lerp(from, to, static_cast<double>(k) / static_cast<double>(pieces));
  };
  for (std::size_t k = 0; k < pieces; ++k) add_edge_crossings(actor, time_at(k), time_at(k + 1), times);
}

void Geofence::add_edge_crossings(RouteCursor& actor, double from, double to, std::vector<double>& times) const {
  const std::optional<Point> p = project(actor.at(from).position);
  const std::optional<Point> q = project(actor.at(to).position);
  if (!p || !q) return;
  const auto [left, right] = std::minmax(p->x, q->x);
  const auto [low, high] = std::minmax(p->y, q->y);
  if (right < lower_.x || left > upper_.x || high < lower_.y || low > upper_.y) return;
  const double slack = margin_ * norm({q->x - p->x, q->y - p->y});
  for (std::size_t s = strip_of(low); s <= strip_of(high); ++s) {
    for (const std::size_t e : strips_[s]) {
      const Point& a = points_[e];
      const Point& b = points_[e + 1];
      const auto [min_side, max_side] = std::minmax({side(*p, *q, a), side(*p, *q, b)});
      if (min_side > slack || max_side < -slack) continue;
      const auto offset = [&](double time) { return side(a, b, project(actor.at(time).position).value_or(*q)); };
      add_root(offset, from, side(a, b, *p), to, side(a, b, *q), times);
    }
  }
}

}  // namespace simrun::models::actors
