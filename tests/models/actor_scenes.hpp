#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <numbers>

#include "support/scenarios.hpp"

namespace simrun::tests {

using std::numbers::pi;
using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pointwise;

inline constexpr double earth_radius = 6378137;
inline constexpr double equator_degree = earth_radius * pi / 180;
inline constexpr double quarter_meridian = 10001965.729313;

inline std::string scene(const std::string& frame, const std::string& actors, const std::string& analyses,
                         const std::string& rest) {
  return fmt::format(R"({{"model": {{"type": "actors", "frame": "{}", "actors": [{}], "analyses": [{}]}}, {}}})", frame,
                     actors, analyses, rest);
}

inline std::string globe(const std::string& actors, const std::string& analyses = "", const std::string& rest = "") {
  return scene("globe", actors, analyses, rest);
}

inline std::string flat(const std::string& actors, const std::string& analyses = "", const std::string& rest = "") {
  return scene("local", actors, analyses, rest);
}

inline std::string between(const std::string& type, const std::string& more = "") {
  return fmt::format(R"({{"name": "it", "type": "{}", "between": ["a", "b"], {}}})", type, more);
}

inline auto near(const std::vector<double>& values, double tolerance) {
  return Pointwise(DoubleNear(tolerance), values);
}

inline std::vector<std::string> events_of(const Outcome& outcome) {
  std::vector<std::string> names;
  for (const double label : outcome.events.column("event"))
    names.push_back(outcome.events.headings[1].labels[static_cast<std::size_t>(label)]);
  return names;
}

inline const char* const two_steps = R"({"name": "a", "waypoints": [[0, 0], [13, 0]], "speed": 10, "step": 0.4},
                                 {"name": "b", "waypoints": [[0, 5], [21, 5]], "speed": 10, "step": 0.5})";

}  // namespace simrun::tests
