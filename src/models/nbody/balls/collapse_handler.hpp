#pragma once

#include <cstdint>
#include <vector>

#include "models/nbody/balls/collision_predictor.hpp"
#include "models/nbody/balls/jam_detector.hpp"

namespace simrun::models {

/// Handles inelastic collapse, resting contact and jamming, which would otherwise need infinitely many collisions.
/// docs/models/balls.md states the policy.
class CollapseHandler {
 public:
  struct Verdict {
    double parting = 0;               ///< the separation speed
    bool is_micro_collision = false;  ///< it approximates a resting contact
    bool is_jam = false;              ///< no separation speed would free them
  };

  CollapseHandler(const World& world, const BallRules& rules);

  void share_prefetching(CollisionPredictor& predictor) const { predictor.prefetch_also<Record>(records_); }

  /// Decides the outcome of a collision with closing speed `approach`, for which the collision rule gives the
  /// separation speed `parting`. For a wall, pass the ball twice. `speed` is the greater of their speeds.
  Verdict judge(std::size_t a, std::size_t b, double time, double approach, double parting, double speed);

  /// Lets a ball fall asleep that only walls hold, as in a wedge.
  void note_resting_contact(std::size_t id, double time);
  /// Things that are nearer than this count as touching.
  double touching_gap() const { return touching_gap_; }

  bool is_asleep(std::size_t id) const { return records_[id].is_asleep; }
  void set_asleep(std::size_t id, bool is_asleep) { records_[id] = {.is_asleep = is_asleep}; }
  /// The contact island of a ball: all that touch it, directly or through others, itself first. With `asleep`, the
  /// search follows only sleeping balls.
  std::vector<std::size_t> island_of(std::size_t id, const CollisionPredictor& predictor, double time, bool asleep);

  /// A ball's island, itself first, without the balls that are moving away from it.
  std::vector<std::size_t> jammed_with(std::size_t id, const CollisionPredictor& predictor, double time);

  /// Notes a collision, and says whether the ball should be pinned, were it against something that cannot move.
  bool detect_jam(std::size_t id, double time, const Vec3& position) { return jam_detector_.note(id, time, position); }
  /// Until the next review, a pinned ball stands still, and others rebound from it as from a fixed one.
  void pin(std::size_t id, double time);
  bool is_pinned(std::size_t id) const { return records_[id].is_pinned; }
  std::vector<std::size_t> unpin_all();

  /// When `still_balls` should next be called.
  double next_review() const { return next_review_; }
  /// The balls of the islands that have had only micro-collisions, and not moved, since the last review.
  std::vector<std::size_t> still_balls(const CollisionPredictor& predictor, double time);

 private:
  struct alignas(32) Record {
    double last_collision = 0;
    // Counts of consecutive collisions of each kind.
    std::uint32_t short_flights = 0;
    std::uint32_t null_flights = 0;
    std::uint8_t slow_streak = 0;
    bool had_micro_collision = false;
    bool is_asleep = false;
    bool is_pinned = false;
    bool is_in_island = false;
  };

  const World& world_;
  double size_;
  double rest_speed_ = 0;
  double review_interval_ = infinity;
  double touching_gap_;
  double short_flight_;
  std::uint32_t collapsing_streak_ = 100;
  std::uint32_t jamming_streak_;
  std::vector<Record> records_;
  JamDetector jam_detector_;
  double next_review_ = infinity;
  std::vector<Vec3> anchors_;  ///< the positions at the last review
};

}  // namespace simrun::models
