#pragma once

#include <memory>
#include <string>
#include <vector>

#include "study/evaluators/member_evaluator.hpp"
#include "study/instances/model_cache.hpp"

namespace simrun::study {

/// Accumulates a design's statistics from its members, which arrive in order.
class Aggregator {
 public:
  virtual ~Aggregator() = default;
  virtual void add(std::uint64_t member, Point point, std::span<const double> results) = 0;
  /// The sequential stopping rule, tested at each of the design's pauses.
  virtual bool has_enough() const { return false; }
  /// Adds the statistics to the report's results, with any warnings and notes.
  virtual void finalize(RunResults& report) const = 0;
  /// What the design's figures draw besides the members.
  virtual std::vector<Dataset> datasets() const { return {}; }
};

/// A point whose scenario is read before anything runs, to learn its results and to report input errors early.
struct ProbePoint {
  std::vector<double> point;
  bool must_be_valid = false;
};

/// An experimental design: the points of a study's members, and the statistics computed from their results.
class Design {
 public:
  virtual ~Design() = default;

  /// Sets this design's factors in `point` for a member. The others keep the values of any enclosing study.
  virtual void set_point(std::uint64_t member, std::span<double> point, const ModelCache& model_cache) const = 0;
  /// Enough members to see every result that there will be. The first is member 0.
  virtual std::vector<ProbePoint> samples(Point origin, const ModelCache& model_cache) const;
  /// Learns what each member gives, and fills in `statistics` and `key_results`. Throws `InputError`.
  virtual void bind(BuildContext& reader, const MemberEvaluator& evaluator, bool is_nested) = 0;
  /// The next count of members after `done` at which the stopping rule is tested.
  virtual std::uint64_t next_pause(std::uint64_t /*done*/) const { return count; }
  virtual std::unique_ptr<Aggregator> make_aggregator() const = 0;

  /// The statistics that matter most, for the readable summary.
  virtual TextTable format_summary(const MemberEvaluator& evaluator, const Results& results) const = 0;
  /// The figures read a trace that has `member`, the factors, `outcome` and the members' results.
  virtual void declare_figures(const MemberEvaluator& evaluator, const ModelCache& model_cache,
                               plot::FigureSet& figure_set) const = 0;

  std::string noun = "member";
  std::vector<std::string> keys;  ///< of `study`, that it was read from
  std::uint64_t count = 1;
  std::vector<std::size_t> factors;  ///< that it sets
  std::vector<OutputVariable> statistics;
  std::vector<KeyResult> key_results;  ///< among the statistics
};

/// A result with its unit, or "none", for people.
std::string shown(const Results& results, const std::string& name, int digits = 7);
/// The most figures that a study draws unasked.
std::span<const KeyResult> first_few(const std::vector<KeyResult>& key_results);

}  // namespace simrun::study
