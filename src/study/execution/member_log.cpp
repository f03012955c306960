#include "study/execution/member_log.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace simrun::study {

void MemberLog::add(const Batch& batch) {
  constexpr std::size_t most_named = 10;
  constexpr std::size_t most_notes = 100;
  members_ += batch.count;
  add_stats(stats_, batch.stats);
  for (const MemberMessage& remark : batch.remarks) {
    if (remark.kind == MemberMessage::Kind::note && themes_.size() > most_notes) continue;
    const auto [place, is_new] = places_.try_emplace({remark.kind, remark.topic}, themes_.size());
    if (is_new) themes_.push_back({remark});
    MessageGroup& theme = themes_[place->second];
    const bool is_repeat = !is_new && theme.last_member == remark.member;
    if (is_repeat && noun_.empty()) themes_.push_back({remark, 1});
    if (is_repeat) continue;
    theme.last_member = remark.member;
    if (++theme.count <= most_named) theme.first_members.push_back(remark.member);
    if (remark.kind == MemberMessage::Kind::failure) ++failed_;
  }
}

std::string MemberLog::sentence(const MessageGroup& theme, const std::string& verb) const {
  if (noun_.empty()) return theme.first.message;
  if (theme.count == 1) return fmt::format("{} {} {}: {}", noun_, theme.first.member, verb, theme.first.message);
  return fmt::format("{} of {} {}s {} ({}{}); in {} {}, {}", theme.count, members_, noun_, verb,
                     fmt::join(theme.first_members, ", "), theme.count > theme.first_members.size() ? ", ..." : "",
                     noun_, theme.first.member, theme.first.message);
}

void MemberLog::finalize(RunResults& report) const {
  add_stats(report.stats, stats_);
  for (const MessageGroup& theme : themes_) {
    switch (theme.first.kind) {
      case MemberMessage::Kind::failure: report.error = sentence(theme, "failed"); break;
      case MemberMessage::Kind::warning:
        report.warnings.push_back({theme.first.topic, sentence(theme, "warned")});
        break;
      case MemberMessage::Kind::failed_check:
        report.checks.push_back({theme.first.topic, false, sentence(theme, "missed")});
        break;
      case MemberMessage::Kind::note: report.notes.push_back(theme.first.message); break;
    }
  }
}

}  // namespace simrun::study
