#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "core/time_span.hpp"
#include "models/actors/analyses/analysis.hpp"
#include "models/actors/routes/route.hpp"

namespace simrun::models::actors {

/// Three coordinates, the speed and the heading.
constexpr std::size_t columns_of_actor = 5;

inline std::array<std::string, columns_of_actor> actor_column_names(ReferenceFrame frame) {
  if (frame == ReferenceFrame::local) return {"x", "y", "z", "speed", "heading"};
  return {"lat", "lon", "alt", "speed", "heading"};
}

inline double column_of(const ActorPose& pose, std::size_t k) {
  if (k < pose.position.size()) return pose.position[k];
  return k == pose.position.size() ? pose.speed : pose.heading;
}

/// All that happens in a run. Motion is in closed form, so the steps decide only when it is looked at.
struct Scene {
  ReferenceFrame frame = ReferenceFrame::globe;
  std::vector<Actor> actors;
  std::vector<PairAnalysis> analyses;
  double start = 0;
  double end = 0;          ///< when the last actor finishes, or `time.stop` if that is sooner
  double finish_time = 0;  ///< of the last actor
  /// The times after the start and before the end at which any actor begins a leg, in order.
  std::vector<double> breakpoints;
  /// At a time that is no tick of a step, a table of every step has rows only for the actors that begin a leg.
  bool has_own_waypoint_rows = false;

  /// The columns are the time, the analyses, and then those of each actor. A lone actor's come twice.
  std::size_t first_actor_column() const { return 1 + analyses.size(); }

  /// The part of the run in which an analysis's actors are present. It stops before it starts if there is none.
  TimeSpan span_of(const PairAnalysis& analysis) const {
    const Actor& a = actors[analysis.first];
    const Actor& b = actors[analysis.second];
    return {std::max({start, a.appears, b.appears}), std::min({end, a.disappears, b.disappears})};
  }
};

/// Reads a scene at any time. A position is worked out only when it is asked for.
class SceneEvaluator {
 public:
  /// The scene must outlive it.
  explicit SceneEvaluator(const Scene& scene) : scene_(scene) {
    cursors_.reserve(scene.actors.size());
    for (const Actor& actor : scene.actors) cursors_.emplace_back(scene.frame, actor);
  }

  const ActorPose& pose(std::size_t actor, double time) { return cursors_[actor].at(time); }

  double value(std::size_t column, double time) {
    if (column == 0) return time;
    if (column < scene_.first_actor_column()) {
      const PairAnalysis& analysis = scene_.analyses[column - 1];
      if (!scene_.actors[analysis.first].is_present(time) || !scene_.actors[analysis.second].is_present(time))
        return not_a_number;
      return analysis.value(scene_.frame, pose(analysis.first, time).position, pose(analysis.second, time).position);
    }
    const std::size_t k = column - scene_.first_actor_column();
    return column_of(pose(k / columns_of_actor % cursors_.size(), time), k % columns_of_actor);
  }

 private:
  const Scene& scene_;
  std::vector<RouteCursor> cursors_;
};

}  // namespace simrun::models::actors
