#include "observe/formulas.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "scenario/definitions.hpp"

namespace simrun::observe {
namespace {

constexpr std::uint32_t result_bank = 0;

void check_name(const ConfigNode& entry, const OutputSchema& outline) {
  check_user_name(entry.key(), entry);
  if (std::ranges::count(outline.columns, entry.key(), &OutputVariable::name) > 0)
    entry.fail(quote(entry.key()) + " is already a column; choose another name");
  if (std::ranges::count(outline.results, entry.key(), &OutputVariable::name) > (entry.has("formula") ? 0 : 1)) {
    entry.fail(quote(entry.key()) + " is already a result; choose another name");
  }
}

}  // namespace

ResultFormula::ResultFormula(Expr expression)
    : kernel_(in_order({&expression, 1}), Backend::interpreter),
      inputs_(variables_read(tape_of(expression), result_bank)) {}

bool ResultFormula::has_inputs(std::span<const double> results) const {
  return std::ranges::all_of(inputs_, [&](std::uint32_t i) { return std::isfinite(results[i]); });
}

double ResultFormula::operator()(std::span<const double> results, std::span<const double> parameters) const {
  double value = not_a_number;
  if (has_inputs(results)) Evaluator(kernel_, parameters)(results.data(), nullptr, nullptr, &value);
  return value;
}

std::vector<ResultFormula> read_formulas(BuildContext& reader, const ConfigNode& measures, const OutputSchema& outline,
                                         std::vector<OutputVariable>& results) {
  std::vector<ConfigNode> entries;
  for (const ConfigNode& entry : measures.items()) {
    if (reader.diagnostics.attempt([&] { check_name(entry, outline); }) && entry.has("formula"))
      entries.push_back(entry);
  }
  if (entries.empty()) return {};
  Scope scope(&reader.parameters);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const TypedExpr& term = results[i].term;
    scope.add(results[i].name,
              {reader.graph().variable(result_bank, i), term.dimension, term.has_units, false, term.non_si, term.kind});
  }
  define_in_any_order(
      reader, entries, scope, [](const ConfigNode& entry) { return names_in(entry["formula"]); },
      [&](ArrayDeclaration& formula, std::size_t k) { return reader.expression(formula.entry(k)["formula"], scope); });
  std::vector<ResultFormula> formulas;
  for (const ConfigNode& entry : entries) {
    results.push_back({entry.key()});
    reader.diagnostics.attempt([&] {
      results.back().term = scope.meaning_of(entry.key());
      formulas.emplace_back(results.back().term.expr);
    });
  }
  return formulas;
}

}  // namespace simrun::observe
