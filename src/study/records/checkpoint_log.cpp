#include "study/records/checkpoint_log.hpp"

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/text.hpp"

namespace simrun::study {

CheckpointLog::CheckpointLog(std::string path, StudyFingerprint identity, bool resumes, std::shared_ptr<Executor> inner)
    : path_(std::move(path)), identity_(std::move(identity)), inner_(std::move(inner)) {
  if (resumes) past_.open(path_, std::ios::binary);
  const std::optional<std::string> header = whole_line(past_);
  if (!header) return;
  stored_ = StudyFingerprint::from_line(*header, path_);
  std::string difference = stored_->difference(identity_);
  if (stored_->shard != identity_.shard || stored_->shards != identity_.shards) difference = "another --shard";
  if (difference.empty()) return;
  throw Error(Error::Kind::invalid_input, "cannot resume: " + quote(path_) + " was made with " + difference +
                                              "; undo the change, or leave out --resume to start again");
}

void CheckpointLog::append(std::ofstream& file, const std::string& line) const {
  if (file << line << std::flush) return;
  throw Error(Error::Kind::output, "cannot write " + quote(path_) + ": " + std::generic_category().message(errno));
}

void CheckpointLog::run(const StudyJob& work, MemberRange range, const BatchConsumer& deliver) {
  std::streamoff sound = 0;  // what follows was being written when the study was killed
  if (stored_) {
    const RecordReader reader(*stored_, work);
    Batch batch;
    sound = past_.tellg();
    for (auto line = whole_line(past_); line && reader.read(*line, range.first, batch); line = whole_line(past_)) {
      work.stop_token.check();
      sound = past_.tellg();
      range.first += batch.count;
      if (!deliver(batch)) return;
    }
    std::error_code ignored;
    std::filesystem::resize_file(path_, static_cast<std::uintmax_t>(sound), ignored);
  }
  // Another version may have other results. What it stored stays as it is, and the rest goes unrecorded.
  if (stored_ && (stored_->results != identity_.results || stored_->columns != identity_.columns))
    return inner_->run(work, range, deliver);
  std::ofstream file(path_, std::ios::binary | (stored_ ? std::ios::app : std::ios::trunc));
  if (!stored_) append(file, identity_.line());
  inner_->run(work, range, [&](Batch& batch) {
    append(file, record_line(batch));
    return deliver(batch);
  });
}

void CheckpointLog::discard() const {
  std::error_code ignored;
  std::filesystem::remove(path_, ignored);
}

}  // namespace simrun::study
