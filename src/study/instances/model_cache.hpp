#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "study/instances/specialized_model.hpp"

namespace simrun::study {

/// A model that is ready to run at one point.
struct ModelInstance {
  std::shared_ptr<const SpecializedModel> specialized;
  std::vector<double> parameters;
  RandomKey key;
};

/// The index of a result or a column that the study does not have.
constexpr std::size_t nowhere = SIZE_MAX;

/// A cache of specialised models, keyed by the values of the structural factors (see specialized_model.hpp).
/// It is thread-safe after the last call of `discover_outputs`.
class ModelCache {
 public:
  /// `document` is the scenario of one run.
  ModelCache(Document document, const Registry& registry, std::vector<Factor> factors);

  /// An empty cache with the same factors, for another scenario.
  std::unique_ptr<ModelCache> for_scenario(Document document) const {
    return std::make_unique<ModelCache>(std::move(document), registry_, factors_);
  }

  /// Gives the field a parameter slot even if it is an expression, for derivatives. Call it before `discover_outputs`.
  void request_parameter_slot(const std::string& path) { slot_paths_.insert(path); }
  /// Lets members share a model whatever their stop times and tolerances. It is for a study that only starts runs, and
  /// reads neither of those from a model. Call it before `discover_outputs`.
  void expect_plain_runs() { is_for_plain_runs_ = true; }
  /// Lets the study have the whole arrays of the first model that is discovered. Call it before `discover_outputs`.
  void allow_whole_arrays() { arrays_ = ArrayOutput::whole; }
  /// Reads the scenario for a point, and adds the results and columns that are new. Throws `InputError`.
  const CompiledScenario& discover_outputs(Point point);
  /// What that last gave.
  const CompiledScenario& last_discovered() const { return last_discovered_->compiled; }

  /// Sets `instance` to the point, with no lookup if its model is still valid there. Throws `InputError`.
  void prepare(Point point, ModelInstance& instance) const;
  /// The value of a field in an instance. NaN if the field is not a number there.
  static double value_of(const std::string& path, const ModelInstance& instance);
  /// `document` with the settings of a point.
  Document with_settings(Document document, Point point) const;

  const std::vector<Factor>& factors() const { return factors_; }
  /// The scenario as it is written.
  std::vector<double> origin() const;
  const std::vector<OutputVariable>& results() const { return results_; }
  const std::vector<ColumnInfo>& columns() const { return columns_; }
  /// Their elements are numbered from 0, without gaps.
  const std::vector<WholeArray>& whole_arrays() const { return whole_arrays_; }
  /// True if the models that were discovered do not all have those.
  bool has_mixed_arrays() const { return has_mixed_arrays_; }

 private:
  using Key = std::vector<std::uint64_t>;

  std::shared_ptr<SpecializedModel> read(Point point, ArrayOutput arrays) const;
  bool has_same_arrays(const SpecializedModel& specialized) const;
  void map_elements(SpecializedModel& specialized) const;
  void map_outputs(SpecializedModel& specialized) const;
  /// The categorical levels, and the values of the factors that are structural in `like`, if it is not null.
  Key key_of(Point point, const SpecializedModel* like) const;
  template <class Read>
  std::shared_ptr<const SpecializedModel> find(Point point, std::vector<double>& parameters,
                                               const Read& read_anew) const;

  Document document_;
  const Registry& registry_;
  std::vector<Factor> factors_;
  std::unordered_set<std::string> slot_paths_;
  bool is_for_plain_runs_ = false;
  ArrayOutput arrays_ = ArrayOutput::by_element;
  std::vector<WholeArray> whole_arrays_;
  bool has_mixed_arrays_ = false;
  std::vector<OutputVariable> results_;
  std::vector<ColumnInfo> columns_;
  std::unordered_map<std::string, std::size_t> result_indices_;
  std::unordered_map<std::string, std::size_t> column_indices_;
  std::shared_ptr<const SpecializedModel> last_discovered_;
  mutable std::mutex mutex_;
  mutable std::map<Key, std::shared_ptr<const SpecializedModel>> entries_;
  mutable std::size_t total_weight_ = 0;
};

}  // namespace simrun::study
