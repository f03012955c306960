#pragma once

#include "models/loops/events/loop_process.hpp"
#include "models/loops/loop_planner.hpp"
#include "models/loops/observed_elements.hpp"

namespace simrun::models::loops {

/// Reads `events` into the loops of `LoopSystem::EventRange`, where a single event is a range of one.
class EventRanges {
 public:
  EventRanges(BuildContext& reader, GraphModelBuilder& model, LoopBodies& bodies, LoopPlanner& planner,
              DerivedArrays& derived, LoopSystem& system)
      : reader_(reader), model_(model), bodies_(bodies), planner_(planner), derived_(derived), system_(system) {}

  /// Also adds the results that are wanted to the model. Returns the arrays in which the events set something.
  std::set<const NamedArray*> read(const ConfigNode& list, const WantedColumns& wanted);
  const std::vector<EventResults>& results() const { return results_; }
  /// Gives the results and the log of the built model the types and the labels of unrolled events.
  void describe_output(GraphModel& model) const;

 private:
  using Range = LoopSystem::EventRange;

  void claim_name(const ConfigNode& entry, const RangeKey& key);
  std::vector<Loop> plan(const RangeKey& key, Expr body, std::size_t start = 0);
  Expr read_time(const RangeKey& key);
  void read_condition(const RangeKey& key, Range& range);
  void read_schedule(const ConfigNode& entry, const RangeKey& key, Range& range);
  void read_count(const RangeKey& key, Range& range);
  Exprs shared_times(const ConfigNode& entry);
  bool read_row_of_times(const RangeKey& members, Range& range);
  void read_options(const ConfigNode& entry, const RangeKey& key, Range& range);
  Range::Resets read_resets(const ConfigNode& entry, const RangeKey& key);
  std::optional<Range::Assignments> read_assignments(const RangeKey& members);
  void add_results(const WantedColumns& wanted);

  BuildContext& reader_;
  GraphModelBuilder& model_;
  LoopBodies& bodies_;
  LoopPlanner& planner_;
  DerivedArrays& derived_;
  LoopSystem& system_;
  std::vector<RangeKey> keys_;  ///< of the ranges
  std::set<const NamedArray*> targets_;
  std::vector<EventResults> results_;
};

}  // namespace simrun::models::loops
