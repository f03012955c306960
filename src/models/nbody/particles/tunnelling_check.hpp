#pragma once

#include <vector>

#include "models/nbody/particles/forces/force.hpp"
#include "models/nbody/particles/packed_neighbour_lists.hpp"
#include "models/nbody/particles/reflecting_walls.hpp"
#include "ode/interpolant.hpp"

namespace simrun::models::particles {

/// Continuous collision detection for adaptive methods. Bodies in free flight show no local error, so the steps grow
/// until one carries them through each other with no stage landing in between.
///
/// A step is accepted if no pair, and no body and wall, gets more than twice as deep inside a force's range as it is at
/// one of the step's ends. The error estimate samples the force at the ends, so it has then seen the interaction.
class TunnellingCheck {
 public:
  TunnellingCheck(const World& world, ForceRanges force_ranges, const ReflectingWalls& reflecting_walls);
  TunnellingCheck(const TunnellingCheck&) = delete;
  TunnellingCheck& operator=(const TunnellingCheck&) = delete;

  bool has_work() const { return watches_pairs_ || has_walls_ || !world_.obstacles.empty(); }
  /// 1 if the step is accepted. Otherwise the fraction of it that ends inside the first missed encounter.
  double safe_fraction(const Interpolant& step);
  /// An upper limit for the step after the one last checked.
  double longest_step() const { return longest_step_; }

 private:
  struct BodyPath;

  double fraction_along(const Interpolant& step);
  BodyPath path_of(const Interpolant& step, std::size_t id) const;
  double fraction_at_walls(const BodyPath& path, double radius) const;
  double fraction_at_obstacles(const BodyPath& path, double radius) const;
  double fraction_for_pair(const BodyPath& a, const BodyPath& b, const Vec3& apart, double touching_at) const;
  double fraction_for_pairs(const Interpolant& step);
  /// Returns the furthest that any body moves, relative to the common motion of them all.
  double measure_travel(const Interpolant& step);
  double max_travel() const;

  const World& world_;
  ForceRanges force_ranges_;
  ReflectingWalls reflecting_walls_;
  bool watches_pairs_;
  bool has_walls_ = false;
  double max_range_ = 0;
  double period_ = infinity;
  double longest_step_ = infinity;
  std::vector<double> starts_;
  std::vector<double> reaches_;  ///< of each body, over the step
  CellList cell_list_;
  PackedNeighbourLists lists_;
};

}  // namespace simrun::models::particles
