#include "core/random/random.hpp"

#include <Random123/philox.h>

#include <algorithm>
#include <cmath>

#include "core/math/elementary.hpp"

namespace simrun::core {
namespace {

/// FNV-1a. It is part of what a seed means, so it must never change.
std::uint64_t hash(std::string_view text) {
  std::uint64_t value = 0xCBF29CE484222325U;
  for (const char c : text) value = (value ^ static_cast<unsigned char>(c)) * 0x100000001B3U;
  return value;
}

/// A falling density, covered by layers of equal area (Marsaglia and Tsang). A point in a layer is nearly always under
/// the layer above too, and is then accepted with no more than a multiplication.
struct Ziggurat {
  static constexpr std::size_t layers = 256;
  using Function = double (*)(double);

  Ziggurat(double tail_start, double layer_area, Function height_at, Function abscissa_at) : density(height_at) {
    widths[0] = layer_area / density(tail_start);
    widths[1] = tail_start;
    for (std::size_t i = 1; i < layers; ++i) {
      heights[i] = density(widths[i]);
      widths[i + 1] = i + 1 < layers ? abscissa_at(heights[i] + layer_area / widths[i]) : 0;
    }
    heights[layers] = 1;
  }

  bool is_under_curve(std::size_t layer, double x, double fraction) const {
    return heights[layer] + fraction * (heights[layer + 1] - heights[layer]) < density(x);
  }

  Function density;
  std::array<double, layers + 1> widths{};
  std::array<double, layers + 1> heights{};
};

}  // namespace

RandomStream::RandomStream(RandomKey key, std::string_view purpose) : key_(key), purpose_(hash(purpose)) {}

void RandomStream::refill() {
  for (std::size_t i = 0; i < block_.size(); i += 4) {
    const auto words = r123::Philox4x64()({{counter_++, key_.replication, 0, 0}}, {{key_.seed, purpose_}});
    std::ranges::copy(words.v, block_.begin() + i);
  }
  used_ = 0;
}

void RandomStream::refill_exponentials() {
  static const Ziggurat steps(
      7.69711747013104972, 0.0039496598225815571993, [](double x) { return elementary().exp(-x); },
      [](double y) { return -elementary().log(y); });
  for (std::size_t made = 0; made < exponentials_.size();) {
    const std::uint64_t word = bits();
    const std::size_t layer = word % Ziggurat::layers;
    const double x = unit_of(word) * steps.widths[layer];
    if (x < steps.widths[layer + 1] || (layer > 0 && steps.is_under_curve(layer, x, uniform()))) {
      exponentials_[made++] = x;
    } else if (layer == 0) {
      exponentials_[made++] = steps.widths[1] - elementary().log(uniform());
    }
  }
  exponentials_used_ = 0;
}

double RandomStream::normal() {
  static const Ziggurat steps(
      3.6541528853610088, 0.00492867323399, [](double x) { return elementary().exp(-x * x / 2); },
      [](double y) { return std::sqrt(-2 * elementary().log(y)); });
  while (true) {
    const std::uint64_t word = bits();
    const std::size_t layer = word % Ziggurat::layers;
    const double sign = 1 - 2 * static_cast<double>(word / Ziggurat::layers % 2);
    const double x = unit_of(word) * steps.widths[layer];
    if (x < steps.widths[layer + 1]) return sign * x;
    while (layer == 0) {
      const double beyond = exponential() / steps.widths[1];
      if (2 * exponential() > beyond * beyond) return sign * (steps.widths[1] + beyond);
    }
    if (steps.is_under_curve(layer, x, uniform())) return sign * x;
  }
}

}  // namespace simrun::core
