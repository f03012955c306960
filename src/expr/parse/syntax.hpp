#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units/units.hpp"

namespace simrun::expr {

/// One step of an expression in postfix order: it takes `operand_count` results, and leaves one.
struct PostfixOp {
  enum class Kind : std::uint8_t {
    number,
    name,
    indexed,  ///< an element; or a name such as spike[3].count, whose `word` is "spike[].count"
    operation,
    call,
    sum,  ///< takes the ends of a range, and adds up the `term_length` items after it for each value of `word`
  };

  Kind kind = Kind::number;
  std::uint32_t operand_count = 0;
  std::size_t offset = 0;  ///< into the text, for the caret
  std::string word{};      ///< the name, operator or function
  double number = 0;       ///< in SI
  std::optional<Dimension> dimension{};
  std::size_t term_length = 0;
  QuantityKind quantity_kind = QuantityKind::unknown;
};

/// A parsed expression. The order is flat, so that a sum of a million terms needs no recursion.
struct ParsedExpr {
  std::string text;  ///< with pasted symbols made plain; offsets refer to this
  std::vector<PostfixOp> items;
};

/// Throws `TextError`, with an offset into `plain_symbols(text)`.
ParsedExpr parse_expression(std::string_view text);

/// A key that stands for elements of an array, such as T[N-1] or u[i=1..N-2][j=0..i].
struct ParsedKey {
  struct Subscript {
    std::string variable;  ///< may be empty
    ParsedExpr first;
    std::optional<ParsedExpr> last;  ///< of a range
  };

  std::string name;
  std::vector<Subscript> subscripts;
};

/// Throws as `parse_expression` does.
ParsedKey parse_key(std::string_view text);

/// True for a name that an expression can refer to: letters of any script, digits and underscores.
bool is_identifier(std::string_view text);

/// A word such as `and` is no name.
bool starts_with_name(std::string_view text);

}  // namespace simrun::expr
