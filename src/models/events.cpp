#include "models/events.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "expr/math.hpp"
#include "models/common.hpp"

namespace simrun {
namespace {

Field resets_field(std::string name, std::string help) {
  const Field values = field::map("", field::expression("", ""), "");
  return field::one_of(std::move(name), {values, field::list("", values, "")}, std::move(help));
}

std::vector<Entry> one_or_many(const Entry& entry) {
  if (!entry) return {};
  return entry.is(Json::Type::array) ? entry.items() : std::vector{entry};
}

std::vector<Reset> read_resets(Reader& reader, const Entry& entry, const std::string& event, GraphModel& model) {
  std::vector<Reset> resets;
  for (const Entry& map : one_or_many(entry)) {
    Reset& reset = resets.emplace_back();
    model.scope.drawer = [&](Draw kind) {
      add_site(reset.draws, kind, event + model.scope.reading.substr(model.scope.reading.find(']') + 1));
      return reader.graph().variable(piece_bank, reset.draws.size() - 1);
    };
    reader.faults.attempt([&] {
      read_equations(reader, map, model, [&](const StateEquation& equation) {
        reset.values.push_back(equation.read(model, "the new value of "));
        reset.states.push_back(equation.state);
      });
    });
    model.scope.drawer = nullptr;
  }
  return resets;
}

void read_schedule(Reader& reader, const Entry& entry, const TimeSpan& span, Event& event) {
  const Expr period = reader.value(entry["every"]).expr;
  event.times = {period, reader.value(entry["offset"]).expr};
  event.most_firings = reader.number_or(entry["count"], infinity);
  Expr duration = literal(std::abs(span.stop - span.start), period);
  if (entry["until"]) {
    event.times.push_back(reader.value(entry["until"]).expr);
    duration = min(duration, span.direction() * (event.times.back() - span.start));
  }
  const bool has_end = entry["until"] || std::isfinite(span.stop);
  if ((has_end && event.most_firings > 1e10 && holds(1e10 * period < duration)) ||
      holds(period < 64 * epsilon * std::abs(span.start))) {
    entry["every"].fail(
        "is too short: the event would fire more than 1e10 times, or more often than times can be told apart");
  }
}

void read_trigger(Reader& reader, const Entry& entry, GraphModel& model, Event& event) {
  if (entry["when"]) event.guard = reader.condition(entry["when"], model.scope);
  if (entry["crosses"]) {
    const Term term = reader.expression(entry["crosses"], model.scope);
    if (term.is_condition)
      entry["crosses"].fail(
          "expected an expression that passes through 0, such as 'x - 1'; for a condition, use 'when'");
    event.trigger = Event::Trigger::crosses;
    event.guard = term.expr;
  }
  if (entry["at"]) {
    event.trigger = Event::Trigger::at;
    for (const Entry& time : one_or_many(entry["at"])) event.times.push_back(reader.value(time).expr);
  }
  if (entry["every"]) {
    event.trigger = Event::Trigger::every;
    read_schedule(reader, entry, model.span, event);
  }
}

void read_name(const Entry& entry, const std::vector<Event>& earlier, Event& event) {
  event.name = entry.text();
  check_user_name(event.name, entry);
  if (event.name == "zeno" || event.name == "stop_time")
    entry.fail(quote(event.name) + " is a stop reason of its own; choose another name");
  if (std::ranges::count(earlier, event.name, &Event::name) > 0)
    entry.fail("another event is already called " + quote(event.name));
}

}  // namespace

Field events_field() {
  const Field time = field::value("", dimensions::time, "");
  const Fields name{field::text("name", "For the results, the log and the stop reason.").required()};
  const Fields effects{
      resets_field(
          "set",
          "New values for states, which all read the state from before. A list of such maps is applied in order."),
      field::boolean("stop", "End the run here.").with_default(Json::boolean(false)),
  };
  const Field on_zeno =
      resets_field("on_zeno", "A 'set' for the limit, if the event's times pile up. Without one, the run ends there.");
  const auto form = [&](const Fields& trigger) {
    return field::object("", name + trigger + effects, "").marked_by(trigger.front().name);
  };
  const Fields forms{
      form({field::expression("when", "Fires as this condition turns from false to true.").required(), on_zeno}),
      form(
          {field::expression("crosses", "Fires as this expression passes through 0, either way.").required(), on_zeno}),
      form({field::one_of("at", {time, field::list("", time, "")}, "Fires at these times.").required()}),
      form({field::value("every", dimensions::time, "Fires with this period, from the start.").positive().required(),
            field::value("offset", dimensions::time, "How long after the start it first fires.")
                .between(0)
                .with_default(0.0),
            field::whole("count", "The most times that it fires.").between(0),
            field::value("until", dimensions::time, "The last time at which it may fire.")}),
  };
  return field::list("events", field::one_of("", forms, ""), "Sudden changes. Those at one instant run in this order.");
}

void read_events(Reader& reader, const Entry& list, GraphModel& model) {
  for (const Entry& entry : list.items()) {
    Event event;
    reader.faults.attempt([&] { read_name(entry["name"], model.system.events, event); });
    reader.faults.attempt([&] { read_trigger(reader, entry, model, event); });
    reader.faults.attempt([&] {
      event.stops = entry.has("stop");  // if the entry has a fault, this keeps time.stop from being asked for as well
      event.stops = entry["stop"].boolean();
      event.resets = read_resets(reader, entry["set"], event.name, model);
      event.on_zeno = read_resets(reader, entry["on_zeno"], event.name, model);
    });
    model.system.events.push_back(std::move(event));
  }
}

}  // namespace simrun
