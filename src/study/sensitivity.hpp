#pragma once

#include <memory>
#include <string>
#include <vector>

#include "study/design.hpp"
#include "study/gradients.hpp"
#include "study/groundwork.hpp"

namespace simrun::study {

Field sensitivity_field();

/// A unit as the user wrote it.
struct OwnUnit {
  std::string name;
  double factor = 1;
};

/// A study's `sensitivity`, while the scenario is read.
class SensitivityPlan {
 public:
  /// Throws `InputError`.
  SensitivityPlan(Groundwork& groundwork, const Entry& scenario);

  void ask_for_handles(Workshop& workshop) const;
  /// The runs, with d(NAME)/d(PATH) and d(NAME)/d(PATH).relative after their results. Throws `InputError`.
  std::unique_ptr<Experiment> around(std::unique_ptr<Runs> runs, const Workshop& workshop) const;

 private:
  void add_path(Groundwork& groundwork, const std::string& path, const Entry& entry);

  Entry scenario_;
  Entry entry_;
  Gradients::Wish wish_;
  std::vector<std::string> names_;
  std::vector<OwnUnit> units_;
};

/// A design of one member, the scenario as it is, whose results are those of the whole study.
std::unique_ptr<Design> lone_member();

}  // namespace simrun::study
