#include "models/nbody/balls/neighbour_lists.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/math/elementary.hpp"
#include "core/math/simd.hpp"
#include "models/nbody/balls/ball_motion.hpp"
#include "models/nbody/common/huge_pages.hpp"

namespace simrun::models {
namespace {

constexpr std::size_t few_balls = 20;
constexpr std::array<std::size_t, 3> image_strides{1, 5, 25};

/// Sets `rest` to those of `these` that are not among `those`. It looks for eight at a time, with no branch on them.
void subtract(std::span<const Neighbour> these, std::span<const Neighbour> those, std::vector<Neighbour>& rest) {
  constexpr std::size_t width = 8;
  using Eight = std::int32_t __attribute__((vector_size(width * sizeof(Neighbour))));
  rest.clear();
  for (std::size_t first = 0; first < these.size(); first += width) {
    const std::size_t count = std::min(width, these.size() - first);
    const auto bits = [&](std::size_t k) { return std::bit_cast<std::int32_t>(these[first + std::min(k, count - 1)]); };
    const Eight sought{bits(0), bits(1), bits(2), bits(3), bits(4), bits(5), bits(6), bits(7)};
    Eight is_among{};
    for (const Neighbour neighbour : those) is_among |= sought == std::bit_cast<std::int32_t>(neighbour);
    const Eight flags = ~is_among & Eight{1, 2, 4, 8, 16, 32, 64, 128};
    unsigned missing = 0;
    for (std::size_t k = 0; k < width; ++k) missing |= static_cast<unsigned>(flags[k]);
    for (missing &= (1U << count) - 1; missing != 0; missing &= missing - 1)
      rest.push_back(these[first + static_cast<std::size_t>(std::countr_zero(missing))]);
  }
}

}  // namespace

NeighbourLists::NeighbourLists(const World& world, const std::vector<BodyState>& start)
    : world_(world),
      min_skin_(0.15 * ball_size(world)),
      has_inert_pairs_(std::ranges::any_of(world.bodies, [](const Body& b) { return b.fixed || b.radius == 0; })),
      lists_(vector_in_huge_pages<List>(start.size())) {
  for (std::size_t image = 0; image < Neighbour::images; ++image) {
    bool is_usable = true;
    for (std::size_t k = 0; k < 3; ++k) {
      const double periods = static_cast<double>(image / image_strides[k] % 5) - 2;
      if (world.box.periodic[k]) shifts_[image].offset[k] = periods * world.box.length(k);
      is_usable = is_usable && (world.box.periodic[k] || periods == 0);
    }
    if (is_usable) usable_images_.push_back(image);
  }
  for (std::size_t k = 0; k < 3; ++k) {
    if (world.box.periodic[k]) shortest_period_ = std::min(shortest_period_, world.box.length(k));
  }
  max_skin_ = shortest_period_ / 5;

  if (world.dimensions == 1) {
    line_up(start);
  } else if (start.size() <= few_balls && std::isinf(shortest_period_)) {
    for (std::size_t id = 0; id < start.size(); ++id) {
      for (std::size_t other = 0; other < start.size(); ++other) {
        if (can_meet(id, other)) lists_[id].emplace_back(other, Neighbour::unshifted);
      }
    }
  } else if (start.size() > 1 && std::ranges::max(world.bodies, {}, &Body::radius).radius > 0) {
    std::vector<Vec3> reference_positions(start.size());
    std::ranges::transform(start, reference_positions.begin(), &BodyState::position);
    rebuild(first_skin(start), reference_positions);
  }
}

bool NeighbourLists::can_meet(std::size_t a, std::size_t b) const {
  if (a == b || !has_inert_pairs_) return a != b;
  const Body& first = world_.bodies[a];
  const Body& second = world_.bodies[b];
  return first.radius + second.radius > 0 && !(first.fixed && second.fixed);
}

void NeighbourLists::line_up(const std::vector<BodyState>& start) {
  std::vector<std::size_t> order(start.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t id) { return start[id].position[0]; });
  for (const std::size_t id : order) lists_[id].assign(2, {id, Neighbour::unshifted});
  const auto join = [&](std::size_t below, Neighbour above) {
    lists_[below].back() = above;
    lists_[above.id()].front() = above.view_of(below);
  };
  for (std::size_t k = 1; k < order.size(); ++k) join(order[k - 1], {order[k], Neighbour::unshifted});
  if (world_.box.periodic[0]) join(order.back(), {order.front(), Neighbour::unshifted + 1});
}

/// Gives a ball ten or twenty neighbours, if the balls fill their bounding box evenly.
double NeighbourLists::first_skin(const std::vector<BodyState>& start) const {
  const double size = ball_size(world_);
  double room = 1 / static_cast<double>(start.size());
  for (std::size_t k = 0; k < world_.dimensions; ++k) {
    const auto [low, high] = std::ranges::minmax(start, {}, [&](const BodyState& state) { return state.position[k]; });
    room *= high.position[k] - low.position[k] + size;
  }
  const double reach = 1.65 * elementary().pow(room, 1 / static_cast<double>(world_.dimensions));
  return std::min(std::max((reach - size) / 2, min_skin_), max_skin_);
}

std::optional<double> NeighbourLists::better_skin(double looks, double looks_for_each_ball, double moves) const {
  const bool is_flat = world_.dimensions == 2;
  const double cost_of_moves = moves * (is_flat ? 60 : 150);
  const double plenty = is_flat ? 10 : 20;
  if (looks > 4 * cost_of_moves && looks_for_each_ball > plenty && skin_ > min_skin_)
    return std::max(0.6 * skin_, min_skin_);
  if (cost_of_moves > 4 * looks && looks_for_each_ball < plenty / 2 && skin_ < max_skin_)
    return std::min(1.5 * skin_, max_skin_);
  return std::nullopt;
}

void NeighbourLists::rebuild(double skin, const std::vector<Vec3>& reference_positions) {
  skin_ = skin;
  // The shells are a little larger than the skin, so that no rounding takes a ball out of its own.
  shells_ = std::make_unique<HierarchicalHashGrid>(world_, 1.0001 * skin);
  for (std::size_t id = 0; id < reference_positions.size(); ++id) shells_->insert(id, reference_positions[id]);
  for (std::size_t id = 0; id < reference_positions.size(); ++id) {
    search(id, reference_positions[id]);
    lists_[id].assign(found_.begin(), found_.end());
  }
}

inline void NeighbourLists::add_images(std::size_t other, const Vec3& apart, double reach) {
  if (2 * reach < shortest_period_) {
    std::size_t image = Neighbour::unshifted;
    for (std::size_t k = 0; k < 3; ++k) {
      image += image_strides[k] * static_cast<std::size_t>(2 * apart[k] <= -shortest_period_);
      image -= image_strides[k] * static_cast<std::size_t>(2 * apart[k] >= shortest_period_);
    }
    found_.emplace_back(other, image);
    return;
  }
  for (const std::size_t image : usable_images_) {
    if (norm(apart + shifts_[image].offset) < reach) found_.emplace_back(other, image);
  }
}

void NeighbourLists::search(std::size_t id, const Vec3& reference_position) {
  found_.clear();
  const double radius = shells_->radius(id);
  for (const std::size_t other : shells_->overlapping(reference_position, radius)) {
    if (can_meet(id, other))
      add_images(other, shells_->centre(other) - reference_position, radius + shells_->radius(other));
  }
}

void NeighbourLists::update_list(std::size_t id, const Vec3& reference_position) {
  shells_->remove(id);
  search(id, reference_position);
  shells_->insert(id, reference_position);
  with_widest_lanes([&] {
    subtract(of(id), found_, lost_);
    subtract(found_, of(id), gained_);
  });
  for (const Neighbour neighbour : lost_) prefetch(neighbour.id());
  for (const Neighbour neighbour : gained_) prefetch(neighbour.id());
  lists_[id].assign(found_.begin(), found_.end());
  for (const Neighbour neighbour : lost_) {
    List& theirs = lists_[neighbour.id()];
    const auto entry = std::ranges::find(theirs, neighbour.view_of(id));
    if (entry == theirs.end()) continue;  // at the very edge, a rounding can leave one side without the other
    *entry = theirs.back();
    theirs.pop_back();
  }
  for (const Neighbour neighbour : gained_) lists_[neighbour.id()].push_back(neighbour.view_of(id));
}

}  // namespace simrun::models
