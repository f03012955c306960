#include "models/actors/routes/logged_times.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "scenario/tables/data_file.hpp"

namespace simrun::models::actors {
namespace {

/// Enough for a receiver that corrects GPS time to UTC. A longer step back is an error in the file.
constexpr double longest_clock_slip = 30;

/// Keeps the points for which `is_kept(i, last)` holds, where `last` is the time of the last one kept, or NaN.
/// Returns how many of the others differ in position from the nearest that is kept before them, or else after.
template <class Predicate>
std::size_t keep_points(Waypoints& points, const Predicate& is_kept) {
  const std::vector<GeodeticPosition> before = points.positions;
  std::size_t kept = 0;
  std::size_t lost = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (!is_kept(i, kept > 0 ? points.times[kept - 1] : not_a_number)) {
      lost += before[i] != (kept > 0 ? points.positions[kept - 1] : before[i + 1]) ? 1 : 0;
      continue;
    }
    points.positions[kept] = before[i];
    points.locations[kept] = points.locations[i];
    points.times[kept] = points.times[i];
    points.waits[kept++] = points.waits[i];
  }
  points.positions.resize(kept);
  points.times.resize(kept);
  return lost;
}

/// Gives times to the points between `first` and `last`, by their distance along the track.
void interpolate_times(Waypoints& points, ReferenceFrame frame, std::size_t first, std::size_t last) {
  std::vector<double> distances{0};
  for (std::size_t i = first; i < last; ++i) {
    const GeodeticPosition& from = points.positions[i];
    const GeodeticPosition& to = points.positions[i + 1];
    distances.push_back(distances.back() + norm({course_between(frame, from, to).length, 0, to[2] - from[2]}));
  }
  for (std::size_t i = first + 1; i < last; ++i) {
    const double fraction = distances.back() > 0 ? distances[i - first] / distances.back() : 0;
    points.times[i] = std::lerp(points.times[first], points.times[last], fraction);
  }
}

void fill_in_times(BuildContext& reader, const ConfigNode& file, ReferenceFrame frame, Waypoints& points) {
  std::vector<std::size_t> timed;
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (!std::isnan(points.times[i])) timed.push_back(i);
  }
  if (timed.size() < 2 || timed.size() == points.size()) return;
  note_on_file(reader, file,
               fmt::format("points with no time are timed by their neighbours, or left out at either end: {} of them",
                           points.size() - timed.size()));
  for (std::size_t k = 1; k < timed.size(); ++k) {
    if (timed[k] > timed[k - 1] + 1) interpolate_times(points, frame, timed[k - 1], timed[k]);
  }
  const std::size_t lost =
      keep_points(points, [&](std::size_t i, double /*last*/) { return i >= timed.front() && i <= timed.back(); });
  if (lost > 0)
    reader.warn("missing_time", file,
                fmt::format("points at the ends of the track that have no time are left out: {} of them", lost));
}

}  // namespace

void mend_logged_times(BuildContext& reader, const ConfigNode& file, ReferenceFrame frame, Waypoints& points) {
  fill_in_times(reader, file, frame, points);
  const std::size_t lost = keep_points(points, [&](std::size_t i, double last) {
    return !(points.times[i] <= last && points.times[i] >= last - longest_clock_slip);
  });
  if (lost > 0) {
    reader.warn(
        "repeated_time", file,
        fmt::format("points that have the timestamp of the one before, or one just earlier, are left out: {} of them",
                    lost));
  }
}

}  // namespace simrun::models::actors
