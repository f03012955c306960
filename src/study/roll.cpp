#include "study/roll.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace simrun::study {

void Roll::add(const Batch& batch) {
  constexpr std::size_t most_named = 10;
  constexpr std::size_t most_notes = 100;
  members_ += batch.count;
  add_stats(stats_, batch.stats);
  for (const Remark& remark : batch.remarks) {
    if (remark.kind == Remark::Kind::note && themes_.size() > most_notes) continue;
    const auto [place, is_new] = places_.try_emplace({remark.kind, remark.topic}, themes_.size());
    if (is_new) themes_.push_back({remark});
    Theme& theme = themes_[place->second];
    const bool is_repeat = !is_new && theme.last_member == remark.member;
    if (is_repeat && noun_.empty()) themes_.push_back({remark, 1});
    if (is_repeat) continue;
    theme.last_member = remark.member;
    if (++theme.count <= most_named) theme.first_members.push_back(remark.member);
    if (remark.kind == Remark::Kind::failure) ++failed_;
  }
}

std::string Roll::sentence(const Theme& theme, const std::string& verb) const {
  if (noun_.empty()) return theme.first.message;
  if (theme.count == 1) return fmt::format("{} {} {}: {}", noun_, theme.first.member, verb, theme.first.message);
  return fmt::format("{} of {} {}s {} ({}{}); in {} {}, {}", theme.count, members_, noun_, verb,
                     fmt::join(theme.first_members, ", "), theme.count > theme.first_members.size() ? ", ..." : "",
                     noun_, theme.first.member, theme.first.message);
}

void Roll::conclude(Report& report) const {
  add_stats(report.stats, stats_);
  for (const Theme& theme : themes_) {
    switch (theme.first.kind) {
      case Remark::Kind::failure: report.error = sentence(theme, "failed"); break;
      case Remark::Kind::warning: report.warnings.push_back({theme.first.topic, sentence(theme, "warned")}); break;
      case Remark::Kind::failed_check:
        report.checks.push_back({theme.first.topic, false, sentence(theme, "missed")});
        break;
      case Remark::Kind::note: report.notes.push_back(theme.first.message); break;
    }
  }
}

}  // namespace simrun::study
