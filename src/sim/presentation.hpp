#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "observe/expectation.hpp"
#include "simrun/results.hpp"

namespace simrun::sim {

/// A bound that `expect` sets, for the plots of the column that it bears on.
struct Limit {
  std::string result;
  std::string column;
  std::string relation;  ///< "≤", "≥" or "≈"
  double value = 0;      ///< in SI
};

/// How a scenario's results are shown to people. Files for programs stay in SI.
class Presentation {
 public:
  Presentation() = default;
  /// Throws `InputError` for an entry of `output.units` that is for no column or result, or of another dimension.
  Presentation(const ConfigNode& scenario, const OutputSchema& schema, const std::vector<OutputVariable>& results,
               const std::vector<Expectation>& expectations);

  /// The unit that the scenario wrote for a result, or for what it is a statistic of. Empty for SI.
  std::string unit_of(const std::string& result) const;
  /// With its value in that unit.
  Result shown(Result result) const;
  const std::vector<Limit>& limits() const { return limits_; }

 private:
  std::string without_variant(const std::string& result) const;
  void add_written_units(const ConfigNode& scenario);
  void add_limits(const ConfigNode& scenario, const std::vector<OutputVariable>& results,
                  const std::vector<Expectation>& expectations);

  std::vector<std::string> variants_;
  std::map<std::string, std::string> units_;
  std::set<std::string> differences_;  ///< the results and whole arrays that are differences of temperatures
  std::vector<Limit> limits_;
};

/// True if `key` names one of the results, or the array or the quantity that one is an element or a statistic of.
bool names_a_result(const std::string& key, const std::vector<OutputVariable>& results);

}  // namespace simrun::sim
