#include "models/nbody/common/body_observables.hpp"

#include <fmt/core.h>

#include "models/nbody/common/body_model.hpp"
#include "models/nbody/common/placement/initial_bodies.hpp"

namespace simrun::models {
namespace {

using Kind = BodyReading::Kind;

}  // namespace

Totals BodyIntegrator::totals(double time) {
  Totals sums;
  for (std::size_t id = 0; id < world_.bodies.size(); ++id) sums.add(world_, world_.bodies[id], body(id, time));
  return sums;
}

BodyColumn BodyColumn::of_body(std::size_t id) const {
  return {{fmt::format("{}[{}]", label.name, id), label.term}, {reading.kind, reading.index, id}};
}

std::vector<BodyColumn> system_columns(const World& world, const std::vector<OutputVariable>& own) {
  constexpr Dimension momentum = dimensions::mass * dimensions::speed;
  std::vector<BodyColumn> columns{
      {{"t", {.dimension = dimensions::time}}, {Kind::time}},
      {named("energy", dimensions::energy), {Kind::energy}},
      {named("kinetic_energy", dimensions::energy), {Kind::kinetic_energy}},
      {named("potential_energy", dimensions::energy), {Kind::potential_energy}},
      {named("temperature", dimensions::energy), {Kind::temperature}},
      {named("momentum", momentum), {Kind::momentum}},
  };
  for (std::size_t k = 0; k < world.dimensions; ++k)
    columns.push_back({named(fmt::format("momentum_{}", "xyz"[k]), momentum), {Kind::momentum_component, k}});
  columns.push_back({named("mean_squared_displacement", dimensions::area), {Kind::mean_squared_displacement}});
  for (std::size_t k = 0; k < own.size(); ++k) columns.push_back({own[k], {Kind::own, k}});
  return columns;
}

std::vector<BodyColumn> columns_of_each_body(const World& world) {
  std::vector<BodyColumn> columns{{named("id", dimensions::none), {Kind::id}}};
  for (std::size_t k = 0; k < world.dimensions; ++k)
    columns.push_back({named(fmt::format("{}", "xyz"[k]), dimensions::length), {Kind::position, k}});
  for (std::size_t k = 0; k < world.dimensions; ++k)
    columns.push_back({named(fmt::format("v{}", "xyz"[k]), dimensions::speed), {Kind::velocity, k}});
  columns.insert(columns.end(), {{named("speed", dimensions::speed), {Kind::speed}},
                                 {named("mass", dimensions::mass), {Kind::mass}},
                                 {named("radius", dimensions::length), {Kind::radius}},
                                 {named("charge", dimensions::charge), {Kind::charge}}});
  for (std::size_t k = 0; world.hardness == Hardness::soft && k < world.dimensions; ++k)
    columns.push_back({named(fmt::format("f{}", "xyz"[k]), dimensions::force), {Kind::force, k}});
  return columns;
}

BodyObservables::BodyObservables(const World& world, BodyIntegrator& motion, const std::vector<BodyState>& start)
    : world_(world), motion_(motion) {
  origins_.reserve(start.size());
  for (const BodyState& state : start) origins_.push_back(state.position);
  for (const Body& body : world.bodies) moving_count_ += body.fixed ? 0 : 1;
}

void BodyObservables::look_at(double time) {
  time_ = time;
  totals_.reset();
  pair_energy_.reset();
  last_id_.reset();
}

const Totals& BodyObservables::totals() {
  if (!totals_) totals_ = motion_.totals(time_);
  return *totals_;
}

double BodyObservables::potential_energy() {
  if (!pair_energy_) pair_energy_ = motion_.pair_energy(time_);
  return *pair_energy_ + totals().field_energy;
}

double BodyObservables::mean_squared_displacement() {
  double sum = 0;
  for (std::size_t id = 0; id < origins_.size(); ++id) {
    const Vec3 moved = motion_.body(id, time_).position - origins_[id];
    sum += dot(moved, moved);
  }
  return sum / std::max(moving_count_, 1.0);
}

double BodyObservables::read(const BodyReading& reading, std::size_t id) {
  switch (reading.kind) {
    case Kind::time: return time_;
    case Kind::kinetic_energy: return totals().kinetic_energy;
    case Kind::potential_energy: return potential_energy();
    case Kind::energy: return totals().kinetic_energy + potential_energy();
    case Kind::temperature:
      return 2 * totals().kinetic_energy / (static_cast<double>(world_.dimensions) * std::max(moving_count_, 1.0));
    case Kind::momentum: return norm(totals().momentum);
    case Kind::momentum_component: return totals().momentum[reading.index];
    case Kind::mean_squared_displacement: return mean_squared_displacement();
    case Kind::own: return motion_.own_column(reading.index, time_);
    default: return read_body(reading, reading.body.value_or(id));
  }
}

double BodyObservables::read_body(const BodyReading& reading, std::size_t id) {
  if (last_id_ != id) last_state_ = motion_.body(id, time_);
  last_id_ = id;
  switch (reading.kind) {
    case Kind::position: return world_.box.wrapped(last_state_.position[reading.index], reading.index);
    case Kind::unwrapped_position: return last_state_.position[reading.index];
    case Kind::velocity: return last_state_.velocity[reading.index];
    case Kind::speed: return norm(last_state_.velocity);
    case Kind::mass: return world_.bodies[id].mass;
    case Kind::radius: return world_.bodies[id].radius;
    case Kind::charge: return world_.bodies[id].charge;
    case Kind::force: return motion_.force(id, time_)[reading.index];
    case Kind::group:
      return static_cast<double>(&world_.initial_bodies->group_of(id) - world_.initial_bodies->groups.data());
    default: return static_cast<double>(id);
  }
}

}  // namespace simrun::models
