#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::scenario {

/// A number as some locale writes it. Each mark is '.', ',' or, where the text shows none, 0.
struct LocalNumber {
  double value = 0;  ///< if it is doubtful, with the mark taken as decimal
  char decimal_mark = 0;
  char group_mark = 0;     ///< may also be ' ' or '\''
  char doubtful_mark = 0;  ///< as in "1,500", which may be either
};

/// "1.5", "1,5", "1,234.5", "1.234,5", "1 234" or "1'234.5". Nothing unless the groups are of three digits.
std::optional<LocalNumber> read_local_number(std::string_view text);

/// The message for a doubtful number that nothing settles.
std::string doubt_about(const LocalNumber& number);

/// What the numbers of one table show of how it was written, which settles the doubtful ones.
class NumberLocale {
 public:
  explicit NumberLocale(char separator) : separator_(separator) {}

  /// False if the number contradicts those before it.
  bool learn(const LocalNumber& number);
  /// 1 if a doubtful `mark` is decimal, 1000 if it groups digits, and nothing if the table leaves that open.
  std::optional<double> scale_of(char mark) const;
  /// The value of a number, once all have been learnt. Throws `TextError` if it is still in doubt.
  double settle(const LocalNumber& number);
  /// The guesses made, where the numbers were not plain.
  std::vector<std::string> notes() const;

 private:
  char separator_;
  char decimal_mark_ = 0;
  char group_mark_ = 0;
  /// Kept apart, so that one guess is no evidence for the next.
  char settled_decimal_mark_ = 0;
  char settled_group_mark_ = 0;
};

}  // namespace simrun::scenario
