#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "output/plot/autoscale.hpp"
#include "output/plot/collector.hpp"
#include "output/plot/colours.hpp"
#include "output/plot/ticks.hpp"

namespace simrun::plot {
namespace {

Points between(const Points& lower, const Points& upper) {
  Points polygon = upper;
  polygon.insert(polygon.end(), lower.rbegin(), lower.rend());
  std::erase_if(polygon, is_gap);
  return polygon;
}

/// Each runs from a point to its tag.
void add_cells(Item& item, Item::Reading reading, const Points& points, const Decimator& source) {
  const std::vector<double> tags = source.tags();
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (!is_gap(points[i]) && !std::isnan(tags[i])) item.cells.push_back({points[i], {points[i].x, tags[i]}});
  }
  item.reading = reading;
  item.is_thinned = source.is_thinned();
}

void add_box(Item& item, Item::Reading reading, Point from, Point to) {
  item.points.insert(item.points.end(), {from, {from.x, to.y}, to, {to.x, from.y}, gap});
  item.cells.push_back({from, to});
  item.reading = reading;
}

class Band final : public Collector {
 public:
  explicit Band(BoundLayer binding) : bound_(std::move(binding)) {}

  void add(std::span<const double> row) override {
    lower_.add({bound_.x(row), bound_.low(row)}, budget(), bound_.high(row));
    upper_.add({bound_.x(row), bound_.high(row)}, budget());
  }

  void draw(Chart& chart, Palette& palette) override {
    Item item = palette.pen(bound_.layer, Item::Kind::area);
    const Points lower = lower_.finish(budget());
    item.points = between(lower, upper_.finish(budget()));
    add_cells(item, Item::Reading::range, lower, lower_);
    item.name = bound_.layer.label.empty() ? bound_.layer.low + " to " + bound_.layer.high : bound_.layer.label;
    item.in_legend = true;
    item.opacity = 0.25;
    item.width = 0;
    chart.items.push_back(std::move(item));
  }

 private:
  std::size_t budget() const { return bound_.budget.points / 2; }

  BoundLayer bound_;
  Decimator lower_{true};
  Decimator upper_{true};
};

class Stack final : public Collector {
 public:
  explicit Stack(BoundLayer binding)
      : bound_(std::move(binding)),
        budget_(bound_.budget.points / bound_.columns.size() + 16),
        levels_(bound_.columns.size() + 1, Decimator(true)),
        is_used_(bound_.columns.size()) {}

  void add(std::span<const double> row) override {
    Point top{bound_.x(row), 0};
    levels_.front().add(top, budget_);
    for (std::size_t k = 0; k < bound_.columns.size(); ++k) {
      const double part = bound_.columns[k](row);
      is_used_[k] = is_used_[k] || part != 0;
      top.y += part;
      levels_[k + 1].add(top, budget_, part);
    }
  }

  void draw(Chart& chart, Palette& palette) override {
    Points lower = levels_.front().finish(budget_);
    const std::string prefix = chart.y.name + ".";
    for (std::size_t k = 0; k < bound_.columns.size(); ++k) {
      Item item = palette.pen(bound_.layer, Item::Kind::area);
      if (!is_used_[k]) continue;
      Points upper = levels_[k + 1].finish(budget_);
      const std::string& name = bound_.columns[k].column->name;
      item.points = between(lower, upper);
      add_cells(item, Item::Reading::layer, upper, levels_[k + 1]);
      item.name = name.starts_with(prefix) ? name.substr(prefix.size()) : name;
      item.in_legend = true;
      item.opacity = 0.85;
      item.width = 0;
      chart.items.push_back(std::move(item));
      lower = std::move(upper);
    }
  }

 private:
  BoundLayer bound_;
  std::size_t budget_;
  std::vector<Decimator> levels_;
  std::vector<bool> is_used_;
};

class Histogram final : public Collector {
 public:
  explicit Histogram(BoundLayer binding) : bound_(std::move(binding)) {}

  void add(std::span<const double> row) override {
    const double value = bound_.x(row);
    const double weight = bound_.y ? bound_.y(row) : 1;
    if (std::isnan(value) || !(weight > 0) || value < bound_.window.min || value > bound_.window.max) return;
    range_.include(value);
    total_ += weight;
    are_whole_ = are_whole_ && value == std::floor(value);
    samples_.push_back({value, weight});
    if (samples_.size() >= 4 * fine_bins) merge_neighbours();
  }

  void draw(Chart& chart, Palette& palette) override {
    Item item = palette.pen(bound_.layer, Item::Kind::area);
    if (chart.y.name.empty()) chart.y.name = "count";
    if (samples_.empty()) return;
    const double bins = std::clamp(2.5 * elementary().pow(total_, 1.0 / 3), 5.0, 60.0);
    const double size = std::max(std::abs(range_.min), std::abs(range_.max));
    const bool is_constant = !(range_.width() > 1e-12 * size);
    const double spread = is_constant ? std::max(size / 1e4, size == 0 ? 1 : 1e-300) : range_.width() / bins;
    // The edges are round in the unit that the axis will have.
    Scale axis{range_};
    const double factor = bound_.x_mapper.shows_plain_seconds() ? choose_time_unit(axis) : 1;
    are_whole_ = are_whole_ && factor == 1;
    const double width = round_step(std::max(factor * spread, are_whole_ ? 1.0 : 0.0)) / factor;
    // Whole numbers sit inside their bins, and not on an edge; a value that never varies is in the middle of its bin.
    const double usual_shift = are_whole_ ? 0.5 : 0;
    const double shift = is_constant ? width / 2 - range_.min : usual_shift;
    std::map<double, double> counts;
    for (const WeightedSample& sample : samples_)
      counts[std::floor((sample.value + shift) / width + 1e-9)] += sample.weight;
    for (const auto& [bin, count] : counts)
      add_box(item, Item::Reading::bin, {bin * width - shift, 0}, {(bin + 1) * width - shift, count});
    item.is_thinned = has_merged_ && !are_whole_;
    item.name = bound_.layer.label.empty() ? chart.y.name : bound_.layer.label;
    item.in_legend = !bound_.layer.label.empty();
    item.opacity = 0.55;
    item.width = 0.8;
    chart.items.push_back(std::move(item));
  }

 private:
  static constexpr std::size_t fine_bins = 1U << 15U;

  struct WeightedSample {
    double value;
    double weight;
  };

  void merge_neighbours() {
    const double width = aligned_width(range_.width() / fine_bins);
    std::ranges::sort(samples_, {},
                      [](const WeightedSample& sample) { return std::pair(sample.value, sample.weight); });
    std::vector<WeightedSample> merged{samples_.front()};
    for (const WeightedSample& sample : std::span(samples_).subspan(1)) {
      WeightedSample& last = merged.back();
      if (std::floor(sample.value / width) != std::floor(last.value / width)) {
        merged.push_back(sample);
        continue;
      }
      last.weight += sample.weight;
      last.value += (sample.value - last.value) * sample.weight / last.weight;
    }
    samples_ = std::move(merged);
    has_merged_ = true;
  }

  BoundLayer bound_;
  std::vector<WeightedSample> samples_;
  AxisRange range_;
  double total_ = 0;
  bool are_whole_ = true;
  bool has_merged_ = false;
};

class Bars final : public Collector {
 public:
  explicit Bars(BoundLayer binding) : bound_(std::move(binding)) {}

  void add(std::span<const double> row) override {
    if (bound_.x && bound_.y)
      keep({cell_text(*bound_.y.column, bound_.y(row)), bound_.x(row), bound_.low(row), bound_.high(row)});
    if (!bound_.columns.empty()) bars_.clear();
    for (const ColumnAccessor& each : bound_.columns) keep({each.column->name, each(row)});
  }

  void draw(Chart& chart, Palette& palette) override {
    Item item = palette.pen(bound_.layer, Item::Kind::area);
    chart.y = {};
    Item whiskers{.colour = strong_colour, .width = 1};
    std::ranges::reverse(bars_);
    for (const Bar& bar : bars_) {
      const auto position = static_cast<double>(chart.y.categories.size());
      chart.y.categories.push_back(bar.name);
      add_box(item, Item::Reading::bar, {0, position - 0.35}, {bar.length, position + 0.35});
      if (bound_.low) whiskers.points.insert(whiskers.points.end(), {{bar.low, position}, {bar.high, position}, gap});
    }
    item.name = chart.x.name.empty() ? "value" : chart.x.name;
    item.opacity = 0.85;
    item.width = 0.8;
    chart.items.push_back(std::move(item));
    if (bound_.low) chart.items.push_back(std::move(whiskers));
    if (left_some_out_) add_note(chart, fmt::format("only the {} largest are drawn", max_bars));
  }

 private:
  static constexpr std::size_t max_bars = 20;

  struct Bar {
    std::string name;
    double length;
    double low = not_a_number;
    double high = not_a_number;
  };

  void keep(const Bar& bar) {
    if (std::isnan(bar.length)) return;
    const auto size = [](const Bar& each) { return std::abs(each.length); };
    bars_.insert(std::ranges::upper_bound(bars_, size(bar), std::greater(), size), bar);
    if (bars_.size() <= max_bars) return;
    bars_.pop_back();
    left_some_out_ = true;
  }

  BoundLayer bound_;
  std::vector<Bar> bars_;
  bool left_some_out_ = false;
};

}  // namespace

std::unique_ptr<Collector> collect_band(const BoundLayer& binding) { return std::make_unique<Band>(binding); }
std::unique_ptr<Collector> collect_stack(const BoundLayer& binding) { return std::make_unique<Stack>(binding); }
std::unique_ptr<Collector> collect_histogram(const BoundLayer& binding) { return std::make_unique<Histogram>(binding); }
std::unique_ptr<Collector> collect_bars(const BoundLayer& binding) { return std::make_unique<Bars>(binding); }

}  // namespace simrun::plot
