#include "models/ray_tracing.hpp"

#include <algorithm>
#include <cmath>

namespace simrun::models {

double length(Point vector) { return std::sqrt(dot(vector, vector)); }

std::optional<Ray> OpticalElement::deflect(const Ray& ray) const {
  // The surface is curvature*|p|^2 = 2 p.normal, with p measured from the vertex: a circle, or a plane at curvature 0.
  const double curvature = kind == Kind::spherical_mirror ? power / 2 : 0;
  const Point start = ray.origin - point;
  const double b = dot(ray.direction, normal) - curvature * dot(start, ray.direction);
  const double c = curvature * dot(start, start) - 2 * dot(start, normal);
  const double q = b + std::copysign(std::sqrt(b * b - curvature * c), b);
  const double rounding = 1e-12 * (length(ray.origin) + length(point));
  const auto is_hit = [&](double distance) {
    const Point p = start + distance * ray.direction;
    const bool on_vertex_half = curvature * dot(p, normal) <= 1;
    return std::isfinite(distance) && distance >= -rounding && on_vertex_half &&
           std::abs(dot(p, normal.left())) <= aperture / 2;
  };
  double distance = infinity;
  for (const double candidate : {c / q, q / curvature})
    distance = is_hit(candidate) ? std::min(distance, candidate) : distance;
  if (std::isinf(distance) || (curvature == 0 && std::abs(b) < 1e-12)) return std::nullopt;

  const Point hit = start + distance * ray.direction;
  const Point facing = normal - curvature * hit;
  // An ideal lens changes the slope of a ray by its height over the focal length.
  const Point out = kind == Kind::thin_lens ? ray.direction - (power * std::abs(b)) * hit
                                            : ray.direction - (2 * dot(ray.direction, facing)) * facing;
  return Ray{point + hit, (1 / length(out)) * out};
}

std::optional<Image> meeting_point(const std::vector<Ray>& rays) {
  if (rays.size() < 2) return std::nullopt;
  // In the frame of the first ray, the sums keep their digits even for rays that are almost parallel.
  const Ray& frame = rays.front();
  double along = 0;
  double mixed = 0;
  double across = 0;
  Point right{0, 0};
  for (const Ray& ray : rays) {
    const Point side{dot(ray.direction.left(), frame.direction), dot(ray.direction, frame.direction)};
    along += side.x * side.x;
    mixed += side.x * side.y;
    across += side.y * side.y;
    right = right + dot(ray.direction.left(), ray.origin - frame.origin) * side;
  }
  const double determinant = along * across - mixed * mixed;
  if (!(determinant > 1e-22 * across * across)) return std::nullopt;
  Image image{frame.origin + ((across * right.x - mixed * right.y) / determinant) * frame.direction +
              ((along * right.y - mixed * right.x) / determinant) * frame.direction.left()};
  double ahead = 0;
  for (const Ray& ray : rays) {
    const double miss = dot(ray.direction.left(), image.point - ray.origin);
    image.spread += miss * miss;
    ahead += dot(ray.direction, image.point - ray.origin);
  }
  image.spread = std::sqrt(image.spread / static_cast<double>(rays.size()));
  image.is_virtual = ahead < -1e-9 * (length(image.point) + length(frame.origin));
  return image;
}

}  // namespace simrun::models
