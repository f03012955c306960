#pragma once

#include <string>
#include <vector>

#include "run/model.hpp"
#include "study/batch.hpp"

namespace simrun::study {

/// A result that is worth showing unasked, with the results that bound it, if it has an interval.
struct Headline {
  std::string name;
  std::string low{};
  std::string high{};
};

/// Lines of cells, for people.
using Lines = std::vector<std::vector<std::string>>;

/// What is done for each member of a study: one run, or a run with its derivatives, or a whole study of its own.
/// It never changes, so any threads can share it.
class Experiment {
 public:
  virtual ~Experiment() = default;

  /// Fills in all that came of the batch's points, with the remarks in order. A member's failure is a remark.
  virtual void run(Batch& batch, const Halt& halt) const = 0;
  /// How many members it takes to keep one thread busy.
  virtual std::size_t grain() const { return 1; }
  /// For a study that is this experiment alone, with its results.
  virtual Lines explain(const Results& /*found*/) const { return {}; }
  virtual void illustrate(plot::Gallery& /*gallery*/) const {}

  std::vector<Named> results;
  std::vector<Headline> headlines;
};

/// What the scenario names, in `measure`, `output` or `expect`, comes first, and the final values last.
std::vector<Headline> choose_headlines(const std::vector<Named>& results, const Json& scenario);

/// Runs one member.
Batch run_at(const Experiment& experiment, Point point, const Halt& halt);

/// The position of the result that `entry` names. Throws `InputError`.
std::size_t find_result(const Entry& entry, const std::string& name, const std::vector<Named>& results);

/// A result that is a count or a pure number.
inline Named plain_result(std::string name) { return {std::move(name), {.dimension = dimensions::none}}; }

}  // namespace simrun::study
