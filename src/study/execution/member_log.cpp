#include "study/execution/member_log.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace simrun::study {

void MemberLog::add(const Batch& batch) {
  constexpr std::size_t max_named = 10;
  constexpr std::size_t max_notes = 100;
  members_ += batch.count;
  add_stats(stats_, batch.stats);
  for (const MemberMessage& message : batch.messages) {
    if (message.kind == MemberMessage::Kind::note && groups_.size() > max_notes) continue;
    const auto [slot, is_new] = index_by_topic_.try_emplace({message.kind, message.topic}, groups_.size());
    if (is_new) groups_.push_back({message});
    MessageGroup& group = groups_[slot->second];
    const bool is_repeat = !is_new && group.last_member == message.member;
    if (is_repeat && noun_.empty()) groups_.push_back({message, 1});
    if (is_repeat) continue;
    group.last_member = message.member;
    if (message.excess > group.quoted.excess) group.quoted = message;
    if (++group.count <= max_named) group.first_members.push_back(message.member);
    if (message.kind == MemberMessage::Kind::failure) ++failed_;
  }
}

std::string MemberLog::sentence(const MessageGroup& group, const std::string& verb) const {
  if (noun_.empty()) return group.quoted.message;
  if (group.count == 1) return fmt::format("{} {} {}: {}", noun_, group.quoted.member, verb, group.quoted.message);
  return fmt::format("{} of {} {}s {} ({}{}); {}in {} {}, {}", group.count, members_, noun_, verb,
                     fmt::join(group.first_members, ", "), group.count > group.first_members.size() ? ", ..." : "",
                     group.quoted.kind == MemberMessage::Kind::failed_check ? "at worst, " : "", noun_,
                     group.quoted.member, group.quoted.message);
}

double MemberLog::worst_excess(const std::string& check) const {
  const auto found = index_by_topic_.find({MemberMessage::Kind::failed_check, check});
  return found == index_by_topic_.end() ? 0 : groups_[found->second].quoted.excess;
}

void MemberLog::finalize(RunResults& report) const {
  add_stats(report.stats, stats_);
  for (const MessageGroup& group : groups_) {
    switch (group.quoted.kind) {
      case MemberMessage::Kind::failure: report.error = sentence(group, "failed"); break;
      case MemberMessage::Kind::warning:
        report.warnings.push_back({group.quoted.topic, sentence(group, "warned")});
        break;
      case MemberMessage::Kind::failed_check:
        report.checks.push_back({group.quoted.topic, false, sentence(group, "missed")});
        break;
      case MemberMessage::Kind::note: report.notes.push_back(group.quoted.message); break;
    }
  }
}

}  // namespace simrun::study
