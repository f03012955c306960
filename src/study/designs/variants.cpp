#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "observe/figures/figure.hpp"
#include "scenario/scope.hpp"
#include "study/designs/designs.hpp"

namespace simrun::study {
namespace {

/// True for the interval of a difference, which the replications of a variant give.
bool is_paired(const OutputVariable& result) { return result.name.find(".change.") != std::string::npos; }

class VariantAggregator final : public Aggregator {
 public:
  VariantAggregator(const std::vector<bool>& paired, std::uint64_t count)
      : paired_(paired), found_(count, std::vector<double>(paired.size(), not_a_number)) {}

  void add(std::uint64_t member, Point /*point*/, std::span<const double> results) override {
    found_[member].assign(results.begin(), results.end());
  }

  void finalize(RunResults& report) const override {
    for (std::size_t v = 0; v < found_.size(); ++v) {
      for (std::size_t k = 0; k < paired_.size(); ++k) {
        if (v > 0 || !paired_[k]) report.results.push_back(found_[v][k]);
        if (v > 0 && !paired_[k]) report.results.push_back(found_[v][k] - found_[0][k]);
      }
    }
  }

 private:
  const std::vector<bool>& paired_;
  std::vector<std::vector<double>> found_;
};

class Variants final : public Design {
 public:
  Variants(std::size_t factor, std::vector<std::string> names) : names_(std::move(names)) {
    keys = {"variants"};
    factors = {factor};
    count = names_.size();
  }

  void set_point(std::uint64_t member, std::span<double> point, const ModelCache& /*model_cache*/) const override {
    point[factors.front()] = static_cast<double>(member);
  }

  std::vector<ProbePoint> samples(Point origin, const ModelCache& model_cache) const override {
    std::vector<ProbePoint> all(count, {{origin.begin(), origin.end()}, true});
    for (std::uint64_t member = 0; member < count; ++member) set_point(member, all[member].point, model_cache);
    return all;
  }

  void bind(BuildContext& /*reader*/, const MemberEvaluator& evaluator, bool /*is_nested*/) override {
    for (const OutputVariable& result : evaluator.results) paired_.push_back(is_paired(result));
    for (std::size_t v = 0; v < count; ++v) {
      for (const OutputVariable& result : evaluator.results) {
        const std::string name = names_[v] + "." + result.name;
        if (v > 0 || !is_paired(result)) statistics.push_back({name, result.term});
        if (v > 0 && !is_paired(result)) statistics.push_back({name + ".change", result.term});
      }
    }
  }

  std::unique_ptr<Aggregator> make_aggregator() const override {
    return std::make_unique<VariantAggregator>(paired_, count);
  }

  TextTable format_summary(const MemberEvaluator& evaluator, const Results& results) const override {
    constexpr std::size_t max_lines = 24;
    TextTable lines;
    for (const KeyResult& result : evaluator.key_results) {
      if (!lines.empty() && lines.size() + count > max_lines) break;
      for (std::size_t v = 0; v < std::min<std::size_t>(count, 2 * max_lines); ++v) {
        const std::string name = names_[v] + "." + result.name;
        lines.push_back({v == 0 ? result.name : "", names_[v], shown(results, name)});
        if (v == 0) continue;
        const std::string change = shown(results, name + ".change", 4);
        lines.back().push_back((change.starts_with('-') || change == "none" ? "" : "+") + change);
        if (const std::string low = shown(results, name + ".change.ci_low", 4); low != "none")
          lines.back().push_back(fmt::format("(95%: {} to {})", low, shown(results, name + ".change.ci_high", 4)));
      }
    }
    return lines;
  }

  void declare_figures(const MemberEvaluator& evaluator, const ModelCache& /*model_cache*/,
                       plot::FigureSet& figure_set) const override {
    for (const KeyResult& result : first_few(evaluator.key_results)) {
      const plot::Layer points{.mark = plot::Mark::points,
                               .x = "variant",
                               .y = result.name,
                               .low = result.low,
                               .high = result.high,
                               .flag = "outcome"};
      figure_set.figures.push_back({result.name, {points}});
    }
  }

 private:
  std::vector<std::string> names_;
  std::vector<bool> paired_;  ///< of each result
};

}  // namespace

FieldSchema variants_field() {
  return field::map("variants", field::map("", field::anything("", ""), "The paths that it changes, and their values."),
                    "Named changes to the scenario. Each is a member, after the unchanged 'base'.");
}

std::unique_ptr<Design> read_variants(StudyBuildContext& build_context, const ConfigNode& variants) {
  const std::vector<ConfigNode> entries = variants.items();
  if (entries.empty()) variants.fail(R"(has none; give a name and what it changes, as in {"stiff": {"k": 100}})");
  if (entries.size() > limits::variants)
    variants.fail(fmt::format("has {}, and the limit is {}; use a sweep", entries.size(), limits::variants));
  Factor factor{.name = "variant", .options = {{"base", {}}}};
  std::vector<std::string> names{"base"};
  for (const ConfigNode& variant : entries) {
    build_context.reader.diagnostics.attempt([&] {
      check_user_name(variant.key(), variant);
      FactorLevel option{variant.key(), {}};
      for (const ConfigNode& change : variant.items())
        option.settings.push_back({build_context.full_path(change.key(), change), change.json()});
      factor.options.push_back(std::move(option));
      names.push_back(variant.key());
    });
  }
  build_context.factors.push_back(std::move(factor));
  return std::make_unique<Variants>(build_context.factors.size() - 1, std::move(names));
}

}  // namespace simrun::study
