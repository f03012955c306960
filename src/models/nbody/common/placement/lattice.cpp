#include "models/nbody/common/placement/lattice.hpp"

#include <algorithm>

namespace simrun::models {

Lattice::Lattice(const Group& group, std::size_t dimensions, double radius, std::size_t count)
    : region_(group.region),
      dimensions_(dimensions),
      radius_(radius),
      is_chequered_(group.placement != Group::Placement::square) {
  const std::size_t crossings = is_chequered_ ? 2 * count - 1 : count;
  const auto planes_for = [&](std::size_t others) { return (crossings + others - 1) / others; };
  const std::size_t max_z = dimensions > 2 ? allowed(2, crossings) : 1;
  for (std::size_t z = allowed(2, 1); z <= max_z && !is_too_fine(2, z); z = allowed(2, z + 1)) {
    const std::size_t max_y = dimensions > 1 ? allowed(1, planes_for(z)) : 1;
    for (std::size_t y = allowed(1, 1); y <= max_y && !is_too_fine(1, y); y = allowed(1, y + 1))
      consider({allowed(0, planes_for(y * z)), y, z});
  }
}

double Lattice::margin(std::size_t axis, std::size_t planes) const {
  const double length = region_.length(axis);
  const double even = length / static_cast<double>(2 * planes);
  return region_.periodic[axis] ? even : std::clamp(radius_, even, length / 2);
}

double Lattice::gap(std::size_t axis, std::size_t planes) const {
  if (planes == 1) return infinity;
  return (region_.length(axis) - 2 * margin(axis, planes)) / static_cast<double>(planes - 1);
}

std::size_t Lattice::allowed(std::size_t axis, std::size_t planes) const {
  return is_chequered_ && region_.periodic[axis] ? planes + planes % 2 : planes;
}

double Lattice::spacing_of(const Planes& planes) const {
  const Vec3 gaps{{gap(0, planes[0]), gap(1, planes[1]), gap(2, planes[2])}};
  double min = infinity;
  for (std::size_t k = 0; k < 3; ++k) {
    const double next = gaps[(k + 1) % 3];
    if (is_chequered_) min = std::min(min, std::sqrt(gaps[k] * gaps[k] + next * next));
    if (!is_chequered_ || planes[k] > 2) min = std::min(min, is_chequered_ ? 2 * gaps[k] : gaps[k]);
    if (region_.periodic[k]) min = std::min(min, region_.length(k));
  }
  return min;
}

bool Lattice::is_too_fine(std::size_t axis, std::size_t planes) const {
  return planes > 2 && (is_chequered_ ? 2 : 1) * gap(axis, planes) <= spacing_;
}

void Lattice::consider(const Planes& planes) {
  const auto product = [](const Planes& each) { return each[0] * each[1] * each[2]; };
  const double spacing = spacing_of(planes);
  const bool is_wider = spacing > spacing_ * (1 + 1e-12);
  const bool is_fuller = spacing >= spacing_ * (1 - 1e-12) && product(planes) < product(planes_);
  if (!is_wider && !is_fuller) return;
  planes_ = planes;
  spacing_ = spacing;
}

std::vector<Vec3> Lattice::sites() const {
  const auto coordinate = [&](std::size_t axis, std::size_t plane) {
    if (axis >= dimensions_) return 0.0;
    const double first = region_.min[axis] + margin(axis, planes_[axis]);
    return plane == 0 ? first : first + static_cast<double>(plane) * gap(axis, planes_[axis]);
  };
  std::vector<Vec3> all;
  for (std::size_t z = 0; z < planes_[2]; ++z) {
    for (std::size_t y = 0; y < planes_[1]; ++y) {
      for (std::size_t x = 0; x < planes_[0]; ++x) {
        if (!is_chequered_ || (x + y + z) % 2 == 0)
          all.push_back({{coordinate(0, x), coordinate(1, y), coordinate(2, z)}});
      }
    }
  }
  return all;
}

}  // namespace simrun::models
