#include "observe/written_unit.hpp"

#include "core/text.hpp"
#include "core/units/units.hpp"

namespace simrun::observe {

std::string written_unit(const Json& json) {
  const std::optional<Quantity> quantity = json.is(Json::Type::string) ? parse_quantity(json.text()) : std::nullopt;
  if (!quantity || quantity->unit.is_si()) return "";
  const std::string plain = plain_symbols(json.text());
  // The unit is the longest end of the text that means it. A clock time has none.
  for (std::size_t at = 0; (at = plain.find_first_not_of("0123456789.:+- ", at)) != std::string::npos; ++at) {
    const std::string ending(trimmed(plain.substr(at)));
    if (number_length(trimmed(ending.substr(1))) > 0 || ending.find_first_of("+-") == 1)
      continue;  // a fraction or an exponent
    const std::optional<Quantity> one = parse_quantity("1 " + ending);
    if (one && one->value == quantity->unit.to_si(1) && one->unit.factor == quantity->unit.factor)
      return ending.starts_with('/') ? "1" + ending : ending;
  }
  return "";
}

bool is_temperature_difference(const TypedExpr& term) {
  return term.kind == QuantityKind::temperature_difference || term.kind == QuantityKind::likely_difference;
}

double in_unit(double value, const std::string& unit, bool is_difference) {
  if (unit.empty()) return value;
  Unit scale = parse_unit(unit);
  if (is_difference) scale.offset = 0;
  return scale.from_si(value);
}

}  // namespace simrun::observe
