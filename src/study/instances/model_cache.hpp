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

/// The place of a result or a column that the study does not have.
constexpr std::size_t nowhere = SIZE_MAX;

/// Turns points into models, and reads the scenario again only when a point changes its structure.
/// Once it has been surveyed, any threads may use it.
class ModelCache {
 public:
  /// `document` is the scenario of one run.
  ModelCache(Document document, const Registry& registry, std::vector<Factor> factors);

  /// Asks for a handle on the field even where it is an expression, for derivatives. Call it before `survey`.
  void give_handle(const std::string& path) { with_handles_.insert(path); }
  /// Reads the scenario for a point, and adds the results and columns that are new. Throws `InputError`.
  const CompiledScenario& survey(Point point);

  /// Quickest when `subject` was last used for a point like this one. Throws `InputError`.
  void prepare(Point point, ModelInstance& subject) const;
  /// The number that a field has for a subject. NaN if the field is not a number there.
  static double value_of(const std::string& path, const ModelInstance& subject);
  /// `document` with the settings of a point.
  Document with_settings(Document document, Point point) const;

  const std::vector<Factor>& factors() const { return factors_; }
  /// The scenario as it is written.
  std::vector<double> origin() const;
  const std::vector<OutputVariable>& results() const { return results_; }
  const std::vector<ColumnInfo>& columns() const { return columns_; }

 private:
  using Key = std::vector<std::uint64_t>;

  std::shared_ptr<SpecializedModel> read(Point point) const;
  void find_places(SpecializedModel& specialized) const;
  /// With no `like`, all numbers count as run-time values.
  Key key_of(Point point, const SpecializedModel* like) const;
  template <class Read>
  std::shared_ptr<const SpecializedModel> find(Point point, std::vector<double>& parameters,
                                               const Read& read_anew) const;

  Document document_;
  const Registry& registry_;
  std::vector<Factor> factors_;
  std::unordered_set<std::string> with_handles_;
  std::vector<OutputVariable> results_;
  std::vector<ColumnInfo> columns_;
  std::unordered_map<std::string, std::size_t> result_places_;
  std::unordered_map<std::string, std::size_t> column_places_;
  std::shared_ptr<const SpecializedModel> last_surveyed_;
  mutable std::mutex mutex_;
  mutable std::map<Key, std::shared_ptr<const SpecializedModel>> entries_;
  mutable std::size_t shelf_weight_ = 0;
};

}  // namespace simrun::study
