#pragma once

#include <cstdint>
#include <vector>

#include "models/nbody/balls/ball_motion.hpp"
#include "models/nbody/balls/neighbour_lists.hpp"
#include "models/nbody/balls/tournament_tree.hpp"

namespace simrun::models {

/// Balls in free flight, and what will next get in the way of one. Times are counted from the start of the run.
///
/// Each ball has one entry in the calendar: the first thing that it foresaw. If that is a meeting with a ball that has
/// since changed course, it just looks ahead again when the time comes.
class CollisionPredictor {
 public:
  struct CollisionEvent {
    enum class Kind : std::uint8_t { none, ball, wall };

    double time = 0;
    Kind kind = Kind::none;
    std::size_t id = 0;
    std::size_t other = 0;  ///< a ball, or a position in `walls()`
  };

  /// How two balls touch.
  struct Touch {
    Vec3 normal;  ///< from the first to the second
    double distance = 0;
  };

  CollisionPredictor(const World& world, const std::vector<BodyState>& start);

  /// The first encounter that is not after `limit`. With none, it gives the time up to which the way is known to be
  /// clear, which is `limit` unless that took too long to find out.
  CollisionEvent next(double limit);
  /// Of an encounter of two balls, before either is redirected.
  Touch touch(const CollisionEvent& encounter) const;

  /// In a periodic box, the position is that of an image near the box.
  BodyState state(std::size_t id, double time) const {
    const BallisticState& flight = flights_[id];
    const double since = time - flight.since;
    if (accelerations_.empty()) return {flight.position + since * flight.velocity, flight.velocity};
    const Vec3 gain = since * accelerations_[id];
    return {flight.position + since * (flight.velocity + 0.5 * gain), flight.velocity + gain};
  }
  /// What to add to that position to undo all its wrapping.
  const Vec3& unwrapping(std::size_t id) const { return unwrappings_[id]; }
  Vec3 acceleration(std::size_t id) const { return accelerations_.empty() ? Vec3{} : accelerations_[id]; }

  /// Starts a new flight. Once all the balls of an encounter have theirs, each must `look_ahead`.
  void redirect(std::size_t id, double time, const BodyState& state, const Vec3& acceleration);
  void look_ahead(std::size_t id, double time);

  /// The balls that are less than `gap` from one. The gap must be less than a tenth of a ball's size.
  std::vector<std::size_t> balls_near(std::size_t id, double time, double gap) const;
  const std::vector<Wall>& walls() const { return walls_; }
  /// How many entries of the calendar have come due.
  std::uint64_t entries() const { return entries_; }

 private:
  struct alignas(64) BallisticState {
    Vec3 position;
    Vec3 velocity;
    double since = 0;
    double radius = 0;
  };

  struct NextEvent {
    enum class Kind : std::uint8_t { leaving_home, ball, wall };

    std::uint32_t course = 0;  ///< counts this ball's flights
    std::uint32_t other = 0;
    std::uint32_t other_course = 0;
    Kind kind = Kind::leaving_home;
    bool other_is_above = false;  ///< on a line
  };

  double time_to_leave_home(std::size_t id, const BodyState& now) const;
  /// These lower `wait`, and set the outlook, if they find something sooner.
  void look_for_walls(std::size_t id, const BodyState& now, double& wait);
  void look_along_line(std::size_t id, double time, const BodyState& now, double& wait);
  void look_around(std::size_t id, double time, const BodyState& now, double& wait);
  /// Leaves out most of those that a ball cannot meet, where there are no fields.
  std::span<const Neighbour> on_course(std::span<const Neighbour> neighbours, double time, const BodyState& now,
                                       double radius);
  /// Asks for the memory that a ball's entry will need, a while before it is due.
  void prepare_for(std::size_t id);
  void prefetch(std::size_t id) const;
  void prefetch_neighbours(std::size_t id) const;
  void expect_ball(std::size_t id, std::size_t other);
  /// Brings a ball's flight up to a time and into the box, and gives its position.
  const Vec3& rebase(std::size_t id, double time);
  void review_skin(double time);

  const World& world_;
  std::vector<Wall> walls_;
  std::vector<BallisticState> flights_;
  std::vector<Vec3> accelerations_;  ///< empty without fields
  std::vector<Vec3> unwrappings_;
  std::vector<NextEvent> outlooks_;
  NeighbourLists neighbourhoods_;
  TournamentTree calendar_;
  std::uint64_t entries_ = 0;
  std::vector<Neighbour> on_course_;
  std::array<std::size_t, 2> being_prepared_{};

  /// The work done since the skin was last reviewed.
  struct {
    std::uint64_t looks_ahead = 0;
    std::uint64_t neighbours_seen = 0;
    std::uint64_t homes_moved = 0;
  } work_;
};

}  // namespace simrun::models
