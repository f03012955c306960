#include "output/plot/recorder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <optional>

#include "core/text.hpp"
#include "observe/element_range.hpp"
#include "output/plot/chart_builder.hpp"

namespace simrun::plot {
namespace {

/// One of a run's streams of rows, on its way to the figures and to its own sink, if it has one.
class TeeSink final : public Sink {
 public:
  TeeSink(Columns columns, Sink* next)
      : columns_(std::move(columns)), next_(next), time_(plain_reading(columns_, time_column(columns_))) {}

  const Columns& columns() const { return columns_; }
  void feed(Collector& taker) { takers_.push_back(&taker); }

  void feed(ChartBuilder& builder, const std::string& source) {
    std::ranges::copy(builder.attach(source, columns_), std::back_inserter(takers_));
  }
  /// It has no name if the rows have no times.
  Clock clock(double direction) const {
    if (!(times_.width() > 0)) return {};
    AxisMapper mapper({});
    mapper.take(columns_, time_.column, true);
    Scale scale = mapper.scale();
    static_cast<AxisRange&>(scale) = times_;
    const double factor = mapper.shows_plain_seconds() ? choose_time_unit(scale) : mapper.from_si(1);
    return {scale.name, scale.unit, factor, direction > 0 ? times_.min : times_.max,
            direction > 0 ? times_.max : times_.min};
  }

  /// What the run should write to: nothing, if nobody reads it.
  Sink* entrance() { return takers_.empty() ? next_ : this; }

  void begin(const std::vector<ColumnInfo>& headings) override {
    if (next_ != nullptr) next_->begin(headings);
  }
  void row(std::span<const double> cells) override {
    times_.include(time_(cells));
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
  ColumnAccessor time_;
  AxisRange times_;
};

FigureSet figure_set_of(const CompiledScenario& compiled, const ColumnUnits& column_units) {
  if (compiled.figure_set) return *compiled.figure_set;
  FigureSet figure_set;
  compiled.model->declare_figures(figure_set);
  if (!figure_set.figures.empty()) return figure_set;
  const Columns columns = column_units.describe(source::trace, figure_set);
  for (std::size_t k = 1; k < columns.all.size() && figure_set.figures.size() < 8; ++k) {
    if (columns.all[k].labels.empty())
      figure_set.figures.push_back({.layers = {{.x = columns.all.front().name, .y = columns.all[k].name}}});
  }
  return figure_set;
}

/// Shares out what fits in a report of 5 MB, at about 28 bytes for a point, 14 for a position and 9 for a cell.
Budget budget_for(const FigureSet& figure_set) {
  std::size_t total_weight = 0;
  std::size_t heat_maps = 0;
  std::size_t sprites = 0;
  for (const Figure& figure : figure_set.figures) {
    sprites += figure.sprite ? 1 : 0;
    for (const Layer& layer : figure.layers) {
      heat_maps += layer.mark == Mark::heat || layer.mark == Mark::field ? 1 : 0;
      if (layer.mark != Mark::rules && !layer.is_guide) total_weight += budget_weight(layer);
    }
  }
  const double cells = 100'000 / static_cast<double>(std::max<std::size_t>(heat_maps, 1));
  return {std::clamp<std::size_t>(75'000 / (total_weight + 1), 16, 12'000),
          std::min<std::size_t>(static_cast<std::size_t>(std::sqrt(cells)), 256),
          140'000 / std::max<std::size_t>(sprites, 1)};
}

/// A study's plots show its results and factors as its report does.
Columns trace_columns(const CompiledScenario& compiled, Columns columns) {
  if (!MemberCollector::takes(columns)) return columns;
  for (Column& column : columns.all) {
    const Result in_si = result_of({column.name, {.dimension = column.dimension}}, 0);
    const Result shown = compiled.presentation.shown(in_si);
    if (column.shown_unit.empty() && shown.unit != in_si.unit && shown.value == 0) column.shown_unit = shown.unit;
  }
  return columns;
}

/// A value that a result should be near is drawn only if it is missed.
std::vector<LimitLine> limit_lines(const CompiledScenario& compiled, const Results& results) {
  std::vector<LimitLine> lines;
  for (const Limit& limit : compiled.presentation.limits()) {
    const auto check = std::ranges::find(results.checks, limit.result, &Check::name);
    const bool is_met = check == results.checks.end() || check->passed;
    if (is_met && limit.relation == "≈") continue;
    const auto result = std::ranges::find(results.values, limit.result, &Result::name);
    const Result shown =
        compiled.presentation.shown({limit.result, limit.value, result == results.values.end() ? "" : result->unit});
    const std::string label = fmt::format("{} {} {} {}", limit.result, limit.relation,
                                          rounded_text(shown.value.value_or(0)), typeset(shown.unit));
    lines.push_back({limit.column, std::string(trimmed(label)), limit.value, is_met});
    if (limit.column != limit.result) lines.push_back({limit.result, lines.back().label, limit.value, is_met});
  }
  return lines;
}

Dataset as_dataset(const Results& results, const OutputSchema& schema, std::span<const double> element_values) {
  Dataset row{source::results};
  for (const Result& result : results.values) {
    row.headings.push_back({result.name});
    row.cells.push_back(result.value.value_or(not_a_number));
  }
  for (const WholeArray& array : schema.whole_arrays) {
    if (array.stride > 1) continue;
    row.headings.push_back({.name = "final." + array.elements->array, .elements = array.elements});
    const std::span<const double> values = element_values.subspan(array.elements->start, array.elements->size());
    row.cells.insert(row.cells.end(), values.begin(), values.end());
  }
  return row;
}

}  // namespace

struct Recorder::Parts {
  Parts(const CompiledScenario& scenario, const Sinks& others)
      : compiled(scenario),
        is_played(others.is_played),
        column_units(compiled.model->output_schema(), compiled.results),
        figure_set(figure_set_of(compiled, column_units)),
        trace(trace_columns(compiled, column_units.describe(figure_set.trace)), nullptr),
        table(column_units.describe(source::table, figure_set), others.table),
        events(column_units.describe(source::events, figure_set), others.events) {}

  const CompiledScenario& compiled;
  bool is_played;
  ColumnUnits column_units;
  FigureSet figure_set;
  TeeSink trace;
  TeeSink table;
  TeeSink events;
  std::deque<ChartBuilder> builders;
  std::vector<Dataset> datasets;
  std::optional<MemberCollector> member_collector;
  MemberList members;
};

Recorder::Recorder(const CompiledScenario& compiled, const Sinks& others)
    : parts_(std::make_unique<Parts>(compiled, others)) {
  Parts& parts = *parts_;
  const Budget budget = budget_for(parts.figure_set);
  for (const Figure& figure : parts.figure_set.figures) {
    if (figure.is_only_played && !parts.is_played) continue;
    ChartBuilder& builder = parts.builders.emplace_back(figure, budget, parts.column_units);
    (parts.figure_set.trace.empty() ? parts.table : parts.trace).feed(builder, source::trace);
    parts.table.feed(builder, source::table);
    parts.events.feed(builder, source::events);
  }
  if (MemberCollector::takes(parts.trace.columns()))
    parts.trace.feed(
        parts.member_collector.emplace(parts.trace.columns(), parts.figure_set.figures, compiled.presentation));
}

Recorder::~Recorder() = default;

Sinks Recorder::sinks() {
  return {.table = parts_->table.entrance(),
          .events = parts_->events.entrance(),
          .trace = parts_->trace.entrance(),
          .datasets = &parts_->datasets,
          .is_played = parts_->is_played};
}

const MemberList& Recorder::members() const { return parts_->members; }

std::vector<Chart> Recorder::finish(const Results& results, std::span<const double> element_values) {
  const Dataset last = as_dataset(results, parts_->compiled.model->output_schema(), element_values);
  std::vector<const Dataset*> datasets{&last};
  for (const std::vector<Dataset>* list : {&parts_->figure_set.datasets, &parts_->datasets}) {
    for (const Dataset& each : *list) datasets.push_back(&each);
  }
  std::vector<Chart> charts;
  const std::vector<LimitLine> limits = limit_lines(parts_->compiled, results);
  for (ChartBuilder& builder : parts_->builders)
    std::ranges::move(builder.finish(datasets, last, limits), std::back_inserter(charts));
  const TeeSink& timed = parts_->figure_set.trace.empty() ? parts_->table : parts_->trace;
  const double direction = parts_->compiled.model->output_schema().span.direction();
  const Clock clock = timed.clock(direction).name.empty() ? parts_->table.clock(direction) : timed.clock(direction);
  for (Chart& chart : charts) chart.clock = clock;
  if (std::optional<MemberCollector>& collector = parts_->member_collector) {
    parts_->members = collector->finish(results);
    Palette palette;
    for (Chart& chart : charts) collector->draw(chart, palette);
  }
  return charts;
}

}  // namespace simrun::plot
