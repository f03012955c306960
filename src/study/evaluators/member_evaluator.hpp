#pragma once

#include <string>
#include <vector>

#include "sim/model.hpp"
#include "study/execution/batch.hpp"

namespace simrun::study {

/// A result that is worth showing unasked, with the results that bound it, if it has an interval.
struct KeyResult {
  std::string name;
  std::string low{};
  std::string high{};
};

/// A table of text for the readable summary.
using TextTable = std::vector<std::vector<std::string>>;

/// Evaluates the members of a study. Each is one run, or a run with its derivatives, or a whole study of its own.
/// It never changes, so any threads can share it.
class MemberEvaluator {
 public:
  virtual ~MemberEvaluator() = default;

  /// Fills in the batch's results and messages, in member order. A member's failure is a message, not an exception.
  virtual void run(Batch& batch, const StopToken& stop_token) const = 0;
  /// How many members it takes to keep one thread busy.
  virtual std::size_t grain() const { return 1; }
  /// For a study that is this evaluator alone, with its results.
  virtual TextTable format_summary(const Results& /*found*/) const { return {}; }
  virtual void declare_figures(plot::FigureSet& /*figure_set*/) const {}

  /// How many values a member has: one for each of `results`, and then one for each element of `whole_arrays`.
  std::size_t width() const;
  std::vector<std::string> names_of_values() const;

  std::vector<OutputVariable> results;
  std::vector<WholeArray> whole_arrays;
  std::vector<KeyResult> key_results;
};

/// What the scenario names, in `measure`, `output` or `expect`, comes first, and the final values last.
std::vector<KeyResult> choose_headlines(const std::vector<OutputVariable>& results, const Json& scenario,
                                        const std::vector<std::string>& suggested);

/// Runs one member.
Batch run_at(const MemberEvaluator& evaluator, Point point, const StopToken& stop_token);

/// The position of the result that `entry` names. Throws `InputError`.
std::size_t find_result(const ConfigNode& entry, const std::string& name, const std::vector<OutputVariable>& results);

/// A result that is a count or a pure number.
inline OutputVariable plain_result(std::string name) { return {std::move(name), {.dimension = dimensions::none}}; }

}  // namespace simrun::study
