#include "models/nbody/common/obstacle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "models/nbody/common/placement/initial_bodies.hpp"

namespace simrun::models {
namespace {

constexpr double max_walls = 10'000;

Obstacle read_plane(BuildContext& reader, const ConfigNode& entry, const Box& box, std::size_t dimensions) {
  const Vec3 normal = read_vec3(reader, entry["normal"], dimensions);
  if (!std::isnormal(norm(normal))) entry["normal"].fail("has no length, so it gives the wall no direction");
  for (std::size_t k = 0; k < dimensions; ++k) {
    if (box.periodic[k] && normal[k] != 0)
      entry["normal"].fail(
          fmt::format("must be 0 along {}, where the box is periodic and a plane has no sides", "xyz"[k]));
  }
  return {.point = read_vec3(reader, entry["point"], dimensions), .normal = (1 / norm(normal)) * normal};
}

Obstacle read_segment(BuildContext& reader, const ConfigNode& entry, const Box& box, std::size_t dimensions) {
  if (dimensions != 2)
    entry.fail(fmt::format(
        "'from' and 'to' make a wall in 2 dimensions, and this model has {}; give 'point' and 'normal'", dimensions));
  const Vec3 from = read_vec3(reader, entry["from"], dimensions);
  const Vec3 to = read_vec3(reader, entry["to"], dimensions);
  const double length = norm(to - from);
  const double thickness = 1e-12 * std::max(norm(from), norm(to));
  if (!std::isfinite(length + thickness)) entry.fail("is too far from the origin for its length to be worked out");
  if (length <= thickness) entry["to"].fail("is the same point as 'from', so the wall has no length; move one end");
  for (std::size_t k = 0; k < dimensions; ++k) {
    if (box.periodic[k] && (std::min(from[k], to[k]) < box.min[k] || std::max(from[k], to[k]) > box.max[k]))
      entry.fail(fmt::format("leaves the box along {}, where that is periodic; cut it in two at the side", "xyz"[k]));
  }
  const Vec3 tangent{{(to[0] - from[0]) / length, (to[1] - from[1]) / length, 0}};
  return {0, from, {{-tangent[1], tangent[0], 0}}, tangent, length, thickness};
}

std::vector<Obstacle> with_images(const Obstacle& wall, const Box& box) {
  std::vector<Obstacle> images{wall};
  for (std::size_t k = 0; k < 2 && !wall.is_plane(); ++k) {
    for (std::size_t i = box.periodic[k] ? images.size() : 0; i-- > 0;) {
      for (const double side : {-1, 1}) {
        Obstacle image = images[i];
        image.point[k] += side * box.length(k);
        images.push_back(image);
      }
    }
  }
  return images;
}

}  // namespace

Obstacle::Separation Obstacle::separation(const Vec3& position) const {
  const Vec3 offset = position - point;
  const double height = dot(offset, normal);
  if (is_plane()) return {height, normal};
  const double along = dot(offset, tangent);
  if (along >= 0 && along <= length) return {std::abs(height), (height < 0 ? -1 : 1) * normal};
  const Vec3 apart = along < 0 ? offset : position - end();
  const double distance = norm(apart);
  return {distance, distance > 0 ? (1 / distance) * apart : normal};
}

std::optional<double> Obstacle::crossing(const Vec3& from, const Vec3& to) const {
  const double before = dot(from - point, normal);
  const double after = dot(to - point, normal);
  if (is_plane() || (before > 0) == (after > 0)) return std::nullopt;
  const double fraction = before / (before - after);
  const double along = dot(from - point + fraction * (to - from), tangent);
  return along >= 0 && along <= length ? std::optional(fraction) : std::nullopt;
}

/// Two segments that do not cross are nearest at an end of one of them.
double Obstacle::nearest_fraction(const Vec3& from, const Vec3& to) const {
  if (const std::optional<double> through = crossing(from, to)) return *through;
  const Vec3 chord = to - from;
  if (is_plane() || dot(chord, chord) == 0) return dot(chord, normal) < 0 ? 1 : 0;
  const auto foot = [&](const Vec3& tip) { return std::clamp(dot(tip - from, chord) / dot(chord, chord), 0.0, 1.0); };
  return std::ranges::min({0.0, 1.0, foot(point), foot(end())}, {},
                          [&](double fraction) { return separation(from + fraction * chord).distance; });
}

FieldSchema walls_field() {
  const auto point_key = [](const char* key, const char* help) {
    return field::vector(key, dimensions::length, 1, 3, help).required();
  };
  const FieldSchemas segment{point_key("from", "One end of a segment, in two dimensions."),
                             point_key("to", "Its other end.")};
  const FieldSchemas plane{
      point_key("point", "A point of a plane, in any number of dimensions."),
      field::vector("normal", dimensions::none, 1, 3, "Points from the plane to the side that the bodies are on.")
          .required()};
  const FieldSchemas forms{field::object("", segment, "").marked_by("from"),
                           field::object("", plane, "").marked_by("point")};
  return field::list("walls", field::one_of("", forms, ""), "Fixed obstacles.").between(0, max_walls);
}

std::vector<Obstacle> read_obstacles(BuildContext& reader, const ConfigNode& walls, const Box& box,
                                     std::size_t dimensions) {
  std::vector<Obstacle> obstacles;
  for (std::size_t index = 0; const ConfigNode& entry : walls.items()) {
    reader.diagnostics.attempt([&] {
      Obstacle wall = (entry.has("from") ? read_segment : read_plane)(reader, entry, box, dimensions);
      wall.index = index;
      std::ranges::copy(with_images(wall, box), std::back_inserter(obstacles));
    });
    ++index;
  }
  return obstacles;
}

}  // namespace simrun::models
