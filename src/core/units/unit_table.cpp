#include "core/units/unit_table.hpp"

#include <algorithm>
#include <array>
#include <numbers>
#include <utility>
#include <vector>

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
constexpr long double year = 365.25L * day;
constexpr long double astronomical_unit = 149597870700.0L;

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
    {"Hz", "hertz", {1, d::frequency, 0, QuantityKind::cyclic}, true},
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
    {"H", "henry henries", {1, d::voltage* d::time / d::current}, true},
    {"L l", "litre liter", {0.001L, d::volume}, true},
    {"M", "molar", {1000, d::amount / d::volume}, true},
    {"bar", "bar", {1e5L, d::pressure}, true},
    {"eV", "electronvolt", {1.602176634e-19L, d::energy}, true},
    {"Wh", "", {3600, d::energy}, true},
    {"Ah", "", {3600, d::charge}, true},
    {"cal", "calorie", {4.184L, d::energy}, true},
    {"rad", "radian", {1, d::none, 0, QuantityKind::angular}, true},
    {"Bq", "becquerel", {1, d::frequency}, true},
    {"Gy", "gray", {1, d::energy / d::mass}, true},
    {"Sv", "sievert", {1, d::energy / d::mass}, true},
    {"kat", "katal", {1, d::amount / d::time}, true},
    {"lm", "lumen", {1, d::luminosity}, true},
    {"lx", "lux", {1, d::luminosity / d::area}, true},
    {"Torr", "torr", {101325.0L / 760, d::pressure}, true},
    {"Da", "dalton", {1.66053906892e-27L, d::mass}, true},
    {"pc", "parsec", {648000 / pi * astronomical_unit, d::length}, true},
    {"ly", "lightyear", {299792458 * year, d::length}},
    {"\u00C5 \u212B", "angstrom ångström", {1e-10L, d::length}},
    {"", "micron", {1e-6L, d::length}},
    {"cP", "centipoise", {1e-3L, d::pressure* d::time}},
    {"", "kilohm", {1e3L, d::voltage / d::current}},
    {"", "megohm", {1e6L, d::voltage / d::current}},
    {"sr", "steradian", {1, d::none}},
    {"deg °", "degree", {pi / 180, d::none, 0, QuantityKind::angular}},
    {"arcmin", "", {pi / 10800, d::none, 0, QuantityKind::angular}},
    {"arcsec", "", {pi / 648000, d::none, 0, QuantityKind::angular}},
    {"rev", "revolution turn", {2 * pi, d::none, 0, QuantityKind::angular}},
    {"", "rpm", {2 * pi / 60, d::frequency, 0, QuantityKind::angular}},
    {"%", "percent", {0.01L, d::none}},
    {"ppm", "", {1e-6L, d::none}},
    {"", "minute min", {60, d::time}},
    {"h", "hour hr", {3600, d::time}},
    {"d", "day", {day, d::time}},
    {"", "week wk", {7 * day, d::time}},
    {"", "year yr", {year, d::time}},
    {"kyr", "", {1e3L * year, d::time}},
    {"Myr", "", {1e6L * year, d::time}},
    {"Gyr", "", {1e9L * year, d::time}},
    {"t", "tonne", {1000, d::mass}},
    {"ha", "hectare", {1e4L, d::area}},
    {"au AU", "", {astronomical_unit, d::length}},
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
    {"degC °C", "celsius", {1, d::temperature, 273.15L, QuantityKind::scale_temperature}},
    {"degF °F", "fahrenheit", {5.0L / 9, d::temperature, 459.67L * 5 / 9, QuantityKind::scale_temperature}},
    {"delta_degC Δ°C", "", {1, d::temperature, 0, QuantityKind::temperature_difference}},
    {"delta_degF Δ°F", "", {5.0L / 9, d::temperature, 0, QuantityKind::temperature_difference}},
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
    if (entry != nullptr && entry->takes_prefix)
      return Unit{prefix.factor * entry->unit.factor, entry->unit.dimension, 0, entry->unit.kind};
  }
  return std::nullopt;
}

std::vector<std::string> all_spellings(std::string_view Entry::* spellings,
                                       std::string_view Prefix::* prefix_spelling) {
  std::vector<std::string> all;
  for (const Entry& entry : entries) {
    for (std::string_view words = entry.*spellings; !words.empty();) {
      const std::string word(take_word(words));
      all.push_back(word);
      if (!entry.takes_prefix) continue;
      for (const Prefix& prefix : prefixes) all.push_back(std::string(prefix.*prefix_spelling) + word);
    }
  }
  return all;
}

/// Symbols are short, so one that is a letter away is usually of another dimension. Only these slips are answered.
std::vector<std::string> units_meant_by(const std::string& word) {
  constexpr auto customary = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"Nm", "N m"},    {"kNm", "kN m"}, {"mNm", "mN m"},   {"Nmm", "N mm"},    {"Ncm", "N cm"},    {"Ns", "N s"},
      {"Nms", "N m s"}, {"Pas", "Pa s"}, {"mPas", "mPa s"}, {"Vs", "V s"},      {"As", "A s"},      {"Ws", "W s"},
      {"Js", "J s"},    {"VA", "V A"},   {"kgm", "kg m"},   {"ftlb", "ft lbf"}, {"lbft", "lbf ft"}, {"gm", "g"},
      {"gms", "g"},     {"kgs", "kg"},   {"kms", "km"},     {"mcg", "ug"},      {"cc", "cm^3"},     {"mps", "m/s"},
      {"kmh", "km/h"},  {"fps", "ft/s"}, {"rps", "rev/s"},  {"amu", "Da"},      {"usec", "us"},     {"nsec", "ns"},
      {"degK", "K"},    {"°K", "K"},
  });
  for (const auto& [written, meant] : customary) {
    if (word == written) return {std::string(meant)};
  }
  const std::string stem = word.substr(0, word.size() - 1);
  if ((word.back() == '2' || word.back() == '3') && find_unit(stem)) return {stem + "^" + word.back()};
  std::vector<std::string> found = all_spellings(&Entry::symbols, &Prefix::symbol);
  std::erase_if(found, [&](const std::string& symbol) { return lowercase(symbol) != lowercase(word); });
  if (!found.empty() || word.size() < 3) return found;
  if (stem.ends_with(word.back()) && find_unit(stem)) return {stem};
  if (word.size() == 3) return {};
  std::vector<std::string> names = all_spellings(&Entry::names, &Prefix::name);
  std::erase_if(names, [&](const std::string& name) { return name.size() < 4 || name[0] != lowercase(word)[0]; });
  if (const auto nearest = nearest_name(word, names)) found.push_back(*nearest);
  return found;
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

std::string unit_suggestion(std::string_view word) {
  std::vector<std::string> meant = units_meant_by(std::string(word));
  for (std::string& unit : meant) unit = quote(unit);
  return meant.empty() ? "" : "; did you mean " + listed(meant, "or") + "?";
}

}  // namespace simrun::core
