#pragma once

#include <array>
#include <span>
#include <vector>

#include "models/derby/kinematics.hpp"

namespace simrun::models::derby {

/// The car at one instant.
struct CarState {
  const Car& car;
  const CarPose& pose;
  Expr speed;          ///< ds/dt
  Expr friction_sign;  ///< that of the speed, smoothed
  Expr gravity;
  Expr air_density;
};

/// d2s/dt2, and the normal forces on the rear and front axles.
using Unknowns = std::array<Expr, 3>;

/// The virtual work of a term along one coordinate. It is linear in the unknowns.
struct VirtualWork {
  Expr fixed;
  Unknowns per_unknown;

  Expr given(const Unknowns& unknowns) const;
};

struct PhysicsTerm {
  const char* name;
  const char* help;
  bool is_simple;  ///< part of "simple" physics
  VirtualWork (*work)(const CarState&, const PartialVelocities&);
  /// Null for a term that dissipates.
  Expr (*stored_energy)(const CarState&);
};

std::span<const PhysicsTerm> physics_terms();

/// By d'Alembert's principle: along each coordinate, the terms' work and that of the normal force add up to nothing.
Unknowns solve_motion(const CarState& car_state, const std::vector<const PhysicsTerm*>& active);

}  // namespace simrun::models::derby
