#include "models/analysis/analysis_model.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/math/elementary.hpp"
#include "models/analysis/frequency_response.hpp"
#include "models/analysis/stability.hpp"
#include "observe/figures/figure.hpp"

namespace simrun::models {
namespace {

class AnalysisRun final : public Run {
 public:
  AnalysisRun(const AnalysisModel& model, const RunSetup& setup)
      : model_(model),
        sinks_(setup.sinks),
        report_(setup.report),
        search_(*model.equations, setup.parameters),
        row_(model.schema.columns.size(), not_a_number) {}

  /// A step may be a whole factorisation or many, so one is taken at a time.
  bool advance(std::size_t /*max_steps*/) override {
    ++report_.stats.steps;
    if (!search_.is_found()) return search_.advance() || take_steady_state();
    if (!response_ || !model_.sweep) return false;
    if (!is_traced_) {
      is_traced_ = !response_->advance();
      return true;
    }
    const AnalysisModel::Sweep& sweep = *model_.sweep;
    const double fraction = static_cast<double>(rows_) / std::max(1.0, static_cast<double>(sweep.count) - 1);
    if (sinks_.table == nullptr) rows_ = sweep.count - 1;
    const bool is_last = ++rows_ == sweep.count;
    const ResponsePoint point = response_->at(
        is_last && sweep.count > 1 ? sweep.to : sweep.from * elementary().pow(sweep.to / sweep.from, fraction));
    write_row({point.omega, point.gain, point.phase});
    return !is_last;
  }

  double time() override { return model_.schema.span.start; }
  std::vector<double> values() override { return row_; }

  void finish(bool complete) override {
    std::map<std::string, double> named = complete ? named_results() : std::map<std::string, double>{};
    const std::vector<OutputVariable>& declared = model_.schema.results;
    report_.results = complete ? outputs_ : RealVector{};
    for (std::size_t k = report_.results.size(); k < declared.size(); ++k)
      report_.results.push_back(named.try_emplace(declared[k].name, not_a_number).first->second);
    report_.stats.jacobians = search_.jacobian_count;
    if (!complete) return;
    report_.stop_reason = "finished";
    if (sinks_.datasets != nullptr) add_datasets(*sinks_.datasets);
  }

 private:
  /// True if there is more to do.
  bool take_steady_state() {
    const RealVector& steady = search_.find();
    outputs_ = search_.equations.outputs(steady);
    for (std::size_t k = 0; k < outputs_.size(); ++k) {
      if (std::isfinite(outputs_[k])) continue;
      report_.warnings.push_back({"not_finite", model_.schema.results[k].name + " has no value in a steady state"});
    }
    stability_ = stability_of(search_, model_.eigenvalue_count);
    if (!stability_) {
      report_.warnings.push_back(
          {"not_finite", "there are no eigenvalues, because a slope is infinite or a constraint is singular there"});
    }
    const auto zeros = stability_ ? std::ranges::count(stability_->eigenvalues, ComplexNumber()) : 0;
    if (zeros > std::ssize(search_.totals) && !search_.is_multiple_root && steady != search_.equations.initial()) {
      report_.warnings.push_back({"not_isolated",
                                  "this steady state may be one of a continuum, so the motion may "
                                  "come to rest at another; run it in time to see"});
    }
    if (!model_.sweep) {
      write_row({outputs_.begin(), outputs_.begin() + static_cast<std::ptrdiff_t>(model_.column_count)});
      return false;
    }
    if (!stability_) fail_run("there is no frequency response, because the steady state has no linearisation");
    response_.emplace(TransferFunction(search_.equations, steady, model_.sweep->output), stability_->eigenvalues,
                      model_.sweep->from, model_.sweep->to);
    return true;
  }

  void write_row(RealVector row) {
    row_ = std::move(row);
    if (sinks_.table == nullptr) return;
    RealVector cells;
    for (std::size_t k = 0; k < model_.table.columns.size(); ++k) {
      const std::optional<Unit>& unit = model_.table.units[k];
      const double value = row_[model_.table.columns[k]];
      cells.push_back(unit ? unit->from_si(value) : value);
    }
    sinks_.table->row(cells);
  }

  std::map<std::string, double> named_results() const {
    std::map<std::string, double> named;
    if (!stability_) return named;
    named["stable"] = stability_->is_stable ? 1 : 0;
    for (std::size_t k = 0; k < std::min(model_.eigenvalue_count, stability_->eigenvalues.size()); ++k) {
      named[fmt::format("eigenvalue[{}].real", k)] = stability_->eigenvalues[k].real();
      named[fmt::format("eigenvalue[{}].imag", k)] = stability_->eigenvalues[k].imag();
    }
    if (!response_) return named;
    const ResponseFeatures& found = response_->features();
    named.insert({{"dc_gain", found.dc_gain},
                  {"peak_gain", found.peak_gain},
                  {"peak_omega", found.peak_omega},
                  {"bandwidth", found.bandwidth},
                  {"gain_margin", found.gain_margin},
                  {"phase_margin", found.phase_margin},
                  {"phase_crossover", found.phase_crossover},
                  {"gain_crossover", found.gain_crossover}});
    return named;
  }

  void add_datasets(std::vector<Dataset>& datasets) const {
    Dataset poles{"poles",
                  {{.name = "real", .dimension = dimensions::frequency},
                   {.name = "imaginary", .dimension = dimensions::frequency}}};
    for (std::size_t k = 0; stability_ && k < std::min(model_.eigenvalue_count, stability_->eigenvalues.size()); ++k)
      poles.cells.insert(poles.cells.end(), {stability_->eigenvalues[k].real(), stability_->eigenvalues[k].imag()});
    datasets.push_back(std::move(poles));
    if (!response_ || !model_.sweep) return;
    const std::vector<ColumnInfo> headings{{"omega"}, {"gain"}, {"phase"}};
    const auto add = [&](Dataset& dataset, const ResponsePoint& point) {
      if (point.omega >= model_.sweep->from && point.omega <= model_.sweep->to)
        dataset.cells.insert(dataset.cells.end(), {point.omega, point.gain, point.phase});
    };
    Dataset curve{"response", headings};
    for (const ResponsePoint& point : response_->curve()) add(curve, point);
    datasets.push_back(std::move(curve));
    for (const auto& [name, omega] : {std::pair{"gain_crossover", response_->features().gain_crossover},
                                      {"phase_crossover", response_->features().phase_crossover}}) {
      Dataset& mark = datasets.emplace_back(Dataset{name, headings});
      if (omega > 0) add(mark, response_->at(omega));
    }
  }

  const AnalysisModel& model_;
  Sinks sinks_;
  RunResults& report_;
  SteadySearch search_;
  RealVector outputs_;
  std::optional<Stability> stability_;
  std::optional<FrequencyResponse> response_;
  bool is_traced_ = false;
  std::size_t rows_ = 0;
  RealVector row_;
};

plot::Figure bode_panel(const std::string& title, const std::string& y, plot::Axis axis) {
  plot::Figure panel{.title = title,
                     .layers = {{.x = "omega", .y = y, .source = "response"}},
                     .x = {.label = "omega", .unit = "rad/s", .log = true},
                     .y = std::move(axis)};
  for (const std::string kind : {"gain", "phase"}) {
    panel.layers.push_back({.mark = plot::Mark::points,
                            .x = "omega",
                            .y = y,
                            .label = kind + " crossover",
                            .source = kind + "_crossover"});
  }
  return panel;
}

}  // namespace

std::unique_ptr<Run> AnalysisModel::start(const RunSetup& setup) const {
  return std::make_unique<AnalysisRun>(*this, setup);
}

void AnalysisModel::declare_figures(plot::FigureSet& figure_set) const {
  if (sweep) {
    figure_set.figures.push_back(bode_panel("Gain " + sweep->title, "gain", {.log = true}));
    figure_set.figures.push_back(bode_panel("Phase " + sweep->title, "phase", {.unit = "deg"}));
  }
  figure_set.datasets.push_back({"axis", {{.name = "real", .dimension = dimensions::frequency}}, {0}});
  figure_set.figures.push_back(
      {.title = sweep ? "Poles" : "Eigenvalues",
       .layers = {{.mark = plot::Mark::points, .x = "real", .y = "imaginary", .source = "poles"},
                  {.mark = plot::Mark::rules, .x = "real", .colour_role = plot::ColourRole::faint, .source = "axis"}}});
}

std::optional<std::vector<RealVector>> AnalysisModel::sensitivities(std::span<const double> parameters,
                                                                    const std::vector<RealVector>& directions) const {
  SteadySearch search(*equations, parameters);
  const RealVector& steady = search.find();
  std::vector<RealVector> all;
  for (const RealVector& direction : directions) {
    const std::optional<RealVector> rates = search.tangent(direction);
    if (!rates) return std::nullopt;
    all.push_back(search.equations.tangent(steady, *rates, direction).outputs);
  }
  return all;
}

}  // namespace simrun::models
