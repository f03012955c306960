#pragma once

#include <GeographicLib/GeodesicLine.hpp>
#include <string>
#include <vector>

#include "core/constants.hpp"
#include "models/actors/geometry.hpp"

namespace simrun::models::actors {

/// A time interval in which an actor stands, or follows one geodesic with a constant acceleration.
struct RouteLeg {
  double start = -infinity;
  double end = infinity;
  GeodeticPosition from{};
  GeodeticPosition to{};
  double azimuth = 0;  ///< at `from`, in degrees
  double ground = 0;   ///< the length over the ground
  double length = 0;   ///< with the climb; 0 while the actor stands
  double speed = 0;    ///< at the start
  double acceleration = 0;
  double travelled = 0;  ///< before this leg
};

struct Actor {
  std::string name;
  double step = 0;
  std::vector<RouteLeg> legs{};    ///< end to end, through all time: the first and the last stand
  std::vector<double> arrivals{};  ///< at each waypoint

  /// Outside these times it has no rows, and takes no part in analyses.
  double appears = -infinity;
  double disappears = infinity;
  /// The scenario does not say whether it is still there once it has finished, or before its recording begins.
  bool is_presence_assumed = false;
  bool is_recorded = false;  ///< its times are dates

  double finish_time() const { return legs.back().start; }
  bool is_present(double time) const { return time >= appears && time <= disappears; }
};

struct ActorPose {
  GeodeticPosition position{};
  double speed = 0;
  double heading = 0;
  double travelled = 0;
};

/// Says where an actor is at any time, fastest if the times come in order. Where two legs meet, the later one counts.
class RouteCursor {
 public:
  /// The actor must outlive it.
  RouteCursor(ReferenceFrame frame, const Actor& actor) : frame_(frame), legs_(&actor.legs), leg_(actor.legs.front()) {}

  /// What these two give is good until the next call of either.
  const RouteLeg& leg_at(double time) {
    if (time < leg_.start || time >= leg_.end) find_leg(time);
    return leg_;
  }

  const ActorPose& at(double time) {
    if (time != time_) move_to(time);
    return pose_;
  }

 private:
  void find_leg(double time);
  void move_to(double time);

  ReferenceFrame frame_;
  const std::vector<RouteLeg>* legs_;
  RouteLeg leg_;  ///< a copy, so that moving many actors reads memory in order
  double time_ = not_a_number;
  ActorPose pose_;
  /// Of `leg_`. One takes half a kilobyte, so the legs do not keep theirs.
  GeographicLib::GeodesicLine line_;
};

}  // namespace simrun::models::actors
