#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "study/records/record.hpp"

namespace simrun::study {

/// The members of one shard, counted from 1. The shards are successive blocks, as equal as can be.
MemberRange shard_range(std::uint64_t members, std::uint64_t shard, std::uint64_t shards);

/// An executor that records to a shard file the members that another executor runs.
class ShardWriter final : public Executor {
 public:
  ShardWriter(StudyFingerprint identity, std::function<void(const std::string&)> write, std::shared_ptr<Executor> inner)
      : identity_(std::move(identity)), write_(std::move(write)), inner_(std::move(inner)) {}

  void run(const StudyJob& work, MemberRange range, const BatchConsumer& deliver) override;

 private:
  StudyFingerprint identity_;
  std::function<void(const std::string&)> write_;
  std::shared_ptr<Executor> inner_;
};

/// Reads members from shards, and runs none.
class ShardReader final : public Executor {
 public:
  /// Throws `Error` unless the files are all the shards of one study, each once and whole. Their order is free.
  explicit ShardReader(const std::vector<std::string>& files);

  const StudyFingerprint& identity() const { return identity_; }
  void run(const StudyJob& work, MemberRange range, const BatchConsumer& deliver) override;

 private:
  StudyFingerprint identity_;
  std::vector<std::string> files_;  ///< by shard
};

}  // namespace simrun::study
