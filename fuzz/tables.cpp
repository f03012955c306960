#include <algorithm>
#include <cmath>

#include "scenario/tables/data_table.hpp"
#include "scenario/tables/text_file.hpp"
#include "target.hpp"

/// The parity of the length picks between named columns and all columns.
void simrun::fuzz::try_input(const std::string& text) {
  const bool reads_all = text.size() % 2 == 0;
  const DataTable table =
      reads_all ? parse_data_table(decode_text(text), "u.csv", {}, {.keeps_text = true})
                : parse_data_table(decode_text(text), "u.csv", {{"t", "time"}, {"u"}, {"v"}}, {.required = 2});
  require(!table.lines.empty() && std::ranges::is_sorted(table.lines));
  for (const DataColumn& column : table.columns) {
    require(column.values.size() == table.lines.size() || (!reads_all && column.values.empty()));
    require(reads_all || std::ranges::all_of(column.values, [](double value) { return std::isfinite(value); }));
  }
}
