#include "output/plot/study/member_list.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "output/plot/colours.hpp"

namespace simrun::plot {
namespace {

constexpr std::size_t max_listed_results = 6;
constexpr std::size_t max_listed_members = 400;
/// The best of a search is looked for among this many.
constexpr std::size_t max_kept_members = 50'000;

}  // namespace

bool MemberCollector::takes(const Columns& columns) {
  return columns.find("outcome") != nullptr && columns.all.front().name == "member";
}

MemberCollector::MemberCollector(const Columns& columns, const std::vector<Figure>& figures,
                                 const Presentation& presentation)
    : presentation_(presentation), outcome_(columns.position(*columns.find("outcome"))) {
  for (std::size_t k = 0; k <= outcome_; ++k) listed_.push_back(plain_reading(columns, &columns.all[k]));
  const auto add_result = [&](const std::string& name) {
    const Column* column = columns.find(name);
    if (column != nullptr && listed_.size() <= outcome_ + max_listed_results &&
        std::ranges::count(listed_, column, &ColumnAccessor::column) == 0)
      listed_.push_back(plain_reading(columns, column));
  };
  for (const Figure& figure : figures) {
    for (const Layer& layer : figure.layers) {
      for (const std::string* name : {&layer.value, &layer.y, &layer.x}) add_result(*name);
    }
  }
  for (const Limit& limit : presentation.limits()) add_result(limit.result);
}

void MemberCollector::add(std::span<const double> row) {
  ++list_.count;
  const auto cells = [&] {
    Cells all(listed_.size());
    std::ranges::transform(listed_, all.begin(), [&](const ColumnAccessor& column) { return column(row); });
    return all;
  };
  const bool is_failing = listed_[outcome_](row) > 0 && ++failing_ <= max_listed_members;
  if (is_failing || list_.count <= max_kept_members) kept_.push_back(cells());
  const std::size_t first = outcome_ + 1;
  const double value = first < listed_.size() ? listed_[first](row) : not_a_number;
  if (std::isnan(value)) return;
  if (min_.empty() || value < min_[first]) min_ = cells();
  if (greatest_.empty() || value > greatest_[first]) greatest_ = cells();
}

const MemberCollector::Cells* MemberCollector::best_of(const Results& results) const {
  const auto best = std::ranges::find(results.values, "best.member", &Result::name);
  const double member = best == results.values.end() ? not_a_number : best->value.value_or(not_a_number);
  const auto found = std::ranges::find(kept_, member, [](const Cells& cells) { return cells.front(); });
  return found == kept_.end() ? nullptr : &*found;
}

Result MemberCollector::shown(std::size_t k, double value) const {
  const Column& column = *listed_[k].column;
  const bool has_unit = column.dimension && *column.dimension != dimensions::none;
  return presentation_.shown({column.name, value, has_unit ? si_unit(*column.dimension) : ""});
}

MemberList::Row MemberCollector::row_of(const Cells& cells, const std::string& remark) const {
  MemberList::Row row{{}, remark, cells[outcome_] > 0};
  if (row.is_failing)
    row.remark += (remark.empty() ? "" : ", ") + cell_text(*listed_[outcome_].column, cells[outcome_]);
  for (std::size_t k = 0; k < cells.size(); ++k) {
    if (k == outcome_) continue;
    const Column& column = *listed_[k].column;
    const std::string number =
        std::isnan(cells[k]) ? "none" : rounded_text(shown(k, cells[k]).value.value_or(0), k == 0 ? 15 : 6);
    row.cells.push_back(column.labels.empty() ? number : cell_text(column, cells[k]));
  }
  return row;
}

const MemberList& MemberCollector::finish(const Results& results) {
  for (std::size_t k = 0; k < listed_.size(); ++k) {
    if (k != outcome_) list_.headings.push_back(Scale{{}, listed_[k].column->name, typeset(shown(k, 0).unit)}.label());
  }
  std::vector<double> marked;
  const auto mark = [&](const Cells& cells, const std::string& remark) {
    list_.rows.push_back(row_of(cells, remark));
    marked.push_back(cells.front());
  };
  if (const Cells* best = best_of(results)) {
    list_.best = best->front();
    mark(*best, "best");
  } else if (!min_.empty() && min_.front() != greatest_.front()) {
    mark(min_, "least " + listed_[outcome_ + 1].column->name);
    mark(greatest_, "greatest " + listed_[outcome_ + 1].column->name);
  }
  for (const bool failing : {true, false}) {
    for (const Cells& cells : kept_) {
      if (list_.rows.size() < max_listed_members && (cells[outcome_] > 0) == failing &&
          std::ranges::count(marked, cells.front()) == 0)
        list_.rows.push_back(row_of(cells, ""));
    }
  }
  return list_;
}

void MemberCollector::draw(Chart& chart, Palette& /*palette*/) {
  Item ring{.kind = Item::Kind::rings, .colour = strong_colour, .name = "best", .in_legend = true, .width = 7.5};
  for (const Item& item : chart.items) {
    const auto found = std::ranges::find(item.members, list_.best.value_or(not_a_number));
    if (found == item.members.end()) continue;
    ring.points.push_back(item.points[static_cast<std::size_t>(found - item.members.begin())]);
    ring.members.push_back(*found);
  }
  if (!ring.points.empty()) chart.items.push_back(std::move(ring));
}

}  // namespace simrun::plot
