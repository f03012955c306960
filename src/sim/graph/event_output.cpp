#include "sim/graph/event_output.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/sorted_set.hpp"
#include "core/text.hpp"

namespace simrun::sim {
namespace {

struct EventRange {
  std::string name;
  std::vector<std::size_t> members;
};

std::vector<EventRange> event_ranges(const System& system) {
  std::vector<EventRange> ranges;
  std::map<std::string_view, std::size_t> index_of_array;
  for (std::size_t e = 0; e < system.events.size(); ++e) {
    const auto [array, subscripts] = split_element_name(system.events[e].name);
    if (subscripts.rank == 0) continue;
    const auto [found, is_new] = index_of_array.try_emplace(array, ranges.size());
    if (is_new) ranges.push_back({std::string(array), {}});
    ranges[found->second].members.push_back(e);
  }
  return ranges;
}

}  // namespace

void add_event_results(const System& system, const TypedExpr& time, std::vector<OutputVariable>& results) {
  const auto add = [&](const std::string& name) {
    results.insert(
        results.end(),
        {{name + ".count", {.dimension = dimensions::none}}, {name + ".first", time}, {name + ".last", time}});
  };
  for (const Event& event : system.events) add(event.name);
  for (const EventRange& range : event_ranges(system)) add(range.name);
}

EventValues::EventValues(const System& system, TimeSpan span) : span_(span) {
  for (EventRange& range : event_ranges(system)) ranges_.push_back(std::move(range.members));
}

void EventValues::append(std::span<const EventRecord> records, std::vector<double>& values) const {
  const auto add = [&](const EventRecord& record) {
    for (const double value : {static_cast<double>(record.count), record.first, record.last}) values.push_back(value);
  };
  for (const EventRecord& record : records) add(record);
  for (const std::vector<std::size_t>& members : ranges_) {
    EventRecord all;
    for (const std::size_t e : members) {
      const EventRecord& one = records[e];
      if (all.count == 0 || span_.before(one.first, all.first)) all.first = one.first;
      if (all.count == 0 || span_.before(all.last, one.last)) all.last = one.last;
      all.count += one.count;
    }
    add(all);
  }
}

bool asks_for_changes(const ConfigNode& output) { return output["log"] && output["log"].text() == "changes"; }

std::vector<ColumnInfo> headings_of_changes(const System& system, const std::vector<ColumnInfo>& usual) {
  return {usual[0], usual[1], {"state", names_of(system.states)}, {"before"}, {"after"}};
}

void log_changes(const System& system, const EventOccurrence& firing, Sink& log) {
  const Event& event = system.events[firing.event];
  std::vector<std::uint32_t> changed;
  for (const Reset& reset : firing.at_limit ? event.on_zeno : event.resets) {
    std::ranges::copy_if(reset.states, std::back_inserter(changed),
                         [&](std::uint32_t i) { return firing.before.state[i] != firing.after.state[i]; });
  }
  sort_and_drop_repeats(changed);
  const double time = firing.before.time;
  const auto label = static_cast<double>(firing.event + (firing.at_limit ? system.events.size() : 0));
  for (const std::uint32_t i : changed)
    log.row(std::array{time, label, static_cast<double>(i), firing.before.state[i], firing.after.state[i]});
  if (changed.empty()) log.row(std::array{time, label, not_a_number, not_a_number, not_a_number});
}

}  // namespace simrun::sim
