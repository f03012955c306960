#include "models/nbody/particles/particle_rhs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "core/text.hpp"
#include "models/nbody/particles/chunks.hpp"
#include "ode/stepper.hpp"

namespace simrun::models::particles {

ParticleRhs::ParticleRhs(const std::vector<ForceSpec>& specs, const FieldFormula* field, const ForceSetup& setup)
    : world_(setup.world),
      half_(world_.bodies.size() * world_.dimensions),
      reflecting_walls_(world_.box, std::ranges::none_of(specs, &ForceSpec::is_contact)),
      is_damped_(std::ranges::any_of(specs, &ForceSpec::is_damped) || (field != nullptr && field->reads_velocities)),
      folded_(reflecting_walls_.any() ? (is_damped_ ? 2 : 1) * half_ : 0),
      signs_(reflecting_walls_.any() ? half_ : 0) {
  for (const ForceSpec& spec : specs) forces_.push_back(spec.make(setup));
  if (field != nullptr) field_.emplace(*field, setup);
}

Configuration ParticleRhs::configuration_of(const double* state) {
  const std::size_t dimensions = world_.dimensions;
  const bool is_output_query = step_start_ == nullptr;
  if (!reflecting_walls_.any())
    return {dimensions, {state, half_}, state + half_, is_output_query, serves_newton_ ? step_start_ : nullptr};
  for_each_chunk(world_.bodies.size(), light_chunk, [&](const Chunk& chunk) {
    for (std::size_t axis = 0; axis < dimensions; ++axis) {
      for (std::size_t i = chunk.first * dimensions + axis; i < chunk.end * dimensions; i += dimensions) {
        const ReflectingWalls::Fold fold = reflecting_walls_.fold(state[i], axis);
        folded_[i] = fold.position;
        signs_[i] = fold.sign;
        if (is_damped_) folded_[half_ + i] = fold.sign * state[half_ + i];
      }
    }
  });
  return {dimensions, {folded_.data(), half_}, (is_damped_ ? folded_.data() : state) + half_, is_output_query};
}

/// Also adds the fields. False if a force is not finite.
template <std::size_t dimensions>
bool ParticleRhs::divide_by_masses(double* forces) const {
  std::atomic<bool> is_finite = true;
  for_each_chunk(world_.bodies.size(), light_chunk, [&](const Chunk& chunk) {
    const Vec3 acceleration = world_.acceleration;
    const Vec3 electric = world_.electric;
    double nothing = 0;
    for (std::size_t id = chunk.first; id < chunk.end; ++id) {
      const Body body = world_.bodies[id];
      const double per_mass = 1 / body.mass;
      double sum = 0;
      for (std::size_t axis = 0; axis < dimensions; ++axis) {
        double& value = forces[id * dimensions + axis];
        sum += value;
        value = body.fixed ? 0 : (value + body.charge * electric[axis]) * per_mass + acceleration[axis];
      }
      nothing += 0 * sum;
    }
    if (nothing != 0) is_finite = false;
  });
  return is_finite;
}

void ParticleRhs::sum_forces(double t, const Configuration& at, double* forces) {
  std::fill_n(forces, half_, 0);
  try {
    for (const auto& force : forces_) force->add_to(at, forces);
  } catch (const Error& error) {
    // A stepper knows how to back out of NaN, and an adaptive one may find that a shorter step will do.
    failure_reason_ = error.what();
    std::fill_n(forces, half_, not_a_number);
  }
  for (std::size_t id = 0; field_ && id < world_.bodies.size(); ++id) {
    const Vec3 force = field_->force(t, id, at);
    const bool is_finite = std::isfinite(force[0] + force[1] + force[2]);
    if (!is_finite && world_.bodies[id].fixed) continue;
    if (!is_finite && failure_reason_.empty() && std::isfinite(norm(at.position(id)) + norm(at.velocity(id))))
      failure_reason_ = "fields.force is not a finite number for " + world_.name_of(id);
    for (std::size_t axis = 0; axis < world_.dimensions; ++axis) forces[id * world_.dimensions + axis] += force[axis];
  }
}

void ParticleRhs::total_forces(double t, const double* state, double* forces) {
  sum_forces(t, configuration_of(state), forces);
  for (const Body& body : world_.bodies) {
    const Vec3 uniform = body.mass * world_.acceleration + body.charge * world_.electric;
    for (std::size_t axis = 0; axis < world_.dimensions; ++axis) *forces++ += uniform[axis];
  }
}

void ParticleRhs::accelerate(double t, const double* state, double* accelerations) {
  const Configuration at = configuration_of(state);
  sum_forces(t, at, accelerations);
  constexpr std::array divide{&ParticleRhs::divide_by_masses<1>, &ParticleRhs::divide_by_masses<2>,
                              &ParticleRhs::divide_by_masses<3>};
  const bool is_finite = (this->*divide[world_.dimensions - 1])(accelerations);
  if (!is_finite && failure_reason_.empty() && all_finite(state, size())) find_failure_reason(at);
  for (std::size_t axis = 0; axis < world_.dimensions; ++axis) {
    for (std::size_t i = axis; i < signs_.size(); i += world_.dimensions)
      accelerations[i] *=
          reflecting_walls_.holds_up(state[i], state[half_ + i], accelerations[i], axis) ? 0 : signs_[i];
  }
}

void ParticleRhs::find_failure_reason(const Configuration& at) {
  for_each_interaction(at, [&](const PairInteraction& interaction) {
    if (!failure_reason_.empty() || std::isfinite(interaction.terms.force_over_r)) return;
    const std::string both = world_.name_of(interaction.a) + " and " + world_.name_of(interaction.b);
    const double r = norm(interaction.apart);
    failure_reason_ = r == 0
                          ? both + " are at the same point, where the force between them has no direction"
                          : fmt::format("the force between {} is not a finite number at r = {}", both, rounded_text(r));
  });
}

void ParticleRhs::for_each_interaction(const Configuration& at, const PairVisitor& visit) {
  for (const auto& force : forces_) force->for_each_interaction(at, visit);
}

void ParticleRhs::add_pairs(const Configuration& at, BodyPairs& pairs) {
  for_each_interaction(at, [&](const PairInteraction& interaction) {
    if (interaction.b != PairInteraction::wall) pairs.emplace_back(interaction.a, interaction.b);
  });
}

SparsePattern ParticleRhs::pattern() {
  BodyPairs pairs = missed_;
  if (step_start_ != nullptr) add_pairs(configuration_of(step_start_), pairs);
  return jacobian_.emplace(world_, pairs, is_damped_).pattern();
}

void ParticleRhs::jacobian(double t, const double* state, double* entries) {
  const PairJacobian& blocks = jacobian_.value();  // NOLINT(bugprone-unchecked-optional-access): `pattern` comes first
  const Configuration at = configuration_of(state);
  blocks.clear(entries);
  bool fits = true;
  for_each_interaction(at, [&](const PairInteraction& interaction) {
    if (interaction.terms.acts() && !blocks.add(interaction, at, signs_, entries)) fits = false;
  });
  for (std::size_t id = 0; field_ && id < world_.bodies.size(); ++id) {
    if (!world_.bodies[id].fixed) blocks.add_field(id, field_->values(t, id, at, true), signs_, entries);
  }
  // After the first miss the step goes astray, so what it meets then says nothing.
  if (!fits && !std::exchange(is_outgrown_, true)) add_pairs(at, missed_);
  if (!fits && serves_newton_) throw StepFailure(StepFailure::Cause::no_convergence, 0);
}

void ParticleRhs::begin_step(const double* state) {
  step_start_ = state;
  failure_reason_.clear();
  missed_.clear();
}

void ParticleRhs::end_step() { step_start_ = nullptr; }

std::optional<PairInteraction> ParticleRhs::strongest_interaction(const double* state) {
  std::optional<PairInteraction> strongest;
  double max = 0;
  for_each_interaction(configuration_of(state), [&](const PairInteraction& interaction) {
    if (interaction.b == PairInteraction::wall) return;
    const double mass = std::min(world_.bodies[interaction.a].mass, world_.bodies[interaction.b].mass);
    const double strength = std::abs(interaction.terms.force_over_r) / mass;
    if (!(strength > max)) return;
    max = strength;
    strongest = interaction;
  });
  return strongest;
}

PotentialEnergy ParticleRhs::potential_energy(const double* state) {
  const Configuration at = configuration_of(state);
  PotentialEnergy total;
  for (const auto& force : forces_) {
    const PotentialEnergy energy = force->energy(at);
    total.continuous += energy.continuous;
    total.jumps += energy.jumps;
  }
  return total;
}

ForceRanges ParticleRhs::force_ranges() const {
  ForceRanges force_ranges;
  for (const auto& force : forces_) force->add_ranges(force_ranges);
  return force_ranges;
}

}  // namespace simrun::models::particles
