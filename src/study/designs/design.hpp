#pragma once

#include <memory>
#include <string>
#include <vector>

#include "study/evaluators/member_evaluator.hpp"
#include "study/instances/model_cache.hpp"

namespace simrun::study {

/// Sums up the members of a design, which it is given in order.
class Aggregator {
 public:
  virtual ~Aggregator() = default;
  virtual void add(std::uint64_t member, Point point, std::span<const double> results) = 0;
  /// Asked at each of the design's pauses.
  virtual bool has_enough() const { return false; }
  /// Adds the findings to the report's results, with any warnings and notes.
  virtual void finalize(RunResults& report) const = 0;
  /// What the design's figures draw besides the members.
  virtual std::vector<Dataset> datasets() const { return {}; }
};

/// A point whose scenario is read before anything runs, to learn its results and to find faults early.
struct ProbePoint {
  std::vector<double> point;
  bool must_be_valid = false;
};

/// Which members a study has, and what is concluded from them.
class Design {
 public:
  virtual ~Design() = default;

  /// Moves `point` to a member. It comes in as the point of the study around this one, if there is one.
  virtual void place(std::uint64_t member, std::span<double> point, const ModelCache& model_cache) const = 0;
  /// Enough members to see every result that there will be. The first is member 0.
  virtual std::vector<ProbePoint> samples(Point origin, const ModelCache& model_cache) const;
  /// Learns what each member gives, and fills in `findings` and `headlines`. Throws `InputError`.
  virtual void bind(BuildContext& reader, const MemberEvaluator& experiment, bool is_nested) = 0;
  /// The next count of members after `done` at which the tally may have enough.
  virtual std::uint64_t next_pause(std::uint64_t /*done*/) const { return count; }
  virtual std::unique_ptr<Aggregator> tally() const = 0;

  /// The findings that matter most, for the readable summary.
  virtual TextTable explain(const MemberEvaluator& experiment, const Results& results) const = 0;
  /// The figures read a trace that has `member`, the factors, `outcome` and the members' results.
  virtual void declare_figures(const MemberEvaluator& experiment, const ModelCache& model_cache,
                               plot::FigureSet& figure_set) const = 0;

  std::string noun = "member";
  std::vector<std::string> keys;  ///< of `study`, that it was read from
  std::uint64_t count = 1;
  std::vector<std::size_t> factors;  ///< that it sets
  std::vector<OutputVariable> findings;
  std::vector<KeyResult> headlines;  ///< among the findings
};

/// A result with its unit, or "none", for people.
std::string shown(const Results& results, const std::string& name, int digits = 7);
/// The most figures that a study draws unasked.
std::span<const KeyResult> first_few(const std::vector<KeyResult>& headlines);

}  // namespace simrun::study
