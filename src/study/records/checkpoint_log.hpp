#pragma once

#include <fstream>
#include <memory>
#include <optional>
#include <string>

#include "study/records/record.hpp"

namespace simrun::study {

/// Keeps each finished batch in a file at once, so that a study that is killed can go on from there.
class CheckpointLog final : public Executor {
 public:
  /// With `resumes`, it starts from what the file holds, and throws `Error` if that is of another study.
  CheckpointLog(std::string path, StudyFingerprint identity, bool resumes, std::shared_ptr<Executor> inner);

  void run(const StudyJob& work, MemberRange range, const BatchConsumer& deliver) override;

  /// False if there was nothing to resume.
  bool has_past() const { return stored_.has_value(); }
  const std::string& path() const { return path_; }
  /// Call it once the study's own output has been committed.
  void discard() const;

 private:
  void append(std::ofstream& file, const std::string& line) const;

  std::string path_;
  StudyFingerprint identity_;
  std::optional<StudyFingerprint> stored_;
  std::ifstream past_;
  std::shared_ptr<Executor> inner_;
};

}  // namespace simrun::study
