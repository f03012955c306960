#pragma once

#include <array>

#include "models/derby/track.hpp"

namespace simrun::models::derby {

constexpr std::size_t rear = 0;
constexpr std::size_t front = 1;
constexpr std::array<const char*, 2> axle_names{"rear", "front"};

struct Axle {
  Expr wheels;  ///< that touch the track
  Expr wheel_radius;
  Expr wheel_inertia;
  Expr radius;
  Expr friction;
};

struct Car {
  Expr mass;
  Vector cg;  ///< forward of the rear axle's centre, and up
  Expr wheelbase;
  Expr front_offset;
  Expr body_inertia;
  std::array<Axle, 2> axles;
  Expr frontal_area;
  Expr drag_coefficient;
  Expr rolling_friction;
};

FieldSchema car_field();
/// Reads the car. Errors are recorded as diagnostics, and reading continues.
Car read_car(BuildContext& reader, const ConfigNode& entry);

}  // namespace simrun::models::derby
