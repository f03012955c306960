#include "models/nbody/particles/verlet_list.hpp"

#include <algorithm>
#include <numeric>

namespace simrun::models::particles {
namespace {

/// Lists do not pay for fewer.
constexpr std::size_t fewest_listed = 17;

std::vector<double> properties_of(const World& world, double Body::* property) {
  std::vector<double> values;
  for (std::size_t id = 0; property != nullptr && id < world.bodies.size(); ++id)
    values.push_back(world.bodies[id].*property);
  return values;
}

template <std::size_t dimensions>
bool any_has_moved(std::span<const double> from, const double* to, double distance) {
  bool any = false;
  for (std::size_t i = 0; i < from.size(); i += dimensions) {
    double squared = 0;
    for (std::size_t k = i; k < i + dimensions; ++k) squared += (to[k] - from[k]) * (to[k] - from[k]);
    any |= !(squared < distance * distance);
  }
  return any;
}

}  // namespace

VerletList::VerletList(const World& world, const Cutoff& cutoff)
    : cutoff_(cutoff),
      dimensions_(world.dimensions),
      properties_(properties_of(world, cutoff.property)),
      cell_list_(world.box, world.dimensions, properties_),
      is_all_pairs_(std::isinf(cutoff.distance) || world.bodies.size() < fewest_listed),
      longest_(cutoff.distance + (cutoff.adds_properties ? 2 * std::ranges::max(properties_) : 0)),
      thinnest_skin_(0.12 * longest_),
      thickest_skin_(64 * longest_) {
  for (std::size_t axis = 0; axis < dimensions_; ++axis) {
    if (!world.box.periodic[axis]) continue;
    is_periodic_ = true;
    period_[axis] = world.box.length(axis);
    per_period_[axis] = 1 / period_[axis];
    thickest_skin_ = std::min(thickest_skin_, 0.4 * period_[axis]);
  }
  // Among bodies of many sizes, the skin should suit the many and not the largest.
  if (cutoff.adds_properties) {
    const double mean =
        std::accumulate(properties_.begin(), properties_.end(), 0.0) / static_cast<double>(properties_.size());
    thinnest_skin_ = 0.12 * (cutoff.distance + 2 * mean);
  }
  skin_ = thinnest_skin_;
  if (!is_all_pairs_) return;
  cell_list_.arrange_by_id(world.bodies.size());
  all_indices_.resize(in_whole_lanes(world.bodies.size()));
  std::iota(all_indices_.begin(), all_indices_.end(), 0U);
}

bool VerletList::is_within_skin(std::span<const double> positions) const {
  if (reference_.empty()) return false;
  const double half = 0.4999 * skin_;
  if (dimensions_ == 1) return !any_has_moved<1>(reference_, positions.data(), half);
  if (dimensions_ == 2) return !any_has_moved<2>(reference_, positions.data(), half);
  return !any_has_moved<3>(reference_, positions.data(), half);
}

/// In a thin gas the lists are nearly empty, and a thicker skin makes them last longer at no cost.
void VerletList::choose_skin() {
  if (mean_length_ < 2 && 2 * skin_ <= thickest_skin_) skin_ *= 2;
  if (mean_length_ > 16 && skin_ > thinnest_skin_) skin_ /= 2;
}

bool VerletList::build(std::span<const double> positions) {
  lists_are_of_reference_ = false;
  if (!cell_list_.arrange(positions, longest_ + skin_)) return false;
  lists_.build(cell_list_, cutoff_.distance + skin_, cutoff_.adds_properties);
  return true;
}

bool VerletList::update(const Configuration& at) {
  if (is_all_pairs_ || is_within_skin(at.positions)) {
    // Lists depend only on the positions at which they are built, so those that an output query replaced can be
    // restored.
    if (!is_all_pairs_ && !lists_are_of_reference_) lists_are_of_reference_ = build(reference_);
    cell_list_.move_to(at.positions.data());
    return true;
  }
  if (at.is_output_query) return build(at.positions);
  reference_.clear();
  choose_skin();
  if (!build(at.positions)) return false;
  reference_.assign(at.positions.begin(), at.positions.end());
  mean_length_ = lists_.mean_length();
  lists_are_of_reference_ = true;
  return true;
}

void VerletList::for_each_pair(const std::function<void(std::uint32_t, std::uint32_t, const Vec3&)>& visit) const {
  for (std::size_t k = 0; k < body_count(); ++k) {
    for_each_four(k, [&](const Pairs& pairs) {
      for (std::size_t lane = 0; lane < lane_count; ++lane) {
        if (pairs.squared[lane] < Pairs::longest_squared && pairs.body < pairs.neighbour(lane))
          visit(pairs.body, pairs.neighbour(lane), pairs.apart_in(lane));
      }
    });
  }
}

}  // namespace simrun::models::particles
