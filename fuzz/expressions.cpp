#include "expr/differentiate.hpp"
#include "expr/term.hpp"
#include "target.hpp"

namespace simrun {
namespace {

/// A length x, a time t and a bare parameter k.
class FewNames final : public Names {
 public:
  std::optional<Term> find(const std::string& name) override {
    if (name == "x") return Term{.expr = graph.variable(0, 0), .dimension = dimensions::length, .has_units = true};
    if (name == "t") return Term{.expr = graph.variable(0, 1), .dimension = dimensions::time};
    if (name == "k") return Term{.expr = graph.parameter(2)};
    return std::nullopt;
  }
  std::vector<std::string> known() const override { return {"x", "t", "k"}; }

  Graph graph;
};

}  // namespace

void try_input(const std::string& text) {
  const Syntax syntax = parse_expression(text);
  for (const SyntaxItem& item : syntax.items) require(item.offset <= syntax.text.size());
  FewNames names;
  const Term term = build_term(syntax, names.graph, names);
  require(static_cast<bool>(derivative(term.expr, names.graph.variable(0, 0))));
}

}  // namespace simrun
