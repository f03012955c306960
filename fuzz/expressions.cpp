#include "expr/parse/typed_expr.hpp"
#include "expr/passes/differentiate.hpp"
#include "target.hpp"

namespace simrun::fuzz {
namespace {

/// A length x, a time t and a bare parameter k.
class FewNames final : public NameResolver {
 public:
  std::optional<TypedExpr> find(const std::string& name) override {
    if (name == "x") return TypedExpr{.expr = graph.variable(0, 0), .dimension = dimensions::length, .has_units = true};
    if (name == "t") return TypedExpr{.expr = graph.variable(0, 1), .dimension = dimensions::time};
    if (name == "k") return TypedExpr{.expr = graph.parameter(2)};
    return std::nullopt;
  }
  std::vector<std::string> known() const override { return {"x", "t", "k"}; }

  Graph graph;
};

}  // namespace

void try_input(const std::string& text) {
  const ParsedExpr syntax = parse_expression(text);
  for (const PostfixOp& item : syntax.items) require(item.offset <= syntax.text.size());
  FewNames names;
  const TypedExpr term = build_term(syntax, names.graph, names);
  require(static_cast<bool>(derivative(term.expr, names.graph.variable(0, 0))));
}

}  // namespace simrun::fuzz
