#include "output/result_table_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <unordered_map>

#include "core/constants.hpp"
#include "core/text.hpp"
#include "core/units/units.hpp"

namespace simrun::output {
namespace {

using ColumnKind = ResultTable::Kind;

struct EverydayUnit {
  std::string_view name;
  double size;
  double used_from;  ///< in SI
};

constexpr auto everyday_times = std::to_array<EverydayUnit>({{"d", 86'400, 5 * 86'400},
                                                             {"h", 3600, 10 * 3600},
                                                             {"min", 60, 120},
                                                             {"s", 1, 0.1},
                                                             {"ms", 1e-3, 1e-300},
                                                             {"s", 1, 0}});
constexpr auto everyday_rates =
    std::to_array<EverydayUnit>({{"per s", 1, 3}, {"per hour", 1.0 / 3600, 0.5 / 3600}, {"per day", 1.0 / 86'400, 0}});

EverydayUnit everyday_unit(ColumnKind kind, double largest) {
  if (kind == ColumnKind::count) return {"", 1, 0};
  if (kind == ColumnKind::fraction) return {"%", 0.01, 0};
  const auto units = kind == ColumnKind::time ? std::span<const EverydayUnit>(everyday_times) : everyday_rates;
  return *std::ranges::find_if(units, [&](const EverydayUnit& unit) { return largest >= unit.used_from; });
}

struct TableCell {
  double value = not_a_number;
  double margin = not_a_number;  ///< of its 95% interval
};

class ResultTableWriter {
 public:
  ResultTableWriter(const ResultTable& table, const Results& results, const ChosenUnit& chosen_unit)
      : table_(table), chosen_unit_(chosen_unit) {
    for (const Result& result : results.values) values_.emplace(result.name, result.value.value_or(not_a_number));
    constexpr std::size_t max_rows = 60;
    choose_rows(true);
    const std::size_t all = rows_.size();
    if (all > max_rows) choose_rows(false);
    rows_.resize(std::min(rows_.size(), max_rows));
    rows_left_out_ = all - rows_.size();
  }

  std::string text() const {
    std::vector<std::string> lines(rows_.size() + 2);
    std::vector<std::string> labels{"", ""};
    for (const ResultTable::Row* row : rows_) labels.push_back((row->is_part ? "  " : "") + printable(row->label));
    append_column(lines, labels, "\n  ", false);
    for (std::size_t k = 0; k < table_.columns.size(); ++k) add_column(lines, k);
    std::string text;
    for (const std::string& line : lines) text += line.substr(0, line.find_last_not_of(' ') + 1);
    text += "\n  (";
    if (text.find("±") != std::string::npos) text += "± is a 95% interval; ";
    if (rows_left_out_ > 0) text += fmt::format("{} rows are left out; ", rows_left_out_);
    return text + "--summary has all the results)";
  }

 private:
  double value_of(const std::string& name) const {
    const auto found = values_.find(name);
    return found != values_.end() ? found->second : not_a_number;
  }

  TableCell cell_at(const ResultTable::Row& row, std::size_t k) const {
    if (k >= row.cells.size() || row.cells[k].empty()) return {};
    TableCell cell{0};
    for (const std::string& name : row.cells[k]) cell.value += value_of(name);
    // The upper end is the one that is never cut off at 0.
    cell.margin = value_of(row.cells[k].front() + ".batch_ci_high") - cell.value;
    return cell;
  }

  void choose_rows(bool with_parts) {
    rows_.clear();
    for (const ResultTable::Row& row : table_.rows) {
      bool is_shown = !row.is_part;
      for (std::size_t k = 0; with_parts && k < row.cells.size(); ++k) is_shown = is_shown || cell_at(row, k).value > 0;
      if (is_shown) rows_.push_back(&row);
    }
  }

  /// The columns of one kind share a unit, so that they can be compared.
  double largest_of(ColumnKind kind) const {
    double largest = 0;
    for (std::size_t k = 0; k < table_.columns.size(); ++k) {
      if (table_.columns[k].kind != kind) continue;
      for (const ResultTable::Row* row : rows_) largest = std::fmax(largest, cell_at(*row, k).value);
    }
    return largest;
  }

  std::string unit_chosen_in(std::size_t k) const {
    for (const ResultTable::Row* row : rows_) {
      if (!chosen_unit_ || k >= row->cells.size() || row->cells[k].empty()) continue;
      if (std::string unit = chosen_unit_(row->cells[k].front()); !unit.empty()) return unit;
    }
    return "";
  }

  void add_column(std::vector<std::string>& lines, std::size_t k) const {
    const ResultTable::Column& column = table_.columns[k];
    const double largest = largest_of(column.kind);
    const std::string chosen = unit_chosen_in(k);
    const EverydayUnit unit = chosen.empty() ? everyday_unit(column.kind, largest)
                                             : EverydayUnit{chosen, static_cast<double>(parse_unit(chosen).factor), 0};
    int decimals = largest / unit.size < 30 ? 2 : 1;
    if (largest > 0 && largest / unit.size < 1)
      decimals = 2 - static_cast<int>(std::floor(std::log10(largest / unit.size)));
    if (column.kind == ColumnKind::fraction && chosen.empty()) decimals = 1;
    if (column.kind == ColumnKind::count) decimals = 0;
    const auto number = [&](double value) {
      return std::isnan(value) ? "" : fmt::format("{:.{}f}", value / unit.size, decimals);
    };
    std::vector<std::string> values{column.heading, printable(unit.name)};
    std::vector<std::string> margins{"", ""};
    bool is_shown = k == 0;
    for (const ResultTable::Row* row : rows_) {
      const TableCell cell = cell_at(*row, k);
      is_shown = is_shown || cell.value > 0 || (cell.value == 0 && column.kind != ColumnKind::count);
      values.push_back(number(cell.value));
      margins.push_back(column.shows_margin && cell.margin >= 0 ? " ±" + number(cell.margin) : "");
    }
    if (!is_shown) return;
    append_column(lines, values, "  ", true);
    append_column(lines, margins, "", false);
  }

  static void append_column(std::vector<std::string>& lines, const std::vector<std::string>& cells, const char* lead,
                            bool is_right_aligned) {
    std::size_t width = 0;
    for (const std::string& cell : cells) width = std::max(width, character_count(cell));
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const std::string padding(width - character_count(cells[i]), ' ');
      lines[i].append(lead).append(is_right_aligned ? padding + cells[i] : cells[i] + padding);
    }
  }

  const ResultTable& table_;
  const ChosenUnit& chosen_unit_;
  std::unordered_map<std::string_view, double> values_;
  std::vector<const ResultTable::Row*> rows_;
  std::size_t rows_left_out_ = 0;
};

}  // namespace

std::string result_table_text(const ResultTable& table, const Results& results, const ChosenUnit& chosen_unit) {
  return ResultTableWriter(table, results, chosen_unit).text();
}

}  // namespace simrun::output
