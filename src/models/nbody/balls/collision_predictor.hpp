#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "models/nbody/balls/ball_motion.hpp"
#include "models/nbody/balls/event_lookahead.hpp"
#include "models/nbody/balls/neighbour_lists.hpp"
#include "models/nbody/balls/obstacle_contact.hpp"
#include "models/nbody/balls/prefetch_queue.hpp"
#include "models/nbody/balls/tournament_tree.hpp"

namespace simrun::models {

/// Predicts the collisions of balls in free flight. Times count from the start of the run.
///
/// Each ball has one entry in the event queue: its earliest predicted event. Invalidation is lazy: if the other ball
/// has begun a new flight when the entry comes due, the prediction is made again.
class CollisionPredictor {
 public:
  struct CollisionEvent {
    enum class Kind : std::uint8_t { none, ball, wall, obstacle, end_of_slide };

    double time = 0;
    Kind kind = Kind::none;
    std::size_t id = 0;
    std::size_t other = 0;  ///< a ball's id, or an index into `walls()` or the world's obstacles
    ObstaclePart part{};
  };

  /// The contact geometry of two balls.
  struct Touch {
    Vec3 normal;  ///< from the first to the second
    double distance = 0;
  };

  CollisionPredictor(const World& world, const std::vector<BodyState>& start);

  /// The first collision no later than `limit`. If there is none, the result has the time up to which none happens,
  /// which is `limit` unless the search ran out of its work budget.
  CollisionEvent next(double limit);
  /// The contact of a ball-ball collision. Call it before either ball is redirected.
  Touch touch(const CollisionEvent& collision) const;

  /// In a periodic box, the position is that of an image near the box.
  BodyState state(std::size_t id, double time) const {
    const BallisticState& flight = flights_[id];
    const double since = time - flight.since;
    if (accelerations_.empty()) return {flight.position + since * flight.velocity, flight.velocity};
    const Vec3 gain = since * accelerations_[id];
    return {flight.position + since * (flight.velocity + 0.5 * gain), flight.velocity + gain};
  }
  /// The offset from the position that `state` gives to the unwrapped position.
  const Vec3& unwrapping(std::size_t id) const { return unwrappings_[id]; }
  Vec3 acceleration(std::size_t id) const { return accelerations_.empty() ? Vec3{} : accelerations_[id]; }

  /// Starts a new flight. Once all the balls of a collision are redirected, call `predict` for each.
  void redirect(std::size_t id, double time, const BodyState& state, const Vec3& acceleration);
  void predict(std::size_t id, double time);
  /// Says that the flight just started is along the face of an obstacle, which it therefore does not hit.
  void slide(std::size_t id, std::size_t obstacle) { supports_[id] = &world_.obstacles[obstacle]; }
  bool slides(std::size_t id) const { return !supports_.empty() && supports_[id] != nullptr; }

  /// The balls that are less than `gap` from one. The gap must be less than a tenth of a ball's size.
  std::vector<std::size_t> balls_near(std::size_t id, double time, double gap) const;
  const std::vector<Wall>& walls() const { return walls_; }
  /// The caller's own record of each ball, which is then in the cache when the ball collides. They must not move.
  template <class Record>
  void prefetch_also(std::span<const Record> records) {
    caller_records_ = std::as_bytes(records).data();
    caller_record_size_ = sizeof(Record);
  }
  /// How many entries of the event queue have come due.
  std::uint64_t entries() const { return entries_; }

 private:
  struct alignas(64) BallisticState {
    Vec3 position;
    double since = 0;
    Vec3 velocity;
    double radius = 0;
  };

  struct alignas(32) NextEvent {
    enum class Kind : std::uint8_t { leaving_skin, ball, wall, obstacle };

    /// Values of `flights_begun_`. With one count for all balls, a prediction need not read the other's record.
    std::uint64_t redirected_at = 0, predicted_at = 0;
    std::uint32_t other = 0;
    Kind kind = Kind::leaving_skin;
    bool other_is_above = false;  ///< on a line
    ObstaclePart part{};
  };

  double time_to_leave_skin(std::size_t id, const BodyState& now) const;
  /// Each of these lowers `wait`, and sets the ball's `NextEvent`, if it finds an earlier event.
  void predict_walls(std::size_t id, const BodyState& now, double& wait);
  void predict_obstacles(std::size_t id, const BodyState& now, double& wait);
  void predict_on_line(std::size_t id, double time, const BodyState& now, double& wait);
  void predict_in_fields(std::size_t id, double time, const BodyState& now, double& wait);
  void predict_without_fields(std::size_t id, double time, const BodyState& now, double& wait);
  void look_ahead(EventLookahead& lookahead, double time);
  /// Prefetches the data that a ball's event will need, shortly before it is due.
  void prepare_for(std::size_t id);
  void prefetch(std::size_t id);
  void prefetch_neighbours(std::size_t id);
  void expect_ball(std::size_t id, std::size_t other);
  /// True if the event is a collision with a ball that is still on the flight that it was predicted for.
  bool meets_ball(const NextEvent& event) const {
    return event.kind == NextEvent::Kind::ball && next_events_[event.other].redirected_at <= event.predicted_at;
  }
  /// Advances a ball's stored state to `time`, wraps it into the box, and returns its position.
  const Vec3& rebase(std::size_t id, double time);
  const Obstacle& nearest_image(const Obstacle& wall, const Vec3& position) const;
  void review_skin(double time);

  const World& world_;
  std::vector<Wall> walls_;
  std::vector<BallisticState> flights_;
  std::vector<Vec3> accelerations_;  ///< empty without fields
  std::vector<Vec3> unwrappings_;
  std::vector<const Obstacle*> supports_;  ///< what each slides along, or null; empty without obstacles
  std::vector<NextEvent> next_events_;
  NeighbourLists neighbour_lists_;
  TournamentTree event_queue_;
  std::optional<EventLookahead> lookahead_;  ///< nothing if all the balls fit in the cache
  std::uint64_t entries_ = 0;
  std::uint64_t flights_begun_ = 0;
  std::array<std::size_t, 6> announced_{};  ///< the last balls given to `prepare_for`, the latest first
  mutable PrefetchQueue prefetches_;
  const std::byte* caller_records_ = nullptr;
  std::size_t caller_record_size_ = 0;

  /// The work done since the skin was last reviewed.
  struct {
    std::uint64_t predictions = 0;
    std::uint64_t neighbours_seen = 0;
    std::uint64_t list_updates = 0;
  } work_;
};

}  // namespace simrun::models
