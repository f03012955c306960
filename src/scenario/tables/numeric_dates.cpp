#include "scenario/tables/numeric_dates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "scenario/tables/iso_time.hpp"

namespace simrun::scenario {
namespace {

constexpr double seconds_a_day = 86400;
constexpr double serial_day_of_1970 = 25569;
/// The years 2000 and 2060 in Unix time. Dates are looked for only between them.
constexpr double earliest_likely_date = 946684800;
constexpr double latest_likely_date = 2840140800;

/// True if every value that is no gap passes.
template <class Test>
bool all_values(const DataColumn& column, const Test& test) {
  return std::ranges::all_of(column.values, [&](double value) { return std::isnan(value) || test(value); });
}

bool is_likely_date(double seconds) { return seconds >= earliest_likely_date && seconds < latest_likely_date; }
double serial_to_unix(double days) { return (days - serial_day_of_1970) * seconds_a_day; }

/// 20240501 or 20240501143000.
std::optional<double> date_in_digits(double value) {
  if (value != std::floor(value) || value < 19000101 || value >= 2.1e13) return std::nullopt;
  const std::string digits = fmt::format("{:.0f}", value);
  if (digits.size() == 8 && value < 21000101) return parse_iso_time(digits + "T0000");
  return digits.size() == 14 && value >= 1.9e13 ? parse_iso_time(digits.substr(0, 8) + "T" + digits.substr(8))
                                                : std::nullopt;
}

/// Serial days that hold a time of day have long decimals, which come to whole seconds.
bool shows_times_of_day(const DataColumn& column) {
  const auto is_near_whole = [](double value, double margin) { return std::abs(value - std::round(value)) <= margin; };
  return all_values(column, [&](double days) { return is_near_whole(days * seconds_a_day, 0.05); }) &&
         !all_values(column, [&](double days) { return is_near_whole(days * 1000, 1e-6); });
}

}  // namespace

void recognize_numeric_dates(DataColumn& column, DataTable& table) {
  const auto known = std::ranges::find_if(column.values, [](double value) { return !std::isnan(value); });
  if (known == column.values.end()) return;
  const double first = *known;
  const auto take_as = [&](std::string_view what, double first_date, const auto& seconds_since_first) {
    for (double& value : column.values) value = std::isnan(value) ? value : seconds_since_first(value);
    column.first_date = first_date;
    column.unit = Unit{.dimension = dimensions::time};
    table.notes.push_back(
        fmt::format("the column {} is read as {}; if it is not, give its unit", quote(column.name), what));
  };
  if (all_values(column, [](double value) { return date_in_digits(value).has_value(); })) {
    const double start = date_in_digits(first).value_or(0);
    return take_as("dates, year first", start, [&](double value) { return date_in_digits(value).value_or(0) - start; });
  }
  for (const auto& tick : {std::pair{1e3, "milliseconds"}, {1e6, "microseconds"}, {1e9, "nanoseconds"}}) {
    if (!all_values(column, [&](double value) { return is_likely_date(value / tick.first); })) continue;
    return take_as(fmt::format("Unix times in {}", tick.second), first / tick.first,
                   [&](double value) { return (value - first) / tick.first; });
  }
  if (all_values(column, is_likely_date)) {
    table.notes.push_back("the column " + quote(column.name) +
                          " may hold Unix times, but is taken as seconds from t = 0; set time.start to match");
  }
  if (!all_values(column, [](double days) { return is_likely_date(serial_to_unix(days)); })) return;
  const std::string name = lowercase(column.name);
  if (name.find("date") == std::string::npos && name.find("stamp") == std::string::npos &&
      !shows_times_of_day(column)) {
    table.warnings.push_back(
        {"ambiguous_time", "the column " + quote(column.name) +
                               " is taken in seconds, but may hold a spreadsheet's dates; give its "
                               "unit, or save the dates as year-month-day"});
    return;
  }
  const auto rounded = [](double days) { return std::round(serial_to_unix(days) * 1000); };
  take_as("a spreadsheet's dates, in days since 1900", rounded(first) / 1000,
          [&](double days) { return (rounded(days) - rounded(first)) / 1000; });
}

}  // namespace simrun::scenario
