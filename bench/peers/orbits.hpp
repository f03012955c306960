#pragma once

#include <array>
#include <cmath>
#include <cstddef>

/// The problems of scenarios/arenstorf.json and scenarios/pleiades.json, written by hand.
namespace bench {

struct Arenstorf {
  static constexpr double stop = 17.065216560157964;
  static constexpr std::array<double, 4> start{0.994, 0, 0, -2.0015851063790824};

  static void slope(const double* y, double* out) {
    constexpr double mu = 0.012277471;
    constexpr double nu = 1 - mu;
    const double earth = (y[0] + mu) * (y[0] + mu) + y[1] * y[1];
    const double moon = (y[0] - nu) * (y[0] - nu) + y[1] * y[1];
    const double earth_pull = nu / (earth * std::sqrt(earth));
    const double moon_pull = mu / (moon * std::sqrt(moon));
    out[0] = y[2];
    out[1] = y[3];
    out[2] = y[0] + 2 * y[3] - earth_pull * (y[0] + mu) - moon_pull * (y[0] - nu);
    out[3] = y[1] - 2 * y[2] - (earth_pull + moon_pull) * y[1];
  }
};

struct Pleiades {
  static constexpr double stop = 3;
  static constexpr std::array<double, 28> start{3, 3, -1, -3, 2, -2,   2,    3, -3, 2, 0,     0, -4, 4,
                                                0, 0, 0,  0,  0, 1.75, -1.5, 0, 0,  0, -1.25, 1, 0,  0};

  static void slope(const double* y, double* out) {
    constexpr std::size_t n = 7;
    std::array<double, 2 * n> pull{};
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t j = i + 1; j < n; ++j) {
        const double dx = y[j] - y[i];
        const double dy = y[n + j] - y[n + i];
        const double square = dx * dx + dy * dy;
        const double strength = 1 / (square * std::sqrt(square));
        pull[i] += static_cast<double>(j + 1) * dx * strength;
        pull[n + i] += static_cast<double>(j + 1) * dy * strength;
        pull[j] -= static_cast<double>(i + 1) * dx * strength;
        pull[n + j] -= static_cast<double>(i + 1) * dy * strength;
      }
    }
    for (std::size_t i = 0; i < 2 * n; ++i) {
      out[i] = y[2 * n + i];
      out[2 * n + i] = pull[i];
    }
  }
};

}  // namespace bench
