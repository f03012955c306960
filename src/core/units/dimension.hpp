#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "core/namespaces.hpp"

namespace simrun::core {

/// Powers of kg, m, s, A, K, mol and cd. Angles have none.
struct Dimension {
  std::array<float, 7> powers{};

  constexpr Dimension operator*(const Dimension& other) const {
    Dimension product = *this;
    for (std::size_t i = 0; i < powers.size(); ++i) product.powers[i] += other.powers[i];
    return product;
  }
  constexpr Dimension operator/(const Dimension& other) const { return *this * other.to_the(-1); }
  constexpr Dimension to_the(double exponent) const {
    Dimension result = *this;
    for (float& power : result.powers) power = static_cast<float>(power * exponent);
    return result;
  }
  /// Allows for the rounding of powers such as 1/3.
  bool operator==(const Dimension& other) const;
};

namespace dimensions {
constexpr Dimension none{};
constexpr Dimension mass{{1}};
constexpr Dimension length{{0, 1}};
constexpr Dimension time{{0, 0, 1}};
constexpr Dimension current{{0, 0, 0, 1}};
constexpr Dimension temperature{{0, 0, 0, 0, 1}};
constexpr Dimension amount{{0, 0, 0, 0, 0, 1}};
constexpr Dimension luminosity{{0, 0, 0, 0, 0, 0, 1}};
constexpr Dimension area = length * length;
constexpr Dimension volume = area * length;
constexpr Dimension frequency = none / time;
constexpr Dimension speed = length / time;
constexpr Dimension acceleration = speed / time;
constexpr Dimension force = mass * acceleration;
constexpr Dimension pressure = force / area;
constexpr Dimension energy = force * length;
constexpr Dimension power = energy / time;
constexpr Dimension charge = current * time;
constexpr Dimension voltage = power / current;
}  // namespace dimensions

/// "m/s^2", "N", or "1" for a pure number.
std::string si_unit(const Dimension& dimension);
/// "a length (m)", for messages.
std::string describe(const Dimension& dimension);

}  // namespace simrun::core
