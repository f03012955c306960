#include "core/units/units.hpp"

#include <algorithm>
#include <cmath>

#include "target.hpp"

void simrun::fuzz::try_input(const std::string& text) {
  if (const auto quantity = parse_quantity(text)) require(!std::isnan(quantity->value));
  const Unit unit = parse_unit(text);
  require(std::isnormal(static_cast<double>(unit.factor)));
  require(std::ranges::all_of(unit.dimension.powers, [](float power) { return std::isfinite(power); }));
  require(!describe(unit.dimension).empty());
  require(parse_unit(si_unit(unit.dimension)).is_si());
}
