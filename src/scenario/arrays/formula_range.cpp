#include "scenario/arrays/formula_range.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "scenario/arrays/array_declaration.hpp"
#include "scenario/arrays/array_key.hpp"

namespace simrun::scenario {
namespace {

struct ElementFormula {
  std::optional<TypedExpr> operator()(Subscripts subscripts) const {
    std::vector<IndexValue> indices;
    for (std::size_t k = 0; k < subscripts.rank; ++k) {
      if (subscripts.at[k] < ends[0].at[k] || subscripts.at[k] > ends[1].at[k]) return std::nullopt;
      indices.push_back({key.subscripts[k].variable, static_cast<double>(subscripts.at[k])});
    }
    if (shared) return shared;
    // The formula sees the parameters alone, and not the index of an event that is being read.
    Scope& scope = reader->parameters;
    auto local_names = std::exchange(scope.on_name, nullptr);
    const std::string name = element_name(key.name, subscripts);
    TypedExpr term;
    try {
      term = build_term(syntax, reader->graph(), scope, indices);
    } catch (const TextError& error) {
      scope.on_name = std::move(local_names);
      throw InputError(
          Diagnostic{entry.location(), entry.path(), "for " + name + ", " + error.what(), syntax.text, error.offset()});
    }
    scope.on_name = std::move(local_names);
    if (!std::isfinite(term.expr.declared_value()))
      entry.fail(name + " must be a finite number, but is " + rounded_text(term.expr.declared_value()));
    return term;
  }

  BuildContext* reader;
  ConfigNode entry;
  std::array<Subscripts, 2> ends;
  ParsedKey key;
  ParsedExpr syntax{};
  std::optional<TypedExpr> shared{};  ///< if the formula reads no index
};

}  // namespace

std::optional<std::array<Subscripts, 2>> formula_range(BuildContext& reader, const std::vector<ConfigNode>& entries) {
  const ConfigNode& entry = entries.front();
  const bool is_formula = entry.is(Json::Type::number) || entry.is(Json::Type::string);
  if (reader.needs_parameter_slot || entries.size() > 1 || !is_formula || entry.key().find("..") == std::string::npos)
    return std::nullopt;
  std::array<Subscripts, 2> ends;
  double size = 1;
  try {
    const ParsedKey key = parse_key(entry.key());
    std::vector<std::string> names = names_in_key(entry.key());
    for (const ParsedKey::Subscript& subscript : key.subscripts) {
      if (std::ranges::count(names, subscript.variable) > 0) return std::nullopt;
      if (!subscript.variable.empty()) names.push_back(subscript.variable);
      const auto bound = [&](const ParsedExpr& syntax) {
        return index_from(build_term(syntax, reader.graph(), reader.parameters));
      };
      const std::int32_t first = bound(subscript.first);
      const std::int32_t last = subscript.last ? bound(*subscript.last) : first;
      ends = {ends[0].then(first), ends[1].then(last)};
      size *= std::max(0.0, 1.0 + last - first);
    }
    if (std::ranges::count(names_in(entry), key.name) > 0) return std::nullopt;
  } catch (const TextError&) {
    return std::nullopt;  // listing it reports that
  }
  return size >= min_unlisted_elements && size <= limits::loop_elements ? std::optional(ends) : std::nullopt;
}

void declare_formula_range(BuildContext& reader, const ConfigNode& entry, const std::array<Subscripts, 2>& ends) {
  ElementFormula formula{&reader, entry, ends, parse_key(entry.key())};
  const auto is_index = [&](const std::string& name) {
    return std::ranges::count(formula.key.subscripts, name, &ParsedKey::Subscript::variable) > 0;
  };
  if (std::ranges::any_of(names_in(entry), is_index)) {
    formula.syntax = parse_expression(entry.json().text());
  } else {
    formula.shared = reader.value(entry);
  }
  for (const Subscripts end : ends) formula(end);  // for their errors
  reader.parameters.declare_on_demand(formula.key.name, ends[0], ends[1], formula);
}

}  // namespace simrun::scenario
