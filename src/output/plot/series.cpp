#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "output/plot/collector.hpp"
#include "output/plot/colours.hpp"

namespace simrun::plot {
namespace {

constexpr std::size_t max_groups = 200;
/// More points than this on a line would hide it.
constexpr std::size_t max_dotted = 250;

void add_corners(Item& item) {
  Points steps;
  std::vector<double> times;
  for (std::size_t i = 0; i < item.points.size(); ++i) {
    const Point& point = item.points[i];
    if (!steps.empty() && !is_gap(point) && !is_gap(steps.back())) steps.push_back({point.x, steps.back().y});
    steps.push_back(point);
    if (!item.times.empty()) times.resize(steps.size(), item.times[i]);
  }
  item.points = std::move(steps);
  item.times = std::move(times);
  item.members.clear();
  item.reading = Item::Reading::steps;
}

double dot_radius(std::size_t count) {
  if (count <= max_dotted / 2) return 3;
  return count <= 2000 ? 1.8 : 0.9;
}

bool same_points(const Points& a, const Points& b) {
  return std::ranges::equal(
      a, b, [](const Point& p, const Point& q) { return (p.x == q.x && p.y == q.y) || (is_gap(p) && is_gap(q)); });
}

class Series final : public Collector {
 public:
  explicit Series(const BoundLayer& binding)
      : bound_(binding),
        mark_(binding.layer.mark),
        period_(binding.is_on_globe || binding.layer.is_guide
                    ? Point{0, 0}
                    : Point{binding.x_mapper.period(), binding.y_mapper.period()}),

        whole_budget_(binding.budget.points * budget_weight(binding.layer)) {
    if (mark_ == Mark::steps) whole_budget_ /= 2;
    if (mark_ == Mark::rules) whole_budget_ = 1000;
  }

  void add(std::span<const double> row) override {
    if (bound_.layer.opening_rows > 0 && ++rows_ > bound_.layer.opening_rows) return;
    Group* group = group_of(row);
    if (group == nullptr) return;
    Point point{bound_.x(row), bound_.y(row)};
    if (mark_ == Mark::rules) point = {bound_.x ? point.x : 0, bound_.x ? 0 : point.y};
    extend(*group, point, bound_.key(row));
    if (bound_.flag) flags_.add(bound_, row);
    if (!bound_.low) return;
    for (const double end : {bound_.low(row), bound_.high(row), not_a_number})
      group->whiskers.add({point.x, end}, budget_);
  }

  void draw(Chart& chart, Palette& palette) override {
    if (rows_ < 5 * bound_.layer.opening_rows) return;
    std::ranges::sort(groups_, {}, &Group::key);
    std::vector<Points> paths;
    paths.reserve(groups_.size());
    for (Group& group : groups_) paths.push_back(group.points.finish(budget_));
    // A value of the whole system is repeated on the row of each body.
    const bool all_alike = paths.size() > 1 && is_over_time(bound_.layer) && mark_ != Mark::rules &&
                           std::ranges::all_of(paths, [&](const Points& each) { return same_points(each, paths[0]); });
    if (all_alike) paths.resize(1);
    const bool is_grouped = bound_.group && !all_alike;
    const bool has_own_colours =
        std::ranges::any_of(bound_.colours, [](const std::string& colour) { return !colour.empty(); });
    const bool is_crowd = paths.size() > (has_own_colours ? 2 : 1) * distinct_colours;
    const Item shared = is_crowd || paths.empty() ? crowd_pen(chart, palette) : Item{};
    for (std::size_t i = 0; i < paths.size(); ++i) {
      Item item = is_crowd ? in_crowd(shared, groups_[i], chart) : palette.pen(bound_.layer, kind());
      item.name = is_grouped ? groups_[i].name : own_name();
      item.in_legend = !is_crowd && (is_grouped || !bound_.layer.label.empty() || is_one_of_several());
      item.points = std::move(paths[i]);
      if (is_grouped) item.colour = chosen_colour(bound_.colours, groups_[i].key, item.colour);
      item.dashed = item.dashed && (bound_.layer.dashed || !has_own_colours);
      item.is_thinned = groups_[i].points.is_thinned();
      item.is_backdrop = bound_.layer.is_backdrop;
      if (mark_ != Mark::rules) set_keys(item, bound_.key, groups_[i].points.tags());
      draw_group(std::move(item), groups_[i], chart);
    }
    flags_.draw(chart);
    if (left_some_out_ && !all_alike) add_note(chart, fmt::format("only the first {} series are drawn", max_groups));
  }

 private:
  struct Group {
    double key;
    std::string name;
    Decimator points;
    Decimator whiskers{true};
    TaggedPoint last{gap};
    bool left_out_last = false;
  };

  /// -1 or 1 beyond an end that the figure fixes, and otherwise 0.
  int side_of(const Point& point) const {
    if (mark_ == Mark::shapes || !bound_.x || bound_.is_on_globe) return 0;
    return static_cast<int>(point.x > bound_.window.max) - static_cast<int>(point.x < bound_.window.min);
  }

  /// What lies outside the frame takes none of the budget.
  void extend(Group& group, const Point& point, double key) const {
    const TaggedPoint last = std::exchange(group.last, {point, key});
    const bool is_outside = side_of(point) != 0 && (side_of(point) == side_of(last) || is_gap(last));
    const bool resumes = std::exchange(group.left_out_last, is_outside) && !is_outside;
    if (is_outside) return;
    if (resumes) {
      group.points.add(gap, budget_);
      group.points.add(last, budget_, last.tag);
    }
    if (wraps(last, point)) group.points.add(gap, budget_);
    group.points.add(point, budget_, key);
  }

  bool is_one_of_several() const {
    return bound_.shares_axis && bound_.layer.colour_role == ColourRole::series && !own_name().empty();
  }

  bool wraps(const Point& from, const Point& to) const {
    return (period_.x > 0 && std::abs(to.x - from.x) > period_.x / 2) ||
           (period_.y > 0 && std::abs(to.y - from.y) > period_.y / 2);
  }

  Group* group_of(std::span<const double> row) {
    const double key = bound_.group ? bound_.group(row) : 0;
    if (!groups_.empty() && groups_[latest_].key == key) return &groups_[latest_];
    if (const auto found = index_by_key_.find(key); found != index_by_key_.end())
      return &groups_[latest_ = found->second];
    left_some_out_ = left_some_out_ || groups_.size() == max_groups;
    if (std::isnan(key) || groups_.size() == max_groups) return nullptr;
    index_by_key_.emplace(key, latest_ = groups_.size());
    groups_.push_back({key, bound_.group ? cell_text(*bound_.group.column, key) : "",
                       Decimator(mark_ != Mark::points && mark_ != Mark::rules)});
    budget_ = std::max<std::size_t>(whole_budget_ / groups_.size(), 16);
    return &groups_.back();
  }

  Item::Kind kind() const {
    if (mark_ == Mark::points) return Item::Kind::dots;
    if (mark_ == Mark::rules) return Item::Kind::rules;
    return mark_ == Mark::shapes ? Item::Kind::area : Item::Kind::line;
  }

  std::string own_name() const {
    const Layer& layer = bound_.layer;
    if (!layer.label.empty() || layer.colour_role == ColourRole::faint || layer.is_guide || mark_ == Mark::rules ||
        !bound_.y)
      return layer.label;
    return bound_.y_mapper.legend_name(*bound_.y.column);
  }

  /// Too many series to tell apart in a legend are coloured along a ramp, unless other layers need the colours.
  bool uses_ramp() const {
    return bound_.layer.colour_role == ColourRole::series && !bound_.shares_axis && mark_ != Mark::rules &&
           bound_.group && bound_.group.column->labels.empty();
  }

  Item crowd_pen(Chart& chart, Palette& palette) const {
    Item item = palette.pen(bound_.layer, kind());
    if (groups_.empty()) return item;
    if (uses_ramp()) {
      // The ramp's last yellows are too pale for a line.
      const Column& column = *bound_.group.column;
      const bool has_unit = column.dimension && *column.dimension != dimensions::none;
      chart.colour = {{groups_.front().key, std::lerp(groups_.front().key, groups_.back().key, 1.12)},
                      column.name,
                      has_unit ? si_unit(*column.dimension) : ""};
      chart.colour.is_whole = std::ranges::all_of(groups_, [](const Group& g) { return g.key == std::floor(g.key); });
    } else if (is_one_of_several() || !bound_.layer.label.empty()) {
      chart.items.push_back({.kind = kind(), .colour = item.colour, .name = own_name(), .in_legend = true});
    }
    item.width = groups_.size() <= 30 ? 1.4 : 1;
    return item;
  }

  Item in_crowd(Item item, const Group& group, const Chart& chart) const {
    if (uses_ramp()) item.colour = ramp_colour(ramp_level((group.key - chart.colour.min) / chart.colour.width()));
    if (!uses_ramp()) item.opacity = 0.5;
    return item;
  }

  void draw_group(Item item, Group& group, Chart& chart) const {
    const std::size_t count = item.points.size();
    if (bound_.low)
      chart.items.push_back({.points = group.whiskers.finish(budget_), .colour = item.colour, .width = 1});
    if (mark_ == Mark::steps) add_corners(item);
    if (mark_ == Mark::points) item.width = dot_radius(count * groups_.size());
    if (mark_ == Mark::shapes) item.opacity = 0.3;
    if (mark_ == Mark::rules) {
      item.width = 1;
      for (Point& point : item.points) (bound_.x ? point.y : point.x) = not_a_number;
    }

    const bool is_dotted = mark_ == Mark::line_points && count * groups_.size() <= max_dotted;
    if (is_dotted || (item.kind == Item::Kind::line && count == 1))
      chart.items.push_back(
          {.kind = Item::Kind::dots, .points = item.points, .colour = item.colour, .width = dot_radius(count)});
    chart.items.push_back(std::move(item));
  }

  BoundLayer bound_;
  Mark mark_;
  Point period_;

  std::size_t rows_ = 0;
  std::size_t whole_budget_;
  std::size_t budget_ = 0;  ///< of each group
  std::vector<Group> groups_;
  std::unordered_map<double, std::size_t> index_by_key_;
  std::size_t latest_ = 0;
  bool left_some_out_ = false;
  Flags flags_;
};

/// Arrows of one length on the page, where a frame is about half as wide again as it is high.
class Arrows final : public Collector {
 public:
  explicit Arrows(BoundLayer binding) : bound_(std::move(binding)) {}

  void add(std::span<const double> row) override {
    const Point rate{bound_.columns[0](row) * bound_.x.factor, bound_.columns[1](row) * bound_.y.factor};
    if (arrows_.size() < bound_.budget.points) arrows_.push_back({{bound_.x(row), bound_.y(row)}, rate});
  }

  void draw(Chart& chart, Palette& palette) override {
    Item item = palette.pen(bound_.layer, Item::Kind::line);
    const Point unit{chart.x.width() / 1.5, chart.y.width()};
    for (const auto& [position, rate] : arrows_) {
      const Point on_page{rate.x / unit.x, rate.y / unit.y};
      const Point half = (0.024 / elementary().hypot(on_page.x, on_page.y)) * on_page;
      if (!std::isfinite(half.x + half.y)) continue;
      const auto at = [&, centre = position](double along, double aside) {
        const Point shift = along * half + aside * half.left();
        return centre + Point{shift.x * unit.x, shift.y * unit.y};
      };
      item.points.insert(item.points.end(), {at(-1, 0), at(1, 0), gap, at(0.4, 0.3), at(1, 0), at(0.4, -0.3), gap});
    }
    item.width = 0.8;
    item.is_backdrop = true;
    chart.items.push_back(std::move(item));
  }

 private:
  BoundLayer bound_;
  std::vector<std::pair<Point, Point>> arrows_;
};

}  // namespace

std::unique_ptr<Collector> collect_series(const BoundLayer& binding) { return std::make_unique<Series>(binding); }
std::unique_ptr<Collector> collect_arrows(const BoundLayer& binding) { return std::make_unique<Arrows>(binding); }

}  // namespace simrun::plot
