#include "output/plot/recorder.hpp"

#include <algorithm>
#include <deque>

#include "output/plot/chart_builder.hpp"

namespace simrun::plot {
namespace {

/// One of a run's streams of rows, on its way to the figures and to its own sink, if it has one.
class TeeSink final : public Sink {
 public:
  TeeSink(Columns columns, Sink* next) : columns_(std::move(columns)), next_(next) {}

  void feed(ChartBuilder& builder, const std::string& source) {
    std::ranges::copy(builder.attach(source, columns_), std::back_inserter(takers_));
  }
  /// What the run should write to: nothing, if nobody reads it.
  Sink* entrance() { return takers_.empty() ? next_ : this; }

  void begin(const std::vector<ColumnInfo>& headings) override {
    if (next_ != nullptr) next_->begin(headings);
  }
  void row(std::span<const double> cells) override {
    for (Collector* taker : takers_) taker->add(cells);
    if (next_ != nullptr) next_->row(cells);
  }
  void label(std::size_t column, std::size_t index, std::string_view text) override {
    std::vector<std::string>& labels = columns_.all[column].labels;
    labels.resize(std::max(labels.size(), index + 1));
    labels[index] = text;
    if (next_ != nullptr) next_->label(column, index, text);
  }
  void end() override {
    if (next_ != nullptr) next_->end();
  }

 private:
  Columns columns_;
  Sink* next_;
  std::vector<Collector*> takers_;
};

FigureSet figure_set_of(const CompiledScenario& plan, const ColumnUnits& column_units) {
  if (plan.figure_set) return *plan.figure_set;
  FigureSet figure_set;
  plan.model->declare_figures(figure_set);
  if (!figure_set.figures.empty()) return figure_set;
  const Columns columns = column_units.describe(source::trace, figure_set);
  for (std::size_t k = 1; k < columns.all.size() && figure_set.figures.size() < 8; ++k) {
    if (columns.all[k].labels.empty())
      figure_set.figures.push_back({.layers = {{.x = columns.all.front().name, .y = columns.all[k].name}}});
  }
  return figure_set;
}

/// Shares out what fits in a report of 5 MB, at about 20 bytes for a point, 14 for a position and 9 for a cell.
Budget budget_for(const FigureSet& figure_set) {
  std::size_t total_weight = 0;
  std::size_t heat_maps = 0;
  std::size_t sprites = 0;
  for (const Figure& figure : figure_set.figures) {
    sprites += figure.sprite ? 1 : 0;
    for (const Layer& layer : figure.layers) {
      heat_maps += layer.mark == Mark::heat ? 1 : 0;
      if (layer.mark != Mark::rules) total_weight += budget_weight(layer);
    }
  }
  const double cells = 100'000 / static_cast<double>(std::max<std::size_t>(heat_maps, 1));
  return {std::clamp<std::size_t>(100'000 / (total_weight + 1), 16, 12'000),
          std::min<std::size_t>(static_cast<std::size_t>(std::sqrt(cells)), 256),
          140'000 / std::max<std::size_t>(sprites, 1)};
}

Dataset as_dataset(const Results& results) {
  Dataset row{source::results};
  for (const Result& result : results.values) {
    row.headings.push_back({result.name});
    row.cells.push_back(result.value.value_or(not_a_number));
  }
  return row;
}

}  // namespace

struct Recorder::Parts {
  Parts(const CompiledScenario& plan, const Sinks& others)
      : column_units(plan.model->outline(), plan.results),
        figure_set(figure_set_of(plan, column_units)),
        trace(column_units.describe(figure_set.trace), nullptr),
        table(column_units.describe(source::table, figure_set), others.table),
        events(column_units.describe(source::events, figure_set), others.events) {}

  ColumnUnits column_units;
  FigureSet figure_set;
  TeeSink trace;
  TeeSink table;
  TeeSink events;
  std::deque<ChartBuilder> builders;
  std::vector<Dataset> datasets;
};

Recorder::Recorder(const CompiledScenario& plan, const Sinks& others) : parts_(std::make_unique<Parts>(plan, others)) {
  Parts& parts = *parts_;
  const Budget budget = budget_for(parts.figure_set);
  for (const Figure& figure : parts.figure_set.figures) {
    ChartBuilder& builder = parts.builders.emplace_back(figure, budget, parts.column_units);
    (parts.figure_set.trace.empty() ? parts.table : parts.trace).feed(builder, source::trace);
    parts.table.feed(builder, source::table);
    parts.events.feed(builder, source::events);
  }
}

Recorder::~Recorder() = default;

Sinks Recorder::sinks() {
  return {parts_->table.entrance(), parts_->events.entrance(), parts_->trace.entrance(), &parts_->datasets};
}

std::vector<Chart> Recorder::finish(const Results& results) {
  const Dataset last = as_dataset(results);
  std::vector<const Dataset*> datasets{&last};
  for (const std::vector<Dataset>* list : {&parts_->figure_set.datasets, &parts_->datasets}) {
    for (const Dataset& each : *list) datasets.push_back(&each);
  }
  std::vector<Chart> charts;
  for (ChartBuilder& builder : parts_->builders)
    std::ranges::move(builder.finish(datasets, last), std::back_inserter(charts));
  return charts;
}

}  // namespace simrun::plot
