#pragma once

#include <memory>

#include <string>
#include <unordered_map>
#include <vector>

#include "study/instances/specialized_model.hpp"
#include "study/read/factor.hpp"

namespace simrun::study {

/// What the parts of a study need while they are read: the scenario's own fields, and a list of factors to add to.
class StudyBuildContext {
 public:
  /// Reads `document` as it is written. If it is refused, as when a sweep gives a required field, then
  /// `initial_overrides` is applied first. Throws `InputError`.
  StudyBuildContext(BuildContext& study_reader, Document document, const Registry& registry,
                    const std::vector<Setting>& initial_overrides, ArrayOutput arrays = ArrayOutput::by_element);

  /// The path from the top, for one that `entry` names. Throws `InputError` if there can be no such field.
  std::string full_path(const std::string& path, const ConfigNode& entry);
  /// The field as the scenario has it, or null if it is not a number there.
  const FieldValue* value_of(const std::string& full_path) const { return specialized_->value_of(full_path); }
  /// The short paths of the parameters that are used and of the model's numbers, but for counts.
  std::vector<std::string> numeric_paths() const;
  /// The path that a table's header stands for, in whatever letter case it is written.
  std::string path_for_header(const std::string& header) const;
  /// True if `name` is a parameter, a key of the model or a top-level key.
  bool starts_a_path(const std::string& name) const;
  /// True for a field that takes only whole numbers, or a parameter that is used as one.
  bool is_count(const std::string& full_path) const;
  /// The field as it is written, or the nearest one above it.
  ConfigNode entry_at(const std::string& full_path) const;
  /// True if the scenario needed the initial overrides.
  bool has_opened() const { return has_opened_; }

  /// Adds a factor that takes numbers, or finds the one that has this path. Returns its position.
  std::size_t add_factor(const std::string& path, const ConfigNode& entry);
  /// The same for a field that nothing else in the study may set.
  std::size_t add_new_factor(const std::string& path, const ConfigNode& entry);
  /// Warns if the command line has set what the study is about to replace.
  void warn_if_set(std::size_t factor, const ConfigNode& entry);
  /// Adds a factor for a field that must already be a number.
  std::size_t add_number(const std::string& path, const ConfigNode& entry);
  /// Reads a value for a factor, and checks its dimension and, if asked, the field's range.
  double read_value(std::size_t factor, const ConfigNode& entry, bool checks_range = true);
  /// Makes a factor's values come with units, if `term` has some.
  void note_units(std::size_t factor, const TypedExpr& term);

  const CompiledScenario& compiled() const { return specialized_->compiled; }

  BuildContext& reader;
  std::vector<Factor> factors;

 private:
  Document scratch_;
  const Registry& registry_;
  bool has_opened_ = false;
  std::unique_ptr<SpecializedModel> specialized_;
  std::unordered_map<std::string, std::size_t> index_by_path_;
};

/// The unit that a quantity is written in, if it is not SI. Otherwise nothing.
std::string unit_in(const Json& json);

/// The entry with this path from the top, or else the last one that there is on the way to it.
ConfigNode descend(const ConfigNode& entry, const std::string& path);

}  // namespace simrun::study
