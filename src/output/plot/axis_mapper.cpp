#include "output/plot/axis_mapper.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"

namespace simrun::plot {
namespace {

Unit unit_named(const std::string& text, const Column& column) {
  Unit unit = text.empty() ? Unit{} : parse_unit(text);
  if (column.is_difference) unit.offset = 0;
  return unit;
}

std::string si_text(const std::optional<Dimension>& dimension) {
  return dimension && *dimension != dimensions::none ? si_unit(*dimension) : "";
}

ColumnAccessor reading_in(const Columns& columns, const Column& column, const Unit& shown) {
  const Unit given = unit_named(column.cell_unit, column);
  const double offset = shown.from_si(given.to_si(0));
  return {&column, columns.position(column), static_cast<double>(given.factor / shown.factor), offset};
}

}  // namespace

std::string typeset(std::string unit) {
  if (unit == "degC" || unit == "degF") return "°" + unit.substr(3);
  for (const auto& [plain, raised] : {std::pair{"^2", "²"}, {"^3", "³"}}) {
    for (std::size_t at = unit.find(plain); at != std::string::npos; at = unit.find(plain, at + 1)) {
      if (at + 2 == unit.size() || unit.find_first_of("0123456789.", at + 2) != at + 2) unit.replace(at, 2, raised);
    }
  }
  return unit;
}

void AxisMapper::settle(const Column& column) {
  first_ = &column;
  if (column.extent && (to_scale_ || column.extent->is_periodic)) extent_ = column.extent;
  unit_text_ = axis_.unit.empty() ? column.shown_unit : axis_.unit;
  unit_ = unit_named(unit_text_, column);
  dimension_ = unit_text_.empty() ? column.dimension : unit_.dimension;
  if (!to_scale_ || partner_ == nullptr || !dimension_ || dimension_ != partner_->dimension_) return;
  unit_text_ = partner_->unit_text_;
  unit_ = partner_->unit_;
}

ColumnAccessor AxisMapper::take(const Columns& columns, const Column* column, bool named) {
  if (column == nullptr) return {};
  if (first_ == nullptr) settle(*column);
  if (!dimension_ && names_.empty()) dimension_ = column->dimension;
  if (named && (names_.size() > 100 || std::ranges::count(names_, column->name) == 0)) names_.push_back(column->name);
  const bool takes_unit = fits(*column) && !(named && is_of_unknown_kind(*column));
  is_mixed_ = is_mixed_ || !takes_unit;
  ColumnAccessor reading = reading_in(columns, *column, takes_unit ? unit_ : Unit{});
  if (axis_.log) reading.without_logarithm = &lost_values_;
  return reading;
}

Scale AxisMapper::scale() const {
  Scale scale;
  scale.name = axis_.label.empty() ? common_name(names_) : axis_.label;
  if (!is_mixed_) scale.unit = typeset(unit_text_.empty() ? si_text(dimension_) : unit_text_);
  scale.log = axis_.log;
  if (first_ != nullptr) scale.categories = first_->labels;
  return scale;
}

AxisRange AxisMapper::fixed_ends() const {
  return {from_si(axis_.min.value_or(extent_ ? extent_->min : not_a_number)),
          from_si(axis_.max.value_or(extent_ ? extent_->max : not_a_number))};
}

std::string AxisMapper::legend_name(const Column& column) const {
  const std::string unit =
      fits(column) && !is_of_unknown_kind(column) && !unit_text_.empty() ? unit_text_ : si_text(column.dimension);
  return is_mixed_ && !unit.empty() ? column.name + " (" + typeset(unit) + ")" : column.name;
}

double AxisMapper::from_si(double value) const {
  const double shown = unit_.from_si(value);
  const double coordinate = axis_.log ? elementary().log10(shown) : shown;
  return std::abs(coordinate) < 1e300 ? coordinate : not_a_number;
}

double AxisMapper::to_si(double coordinate) const {
  return unit_.to_si(axis_.log ? elementary().pow(10, coordinate) : coordinate);
}

ColumnAccessor plain_reading(const Columns& columns, const Column* column) {
  return column == nullptr ? ColumnAccessor{} : reading_in(columns, *column, {});
}

std::string cell_text(const Column& column, double cell) {
  const bool has_label = cell >= 0 && cell < static_cast<double>(column.labels.size());
  if (has_label) return column.labels[static_cast<std::size_t>(cell)];
  const double value = unit_named(column.shown_unit, column).from_si(cell);
  const std::string unit = typeset(column.shown_unit.empty() ? si_text(column.dimension) : column.shown_unit);
  return column.name + " = " + rounded_text(value, value == std::floor(value) ? 9 : 5) +
         (unit.empty() ? "" : " " + unit);
}

std::string common_name(const std::vector<std::string>& names) {
  if (names.size() == 1) return names.front();
  const auto stem = [](const std::string& name) { return name.substr(0, name.find_first_of("[.")); };
  if (!names.empty() && stem(names.front()) != "final" &&
      std::ranges::all_of(names, [&](const std::string& name) { return stem(name) == stem(names.front()); }))
    return stem(names.front());
  const auto last_word = [](const std::string& name) { return name.substr(name.rfind('_') + 1); };
  if (!names.empty() && last_word(names.front()).size() > 3 &&
      std::ranges::all_of(names, [&](const std::string& name) { return last_word(name) == last_word(names.front()); }))
    return last_word(names.front());
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
  return character_count(text) <= 30 ? text : "";
}

}  // namespace simrun::plot
