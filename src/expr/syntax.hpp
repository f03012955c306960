#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"

namespace simrun {

/// One step of an expression in postfix order: it takes `operand_count` results, and leaves one.
struct SyntaxItem {
  enum class Kind : std::uint8_t { number, name, indexed, operation, call };

  Kind kind = Kind::number;
  std::uint32_t operand_count = 0;
  std::size_t offset = 0;  ///< into the text, for the caret
  std::string word{};      ///< the name, operator or function
  double number = 0;       ///< in SI
  std::optional<Dimension> dimension{};
};

/// A parsed expression. The order is flat, so that a sum of a million terms needs no recursion.
struct Syntax {
  std::string text;  ///< with pasted symbols made plain; offsets refer to this
  std::vector<SyntaxItem> items;
};

/// Throws `TextError`, with an offset into `plain_symbols(text)`.
Syntax parse_expression(std::string_view text);

/// True for a name that an expression can refer to: letters of any script, digits and underscores.
bool is_identifier(std::string_view text);

}  // namespace simrun
