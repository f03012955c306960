#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::scenario {

using Cells = std::vector<std::string>;

/// Splits text into rows of trimmed cells. A separator of ' ' stands for any run of blanks.
class CsvTokenizer {
 public:
  CsvTokenizer(std::string_view text, char separator) : text_(text), separator_(separator) {}

  /// False at the end. Empty cells at the end of a row are dropped. Throws `TextError` past the limit on columns.
  bool next(Cells& cells);

  int line() const { return line_; }
  /// How many cells the row had, with the empty ones at its end.
  std::size_t width() const { return width_; }
  bool starts_quoted() const { return starts_quoted_; }
  char separator() const { return separator_; }

 private:
  std::string cell();

  std::string_view text_;
  char separator_;
  bool starts_quoted_ = false;
  std::size_t width_ = 0;
  int line_ = 0;
  int next_line_ = 1;
};

}  // namespace simrun::scenario
