#pragma once

#include <set>
#include <unordered_map>

#include "models/loops/derived_arrays.hpp"
#include "ode/loops/loop_integrator.hpp"
#include "sim/graph/graph_model_builder.hpp"

namespace simrun::models::loops {

/// Makes the elements of large arrays known to the rest of a model, one by one as they are named. A state's element
/// becomes a state of the small system; a definition's is read as an ordinary expression.
class ObservedElements {
 public:
  ObservedElements(BuildContext& reader, GraphModelBuilder& model, ProjectedSystem& projected, DerivedArrays& derived);

  /// For a name that the model's scope has declared. The array must outlive this.
  void offer(const NamedArray& array);
  /// A definition that is one of the system's totals becomes a state of the small system too.
  void offer_total(const NamedArray& array, const TypedExpr& type, std::size_t total) {
    totals_[&array] = {type, total};
  }
  /// Throws `InputError`.
  std::optional<TypedExpr> element(const NamedArray& array, Subscripts subscripts);
  /// A key's expression for one element.
  TypedExpr unrolled(const RangeKey& key, Subscripts subscripts);
  /// What a state of the small system was some steps of a recurrence ago.
  Expr earlier(Expr state, double lag);
  /// The element that a state of the small system is.
  std::pair<const NamedArray*, Subscripts> origin_of(std::uint32_t state) const { return origins_[state]; }

 private:
  BuildContext& reader_;
  GraphModelBuilder& model_;
  ProjectedSystem& projected_;
  DerivedArrays& derived_;
  Expr unknown_rate_;
  std::map<const NamedArray*, std::unordered_map<std::int64_t, TypedExpr>> made_;
  std::map<const NamedArray*, std::pair<TypedExpr, std::size_t>> totals_;
  std::map<const RangeKey*, ParsedExpr> parsed_;
  std::vector<std::pair<const NamedArray*, Subscripts>> origins_;
};

/// The elements that must be columns, because the table shows them or a scenario may read their final values.
/// That is all of them, unless `output.results` says otherwise.
class WantedColumns {
 public:
  /// With `all_are_too_many`, only those that are named are wanted.
  WantedColumns(BuildContext& reader, const ConfigNode& scenario, LoopBodies& bodies, bool all_are_too_many);

  /// In order.
  std::vector<Subscripts> of(const NamedArray& array) const;
  /// True if all are wanted, but nothing needs them one by one, other than those that are `named_in` it.
  bool may_be_whole(const NamedArray& array) const;
  /// In order, and with the two ends, so that a message about a missing column can say what the array runs over.
  std::vector<Subscripts> named_in(const NamedArray& array) const;
  /// Whether the table has all its elements, and whether `output.results` lists them all.
  bool shows_whole(const NamedArray& array) const;
  bool keeps_whole(const NamedArray& array) const { return keeps_finals_ || kept_.contains(&array); }
  /// The members of a range of events whose results are wanted, in order.
  std::vector<Subscripts> of_events(const RangeKey& range, const std::string& name) const;

 private:
  /// Returns the array that `text` names, or null, and whether it has subscripts.
  std::pair<const NamedArray*, bool> note(const ConfigNode& entry, std::string text);
  void note_output(const ConfigNode& output);
  void note_formulas(const ConfigNode& measures);
  void note_plot(const ConfigNode& plot);
  void note_targets(const ConfigNode& event);
  bool wants_whole(const NamedArray& array) const;

  BuildContext& reader_;
  LoopBodies& bodies_;
  bool wants_all_;
  bool wants_states_;
  bool allows_whole_;
  bool keeps_finals_ = false;
  std::vector<std::pair<ConfigNode, std::string>> others_;  ///< the names that are no column
  std::set<const NamedArray*> whole_;
  std::set<const NamedArray*> shown_;
  std::set<const NamedArray*> kept_;
  std::set<const NamedArray*> taken_apart_;  ///< something needs each element as a column
  std::map<const NamedArray*, std::set<Subscripts>> named_;
};

}  // namespace simrun::models::loops
