#pragma once

#include <span>
#include <vector>

#include "observe/output_schema.hpp"
#include "ode/events/event_scheduler.hpp"

/// The results of a system's events, and the log of what they changed.
namespace simrun::sim {

/// NAME.count, NAME.first and NAME.last for each event, and then for each range of events as a whole.
void add_event_results(const System& system, const TypedExpr& time, std::vector<OutputVariable>& results);
/// Their values, in the same order. There is a record for each event.
void add_event_values(const System& system, const std::vector<EventRecord>& records, TimeSpan span,
                      std::vector<double>& values);

/// True if `output.log` asks for the log of changes.
bool asks_for_changes(const ConfigNode& output);
/// The time and the event, from the `usual` log, and then `state`, `before` and `after`.
std::vector<ColumnInfo> headings_of_changes(const System& system, const std::vector<ColumnInfo>& usual);
/// Writes a row for each state that a firing changed, or one with no state if it changed none.
void log_changes(const System& system, const EventOccurrence& firing, Sink& log);

}  // namespace simrun::sim
