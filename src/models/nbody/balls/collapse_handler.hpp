#pragma once

#include <cstdint>
#include <vector>

#include "models/nbody/balls/collision_predictor.hpp"
#include "models/nbody/balls/jam_detector.hpp"

namespace simrun::models {

/// Keeps balls that collapse, rest or jam from needing endless collisions. docs/models/balls.md states the policy.
class CollapseHandler {
 public:
  struct Verdict {
    double parting = 0;      ///< the speed at which to part
    bool is_rattle = false;  ///< it stands in for a lasting contact
    bool is_jam = false;     ///< no speed of parting would get them anywhere
  };

  CollapseHandler(const World& world, const BallRules& rules);

  /// Of two balls that meet at `approach`, and would part at `parting` by the rule. For a wall, name the ball twice.
  /// `speed` is the greater of their speeds.
  Verdict judge(std::size_t a, std::size_t b, double time, double approach, double parting, double speed);

  bool is_asleep(std::size_t id) const { return records_[id].is_asleep; }
  void set_asleep(std::size_t id, bool is_asleep) { records_[id] = {.is_asleep = is_asleep}; }
  /// The balls that lean on one, directly or through others, itself first. `asleep` follows only those that sleep.
  std::vector<std::size_t> heap_of(std::size_t id, const CollisionPredictor& traffic, double time, bool asleep);

  /// The balls of one's heap, itself first, but for those that are getting away from it.
  std::vector<std::size_t> jammed_with(std::size_t id, const CollisionPredictor& traffic, double time);

  /// Notes a collision, and says whether the ball should be pinned, were it against something that cannot move.
  bool watch_for_wedge(std::size_t id, double time, const Vec3& position) { return wedges_.note(id, time, position); }
  /// Until the next review, a pinned ball stands still, and others rebound from it as from a fixed one.
  void pin(std::size_t id, double time);
  bool is_pinned(std::size_t id) const { return records_[id].is_pinned; }
  std::vector<std::size_t> unpin_all();

  /// When `still_balls` should next be called.
  double next_review() const { return next_review_; }
  /// The balls of the heaps that have only rattled in place since the last review.
  std::vector<std::size_t> still_balls(const CollisionPredictor& traffic, double time);

 private:
  struct Record {
    double last_collision = 0;
    // Each counts its latest collisions in a row.
    std::uint32_t short_flights = 0;
    std::uint32_t null_flights = 0;
    std::uint8_t slow_streak = 0;
    bool has_rattled = false;
    bool is_asleep = false;
    bool is_pinned = false;
    bool is_in_heap = false;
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
  JamDetector wedges_;
  double next_review_ = infinity;
  std::vector<Vec3> anchors_;  ///< the positions at the last review
};

}  // namespace simrun::models
