#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/dimension.hpp"
#include "expr/graph.hpp"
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
  /// The meaning of `name[index]`.
  virtual Term element(const std::string& name, std::span<const Term> indices);
  /// Something that is drawn afresh each time the expression is worked out.
  virtual Expr draw(Draw kind);
  /// For suggestions.
  virtual std::vector<std::string> known() const = 0;
};

/// Adds an expression to a graph, and checks its dimensions. Throws `TextError`.
Term build_term(const Syntax& syntax, Graph& graph, Names& names);

}  // namespace simrun
