#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "models/queue/read/reading.hpp"
#include "scenario/tables/iso_time.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::models::queue {
namespace {

/// True if a part of a scenario refers to the time of day: by a clock time, or by a signal that repeats.
bool uses_time_of_day(const Json& json) {
  if (json.is(Json::Type::string)) return parse_clock_time(json.text()) || parse_two_part_time(json.text());
  return json.find("repeat") != nullptr || std::ranges::any_of(json.items(), uses_time_of_day);
}

class ArrivalLogReader {
 public:
  ArrivalLogReader(BuildContext& reader, const ConfigNode& entry) : reader_(reader), entry_(entry) {
    std::vector<PointColumn> optional;
    for (PointColumn column :
         {PointColumn{.key = "class", .headers = {}, .is_text = true}, PointColumn{"priority", {}, dimensions::none},
          PointColumn{"service", {}, dimensions::time}, PointColumn{"patience", {}, dimensions::time}}) {
      const ConfigNode header = entry[column.key];
      if (header.is(Json::Type::string) && header.json().text().empty()) continue;
      column.headers = {column.key};
      (header ? columns_ : optional).push_back(column);
    }
    const auto special = [&](std::size_t k, const std::string& cell) -> std::optional<double> {
      if (k > 0) return is_gap(cell) ? std::optional(not_a_number) : std::nullopt;
      if (first_time_.empty()) first_time_ = cell;
      return std::nullopt;
    };
    const TableOptions options{.required = columns_.size(), .special = special};
    columns_.insert(columns_.end(), optional.begin(), optional.end());
    table_ = read_data_columns(reader, entry, columns_, options);
  }

  /// Moves t = 0 from the first row's date to the earliest, or to the midnight before that.
  void choose_origin(bool is_midnight) {
    constexpr double day = 86'400;
    DataColumn& times = table_.columns.front();
    if (!times.first_date || entry_["origin"]) return;
    double origin = std::ranges::min(times.values);
    if (is_midnight) {
      if (read_iso_time(first_time_).value_or(IsoTime{}).has_zone)
        entry_["origin"].fail(
            "is required, because the scenario uses the time of day, and the log's dates have a time zone; give the "
            "local midnight, as in '2024-01-31 00:00+01:00'");
      origin = day * std::floor((*times.first_date + origin) / day) - *times.first_date;
      note_on_file(reader_, entry_["file"], "t = 0 is the midnight before its earliest date, to suit the times of day");
    }
    for (double& time : times.values) time -= origin;
    reader_.first_date = *times.first_date + origin;
  }

  std::vector<LoggedArrival> rows(std::vector<std::string>& classes) const {
    std::vector<LoggedArrival> log;
    log.reserve(table_.lines.size());
    const DataColumn* priorities = find("priority");
    const DataColumn* services = find("service");
    const DataColumn* patiences = find("patience");
    const DataColumn* names = find("class");
    for (std::size_t row = 0; row < table_.lines.size(); ++row) {
      const bool has_priority = priorities != nullptr && !std::isnan(priorities->values[row]);
      const bool has_class = names != nullptr && !names->texts[row].empty();
      log.push_back(
          {.time = table_.columns.front().values[row],
           .service = duration_in(services, row),
           .patience = duration_in(patiences, row),
           .priority = has_priority ? priorities->values[row] : 0,
           .customer_class = has_class ? declare_class(printable(names->texts[row]), classes) : unclassified});
      if (has_class && classes.size() > max_logged_classes)
        fail(row, fmt::format("the column {} makes more than {} classes, which is the limit", quote(names->name),
                              max_logged_classes));
    }
    std::ranges::stable_sort(log, {}, &LoggedArrival::time);
    return log;
  }

  /// Null if the file has no such column.
  const DataColumn* find(const std::string& key) const {
    const auto k = static_cast<std::size_t>(std::ranges::find(columns_, key, &PointColumn::key) - columns_.begin());
    return k < columns_.size() && !table_.columns[k].values.empty() ? &table_.columns[k] : nullptr;
  }

  /// For a log whose first station has no service time of its own.
  void require_services(const std::string& station) const {
    const DataColumn* services = find("service");
    for (std::size_t row = 0; services != nullptr && row < services->values.size(); ++row) {
      if (std::isnan(services->values[row]))
        fail(row, fmt::format("the column {} is empty here; fill it in, or give {} a 'service' for such rows",
                              quote(services->name), quote(station)));
    }
  }

 private:
  [[noreturn]] void fail(std::size_t row, const std::string& message) const {
    const std::string path = path_relative_to(entry_["file"].location(), entry_["file"].text());
    throw InputError(Diagnostic{{std::make_shared<const std::string>(path), table_.lines[row]}, "", message});
  }

  double duration_in(const DataColumn* column, std::size_t row) const {
    if (column == nullptr) return not_a_number;
    if (column->first_date)
      fail(row, "the column " + quote(column->name) + " holds dates, where a length of time should be");
    if (column->values[row] < 0) fail(row, "the column " + quote(column->name) + " must not be negative");
    return column->values[row];
  }

  BuildContext& reader_;
  ConfigNode entry_;
  std::vector<PointColumn> columns_{time_column()};  ///< first those that the file must have
  std::string first_time_;                           ///< as written
  DataTable table_;
};

}  // namespace

std::vector<LoggedArrival> read_arrival_log(BuildContext& reader, const ConfigNode& entry, const ConfigNode& scenario,
                                            std::vector<std::string>& classes) {
  const bool has_origin = reader.first_date.has_value();
  ArrivalLogReader log(reader, entry);
  if (!has_origin)
    log.choose_origin(uses_time_of_day(scenario["model"].json()) ||
                      (scenario["time"].given() && uses_time_of_day(scenario["time"].json())));
  const ConfigNode to = entry["to"];
  if (to.is(Json::Type::string) && !scenario["model"]["stations"][to.text()].has("service"))
    log.require_services(to.text());
  return log.rows(classes);
}

}  // namespace simrun::models::queue
