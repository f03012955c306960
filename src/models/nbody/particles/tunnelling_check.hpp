#pragma once

#include <vector>

#include "models/nbody/particles/forces/force.hpp"
#include "models/nbody/particles/packed_neighbour_lists.hpp"
#include "models/nbody/particles/reflecting_walls.hpp"
#include "ode/interpolant.hpp"

namespace simrun::models::particles {

/// Keeps an adaptive method from stepping over an encounter. Bodies in free flight show no error at all, so their
/// steps grow until one carries them through each other with no stage landing in between.
///
/// A step stands if no pair, and no body and wall, gets more than twice as deep inside the onset of a force as it is at
/// one of the step's ends. The error estimate reads the force at the ends, so it has then seen what there is to see.
class TunnellingCheck {
 public:
  TunnellingCheck(const World& world, ForceRanges onsets, const ReflectingWalls& mirrors);
  TunnellingCheck(const TunnellingCheck&) = delete;
  TunnellingCheck& operator=(const TunnellingCheck&) = delete;

  bool has_work() const { return watches_pairs_ || has_walls_; }
  /// 1 if the step stands. Otherwise the fraction of it that ends inside the first encounter that it hid.
  double sound_fraction(const Interpolant& step);
  /// After the last step that was looked at, the longest that is worth trying.
  double longest_step() const { return longest_step_; }

 private:
  struct StepContext;

  double fraction_along(const Interpolant& step);
  StepContext path_of(const Interpolant& step, std::size_t id) const;
  double fraction_at_walls(const StepContext& path, double radius) const;
  double fraction_for_pair(const StepContext& a, const StepContext& b, const Vec3& apart, double touching_at) const;
  double fraction_for_pairs(const Interpolant& step);
  /// Returns how far any body goes, beside the common motion of them all.
  double measure_travel(const Interpolant& step);
  double most_travel() const;

  const World& world_;
  ForceRanges onsets_;
  ReflectingWalls mirrors_;
  bool watches_pairs_;
  bool has_walls_ = false;
  double furthest_onset_ = 0;
  double period_ = infinity;
  double longest_step_ = infinity;
  std::vector<double> starts_;
  std::vector<double> reaches_;  ///< of each body, over the step
  CellList sites_;
  PackedNeighbourLists lists_;
};

}  // namespace simrun::models::particles
