#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/dimension.hpp"
#include "expr/graph.hpp"
#include "expr/subscripts.hpp"
#include "expr/syntax.hpp"

namespace simrun {

/// An expression, and what is known of its dimension.
struct Term {
  Expr expr{};
  /// Nothing for a bare number, which fits any dimension, and for any product that holds one.
  std::optional<Dimension> dimension{};
  /// False where the dimension comes from `t` alone. Such terms are not checked against each other, so that
  /// a model without units may say `t + t^2` or `cos(t)`.
  bool has_units = false;
  bool is_condition = false;
  /// Written in a unit in which a bare number would mean something else.
  bool non_si = false;
};

/// A random number that an expression is built from: uniform from 0 to 1, or standard normal.
enum class Draw : std::uint8_t { uniform, normal };

/// What names mean.
class Names {
 public:
  virtual ~Names() = default;
  /// Nothing if the name is unknown. May throw `TextError` to say why a known name cannot be used here.
  virtual std::optional<Term> find(const std::string& name) = 0;
  /// The meaning of `name[index]`. May throw `MissingElement`.
  virtual Term element(const std::string& name, std::span<const Term> indices);
  /// Something that is drawn afresh each time the expression is worked out.
  virtual Expr draw(Draw kind);
  /// What `subject` was a time `lag` ago.
  virtual Expr delayed(Expr subject, double lag);
  /// For suggestions.
  virtual std::vector<std::string> known() const = 0;
};

/// The value of an index variable. It hides any other meaning of the name.
struct IndexValue {
  std::string_view name;
  double value = 0;
};

/// Adds an expression to a graph, and checks its dimensions. Throws `TextError`.
/// `repeats` is how many elements it will be built for, which counts against the limit on the terms of sums.
Term build_term(const Syntax& syntax, Graph& graph, Names& names, std::span<const IndexValue> indices = {},
                std::size_t repeats = 1);

/// The whole number that an index, or an end of a range, stands for. Throws `TextError`.
std::int32_t index_from(const Term& term);

/// `name(x)`, and an operator on its operands. These throw `TextError`.
Term call_function(const std::string& name, std::span<const Term> x, Names& names);
Term apply_operator(const std::string& word, std::span<const Term> x);
/// A name that is not an index variable.
Term look_up_name(const std::string& name, Graph& graph, Names& names);

}  // namespace simrun
