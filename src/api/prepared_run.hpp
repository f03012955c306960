#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "api/communicator.hpp"
#include "sim/compiled_scenario.hpp"

namespace simrun::api {

/// Where an ensemble's members are run, and where they are recorded as they finish.
struct MemberRouting {
  Communicator* ranks = nullptr;  ///< null for this machine's threads
  std::string checkpoint_file{};  ///< or nothing
  bool resumes = false;           ///< starts from what that file holds
  std::function<void(const std::string&)> write_shard{};
};

/// A scenario that is ready to run: whole, as one member of its study, as one shard, or as the merger of its shards.
/// Each of its functions throws `Error` if the scenario, or a stored file, is bad.
class PreparedRun {
 public:
  enum class StudyKind : std::uint8_t { none, ensemble, search };

  explicit PreparedRun(Document document, ArrayOutput arrays = ArrayOutput::by_element);
  /// Its members are read from the files, and none is run.
  static PreparedRun from_shards(const std::vector<std::string>& files);

  const Document& document() const { return document_; }
  const CompiledScenario& compiled() const { return *compiled_; }
  const RunOptions& options() const { return options_; }
  StudyKind study_kind() const;

  /// These five are for an ensemble.
  std::uint64_t member_count() const;
  /// A member's values, as in "k = 2, m = 0.5 kg".
  std::string describe_member(std::uint64_t member) const;
  /// Makes one member the whole scenario. It may be a study itself.
  void select_member(std::uint64_t member);
  /// `shard` counts from 1.
  void select_shard(std::uint64_t shard, std::uint64_t shards);
  /// True if the checkpoint file had something to resume.
  bool route_members(const MemberRouting& routing);

  bool has_checkpoints() const { return static_cast<bool>(discard_checkpoints_); }
  /// Call it once the study's own output has been committed.
  void discard_checkpoints() const { discard_checkpoints_(); }

  /// Of a search: the scenario without its study, and with the best values that `results` hold.
  Document best_scenario(const Results& results) const;

 private:
  Document document_;
  std::unique_ptr<CompiledScenario> compiled_;
  RunOptions options_;
  std::uint64_t shard_ = 1;
  std::uint64_t shards_ = 1;
  std::function<void()> discard_checkpoints_;
};

}  // namespace simrun::api
