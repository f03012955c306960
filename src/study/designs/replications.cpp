#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <optional>
#include <utility>

#include "core/limits.hpp"
#include "core/statistics/quantile_sketch.hpp"
#include "core/statistics/running_moments.hpp"
#include "core/text.hpp"
#include "observe/figures/figure.hpp"
#include "study/designs/designs.hpp"
#include "study/designs/min_max.hpp"
#include "study/designs/sampled_path.hpp"

namespace simrun::study {
namespace {

/// With fewer, a spread that happens to be small would often end the study too soon.
constexpr std::uint64_t fewest_for_precision = 30;

struct Precision {
  std::string name;
  std::size_t result = 0;
  double absolute = 0;
  double relative = 0;

  double allowed(const RunningMoments& moments) const { return absolute + relative * std::abs(moments.mean()); }
};

/// What the aggregator must estimate.
struct ReplicationTargets {
  std::size_t width = 0;
  std::size_t own = 0;       ///< the results after these are differences from the base variant
  std::size_t distinct = 0;  ///< of the own ones, since an element that is named is there twice
  bool is_nested = false;
  std::optional<Precision> precision;
  std::string note;
};

class ReplicationAggregator final : public Aggregator {
 public:
  explicit ReplicationAggregator(const ReplicationTargets& targets)
      : targets_(targets),
        moments_(targets.width),
        extremes_(targets.own),
        quantiles_(targets.own, QuantileSketch(std::clamp<std::size_t>(
                                    std::bit_floor((1U << 20U) / (targets.distinct + 1)), 256, 1U << 17U))) {}

  void add(std::uint64_t member, Point /*point*/, std::span<const double> results) override {
    ++count_;
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (k < targets_.own) extremes_[k].add(member, results[k]);
      if (std::isnan(results[k])) continue;
      moments_[k].add(results[k]);
      if (k < targets_.own) quantiles_[k].add(results[k]);
    }
  }

  /// A result that has never varied, such as a rare loss, says nothing yet of its spread.
  bool has_enough() const override {
    if (!targets_.precision) return false;
    const RunningMoments& moments = moments_[targets_.precision->result];
    return moments.count() >= fewest_for_precision && moments.sd() > 0 &&
           moments.margin() <= targets_.precision->allowed(moments);
  }

  void finalize(RunResults& report) const override {
    std::vector<double>& found = report.results;
    if (targets_.is_nested) found.push_back(count_);
    for (std::size_t k = 0; k < targets_.width; ++k) {
      const RunningMoments& each = moments_[k];
      const double margin = each.margin();
      if (k < targets_.own) found.insert(found.end(), {each.mean(), each.sd()});
      found.insert(found.end(), {each.standard_error(), each.mean() - margin, each.mean() + margin});
      if (k >= targets_.own) continue;
      std::ranges::copy(quantiles_[k].at({0.05, 0.5, 0.95}), std::back_inserter(found));
      extremes_[k].finalize(!targets_.is_nested, found);
    }
    if (!targets_.note.empty()) report.notes.push_back(targets_.note);
    if (targets_.precision) check_precision(*targets_.precision, report);
  }

 private:
  void check_precision(const Precision& precision, RunResults& report) const {
    const RunningMoments& moments = moments_[precision.result];
    const double margin = moments.margin();
    if (margin <= precision.allowed(moments)) return;
    const double needed = count_ * std::pow(margin / precision.allowed(moments), 2);
    report.warnings.push_back(
        {"imprecise",
         std::isfinite(needed)
             ? fmt::format("after all {} replications, the mean of {} is known to within {}, not {}; about {} would do",
                           count_, precision.name, rounded_text(margin, 2), rounded_text(precision.allowed(moments), 2),
                           rounded_text(std::ceil(needed), 2))
             : fmt::format("after all {} replications, the mean of {} has not reached its precision", count_,
                           precision.name)});
  }

  const ReplicationTargets& targets_;
  double count_ = 0;
  std::vector<RunningMoments> moments_;
  std::vector<MinMax> extremes_;
  std::vector<QuantileSketch> quantiles_;
};

class Replications final : public Design {
 public:
  Replications(StudyBuildContext& build_context, const ConfigNode& study) : precision_(study["precision"]) {
    noun = "replication";
    keys = {"replications", "sample", "sampling", "precision"};
    count = static_cast<std::uint64_t>(build_context.reader.number(study["replications"]));
    if (study["sobol_indices"]) return;  // which has the sampled paths
    const Sampler::Method method = sampling_method(study["sampling"], Sampler::Method::random);
    const std::vector<ConfigNode> entries = study["sample"].items();
    if (study["sampling"] && entries.empty())
      study["sampling"].fail("has nothing to act on; add 'sample', or remove it");
    if (method == Sampler::Method::latin_hypercube && precision_)
      precision_.fail("cannot stop a Latin hypercube, which is balanced only when whole; choose sobol or random");
    if (method == Sampler::Method::sobol && entries.size() > Sampler::max_sobol_dimensions)
      study["sampling"].fail(fmt::format("sobol takes at most {} paths", Sampler::max_sobol_dimensions));
    if (method != Sampler::Method::random)
      targets_.note = "the intervals take the sampled values as independent; with " + study["sampling"].text() +
                      " the means are usually much closer than that";
    for (const ConfigNode& entry : entries)
      build_context.reader.diagnostics.attempt([&] { add_sampled(build_context, entry, method); });
  }

  void set_point(std::uint64_t member, std::span<double> point, const ModelCache& /*model_cache*/) const override {
    point.back() = static_cast<double>(member);
    for (std::size_t d = 0; d < factors.size(); ++d)
      point[factors[d]] = distributions_[d].quantile(samplers_[d].fraction(member));
  }

  void bind(BuildContext& reader, const MemberEvaluator& evaluator, bool is_nested) override {
    const std::vector<OutputVariable>& results = evaluator.results;
    const bool is_paired = results[results.size() / 2].name == results.front().name + ".change";
    const std::size_t own = is_paired ? results.size() / 2 : results.size();
    targets_.width = evaluator.width();
    targets_.own = targets_.distinct = is_paired ? own : targets_.width;
    for (const WholeArray& array : evaluator.whole_arrays) targets_.distinct -= array.column_count;
    targets_.is_nested = is_nested;
    if (!is_nested) noun = "member";
    if (is_nested) statistics.push_back(plain_result("replications"));
    for (std::size_t k = 0; k < own; ++k) {
      for (const char* suffix : {".mean", ".sd", ".se", ".ci_low", ".ci_high", ".p05", ".p50", ".p95"})
        statistics.push_back({results[k].name + suffix, results[k].term});
      MinMax::list(results[k], !is_nested, statistics);
    }
    for (std::size_t k = 0; is_paired && k < own; ++k) {
      for (const char* suffix : {".se", ".ci_low", ".ci_high"})
        statistics.push_back({results[k].name + ".mean.change" + suffix, results[k].term});
    }
    for (const KeyResult& each : evaluator.key_results)
      key_results.push_back({each.name + ".mean", each.name + ".ci_low", each.name + ".ci_high"});
    if (precision_) targets_.precision = read_precision(reader, results);
  }

  std::uint64_t next_pause(std::uint64_t done) const override {
    std::uint64_t pause = targets_.precision ? fewest_for_precision : count;
    while (pause <= done) pause += pause / 10 + 1;
    return std::min(pause, count);
  }

  std::unique_ptr<Aggregator> make_aggregator() const override {
    return std::make_unique<ReplicationAggregator>(targets_);
  }

  TextTable format_summary(const MemberEvaluator& evaluator, const Results& results) const override {
    TextTable lines{{"", "mean", "95% interval", "sd", "least", "member", "greatest", "member"}};
    for (const KeyResult& each : evaluator.key_results) {
      if (lines.size() > 1 && is_steady(results, each.name)) continue;
      const auto of = [&](const char* suffix, int digits) { return shown(results, each.name + suffix, digits); };
      const std::string low = of(".ci_low", 5);
      lines.push_back({each.name, of(".mean", 6), low.substr(0, low.find(' ')) + " to " + of(".ci_high", 5),
                       of(".sd", 3), of(".min", 4), of(".min_member", 10), of(".max", 4), of(".max_member", 10),
                       missing_text(results, each.name)});
    }
    return lines;
  }

  void declare_figures(const MemberEvaluator& evaluator, const ModelCache& model_cache,
                       plot::FigureSet& figure_set) const override {
    for (const KeyResult& result : first_few(evaluator.key_results))
      figure_set.figures.push_back({result.name, {{.mark = plot::Mark::histogram, .x = result.name}}});
    for (std::size_t d = 0; d < std::min<std::size_t>(factors.size(), 4); ++d) {
      const std::string& result = evaluator.key_results.front().name;
      const std::string& path = model_cache.factors()[factors[d]].name;
      figure_set.figures.push_back({fmt::format("{} against {}", result, path),
                                    {{.mark = plot::Mark::points, .x = path, .y = result, .flag = "outcome"}}});
    }
  }

 private:
  void add_sampled(StudyBuildContext& build_context, const ConfigNode& entry, Sampler::Method method) {
    auto [factor, distribution] = read_sampled_path(build_context, entry);
    distributions_.push_back(std::move(distribution));
    samplers_.emplace_back(method, static_cast<std::uint64_t>(build_context.compiled().seed),
                           build_context.factors[factor].path, factors.size(), count);
    factors.push_back(factor);
  }

  Precision read_precision(BuildContext& reader, const std::vector<OutputVariable>& results) const {
    std::string name = precision_["of"].text();
    if (name.ends_with(".mean") && std::ranges::count(results, name, &OutputVariable::name) == 0)
      name.resize(name.size() - 5);
    Precision precision{name, find_result(precision_["of"], name, results)};
    if (!precision_["abs"] && !precision_["rel"]) precision_.fail("needs 'abs' or 'rel'");
    if (precision_["abs"])
      precision.absolute =
          as_difference(reader.bound(precision_["abs"], results[precision.result].term, name), precision_["abs"]);
    precision.relative = reader.number_or(precision_["rel"], 0);
    return precision;
  }

  ConfigNode precision_;  ///< good only while the scenario is read
  ReplicationTargets targets_;
  std::vector<Distribution> distributions_;
  std::vector<Sampler> samplers_;
};

}  // namespace

FieldSchemas replication_fields() {
  const FieldSchemas precision{
      field::text("of", "A result.").required(),
      field::value("abs", std::nullopt, "How far the 95% interval of its mean may reach to each side.").positive(),
      field::value("rel", dimensions::none, "The same, as a share of the mean. The two add up.").positive(),
  };
  return {
      field::whole("replications", "How many runs, each with its own random numbers.").between(1, limits::members),
      field::map("sample", distribution_field("", std::nullopt, ""),
                 "Paths whose values each replication or sample draws."),
      field::choice("sampling", {"random", "latin_hypercube", "sobol"},
                    "How they are drawn; by default at random, or for sobol_indices by sobol."),
      field::object("precision", precision, "Stop as soon as a mean is this precise; 'replications' is then the most."),
  };
}

std::unique_ptr<Design> read_replications(StudyBuildContext& build_context, const ConfigNode& study) {
  return std::make_unique<Replications>(build_context, study);
}

}  // namespace simrun::study
