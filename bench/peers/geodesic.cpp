// geodesic ACTORS STEPS
// Calls GeodesicLine::Position for the routes of bench/suites/actors.py, and does nothing else.

#include <GeographicLib/Geodesic.hpp>
#include <GeographicLib/GeodesicLine.hpp>
#include <cstdlib>
#include <vector>

#include "timing.hpp"

int main(int /*argc*/, char** argv) {
  const long actors = std::strtol(argv[1], nullptr, 10);
  const long steps = std::strtol(argv[2], nullptr, 10);
  std::vector<GeographicLib::GeodesicLine> lines;
  for (long i = 0; i < actors; ++i) {
    const auto shift = static_cast<double>(i % 100);
    lines.push_back(GeographicLib::Geodesic::WGS84().InverseLine(shift - 50, shift, 60 - shift, shift + 80));
  }
  std::vector<double> last(2);
  const double seconds = bench::best_seconds([&] {
    for (long step = 1; step <= steps; ++step) {
      for (const auto& line : lines) line.Position(250 * static_cast<double>(step), last[0], last[1]);
    }
  });
  bench::report(seconds, 0, last);
}
