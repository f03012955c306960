#include "study/designs/sensitivity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/text.hpp"
#include "core/units/units.hpp"
#include "observe/figures/figure.hpp"
#include "study/evaluators/nested.hpp"
#include "study/read/names.hpp"

namespace simrun::study {
namespace {

OwnUnit si_unit_of(const TypedExpr& term) {
  return {term.dimension && *term.dimension != dimensions::none ? si_unit(*term.dimension) : ""};
}

OwnUnit unit_as_written(const ConfigNode& entry, const TypedExpr& term) {
  const std::string unit = entry ? unit_in(entry.json()) : "";
  return unit.empty() ? si_unit_of(term) : OwnUnit{unit, static_cast<double>(parse_unit(unit).factor)};
}

/// "17.7 ms per in". A small number in a simple unit gets a prefix.
std::string in_own_units(double derivative, OwnUnit of, const OwnUnit& by) {
  double number = derivative * by.factor / of.factor;
  const bool takes_prefix = of.name.size() == 1 && std::string_view("smNJWVA").find(of.name) != std::string_view::npos;
  for (const char* prefix : {"m", "µ"}) {
    if (!takes_prefix || number == 0 || std::abs(number) >= 1) break;
    number *= 1000;
    of.name = prefix + of.name.substr(of.name.size() - 1);
  }
  return rounded_text(number, 4) + (of.name.empty() ? "" : " " + of.name) + (by.name.empty() ? "" : " per " + by.name);
}

std::string derivative_name(const std::string& of, const std::string& by) { return "d(" + of + ")/d(" + by + ")"; }

class Differentiated final : public MemberEvaluator {
 public:
  struct Labels {
    std::vector<std::string> of;
    std::vector<OwnUnit> of_units;
    std::vector<std::string> by;
    std::vector<OwnUnit> by_units;
  };

  Differentiated(std::unique_ptr<SingleRunEvaluator> runs, const ModelCache& model_cache,
                 const Gradients::Request& request, Labels labels)
      : runs_(std::move(runs)),
        gradients_(*runs_, model_cache, request),
        wanted_(request.results),
        labels_(std::move(labels)) {
    results = runs_->results;
    whole_arrays = runs_->whole_arrays;
    for (const std::size_t result : wanted_) {
      const OutputVariable& of = runs_->results[result];
      for (std::size_t j = 0; j < request.factors.size(); ++j) {
        const auto& by = model_cache.factors()[request.factors[j]].kind.dimension;
        const std::string name = derivative_name(of.name, labels_.by[j]);
        results.push_back(
            {name, {.dimension = of.term.dimension && by ? std::optional(*of.term.dimension / *by) : std::nullopt}});
        results.push_back(plain_result(name + ".relative"));
        if (key_results.size() < 24) key_results.push_back({name});
      }
    }
  }

  void run(Batch& batch, const StopToken& stop_token) const override {
    for (std::size_t i = 0; i < batch.count; ++i) {
      const Gradients::Evaluation found = gradients_.at(batch.point(i), stop_token);
      adopt_messages(found.run, batch, i);
      add_stats(batch.stats, found.run.stats);
      const std::span<const double> own = found.run.results;
      std::ranges::copy(own.subspan(runs_->results.size()), batch.results_of(i).subspan(results.size()).begin());
      auto next = std::ranges::copy(own.first(runs_->results.size()), batch.results_of(i).begin()).out;
      for (std::size_t e = 0; !found.values.empty() && e < found.jacobian.size(); ++e) {
        const double value = found.run.results[wanted_[e / found.values.size()]];
        const double relative = found.jacobian[e] * found.values[e % found.values.size()] / value;
        // Adding 0 turns -0 into 0.
        *next++ = found.jacobian[e] + 0.0;
        *next++ = std::isfinite(relative) ? relative + 0.0 : not_a_number;
      }
    }
  }

  TextTable format_summary(const Results& found) const override {
    constexpr std::size_t max_ranked = 24;
    TextTable lines;
    for (std::size_t k = 0; k < std::min(wanted_.size(), max_ranked); ++k) {
      const auto value = [&](std::size_t j, std::size_t which) {
        return found.values[runs_->results.size() + 2 * (k * labels_.by.size() + j) + which].value.value_or(
            not_a_number);
      };
      std::vector<std::size_t> order(labels_.by.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, std::greater(),
                               [&](std::size_t j) { return std::isnan(value(j, 1)) ? -1 : std::abs(value(j, 1)); });
      lines.push_back({labels_.of[k] + " = " + shown(found, labels_.of[k], 8), "changes by", "for 1% more"});
      for (const std::size_t j : std::span(order).first(std::min(order.size(), max_ranked))) {
        lines.push_back(
            {"  " + labels_.by[j],
             std::isnan(value(j, 0)) ? "none" : in_own_units(value(j, 0), labels_.of_units[k], labels_.by_units[j]),
             std::isnan(value(j, 1)) ? "" : (value(j, 1) > 0 ? "+" : "") + rounded_text(value(j, 1), 3) + "%"});
      }
      if (order.size() > max_ranked)
        lines.push_back({fmt::format("  ({} more in --summary)", order.size() - max_ranked)});
    }
    return lines;
  }

  void declare_figures(plot::FigureSet& figure_set) const override {
    for (std::size_t k = 0; k < std::min<std::size_t>(wanted_.size(), 4); ++k) {
      const std::size_t first = runs_->results.size() + 2 * k * labels_.by.size();
      const auto ranking = [first, by = labels_.by](const plot::LayerContext& seen) {
        Dataset bars{"ranking", {{"path", by}, {"relative"}}};
        for (std::size_t j = 0; j < by.size(); ++j)
          bars.cells.insert(bars.cells.end(), {static_cast<double>(j), seen.results.cells[first + 2 * j + 1]});
        return bars;
      };
      figure_set.figures.push_back({"What " + labels_.of[k] + " depends on",
                                    {{.mark = plot::Mark::bars, .x = "relative", .y = "path", .compute = ranking}},
                                    {.label = "change in % for 1% more"}});
    }
  }

 private:
  std::unique_ptr<SingleRunEvaluator> runs_;
  Gradients gradients_;
  std::vector<std::size_t> wanted_;
  Labels labels_;
};

class SinglePointDesign final : public Design {
 public:
  SinglePointDesign() {
    noun = "";
    keys = {"sensitivity"};
  }

  void set_point(std::uint64_t /*member*/, std::span<double> /*point*/,
                 const ModelCache& /*model_cache*/) const override {}
  void bind(BuildContext& /*reader*/, const MemberEvaluator& evaluator, bool /*is_nested*/) override {
    statistics = evaluator.results;
  }
  std::unique_ptr<Aggregator> make_aggregator() const override { return std::make_unique<PassOn>(); }
  TextTable format_summary(const MemberEvaluator& evaluator, const Results& results) const override {
    return evaluator.format_summary(results);
  }
  void declare_figures(const MemberEvaluator& evaluator, const ModelCache& /*model_cache*/,
                       plot::FigureSet& figure_set) const override {
    evaluator.declare_figures(figure_set);
  }

 private:
  struct PassOn final : Aggregator {
    void add(std::uint64_t /*member*/, Point /*point*/, std::span<const double> results) override {
      found.assign(results.begin(), results.end());
    }
    void finalize(RunResults& report) const override { report.results = found; }

    std::vector<double> found;
  };
};

}  // namespace

FieldSchema sensitivity_field() {
  const FieldSchemas keys{
      names_field("of", "The results.").required(),
      names_field("to", R"(The paths, or "all" for every parameter and every number of the model.)").required(),
      field::choice("method", {"auto", "forward", "adjoint", "differences"},
                    "Forward takes a pass for each path, and adjoint one for each result; auto takes the fewer.")
          .with_default("auto"),
      field::value("step", dimensions::none,
                   "For differences, as a share of each value; by default 1e-4, or 1% with chance.")
          .between(1e-12, 0.5),
  };
  return field::object("sensitivity", keys, "The derivatives of results by fields.");
}

SensitivitySpec::SensitivitySpec(StudyBuildContext& build_context, const ConfigNode& scenario)
    : scenario_(scenario), entry_(scenario["study"]["sensitivity"]) {
  const std::string& method = entry_["method"].text();
  if (method == "forward") request_.method = Differentiator::Method::forward;
  if (method == "adjoint") request_.method = Differentiator::Method::adjoint;
  request_.only_differences = method == "differences";
  request_.step = build_context.reader.number_or(entry_["step"], 0);
  request_.cross_checks = true;

  const ConfigNode to = entry_["to"];
  if (!to.is(Json::Type::string) || to.text() != "all") {
    for (const ConfigNode& path : one_or_many(to))
      build_context.reader.diagnostics.attempt([&] { add_path(build_context, path.text(), path); });
    return;
  }
  for (const std::string& path : build_context.numeric_paths()) add_path(build_context, path, to);
  if (names_.empty())
    to.fail("finds no numbers in the parameters or the model; name the numbers in the equations as parameters");
}

void SensitivitySpec::add_path(StudyBuildContext& build_context, const std::string& path, const ConfigNode& entry) {
  const std::size_t factor = build_context.add_number(path, entry);
  if (std::ranges::count(request_.factors, factor) > 0) entry.fail(quote(path) + " is listed twice");
  const Factor& varied = build_context.factors[factor];
  request_.factors.push_back(factor);
  names_.push_back(path);
  units_.push_back(varied.kind.has_units ? unit_as_written(build_context.entry_at(varied.path), varied.kind)
                                         : si_unit_of(varied.kind));
}

void SensitivitySpec::ask_for_handles(ModelCache& model_cache) const {
  for (const std::size_t factor : request_.factors)
    model_cache.request_parameter_slot(model_cache.factors()[factor].path);
}

std::unique_ptr<MemberEvaluator> SensitivitySpec::around(std::unique_ptr<SingleRunEvaluator> runs,
                                                         const ModelCache& model_cache) const {
  Gradients::Request request = request_;
  Differentiated::Labels labels{.of = {}, .of_units = {}, .by = names_, .by_units = units_};
  for (const ConfigNode& name : one_or_many(entry_["of"])) {
    if (std::ranges::count(labels.of, name.text()) > 0) name.fail(quote(name.text()) + " is listed twice");
    request.results.push_back(find_result(name, name.text(), runs->results));
    labels.of.push_back(name.text());
    const ConfigNode units = scenario_["output"]["units"];
    const ConfigNode unit =
        units[units.has(name.text()) || !name.text().starts_with("final.") ? name.text() : name.text().substr(6)];
    labels.of_units.push_back(unit ? OwnUnit{unit.text(), static_cast<double>(read_unit(unit).factor)}
                                   : si_unit_of(runs->results[request.results.back()].term));
  }
  return std::make_unique<Differentiated>(std::move(runs), model_cache, request, std::move(labels));
}

std::unique_ptr<Design> lone_member() { return std::make_unique<SinglePointDesign>(); }

}  // namespace simrun::study
