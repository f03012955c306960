#include "core/units/unit_table.hpp"

#include <array>
#include <numbers>

#include "core/text.hpp"

namespace simrun::core {
namespace {

namespace d = dimensions;

constexpr long double pi = std::numbers::pi_v<long double>;
constexpr long double inch = 0.0254L;
constexpr long double foot = 12 * inch;
constexpr long double pound = 0.45359237L;
constexpr long double pound_force = pound * 9.80665L;
constexpr long double day = 86400;

struct Entry {
  std::string_view symbols;  ///< separated by spaces; letter case matters
  std::string_view names;    ///< in any letter case, and with a plural s
  Unit unit;
  bool takes_prefix = false;
};

constexpr auto entries = std::to_array<Entry>({
    {"m", "metre meter", {1, d::length}, true},
    {"g", "gram", {0.001L, d::mass}, true},
    {"s", "second sec", {1, d::time}, true},
    {"A", "ampere amp", {1, d::current}, true},
    {"K", "kelvin", {1, d::temperature}, true},
    {"mol", "mole", {1, d::amount}, true},
    {"cd", "candela", {1, d::luminosity}},
    {"Hz", "hertz", {1, d::frequency}, true},
    {"N", "newton", {1, d::force}, true},
    {"Pa", "pascal", {1, d::pressure}, true},
    {"J", "joule", {1, d::energy}, true},
    {"W", "watt", {1, d::power}, true},
    {"C", "coulomb", {1, d::charge}, true},
    {"V", "volt", {1, d::voltage}, true},
    {"F", "farad", {1, d::charge / d::voltage}, true},
    {"\u03A9 ohm Ohm", "ohm", {1, d::voltage / d::current}, true},
    {"S", "siemens", {1, d::current / d::voltage}, true},
    {"Wb", "weber", {1, d::voltage* d::time}, true},
    {"T", "tesla", {1, d::voltage* d::time / d::area}, true},
    {"H", "henry", {1, d::voltage* d::time / d::current}, true},
    {"L l", "litre liter", {0.001L, d::volume}, true},
    {"M", "molar", {1000, d::amount / d::volume}, true},
    {"bar", "bar", {1e5L, d::pressure}, true},
    {"eV", "electronvolt", {1.602176634e-19L, d::energy}, true},
    {"Wh", "", {3600, d::energy}, true},
    {"Ah", "", {3600, d::charge}, true},
    {"cal", "calorie", {4.184L, d::energy}, true},
    {"rad", "radian", {1, d::none}, true},
    {"deg °", "degree", {pi / 180, d::none}},
    {"arcmin", "", {pi / 10800, d::none}},
    {"arcsec", "", {pi / 648000, d::none}},
    {"rev", "revolution turn", {2 * pi, d::none}},
    {"", "rpm", {2 * pi / 60, d::frequency}},
    {"%", "percent", {0.01L, d::none}},
    {"ppm", "", {1e-6L, d::none}},
    {"", "minute min", {60, d::time}},
    {"h", "hour hr", {3600, d::time}},
    {"d", "day", {day, d::time}},
    {"", "week wk", {7 * day, d::time}},
    {"", "year yr", {365.25L * day, d::time}},
    {"t", "tonne", {1000, d::mass}},
    {"ha", "hectare", {1e4L, d::area}},
    {"au AU", "", {149597870700.0L, d::length}},
    {"atm", "atmosphere", {101325, d::pressure}},
    {"mmHg", "", {133.322387415L, d::pressure}},
    {"kph", "", {1000.0L / 3600, d::speed}},
    {"in", "inch inches", {inch, d::length}},
    {"ft", "foot feet", {foot, d::length}},
    {"yd", "yard", {3 * foot, d::length}},
    {"mi", "mile", {5280 * foot, d::length}},
    {"nmi", "", {1852, d::length}},
    {"", "mph", {5280 * foot / 3600, d::speed}},
    {"kn kt", "knot", {1852.0L / 3600, d::speed}},
    {"", "acre", {43560 * foot * foot, d::area}},
    {"gal", "gallon", {231 * inch * inch * inch, d::volume}},
    {"oz", "ounce", {pound / 16, d::mass}},
    {"lbm", "pound lb", {pound, d::mass}},
    {"", "slug", {pound_force / foot, d::mass}},
    {"lbf", "", {pound_force, d::force}},
    {"ozf", "", {pound_force / 16, d::force}},
    {"kgf", "", {9.80665L, d::force}},
    {"", "psi", {pound_force / (inch * inch), d::pressure}},
    {"hp", "horsepower", {550 * foot * pound_force, d::power}},
    {"", "btu", {1055.05585262L, d::energy}},
    {"degC °C", "celsius", {1, d::temperature, 273.15L}},
    {"degF °F", "fahrenheit", {5.0L / 9, d::temperature, 459.67L * 5 / 9}},
});

struct Prefix {
  std::string_view symbol;
  std::string_view name;
  long double factor;
};

constexpr auto prefixes = std::to_array<Prefix>({
    {"a", "atto", 1e-18L},
    {"f", "femto", 1e-15L},
    {"p", "pico", 1e-12L},
    {"n", "nano", 1e-9L},
    {"u", "micro", 1e-6L},
    {"\u03BC", "micro", 1e-6L},
    {"m", "milli", 1e-3L},
    {"c", "centi", 1e-2L},
    {"d", "deci", 1e-1L},
    {"da", "deca", 1e1L},
    {"h", "hecto", 1e2L},
    {"k", "kilo", 1e3L},
    {"M", "mega", 1e6L},
    {"G", "giga", 1e9L},
    {"T", "tera", 1e12L},
    {"P", "peta", 1e15L},
    {"E", "exa", 1e18L},
});

std::string_view take_word(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(words.size(), word.size() + 1));
  return word;
}

const Entry* find_entry(std::string_view Entry::* spellings, std::string_view word) {
  for (const Entry& entry : entries) {
    for (std::string_view words = entry.*spellings; !words.empty();) {
      if (take_word(words) == word) return &entry;
    }
  }
  return nullptr;
}

std::optional<Unit> find_spelling(std::string_view Entry::* spellings, std::string_view Prefix::* prefix_spelling,
                                  std::string_view word) {
  if (const Entry* entry = find_entry(spellings, word)) return entry->unit;
  for (const Prefix& prefix : prefixes) {
    if (!word.starts_with(prefix.*prefix_spelling)) continue;
    const Entry* entry = find_entry(spellings, word.substr((prefix.*prefix_spelling).size()));
    if (entry != nullptr && entry->takes_prefix) return Unit{prefix.factor * entry->unit.factor, entry->unit.dimension};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Unit> find_unit(std::string_view word) {
  if (const auto unit = find_spelling(&Entry::symbols, &Prefix::symbol, word)) return unit;
  std::string name = lowercase(word);
  if (name == "msec") return find_unit("ms");
  if (const auto unit = find_spelling(&Entry::names, &Prefix::name, name)) return unit;
  if (!name.ends_with('s')) return std::nullopt;
  name.pop_back();
  return find_spelling(&Entry::names, &Prefix::name, name);
}

std::vector<std::string> unit_names() {
  std::vector<std::string> names{"kg", "km", "cm", "mm", "ms"};
  for (const Entry& entry : entries) {
    for (std::string_view words : {entry.symbols, entry.names}) {
      while (!words.empty()) names.emplace_back(take_word(words));
    }
  }
  return names;
}

}  // namespace simrun::core
