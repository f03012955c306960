#include "scenario/schema/distributions.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "scenario/tables/signal_reader.hpp"

namespace simrun::scenario {
namespace {

Distribution read_empirical(BuildContext& reader, const ConfigNode& entry) {
  if (entry["values"].given() == entry["file"].given()) entry.fail("needs either 'values', or 'file' with 'column'");
  if (entry["file"].given() != entry["column"].given() || ((entry["units"] || entry["where"]) && !entry["file"]))
    entry.fail("'file' needs 'column'; 'column', 'units' and 'where' need 'file'");
  std::vector<double> values;
  for (const ConfigNode& item : entry["values"].items()) values.push_back(reader.number(item));
  if (entry["file"]) values = read_data_column(reader, entry, {"column", {}, entry["min"].declaration().dimension});
  std::vector<double> weights(entry["weights"] ? 0 : values.size(), 1);
  for (const ConfigNode& item : entry["weights"].items()) weights.push_back(reader.number(item));
  if (weights.size() != values.size())
    entry["weights"].fail(fmt::format("has {} weights for {} values", weights.size(), values.size()));
  if (std::ranges::max(weights) == 0) entry["weights"].fail("are all 0");
  return Distribution::empirical(std::move(values), std::move(weights));
}

Distribution read_family(BuildContext& reader, const std::string& family, const ConfigNode& entry) {
  const auto number = [&](const char* key) { return reader.number(entry[key]); };
  if (family == "empirical") return read_empirical(reader, entry);
  if (family == "exponential") {
    if (entry["rate"].given() == entry["mean"].given()) entry.fail("needs either 'rate' or 'mean'");
    return Distribution::exponential(entry["mean"] ? number("mean") : 1 / number("rate"));
  }
  if (family == "normal" || family == "lognormal") {
    const double mean = number("mean");
    return family == "normal" ? Distribution::normal(mean, as_difference(number("sd"), entry["sd"]))
                              : Distribution::lognormal(mean, as_difference(number("sd"), entry["sd"]));
  }
  if (family == "gamma" || family == "weibull") {
    const double shape = number("shape");
    return family == "gamma" ? Distribution::gamma(shape, number("scale"))
                             : Distribution::weibull(shape, number("scale"));
  }
  if (family == "erlang") {
    const double stages = number("stages");
    return Distribution::gamma(stages, number("mean") / stages);
  }
  const double low = number("min");
  const double high = number("max");
  if (low > high) entry["max"].fail("is below 'min'");
  if (family == "uniform") return Distribution::uniform(low, high);
  const double mode = number("mode");
  if (mode < low || mode > high) entry["mode"].fail("must be from 'min' to 'max'");
  return Distribution::triangular(low, mode, high);
}

void truncate(BuildContext& reader, const ConfigNode& entry, Distribution& distribution) {
  const double low = reader.number_or(entry["min"], -infinity);
  const double high = reader.number_or(entry["max"], infinity);
  if (!(distribution.chance_between(low, high) > 0)) entry.fail("has no values between its 'min' and 'max'");
  distribution.truncate(low, high);
}

}  // namespace

FieldSchema distribution_field(std::string name, std::optional<Dimension> dimension, std::string help) {
  const auto value = [&](const char* key, const char* text) { return field::value(key, dimension, text); };
  const FieldSchemas limits{value("min", "Values below this are left out."),
                            value("max", "Values above this are left out.")};
  const FieldSchemas ends{value("min", "The least value.").required(), value("max", "The greatest value.").required()};
  const FieldSchema sd = value("sd", "The standard deviation.").between(0).required();
  const FieldSchema positive_mean = value("mean", "The mean.").positive().required();
  const FieldSchemas shaped{field::value("shape", dimensions::none, "The shape.").between(0.01, 1e6).required(),
                            value("scale", "The scale.").positive().required()};
  const FieldSchemas rate_or_mean{
      field::value("rate", dimension ? dimensions::none / *dimension : dimension, "The reciprocal of the mean.")
          .positive(),
      value("mean", "The mean.").positive()};
  const FieldSchemas observed{field::list("values", value("", ""), "The values to draw from.").between(1),
                              field::list("weights", field::value("", dimensions::none, "").between(0),
                                          "One for each value; equal by default."),
                              field::file("file", "A table that holds the values."),
                              column_field("column", "The header of their column, or its position from 1."),
                              units_field(),
                              where_field()};
  const FieldSchemas families{
      field::object("exponential", rate_or_mean + limits, "Exponential, by its rate or its mean."),
      field::object("uniform", ends, "Even between two values."),
      field::object("normal", FieldSchemas{value("mean", "The mean.").required(), sd} + limits, "Normal."),
      field::object("lognormal", FieldSchemas{positive_mean, sd} + limits,
                    "Lognormal, by the mean and standard deviation of the variable itself."),
      field::object("gamma", shaped + limits, "Gamma."),
      field::object("weibull", shaped + limits, "Weibull."),
      field::object(
          "erlang",
          FieldSchemas{field::whole("stages", "How many.").between(1, 1e6).required(), positive_mean} + limits,
          "A sum of exponential stages."),
      field::object("triangular", ends + FieldSchemas{value("mode", "The likeliest value.").required()}, "Triangular."),
      field::object("empirical", observed + limits, "One of some given values."),
  };
  FieldSchemas forms{value("", "")};
  for (const FieldSchema& family : families)
    forms.push_back(
        field::object("", FieldSchemas{FieldSchema(family).required()} + limits, "").marked_by(family.name));
  FieldSchema declaration = field::one_of(std::move(name), std::move(forms), std::move(help));
  declaration.common_name = "distribution";
  return declaration;
}

double as_difference(double value, const ConfigNode& entry) {
  const std::optional<Quantity> written = parse_quantity(entry.json().text());
  return value - static_cast<double>(written ? written->unit.offset : 0);
}

Distribution read_distribution(BuildContext& reader, const ConfigNode& entry) {
  const std::string& family = entry.form().marker;
  if (family.empty()) return Distribution::constant(reader.number(entry));
  Distribution distribution = read_family(reader, family, entry[family]);
  truncate(reader, entry[family], distribution);
  truncate(reader, entry, distribution);
  return distribution;
}

Distribution read_nonnegative_distribution(BuildContext& reader, const ConfigNode& entry) {
  Distribution distribution = read_distribution(reader, entry);
  const double below_zero = 1 - distribution.chance_between(0, infinity);
  if (below_zero == 1) entry.fail("must not be negative");
  if (below_zero > 1e-6)
    entry.fail("would be negative in " + rounded_text(100 * below_zero, 2) +
               R"(% of draws; add "min": 0, or use lognormal or gamma)");
  distribution.truncate(0, infinity);
  return distribution;
}

}  // namespace simrun::scenario
