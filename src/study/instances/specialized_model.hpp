#pragma once

/// Partial evaluation of a scenario for a study, with guards.
///
/// Let x be a point, with a value x_f for each factor f. Compiling the scenario at x0 gives a model M(p), its
/// parameters p0, and assumptions a_k(p): the expressions whose values the compiler used, to choose a branch or size an
/// array.
///
/// A factor is structural (f in S) if it is categorical, if its field has no parameter slot, or if its slot occurs in
/// an assumption that is not a comparison. Any other factor has slots, so that
///
///     p(x)_i = x_f  if i is a slot of a factor f not in S,  and p0_i otherwise.
///
/// M(p(x)) is the model that compiling at x would give if
///
///     1. x_f = x0_f for each f in S, and x and x0 leave the same factors unset (NaN);
///     2. a_k(p(x)) = a_k(p0) for each k;
///     3. each field v(p(x)) is within its declared range, and whole where it must be.
///
/// For plain runs, the assumptions about the stop time and the tolerances give way to the conditions of
/// `RunTimeSettings`. The span in the schema of M, and its settings, may then not be those of a member.
///
/// `is_valid_for` tests these. Where they fail, `ModelCache` finds or compiles another model.

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ode/code_cache.hpp"
#include "sim/compiled_scenario.hpp"
#include "study/read/factor.hpp"

namespace simrun::study {

/// The scenario compiled at one point of a study, and reused at every point where compiling would give the same model.
class SpecializedModel {
 public:
  /// `document` has the settings of `point` applied. Throws `InputError`.
  SpecializedModel(const Document& document, const Registry& registry, const std::vector<Factor>& factors, Point point,
                   const std::function<bool(const std::string&)>& needs_parameter_slot, bool is_for_plain_runs = false,
                   ArrayOutput arrays = ArrayOutput::by_element);

  /// Makes these the factors that points give values for. `point` has those that the scenario was read with.
  void set_factors(const std::vector<Factor>& factors, Point point);

  /// The validity test above. If it passes, `parameters` holds p(x).
  bool is_valid_for(Point point, std::vector<double>& parameters) const;
  /// True if the factor is in S: another value of it needs another model.
  bool is_structural(std::size_t factor) const { return is_structural_[factor]; }
  /// The graph parameters that stand for a field and for nothing else. Empty if the field is structural.
  Exprs handles_of(const std::string& path) const;
  /// The field as it was read, or null.
  const FieldValue* value_of(const std::string& path) const;

  CompiledScenario compiled;
  CodeCache cache{*compiled.graph};  ///< kernels that evaluators compile from `compiled`
  /// The index of each result and table column of `compiled` among those of the whole study, or `nowhere`.
  std::vector<std::size_t> result_indices;
  std::vector<std::size_t> column_indices;
  /// Only if the study has whole arrays and this has none: the same among the study's elements.
  std::vector<std::size_t> element_indices;

 private:
  struct Slot {
    std::size_t factor;
    std::uint32_t parameter;
  };

  void relax_assumptions();
  void find_structure();
  void compile_conditions();

  std::vector<double> point_;
  std::vector<bool> is_structural_;
  std::vector<Slot> slots_;
  std::vector<bool> is_structural_parameter_;  ///< of each parameter
  std::unordered_multimap<std::string_view, const FieldValue*> values_;
  /// Checks 2 and 3, for the expressions that depend on a factor.
  std::optional<Program> conditions_;
};

}  // namespace simrun::study
