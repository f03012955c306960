#include "models/nbody/particles/particle_motion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/statistics/compensated_sum.hpp"
#include "core/text.hpp"
#include "models/nbody/particles/drift_scale.hpp"
#include "models/nbody/particles/particle_stepper.hpp"
#include "ode/methods.hpp"
#include "ode/monitors/progress_monitor.hpp"

namespace simrun::models::particles {
namespace {

/// What should not change, and the sizes to judge a change by.
struct ConservedTotals {
  double kinetic_energy = 0;
  double field_energy = 0;
  Vec3 momentum;
  double motion = 0;  ///< the sizes of the bodies' momenta, added up
  double top_speed = 0;
};

class ParticleMotion final : public BodyIntegrator, private SolverObserver {
 public:
  ParticleMotion(const ParticleSpec& spec, const World& world, const std::vector<BodyState>& start,
                 const RunSetup& setup)
      : BodyIntegrator(world),
        settings_(spec.integrator),
        report_(setup.report),
        rhs_(spec.forces, spec.field.get(), {world, start, setup.parameters}),
        stepper_(world, rhs_, spec.dummy_system, settings_, flattened(start, world.dimensions)),
        progress_(spec.dummy_system, settings_, world.span, *this) {
    if (!spec.choice.empty()) report_.notes.push_back(spec.choice);
    if (settings_.method->kind != Method::Kind::fixed_step || !rhs_.force_ranges().at_contact) return;
    for (const Body& body : world.bodies) {
      if (body.radius > 0) min_radius_ = std::min(min_radius_, body.radius);
    }
  }

  std::size_t advance(double wanted, std::size_t max_steps) override {
    std::size_t taken = 0;
    try {
      do {
        take_step();
      } while (++taken < max_steps && !is_over() && world_.span.before(segment_.end, wanted));
    } catch (const Error& error) {
      blame_walls(error);
      throw;
    }
    return taken;
  }

  BodyState body(std::size_t id, double time) override {
    const Interpolant& ends = stepper_.last_step();
    if (time == ends.end_time) return body_in(id, [&](std::size_t i) { return ends.end[i]; });
    if (time == ends.start_time) return body_in(id, [&](std::size_t i) { return ends.start[i]; });
    const Interpolant& step = stepper_.interpolant();
    return body_in(id, [&, u = step.fraction_at(time)](std::size_t i) { return step.at(i, u); });
  }

  Vec3 force(std::size_t id, double time) override {
    if (time != forces_time_) {
      forces_.resize(rhs_.size() / 2);
      rhs_.total_forces(time, state_at(time), forces_.data());
      forces_time_ = time;
    }
    Vec3 total;
    std::copy_n(&forces_[id * world_.dimensions], world_.dimensions, total.parts.begin());
    return total;
  }

  double pair_energy(double time) override {
    const PotentialEnergy energy = potential_at(time);
    return energy.continuous + energy.jumps;
  }

  Stats stats() const override { return stepper_.stats(); }

  std::vector<double> results() override {
    if (stepper_.stats().steps == 0) record_initial_totals();
    const ConservedTotals last = conserved_totals();
    const PotentialEnergy potential = potential_at(segment_.end);
    const double gain = last.kinetic_energy + last.field_energy + potential.continuous - first_energy_;
    // An energy that only happens to be 0 at the start is no yardstick.
    const bool starts_at_zero =
        std::abs(first_energy_) <= 1e-6 * std::max(kinetic_scale_.sustained() - std::max(gain, 0.0), 0.0);
    const double drift =
        gain == 0 ? 0 : gain / (starts_at_zero ? kinetic_scale_.capped_max() : std::abs(first_energy_));
    if (gain > 0.1 * kinetic_scale_.typical() && drift > 0.1 && !rhs_.has_force_field() &&
        !(rhs_.reads_velocities() && world_.span.direction() < 0)) {
      on_warning("energy_gain", fmt::format("the energy rose from {} J to {} J, which no force here can do; {}",
                                            rounded_text(first_energy_, 4), rounded_text(first_energy_ + gain, 4),
                                            settings_.step > 0 ? "shorten the step" : "lower integrator.rtol"));
    }
    Vec3 external_force;
    for (const Body& each : world_.bodies) external_force += each.mass * world_.acceleration_of(each);
    const double lost = norm(last.momentum - first_momentum_ - (segment_.end - world_.span.start) * external_force);
    return {potential.continuous + potential.jumps + last.field_energy, last.kinetic_energy, drift,
            lost == 0 ? 0 : lost / std::max(momentum_scale_.capped_max(), lost)};
  }

 private:
  template <class Read>
  BodyState body_in(std::size_t id, const Read& read) const {
    BodyState state;
    for (std::size_t axis = 0; axis < world_.dimensions; ++axis) {
      const std::size_t i = id * world_.dimensions + axis;
      const ReflectingWalls::Fold fold = rhs_.reflecting_walls().fold(read(i), axis);
      state.position[axis] = fold.position;
      state.velocity[axis] = fold.sign * read(rhs_.size() / 2 + i) + 0.0;
    }
    return state;
  }

  /// Good until the next call.
  const double* state_at(double time) {
    const Interpolant& ends = stepper_.last_step();
    if (time == ends.end_time) return ends.end;
    if (time == ends.start_time) return ends.start;
    const Interpolant& step = stepper_.interpolant();
    between_.resize(step.size);
    step.fill(step.fraction_at(time), between_.data());
    return between_.data();
  }

  PotentialEnergy potential_at(double time) {
    if (time == potential_time_) return potential_;
    potential_ = rhs_.potential_energy(state_at(time));
    potential_time_ = time;
    return potential_;
  }

  ConservedTotals conserved_totals() {
    ConservedTotals conserved;
    CompensatedSum kinetic_energy;
    CompensatedSum field_energy;
    for (std::size_t id = 0; id < world_.bodies.size(); ++id) {
      const Body& each = world_.bodies[id];
      const BodyState state = body(id, segment_.end);
      const double speed = norm(state.velocity);
      kinetic_energy.add(each.mass / 2 * dot(state.velocity, state.velocity));
      field_energy.add(world_.field_energy(each, state.position));
      conserved.momentum += each.mass * state.velocity;
      conserved.motion += each.mass * speed;
      conserved.top_speed = std::max(conserved.top_speed, speed);
    }
    conserved.kinetic_energy = kinetic_energy.value();
    conserved.field_energy = field_energy.value();
    kinetic_scale_.add_sample(segment_.end, conserved.kinetic_energy);
    momentum_scale_.add_sample(segment_.end, conserved.motion);
    return conserved;
  }

  void record_initial_totals() {
    const ConservedTotals first = conserved_totals();
    const double* const state = stepper_.last_step().end;
    // The first step needs the same neighbours.
    rhs_.begin_step(state);
    first_energy_ = first.kinetic_energy + first.field_energy + rhs_.potential_energy(state).continuous;
    rhs_.end_step();
    first_momentum_ = first.momentum;
  }

  void take_step() {
    if (stepper_.stats().steps == 0) record_initial_totals();
    segment_ = {segment_.end, segment_.end};
    stepper_.step();
    const bool is_adaptive = settings_.method->kind == Method::Kind::adaptive;
    segment_ = {segment_.end, stepper_.last_step().end_time, is_adaptive ? 8U : 3U};
    if (stepper_.is_split() && !std::exchange(told_of_split_, true)) {
      on_warning("split_step",
                 fmt::format("the implicit step from t = {} did not converge, so it was taken in parts, as "
                             "later ones may be; a shorter step would be faster",
                             rounded_text(segment_.start)));
    }
    if (!world_.obstacles.empty() && !told_of_passage_) check_walls_hold(is_adaptive);
    const std::uint64_t steps = stepper_.stats().steps;
    if (steps < 4 || steps % 31 == 0) check_speed(conserved_totals().top_speed);
    if (progress_.is_due(steps) && !is_over()) progress_.check(steps, segment_.end, stepper_.method());
  }

  /// A body that settles on a hard wall bounces ever faster, and that is what stops a method.
  void blame_walls(const Error& error) {
    for (std::size_t id = 0;
         rhs_.reflecting_walls().any() && rhs_.failure_reason().empty() && id < world_.bodies.size(); ++id) {
      const Vec3 position = body(id, segment_.end).position;
      for (std::size_t axis = 0; axis < world_.dimensions; ++axis) {
        const double gap = std::min(position[axis] - world_.box.min[axis], world_.box.max[axis] - position[axis]);
        if (world_.bodies[id].fixed || !rhs_.reflecting_walls().are_along(axis) || gap > 1e-5 * world_.box.length(axis))
          continue;
        fail_run(
            fmt::format("{}; or else the cause is that {} is bouncing on a wall, which is hard; to let it come to rest "
                        "there, give it a radius and add a "
                        "contact force",
                        error.what(), world_.name_of(id)));
      }
    }
  }

  /// A contact force is finite, so a body with enough energy goes through a segment.
  void check_walls_hold(bool is_adaptive) {
    for (std::size_t id = 0; id < world_.bodies.size(); ++id) {
      const Vec3 start = body(id, segment_.start).position;
      const Vec3 from = world_.box.wrapped(start);
      const Vec3 to = from + (body(id, segment_.end).position - start);
      for (const Obstacle& wall : world_.obstacles) {
        if (!wall.crossing(from, to)) continue;
        // An adaptive step that goes through a wall touches it at one end. Any other has curved round it.
        if (is_adaptive &&
            std::min(wall.separation(from).distance, wall.separation(to).distance) > world_.bodies[id].radius)
          continue;
        told_of_passage_ = true;
        return on_warning("through_wall",
                          fmt::format("{} went through model.walls[{}] at t = {}; raise the contact's stiffness{}",
                                      world_.name_of(id), wall.index, rounded_text(segment_.end),
                                      is_adaptive ? "" : ", or shorten the step"));
      }
    }
  }

  void check_speed(double speed) {
    if (!(speed * settings_.step > min_radius_)) return;
    on_warning(
        "coarse_step",
        fmt::format("at t = {} a body moves {} m in one step, and the smallest radius is {} m, so contacts may "
                    "be missed; shorten the step, or use auto",
                    rounded_text(segment_.end), rounded_text(speed * settings_.step, 3), rounded_text(min_radius_, 3)));
    min_radius_ = infinity;
  }

  double next_time_of_interest() const override { return world_.span.never(); }
  void on_span(const StepSegment& /*span*/) override {}
  void on_firing(const EventOccurrence& /*firing*/) override {}
  void on_warning(const std::string& code, const std::string& message) override {
    report_.warnings.push_back({code, message});
  }

  const IntegratorSettings& settings_;
  RunResults& report_;
  ParticleRhs rhs_;
  ParticleStepper stepper_;
  ProgressMonitor progress_;
  bool told_of_split_ = false;
  bool told_of_passage_ = false;
  double min_radius_ = infinity;  ///< if a fixed step could carry bodies through each other

  std::vector<double> between_;
  double forces_time_ = not_a_number;
  std::vector<double> forces_;
  double potential_time_ = not_a_number;
  PotentialEnergy potential_;

  double first_energy_ = 0;
  Vec3 first_momentum_;
  DriftScale kinetic_scale_;
  DriftScale momentum_scale_;
};

}  // namespace

std::unique_ptr<BodyIntegrator> start_particles(const ParticleSpec& spec, const World& world,
                                                const std::vector<BodyState>& start, const RunSetup& setup) {
  return std::make_unique<ParticleMotion>(spec, world, start, setup);
}

}  // namespace simrun::models::particles
