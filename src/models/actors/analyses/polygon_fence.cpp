#include <GeographicLib/Geodesic.hpp>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "core/math/vec2.hpp"
#include "core/time_span.hpp"
#include "models/actors/analyses/geofence.hpp"

namespace simrun::models::actors {
namespace {

using Point = Vec2<double>;

constexpr double earth_radius = 6371e3;
constexpr double metres_per_degree = earth_radius * degree;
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

/// A polygon, held in a plane in which its edges are straight. For geodesics that is the gnomonic projection about its
/// middle, so neither a pole nor the antimeridian is special. For GeoJSON it is that of longitude and latitude.
class PolygonFence final : public Geofence {
 public:
  PolygonFence(ReferenceFrame frame, const Waypoints& corners, FenceLevels levels)
      : Geofence(frame, levels), is_lon_lat_(corners.is_geojson) {
    if (frame == ReferenceFrame::globe && !is_lon_lat_) face_middle_of(corners);
    std::size_t first = 0;
    for (const Waypoints::Ring& ring :
         corners.rings.empty() ? std::vector{Waypoints::Ring{corners.size()}} : corners.rings)
      add_ring(corners, std::exchange(first, ring.end), ring);
    sort_into_strips();
  }

 private:
  struct Edge {
    Point a;
    Point b;
  };

  /// The middle of the corners' bounding box, which a crowd of corners on one side does not pull over.
  void face_middle_of(const Waypoints& corners) {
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

  /// Adds the positions from corner i up to the next. Straight edges are cut up only so that a map can bend them.
  void trace_edge(const Waypoints& corners, std::size_t i, const GeodeticPosition& to, Ring& ring) const {
    const GeodeticPosition& from = corners.positions[i];
    const Course course = is_lon_lat_ ? Course{} : course_between(frame_, from, to);
    const std::size_t pieces = is_lon_lat_
                                   ? 1 + static_cast<std::size_t>(std::abs(to[0] - from[0]) + std::abs(to[1] - from[1]))
                                   : pieces_in(course.length);
    if (edges_.size() + ring.size() + pieces > max_pieces)
      corners.fail(i, "the polygon passes the limit of 2 million corners, counting one for each 2 km of edge");
    ring.push_back(from);
    for (std::size_t k = 1; k < pieces; ++k) {
      const double fraction = static_cast<double>(k) / static_cast<double>(pieces);
      GeodeticPosition position{std::lerp(from[0], to[0], fraction), std::lerp(from[1], to[1], fraction), 0};
      if (!is_lon_lat_)
        GeographicLib::Geodesic::WGS84().Direct(from[0], from[1], course.first_azimuth, fraction * course.length,
                                                position[0], position[1]);
      ring.push_back(position);
    }
  }

  void add_ring(const Waypoints& corners, std::size_t first, const Waypoints::Ring& shape) {
    if (shape.end == first) return;
    if (shape.end - first < (corners.positions[first] == corners.positions[shape.end - 1] ? 4 : 3))
      corners.fail(first, "a ring needs at least three corners");
    Ring& ring = outline_.emplace_back();
    for (std::size_t i = first; i < shape.end; ++i)
      trace_edge(corners, i, corners.positions[i + 1 < shape.end ? i + 1 : first], ring);
    ring.push_back(ring.front());
    const auto point = [&](std::size_t i) { return project(ring[i]).value_or(Point{}); };
    double twice_area = 0;
    for (std::size_t i = 1; i < ring.size(); ++i) twice_area += side(point(0), point(i - 1), point(i));
    if ((twice_area < 0) != shape.is_hole) std::ranges::reverse(ring);
    for (std::size_t i = 1; i < ring.size(); ++i) {
      const Point corner = edges_.emplace_back(Edge{point(i - 1), point(i)}).b;
      lower_ = {std::min(lower_.x, corner.x - margin_), std::min(lower_.y, corner.y - margin_)};
      upper_ = {std::max(upper_.x, corner.x + margin_), std::max(upper_.y, corner.y + margin_)};
    }
  }

  /// There are as many strips as keep each edge in about two of them.
  void sort_into_strips() {
    double travel = upper_.y - lower_.y;
    for (const auto& [a, b] : edges_) travel += std::abs(b.y - a.y);
    strips_.resize(1 + static_cast<std::size_t>(static_cast<double>(edges_.size()) * (upper_.y - lower_.y) / travel));
    for (std::size_t e = 0; e < edges_.size(); ++e) {
      const auto [low, high] = std::minmax(edges_[e].a.y, edges_[e].b.y);
      for (std::size_t s = strip_of(low - margin_); s <= strip_of(high + margin_); ++s) strips_[s].push_back(e);
    }
  }

  std::size_t strip_of(double y) const {
    const auto count = static_cast<double>(strips_.size());
    return static_cast<std::size_t>(std::clamp(count * (y - lower_.y) / (upper_.y - lower_.y), 0.0, count - 1));
  }

  /// Nothing for a position too far round the globe to be inside.
  std::optional<Point> project(const GeodeticPosition& position) const {
    if (frame_ == ReferenceFrame::local) return Point{position[0], position[1]};
    if (is_lon_lat_) return metres_per_degree * Point{position[1], position[0]};
    const Vec3 direction = vertical(frame_, position);
    const double depth = dot(direction, middle_);
    if (depth < farthest_position) return std::nullopt;
    return Point{earth_radius * dot(direction, right_) / depth, earth_radius * dot(direction, up_) / depth};
  }

  /// The same, with a longitude that is within half a turn of `near`.
  std::optional<Point> project_near(GeodeticPosition position, double near) const {
    if (is_lon_lat_) position[1] += 360 * std::round((near - position[1]) / 360);
    return project(position);
  }

  /// What may be added to a longitude to bring it to the polygon's.
  std::vector<double> turns() const { return is_lon_lat_ ? std::vector{0.0, -360.0, 360.0} : std::vector{0.0}; }

  bool meets_bounds(const Point& p, const Point& q, double reach) const {
    return std::max(p.x, q.x) + reach >= lower_.x && std::min(p.x, q.x) - reach <= upper_.x &&
           std::max(p.y, q.y) + reach >= lower_.y && std::min(p.y, q.y) - reach <= upper_.y;
  }

  bool covers(const GeodeticPosition& position) const override {
    return std::ranges::any_of(turns(), [&](double turn) {
      const std::optional<Point> p = project_near(position, position[1] + turn);
      return p && meets_bounds(*p, *p, 0) && encloses(*p);
    });
  }

  /// By the winding number, so that parts may overlap. One ring may cross itself, and then its parity decides.
  bool encloses(const Point& p) const {
    int winding = 0;
    for (const std::size_t e : strips_[strip_of(p.y)]) {
      const auto& [a, b] = edges_[e];
      if (touches(a, b, p, margin_)) return true;
      if ((a.y > p.y) != (b.y > p.y) && (side(a, b, p) > 0) == (b.y > a.y)) winding += b.y > a.y ? 1 : -1;
    }
    return outline_.size() == 1 ? winding % 2 != 0 : winding > 0;
  }

  void add_side_crossings(RouteCursor& actor, double from, double to, std::vector<double>& times) const override {
    const double longitude = actor.at(from).position[1];
    for (const double turn : turns()) add_edge_crossings(actor, {from, to}, longitude + turn, 0, times);
  }

  /// A geodesic bends in longitude and latitude, so there it is halved until it is straight. At a pole it never is.
  void add_edge_crossings(RouteCursor& actor, TimeSpan span, double longitude, int depth,
                          std::vector<double>& times) const {
    constexpr int deepest = 36;
    const auto point_at = [&](double time) { return project_near(actor.at(time).position, longitude); };
    const std::optional<Point> p = point_at(span.start);
    const std::optional<Point> q = point_at(span.stop);
    if (!p || !q) return;
    const double length = norm({q->x - p->x, q->y - p->y});
    if (!meets_bounds(*p, *q, is_lon_lat_ ? length : 0)) return;
    const double middle = std::midpoint(span.start, span.stop);
    if (is_lon_lat_ && std::abs(side(*p, *q, point_at(middle).value_or(*p))) > margin_ / 4 * length &&
        depth < deepest) {
      add_edge_crossings(actor, {span.start, middle}, longitude, depth + 1, times);
      add_edge_crossings(actor, {middle, span.stop}, longitude, depth + 1, times);
      return;
    }
    const double slack = margin_ * length;
    for (std::size_t s = strip_of(std::min(p->y, q->y)); s <= strip_of(std::max(p->y, q->y)); ++s) {
      for (const std::size_t e : strips_[s]) {
        const Edge& edge = edges_[e];
        const auto [min_side, max_side] = std::minmax({side(*p, *q, edge.a), side(*p, *q, edge.b)});
        if (min_side > slack || max_side < -slack) continue;
        const auto offset = [&](double time) { return side(edge.a, edge.b, point_at(time).value_or(*q)); };
        add_root(offset, span.start, side(edge.a, edge.b, *p), span.stop, side(edge.a, edge.b, *q), times);
      }
    }
    if (is_lon_lat_ && length > metres_per_degree) times.push_back(middle);
  }

  bool is_lon_lat_;
  Vec3 middle_;
  Vec3 right_;
  Vec3 up_;
  std::vector<Edge> edges_;
  Point lower_{infinity, infinity};
  Point upper_{-infinity, -infinity};
  std::vector<std::vector<std::size_t>> strips_;  ///< the edges that reach into each band of y
};

}  // namespace

std::shared_ptr<const Geofence> polygon_fence(ReferenceFrame frame, const Waypoints& corners, FenceLevels levels) {
  return std::make_shared<const PolygonFence>(frame, corners, levels);
}

}  // namespace simrun::models::actors
