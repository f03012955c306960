#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "models/queue/read/reading.hpp"
#include "models/queue/read/regional_dates.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::models::queue {
namespace {

/// True if a part of a scenario refers to the time of day: by a clock time, or by a signal that repeats.
bool uses_time_of_day(const Json& json) {
  if (json.is(Json::Type::string)) return parse_clock_time(json.text()) || parse_two_part_time(json.text());
  return json.find("repeat") != nullptr || std::ranges::any_of(json.items(), uses_time_of_day);
}

/// A log's dates may be settled only after the table is read, so the table's reader is not to count from the origin.
FieldSchema without_origin(FieldSchema form) {
  FieldSchemas keys(form.children.begin(), form.children.end());
  std::erase_if(keys, [](const FieldSchema& key) { return key.name == "origin"; });
  form.children = FieldList(std::move(keys));
  return form;
}

class ArrivalLogReader {
 public:
  ArrivalLogReader(BuildContext& reader, ConfigNode entry) : reader_(reader), entry_(std::move(entry)) {
    read_table();
    const bool has_times_of_day = parse_clock_time(first_time_) || parse_two_part_time(first_time_);
    if (!regional_times_.empty()) {
      add_dates(regional_times_, times().name);
    } else if (const DataColumn* days = find("date"); days != nullptr && (has_times_of_day || entry_["date"])) {
      if (times().first_date) entry_["date"].fail("is not needed, since the column of times has dates; remove it");
      add_dates(days->texts, days->name);
    } else if (has_times_of_day) {
      warn_of_midnight();
    }
  }

  /// Without an `origin`, t = 0 is that of an earlier log; or else the earliest date, or the midnight before it.
  void count_from_origin(bool prefers_midnight) {
    const ConfigNode origin = entry_["origin"];
    const std::optional<double> first_date = times().first_date;
    if (!first_date) {
      if (origin) origin.fail("applies only to a column of dates, and none is read from this file; remove it");
      return;
    }
    double shift = std::ranges::min(times().values);
    if (origin) {
      const std::optional<double> zero = parse_iso_time(origin.text());
      if (!zero)
        origin.fail("expected a date such as '2024-01-31' or '2024-01-31 14:30', found " + quote(origin.text()));
      shift = *zero - *first_date;
    } else if (reader_.first_date) {
      if (*first_date + shift < *reader_.first_date)
        entry_.fail("this file starts before the date that another file takes for t = 0; give each an 'origin'");
      shift = *reader_.first_date - *first_date;
    } else if (prefers_midnight) {
      shift = midnight_before(*first_date + shift) - *first_date;
    }
    for (double& time : times().values) time -= shift;
    reader_.first_date = *first_date + shift;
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
      log.push_back({.time = in_decimal(table_.columns.front().values[row]),
                     .service = duration_in(services, row),
                     .patience = duration_in(patiences, row),
                     .priority = has_priority ? priorities->values[row] : 0,
                     .customer_class = class_in(names, row, classes)});
    }
    std::ranges::stable_sort(log, {}, &LoggedArrival::time);
    return log;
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
  void read_table() {
    std::vector<PointColumn> optional;
    for (PointColumn column :
         {PointColumn{.key = "date", .headers = {}, .is_text = true},
          PointColumn{.key = "class", .headers = {}, .is_text = true}, PointColumn{"priority", {}, dimensions::none},
          PointColumn{"service", {}, dimensions::time}, PointColumn{"patience", {}, dimensions::time}}) {
      const ConfigNode header = entry_[column.key];
      if (header.is(Json::Type::string) && header.json().text().empty()) continue;
      column.headers = {column.key};
      (header ? columns_ : optional).push_back(column);
    }
    const auto special = [&](std::size_t k, const std::string& cell) -> std::optional<double> {
      if (k > 0) return is_gap(cell) ? std::optional(not_a_number) : std::nullopt;
      const bool is_first = first_time_.empty();
      if (is_first) first_time_ = cell;
      if (is_first ? !RegionalDate::read(cell) : regional_times_.empty()) return std::nullopt;
      regional_times_.push_back(cell);
      return 0;
    };
    const TableOptions options{.required = columns_.size(), .special = special};
    columns_.insert(columns_.end(), optional.begin(), optional.end());
    const FieldSchema form = without_origin(entry_.form());
    table_ = read_data_columns(reader_, entry_.as(form), columns_, options);
    has_zone_ = read_iso_time(first_time_).value_or(IsoTime{}).has_zone;
  }

  DataColumn& times() { return table_.columns.front(); }

  /// Null if the file has no such column.
  const DataColumn* find(const std::string& key) const {
    const auto k = static_cast<std::size_t>(std::ranges::find(columns_, key, &PointColumn::key) - columns_.begin());
    return k < columns_.size() && !table_.columns[k].values.empty() ? &table_.columns[k] : nullptr;
  }

  [[noreturn]] void fail(std::size_t row, const std::string& message) const {
    const std::string path = path_relative_to(entry_["file"].location(), entry_["file"].text());
    throw InputError(Diagnostic{{std::make_shared<const std::string>(path), table_.lines[row]}, "", message});
  }

  /// The order is not guessed. It may stay unknown only where it changes no time: in a log of one day, taken alone.
  DateOrder date_order_of(const std::vector<std::string>& cells) const {
    if (const ConfigNode order = entry_["date_order"])
      return order.text() == "day_first" ? DateOrder::day_first : DateOrder::month_first;
    const std::optional<RegionalDate> first = RegionalDate::read(cells.front());
    std::optional<std::size_t> doubt;
    for (std::size_t row = 0; row < cells.size(); ++row) {
      const std::optional<RegionalDate> date = RegionalDate::read(cells[row]);
      if (!date) continue;
      if (const std::optional<DateOrder> order = date->evident_order()) return *order;
      const bool is_first_day =
          first && date->first == first->first && date->second == first->second && date->year == first->year;
      if (!doubt && (!is_first_day || entry_["origin"] || reader_.first_date)) doubt = row;
    }
    if (doubt)
      fail(*doubt, quote(cells[*doubt]) + R"( may have the day or the month first; beside 'file', add "date_order": )"
                                          R"("day_first" or "month_first")");
    return DateOrder::day_first;
  }

  /// Adds each row's date to its time, which then counts from the first row's date.
  void add_dates(const std::vector<std::string>& cells, const std::string& heading) {
    const DateOrder order = date_order_of(cells);
    IsoTime first;
    for (std::size_t row = 0; row < cells.size(); ++row) {
      const std::optional<RegionalDate> regional = RegionalDate::read(cells[row]);
      const std::optional<IsoTime> date = regional ? regional->in_order(order) : read_iso_time(cells[row]);
      if (!date)
        fail(row, fmt::format("the column {} has {} where a date{} should be", quote(heading), quote(cells[row]),
                              regional ? " in the same order of day and month as the others" : ""));
      if (row == 0) first = *date;
      times().values[row] += date->since(first);
    }
    times().first_date = first.since({});
    has_zone_ = first.has_zone;
  }

  /// Rows are sorted by time, so those after a midnight would come first.
  void warn_of_midnight() {
    const std::vector<double>& values = times().values;
    const auto jump = std::ranges::adjacent_find(values, [](double a, double b) { return a - b > 12 * 3600; });
    if (jump == values.end()) return;
    const int line = table_.lines[static_cast<std::size_t>(jump - values.begin()) + 1];
    reader_.warn("ambiguous_time", entry_["file"],
                 fmt::format("the time of day goes back by more than 12 h in line {}, and is taken as earlier on the "
                             "same day; if the log passes midnight, add a column of dates",
                             line));
  }

  double midnight_before(double date) const {
    constexpr double day = 86'400;
    if (has_zone_)
      entry_["origin"].fail(
          "is required, because the scenario uses the time of day, and the log's dates have a time zone; give the "
          "local midnight, as in '2024-01-31 00:00+01:00'");
    note_on_file(reader_, entry_["file"], "t = 0 is the midnight before its earliest date, to suit the times of day");
    return day * std::floor(date / day);
  }

  double duration_in(const DataColumn* column, std::size_t row) const {
    if (column == nullptr) return not_a_number;
    if (column->first_date)
      fail(row, "the column " + quote(column->name) + " holds dates, where a length of time should be");
    if (column->values[row] < 0) fail(row, "the column " + quote(column->name) + " must not be negative");
    return column->values[row];
  }

  ClassId class_in(const DataColumn* column, std::size_t row, std::vector<std::string>& classes) const {
    if (column == nullptr) return unclassified;
    const std::string name(trimmed(printable(column->texts[row])));
    if (name.empty()) return unclassified;
    const ClassId id = declare_class(name, classes);
    if (id >= max_logged_classes)
      fail(row, fmt::format("the column {} makes more than {} classes, which is the limit", quote(column->name),
                            max_logged_classes));
    return id;
  }

  BuildContext& reader_;
  ConfigNode entry_;
  std::vector<PointColumn> columns_{time_column()};  ///< first those that the file must have
  std::string first_time_;                           ///< as written
  std::vector<std::string> regional_times_;          ///< all the times as written, if the first is a `RegionalDate`
  bool has_zone_ = false;
  DataTable table_;
};

}  // namespace

std::vector<LoggedArrival> read_arrival_log(BuildContext& reader, const ConfigNode& entry, const ConfigNode& scenario,
                                            std::vector<std::string>& classes) {
  ArrivalLogReader log(reader, entry);
  log.count_from_origin(uses_time_of_day(scenario["model"].json()) ||
                        (scenario["time"].given() && uses_time_of_day(scenario["time"].json())));
  const ConfigNode to = entry["to"];
  if (to.is(Json::Type::string) && !scenario["model"]["stations"][to.text()].has("service"))
    log.require_services(to.text());
  return log.rows(classes);
}

}  // namespace simrun::models::queue
