#pragma once

#include <vector>

#include "models/particles/force.hpp"
#include "models/particles/mirrors.hpp"
#include "models/particles/neighbour_lists.hpp"
#include "ode/interpolant.hpp"

namespace simrun::particles {

/// Keeps an adaptive method from stepping over an encounter. Bodies in free flight show no error at all, so their
/// steps grow until one carries them through each other with no stage landing in between.
///
/// A step stands if no pair, and no body and wall, gets more than twice as deep inside the onset of a force as it is at
/// one of the step's ends. The error estimate reads the force at the ends, so it has then seen what there is to see.
class Lookout {
 public:
  Lookout(const World& world, Onsets onsets, const Mirrors& mirrors);
  Lookout(const Lookout&) = delete;
  Lookout& operator=(const Lookout&) = delete;

  bool has_work() const { return watches_pairs_ || has_walls_; }
  /// 1 if the step stands. Otherwise the fraction of it that ends inside the first encounter that it hid.
  double sound_fraction(const Interpolant& step);
  /// After the last step that was looked at, the longest that is worth trying.
  double longest_step() const { return longest_step_; }

 private:
  struct Path;

  double fraction_along(const Interpolant& step);
  Path path_of(const Interpolant& step, std::size_t id) const;
  double fraction_at_walls(const Path& path, double radius) const;
  double fraction_for_pair(const Path& a, const Path& b, const Vec3& apart, double touching_at) const;
  double fraction_for_pairs(const Interpolant& step);
  /// Returns how far any body goes, beside the common motion of them all.
  double measure_travel(const Interpolant& step);
  double most_travel() const;

  const World& world_;
  Onsets onsets_;
  Mirrors mirrors_;
  bool watches_pairs_;
  bool has_walls_ = false;
  double furthest_onset_ = 0;
  double period_ = infinity;
  double longest_step_ = infinity;
  std::vector<double> starts_;
  std::vector<double> reaches_;  ///< of each body, over the step
  Sites sites_;
  NeighbourLists lists_;
};

}  // namespace simrun::particles
