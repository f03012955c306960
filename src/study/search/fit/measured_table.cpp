#include "study/search/fit/measured_table.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/text.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::study {
namespace {

/// 3 and 3.0 are one label. A code such as 007, or one too long to be a number, stays as it is written.
std::string label_in(const std::string& cell) {
  const std::string_view text = trimmed(cell);
  const std::optional<double> number = parse_number(text);
  const bool is_code = text.size() > 15 || text.find_first_of("eE") != std::string_view::npos ||
                       (text.size() > 1 && text[0] == '0' && text[1] != '.');
  return number && !is_code ? fmt::format("{}", *number) : std::string(text);
}

}  // namespace

MeasuredTable::MeasuredTable(const ConfigNode& fit)
    : fit_(fit),
      path_(std::make_shared<const std::string>(path_relative_to(fit["file"].location(), fit["file"].text()))) {}

std::size_t MeasuredTable::add_numbers(const ConfigNode& entry, std::optional<Dimension> dimension) {
  wanted_.push_back({"", {entry.json().text()}, dimension});
  return wanted_.size() - 1;
}

std::size_t MeasuredTable::add_labels(const ConfigNode& entry) {
  labels_.try_emplace(wanted_.size());
  return add_numbers(entry, std::nullopt);
}

std::size_t MeasuredTable::add_times(const OutputVariable& time) {
  wanted_.push_back({"time", {"time", time.name}, time.term.dimension});
  return wanted_.size() - 1;
}

void MeasuredTable::read(BuildContext& reader) {
  const auto special = [&](std::size_t k, const std::string& cell) -> std::optional<double> {
    const auto found = labels_.find(k);
    if (is_gap(cell) && wanted_[k].key.empty()) return not_a_number;
    if (found == labels_.end()) return std::nullopt;
    Labels& labels = found->second;
    const auto [label, is_new] = labels.positions.try_emplace(label_in(cell), labels.texts.size());
    if (is_new) labels.texts.push_back(label->first);
    return static_cast<double>(label->second);
  };
  table_ = read_data_columns(reader, fit_, wanted_, {.special = special});
  // A unit in the header of a column of labels has been applied to their positions.
  for (const auto& labelled : labels_) {
    DataColumn& column = table_.columns[labelled.first];
    for (double& value : column.values) value = column.unit ? std::round(column.unit->from_si(value)) : value;
  }
}

std::string MeasuredTable::text_at(std::size_t k, std::size_t row) const {
  if (labels_.contains(k)) return quote(labels(k)[static_cast<std::size_t>(at(k, row))]);
  const std::optional<Unit>& unit = column(k).unit;
  return rounded_text(unit ? unit->from_si(at(k, row)) : at(k, row), 12);
}

void MeasuredTable::refuse(std::size_t row, const std::string& message) const {
  throw InputError(Diagnostic{location_of(row), "", message});
}

}  // namespace simrun::study
