#include "output/plot/collector.hpp"

#include <algorithm>

#include "output/plot/colours.hpp"

namespace simrun::plot {
namespace {

constexpr std::size_t flag_budget = 1000;

}  // namespace

const Column* time_column(const Columns& columns) {
  if (columns.all.empty()) return nullptr;
  const Column& first = columns.all.front();
  if (first.name == "t" || first.name == "n") return &first;
  // A study's table of runs has the time after the member.
  return first.name == "member" && columns.find("outcome") == nullptr && columns.find("status") == nullptr
             ? columns.find("t")
             : nullptr;
}

std::string chosen_colour(std::span<const std::string> colours, double key, const std::string& usual) {
  const bool is_listed = key >= 0 && key < static_cast<double>(colours.size());
  return is_listed && !colours[static_cast<std::size_t>(key)].empty() ? colours[static_cast<std::size_t>(key)] : usual;
}

void set_keys(Item& item, const ColumnAccessor& key, std::vector<double> values) {
  if (key) (key.column->name == "member" ? item.members : item.times) = std::move(values);
}

Item Palette::pen(const Layer& layer, Item::Kind kind) {
  Item item{.kind = kind, .dashed = layer.dashed};
  if (layer.colour_role == ColourRole::strong || layer.colour_role == ColourRole::faint) {
    item.colour = layer.colour_role == ColourRole::strong ? strong_colour : faint_colour;
    if (layer.colour_role == ColourRole::faint) item.width = 1;
    return item;
  }
  if (layer.colour_role == ColourRole::series || used_ == 0) ++used_;
  item.colour = series_colour(used_ - 1);
  item.dashed = item.dashed || (used_ > distinct_colours && kind == Item::Kind::line);
  return item;
}

void Flags::add(const BoundLayer& binding, std::span<const double> row) {
  const double label = binding.flag(row);
  if (!(label > 0)) return;
  auto kind = std::ranges::find(kinds_, label, &Kind::label);
  if (kind == kinds_.end()) kind = kinds_.insert(kind, {label, cell_text(*binding.flag.column, label)});
  const Point position{binding.x(row), binding.y(row)};
  kind->lacks_values = kind->lacks_values || std::isnan(binding.value ? binding.value(row) : position.y);
  key_ = binding.key;
  if (std::isnan(position.y)) return kind->without_value.add({position.x, 0}, flag_budget, key_(row));
  kind->positions.add(position, flag_budget, key_(row));
}

void Flags::draw(Chart& chart) {
  std::ranges::sort(kinds_, {}, &Kind::label);
  for (Kind& kind : kinds_) {
    Points points = kind.positions.finish(flag_budget);
    const Points lost = kind.without_value.finish(flag_budget);
    for (const Point& point : lost) points.push_back({point.x, -infinity});
    const bool is_mild = !kind.lacks_values;
    chart.items.push_back({.kind = is_mild ? Item::Kind::rings : Item::Kind::crosses,
                           .points = std::move(points),
                           .colour = alarm_colour,
                           .name = kind.name,
                           .in_legend = true,
                           .width = is_mild ? 5.5 : 4});
    std::vector<double> keys = kind.positions.tags();
    std::ranges::copy(kind.without_value.tags(), std::back_inserter(keys));
    set_keys(chart.items.back(), key_, std::move(keys));
  }
}

void add_note(Chart& chart, const std::string& note) {
  if (chart.note.find(note) == std::string::npos) chart.note += (chart.note.empty() ? "" : "; ") + note;
}

}  // namespace simrun::plot
