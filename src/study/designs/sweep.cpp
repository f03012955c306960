#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "observe/figures/figure.hpp"
#include "scenario/tables/signal_reader.hpp"
#include "study/designs/designs.hpp"
#include "study/designs/min_max.hpp"
#include "study/designs/sweep_axis.hpp"

namespace simrun::study {
namespace {

class SweepAggregator final : public Aggregator {
 public:
  explicit SweepAggregator(std::size_t width) : extremes_(width) {}

  void add(std::uint64_t member, Point /*point*/, std::span<const double> results) override {
    for (std::size_t k = 0; k < results.size(); ++k) extremes_[k].add(member, results[k]);
  }

  void finalize(RunResults& report) const override {
    for (const MinMax& each : extremes_) each.finalize(true, report.results);
  }

 private:
  std::vector<MinMax> extremes_;
};

class Sweep final : public Design {
 public:
  /// The axes of a grid cross each other. Those of a table run side by side.
  Sweep(std::vector<SweepAxis> axes, bool is_grid) : axes_(std::move(axes)), is_grid_(is_grid) {
    keys = {"sweep"};
    for (const SweepAxis& axis : axes_) {
      factors.push_back(axis.factor);
      count = is_grid ? count * axis.count : axis.count;
    }
  }

  void set_point(std::uint64_t member, std::span<double> point, const ModelCache& /*model_cache*/) const override {
    for (std::size_t a = axes_.size(); a-- > 0;) {
      point[axes_[a].factor] = axes_[a].at(member % axes_[a].count);
      if (is_grid_) member /= axes_[a].count;
    }
  }

  /// Each axis in turn goes through its values, or to its ends. A faulty number fails only its member, but a faulty
  /// name is a slip in the study.
  std::vector<ProbePoint> samples(Point origin, const ModelCache& model_cache) const override {
    constexpr std::uint64_t max_numbers = 16;
    constexpr std::uint64_t max_options = 256;
    std::vector<ProbePoint> all;
    const auto add = [&](std::uint64_t member, bool must_be_valid) {
      all.push_back({{origin.begin(), origin.end()}, must_be_valid});
      set_point(member, all.back().point, model_cache);
    };
    std::uint64_t stride = 1;
    for (std::size_t a = axes_.size(); a-- > 0;) {
      const bool has_options = !model_cache.factors()[axes_[a].factor].options.empty();
      const std::uint64_t leading = std::min(axes_[a].count - 1, has_options ? max_options : max_numbers);
      for (std::uint64_t i = 0; axes_[a].is_listed() && i < leading; ++i) add(i * stride, has_options);
      if (all.empty()) add(0, false);
      add(axes_[a].index_of_max() * stride, has_options);
      add((axes_[a].count - 1) * stride, has_options);
      if (is_grid_) stride *= axes_[a].count;
    }
    add(count - 1, false);
    return all;
  }

  void bind(BuildContext& /*reader*/, const MemberEvaluator& evaluator, bool /*is_nested*/) override {
    width_ = evaluator.width();
    for (const OutputVariable& result : evaluator.results) MinMax::list(result, true, statistics);
  }

  std::unique_ptr<Aggregator> make_aggregator() const override { return std::make_unique<SweepAggregator>(width_); }

  TextTable format_summary(const MemberEvaluator& evaluator, const Results& results) const override {
    TextTable lines{{"", "least", "member", "greatest", "member"}};
    for (const KeyResult& each : evaluator.key_results) {
      const std::string& name = each.name;
      if (lines.size() > 1 && is_steady(results, name)) continue;
      lines.push_back({name, shown(results, name + ".min"), shown(results, name + ".min_member", 10),
                       shown(results, name + ".max"), shown(results, name + ".max_member", 10),
                       missing_text(results, name)});
    }
    return lines;
  }

  void declare_figures(const MemberEvaluator& evaluator, const ModelCache& model_cache,
                       plot::FigureSet& figure_set) const override {
    for (const KeyResult& result : first_few(evaluator.key_results))
      figure_set.figures.push_back(figure_of(result, model_cache));
  }

 private:
  plot::Figure figure_of(const KeyResult& result, const ModelCache& model_cache) const {
    using plot::Mark;
    const auto factor = [&](const SweepAxis& axis) -> const Factor& { return model_cache.factors()[axis.factor]; };
    plot::Layer layer{.mark = Mark::points,
                      .x = "member",
                      .y = result.name,
                      .low = result.low,
                      .high = result.high,
                      .flag = "outcome"};
    if (axes_.size() > (is_grid_ ? 2 : 1)) return {result.name, {layer}};
    // The longer axis runs across. A short second one gives a line for each value, and a long one a map.
    const bool swaps = axes_.front().count < axes_.back().count || !factor(axes_.front()).options.empty();
    const SweepAxis& across = swaps ? axes_.back() : axes_.front();
    const SweepAxis& other = swaps ? axes_.front() : axes_.back();
    layer.x = factor(across).name;
    if (is_grid_ && factor(across).options.empty()) layer.mark = Mark::line_points;
    if (axes_.size() == 2 && other.count > 4 && factor(other).options.empty()) {
      layer = {.mark = Mark::heat, .x = layer.x, .y = factor(other).name, .value = result.name, .flag = "outcome"};
      return {result.name, {layer}, {.log = across.is_log}, {.log = other.is_log}};
    }
    if (axes_.size() == 2) layer.group = factor(other).name;
    return {result.name, {layer}, {.log = across.is_log}};
  }

  std::vector<SweepAxis> axes_;
  bool is_grid_;
  std::size_t width_ = 0;
};

}  // namespace

FieldSchema sweep_field() {
  const FieldSchemas range{
      field::value("from", std::nullopt, "The first value.").required(),
      field::value("to", std::nullopt, "The last value.").required(),
      field::whole("count", "How many values, with both ends.").between(1, limits::members).required(),
      field::boolean("log", "Space them by equal ratios.").with_default(Json::boolean(false)),
  };
  const FieldSchema values =
      field::one_of("", {field::list("", field::anything("", ""), "").between(1), field::object("", range, "")},
                    "The values of one path: a list, or a range.");
  const FieldSchemas file{
      field::file("file", "A table with a column for each path, and a row for each member.").required(), units_field(),
      where_field()};
  return field::one_of("sweep", {field::object("", file, "").marked_by("file"), field::map("", values, "")},
                       "Paths and their values. Every combination is a member, and the last path varies fastest.");
}

std::vector<Setting> initial_overrides_of(const ConfigNode& sweep) {
  std::vector<Setting> settings;
  for (const ConfigNode& axis : sweep.has("file") ? std::vector<ConfigNode>{} : sweep.items())
    settings.push_back({axis.key(), axis.is(Json::Type::array) ? axis.json().items().front() : axis["from"].json()});
  return settings;
}

std::unique_ptr<Design> read_sweep(StudyBuildContext& build_context, const ConfigNode& sweep) {
  if (sweep.has("file")) return std::make_unique<Sweep>(read_axes_from_file(build_context, sweep), false);
  if (sweep.items().empty()) sweep.fail(R"(varies nothing; give a path and its values, as in {"k": [1, 2, 5]})");
  std::vector<SweepAxis> axes;
  double members = 1;
  for (const ConfigNode& entry : sweep.items()) {
    build_context.reader.diagnostics.attempt([&] {
      axes.push_back(read_axis(build_context, entry));
      members *= static_cast<double>(axes.back().count);
    });
  }
  if (members > limits::members)
    sweep.fail(
        fmt::format("has {} members, and the limit is {}", rounded_text(members), rounded_text(limits::members)));
  return std::make_unique<Sweep>(std::move(axes), true);
}

}  // namespace simrun::study
