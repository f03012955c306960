#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/math/elementary.hpp"
#include "core/text.hpp"
#include "observe/figures/figure.hpp"
#include "study/designs/designs.hpp"

namespace simrun::study {
namespace {

constexpr const char* step_path = "integrator.step";

struct RichardsonEstimate {
  double order = not_a_number;
  double value = not_a_number;
  double error = not_a_number;  ///< of the finest run
};

/// Richardson's extrapolation, with the order that the last three values show.
RichardsonEstimate limit_of(double coarse, double middle, double fine) {
  const double first = middle - coarse;
  const double second = fine - middle;
  if (std::isnan(first + second)) return {};
  if (std::abs(second) <= 256 * epsilon * std::abs(fine)) return {not_a_number, fine, std::abs(second)};
  const double ratio = first / second;
  const double order = elementary().log(std::abs(ratio)) / std::numbers::ln2;
  if (std::abs(ratio) <= 1) return {order};
  // Differences that change sign follow no power law, so nothing better than the finest value is known.
  if (ratio < 0) return {order, fine, std::abs(second)};
  return {order, fine + second / (ratio - 1), std::abs(second / (ratio - 1))};
}

class ConvergenceAggregator final : public Aggregator {
 public:
  ConvergenceAggregator(const std::vector<OutputVariable>& results, std::size_t factor, std::uint64_t count)
      : results_(results),
        factor_(factor),
        steps_(count, not_a_number),
        found_(count, std::vector<double>(results.size(), not_a_number)) {}

  void add(std::uint64_t member, Point point, std::span<const double> results) override {
    steps_[member] = point[factor_];
    found_[member].assign(results.begin(), results.end());
  }

  void finalize(RunResults& report) const override {
    std::vector<std::string> unsettled;
    for (std::size_t k = 0; k < results_.size(); ++k) {
      const RichardsonEstimate limit = limit_for(k);
      report.results.insert(report.results.end(), {limit.order, limit.value, limit.error});
      if (std::isnan(limit.value) && !std::isnan(limit.order)) unsettled.push_back(results_[k].name);
    }
    if (unsettled.empty()) return;
    report.warnings.push_back({"not_converging", "the last halving changed " + listed(unsettled) +
                                                     " no less than the one before; the step is too long, or so short "
                                                     "that rounding has taken over"});
  }

  /// Each run's distance from the extrapolated value.
  std::vector<Dataset> datasets() const override {
    Dataset errors{"errors", {{.name = step_path, .dimension = dimensions::time}}};
    for (const OutputVariable& result : results_)
      errors.headings.push_back({.name = result.name, .dimension = result.term.dimension});
    for (std::size_t member = 0; member < found_.size(); ++member) {
      errors.cells.push_back(steps_[member]);
      for (std::size_t k = 0; k < results_.size(); ++k)
        errors.cells.push_back(std::abs(found_[member][k] - limit_for(k).value));
    }
    return {errors};
  }

 private:
  RichardsonEstimate limit_for(std::size_t k) const {
    const std::size_t last = found_.size() - 1;
    return limit_of(found_[last - 2][k], found_[last - 1][k], found_[last][k]);
  }

  const std::vector<OutputVariable>& results_;
  std::size_t factor_;
  std::vector<double> steps_;
  std::vector<std::vector<double>> found_;
};

class Convergence final : public Design {
 public:
  Convergence(std::size_t factor, std::uint64_t halvings) {
    noun = "run";
    keys = {"convergence"};
    factors = {factor};
    count = halvings + 1;
  }

  void set_point(std::uint64_t member, std::span<double> point, const ModelCache& model_cache) const override {
    try {
      ModelInstance instance;
      model_cache.prepare(point, instance);
      point[factors.front()] = std::ldexp(ModelCache::value_of(step_path, instance), -static_cast<int>(member));
    } catch (const InputError&) {
      point[factors.front()] = not_a_number;  // the member then fails, with the reason
    }
  }

  void bind(BuildContext& /*reader*/, const MemberEvaluator& evaluator, bool is_nested) override {
    if (!is_nested) noun = "member";
    results_ = evaluator.results;
    for (const OutputVariable& result : evaluator.results) {
      statistics.insert(statistics.end(), {plain_result(result.name + ".order"),
                                           {result.name + ".extrapolated", result.term},
                                           {result.name + ".error", result.term}});
    }
    for (const KeyResult& each : evaluator.key_results) {
      for (const char* suffix : {".order", ".error"}) key_results.push_back({each.name + suffix});
    }
  }

  std::unique_ptr<Aggregator> make_aggregator() const override {
    return std::make_unique<ConvergenceAggregator>(results_, factors.front(), count);
  }

  TextTable format_summary(const MemberEvaluator& evaluator, const Results& results) const override {
    TextTable lines{{"", "order", "extrapolated", "error of the last"}};
    for (const KeyResult& each : evaluator.key_results) {
      lines.push_back({each.name, shown(results, each.name + ".order", 3),
                       shown(results, each.name + ".extrapolated", 12), shown(results, each.name + ".error", 2)});
    }
    return lines;
  }

  void declare_figures(const MemberEvaluator& evaluator, const ModelCache& /*model_cache*/,
                       plot::FigureSet& figure_set) const override {
    for (const KeyResult& each : first_few(evaluator.key_results)) {
      const plot::Layer errors{.mark = plot::Mark::line_points, .x = step_path, .y = each.name, .source = "errors"};
      figure_set.figures.push_back({"Error of " + each.name, {errors}, {.log = true}, {.label = "error", .log = true}});
    }
  }

 private:
  std::vector<OutputVariable> results_;
};

}  // namespace

FieldSchema convergence_field() {
  return field::object("convergence",
                       {field::whole("halvings", "How many times the step is halved.").between(2, 30).with_default(3)},
                       "Runs a fixed-step method with ever shorter steps, to find its order and its error.");
}

std::unique_ptr<Design> read_convergence(StudyBuildContext& build_context, const ConfigNode& convergence) {
  const auto halvings = static_cast<std::uint64_t>(build_context.reader.number(convergence["halvings"]));
  return std::make_unique<Convergence>(build_context.add_factor(step_path, convergence), halvings);
}

}  // namespace simrun::study
