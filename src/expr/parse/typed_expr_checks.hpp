#pragma once

#include <optional>
#include <span>
#include <string>

#include "expr/parse/typed_expr.hpp"
#include "simrun/results.hpp"

/// Checks on what dimensions alone let through: products with bare numbers, temperatures, and turns against radians.
/// A correct model can fail most of them, so they warn.
namespace simrun::expr {

/// `result`, which `item` made of `operands`, with its kind and its presumed dimension. Warns through `names`.
TypedExpr with_kind_checked(TypedExpr result, const PostfixOp& item, std::span<const TypedExpr> operands,
                            NameResolver& names);

/// For a term that must have the dimension `wanted`. Throws `TextError` for a misread fraction, such as 9/2[oz].
std::optional<Warning> check_presumed_dimension(const TypedExpr& term, const Dimension& wanted);

/// True if a bare rate, as in -0.1*v, would give the term that dimension. Equations are often written so.
bool lacks_only_a_rate(const TypedExpr& term, const Dimension& wanted);

/// For terms that are compared, or of which one is given to the other.
std::optional<Warning> check_kinds_agree(QuantityKind a, QuantityKind b);

}  // namespace simrun::expr
