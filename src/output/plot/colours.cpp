#include "output/plot/colours.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace simrun::plot {

std::string series_colour(std::size_t index) {
  // The palette's yellow is too pale for a line on white, so a grey takes its place.
  constexpr std::array<const char*, distinct_colours> palette{"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                                              "#e69f00", "#56b4e9", "#666666"};
  return palette[index % palette.size()];
}

std::string ramp_colour(std::size_t level) {
  constexpr std::array stops{0x440154U, 0x472d7bU, 0x3b528bU, 0x2c728eU, 0x21918cU,
                             0x28ae80U, 0x5ec962U, 0xaddc30U, 0xfde725U};
  const double position = static_cast<double>(level * (stops.size() - 1)) / (ramp_levels - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(position), stops.size() - 2);
  const auto channel = [&](unsigned shift) {
    return std::lround(std::lerp(static_cast<double>(stops[below] >> shift & 255U),
                                 static_cast<double>(stops[below + 1] >> shift & 255U),
                                 position - static_cast<double>(below)));
  };
  return fmt::format("#{:02x}{:02x}{:02x}", channel(16), channel(8), channel(0));
}

std::size_t ramp_level(double fraction) {
  return fraction > 0 ? static_cast<std::size_t>(std::min(fraction * ramp_levels, ramp_levels - 1.0)) : 0;
}

}  // namespace simrun::plot
