#pragma once

#include <array>
#include <vector>

#include "models/nbody/common/placement/initial_bodies.hpp"

namespace simrun::models {

/// Sites where evenly spaced planes cross. A hex or fcc lattice has every other one, as a chessboard does.
class Lattice {
 public:
  /// The lattice of the group's kind, with at least `count` sites in its region, whose sites are farthest apart.
  /// They keep `radius` away from the region's sides, where it is wide enough.
  Lattice(const Group& group, std::size_t dimensions, double radius, std::size_t count);

  /// The distance between the nearest two sites.
  double spacing() const { return spacing_; }
  /// x changes fastest, then y.
  std::vector<Vec3> sites() const;

 private:
  using Planes = std::array<std::size_t, 3>;

  double margin(std::size_t axis, std::size_t planes) const;
  double gap(std::size_t axis, std::size_t planes) const;
  /// The next number of planes from `planes` on that an axis can have.
  std::size_t allowed(std::size_t axis, std::size_t planes) const;
  double spacing_of(const Planes& planes) const;
  bool is_too_fine(std::size_t axis, std::size_t planes) const;
  void consider(const Planes& planes);

  Box region_;
  std::size_t dimensions_;
  double radius_;
  bool is_chequered_;
  Planes planes_{1, 1, 1};
  double spacing_ = -1;
};

}  // namespace simrun::models
