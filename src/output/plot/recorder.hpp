#pragma once

#include <memory>
#include <vector>

#include "output/plot/chart.hpp"
#include "output/plot/study/member_list.hpp"
#include "sim/compiled_scenario.hpp"

namespace simrun::plot {

/// Watches a run, and keeps what its figures need in bounded memory.
class Recorder {
 public:
  /// `compiled` must outlive it, and so must the other sinks, to which it passes their rows on. For still pictures
  /// alone, `others.is_played` may be false.
  Recorder(const CompiledScenario& compiled, const Sinks& others);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// For the run, in place of the others.
  Sinks sinks();
  /// Called once, when the run has ended, however it did.
  std::vector<Chart> finish(const Results& results, std::span<const double> element_values = {});
  /// After `finish`. Empty unless the run was a study with a table of members.
  const MemberList& members() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace simrun::plot
