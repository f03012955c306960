#pragma once

#include <map>
#include <string>
#include <vector>

#include "run/model.hpp"
#include "study/batch.hpp"

namespace simrun::study {

/// Counts the members, and what they had to say, in bounded memory.
class Roll {
 public:
  /// `noun` is what the members are called. With none, there is only one, whose remarks are passed on as they are.
  explicit Roll(std::string noun) : noun_(std::move(noun)) {}

  void add(const Batch& batch);
  /// Adds the warnings, the notes, the failed checks and the work to a report, and an error if any member failed.
  void conclude(Report& report) const;

  std::uint64_t members() const { return members_; }
  std::uint64_t failed() const { return failed_; }

 private:
  /// All the remarks of one kind on one topic.
  struct Theme {
    Remark first;
    std::uint64_t count = 0;
    std::uint64_t last_member = 0;
    std::vector<std::uint64_t> first_members{};
  };

  std::string sentence(const Theme& theme, const std::string& verb) const;

  std::string noun_;
  std::uint64_t members_ = 0;
  std::uint64_t failed_ = 0;
  std::vector<Theme> themes_;
  std::map<std::pair<Remark::Kind, std::string>, std::size_t> places_;
  Stats stats_;
};

}  // namespace simrun::study
