#pragma once

#include <span>
#include <vector>

#include "observe/output_schema.hpp"
#include "ode/events/event_scheduler.hpp"

/// The results of a system's events, and the log of what they changed.
namespace simrun::sim {

/// NAME.count, NAME.first and NAME.last for each event, and then for each range of events as a whole.
void add_event_results(const System& system, const TypedExpr& time, std::vector<OutputVariable>& results);

/// Their values, in the same order.
class EventValues {
 public:
  EventValues(const System& system, TimeSpan span);

  /// There is a record for each event.
  void append(std::span<const EventRecord> records, std::vector<double>& values) const;

 private:
  TimeSpan span_;
  std::vector<std::vector<std::size_t>> ranges_;  ///< the events of each
};

/// True if `output.log` asks for the log of changes.
bool asks_for_changes(const ConfigNode& output);
/// The time and the event, from the `usual` log, and then `state`, `before` and `after`.
std::vector<ColumnInfo> headings_of_changes(const System& system, const std::vector<ColumnInfo>& usual);
/// Writes a row for each state that a firing changed, or one with no state if it changed none.
void log_changes(const System& system, const EventOccurrence& firing, Sink& log);

}  // namespace simrun::sim
