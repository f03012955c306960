#include "core/units/dimension.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "core/text.hpp"

namespace simrun::core {
namespace {

struct NamedDimension {
  Dimension dimension;
  std::string_view noun;
  std::string_view symbol{};  ///< empty where base units read better
};

constexpr auto named = std::to_array<NamedDimension>({
    {dimensions::mass, "a mass"},
    {dimensions::length, "a length"},
    {dimensions::time, "a time"},
    {dimensions::current, "a current"},
    {dimensions::temperature, "a temperature"},
    {dimensions::amount, "an amount"},
    {dimensions::area, "an area"},
    {dimensions::volume, "a volume"},
    {dimensions::frequency, "a rate"},
    {dimensions::speed, "a speed"},
    {dimensions::acceleration, "an acceleration"},
    {dimensions::force, "a force", "N"},
    {dimensions::pressure, "a pressure", "Pa"},
    {dimensions::energy, "an energy", "J"},
    {dimensions::power, "a power", "W"},
    {dimensions::charge, "a charge", "C"},
    {dimensions::voltage, "a voltage", "V"},
});

const NamedDimension* find_named(const Dimension& dimension) {
  const auto* found = std::ranges::find(named, dimension, &NamedDimension::dimension);
  return found == named.end() ? nullptr : found;
}

}  // namespace

bool Dimension::operator==(const Dimension& other) const {
  return std::ranges::equal(powers, other.powers, [](float a, float b) { return std::abs(a - b) < 1e-4F; });
}

std::string si_unit(const Dimension& dimension) {
  if (const NamedDimension* known = find_named(dimension); known != nullptr && !known->symbol.empty()) {
    return std::string(known->symbol);
  }
  constexpr std::array<std::string_view, 7> base{"kg", "m", "s", "A", "K", "mol", "cd"};
  std::string above;
  std::string below;
  for (std::size_t i = 0; i < base.size(); ++i) {
    const float power = dimension.powers[i];
    if (std::abs(power) < 1e-4F) continue;
    const std::string exponent = rounded_text(std::abs(power), 5);
    const std::string factor = std::string(base[i]) + (exponent == "1" ? "" : "^" + exponent);
    if (power > 0) above += (above.empty() ? "" : "*") + factor;
    if (power < 0) below += "/" + factor;
  }
  return (above.empty() ? "1" : above) + below;
}

std::string describe(const Dimension& dimension) {
  if (dimension == dimensions::none) return "a pure number";
  const NamedDimension* known = find_named(dimension);
  return known != nullptr ? std::string(known->noun) + " (" + si_unit(dimension) + ")"
                          : "a value in " + si_unit(dimension);
}

}  // namespace simrun::core
