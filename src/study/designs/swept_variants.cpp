#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "observe/figures/figure.hpp"
#include "study/designs/designs.hpp"

namespace simrun::study {
namespace {

/// The sweep's statistics over all the members, and then over those of each variant.
class SweptVariantsAggregator final : public Aggregator {
 public:
  SweptVariantsAggregator(const Design& sweep, std::uint64_t variants) : sweep_count_(sweep.count) {
    for (std::uint64_t k = 0; k <= variants; ++k) parts_.push_back(sweep.make_aggregator());
  }

  void add(std::uint64_t member, Point point, std::span<const double> results) override {
    parts_.front()->add(member, point, results);
    parts_[1 + member / sweep_count_]->add(member, point, results);
  }

  void finalize(RunResults& report) const override {
    for (const auto& part : parts_) part->finalize(report);
  }

 private:
  std::uint64_t sweep_count_;
  std::vector<std::unique_ptr<Aggregator>> parts_;
};

class SweptVariants final : public Design {
 public:
  SweptVariants(std::unique_ptr<Design> variants, std::unique_ptr<Design> sweep, const StudyBuildContext& build_context)
      : variants_(std::move(variants)), sweep_(std::move(sweep)), needs_swept_value_(build_context.has_opened()) {
    keys = {"variants", "sweep"};
    count = variants_->count * sweep_->count;
    factors = variants_->factors;
    std::ranges::copy(sweep_->factors, std::back_inserter(factors));
    for (const FactorLevel& variant : build_context.factors[factors.front()].options) names_.push_back(variant.label);
  }

  void set_point(std::uint64_t member, std::span<double> point, const ModelCache& model_cache) const override {
    variants_->set_point(member / sweep_->count, point, model_cache);
    sweep_->set_point(member % sweep_->count, point, model_cache);
  }

  /// The whole sweep is probed on the base, and each variant once.
  std::vector<ProbePoint> samples(Point origin, const ModelCache& model_cache) const override {
    std::vector<double> base(origin.begin(), origin.end());
    variants_->set_point(0, base, model_cache);
    std::vector<ProbePoint> all = sweep_->samples(base, model_cache);
    std::ranges::move(variants_->samples(needs_swept_value_ ? all.front().point : base, model_cache),
                      std::back_inserter(all));
    return all;
  }

  void bind(BuildContext& reader, const MemberEvaluator& evaluator, bool is_nested) override {
    sweep_->bind(reader, evaluator, is_nested);
    statistics = sweep_->statistics;
    for (const std::string& name : names_) {
      for (const OutputVariable& each : sweep_->statistics) statistics.push_back({name + "." + each.name, each.term});
    }
  }

  std::unique_ptr<Aggregator> make_aggregator() const override {
    return std::make_unique<SweptVariantsAggregator>(*sweep_, variants_->count);
  }

  TextTable format_summary(const MemberEvaluator& evaluator, const Results& results) const override {
    constexpr std::size_t max_lines = 24;
    TextTable lines{{"", "", "least", "member", "greatest", "member"}};
    for (const KeyResult& result : evaluator.key_results) {
      if (lines.size() > 1 && lines.size() + names_.size() > max_lines) break;
      for (std::size_t v = 0; v < std::min(names_.size(), 2 * max_lines); ++v) {
        const std::string name = names_[v] + "." + result.name;
        lines.push_back({v == 0 ? result.name : "", names_[v], shown(results, name + ".min"),
                         shown(results, name + ".min_member", 10), shown(results, name + ".max"),
                         shown(results, name + ".max_member", 10)});
      }
    }
    return lines;
  }

  /// The sweep's own figures, with a series for each variant. One that has series already is drawn by member.
  void declare_figures(const MemberEvaluator& evaluator, const ModelCache& model_cache,
                       plot::FigureSet& figure_set) const override {
    sweep_->declare_figures(evaluator, model_cache, figure_set);
    for (plot::Figure& figure : figure_set.figures) {
      const plot::Layer& own = figure.layers.front();
      if (own.mark == plot::Mark::heat || !own.group.empty())
        figure = {figure.title, {{.mark = plot::Mark::points, .x = "member", .y = figure.title, .flag = "outcome"}}};
      figure.layers.front().group = model_cache.factors()[factors.front()].name;
    }
  }

 private:
  std::unique_ptr<Design> variants_;
  std::unique_ptr<Design> sweep_;
  bool needs_swept_value_;  ///< the scenario leaves a required field to the sweep
  std::vector<std::string> names_;
};

}  // namespace

std::unique_ptr<Design> read_swept_variants(StudyBuildContext& build_context, const ConfigNode& study) {
  std::unique_ptr<Design> variants = read_variants(build_context, study["variants"]);
  std::unique_ptr<Design> sweep = read_sweep(build_context, study["sweep"]);
  const double members = static_cast<double>(variants->count) * static_cast<double>(sweep->count);
  if (members > limits::members)
    study["sweep"].fail(fmt::format("has {} members with the variants, and the limit is {}", rounded_text(members),
                                    rounded_text(limits::members)));
  return std::make_unique<SweptVariants>(std::move(variants), std::move(sweep), build_context);
}

}  // namespace simrun::study
