#include "observe/formulas.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "scenario/definitions.hpp"

namespace simrun::observe {
namespace {

constexpr std::uint32_t result_buffer = 0;

void check_name(const ConfigNode& entry, const OutputSchema& schema) {
  const std::string name = array_name_in(entry.key());
  check_user_name(name, entry);
  const bool is_array = name != entry.key();
  const auto is_same = [&](const OutputVariable& other) {
    return other.name == name || (is_array && split_element_name(other.name).first == name);
  };
  if (std::ranges::any_of(schema.columns, is_same))
    entry.fail(quote(name) + " is already a column; choose another name");
  std::vector<std::string_view> taken;
  for (const OutputVariable& result : schema.results) {
    if (is_same(result)) taken.emplace_back(result.name);
  }
  std::ranges::sort(taken);
  if (entry.has("formula") ? !taken.empty() : std::ranges::adjacent_find(taken) != taken.end())
    entry.fail(quote(name) + " is already a result; choose another name");
}

}  // namespace

ResultFormula::ResultFormula(Expr expression)
    : kernel_(in_order({&expression, 1}), Backend::interpreter),
      inputs_(variables_read(tape_of(expression), result_buffer)) {}

bool ResultFormula::has_inputs(std::span<const double> results) const {
  return std::ranges::all_of(inputs_, [&](std::uint32_t i) { return std::isfinite(results[i]); });
}

double ResultFormula::operator()(std::span<const double> results, std::span<const double> parameters) const {
  double value = not_a_number;
  if (has_inputs(results)) Evaluator(kernel_, parameters)(results.data(), nullptr, nullptr, &value);
  return value;
}

std::vector<ResultFormula> read_formulas(BuildContext& reader, const ConfigNode& measures, const OutputSchema& schema,
                                         std::vector<OutputVariable>& results) {
  std::vector<ConfigNode> entries;
  for (const ConfigNode& entry : measures.items()) {
    if (reader.diagnostics.attempt([&] { check_name(entry, schema); }) && entry.has("formula"))
      entries.push_back(entry);
  }
  if (entries.empty()) return {};
  Scope scope(&reader.parameters);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const TypedExpr& term = results[i].term;
    scope.add(results[i].name, {reader.graph().variable(result_buffer, i), term.dimension, term.has_units, false,
                                term.non_si, term.kind});
  }
  define_in_any_order(
      reader, entries, scope, [](const ConfigNode& entry) { return names_in(entry["formula"]); },
      [&](ArrayDeclaration& formula, std::size_t k) {
        return formula.expression_in(k, formula.entry(k)["formula"], scope);
      });
  std::vector<ResultFormula> formulas;
  for (const std::vector<ConfigNode>& group : grouped_by_name(entries)) {
    const std::string name = array_name_in(group.front().key());
    for (const Subscripts subscripts : scope.owns(name) ? scope.elements_of(name) : std::vector<Subscripts>(1)) {
      results.push_back({element_name(name, subscripts)});
      reader.diagnostics.attempt([&] {
        results.back().term = scope.meaning_of(results.back().name);
        formulas.emplace_back(results.back().term.expr);
      });
    }
  }
  return formulas;
}

}  // namespace simrun::observe
