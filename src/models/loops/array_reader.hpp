#pragma once

#include "models/loops/loop_planner.hpp"
#include "models/loops/loop_reader.hpp"
#include "models/loops/whole_arrays.hpp"
#include "sim/graph/graph_model.hpp"

namespace simrun::models::loops {

/// What `equations` and `recurrence` share when they are read into loops: the states, inputs, definitions and columns.
class ArrayReader {
 protected:
  /// The elements of an array that no equation changes.
  struct Undriven {
    ConfigNode entry;
    std::vector<IndexBox> boxes;
  };

  ArrayReader(BuildContext& reader, const ConfigNode& scenario, const LoopPolicy& policy, GraphModelBuilder::Time time);

  LoopSystem& system() { return projected_->loops; }

  void read_declarations();
  NamedArray& state_of(const RangeDeclaration& equations);
  /// Gives them to the planner. `what` and `factor` are as in `StateEquation::read`.
  void add_equations(const NamedArray& array, const RangeDeclaration& equations, const std::string& what,
                     const Dimension& factor);
  Expr read_like(const NamedArray& array, const RangeKey& key, const IndexBox& box, const std::string& what,
                 const Dimension& factor);
  void mark_driven(const NamedArray& array, const IndexBox& box);
  void check_definitions();
  /// Lets columns and measures read definitions that sum over arrays, without naming each element.
  void plan_totals(bool is_recurrence);
  /// `set_elements` are the places of states that need no equation.
  void check_all_change(const std::set<std::int64_t>& set_elements, const std::string& advice);
  /// It compiles the tables and the sums, so call it once all the loops are complete.
  void check_initial_values();
  /// Throws `Unsupported` if loops are optional and the model has fewer elements than this.
  void require_size(double least);
  WantedColumns add_columns();
  std::unique_ptr<GraphModel> build_model();

  BuildContext& reader_;
  ConfigNode scenario_;
  ConfigNode section_;
  LoopPolicy policy_;
  GraphModelBuilder model_;
  std::shared_ptr<ProjectedSystem> projected_ = std::make_shared<ProjectedSystem>();
  DerivedArrays derived_{projected_->loops};
  LoopBodies bodies_;
  LoopPlanner planner_{bodies_, projected_->loops};
  ObservedElements observed_{reader_, model_, *projected_, derived_};
  WholeArrays whole_{bodies_, observed_, projected_->loops};
  std::vector<const NamedArray*> state_arrays_;  ///< in the order of the system's
  std::map<const NamedArray*, Undriven> undriven_;
  std::size_t column_states_ = 0;
  bool has_doubtful_start_ = false;

 private:
  NamedArray& declare(const ConfigNode& entry, NamedArray array);
  NamedArray ranged(const std::vector<ConfigNode>& entries, NamedArray::Kind kind);
  NamedArray listed_state(const std::vector<ConfigNode>& entries);
  void read_state(const std::vector<ConfigNode>& entries);
  std::vector<IndexBox> plan_varied_elements(const NamedArray& array, const RangeKey& key, const IndexBox& box,
                                             const TypedExpr& shared);
  void add_columns_of(const NamedArray& array, const WantedColumns& wanted);

  std::deque<NamedArray> initial_lists_;
};

}  // namespace simrun::models::loops
