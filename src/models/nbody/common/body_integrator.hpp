#pragma once

#include <vector>

#include "models/nbody/common/world.hpp"
#include "sim/model.hpp"

namespace simrun::models {

/// One step, or the time between two events: the bodies move smoothly throughout. It may have no length.
struct BodySegment {
  double start = 0;
  double end = 0;
  /// The degree, from 1 to 8, of the polynomials that interpolate the motion and the energies for measures.
  std::size_t degree = 1;
  bool ends_in_jump = false;  ///< the next segment may start from another state
  bool is_minor = false;      ///< that jump is too slight and too frequent to deserve rows of its own
};

/// Sums over all the bodies.
struct Totals {
  double kinetic_energy = 0;
  double field_energy = 0;
  Vec3 momentum;

  void add(const World& world, const Body& body, const BodyState& state) {
    kinetic_energy += 0.5 * body.mass * dot(state.velocity, state.velocity);
    field_energy += world.field_energy(body, state.position);
    momentum += body.mass * state.velocity;
  }
};

/// Integrates the bodies of one run. It may be read at any time in its last segment, ends included, and reading never
/// changes later steps. Before the first step, and after a failure, that segment may have zero length.
/// It is all that a model of many bodies supplies; this folder adds reading, placement, the table, measures and
/// figures.
class BodyIntegrator {
 public:
  explicit BodyIntegrator(const World& world) : world_(world), segment_{world.span.start, world.span.start} {}
  virtual ~BodyIntegrator() = default;

  /// Takes from 1 to `max_steps` steps, and returns how many. It goes no further than the first that ends at `wanted`
  /// or beyond, which must not shorten that step. Throws `Error` if it fails.
  virtual std::size_t advance(double wanted, std::size_t max_steps) = 0;
  virtual bool is_over() const { return segment_.end == world_.span.stop; }
  const BodySegment& segment() const { return segment_; }

  /// The position is not wrapped into a periodic box: it is continuous from the start of the run.
  virtual BodyState body(std::size_t id, double time) = 0;
  /// The total force on a soft body.
  virtual Vec3 force(std::size_t /*id*/, double /*time*/) { return {}; }
  /// By default, it adds up the bodies.
  virtual Totals totals(double time);
  /// The potential energy of the forces between bodies. NaN if they have none.
  virtual double pair_energy(double /*time*/) { return 0; }
  /// One of the model's own columns.
  virtual double own_column(std::size_t /*index*/, double /*time*/) { return not_a_number; }

  virtual Stats stats() const = 0;
  /// The model's own results, in order, once the run is complete.
  virtual std::vector<double> results() = 0;

 protected:
  const World& world_;
  BodySegment segment_;
};

}  // namespace simrun::models
