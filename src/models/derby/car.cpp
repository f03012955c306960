#include "models/derby/car.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace simrun::models::derby {
namespace {

constexpr Dimension moment_of_inertia = dimensions::mass * dimensions::area;

FieldSchemas axle_fields(const std::string& axle) {
  return {
      field::whole(axle + "_wheels", "How many " + axle + " wheels touch the track.").between(1, 8).with_default(2),
      field::value(axle + "_wheel_radius", dimensions::length, "Of the tread.").positive().with_default("0.595 in"),
      field::value(axle + "_wheel_inertia", moment_of_inertia, "Of one wheel, about its axle.")
          .between(0)
          .with_default("0.58 * 2.6[g] * 0.595[in]^2"),
      field::value(axle + "_axle_radius", dimensions::length, "Of the nail, where the wheel turns on it.")
          .between(0)
          .with_default("0.0435 in"),
      field::value(axle + "_axle_friction", dimensions::none, "The coefficient between wheel and axle.")
          .between(0)
          .with_default(0.1),
  };
}

Axle read_axle(BuildContext& reader, const ConfigNode& car, const std::string& name) {
  const auto value = [&](const char* key) { return reader.value_or_nan(car[name + key]); };
  const Axle axle{value("_wheels"), value("_wheel_radius"), value("_wheel_inertia"), value("_axle_radius"),
                  value("_axle_friction")};
  if (holds(axle.wheel_radius <= axle.radius)) {
    reader.diagnostics.add(car[name + "_axle_radius"].diagnostic(fmt::format(
        "is {} m, but the axle must be thinner than its wheel, and {}_wheel_radius is {} m",
        rounded_text(axle.radius.declared_value()), name, rounded_text(axle.wheel_radius.declared_value()))));
  }
  return axle;
}

}  // namespace

FieldSchema car_field() {
  Json cg = Json::array();
  cg.append(Json(std::string("1 in")));
  cg.append(Json(std::string("0.4 in")));
  const FieldSchemas body{
      field::value("mass", dimensions::mass, "With the wheels.").positive().with_default("5 oz"),
      field::vector("cg", dimensions::length, 2, 2,
                    "The centre of gravity: how far ahead of the rear axle, and how far above the axles.")
          .with_default(cg),
      field::value("wheelbase", dimensions::length, "From the rear axle to the front axle.")
          .positive()
          .with_default("4.375 in"),
      field::value("front_offset", dimensions::length, "From the rear axle to the nose.")
          .positive()
          .with_default("6.125 in"),
      field::value("body_inertia", moment_of_inertia,
                   "In pitch, about the centre of gravity. It does not follow 'mass'.")
          .between(0)
          .with_default("5[oz] * (7[in]^2 + 1.25[in]^2)/12"),
  };
  const FieldSchemas losses{
      field::value("frontal_area", dimensions::area, "Seen from the front, with the wheels.")
          .between(0)
          .with_default(0.0014),
      field::value("drag_coefficient", dimensions::none, "For that area.").between(0).with_default(0.4),
      field::value("rolling_friction", dimensions::none, "The coefficient between wheels and track.")
          .between(0)
          .with_default(0.002),
  };
  return field::object("car", body + axle_fields("rear") + axle_fields("front") + losses,
                       "With no keys, the standard car.")
      .with_default(Json::object());
}

Car read_car(BuildContext& reader, const ConfigNode& entry) {
  const auto value = [&](const char* key) { return reader.value_or_nan(entry[key]); };
  const std::vector<ConfigNode> cg = entry["cg"].items();
  const Car car{value("mass"),
                {reader.value_or_nan(cg[0]), reader.value_or_nan(cg[1])},
                value("wheelbase"),
                value("front_offset"),
                value("body_inertia"),
                {read_axle(reader, entry, "rear"), read_axle(reader, entry, "front")},
                value("frontal_area"),
                value("drag_coefficient"),
                value("rolling_friction")};
  if (holds(car.front_offset < car.wheelbase)) {
    reader.diagnostics.add(entry["front_offset"].diagnostic(
        fmt::format("is {} m, which puts the nose behind the front axle: the wheelbase is {} m",
                    rounded_text(car.front_offset.declared_value()), rounded_text(car.wheelbase.declared_value()))));
  }
  if (holds(car.wheelbase / 2 < abs(car.axles[front].wheel_radius - car.axles[rear].wheel_radius))) {
    reader.diagnostics.add(entry["wheelbase"].diagnostic(
        "must be at least twice the difference of front_wheel_radius and rear_wheel_radius"));
  }
  if (holds(car.front_offset < car.cg.x)) {
    reader.diagnostics.add(cg[0].diagnostic(fmt::format("is {} m, which is ahead of the nose: front_offset is {} m",
                                                        rounded_text(car.cg.x.declared_value()),
                                                        rounded_text(car.front_offset.declared_value()))));
  }
  return car;
}

}  // namespace simrun::models::derby
