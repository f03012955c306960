/// Variance-based sensitivity, on Saltelli's design with Jansen's estimators.
///
/// Each sample is a block of d + 2 members: independent points A and B, and for each path i the point C_i, which is A
/// with B's value of that path. For a result f, these have the means V, V_i and VT_i:
///
///     v = (f(A) - f(B))^2 / 2,    v - (f(B) - f(C_i))^2 / 2,    (f(A) - f(C_i))^2 / 2.
///
/// V is the variance of f, V_i / V the first-order index and VT_i / V the total one. A and the C_i also share their
/// random numbers, so the model's own chance counts as one more input, which has no index.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/limits.hpp"
#include "core/statistics/running_moments.hpp"
#include "core/text.hpp"
#include "observe/figures/figure.hpp"
#include "study/designs/designs.hpp"
#include "study/designs/sampled_path.hpp"
#include "study/read/names.hpp"

namespace simrun::study {
namespace {

constexpr std::array<const char*, 2> sobol_orders{"first_order", "total_order"};

/// The ratio R of the means of u and v, with the delta method's interval: that of the mean of (u - R v) / mean(v).
class RatioOfMeans {
 public:
  void add(double u, double v) {
    u_.add(u);
    v_.add(v);
    difference_.add(u - v);
  }

  double ratio() const { return v_.mean() > 0 ? u_.mean() / v_.mean() : not_a_number; }

  double margin() const {
    if (u_.count() < 2 || std::isnan(ratio())) return not_a_number;
    const auto variance = [&](const RunningMoments& moments) {
      const double fraction = moments.standard_error() / v_.mean();
      return fraction * fraction;
    };
    const double r = ratio();
    const double of_ratio = (1 - r) * (variance(u_) - r * variance(v_)) + r * variance(difference_);
    return student_margin(u_.count() - 1) * std::sqrt(std::max(of_ratio, 0.0));
  }

 private:
  RunningMoments u_;
  RunningMoments v_;
  RunningMoments difference_;
};

struct SobolTarget {
  std::string name;
  std::size_t result;
};

class SobolAggregator final : public Aggregator {
 public:
  SobolAggregator(const std::vector<SobolTarget>& targets, std::size_t paths, const std::string& note)
      : targets_(targets),
        note_(note),
        estimates_(targets.size(),
                   {std::vector<double>(paths + 2, not_a_number), std::vector<RatioOfMeans>(2 * paths)}) {}

  void add(std::uint64_t member, Point /*point*/, std::span<const double> results) override {
    for (std::size_t k = 0; k < targets_.size(); ++k) {
      Estimate& estimate = estimates_[k];
      const std::size_t index = member % estimate.block.size();
      estimate.block[index] = results[targets_[k].result];
      has_whole_block_ = has_whole_block_ || index == 0;
      if (has_whole_block_ && index + 1 == estimate.block.size()) estimate.add_block();
    }
  }

  void finalize(RunResults& report) const override {
    for (std::size_t k = 0; k < targets_.size(); ++k) {
      const Estimate& estimate = estimates_[k];
      for (const RatioOfMeans& index : estimate.indices) {
        const double margin = index.margin();
        report.results.insert(report.results.end(), {index.ratio(), index.ratio() - margin, index.ratio() + margin});
      }
      report.results.insert(report.results.end(), {estimate.values.mean(), estimate.values.sd()});
      const std::string& name = targets_[k].name;
      if (estimate.left_out > 0) {
        report.warnings.push_back(
            {"missing", fmt::format("{} lacks a value in {} of the samples, which its indices leave "
                                    "out, so they may be biased",
                                    name, estimate.left_out)});
      }
      if (estimate.values.sd() == 0)
        report.warnings.push_back({"constant_result", name + " does not vary, so it has no Sobol indices"});
    }
    if (!note_.empty()) report.notes.push_back(note_);
  }

 private:
  struct Estimate {
    void add_block() {
      if (std::ranges::any_of(block, [](double value) { return std::isnan(value); })) {
        ++left_out;
        return;
      }
      const auto half_square = [](double x) { return x * x / 2; };
      const std::size_t paths = block.size() - 2;
      const double v = half_square(block[0] - block[1]);
      values.add(block[0]);
      values.add(block[1]);
      for (std::size_t i = 0; i < paths; ++i) {
        indices[i].add(v - half_square(block[1] - block[2 + i]), v);
        indices[paths + i].add(half_square(block[0] - block[2 + i]), v);
      }
    }

    std::vector<double> block;          ///< f(A), f(B), then each f(C_i)
    std::vector<RatioOfMeans> indices;  ///< of the first order, then the total ones
    RunningMoments values{};
    std::uint64_t left_out = 0;
  };

  const std::vector<SobolTarget>& targets_;
  const std::string& note_;
  std::vector<Estimate> estimates_;
  bool has_whole_block_ = false;  ///< a part of a study may start within a block
};

class SobolIndices final : public Design {
 public:
  SobolIndices(StudyBuildContext& build_context, const ConfigNode& study) : of_(study["sobol_indices"]["of"]) {
    keys = {"sobol_indices", "sample", "sampling"};
    const std::vector<ConfigNode> entries = study["sample"].items();
    if (entries.empty())
      study["sobol_indices"].fail(R"(needs uncertain paths; add "sample": {"k": {"uniform": {"min": 1, "max": 2}}})");
    if (2 * entries.size() > Sampler::max_sobol_dimensions)
      study["sample"].fail(fmt::format("has too many paths for sobol_indices, which takes at most {}",
                                       Sampler::max_sobol_dimensions / 2));
    const ConfigNode size = study["sobol_indices"]["samples"];
    const auto samples = static_cast<std::uint64_t>(build_context.reader.number(size));
    count = samples * (entries.size() + 2);
    if (static_cast<double>(count) > limits::members)
      size.fail(fmt::format("makes {} members, and the limit is {}", count, rounded_text(limits::members)));
    const Sampler::Method method = sampling_method(study["sampling"], Sampler::Method::sobol);
    if (method != Sampler::Method::random)
      note_ = "the intervals take the samples as independent; being evenly spread, they usually come closer than that";
    const auto seed = static_cast<std::uint64_t>(build_context.compiled().seed);
    for (const ConfigNode& entry : entries) {
      build_context.reader.diagnostics.attempt([&] {
        SampledPath sampled = read_sampled_path(build_context, entry);
        const std::string& path = build_context.factors[sampled.factor].path;
        samplers_.emplace_back(method, seed, path, factors.size(), samples);
        samplers_.emplace_back(method, seed, path + " again", entries.size() + factors.size(), samples);
        distributions_.push_back(std::move(sampled.distribution));
        paths_.push_back(entry.key());
        factors.push_back(sampled.factor);
      });
    }
  }

  void set_point(std::uint64_t member, std::span<double> point, const ModelCache& /*model_cache*/) const override {
    const std::uint64_t sample = member / (factors.size() + 2);
    const std::uint64_t index = member % (factors.size() + 2);
    point.back() = static_cast<double>(2 * sample + (index == 1 ? 1 : 0));
    for (std::size_t i = 0; i < factors.size(); ++i) {
      const Sampler& sampler = samplers_[2 * i + (index == 1 || index == 2 + i ? 1 : 0)];
      point[factors[i]] = distributions_[i].quantile(sampler.fraction(sample));
    }
  }

  void bind(BuildContext& /*reader*/, const MemberEvaluator& evaluator, bool is_nested) override {
    if (is_nested) noun = "run";
    for (const ConfigNode& item : one_or_many(of_)) {
      const std::string& name = item.text();
      if (std::ranges::count(targets_, name, &SobolTarget::name) > 0) item.fail(quote(name) + " is listed twice");
      targets_.push_back({name, find_result(item, name, evaluator.results)});
      for (const char* order : sobol_orders) {
        for (const std::string& path : paths_) {
          const std::string index = index_name(name, order, path);
          for (const char* suffix : {"", ".ci_low", ".ci_high"}) statistics.push_back(plain_result(index + suffix));
          key_results.push_back({index, index + ".ci_low", index + ".ci_high"});
        }
      }
      for (const char* suffix : {".mean", ".sd"})
        statistics.push_back({name + suffix, evaluator.results[targets_.back().result].term});
    }
    key_results.resize(std::min<std::size_t>(key_results.size(), 12));
  }

  std::unique_ptr<Aggregator> make_aggregator() const override {
    return std::make_unique<SobolAggregator>(targets_, factors.size(), note_);
  }

  TextTable format_summary(const MemberEvaluator& /*evaluator*/, const Results& results) const override {
    constexpr std::size_t max_ranked = 24;
    TextTable lines;
    for (const SobolTarget& target : targets_) {
      lines.push_back({target.name, "first order", "95% interval", "total order", "95% interval"});
      std::vector<std::string> ranked = paths_;
      std::ranges::stable_sort(ranked, std::greater(), [&](const std::string& path) {
        return results.at(index_name(target.name, sobol_orders.back(), path)).value_or(0);
      });
      for (const std::string& path : std::span(ranked).first(std::min(ranked.size(), max_ranked))) {
        lines.push_back({"  " + path});
        for (const char* order : sobol_orders) {
          const auto fraction = [&](const char* suffix) {
            const std::optional<double> value = results.at(index_name(target.name, order, path) + suffix);
            return value ? fmt::format("{:.3f}", *value) : "none";
          };
          lines.back().insert(lines.back().end(), {fraction(""), fraction(".ci_low") + " to " + fraction(".ci_high")});
        }
      }
    }
    return lines;
  }

  void declare_figures(const MemberEvaluator& /*evaluator*/, const ModelCache& /*model_cache*/,
                       plot::FigureSet& figure_set) const override {
    for (const SobolTarget& target : std::span(targets_).first(std::min<std::size_t>(targets_.size(), 4))) {
      figure_set.figures.push_back(bars_of(target.name, sobol_orders.front(), "First-order"));
      figure_set.figures.push_back(bars_of(target.name, sobol_orders.back(), "Total-order"));
    }
  }

 private:
  static std::string index_name(const std::string& result, const char* order, const std::string& path) {
    return fmt::format("{}.{}.{}", result, order, path);
  }

  plot::Figure bars_of(const std::string& result, const char* order, const char* title) const {
    const auto indices = [first = index_name(result, order, paths_.front()),
                          paths = paths_](const plot::LayerContext& seen) {
      Dataset bars{"indices", {{"path", paths}, {"index"}, {"low"}, {"high"}}};
      const std::vector<ColumnInfo>& names = seen.results.headings;
      auto cell = seen.results.cells.begin() + (std::ranges::find(names, first, &ColumnInfo::name) - names.begin());
      for (std::size_t i = 0; i < paths.size() && cell != seen.results.cells.end(); ++i, cell += 3)
        bars.cells.insert(bars.cells.end(), {static_cast<double>(i), cell[0], cell[1], cell[2]});
      return bars;
    };
    return {fmt::format("{} Sobol indices of {}", title, result),
            {{.mark = plot::Mark::bars, .x = "index", .y = "path", .low = "low", .high = "high", .compute = indices}},
            {.label = "share of the variance"}};
  }

  ConfigNode of_;  ///< good only while the scenario is read
  std::vector<SobolTarget> targets_;
  std::vector<std::string> paths_;
  std::vector<Distribution> distributions_;
  std::vector<Sampler> samplers_;  ///< of A and of B, for each path in turn
  std::string note_;
};

}  // namespace

FieldSchema sobol_indices_field() {
  const FieldSchemas keys{
      names_field("of", "The results.").required(),
      field::whole("samples", "How many. Each takes a run for every path, and two more. A power of two is best.")
          .between(2, limits::members)
          .with_default(1024),
  };
  return field::object("sobol_indices", keys, "The share of a result's variance that each path of 'sample' causes.");
}

std::unique_ptr<Design> read_sobol_indices(StudyBuildContext& build_context, const ConfigNode& study) {
  return std::make_unique<SobolIndices>(build_context, study);
}

}  // namespace simrun::study
