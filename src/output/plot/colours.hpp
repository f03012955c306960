#pragma once

#include <cstddef>
#include <string>

#include "core/namespaces.hpp"

namespace simrun::plot {

constexpr const char* strong_colour = "#222222";
constexpr const char* faint_colour = "#a0a0a0";
constexpr const char* alarm_colour = "#d55e00";

constexpr std::size_t distinct_colours = 7;
/// From Okabe and Ito's palette, whose colours stay apart for colour-blind readers. They repeat after the last.
std::string series_colour(std::size_t index);

constexpr std::size_t ramp_levels = 64;
/// From dark to light, through the colours of viridis, so the order shows in grey too.
std::string ramp_colour(std::size_t level);
/// The level for a fraction from 0 to 1.
std::size_t ramp_level(double fraction);

}  // namespace simrun::plot
