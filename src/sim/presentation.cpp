#include "sim/presentation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.hpp"
#include "observe/element_range.hpp"
#include "observe/written_unit.hpp"

namespace simrun::sim {
namespace {

/// The statistics that are measured as their subject is: first the differences, and then the values.
constexpr std::array<std::string_view, 14> like_statistics{"sd",     "se",      "change",       "error", "mean",
                                                           "ci_low", "ci_high", "min",          "max",   "p05",
                                                           "p50",    "p95",     "extrapolated", "value"};
constexpr std::ptrdiff_t difference_count = 4;

std::string_view last_word(std::string_view name) { return name.substr(name.rfind('.') + 1); }

/// A name, and then the names of what it is a statistic or an element of: x[2].mean, x[2], x.
std::vector<std::string> subjects_of(std::string name) {
  std::vector<std::string> names{name};
  while (name.find('.') != std::string::npos && std::ranges::count(like_statistics, last_word(name)) > 0)
    names.push_back(name.erase(name.rfind('.')));
  if (name.ends_with(']')) names.push_back(name.erase(name.find('[')));
  return names;
}

bool is_difference(const std::string& name) {
  const auto* const end = like_statistics.begin() + difference_count;
  return std::ranges::any_of(subjects_of(name), [&](const std::string& each) {
    return each.find('.') != std::string::npos && std::find(like_statistics.begin(), end, last_word(each)) != end;
  });
}

/// The column that a measure is a value of, or nothing.
std::string measured_column(const Json& scenario, const std::string& result) {
  const Json* measures = scenario.find("measure");
  const Json* measure = measures != nullptr ? measures->find(result) : nullptr;
  for (const char* kind : {"max", "min", "value", "final", "mean"}) {
    if (const Json* subject = measure != nullptr ? measure->find(kind) : nullptr)
      return std::string(trimmed(subject->text()));
  }
  return "";
}

/// Null unless every key on the way is there.
const Json* nested(const Json& root, std::initializer_list<std::string> keys) {
  const Json* json = &root;
  for (const std::string& key : keys) json = json != nullptr ? json->find(key) : nullptr;
  return json;
}

/// Of the bounds of a search, or else of the parameter itself.
std::string searched_unit(const Json& scenario, const Json& bounds, const std::string& path) {
  for (const Json* written : {bounds.find("start"), bounds.find("max"), bounds.find("min"),
                              nested(scenario, {"parameters", path}), nested(scenario, {"model", path})}) {
    if (std::string unit = written != nullptr ? written_unit(*written) : ""; !unit.empty()) return unit;
  }
  return "";
}

/// A column's unit is in its heading.
bool heads_a_column(const std::string& key, const OutputSchema& schema) {
  const std::string stem = key.substr(0, key.find('['));
  return std::ranges::any_of(schema.table, [&](const ColumnInfo& heading) {
    return heading.name.starts_with(stem + " [") ||
           (heading.name.starts_with(stem + "[") && heading.name.find(" [") != std::string::npos);
  });
}

void check_result_unit(const ConfigNode& item, const OutputSchema& schema, const std::vector<OutputVariable>& results,
                       bool is_study) {
  const Unit unit = read_unit(item);
  if (!is_study && !heads_a_column(item.key(), schema) && !names_a_result(item.key(), results)) {
    std::vector<std::string> names = names_of(schema.columns);
    std::ranges::move(names_of(results), std::back_inserter(names));
    item.fail("there is no column or result " + quote(item.key()) + suggestion(item.key(), names));
  }
  for (const OutputVariable& result : results) {
    const auto& dimension = result.term.dimension;
    if (!dimension || *dimension == unit.dimension ||
        result.name.substr(0, result.name.find('[', item.key().size())) != item.key())
      continue;
    item.fail(fmt::format("{} is {}, but {} is {}", result.name, describe(*dimension), quote(item.text()),
                          describe(unit.dimension)));
  }
}

}  // namespace

bool names_a_result(const std::string& key, const std::vector<OutputVariable>& results) {
  return std::ranges::any_of(results, [&](const OutputVariable& result) {
    const std::size_t at = result.name.starts_with(key) ? 0 : result.name.find("." + key);
    return at != std::string::npos &&
           std::ranges::count(subjects_of(result.name.substr(at == 0 ? 0 : at + 1)), key) > 0;
  });
}

Presentation::Presentation(const ConfigNode& scenario, const OutputSchema& schema,
                           const std::vector<OutputVariable>& results, const std::vector<Expectation>& expectations) {
  if (const Json* variants = nested(scenario.json(), {"study", "variants"})) {
    variants_ = variants->keys();
    variants_.emplace_back("base");
  }
  for (const ConfigNode& item : scenario["output"]["units"].items()) {
    check_result_unit(item, schema, results, scenario.has("study"));
    units_.emplace(item.key(), trimmed(item.text()));
  }
  for (const OutputVariable& result : results) {
    if (is_temperature_difference(result.term)) differences_.insert(result.name);
  }
  for (const WholeArray& array : schema.whole_arrays) {
    if (is_temperature_difference(results[array.first_column].term))
      differences_.insert("final." + array.elements->array);
  }
  add_written_units(scenario);
  add_limits(scenario, results, expectations);
}

/// The first unit that is given for a name stands.
void Presentation::add_written_units(const ConfigNode& scenario) {
  const Json& root = scenario.json();
  const auto add = [&](const std::string& name, const std::string& unit) {
    if (!unit.empty() && unit_of(name).empty()) units_.emplace(name, unit);
  };
  for (const ConfigNode& measure : scenario["measure"].items())
    add(measure.key(), unit_of(measured_column(root, measure.key())));
  for (const char* search : {"optimize", "fit"}) {
    const Json* over = nested(root, {"study", search, "over"});
    for (std::size_t i = 0; over != nullptr && i < over->keys().size(); ++i)
      add(over->keys()[i], searched_unit(root, *over->find(over->keys()[i]), over->keys()[i]));
  }
  const Json* sweep = nested(root, {"study", "sweep"});
  for (const std::string& path : sweep != nullptr ? sweep->keys() : std::vector<std::string>{}) {
    const Json& axis = *sweep->find(path);
    const Json* last = axis.is(Json::Type::array) && !axis.items().empty() ? &axis.items().back() : axis.find("to");
    if (last != nullptr) add(path, written_unit(*last));
  }
  for (const ConfigNode& check : scenario["expect"].items()) {
    for (const char* key : {"near", "min", "max"}) {
      const std::string unit = check[key] ? written_unit(check[key].json()) : "";
      // What is written for one variant's mean holds for them all, and for its interval.
      const std::string subject = subjects_of(without_variant(check.key())).back();
      add(check.key().find('[') == std::string::npos ? subject : check.key(), unit);
      if (!unit.empty() && !scenario["output"]["units"].has(check.key()) && !scenario["output"]["units"].has(subject))
        units_.emplace(check.key(), unit);
    }
  }
}

void Presentation::add_limits(const ConfigNode& scenario, const std::vector<OutputVariable>& results,
                              const std::vector<Expectation>& expectations) {
  for (const ConfigNode& check : scenario["expect"].items()) {
    const std::string& name = check.key();
    std::string column = measured_column(scenario.json(), name);
    if (column.empty()) column = name.starts_with("final.") ? name.substr(name.find('.') + 1) : name;
    if (column.ends_with(".min") || column.ends_with(".max")) column.erase(column.rfind('.'));
    const auto read =
        std::ranges::find(expectations, name, [&](const Expectation& each) { return results[each.result].name; });
    const auto add = [&](const char* key, const char* relation, double known) {
      if (!check[key]) return;
      // A study's members check their own results, so only a plain value is known here.
      const Json& json = check[key].json();
      const double plain = json.is(Json::Type::number)
                               ? json.number()
                               : parse_quantity(json.text()).value_or(Quantity{not_a_number, {}}).value;
      if (const double value = read != expectations.end() ? known : plain; std::isfinite(value))
        limits_.push_back({name, column, relation, value});
    };
    const Expectation bounds = read != expectations.end() ? *read : Expectation{};
    add("min", "≥", bounds.min);
    add("max", "≤", bounds.max);
    add("near", "≈", bounds.near.value_or(not_a_number));
  }
}

std::string Presentation::without_variant(const std::string& result) const {
  const std::size_t dot = result.find('.');
  return dot != std::string::npos && std::ranges::count(variants_, result.substr(0, dot)) > 0 ? result.substr(dot + 1)
                                                                                              : result;
}

std::string Presentation::unit_of(const std::string& result) const {
  if (units_.empty()) return "";
  std::vector<std::string> names{result, without_variant(result)};
  for (const char* prefix : {"best.", "final."}) {
    if (names.back().starts_with(prefix)) names.push_back(names.back().substr(names.back().find('.') + 1));
  }
  for (const std::string& name : names) {
    for (const std::string& subject : subjects_of(name)) {
      if (const auto found = units_.find(subject); found != units_.end()) return found->second;
    }
  }
  return "";
}

Result Presentation::shown(Result result) const {
  const std::string unit = unit_of(result.name);
  if (unit.empty() || (!result.unit.empty() && result.unit != si_unit(parse_unit(unit).dimension))) return result;
  const bool is_listed =
      differences_.contains(result.name) || differences_.contains(result.name.substr(0, result.name.find('[')));
  if (result.value) result.value = in_unit(*result.value, unit, is_listed || is_difference(result.name));
  result.unit = unit;
  return result;
}

}  // namespace simrun::sim
