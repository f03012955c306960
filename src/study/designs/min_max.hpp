#pragma once

#include <cmath>
#include <vector>

#include "study/evaluators/member_evaluator.hpp"

namespace simrun::study {

/// The minimum and maximum of one result over the members, and the first member that has each.
class MinMax {
 public:
  void add(std::uint64_t member, double value) {
    if (std::isnan(value)) {
      ++missing_;
      return;
    }
    if (!(value >= min_)) {
      min_ = value;
      argmin_ = static_cast<double>(member);
    }
    if (!(value <= max_)) {
      max_ = value;
      argmax_ = static_cast<double>(member);
    }
  }

  static void list(const OutputVariable& result, bool with_members, std::vector<OutputVariable>& statistics) {
    for (const char* suffix : {".min", ".max"}) statistics.push_back({result.name + suffix, result.term});
    if (with_members) statistics.push_back(plain_result(result.name + ".min_member"));
    if (with_members) statistics.push_back(plain_result(result.name + ".max_member"));
    statistics.push_back(plain_result(result.name + ".missing"));
  }

  /// In the order of `list`.
  void finalize(bool with_members, std::vector<double>& statistics) const {
    statistics.insert(statistics.end(), {min_, max_});
    if (with_members) statistics.insert(statistics.end(), {argmin_, argmax_});
    statistics.push_back(missing_);
  }

 private:
  double min_ = not_a_number;
  double max_ = not_a_number;
  double argmin_ = not_a_number;
  double argmax_ = not_a_number;
  double missing_ = 0;
};

/// True if every member has the same value, so that there is little to tell.
inline bool is_steady(const Results& results, const std::string& name) {
  return results.at(name + ".min") == results.at(name + ".max") && results.at(name + ".missing") == 0;
}

/// "3 missing", or nothing.
inline std::string missing_text(const Results& results, const std::string& name) {
  const double missing = results.at(name + ".missing").value_or(0);
  return missing > 0 ? std::to_string(static_cast<std::uint64_t>(missing)) + " missing" : "";
}

}  // namespace simrun::study
