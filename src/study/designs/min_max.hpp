#pragma once

#include <cmath>
#include <vector>

#include "study/evaluators/member_evaluator.hpp"

namespace simrun::study {

/// The least and the greatest value of one result over the members, and the first member that has each.
class MinMax {
 public:
  void add(std::uint64_t member, double value) {
    if (std::isnan(value)) {
      ++missing_;
      return;
    }
    if (!(value >= least_)) {
      least_ = value;
      least_member_ = static_cast<double>(member);
    }
    if (!(value <= most_)) {
      most_ = value;
      most_member_ = static_cast<double>(member);
    }
  }

  static void list(const OutputVariable& result, bool with_members, std::vector<OutputVariable>& findings) {
    for (const char* suffix : {".min", ".max"}) findings.push_back({result.name + suffix, result.term});
    if (with_members) findings.push_back(plain_result(result.name + ".min_member"));
    if (with_members) findings.push_back(plain_result(result.name + ".max_member"));
    findings.push_back(plain_result(result.name + ".missing"));
  }

  /// In the order of `list`.
  void finalize(bool with_members, std::vector<double>& findings) const {
    findings.insert(findings.end(), {least_, most_});
    if (with_members) findings.insert(findings.end(), {least_member_, most_member_});
    findings.push_back(missing_);
  }

 private:
  double least_ = not_a_number;
  double most_ = not_a_number;
  double least_member_ = not_a_number;
  double most_member_ = not_a_number;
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
