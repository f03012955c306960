#pragma once

#include "models/loops/observed_elements.hpp"
#include "sim/graph/element_reader.hpp"

namespace simrun::models::loops {

/// The arrays of a model that are columns and results as wholes, so that their elements cost only their numbers.
class WholeArrays {
 public:
  WholeArrays(LoopBodies& bodies, ObservedElements& observed, const LoopSystem& system)
      : bodies_(bodies), observed_(observed), system_(system) {}

  bool empty() const { return entries_.empty(); }
  /// Takes an array whose named elements are to be the columns from `first_column` on. False if its elements must all
  /// be named, because loops would not give them the same values and types.
  bool add(const NamedArray& array, const WantedColumns& wanted, std::size_t first_column);
  /// Makes one cell of the table, the trace and the event log stand for each array.
  void declare_in(GraphModel& model) const;

 private:
  struct Entry {
    WholeArray array;
    bool is_in_table = false;
  };

  std::shared_ptr<DefinedArray> plan_definition(const NamedArray& array);
  bool has_one_type(const NamedArray& array, const std::vector<Loop>& loops);

  LoopBodies& bodies_;
  ObservedElements& observed_;
  const LoopSystem& system_;
  std::vector<Entry> entries_;
  std::vector<std::shared_ptr<const DefinedArray>> defined_;
  std::size_t defined_size_ = 0;
};

}  // namespace simrun::models::loops
