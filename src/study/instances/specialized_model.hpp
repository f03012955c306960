#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ode/code_cache.hpp"
#include "sim/compiled_scenario.hpp"
#include "study/read/factor.hpp"

namespace simrun::study {

/// The scenario, read for one point. It serves every point that differs only in run-time values.
class SpecializedModel {
 public:
  /// `document` has the settings of `point` applied. Throws `InputError`.
  SpecializedModel(const Document& document, const Registry& registry, const std::vector<Factor>& factors, Point point,
                   const std::function<bool(const std::string&)>& needs_parameter_slot);

  /// Makes these the factors that points give values for. `point` has those that the scenario was read with.
  void set_factors(const std::vector<Factor>& factors, Point point);

  /// True if it serves the point. It then leaves the point's parameters in `parameters`.
  bool serves(Point point, std::vector<double>& parameters) const;
  /// True if it is good for only one value of the factor.
  bool is_structural(std::size_t factor) const { return tied_[factor]; }
  /// The parameters that move a field, and nothing else. None if the field is structure.
  Exprs handles_of(const std::string& path) const;
  /// The field as it was read, or null.
  const FieldValue* value_of(const std::string& path) const;

  CompiledScenario plan;
  CodeCache cache{*plan.graph};  ///< for what experiments compile from the plan
  /// Where each of the plan's results and of its table's columns goes among those of the whole study.
  std::vector<std::size_t> result_places;
  std::vector<std::size_t> column_places;

 private:
  struct Slot {
    std::size_t factor;
    std::uint32_t parameter;
  };

  void find_structure();
  void compile_conditions();

  std::vector<double> point_;
  std::vector<bool> tied_;
  std::vector<Slot> slots_;
  std::vector<bool> is_structure_;  ///< of each parameter
  std::unordered_multimap<std::string_view, const FieldValue*> values_;
  /// Conditions on the run-time values: the fields' ranges, and the decisions that reading made.
  std::optional<Program> conditions_;
};

}  // namespace simrun::study
