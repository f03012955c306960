#include "models/actors/routes/route.hpp"

#include <GeographicLib/Geodesic.hpp>
#include <algorithm>

namespace simrun::models::actors {

void RouteCursor::find_leg(double time) {
  using GeographicLib::Geodesic;
  leg_ = *std::ranges::upper_bound(*legs_, time, {}, &RouteLeg::end);
  if (frame_ == ReferenceFrame::local || leg_.ground == 0) return;
  line_ = Geodesic::WGS84().Line(leg_.from[0], leg_.from[1], leg_.azimuth,
                                 Geodesic::LATITUDE | Geodesic::LONGITUDE | Geodesic::DISTANCE_IN);
}

void RouteCursor::move_to(double time) {
  const RouteLeg& leg = leg_at(time);
  time_ = time;
  pose_ = {leg.from, leg.speed, as_heading(leg.azimuth), leg.travelled};
  if (leg.length == 0 || time == leg.start) return;

  const double elapsed = time - leg.start;
  pose_.speed = std::max(0.0, leg.speed + leg.acceleration * elapsed);
  const double covered = (leg.speed + pose_.speed) / 2 * elapsed;
  const auto along = [&](std::size_t k) { return leg.from[k] + covered * ((leg.to[k] - leg.from[k]) / leg.length); };
  pose_.travelled += covered;
  if (frame_ == ReferenceFrame::local) {
    pose_.position = {along(0), along(1), along(2)};
    return;
  }
  pose_.position[2] = along(2);
  if (leg.ground == 0) return;
  double azimuth = 0;
  line_.Position(covered * (leg.ground / leg.length), pose_.position[0], pose_.position[1], azimuth);
  pose_.heading = as_heading(azimuth);
}

}  // namespace simrun::models::actors
