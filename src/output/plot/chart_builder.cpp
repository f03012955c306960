#include "output/plot/chart_builder.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/text.hpp"
#include "output/plot/colours.hpp"
#include "output/plot/globe.hpp"

namespace simrun::plot {
namespace {

std::unique_ptr<Collector> collector_for(const BoundLayer& binding) {
  switch (binding.layer.mark) {
    case Mark::band: return collect_band(binding);
    case Mark::stack: return collect_stack(binding);
    case Mark::heat: return collect_heat(binding);
    case Mark::field: return collect_field(binding);
    case Mark::histogram: return collect_histogram(binding);
    case Mark::bars: return collect_bars(binding);
    case Mark::arrows: return collect_arrows(binding);
    default: return collect_series(binding);
  }
}

/// Passes on one row of each time, for a layer whose columns are the same in all the rows of a frame.
class FirstRowOfFrame final : public Collector {
 public:
  explicit FirstRowOfFrame(std::unique_ptr<Collector> next) : next_(std::move(next)) {}

  void add(std::span<const double> row) override {
    if (std::exchange(time_, row.front()) != row.front()) next_->add(row);
  }
  void draw(Chart& chart, Palette& palette) override { next_->draw(chart, palette); }

 private:
  std::unique_ptr<Collector> next_;
  double time_ = not_a_number;
};

bool reads_only_shared(const BoundLayer& binding) {
  const auto is_shared = [](const ColumnAccessor& each) { return !each || each.column->is_shared; };
  return std::ranges::all_of(binding.columns, is_shared) &&
         std::ranges::all_of(
             std::array{binding.x, binding.y, binding.low, binding.high, binding.value, binding.group, binding.flag},
             is_shared);
}

/// The first column that a layer names and a source lacks, or nothing.
std::string missing_column(const Layer& layer, const Columns& columns) {
  const auto is_missing = [&](const std::string& name) { return !name.empty() && columns.find(name) == nullptr; };
  for (const std::string* name :
       {&layer.x, &layer.y, &layer.low, &layer.high, &layer.value, &layer.group, &layer.flag}) {
    if (is_missing(*name)) return *name;
  }
  const auto found = std::ranges::find_if(layer.columns, is_missing);
  return found == layer.columns.end() ? "" : *found;
}

bool is_series(const Layer& layer) {
  return layer.colour_role == ColourRole::series && layer.mark != Mark::rules && layer.source != source::events;
}

bool is_empty(const Chart& chart) {
  return chart.heat.values.empty() && chart.motion.instants.empty() &&
         std::ranges::all_of(chart.items, [](const Item& item) {
           return std::ranges::all_of(item.points, [](const Point& point) { return std::isnan(point.x); });
         });
}

/// Rules go under the curves, and markers over them.
int depth_of(const Item& item) {
  if (item.kind == Item::Kind::rules) return 0;
  return item.kind == Item::Kind::line || item.kind == Item::Kind::area ? 1 : 2;
}

}  // namespace

ChartBuilder::ChartBuilder(const Figure& figure, const Budget& budget, const ColumnUnits& column_units)
    : figure_(figure),
      budget_(budget),
      column_units_(column_units),
      x_(figure.x, figure.frame == Frame::equal),
      y_(figure.y, figure.frame == Frame::equal, &x_),
      value_(figure.value),
      collectors_(figure.layers.size()) {}

Collector* ChartBuilder::bind(std::size_t layer_index, const Columns& columns) {
  const Layer& layer = figure_.layers[layer_index];
  if (const std::string name = missing_column(layer, columns); !name.empty()) {
    missing_.push_back(quote(name));
    return nullptr;
  }
  // An axis is named after the first layer that is put on it, and after the other series.
  const auto take = [&](AxisMapper& mapper, const std::string& name, bool may_add_name) {
    return mapper.take(columns, columns.find(name),
                       !layer.is_guide && (!mapper.is_named() || (may_add_name && is_series(layer))));
  };
  const auto plain = [&](const std::string& name) { return plain_reading(columns, columns.find(name)); };
  BoundLayer binding{layer, budget_, x_, y_};
  binding.x = take(x_, layer.x, false);
  binding.y = layer.mark == Mark::histogram ? plain(layer.y) : take(y_, layer.y, true);
  AxisMapper& of_ends = layer.mark == Mark::bars ? x_ : y_;
  binding.low = take(of_ends, layer.low, layer.mark == Mark::band);
  binding.high = take(of_ends, layer.high, layer.mark == Mark::band);
  binding.value = take(value_, layer.value, true);
  binding.group = plain(layer.group);
  binding.flag = plain(layer.flag);
  AxisMapper& of_columns = layer.mark == Mark::heat || layer.mark == Mark::field ? value_ : y_;
  for (const std::string& name : layer.columns) {
    const bool is_plain = layer.mark == Mark::arrows;
    binding.columns.push_back(is_plain ? plain(name) : take(layer.mark == Mark::bars ? x_ : of_columns, name, true));
  }
  binding.window = x_.fixed_ends();
  binding.is_on_globe = figure_.frame == Frame::globe;
  binding.shares_axis = std::ranges::count_if(figure_.layers, is_series) > 1;
  const Column* time = time_column(columns);
  const bool x_tells_time =
      time != nullptr && binding.x.column == time && !figure_.x.log && layer.mark != Mark::histogram;
  x_is_time_ = x_is_time_ || x_tells_time;
  if (!x_tells_time && !layer.is_guide)
    binding.key = plain_reading(columns, time != nullptr ? time : columns.find("member"));
  binding.colours = figure_.colours;
  collectors_[layer_index] = collector_for(binding);
  if (reads_only_shared(binding))
    collectors_[layer_index] = std::make_unique<FirstRowOfFrame>(std::move(collectors_[layer_index]));
  return collectors_[layer_index].get();
}

std::vector<Collector*> ChartBuilder::attach(const std::string& source, const Columns& columns) {
  std::vector<Collector*> takers;
  for (std::size_t i = 0; i < figure_.layers.size(); ++i) {
    if (figure_.layers[i].source == source && !figure_.layers[i].compute) takers.push_back(bind(i, columns));
  }
  if (source == source::trace && figure_.sprite) {
    animation_ =
        std::make_unique<AnimationRecorder>(*figure_.sprite, figure_.colours, columns, x_, y_, budget_.positions);
    takers.push_back(animation_.get());
  }
  std::erase(takers, nullptr);
  return takers;
}

void ChartBuilder::read(std::size_t layer, const Dataset& dataset) {
  Collector* collector = bind(layer, dataset_columns_.emplace_back(column_units_.describe(dataset.headings)));
  const std::size_t width = dataset.headings.size();
  for (std::size_t first = 0; collector != nullptr && width > 0 && first + width <= dataset.cells.size();
       first += width)
    collector->add(std::span(dataset.cells).subspan(first, width));
}

LayerContext ChartBuilder::context_of(Chart& chart, const Points& first_series, const Dataset& results) const {
  fit_ranges(chart, fixed_ends());
  return {{x_.to_si(chart.x.min), y_.to_si(chart.y.min)},
          {x_.to_si(chart.x.max), y_.to_si(chart.y.max)},
          first_series,
          results};
}

/// A limit that is far from the data would flatten it, and is left out.
void ChartBuilder::draw_limit(Chart& chart, const LimitLine& limit) const {
  const auto counts = [&](const Layer& layer) { return layer.mark == Mark::histogram && layer.x == limit.column; };
  const auto shows = [&](const Layer& layer) {
    return layer.y == limit.column && is_series(layer) && layer.mark != Mark::heat && layer.mark != Mark::histogram &&
           (layer.source.empty() || layer.source == source::table);
  };
  const bool is_upright = std::ranges::any_of(figure_.layers, counts);
  if (figure_.sprite || (!is_upright && (y_.is_mixed() || std::ranges::none_of(figure_.layers, shows)))) return;
  if (figure_.may_split && std::ranges::count(chart.items, limit.column, &Item::name) == 0) return;
  fit_ranges(chart, fixed_ends());
  const Scale& scale = is_upright ? chart.x : chart.y;
  const double at = (is_upright ? x_ : y_).from_si(limit.value);
  const double room = (limit.is_met ? 2 : 20) * scale.width();
  if (!(at > scale.min - room && at < scale.max + room)) return;
  chart.items.push_back({.kind = Item::Kind::rules,
                         .points = {is_upright ? Point{at, not_a_number} : Point{not_a_number, at}},
                         .colour = limit.is_met ? strong_colour : alarm_colour,
                         .name = limit.label,
                         .in_legend = true,
                         .width = 1.4});
}

/// The computed layers come last, since they go by the others, but they keep their place in the order of drawing.
void ChartBuilder::draw_layers(Chart& chart, const Dataset& results) {
  Palette palette;
  std::vector<std::size_t> layer_of_item;
  const auto draw = [&](std::size_t layer) {
    if (collectors_[layer]) collectors_[layer]->draw(chart, palette);
    layer_of_item.resize(chart.items.size(), layer);
  };
  for (std::size_t i = 0; i < collectors_.size(); ++i) draw(i);
  if (animation_) animation_->place_bodies(chart);
  Points first_series = chart.items.empty() ? Points{} : chart.items.front().points;
  for (Point& point : first_series) point = {x_.to_si(point.x), y_.to_si(point.y)};
  const bool all_are_computed =
      !animation_ && std::ranges::all_of(collectors_, [](const auto& each) { return each == nullptr; });
  // Backdrops fill the frame that all the others have set.
  for (const bool backdrops : {false, true}) {
    const LayerContext seen = context_of(chart, first_series, results);
    for (std::size_t i = 0; i < collectors_.size(); ++i) {
      if (!figure_.layers[i].compute || figure_.layers[i].is_backdrop != backdrops) continue;
      read(i, figure_.layers[i].compute(seen));
      if (all_are_computed && chart.items.empty()) take_scales(chart);
      draw(i);
    }
  }
  std::vector<Item> items;
  for (const int depth : {0, 1, 2}) {
    for (std::size_t layer = 0; layer < collectors_.size(); ++layer) {
      for (std::size_t k = 0; k < chart.items.size(); ++k) {
        if (layer_of_item[k] == layer && depth_of(chart.items[k]) == depth) items.push_back(chart.items[k]);
      }
    }
  }
  chart.items = std::move(items);
  if (animation_) animation_->draw(chart, palette);
}

void ChartBuilder::take_scales(Chart& chart) const {
  chart.x = x_.scale();
  chart.y = y_.scale();
  chart.colour = value_.scale();
}

void ChartBuilder::settle_scales(Chart& chart) const {
  if (figure_.frame == Frame::globe) return make_map(chart);
  fit_ranges(chart, fixed_ends());
  tune_lines(chart);
  // Bodies on a line have no height to read.
  if (figure_.sprite && figure_.sprite->y.empty()) chart.y.categories = {""};
  if (chart.is_equal) return;
  rescale(chart, {x_.shows_plain_seconds() ? choose_time_unit(chart.x) : 1,
                  y_.shows_plain_seconds() ? choose_time_unit(chart.y) : 1});
}

std::vector<Chart> ChartBuilder::finish(const std::vector<const Dataset*>& datasets, const Dataset& results,
                                        const std::vector<LimitLine>& limits) {
  for (std::size_t i = 0; i < figure_.layers.size(); ++i) {
    const Layer& layer = figure_.layers[i];
    const auto found = std::ranges::find(datasets, layer.source, &Dataset::name);
    if (found != datasets.end() && !layer.compute && !collectors_[i]) read(i, **found);
  }
  Chart chart;
  chart.title = figure_.title;
  chart.is_equal = figure_.frame != Frame::free;
  chart.is_only_played = figure_.is_only_played;
  take_scales(chart);
  draw_layers(chart, results);
  if (x_is_time_) chart.time_factor = x_.from_si(1);
  // A title that only repeats an axis says nothing.
  if (chart.title == chart.x.name || chart.title == chart.y.name || chart.title == chart.colour.name)
    chart.title.clear();
  if (y_.lost_values() || value_.lost_values()) add_note(chart, "values of 0 or less are not drawn");
  if (!missing_.empty()) add_note(chart, "there is no column " + listed(missing_, "or"));
  if (is_empty(chart) && chart.note.empty()) return {};

  std::vector<Chart> charts = figure_.may_split ? split_by_size(std::move(chart)) : std::vector{std::move(chart)};
  for (Chart& each : charts) {
    for (const LimitLine& limit : limits) draw_limit(each, limit);
    settle_scales(each);
  }
  return charts;
}

}  // namespace simrun::plot
