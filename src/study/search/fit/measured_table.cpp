#include "study/search/fit/measured_table.hpp"

#include <fmt/format.h>

#include <map>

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

/// Gives each row the position of its label among all that there are.
void number_labels(DataColumn& column, std::vector<std::string>& labels) {
  std::map<std::string, std::size_t> positions;
  for (std::size_t row = 0; row < column.texts.size(); ++row) {
    column.values[row] = not_a_number;
    if (is_gap(column.texts[row])) continue;
    const auto [label, is_new] = positions.try_emplace(label_in(column.texts[row]), labels.size());
    if (is_new) labels.push_back(label->first);
    column.values[row] = static_cast<double>(label->second);
  }
}

}  // namespace

MeasuredTable::MeasuredTable(const ConfigNode& fit)
    : fit_(fit),
      path_(std::make_shared<const std::string>(path_relative_to(fit["file"].location(), fit["file"].text()))) {}

std::size_t MeasuredTable::add_numbers(const ConfigNode& entry, std::optional<Dimension> dimension) {
  wanted_.push_back(column_named_by(entry, dimension));
  return wanted_.size() - 1;
}

std::size_t MeasuredTable::add_labels(const ConfigNode& entry) {
  const std::size_t k = add_numbers(entry, std::nullopt);
  wanted_[k].is_text = true;
  return k;
}

std::size_t MeasuredTable::add_times(const OutputVariable& time) {
  wanted_.push_back({"time", {"time", time.name}, time.term.dimension});
  return wanted_.size() - 1;
}

void MeasuredTable::read(BuildContext& reader) {
  const auto gap = [&](std::size_t k, const std::string& cell) {
    return wanted_[k].key.empty() && !wanted_[k].is_text && is_gap(cell) ? std::optional(not_a_number) : std::nullopt;
  };
  table_ = read_data_columns(reader, fit_, wanted_, {.special = gap});
  labels_.resize(wanted_.size());
  for (std::size_t k = 0; k < wanted_.size(); ++k) {
    if (wanted_[k].is_text) number_labels(table_.columns[k], labels_[k]);
  }
}

std::string MeasuredTable::text_at(std::size_t k, std::size_t row) const {
  if (wanted_[k].is_text) return quote(labels(k)[static_cast<std::size_t>(at(k, row))]);
  const std::optional<Unit>& unit = column(k).unit;
  return rounded_text(unit ? unit->from_si(at(k, row)) : at(k, row), 12);
}

void MeasuredTable::refuse(std::size_t row, const std::string& message) const {
  throw InputError(Diagnostic{location_of(row), "", message});
}

}  // namespace simrun::study
