#pragma once

#include <map>
#include <string>
#include <vector>

#include "sim/model.hpp"
#include "study/execution/batch.hpp"

namespace simrun::study {

/// Counts the members and groups their messages, in bounded memory.
class MemberLog {
 public:
  /// `noun` is what the members are called. With none, there is only one, whose messages are passed on as they are.
  explicit MemberLog(std::string noun) : noun_(std::move(noun)) {}

  void add(const Batch& batch);
  /// Adds the warnings, the notes, the failed checks and the work to a report, and an error if any member failed.
  void finalize(RunResults& report) const;

  std::uint64_t members() const { return members_; }
  std::uint64_t failed() const { return failed_; }
  /// Of the member that missed this check by the most.
  double worst_excess(const std::string& check) const;

 private:
  /// All the messages of one kind on one topic.
  struct MessageGroup {
    MemberMessage quoted;  ///< the first, or of a failed check the worst
    std::uint64_t count = 0;
    std::uint64_t last_member = 0;
    std::vector<std::uint64_t> first_members{};
  };

  std::string sentence(const MessageGroup& group, const std::string& verb) const;

  std::string noun_;
  std::uint64_t members_ = 0;
  std::uint64_t failed_ = 0;
  std::vector<MessageGroup> groups_;
  std::map<std::pair<MemberMessage::Kind, std::string>, std::size_t> index_by_topic_;
  Stats stats_;
};

}  // namespace simrun::study
