#include "observe/written_unit.hpp"

#include "core/text.hpp"
#include "core/units/units.hpp"

namespace simrun::observe {

std::string written_unit(const Json& json) {
  const std::optional<Quantity> quantity = json.is(Json::Type::string) ? parse_quantity(json.text()) : std::nullopt;
  if (!quantity || quantity->unit.is_si()) return "";
  const std::string plain = plain_symbols(json.text());
  // A clock time is all digits, and names no unit.
  const std::size_t start = plain.find_first_not_of(" +-");
  const std::size_t end = plain.find_first_not_of("0123456789/: ", start + number_length(plain.substr(start)));
  if (end == std::string::npos) return "";
  // In "3/h", the slash is the unit's.
  const std::size_t slash = plain.find_last_not_of(' ', end - 1);
  return plain[slash] == '/' ? "1" + plain.substr(slash) : std::string(trimmed(plain.substr(end)));
}

double in_unit(double value, const std::string& unit, bool is_difference) {
  if (unit.empty()) return value;
  Unit scale = parse_unit(unit);
  if (is_difference) scale.offset = 0;
  return scale.from_si(value);
}

}  // namespace simrun::observe
