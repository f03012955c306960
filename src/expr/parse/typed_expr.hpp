#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/units/dimension.hpp"
#include "expr/graph/graph.hpp"
#include "expr/parse/subscripts.hpp"
#include "expr/parse/syntax.hpp"

namespace simrun::expr {

/// An expression, and what is known of its dimension.
struct TypedExpr {
  Expr expr{};
  /// Nothing for a bare number, which fits any dimension, and for any product that holds one.
  std::optional<Dimension> dimension{};
  /// False where the dimension comes from `t` alone. Such terms are not checked against each other, so that
  /// a model without units may say `t + t^2` or `cos(t)`.
  bool has_units = false;
  bool is_condition = false;
  /// Written in a unit in which a bare number would mean something else.
  bool non_si = false;
  QuantityKind kind = QuantityKind::unknown;
  /// A number over a quantity, as in 3/4[in], which is often meant as a fraction of the unit.
  bool resembles_fraction = false;
  /// Of a product that holds bare numbers: its dimension if they are pure numbers.
  std::optional<Dimension> presumed_dimension{};
};

/// `expr`, which was written in `unit` and has about this `value` in SI.
TypedExpr term_in(const Unit& unit, Expr expr, double value);

/// A random number that an expression is built from: uniform from 0 to 1, or standard normal.
enum class RandomVariateKind : std::uint8_t { uniform, normal };

/// What names mean.
class NameResolver {
 public:
  virtual ~NameResolver() = default;
  /// Nothing if the name is unknown. May throw `TextError` to say why a known name cannot be used here.
  virtual std::optional<TypedExpr> find(const std::string& name) = 0;
  /// The meaning of `name[index]`. May throw `MissingElement`.
  virtual TypedExpr element(const std::string& name, std::span<const TypedExpr> indices);
  /// The meaning of `name(x)`, if that is not a built-in function. May throw `TextError`.
  virtual std::optional<TypedExpr> call(const std::string& /*name*/, std::span<const TypedExpr> /*x*/) {
    return std::nullopt;
  }
  /// The names that `call` knows, for suggestions.
  virtual std::vector<std::string> known_functions() const { return {}; }
  /// Something that is drawn afresh each time the expression is worked out.
  virtual Expr draw(RandomVariateKind kind);
  /// What `subject` was a time `lag` ago.
  virtual Expr delayed(Expr subject, double lag);
  /// For suggestions.
  virtual std::vector<std::string> known() const = 0;
  /// Told of what is allowed in an expression, but is probably not what was meant.
  virtual void warn(const std::string& /*code*/, const std::string& /*message*/) {}
};

/// The value of an index variable. It hides any other meaning of the name.
struct IndexValue {
  std::string_view name;
  double value = 0;
};

/// Adds an expression to a graph, and checks its dimensions. Throws `TextError`, which may be a `MissingElement`.
/// `repeats` is how many elements it will be built for, which counts against the limit on the terms of sums.
TypedExpr build_term(const ParsedExpr& syntax, Graph& graph, NameResolver& names,
                     std::span<const IndexValue> indices = {}, std::size_t repeats = 1);

/// The whole number that an index, or an end of a range, stands for. Throws `TextError`.
std::int32_t index_from(const TypedExpr& term);

/// `name(x)`, and an operator on its operands. These throw `TextError`.
TypedExpr call_function(const std::string& name, std::span<const TypedExpr> x, NameResolver& names);
TypedExpr apply_operator(const std::string& word, std::span<const TypedExpr> x);
bool is_built_in_function(const std::string& name);
/// A name that is not an index variable.
TypedExpr look_up_name(const std::string& name, Graph& graph, NameResolver& names);

}  // namespace simrun::expr
