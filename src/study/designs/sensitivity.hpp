#pragma once

#include <memory>
#include <string>
#include <vector>

#include "study/designs/design.hpp"
#include "study/evaluators/gradients.hpp"
#include "study/read/study_build_context.hpp"

namespace simrun::study {

FieldSchema sensitivity_field();

/// A unit as the user wrote it.
struct OwnUnit {
  std::string name;
  double factor = 1;
};

/// A study's `sensitivity`, while the scenario is read.
class SensitivitySpec {
 public:
  /// Throws `InputError`.
  SensitivitySpec(StudyBuildContext& build_context, const ConfigNode& scenario);

  void ask_for_handles(ModelCache& model_cache) const;
  /// The runs, with d(NAME)/d(PATH) and d(NAME)/d(PATH).relative after their results. Throws `InputError`.
  std::unique_ptr<MemberEvaluator> around(std::unique_ptr<SingleRunEvaluator> runs,
                                          const ModelCache& model_cache) const;

 private:
  void add_path(StudyBuildContext& build_context, const std::string& path, const ConfigNode& entry);

  ConfigNode scenario_;
  ConfigNode entry_;
  Gradients::Request request_;
  std::vector<std::string> names_;
  std::vector<OwnUnit> units_;
};

/// A design of one member, the scenario as it is, whose results are those of the whole study.
std::unique_ptr<Design> lone_member();

}  // namespace simrun::study
