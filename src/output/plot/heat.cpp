#include <algorithm>
#include <cmath>
#include <set>

#include "core/text.hpp"
#include "output/plot/collector.hpp"

namespace simrun::plot {
namespace {

struct HeatSample {
  Point position;
  double value = not_a_number;
};

enum class Spacing : std::uint8_t {
  any,
  even,    ///< values that are far from evenly spaced get equal cells
  ranges,  ///< each value stands for a range already
};

/// The cells along one side: one for each value if there are few, and otherwise equal ones.
class HeatAxis {
 public:
  HeatAxis(const std::vector<HeatSample>& samples, double Point::* along, std::size_t max_cells, Spacing spacing) {
    AxisRange range;
    std::set<double> values;
    for (const HeatSample& sample : samples) {
      range.include(sample.position.*along);
      if (values.size() <= max_cells) values.insert(sample.position.*along);
    }
    centres.assign(values.begin(), values.end());
    is_divided_ =
        centres.size() > max_cells || spacing == Spacing::ranges || (spacing == Spacing::even && !is_even(centres));
    if (is_divided_) {
      centres.clear();
      const std::size_t count = max_cells * 4 / 5;
      for (std::size_t i = 0; i <= count; ++i)
        edges.push_back(std::lerp(range.min, range.max, static_cast<double>(i) / static_cast<double>(count)));
    } else if (centres.size() == 1) {
      const double half = std::max(0.5, std::abs(centres[0]) / 100);
      edges = {centres[0] - half, centres[0] + half};
    } else {
      edges.push_back(1.5 * centres[0] - 0.5 * centres[1]);
      for (std::size_t i = 1; i < centres.size(); ++i) edges.push_back((centres[i - 1] + centres[i]) / 2);
      edges.push_back(2 * centres.back() - edges.back());
    }
  }

  std::size_t size() const { return edges.size() - 1; }

  std::size_t cell_of(double value) const {
    if (!is_divided_)
      return static_cast<std::size_t>(std::upper_bound(edges.begin() + 1, edges.end() - 1, value) - edges.begin() - 1);
    const double fraction = (value - edges.front()) / (edges.back() - edges.front());
    return std::min(static_cast<std::size_t>(fraction * static_cast<double>(size())), size() - 1);
  }

  std::vector<double> edges;
  std::vector<double> centres;  ///< empty if the cells are ranges

 private:
  static bool is_even(const std::vector<double>& centres) {
    AxisRange steps;
    for (std::size_t i = 1; i + 1 < centres.size(); ++i) steps.include(centres[i] - centres[i - 1]);
    return steps.is_empty() || steps.max < 1.5 * steps.min;
  }

  bool is_divided_ = false;
};

/// The lowest and the highest of the samples in a cell, so that no peak is averaged away.
struct CellExtremes {
  void include(const HeatSample& sample) {
    if (std::isnan(lowest.value) || sample.value < lowest.value) lowest = sample;
    if (std::isnan(highest.value) || sample.value > highest.value) highest = sample;
  }
  void add_to(std::vector<HeatSample>& samples) const {
    if (!is_gap(lowest.position)) samples.push_back(lowest);
    if (highest.value > lowest.value) samples.push_back(highest);
  }

  HeatSample lowest{gap};
  HeatSample highest{gap};
};

/// Rows of an adaptive run are far apart only where a straight line joins them.
void fill_between_rows(std::span<double> strip, std::span<const CellExtremes> cells) {
  for (std::size_t from = 0, to = 1; to < strip.size(); ++to) {
    if (is_gap(cells[to].lowest.position)) continue;
    for (std::size_t i = from + 1; i < to; ++i)
      strip[i] = std::lerp(strip[from], strip[to], static_cast<double>(i - from) / static_cast<double>(to - from));
    from = to;
  }
}

/// The index of each element, if the columns are an array's, in order.
std::vector<double> indices_of(const std::vector<std::string>& names) {
  std::vector<double> indices;
  const std::string array = array_name(names.front());
  for (const std::string& name : names) {
    if (array.empty() || array_name(name) != array) return {};
    const auto index = parse_number(name.substr(array.size() + 1, name.size() - array.size() - 2));
    if (!index || (!indices.empty() && *index <= indices.back())) return {};
    indices.push_back(*index);
  }
  return indices;
}

class HeatMap final : public Collector {
 public:
  explicit HeatMap(BoundLayer binding) : bound_(std::move(binding)), side_(bound_.budget.heat_side) {
    if (!bound_.columns.empty()) indices_ = indices_of(bound_.layer.columns);
    for (std::size_t k = 0; whole_ != nullptr && whole_->box.rank() == 1 && k < count_; ++k)
      indices_.push_back(whole_->box.at(k).at[0]);
  }

  void add(std::span<const double> row) override {
    const double x = bound_.x(row);
    if (std::isnan(x) || x < bound_.window.min || x > bound_.window.max) return;
    if (bound_.flag) flags_.add(bound_, row);
    if (const double y = bound_.y(row); !std::isnan(y)) samples_.push_back({{x, y}, bound_.value(row)});
    const std::size_t block = block_size();
    for (std::size_t first = 0; first < count_; first += block) {
      CellExtremes strip;
      for (std::size_t k = first; k < std::min(first + block, count_); ++k)
        strip.include({{x, indices_.empty() ? static_cast<double>(k) : indices_[k]}, value_of(k, row)});
      strip.add_to(samples_);
    }
    if (samples_.size() < 8 * side_ * side_) return;
    const std::vector<CellExtremes> cells = sorted_into(across(), up());
    samples_.clear();
    for (const CellExtremes& cell : cells) cell.add_to(samples_);
  }

  void draw(Chart& chart, Palette& /*palette*/) override {
    if (samples_.empty()) return;
    const HeatAxis x = across();
    const HeatAxis y = up();
    const std::vector<CellExtremes> cells = sorted_into(x, y);
    double total = 0;
    double count = 0;
    for (const CellExtremes& cell : cells) {
      chart.colour.include(cell.lowest.value);
      chart.colour.include(cell.highest.value);
      if (std::isnan(cell.lowest.value)) continue;
      total += (cell.lowest.value + cell.highest.value) / 2;
      count += 1;
    }
    chart.heat = {x.edges, y.edges, {}, x.centres, y.centres};
    for (const auto& [lowest, highest] : cells) {
      const bool shows_lowest = (lowest.value + highest.value) / 2 < total / count;
      const char extreme = shows_lowest ? '<' : '>';
      const char single = is_gap(lowest.position) ? '~' : '=';
      chart.heat.values.push_back(shows_lowest ? lowest.value : highest.value);
      chart.heat.kinds += lowest.value < highest.value ? extreme : single;
    }
    flags_.draw(chart);
    if (bound_.columns.empty()) return;
    for (std::size_t first = 0; first < cells.size(); first += x.size())
      fill_between_rows(std::span(chart.heat.values).subspan(first, x.size()), std::span(cells).subspan(first));
    const bool is_listed = indices_.empty() && count_ <= 20;
    if (is_listed) chart.y.categories = bound_.layer.columns;
    if (!is_listed && chart.y.name.empty()) chart.y.name = indices_.empty() ? "element" : "index";
  }

 private:
  double value_of(std::size_t k, std::span<const double> row) const {
    return whole_ != nullptr ? bound_.columns.front()(row.subspan(k)) : bound_.columns[k](row);
  }
  /// How many of the columns are read together.
  std::size_t block_size() const { return count_ / (2 * side_) + 1; }
  HeatAxis across() const {
    return {samples_, &Point::x, side_, bound_.columns.empty() ? Spacing::any : Spacing::even};
  }
  HeatAxis up() const { return {samples_, &Point::y, side_, block_size() > 1 ? Spacing::ranges : Spacing::any}; }

  std::vector<CellExtremes> sorted_into(const HeatAxis& x, const HeatAxis& y) const {
    std::vector<CellExtremes> cells(x.size() * y.size());
    for (const HeatSample& sample : samples_)
      cells[y.cell_of(sample.position.y) * x.size() + x.cell_of(sample.position.x)].include(sample);
    return cells;
  }

  BoundLayer bound_;
  const ElementRange* whole_ = bound_.whole_array();
  std::size_t count_ = whole_ != nullptr ? whole_->size() : bound_.columns.size();
  std::size_t side_;
  std::vector<double> indices_;
  std::vector<HeatSample> samples_;
  Flags flags_;
};

}  // namespace

std::unique_ptr<Collector> collect_heat(const BoundLayer& binding) { return std::make_unique<HeatMap>(binding); }

}  // namespace simrun::plot
