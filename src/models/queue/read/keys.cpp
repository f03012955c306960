#include "models/queue/read/reading.hpp"
#include "scenario/schema/distributions.hpp"

namespace simrun::models::queue {
namespace {

FieldSchema renamed(FieldSchema field, std::string name, std::string help) {
  field.name = std::move(name);
  field.help = std::move(help);
  return field;
}

/// A time, a distribution, or one of those for each class.
FieldSchema class_duration_field(const FieldSchema& duration) {
  FieldSchemas forms(duration.children.begin(), duration.children.end());
  forms.push_back(
      field::object("", {field::map("by_class", duration, "Class to its own time or distribution.").required()}, "")
          .marked_by("by_class"));
  FieldSchema declaration = duration;
  declaration.children = FieldList(std::move(forms));
  return declaration;
}

FieldSchemas roster_forms(const PointColumn& column, double min) {
  const FieldSchemas held{
      field::choice("interpolate", {"hold"}, "The number holds until the next point.").with_default("hold"),
      repeat_field()};
  return FieldSchemas{field::whole("", "").between(min)} + points_forms(time_column(), column, held);
}

FieldSchema station_list(std::string name, std::string help) {
  return field::list(std::move(name), field::text("", ""), std::move(help)).between(1);
}

/// A station may be called `shortest` or `by_class`, so those keys are told apart by the types of their values.
FieldSchema routes_field() {
  const FieldSchemas route{field::value("", dimensions::none, "").between(0, 1), station_list("", "")};
  const FieldSchema by_class = field::map("", field::map("", field::one_of("", route, ""), ""), "");
  return field::map("routes", field::one_of("", route + FieldSchemas{by_class}, ""),
                    "Station to the probability of going there next. The rest leave, or join the 'shortest' of a list "
                    "of stations. May be 'by_class'.");
}

FieldSchema station_field(const FieldSchema& duration) {
  const FieldSchema class_duration = class_duration_field(duration);
  const FieldSchemas failures{renamed(duration, "up", "From a repair to the next failure, busy or not.").required(),
                              renamed(duration, "repair", "How long a repair takes.").required()};
  const FieldSchemas batch{
      field::whole("size", "How many are served together.").between(1).required(),
      field::value("max_wait", dimensions::time, "Fewer are served once the oldest has waited this long.").between(0)};
  return field::object(
      "",
      {
          renamed(class_duration, "service",
                  "How long serving one customer takes. May be 'by_class'. Required, unless a log gives it."),
          field::one_of("servers", roster_forms(servers_column(), 1),
                        "How many: a number, or a signal. One whose shift ends finishes the customer in hand.")
              .with_default(1),
          field::whole("capacity", "The most customers present, counting those in service.").between(0),
          field::choice("when_full", {"leave", "wait"},
                        "A customer who is routed here and finds no room is lost, or stays on the last server.")
              .with_default("leave"),
          field::choice("discipline", {"fifo", "lifo", "priority"},
                        "Who is served next; by default fifo, or priority at a station with 'needs'."),
          field::choice("preempt", {"resume", "restart"},
                        "Lets a more urgent customer interrupt a service, which later goes on or starts again."),
          renamed(class_duration, "patience",
                  "How long a customer waits before giving up and leaving. May be 'by_class'."),
          field::value("wait_target", dimensions::time, "The longest wait that counts towards the service level.")
              .between(0),
          field::map("needs", field::whole("", "").between(0), "Resource to the amount that a service holds."),
          field::object("failures", failures, "Each server breaks down by itself. A service resumes after the repair."),
          field::object("batch", batch, "A server takes several customers at once."),
          routes_field(),
      },
      "");
}

FieldSchemas log_fields() {
  return {
      field::file("file", "A log with a row for each customer, such as a CSV file.").required(),
      column_field("time", "With 'file', the column of times or dates; by default t or time."),
      column_field("date", "With 'file', the column of days, beside times of day; by default date."),
      field::choice("date_order", {"day_first", "month_first"}, "With 'file', how to read a date such as 03/04/2024."),
      column_field("class", "With 'file', the column of classes; by default class."),
      column_field("priority", "With 'file', the column of priorities; by default priority."),
      column_field("service", "With 'file', the column of service times at the first station; by default service."),
      column_field("patience", "With 'file', the column of patience at the first station; by default patience."),
      units_field(),
      where_field(),
      field::text("origin", "With 'file', the date and time that is t = 0.")};
}

FieldSchema source_field(const FieldSchema& duration) {
  const FieldSchema shortest = field::object(
      "", {station_list("shortest", "Stations, of which the one with the fewest present is joined.").required()}, "");
  const FieldSchemas to{field::one_of("to", {field::text("", ""), shortest}, "The station.").required()};
  const FieldSchemas until{field::value("until", dimensions::time, "The last time at which any arrive.")};
  const FieldSchemas alike{
      field::text("class", "A name, for results of its own and for 'by_class'."),
      field::value("priority", dimensions::none, "Lower goes first, under the priority discipline and for resources.")
          .with_default(0.0),
      distribution_field("batch", dimensions::none, "How many arrive together. A draw is rounded.").with_default(1),
  };
  const FieldSchemas joined{
      field::choice("interpolate", {"linear", "hold", "cubic", "monotone"}, "How the points are joined.").required(),
      repeat_field()};
  const FieldSchemas rates = FieldSchemas{field::value("", dimensions::frequency, "").between(0)} +
                             points_forms(time_column(), rate_column(), joined);
  const FieldSchemas rate{field::one_of("rate", rates, "Of a Poisson process: a value, or a signal.").required()};
  const FieldSchemas interval{
      renamed(duration, "interval", "The time between arrivals. The first comes after one.").required()};
  return field::one_of("",
                       {field::object("", to + rate + alike + until, "").marked_by("rate"),
                        field::object("", to + interval + alike + until, "").marked_by("interval"),
                        field::object("", to + log_fields() + until, "").marked_by("file")},
                       "");
}

}  // namespace

FieldSchemas network_fields() {
  const FieldSchemas window{field::value("from", dimensions::time, "Its start.").required(),
                            field::value("to", dimensions::time, "Its end.").required()};
  const FieldSchema duration = distribution_field("", dimensions::time, "");
  FieldSchemas keys;
  keys.push_back(field::list("arrivals", source_field(duration), "The streams of customers.")
                     .between(1)
                     .required()
                     .with_sample(R"([{"to": "desk", "rate": "40 per hour"}])"));
  keys.push_back(
      field::map("stations", station_field(duration), "Each station, by name.")
          .required()
          .with_sample(
              R"({"desk": {"servers": 3, "service": {"exponential": {"mean": "3 min"}}, "wait_target": "5 min"}})"));
  keys.push_back(field::map("resources", field::one_of("", roster_forms(count_column(), 0), ""),
                            "What stations share, such as nurses: name to a number, or a signal."));
  keys.push_back(field::value("warmup", dimensions::time, R"(How long to run before measuring, or "auto".)")
                     .between(0)
                     .with_default(0.0));
  keys.push_back(
      field::map("windows", field::object("", window, ""), "Named stretches of time, each with results of its own."));
  return keys;
}

}  // namespace simrun::models::queue
