#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "study/instances/specialized_model.hpp"

namespace simrun::api {

/// A compiled scenario that survives edits to the run-time values of its scenario, as it does among the members of a
/// sweep.
///
/// It takes an edit only where reading the edited scenario would give the same model with other parameters: one number
/// replaces another in the same unit, nothing structural depends on it, and every decision made in reading still holds.
class ReusableScenario {
 public:
  /// Throws `InputError`.
  explicit ReusableScenario(const Document& document);

  /// Makes an edit to `document`, which must be the one that was read, with the edits taken since. False, with no
  /// change to it, if the edit needs reading.
  bool try_set(Document& document, const std::string& path, const std::string& text);
  /// Brings `parameters` up to date. False if the values need reading after all, which also reports any that is bad.
  bool update();

  const CompiledScenario& compiled() const { return specialized_.compiled; }
  /// Empty while they are the graph's own.
  std::span<const double> parameters() const { return parameters_; }

 private:
  std::optional<std::size_t> factor_for(const Document& document, const std::string& path);

  study::SpecializedModel specialized_;
  bool is_reusable_;
  /// The fields that have been set, with their units as written and their values in SI.
  std::vector<study::Factor> factors_;
  std::vector<std::string> units_;
  std::vector<double> point_;
  std::unordered_map<std::string, std::size_t> factor_by_path_;  ///< by each spelling of its path
  bool has_new_factors_ = false;
  std::vector<double> parameters_;
};

}  // namespace simrun::api
