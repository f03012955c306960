#include "study/execution/member_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "core/text.hpp"
#include "observe/element_range.hpp"

namespace simrun::study {
namespace {

std::size_t find_column(const ConfigNode& entry, const std::string& name, const std::vector<ColumnInfo>& all) {
  const auto found = std::ranges::find(all, name, &ColumnInfo::name);
  if (found == all.end())
    entry.fail("the study's table has no column " + quote(name) + suggestion(name, names_of(all)));
  return static_cast<std::size_t>(found - all.begin());
}

bool has_kind(std::span<const MemberMessage> messages, MemberMessage::Kind kind) {
  return std::ranges::find(messages, kind, &MemberMessage::kind) != messages.end();
}

}  // namespace

TableLayout::TableLayout(const ModelCache& model_cache, std::vector<std::size_t> which_factors,
                         const std::vector<OutputVariable>& results)
    : factors(std::move(which_factors)), all{{"member"}} {
  for (const std::size_t f : factors) {
    const Factor& factor = model_cache.factors()[f];
    factor_columns[f] = all.size();
    ColumnInfo& heading = all.emplace_back(ColumnInfo{.name = factor.name, .dimension = factor.kind.dimension});
    for (const FactorLevel& option : factor.options) heading.labels.push_back(option.label);
  }
  all.push_back({"status", {"complete", "failed"}});
  for (const OutputVariable& result : results) all.push_back({.name = result.name, .dimension = result.term.dimension});
  all.insert(all.end(), {{"warnings", {""}}, {"reason", {""}}});
  choose({}, {});
}

void TableLayout::choose(const std::vector<ConfigNode>& chosen_columns, const std::vector<ConfigNode>& chosen_units) {
  shown.resize(chosen_columns.empty() ? all.size() : 1);
  std::iota(shown.begin(), shown.end(), 0);
  for (const ConfigNode& item : chosen_columns) {
    const std::size_t column = find_column(item, item.text(), all);
    if (column > 0 && std::ranges::count(shown, column) > 0) item.fail(quote(item.text()) + " is listed twice");
    if (column > 0) shown.push_back(column);
  }
  headings.clear();
  for (const std::size_t column : shown) headings.push_back(all[column]);
  units.assign(shown.size(), std::nullopt);
  for (const ConfigNode& item : chosen_units) {
    const std::size_t column = find_column(item, item.key(), all);
    const auto k = static_cast<std::size_t>(std::ranges::find(shown, column) - shown.begin());
    if (k == shown.size()) item.fail(quote(item.key()) + " is not in the table; add it to output.columns");
    if (!all[column].labels.empty()) item.fail(quote(item.key()) + " holds text, which has no unit");
    const Unit unit = read_unit(item);
    if (const auto& dimension = all[column].dimension; dimension && *dimension != unit.dimension) {
      item.fail(fmt::format("{} is {}, but {} is {}", item.key(), describe(*dimension), quote(item.text()),
                            describe(unit.dimension)));
    }
    units[k] = unit;
    headings[k].name += " [" + std::string(trimmed(item.text())) + "]";
  }
}

void TableLayout::join_elements(const std::vector<WholeArray>& arrays) {
  for (const WholeArray& array : std::views::reverse(arrays)) {
    const std::size_t first = 2 + factors.size() + array.first_column;
    const auto keep_first = [&](auto& list) {
      const auto start = list.begin() + static_cast<std::ptrdiff_t>(first);
      list.erase(start + 1, start + static_cast<std::ptrdiff_t>(array.column_count));
    };
    keep_first(headings);
    keep_first(shown);
    keep_first(units);
    const ElementRange& range = *array.elements;
    headings[first].name = "final." + range.array;
    headings[first].elements =
        std::make_shared<ElementRange>(ElementRange{headings[first].name, range.box, range.start});
  }
}

void TableLayout::use_trajectories(const std::vector<ColumnInfo>& own) {
  kind = Kind::trajectories;
  own_width = own.size();
  while (shown.back() > factors.size()) shown.pop_back();
  headings.resize(shown.size());
  headings.insert(headings.end(), own.begin(), own.end());
}

void TableLayout::use_bands(const std::vector<ColumnInfo>& own, BandGrid band_grid) {
  kind = Kind::bands;
  own_width = own.size();
  grid = band_grid;
  headings = Bands::headings(own);
}

std::vector<ColumnInfo> TableLayout::trace() const {
  std::vector<ColumnInfo> drawn(all.begin(), all.end() - 2);
  drawn[1 + factors.size()] = {"outcome", {"complete", "failed", "warned", "failed a check"}};
  return drawn;
}

const ColumnInfo& TableLayout::factor_heading(std::size_t factor) const {
  return headings.at(static_cast<std::size_t>(std::ranges::find(shown, factor_columns.at(factor)) - shown.begin()));
}

MemberTable::MemberTable(const TableLayout& layout, const Sinks& sinks)
    : layout_(layout),
      sinks_(sinks),
      status_column_(1 + layout.factors.size()),
      cells_(layout.all.size(), not_a_number) {
  if (layout.kind == TableLayout::Kind::bands && sinks.table != nullptr) bands_.emplace(layout.grid, layout.own_width);
}

void MemberTable::add(const Batch& batch, std::size_t i) {
  const std::span<const MemberMessage> messages = batch.messages_of(i);
  const bool failed = has_kind(messages, MemberMessage::Kind::failure);
  cells_[0] = static_cast<double>(batch.first + i);
  for (std::size_t k = 0; k < layout_.factors.size(); ++k) cells_[1 + k] = batch.point(i)[layout_.factors[k]];
  const std::size_t result_count = cells_.size() - status_column_ - 3;
  std::ranges::copy(batch.results_of(i).first(result_count), &cells_[status_column_ + 1]);
  if (sinks_.trace != nullptr && layout_.kind == TableLayout::Kind::members) {
    cells_[status_column_] = has_kind(messages, MemberMessage::Kind::warning) ? 2 : 0;
    if (has_kind(messages, MemberMessage::Kind::failed_check)) cells_[status_column_] = 3;
    if (failed) cells_[status_column_] = 1;
    sinks_.trace->row(std::span(cells_).first(cells_.size() - 2));
  }
  cells_[status_column_] = failed ? 1 : 0;
  if (sinks_.table == nullptr) return;
  if (bands_) return bands_->add(own_rows(batch, i));

  row_.clear();
  if (layout_.kind == TableLayout::Kind::members) fill_in_text(messages);
  for (std::size_t k = 0; k < layout_.shown.size(); ++k) {
    const std::optional<Unit>& unit = layout_.units[k];
    if (const ElementRange* const range = layout_.headings[k].elements.get()) {
      const std::span<const double> elements = batch.results_of(i).subspan(result_count + range->start, range->size());
      row_.insert(row_.end(), elements.begin(), elements.end());
    } else {
      row_.push_back(unit ? unit->from_si(cells_[layout_.shown[k]]) : cells_[layout_.shown[k]]);
    }
  }
  if (layout_.kind == TableLayout::Kind::members) return sinks_.table->row(row_);
  row_.resize(layout_.headings.size());
  for (std::span<const double> rows = own_rows(batch, i); !rows.empty(); rows = rows.subspan(1 + layout_.own_width)) {
    std::ranges::copy(rows.subspan(1, layout_.own_width), &row_[layout_.shown.size()]);
    sinks_.table->row(row_);
  }
}

std::span<const double> MemberTable::own_rows(const Batch& batch, std::size_t i) {
  if (i == 0) next_own_row_ = 0;
  const std::size_t first = next_own_row_;
  while (next_own_row_ < batch.rows.size() && batch.rows[next_own_row_] == cells_[0])
    next_own_row_ += 1 + layout_.own_width;
  return std::span(batch.rows).subspan(first, next_own_row_ - first);
}

void MemberTable::fill_in_text(std::span<const MemberMessage> messages) {
  const std::size_t reason_column = cells_.size() - 1;
  const std::size_t warnings_column = cells_.size() - 2;
  cells_[reason_column] = cells_[warnings_column] = not_a_number;
  std::vector<std::string> codes;
  for (const MemberMessage& entry : messages) {
    if (entry.kind == MemberMessage::Kind::failure) set_text(reason_column, 0, entry.message);
    if (entry.kind == MemberMessage::Kind::warning && std::ranges::count(codes, entry.topic) == 0)
      codes.push_back(entry.topic);
  }
  if (codes.empty()) return;
  const std::string text = fmt::format("{}", fmt::join(codes, " "));
  set_text(warnings_column, warning_labels_.try_emplace(text, warning_labels_.size() + 1).first->second, text);
}

void MemberTable::set_text(std::size_t column, std::size_t index, const std::string& text) {
  cells_[column] = static_cast<double>(index);
  const auto position = std::ranges::find(layout_.shown, column);
  if (position != layout_.shown.end())
    sinks_.table->label(static_cast<std::size_t>(position - layout_.shown.begin()), index, text);
}

void MemberTable::finish() {
  if (bands_) bands_->write(*sinks_.table);
}

std::vector<double> MemberTable::values() const { return {cells_.begin(), cells_.end() - 2}; }

}  // namespace simrun::study
