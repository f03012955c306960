#include "models/loops/events/event_ranges.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "models/event_reading.hpp"

namespace simrun::models::loops {
namespace {

std::vector<ConfigNode> listed_entries(const ConfigNode& entry) {
  if (!entry) return {};
  return entry.is(Json::Type::array) ? entry.items() : std::vector{entry};
}

void check_options(const ConfigNode& entry) {
  const auto refuse = [](const std::string& what) {
    throw Unsupported(what + " beside ranges of events, switches or 'nonnegative'");
  };
  if (entry["values_from"].text() == "trigger" && listed_entries(entry["set"]).size() > 1)
    refuse("values from the trigger for a list of maps");
  if (entry["at"].is(Json::Type::object)) refuse("times from a file");
}

}  // namespace

std::set<const NamedArray*> EventRanges::read(const ConfigNode& list, const WantedColumns& wanted) {
  for (const ConfigNode& entry : list.items()) {
    check_options(entry);
    const RangeKey key(reader_, entry["name"], entry["name"].text());
    claim_name(entry["name"], key);
    Range range{{array_name_in(entry["name"].text()), key.box.lowest(key.rank), key.box.counts, system_.event_count()},
                {}};
    if (entry["crosses"]) range.shared.trigger = Event::Trigger::crosses;
    if (entry["when"] || entry["crosses"]) {
      read_condition(key.with_entry(entry[entry["when"] ? "when" : "crosses"]), range);
    } else {
      read_schedule(entry, key, range);
    }
    read_options(entry, key, range);
    range.resets = read_resets(entry["set"], key);
    range.on_zeno = read_resets(entry["on_zeno"], key);
    system_.events.push_back(std::move(range));
    keys_.push_back(key);
  }
  add_results(wanted);
  return targets_;
}

void EventRanges::claim_name(const ConfigNode& entry, const RangeKey& key) {
  const std::string name = array_name_in(entry.text());
  check_user_name(name, entry);
  if (name == "zeno" || name == "stop_time")
    entry.fail(quote(name) + " is a stop reason of its own; choose another name");
  if (key.box.empty()) entry.fail("the range is empty; a range is written first..last, with both ends included");
  if (static_cast<double>(system_.event_count()) + key.box.size() > limits::loop_elements)
    throw Unsupported("so many events");
  for (std::size_t r = 0; r < keys_.size(); ++r) {
    if (system_.events[r].members.name != name) continue;
    if (keys_[r].rank != key.rank) throw Unsupported("events of one name with different numbers of indices");
    if (const IndexBox common = intersection(keys_[r].box, key.box); !common.empty())
      entry.fail("another event is already called " + quote(element_name(name, common.lowest(key.rank))));
  }
}

std::vector<Loop> EventRanges::plan(const RangeKey& key, Expr body, std::size_t start) {
  planner_.add({.rank = key.rank, .box = key.box, .start = static_cast<std::int64_t>(start)}, key.box, body, key.entry);
  return planner_.take_event_loops();
}

/// A time that all the events of a range share is a value, so that it can have a unit and a study can move it.
Expr EventRanges::read_time(const RangeKey& key) {
  const auto varies = [&](const std::string& name) { return model_.scope.owns(name); };
  if (!key.reads_index() && std::ranges::none_of(names_in(key.entry), varies)) return reader_.value(key.entry).expr;
  const TypedExpr time = bodies_.read(key, key.box);
  reader_.check_like(key.entry, time, model_.time().term, "this");
  return time.expr;
}

void EventRanges::read_condition(const RangeKey& key, Range& range) {
  const TypedExpr term = bodies_.read(key, key.box);
  const bool is_when = range.shared.trigger == Event::Trigger::when;
  if (term.is_condition != is_when) {
    key.entry.fail(is_when
                       ? "expected a condition, such as 'x > 0'"
                       : "expected an expression that passes through 0, such as 'x - 1'; for a condition, use 'when'");
  }
  const Expr signal = is_when ? term.expr : sign(term.expr);
  std::ranges::move(plan(key, signal, range.members.start), std::back_inserter(system_.conditions));
}

/// A time, or all those of a list parameter.
Exprs EventRanges::shared_times(const ConfigNode& entry) {
  const std::string name = entry.is(Json::Type::string) ? std::string(trimmed(entry.json().text())) : "";
  Scope& parameters = reader_.parameters;
  if (parameters.owns(array_name_in(name)) && parameters.rank_of(array_name_in(name)) == 2 && name.ends_with(']') &&
      std::ranges::count(name, '[') == 1)
    throw Unsupported("a row of a matrix beside other times");
  if (!parameters.owns(name) || parameters.rank_of(name) != 1) return {reader_.value(entry).expr};
  Exprs times;
  for (const Subscripts subscripts : parameters.elements_of(name)) {
    const TypedExpr time = parameters.element(name, std::array{TypedExpr{reader_.graph().constant(subscripts.at[0])}});
    reader_.check_like(entry, time, model_.time().term, "each time");
    times.push_back(time.expr);
  }
  return times;
}

/// False unless the entry names a row of a matrix. The row is one more axis of the events' key.
bool EventRanges::read_row_of_times(const RangeKey& members, Range& range) {
  const ConfigNode& entry = members.entry;
  const std::string text = entry.is(Json::Type::string) ? std::string(trimmed(entry.json().text())) : "";
  const std::string name = array_name_in(text);
  if (!reader_.parameters.owns(name) || reader_.parameters.rank_of(name) != 2 || !text.ends_with(']') ||
      std::ranges::count(text, '[') != 1 || text.find("..") != std::string::npos)
    return false;
  const IndexBox matrix = box_of(name, reader_.parameters.elements_of(name));
  const std::string row = fmt::format("{}[{}..{}]", text, matrix.first[1], matrix.last(1));
  try {
    const ParsedKey parsed = parse_key(row);
    RangeKey key = members;
    key.add_axis(reader_, parsed.subscripts.back(), row);
    const TypedExpr time = bodies_.read_target(key, parsed);
    reader_.check_like(entry, time, model_.time().term, "each time");
    range.times = plan(key, time.expr);
    range.time_count = static_cast<std::size_t>(matrix.counts[1]);
    return true;
  } catch (const TextError& error) {
    fail_in_text(entry, text, error);
  }
}

void EventRanges::read_count(const RangeKey& key, Range& range) {
  if (!key.reads_index()) {
    range.shared.max_firings = reader_.number(key.entry);
    return;
  }
  const TypedExpr term = bodies_.read(key, key.box, true);
  reader_.check_like(key.entry, term, {reader_.graph().constant(1), dimensions::none}, "this");
  IndexEvaluator count_at(bodies_, term.expr);
  for_each_index(key.box, [&](const AxisNumbers& indices) {
    const std::string name = range.members.name_of(range.members.start + range.max_firings.size());
    check_event_count(key.entry, name, range.max_firings.emplace_back(count_at(indices)));
  });
}

void EventRanges::read_schedule(const ConfigNode& entry, const RangeKey& key, Range& range) {
  Event& event = range.shared;
  event.trigger = entry["at"] ? Event::Trigger::at : Event::Trigger::every;
  std::vector<ConfigNode> times = listed_entries(entry["at"]);
  if (times.size() == 1 && read_row_of_times(key.with_entry(times.front()), range)) return;
  for (const char* name : {"every", "offset", "until"}) {
    if (entry["every"] && entry[name]) times.push_back(entry[name]);
  }
  if (entry["every"] && entry["count"]) read_count(key.with_entry(entry["count"]), range);
  Exprs values;
  for (const ConfigNode& time : times) {
    if (!key.with_entry(time).reads_index()) {
      std::ranges::copy(entry["at"] ? shared_times(time) : Exprs{reader_.value(time).expr}, std::back_inserter(values));
      continue;
    }
    const TypedExpr term = bodies_.read(key.with_entry(time), key.box, true);
    reader_.check_like(time, term, model_.time().term, "this");
    values.push_back(term.expr);
  }
  if (!range.max_firings.empty() ||
      std::ranges::any_of(times, [&](const ConfigNode& time) { return key.with_entry(time).reads_index(); })) {
    range.time_count = values.size();
    NamedArray all{.rank = key.rank + 1, .box = key.box};
    all.box.counts[key.rank] = std::ssize(values);
    for (IndexBox box = key.box; const Expr value : values) {
      planner_.add(all, box, value, entry);
      ++box.first[key.rank];
    }
    range.times = planner_.take_event_loops();
    return;
  }
  event.times = values;
  const TimeSpan& span = model_.span;
  const double extent = std::max(std::isinf(span.stop) ? 0 : span.stop - span.start, std::abs(span.start));
  if (entry["every"] && holds(1e10 * event.times[Event::period] < extent)) throw Unsupported("so short a period");
}

void EventRanges::read_options(const ConfigNode& entry, const RangeKey& key, Range& range) {
  Event& event = range.shared;
  event.stops = entry["stop"].boolean();
  event.holds_values = entry["values_from"].text() == "trigger";
  if (entry["persistent"]) event.is_persistent = entry["persistent"].boolean();
  if (entry["at_start"]) event.fires_at_start = entry["at_start"].boolean();
  if (entry["priority"]) range.priorities = plan(key, bodies_.read(key.with_entry(entry["priority"]), key.box).expr);
  if (entry["after"]) range.delays = plan(key, read_time(key.with_entry(entry["after"])));
  if (entry["after"] && entry["on_zeno"])
    entry["on_zeno"].fail("does not go with 'after', since actions that wait do not pile up; remove one of them");
}

LoopSystem::EventRange::Resets EventRanges::read_resets(const ConfigNode& entry, const RangeKey& key) {
  Range::Resets resets;
  for (const ConfigNode& map : listed_entries(entry)) {
    std::vector<Range::Assignments>& reset = resets.emplace_back();
    for (const ConfigNode& item : map.items()) {
      if (auto assignments = read_assignments(key.with_entry(item))) reset.push_back(std::move(*assignments));
    }
  }
  return resets;
}

/// Nothing for a key whose range is empty.
std::optional<LoopSystem::EventRange::Assignments> EventRanges::read_assignments(const RangeKey& members) {
  const ConfigNode& entry = members.entry;
  const std::string name = array_name_in(entry.key());
  const NamedArray* const array = bodies_.find(name);
  if (array == nullptr || array->kind != NamedArray::Kind::state) entry.fail(quote(name) + " is not a state");
  RangeKey key = members;
  TypedExpr target;
  try {
    const ParsedKey parsed = name == entry.key() ? ParsedKey{name, {}} : parse_key(entry.key());
    for (const ParsedKey::Subscript& subscript : parsed.subscripts) {
      if (subscript.last) key.add_axis(reader_, subscript, entry.key());
    }
    if (key.box.empty()) return std::nullopt;
    target = bodies_.read_target(key, parsed);
  } catch (const TextError& error) {
    fail_in_text(entry, entry.key(), error);
  }
  if (key.box.size() > 1e9) throw Unsupported("a 'set' of more than 1e9 values in all");
  targets_.insert(array);

  const std::string path = path_before_key(entry);
  Range::Assignments assignments{.loops = {},
                                 .width = static_cast<std::size_t>(key.box.size() / members.box.size()),
                                 .path = path.substr(path.find(']') + 1)};
  bodies_.on_random = [&](RandomVariateKind kind) {
    return bodies_.element(derived_.single_draw(assignments.draws, kind), {});
  };
  const TypedExpr value = bodies_.read(key, key.box);
  bodies_.on_random = nullptr;
  reader_.check_like(entry, value, target, "the new value of " + name);
  planner_.add({.rank = key.rank, .box = key.box}, key.box, value.expr, entry);
  assignments.loops = plan(key, target.expr, static_cast<std::size_t>(key.box.size()));
  return assignments;
}

void EventRanges::add_results(const WantedColumns& wanted) {
  std::vector<EventResults> totals;
  for (std::size_t r = 0; r < keys_.size(); ++r) {
    const LoopSystem::Array& members = system_.events[r].members;
    for (const Subscripts subscripts : wanted.of_events(keys_[r], members.name))
      results_.push_back({element_name(members.name, subscripts),
                          {{members.start + static_cast<std::size_t>(keys_[r].box.offset_of(subscripts)), 1}}});
    if (keys_[r].rank == 0) continue;
    auto total = std::ranges::find(totals, members.name, &EventResults::name);
    if (total == totals.end()) total = totals.insert(total, {members.name, {}});
    total->events.emplace_back(members.start, members.size());
  }
  results_.insert(results_.end(), totals.begin(), totals.end());
  for (const EventResults& result : results_) {
    for (const char* suffix : {".count", ".first", ".last"}) model_.add_result(result.name + suffix, dimensions::none);
  }
}

void EventRanges::describe_output(GraphModel& model) const {
  if (keys_.empty()) return;
  OutputSchema& schema = model.schema;
  for (std::size_t k = 0; k < 3 * results_.size(); ++k)
    schema.results[schema.columns.size() + k].term =
        k % 3 == 0 ? TypedExpr{.dimension = dimensions::none} : model_.time().term;
  for (const Range& range : system_.events) {
    for (std::size_t k = 0; k < range.members.size(); ++k)
      schema.event_log[1].labels.push_back(range.members.name_of(range.members.start + k));
  }
  std::vector<std::string>& labels = schema.event_log[1].labels;
  if (std::ranges::any_of(system_.events, [](const Range& range) { return !range.on_zeno.empty(); })) {
    for (std::size_t e = 0; e < system_.event_count(); ++e) labels.push_back(labels[e] + ".on_zeno");
  }
  if (!model.logs_changes) return;
  std::vector<std::string>& states = schema.event_log[2].labels;
  states.resize(system_.size);
  for (std::size_t i = 0; i < states.size(); ++i) states[i] = system_.name_of(i);
}

}  // namespace simrun::models::loops
