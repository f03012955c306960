#include "study/execution/ensemble.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "core/units/units.hpp"
#include "observe/figures/figure.hpp"
#include "study/evaluators/nested.hpp"

namespace simrun::study {
namespace {

std::string gap_message(const OutputVariable& gaps, double count) {
  const std::string name = gaps.name.substr(0, gaps.name.rfind('.'));
  return fmt::format("{} has no value in {} runs, which its checked statistics leave out; check {} too", name, count,
                     gaps.name);
}

}  // namespace

Ensemble::Ensemble(std::unique_ptr<ModelCache> model_cache, std::unique_ptr<MemberEvaluator> evaluator,
                   std::unique_ptr<Design> design)
    : Study(std::move(model_cache), std::move(evaluator), design->factors), design_(std::move(design)) {
  schema_.results = design_->statistics;
  if (!design_->noun.empty())
    schema_.results.insert(schema_.results.begin(), {plain_result("members"), plain_result("failed")});
  for (WholeArray array : this->evaluator().whole_arrays) {
    array.stride = design_->statistics.size() / this->evaluator().results.size();
    array.first_column = schema_.results.size() - design_->statistics.size() + array.stride * array.first_column;
    array.column_count *= array.stride;
    schema_.whole_arrays.push_back(std::move(array));
  }
}

void Ensemble::keep_arrays(const ConfigNode& results) {
  for (WholeArray& array : schema_.whole_arrays) {
    const std::string& name = array.elements->array;
    array.is_kept = std::ranges::any_of(results.items(), [&](const ConfigNode& item) {
      return item.text() == "final" || item.text() == name || item.text() == "final." + name;
    });
  }
}

void Ensemble::check_members(Batch& batch) const {
  Batch misses;
  misses.first = batch.first;
  for (const Expectation& expectation : expectations) {
    for (std::size_t i = 0; i < batch.count; ++i) {
      const double value = batch.results_of(i)[expectation.result];
      if (expectation.is_met_by(value) || batch.failure_of(i) != nullptr) continue;
      misses.add_miss(i, expectation, evaluator().results[expectation.result], value);
    }
  }
  for (const std::size_t gaps : gaps_of_members) {
    for (std::size_t i = 0; i < batch.count; ++i) {
      const double count = batch.results_of(i)[gaps];
      if (count > 0 && batch.failure_of(i) == nullptr)
        misses.add_message(i, MemberMessage::Kind::warning, "missing", gap_message(evaluator().results[gaps], count));
    }
  }
  if (misses.messages.empty()) return;
  batch.messages.insert(batch.messages.end(), misses.messages.begin(), misses.messages.end());
  batch.sort_messages();
}

void Ensemble::warn_of_gaps(RunResults& report, std::uint64_t failed) const {
  for (const std::size_t gaps : gaps_of_study) {
    if (report.results[gaps] > static_cast<double>(failed))
      report.warnings.push_back({"missing", gap_message(schema_.results[gaps], report.results[gaps])});
  }
}

void Ensemble::run_study(StudyContext& context) const {
  RunResults& report = context.report;
  const StudyJob work{*design_, evaluator(), model_cache(), context.origin, context.stop_token};
  ThreadExecutor threads;
  Executor& executor = context.options.executor ? *context.options.executor : threads;
  const MemberRange range = context.options.range.value_or(MemberRange{0, design_->count});
  const MemberLog member_log = run_design(
      work, range, executor, report, {[this](Batch& batch) { check_members(batch); }, context.show, &context.datasets});
  if (!design_->noun.empty())
    report.results.insert(report.results.begin(),
                          {static_cast<double>(member_log.members()), static_cast<double>(member_log.failed())});

  warn_of_gaps(report, member_log.failed());

  const std::vector<Check> missed = std::exchange(report.checks, {});
  const std::uint64_t judged = member_log.members() - member_log.failed();
  for (const std::string& name : checked) {
    const auto miss = std::ranges::find(missed, name, &Check::name);
    if (miss == missed.end() && judged == 0) continue;
    const std::string verdict =
        design_->noun.empty() ? " is as expected" : fmt::format(" is as expected in all {} members", judged);
    report.checks.push_back(miss != missed.end() ? *miss : Check{name, true, name + verdict});
  }
}

std::string Ensemble::format_partial_summary(const Results& results) const {
  if (design_->noun.empty()) return format_summary(results);
  const double members = results.at("members").value_or(0);
  const double failed = results.at("failed").value_or(0);
  return fmt::format("\n  {} member{}{}", members, members == 1 ? "" : "s",
                     failed > 0 ? fmt::format(", of which {} failed", failed) : "");
}

std::string Ensemble::format_summary(const Results& results) const {
  if (design_->noun.empty()) return aligned(design_->format_summary(evaluator(), results));
  const bool has_survivors = results.at("failed").value_or(0) < results.at("members").value_or(0);
  return format_partial_summary(results) +
         (has_survivors ? aligned(design_->format_summary(evaluator(), results)) : "");
}

namespace {

/// The unit of a member's column, where its heading gives none and its final value does.
std::string si_unit_for(const ColumnInfo& column, const std::vector<OutputVariable>& results) {
  const auto last = std::ranges::find(results, "final." + column.name, &OutputVariable::name);
  if (last == results.end() || !last->term.has_units) return "";
  const Dimension dimension = last->term.dimension.value_or(dimensions::none);
  const std::string unit = dimension == dimensions::none ? "" : si_unit(dimension);
  return parse_quantity("1 " + unit) ? unit : "";
}

}  // namespace

void Ensemble::declare_figures(plot::FigureSet& figure_set) const {
  if (table().kind != TableLayout::Kind::members) return declare_time_figures(figure_set);
  figure_set.trace = table().trace();
  design_->declare_figures(evaluator(), model_cache(), figure_set);
}

void Ensemble::declare_time_figures(plot::FigureSet& figure_set) const {
  constexpr std::size_t max_figures = 6;
  const std::vector<ColumnInfo>& own = model_cache().columns();
  const std::string& time = own.front().name;
  const bool has_one_factor = design_->factors.size() == 1 && std::ranges::count(design_->keys, "sample") == 0;
  const std::string group = has_one_factor ? table().factor_heading(design_->factors.front()).name : "member";
  for (std::size_t k = 1; k < std::min(own.size(), 1 + max_figures); ++k) {
    const auto band = [&](const char* statistic) { return Bands::column_name(own[k].name, statistic); };
    plot::Figure& figure =
        figure_set.figures.emplace_back(plot::Figure{.y = {.unit = si_unit_for(own[k], evaluator().results)}});
    if (!figure.y.unit.empty() && time == "t") figure.x.unit = "s";
    if (table().kind == TableLayout::Kind::trajectories) {
      figure.layers = {{.x = time, .y = own[k].name, .group = group}};
    } else {
      figure.layers = {
          {.mark = plot::Mark::band, .x = time, .low = band("p05"), .high = band("p95"), .label = "5% to 95%"},
          {.x = time, .y = band("mean"), .label = "mean", .colour_role = plot::ColourRole::same}};
    }
  }
}

std::string Ensemble::describe_member(std::uint64_t member) const {
  std::vector<double> point = model_cache().origin();
  design_->set_point(member, point, model_cache());
  std::vector<std::string> values;
  for (const std::size_t f : design_->factors) {
    const Factor& factor = model_cache().factors()[f];
    const std::string number = rounded_text(point[f]) + " " + result_of({"", factor.kind}, 0).unit;
    values.push_back(factor.name + " = " +
                     (factor.options.empty() ? std::string(trimmed(number))
                                             : factor.options[static_cast<std::size_t>(point[f])].label));
  }
  return listed(values);
}

std::pair<Document, std::uint64_t> Ensemble::member_alone(std::uint64_t member) const {
  std::vector<double> point = model_cache().origin();
  design_->set_point(member, point, model_cache());
  Document document = model_cache().with_settings(for_members, point);
  Json& study = *document.root.find("study");
  for (const std::string& key : design_->keys) study.erase(key);
  study.erase("table");
  if (study.keys().empty()) document.root.erase("study");
  return {std::move(document), static_cast<std::uint64_t>(point.back())};
}

}  // namespace simrun::study
