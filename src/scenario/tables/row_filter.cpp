#include "scenario/tables/row_filter.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/diagnostic.hpp"
#include "core/text.hpp"

namespace simrun::scenario {

bool RowCondition::is_met_by(const std::string& cell, const std::optional<Unit>& unit,
                             const NumberLocale& locale) const {
  if (!number) return cell == word;
  const std::optional<LocalNumber> written = read_local_number(cell);
  if (!written) return false;
  double value = written->value;
  if (written->doubtful_mark != 0) {
    const std::optional<double> scale = locale.scale_of(written->doubtful_mark);
    if (!scale) throw TextError(doubt_about(*written), 0);
    value *= *scale;
  }
  if (dimension && unit) {
    if (*dimension != unit->dimension) {
      throw TextError(fmt::format("the column {} is {}, but 'where' gives {}", quote(header), describe(unit->dimension),
                                  describe(*dimension)),
                      0);
    }
    value = unit->to_si(value);
  }
  // Long serial numbers differ in their last digit, so only the rounding of a conversion is allowed for.
  return std::abs(value - *number) <= 4e-16 * std::abs(*number);
}

std::string RowCondition::text() const { return quote(header) + " is " + (number ? exact_text(*number) : quote(word)); }

}  // namespace simrun::scenario
