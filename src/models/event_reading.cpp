#include "models/event_reading.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "models/equation_reading.hpp"
#include "models/events/event_table.hpp"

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

using NameHook = std::function<std::optional<TypedExpr>(const std::string&)>;

/// Gives a scope more names for as long as it lives.
class LocalNames {
 public:
  LocalNames(Scope& scope, NameHook names) : scope_(scope), outer_(std::exchange(scope.on_name, std::move(names))) {}
  LocalNames(const LocalNames&) = delete;
  LocalNames& operator=(const LocalNames&) = delete;
  ~LocalNames() { scope_.on_name = std::move(outer_); }

 private:
  Scope& scope_;
  NameHook outer_;
};

/// Reads one entry of `events`: an event, or each of a range in turn.
class EventEntryReader {
 public:
  EventEntryReader(BuildContext& reader, ConfigNode entry, const ArrayKey& key, GraphModelBuilder& model)
      : reader_(reader), entry_(std::move(entry)), key_(key), model_(model) {}

  void read(Subscripts subscripts, Event& event) {
    subscripts_ = subscripts;
    const LocalNames in_expressions(model_.scope, [this](const std::string& name) {
      const std::optional<TypedExpr> index = index_called(name);
      return index || !table_ ? index : table_->cell(name);
    });
    event.stops = entry_.has("stop");  // if the entry has an error, this keeps time.stop from being asked for as well
    // Without its table, each cell that the actions name would be an error too.
    if (!reader_.diagnostics.attempt([&] { read_trigger(event); }) && entry_["at"].has("file")) return;
    reader_.diagnostics.attempt([&] { read_options(event); });
    reader_.diagnostics.attempt([&] {
      event.resets = read_resets(entry_["set"], event);
      event.on_zeno = read_resets(entry_["on_zeno"], event);
    });
  }

 private:
  std::optional<TypedExpr> index_called(const std::string& name) const {
    for (const IndexValue& index : key_.indices_at(subscripts_)) {
      if (index.name == name) return TypedExpr{reader_.graph().constant(index.value)};
    }
    return std::nullopt;
  }

  /// For keys, which see the parameters alone. So do the bodies of functions, from which the index must be kept.
  LocalNames index_among_parameters() const {
    return {reader_.parameters, [this](const std::string& name) { return index_called(name); }};
  }

  Expr fixed_expression(const ConfigNode& entry, const TypedExpr& like) const {
    Scope scope(&reader_.parameters);
    scope.on_name = [this](const std::string& name) { return index_called(name); };
    return reader_.expression_like(entry, scope, like, "this").expr;
  }

  bool is_indexed(const ConfigNode& entry) const {
    return std::ranges::any_of(names_in(entry),
                               [&](const std::string& name) { return index_called(name).has_value(); });
  }

  /// A time that all the events of a range share is read once, so that a study moves it for all.
  Expr time_value(const ConfigNode& entry) {
    if (!is_indexed(entry)) {
      Expr& shared = shared_values_[entry.path()];
      return shared ? shared : shared = reader_.value(entry).expr;
    }
    const Expr time = fixed_expression(entry, model_.time().term);
    const FieldSchema& field = entry.form();
    if (!holds(both(field.excludes_min ? field.min < time : field.min <= time, abs(time) < infinity))) {
      entry.fail("for " + element_name(key_.name, subscripts_) + ", this is " + rounded_text(time.declared_value()) +
                 ", but must be " + (field.range_text().empty() ? "finite" : field.range_text()));
    }
    return time;
  }

  double count_value(const ConfigNode& entry) {
    if (!entry || !is_indexed(entry)) return reader_.number_or(entry, infinity);
    const double count = fixed_expression(entry, {reader_.graph().constant(1), dimensions::none}).specialize();
    check_event_count(entry, element_name(key_.name, subscripts_), count);
    return count;
  }

  void read_schedule(Event& event) {
    const TimeSpan& span = model_.span;
    const Expr period = time_value(entry_["every"]);
    event.times = {period, time_value(entry_["offset"])};
    event.max_firings = count_value(entry_["count"]);
    Expr duration = literal(std::abs(span.stop - span.start), period);
    if (entry_["until"]) {
      event.times.push_back(time_value(entry_["until"]));
      duration = min(duration, span.direction() * (event.times.back() - span.start));
    }
    const bool has_end = entry_["until"] || std::isfinite(span.stop);
    if ((has_end && event.max_firings > 1e10 && holds(1e10 * period < duration)) ||
        holds(period < 64 * epsilon * std::abs(span.start))) {
      entry_["every"].fail(
          "is too short: the event would fire more than 1e10 times, or more often than times can be told apart");
    }
  }

  /// The names in the expressions that can read a row, but for those that the user has declared.
  std::vector<std::string> undeclared_names() const {
    std::vector<ConfigNode> expressions{entry_["after"], entry_["priority"]};
    for (const ConfigNode& map : one_or_many(entry_["set"]))
      std::ranges::move(map.items(), std::back_inserter(expressions));
    std::vector<std::string> names;
    for (const ConfigNode& expression : expressions) std::ranges::move(names_in(expression), std::back_inserter(names));
    std::erase_if(names, [&](const std::string& name) { return model_.scope.has(name); });
    return names;
  }

  void read_rows(const ConfigNode& at, Event& event) {
    if (!table_)
      table_.emplace(reader_, at, undeclared_names(), [&](const ConfigNode& entry) { return is_indexed(entry); });
    event.has_rows = true;
    event.times = table_->select([&](const ConfigNode& entry) { return fixed_expression(entry, {}).specialize(); });
  }

  /// `entry` may name a list, or a row of a matrix, and then stands for all its elements.
  void read_times(const ConfigNode& entry, Event& event) {
    const std::string text = entry.is(Json::Type::string) ? std::string(trimmed(entry.json().text())) : "";
    const std::string name = array_name_in(text);
    Scope& parameters = reader_.parameters;
    const std::size_t rank = parameters.owns(name) ? parameters.rank_of(name) : 0;
    const bool is_whole = rank == 1 && name == text;
    const bool is_row = rank == 2 && text.ends_with(']') && std::ranges::count(text, '[') == 1;
    if (!is_whole && !is_row) return event.times.push_back(time_value(entry));
    const LocalNames in_key = index_among_parameters();
    const ArrayKey rows(reader_, entry, text);
    for (const Subscripts subscripts : parameters.elements_of(name)) {
      if (is_row && std::ranges::count(rows.elements, Subscripts{}.then(subscripts.at[0])) == 0) continue;
      std::vector<TypedExpr> indices(rank);
      for (std::size_t k = 0; k < rank; ++k) indices[k].expr = reader_.graph().constant(subscripts.at[k]);
      const TypedExpr time = parameters.element(name, indices);
      reader_.check_like(entry, time, model_.time().term, "each time");
      event.times.push_back(time.expr);
    }
    if (event.times.empty()) entry.fail("there is no " + quote(text));
  }

  void read_trigger(Event& event) {
    if (entry_["when"]) event.guard = reader_.condition(entry_["when"], model_.scope);
    if (entry_["crosses"]) {
      const TypedExpr term = reader_.expression(entry_["crosses"], model_.scope);
      if (term.is_condition)
        entry_["crosses"].fail(
            "expected an expression that passes through 0, such as 'x - 1'; for a condition, use 'when'");
      event.trigger = Event::Trigger::crosses;
      event.guard = term.expr;
    }
    if (const ConfigNode at = entry_["at"]) {
      event.trigger = Event::Trigger::at;
      if (at.is(Json::Type::object)) return read_rows(at, event);
      for (const ConfigNode& time : one_or_many(at)) read_times(time, event);
    }
    if (entry_["every"]) {
      event.trigger = Event::Trigger::every;
      read_schedule(event);
    }
  }

  Expr read_delay(const ConfigNode& entry) {
    const auto varies = [&](const std::string& name) {
      return !index_called(name) && (model_.scope.owns(name) || (table_ && table_->cell(name)));
    };
    if (std::ranges::none_of(names_in(entry), varies)) return time_value(entry);
    return reader_.expression_like(entry, model_.scope, model_.time().term, "a delay").expr;
  }

  void read_options(Event& event) {
    event.stops = entry_["stop"].boolean();
    event.holds_values = entry_["values_from"].text() == "trigger";
    if (entry_["persistent"]) event.is_persistent = entry_["persistent"].boolean();
    if (entry_["at_start"]) event.fires_at_start = entry_["at_start"].boolean();
    if (entry_["priority"]) event.priority = reader_.expression(entry_["priority"], model_.scope).expr;
    if (entry_["after"]) event.after = read_delay(entry_["after"]);
    if (entry_["after"] && entry_["on_zeno"])
      entry_["on_zeno"].fail("does not go with 'after', since actions that wait do not pile up; remove one of them");
  }

  std::vector<Reset> read_resets(const ConfigNode& entry, const Event& event) {
    std::vector<Reset> resets;
    Scope& scope = model_.scope;
    for (const ConfigNode& map : one_or_many(entry)) {
      Reset& reset = resets.emplace_back();
      scope.on_random = [&](RandomVariateKind kind) {
        add_site(reset.draws, kind, event.name + scope.reading.substr(scope.reading.find(']') + 1));
        return reader_.graph().variable(mode_buffer, reset.draws.size() - (event.has_rows ? 0 : 1));
      };
      reader_.diagnostics.attempt([&] {
        const LocalNames in_keys = index_among_parameters();
        read_equations(reader_, map, model_, [&](const StateEquation& equation) {
          const LocalNames in_functions(reader_.parameters, nullptr);
          reset.values.push_back(equation.read(model_, "the new value of "));
          reset.states.push_back(equation.state);
        });
      });
      scope.on_random = nullptr;
    }
    return resets;
  }

  BuildContext& reader_;
  ConfigNode entry_;
  const ArrayKey& key_;
  GraphModelBuilder& model_;
  Subscripts subscripts_;
  std::optional<EventTable> table_;
  std::map<std::string, Expr> shared_values_;  ///< by path
};

/// `taken` has the name of each event so far, and "NAME[]" for each range.
void claim_event_names(const ConfigNode& entry, const ArrayKey& key, std::set<std::string>& taken) {
  check_user_name(key.name, entry);
  if (key.name == "zeno" || key.name == "stop_time")
    entry.fail(quote(key.name) + " is a stop reason of its own; choose another name");
  if (taken.contains(key.rank > 0 ? key.name : key.name + "[]"))
    entry.fail("another event is already called " + quote(key.name));
  if (key.elements.empty()) entry.fail("the range is empty; a range is written first..last, with both ends included");
  if (key.rank > 0) taken.insert(key.name + "[]");
  for (const Subscripts subscripts : key.elements) {
    const std::string name = element_name(key.name, subscripts);
    if (!taken.insert(name).second) entry.fail("another event is already called " + quote(name));
  }
}

FieldSchemas event_forms(bool pile_ups) {
  const FieldSchema time = field::value("", dimensions::time, "");
  const FieldSchemas name{
      field::text("name", "For the results, the log and the stop reason. spike[j=0..9] declares a range.").required()};
  const FieldSchemas effects{
      resets_field(
          "set",
          "New values for states, which all read the state from before. A list of such maps is applied in order."),
      field::boolean("stop", "End the run here.").with_default(Json::boolean(false)),
      field::value("after", dimensions::time, "How long the action waits. It can read the states at the trigger.")
          .between(0),
      field::choice("values_from", {"action", "trigger"}, "When the 'set' is evaluated.").with_default("action"),
      field::expression("priority", "Of events that are due together, the highest goes first."),
  };
  FieldSchemas on_zeno;
  if (pile_ups) {
    on_zeno.push_back(resets_field(
        "on_zeno", "A 'set' for the limit, if the event's times pile up. Without one, the run ends there."));
  }
  const auto form = [&](const FieldSchemas& trigger) {
    return field::object("", name + trigger + effects, "").marked_by(trigger.front().name);
  };
  const FieldSchemas when{
      field::expression("when", "Fires as this condition turns from false to true.").required(),
      field::boolean("at_start", "It also fires if the condition is true at the start.")
          .with_default(Json::boolean(false)),
      field::boolean("persistent", "If false, the action is cancelled when the condition turns false before it.")
          .with_default(Json::boolean(true))};
  const FieldSchemas crosses{
      field::expression("crosses", "Fires as this expression passes through 0, either way.").required()};
  return {
      form(when + on_zeno),
      form(crosses + on_zeno),
      form({field::one_of("at", {time, field::list("", time, ""), event_table_field()},
                          "Fires at these times: one, a list, a list parameter, or the rows of a file.")
                .required()}),
      form({field::value("every", dimensions::time, "Fires with this period, from the start.").positive().required(),
            field::value("offset", dimensions::time, "How long after the start it first fires.")
                .between(0)
                .with_default(0.0),
            field::whole("count", "The most times that it fires.").between(0),
            field::value("until", dimensions::time, "The last time at which it may fire.")}),
  };
}

}  // namespace

FieldSchema events_field(bool pile_ups) {
  return field::list("events",
                     field::one_of(
                         "", [pile_ups] { return event_forms(pile_ups); }, ""),
                     "Sudden changes. Those at one instant run in this order.");
}

void read_events(BuildContext& reader, const ConfigNode& list, GraphModelBuilder& model) {
  std::set<std::string> taken;
  for (const ConfigNode& entry : list.items()) {
    ArrayKey key(reader, entry, "");
    reader.diagnostics.attempt([&] {
      key = ArrayKey(reader, entry["name"], entry["name"].text());
      claim_event_names(entry["name"], key, taken);
    });
    EventEntryReader events(reader, entry, key, model);
    for (const Subscripts subscripts : key.elements) {
      Event event{element_name(key.name, subscripts)};
      // A range does not repeat an error for each of its events.
      if (subscripts == key.elements.front() || reader.diagnostics.empty())
        reader.diagnostics.attempt([&] { events.read(subscripts, event); });
      model.system.events.push_back(std::move(event));
    }
  }
}

void check_event_count(const ConfigNode& entry, const std::string& event, double count) {
  if (!(count >= 0 && count < infinity && count == std::floor(count)))
    entry.fail("for " + event + ", this is " + rounded_text(count, 13) + ", but must be a whole number, 0 or more");
}

}  // namespace simrun::models
