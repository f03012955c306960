#include "models/derby/kinematics.hpp"

#include "expr/graph/math.hpp"

namespace simrun::models::derby {
namespace {

/// An axle's centre, and its first two derivatives by the arc length of its contact.
struct AxlePath {
  AxlePath(const TrackFrame& point, Expr radius)
      : contact(point),
        centre(point.position + radius * point.normal()),
        first_derivative((1 - point.curvature * radius) * point.tangent),
        second_derivative(point.curvature * first_derivative.left() - (point.curvature_slope * radius) * point.tangent),
        spin(point.curvature - 1 / radius) {}

  TrackFrame contact;
  Vector centre;
  Vector first_derivative;
  Vector second_derivative;
  Expr spin;
};

/// Where the front wheels touch: the root of |front - rear| = wheelbase.
///
/// The iteration is detached, so it is neither differentiated nor searched for switches. One last step from its answer
/// is not, and near a root that step has the derivatives that the implicit function theorem gives.
Expr front_contact(const Track& track, const Car& car, Expr s, const Vector& rear_centre) {
  const Expr radius = car.axles[front].wheel_radius;
  // Series reversion: d + c*d^2 = newton gives d = newton - c*newton^2 + 2*c^2*newton^3 - ...
  const auto improved = [&](Expr guess, Expr piece) {
    const AxlePath path(track.on_piece(piece, guess), radius);
    const Vector span = path.centre - rear_centre;
    const Expr per_slope = 0.5 / dot(span, path.first_derivative);
    const Expr newton = (car.wheelbase * car.wheelbase - dot(span, span)) * per_slope;
    const Expr c = (dot(path.first_derivative, path.first_derivative) + dot(span, path.second_derivative)) * per_slope;
    return guess + newton * (1 - c * newton * (1 - 2 * c * newton));
  };
  const Expr rise = radius - car.axles[rear].wheel_radius;
  const Expr level = sqrt(car.wheelbase * car.wheelbase - rise * rise);
  const Expr turn = track.angle_at(s + level) - track.angle_at(s);
  Expr guess = s + level + turn * (radius - rise / 2 + level * turn / 24);
  // The guess is off by up to wheelbase*turn^2/24. A step cubes that, unless the curvature changes abruptly.
  const bool is_gentle = holds(track.shape.greatest_curvature * car.wheelbase < 0.15);
  const bool is_eased = holds(car.wheelbase < 1 / std::sqrt(track.shape.greatest_curvature_slope));
  const int steps = is_gentle ? static_cast<int>(!is_eased) : 3;
  for (int i = 0; i < steps; ++i) guess = improved(guess, track.branch_at(guess));
  return improved(stop_gradient(guess), stop_gradient(track.branch_at(guess)));
}

}  // namespace

CarPose pose_at(const Track& track, const Car& car, Expr s) {
  const AxlePath back(track.at(s), car.axles[rear].wheel_radius);
  const AxlePath ahead(track.at(front_contact(track, car, s, back.centre)), car.axles[front].wheel_radius);
  const Vector heading = (1 / car.wheelbase) * (ahead.centre - back.centre);
  const Vector arm = car.cg.x * heading + car.cg.y * heading.left();
  const Expr zero = literal(0, s);
  const Vector still{zero, zero};

  // The front contact slides along the track as far as it must for the wheelbase to change by `elongation`.
  const auto partial_velocity = [&](Expr rear_contact, const Vector& rear_axle, const Vector& front_lift,
                                    Expr elongation) -> PartialVelocities {
    const Expr contact = (dot(heading, rear_axle - front_lift) + elongation) / dot(heading, ahead.first_derivative);
    const Expr pitch = dot(heading.left(), contact * ahead.first_derivative + front_lift - rear_axle) / car.wheelbase;
    return {rear_axle + pitch * arm.left(),
            pitch,
            {rear_contact, contact},
            {back.spin * rear_contact, ahead.spin * contact}};
  };
  const PartialVelocities rolling = partial_velocity(literal(1, s), back.first_derivative, still, zero);
  const Expr turning = rolling.pitch * rolling.pitch;
  const Expr front_rate = rolling.contact[front] * rolling.contact[front];
  PartialVelocities curving =
      partial_velocity(zero, back.second_derivative, front_rate * ahead.second_derivative, -car.wheelbase * turning);
  curving.cg = curving.cg - turning * arm;
  curving.spin[rear] += back.contact.curvature_slope;
  curving.spin[front] += ahead.contact.curvature_slope * front_rate;

  return {back.centre + arm,
          heading,
          back.centre + car.front_offset * heading,
          {rolling, partial_velocity(zero, back.contact.normal(), still, zero),
           partial_velocity(zero, still, ahead.contact.normal(), zero)},
          curving};
}

}  // namespace simrun::models::derby
