#include "output/plot/ticks.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "core/math/elementary.hpp"

namespace simrun::plot {
namespace {

int exponent_of(double value) { return static_cast<int>(std::floor(elementary().log10(std::abs(value)) + 1e-12)); }
double ten_to(double power) { return elementary().pow(10, power); }

std::string power_of_ten(int exponent) {
  constexpr std::array digits{"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  std::string text = "10";
  for (const char c : std::to_string(exponent)) text += c == '-' ? "⁻" : digits[static_cast<std::size_t>(c - '0')];
  return text;
}

std::vector<Tick> linear_ticks(const AxisRange& range, double room, double min_step) {
  double step = round_step(std::max(range.width() / room, min_step));
  // One tick alone gives no scale.
  if (std::floor(range.max / step) <= std::ceil(range.min / step)) step = round_step(std::max(step / 2.5, min_step));
  const double first = std::ceil(range.min / step - 1e-9);
  std::vector<Tick> found;
  for (int k = 0; k <= 2 * room && (first + k) * step <= range.max + 1e-9 * step; ++k) {
    const double at = (first + k) * step;
    found.push_back({at, number_label(at, step, std::max(std::abs(range.min), std::abs(range.max)))});
  }
  return found;
}

std::vector<Tick> log_ticks(const AxisRange& range, double room) {
  std::vector<Tick> found;
  if (range.width() < 1) {
    found = linear_ticks({ten_to(range.min), ten_to(range.max)}, room * 0.8, 0);
    for (Tick& tick : found) tick.at = elementary().log10(tick.at);
    return found;
  }
  const int stride = static_cast<int>(round_step(std::max(1.0, range.width() / room)));
  const bool is_plain = range.min > -4 && range.max < 5;
  for (int decade = static_cast<int>(std::floor(range.min)); decade <= range.max + 1e-9; ++decade) {
    for (const int digit : {1, 2, 5}) {
      const double at = decade + elementary().log10(digit);
      if (decade % stride != 0 || (digit > 1 && range.width() > std::max(2.0, room / 3))) continue;
      if (at < range.min - 1e-9 || at > range.max + 1e-9) continue;
      const std::string power = (digit > 1 ? fmt::format("{}×", digit) : "") + power_of_ten(decade);
      found.push_back({at, is_plain ? number_label(digit * ten_to(decade), ten_to(decade), 1) : power});
    }
  }
  return found;
}

}  // namespace

double round_step(double min_step) {
  const double decade = ten_to(exponent_of(min_step));
  for (const double digit : {1, 2, 5}) {
    if (digit * decade >= min_step * (1 - 1e-9)) return digit * decade;
  }
  return 10 * decade;
}

std::string number_label(double value, double step, double largest) {
  if (std::abs(value) < step / 2) return "0";
  const int exponent = largest >= 1e6 || largest < 1e-3 ? exponent_of(largest) : 0;
  const std::string digits =
      fmt::format("{:.{}f}", std::abs(value) / ten_to(exponent), std::max(0, exponent - exponent_of(step)));
  return (value < 0 ? "−" : "") + digits + (exponent == 0 ? "" : "×" + power_of_ten(exponent));
}

std::vector<Tick> ticks(const Scale& scale, double room) {
  room = std::max(room, 2.5);
  if (scale.categories.empty())
    return scale.log ? log_ticks(scale, room) : linear_ticks(scale, room, scale.is_whole ? 1 : 0);
  std::vector<Tick> found;
  const auto stride = static_cast<std::size_t>(std::max(1.0, std::ceil(scale.width() / (3 * room))));
  for (std::size_t i = 0; i < scale.categories.size(); i += stride) {
    const auto at = static_cast<double>(i);
    if (at >= scale.min && at <= scale.max) found.push_back({at, scale.categories[i]});
  }
  return found;
}

}  // namespace simrun::plot
