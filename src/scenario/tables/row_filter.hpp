#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/units/units.hpp"
#include "scenario/tables/number_locale.hpp"

namespace simrun::scenario {

/// What a row must hold in one column, to be read.
struct RowCondition {
  std::string header;              ///< or a position, if no column is so headed
  std::string word{};              ///< matched exactly, if there is no number
  std::optional<double> number{};  ///< in SI if it has a dimension, and otherwise as the file writes it
  std::optional<Dimension> dimension{};

  /// `unit` is the column's. Throws `TextError` if that is of another dimension.
  bool is_met_by(const std::string& cell, const std::optional<Unit>& unit, const NumberLocale& locale) const;
  /// "'ID' is 2", for messages.
  std::string text() const;
};

}  // namespace simrun::scenario
