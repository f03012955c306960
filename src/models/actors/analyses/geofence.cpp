#include "models/actors/analyses/geofence.hpp"

#include <GeographicLib/Geodesic.hpp>
#include <GeographicLib/Math.hpp>
#include <cmath>

namespace simrun::models::actors {
namespace {

class CircleFence final : public Geofence {
 public:
  CircleFence(ReferenceFrame frame, const GeodeticPosition& centre, double radius, FenceLevels levels)
      : Geofence(frame, levels), centre_(centre), radius_(radius) {
    Ring& ring = outline_.emplace_back();
    for (int azimuth = 0; azimuth <= 360; azimuth += 2) {
      GeodeticPosition& position = ring.emplace_back();
      if (frame == ReferenceFrame::globe) {
        GeographicLib::Geodesic::WGS84().Direct(centre[0], centre[1], azimuth, radius, position[0], position[1]);
      } else {
        position = {centre[0] + radius * GeographicLib::Math::sind<double>(azimuth),
                    centre[1] + radius * GeographicLib::Math::cosd<double>(azimuth), 0};
      }
    }
  }

 private:
  double excess(const GeodeticPosition& position) const { return ground_distance(frame_, centre_, position) - radius_; }
  bool covers(const GeodeticPosition& position) const override { return excess(position) <= margin_; }

  /// The circle is convex, so the distance from its centre has one dip on the way, and a crossing on each side at most.
  void add_side_crossings(RouteCursor& actor, double from, double to, std::vector<double>& times) const override {
    const auto excess_at = [&](double time) { return excess(actor.at(time).position); };
    const double first = excess_at(from);
    const double last = excess_at(to);
    const double before = actor.at(from).travelled;
    if ((first < 0 && last < 0) || first + last > actor.at(to).travelled - before) return;
    double low = from;
    double high = to;
    double inside = first < last ? from : to;
    // A ternary search for the dip, which may stop at any time that is inside.
    for (int round = 0; round < 100 && !(excess_at(inside) < 0); ++round) {
      const double early = std::lerp(low, high, 1.0 / 3);
      const double late = std::lerp(low, high, 2.0 / 3);
      const bool is_early = excess_at(early) < excess_at(late);
      (is_early ? high : low) = is_early ? late : early;
      inside = is_early ? early : late;
    }
    add_root(excess_at, from, first, inside, excess_at(inside), times);
    add_root(excess_at, inside, excess_at(inside), to, last, times);
    if (first == 0) times.push_back(from);
  }

  GeodeticPosition centre_;
  double radius_;
};

}  // namespace

std::size_t Geofence::pieces_in(double length) const {
  // A geodesic this long is within a quarter of a millimetre of a straight line in the gnomonic projection.
  constexpr double longest_piece = 2000;
  return frame_ == ReferenceFrame::local ? 1 : 1 + static_cast<std::size_t>(length / longest_piece);
}

bool Geofence::contains(const GeodeticPosition& position) const {
  return position[2] >= levels_.floor - margin_ && position[2] <= levels_.ceiling + margin_ && covers(position);
}

void Geofence::add_crossings(RouteCursor& actor, double from, double to, std::vector<double>& times) const {
  for (const double level : {levels_.floor, levels_.ceiling}) {
    const auto height = [&](double time) { return actor.at(time).position[2] - level; };
    add_root(height, from, height(from), to, height(to), times);
  }
  const double ground = actor.leg_at(from).ground;
  // Twice as many, because an actor that speeds up covers up to twice its share in one.
  const std::size_t pieces = ground > 0 ? pieces_in(2 * ground) : 0;
  const auto time_at = [&](std::size_t k) {
    return std::lerp(from, to, static_cast<double>(k) / static_cast<double>(pieces));
  };
  for (std::size_t k = 0; k < pieces; ++k) add_side_crossings(actor, time_at(k), time_at(k + 1), times);
}

std::shared_ptr<const Geofence> circle_fence(ReferenceFrame frame, const GeodeticPosition& centre, double radius,
                                             FenceLevels levels) {
  return std::make_shared<const CircleFence>(frame, centre, radius, levels);
}

}  // namespace simrun::models::actors
