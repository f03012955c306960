#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "models/nbody/common/body_integrator.hpp"

namespace simrun::models {

struct BallRules {
  bool exchanges = false;  ///< whole velocities swap, in place of an impulse along the line of centres
  double restitution = 1;
  std::optional<double> rest_speed;
};

/// The settings of time-stepped motion.
struct FixedSteps {
  std::string method;
  double step = 0;
  double acceleration_weight = 0;  ///< a step moves a ball by h*v + weight*h^2*a
};

/// One side of the box.
struct Wall {
  std::size_t axis = 0;
  bool is_upper = false;

  double outward() const { return is_upper ? 1 : -1; }
  /// The coordinate of a ball's centre when it touches this wall.
  double limit(const Box& box, double radius) const {
    return is_upper ? box.max[axis] - radius : box.min[axis] + radius;
  }
};

std::vector<Wall> walls_of(const World& world);
/// A typical diameter, or for points a typical distance.
double ball_size(const World& world);
double strongest_acceleration(const World& world);

/// The base of event-driven and time-stepped motion: the collision rule, the counts, the event log and the results.
/// Both work in time elapsed since the start, so a backward run is a forward one with the velocities reversed.
class BallMotion : public BodyIntegrator {
 public:
  static std::vector<OutputVariable> result_names(std::size_t dimension_count);
  static std::vector<OutputVariable> column_names();
  static std::vector<ColumnInfo> event_log_headings();

  BodyState body(std::size_t id, double time) final;
  double own_column(std::size_t index, double time) final;
  bool is_over() const final { return is_over_; }
  std::vector<double> results() final;

 protected:
  BallMotion(const World& world, const BallRules& rules, const std::vector<BodyState>& start, const RunSetup& setup);

  /// A ball's state, not wrapped into a periodic box.
  virtual BodyState ball(std::size_t id, double elapsed) const = 0;
  /// The integral of the kinetic energy over the run.
  virtual double kinetic_energy_integral() const = 0;

  std::vector<BodyState> facing_forward(std::vector<BodyState> states) const;
  double time_at(double elapsed) const {
    return elapsed >= duration_ ? world_.span.stop : world_.span.start + direction_ * elapsed;
  }
  double elapsed_at(double time) const { return direction_ * (time - world_.span.start); }

  /// The separation speed that the collision rule gives for the closing speed `approach`.
  double rebound(std::size_t a, std::size_t b, double approach) const {
    return swaps(a, b) ? approach : rules_.restitution * approach;
  }
  /// Changes the velocities so that the balls part at `parting` along `normal`, which is of unit length and leads from
  /// a to b. `distance` is between their centres.
  void collide(std::size_t a, std::size_t b, Vec3& a_velocity, Vec3& b_velocity, const Vec3& normal, double distance,
               double parting);
  /// Sets the speed away from a wall.
  void bounce(std::size_t id, const Wall& wall, Vec3& velocity, double parting);

  void count_collision(double time, std::size_t a, std::size_t b, double approach);
  void count_wall_collision(double time, std::size_t id, const Wall& wall, double approach);
  void count_obstacle_collision(double time, std::size_t id, const Obstacle& wall, double approach);
  void note_overlap(double depth) { max_overlap_ = std::max(max_overlap_, depth); }
  /// Adds a warning, unless there is one with that code already.
  void warn(const std::string& code, const std::string& message);

  const BallRules& rules_;
  double direction_;
  double duration_;
  bool is_over_ = false;

 private:
  bool swaps(std::size_t a, std::size_t b) const {
    return rules_.exchanges && !world_.bodies[a].fixed && !world_.bodies[b].fixed;
  }
  void audit_overlaps();
  double pressure(double mean_kinetic_energy) const;

  RunResults& report_;
  Sink* event_log_;
  Totals first_;
  std::uint64_t collisions_ = 0;
  std::uint64_t wall_collisions_ = 0;
  double max_overlap_ = 0;
  double virial_ = 0;  ///< the sum of impulse times distance
  double wall_impulse_ = 0;
};

std::unique_ptr<BodyIntegrator> start_event_driven(const World& world, const BallRules& rules,
                                                   const std::vector<BodyState>& start, const RunSetup& setup);
std::unique_ptr<BodyIntegrator> start_time_stepped(const World& world, const BallRules& rules, const FixedSteps& steps,
                                                   const std::vector<BodyState>& start, const RunSetup& setup);

}  // namespace simrun::models
