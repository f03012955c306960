#include "models/event_reading.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "models/equation_reading.hpp"

namespace simrun::models {
namespace {

FieldSchema resets_field(std::string name, std::string help) {
  const FieldSchema values = field::map("", field::expression("", ""), "");
  return field::one_of(std::move(name), {values, field::list("", values, "")}, std::move(help));
}

std::vector<ConfigNode> one_or_many(const ConfigNode& entry) {
  if (!entry) return {};
  return entry.is(Json::Type::array) ? entry.items() : std::vector{entry};
}

std::vector<Reset> read_resets(BuildContext& reader, const ConfigNode& entry, const std::string& event,
                               GraphModelBuilder& model) {
  std::vector<Reset> resets;
  for (const ConfigNode& map : one_or_many(entry)) {
    Reset& reset = resets.emplace_back();
    model.scope.on_random = [&](RandomVariateKind kind) {
      add_site(reset.draws, kind, event + model.scope.reading.substr(model.scope.reading.find(']') + 1));
      return reader.graph().variable(mode_bank, reset.draws.size() - 1);
    };
    reader.diagnostics.attempt([&] {
      read_equations(reader, map, model, [&](const StateEquation& equation) {
        reset.values.push_back(equation.read(model, "the new value of "));
        reset.states.push_back(equation.state);
      });
    });
    model.scope.on_random = nullptr;
  }
  return resets;
}

void read_schedule(BuildContext& reader, const ConfigNode& entry, const TimeSpan& span, Event& event) {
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

void read_trigger(BuildContext& reader, const ConfigNode& entry, GraphModelBuilder& model, Event& event) {
  if (entry["when"]) event.guard = reader.condition(entry["when"], model.scope);
  if (entry["crosses"]) {
    const TypedExpr term = reader.expression(entry["crosses"], model.scope);
    if (term.is_condition)
      entry["crosses"].fail(
          "expected an expression that passes through 0, such as 'x - 1'; for a condition, use 'when'");
    event.trigger = Event::Trigger::crosses;
    event.guard = term.expr;
  }
  if (entry["at"]) {
    event.trigger = Event::Trigger::at;
    for (const ConfigNode& time : one_or_many(entry["at"])) event.times.push_back(reader.value(time).expr);
  }
  if (entry["every"]) {
    event.trigger = Event::Trigger::every;
    read_schedule(reader, entry, model.span, event);
  }
}

void read_name(const ConfigNode& entry, const std::vector<Event>& earlier, Event& event) {
  event.name = entry.text();
  check_user_name(event.name, entry);
  if (event.name == "zeno" || event.name == "stop_time")
    entry.fail(quote(event.name) + " is a stop reason of its own; choose another name");
  if (std::ranges::count(earlier, event.name, &Event::name) > 0)
    entry.fail("another event is already called " + quote(event.name));
}

}  // namespace

FieldSchema events_field() {
  const FieldSchema time = field::value("", dimensions::time, "");
  const FieldSchemas name{field::text("name", "For the results, the log and the stop reason.").required()};
  const FieldSchemas effects{
      resets_field(
          "set",
          "New values for states, which all read the state from before. A list of such maps is applied in order."),
      field::boolean("stop", "End the run here.").with_default(Json::boolean(false)),
  };
  const FieldSchema on_zeno =
      resets_field("on_zeno", "A 'set' for the limit, if the event's times pile up. Without one, the run ends there.");
  const auto form = [&](const FieldSchemas& trigger) {
    return field::object("", name + trigger + effects, "").marked_by(trigger.front().name);
  };
  const FieldSchemas forms{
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

void read_events(BuildContext& reader, const ConfigNode& list, GraphModelBuilder& model) {
  for (const ConfigNode& entry : list.items()) {
    Event event;
    reader.diagnostics.attempt([&] { read_name(entry["name"], model.system.events, event); });
    reader.diagnostics.attempt([&] { read_trigger(reader, entry, model, event); });
    reader.diagnostics.attempt([&] {
      event.stops = entry.has("stop");  // if the entry has an error, this keeps time.stop from being asked for as well
      event.stops = entry["stop"].boolean();
      event.resets = read_resets(reader, entry["set"], event.name, model);
      event.on_zeno = read_resets(reader, entry["on_zeno"], event.name, model);
    });
    model.system.events.push_back(std::move(event));
  }
}

}  // namespace simrun::models
