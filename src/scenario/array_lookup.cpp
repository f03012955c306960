#include "scenario/array_lookup.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "expr/graph/domain_check.hpp"
#include "expr/graph/math.hpp"

namespace simrun::scenario {
namespace {

/// The dimension that all the elements have. Bare numbers fit any.
TypedExpr kind_of_elements(const std::string& name, const ArrayLookup::Elements& elements) {
  TypedExpr kind = elements.front().second;
  for (const auto& [subscripts, term] : elements) {
    if (!term.dimension || !term.has_units) continue;
    if (kind.has_units && kind.dimension.value_or(*term.dimension) != *term.dimension) {
      throw TextError(
          fmt::format("an index that varies needs elements of one dimension, but {} is {}, and an earlier one is {}",
                      element_name(name, subscripts), describe(*term.dimension),
                      describe(kind.dimension.value_or(Dimension{}))),
          0);
    }
    kind = term;
  }
  kind.is_condition = std::ranges::all_of(elements, [](const auto& element) { return element.second.is_condition; });
  return kind;
}

}  // namespace

IndexPattern::IndexPattern(std::span<const TypedExpr> indices) {
  for (const TypedExpr& index : indices) {
    fixed.push_back(index.expr.is_run_constant() ? std::optional(index_from(index)) : std::nullopt);
    if (index.has_units && index.dimension && *index.dimension != dimensions::none)
      throw TextError("an index must be a pure number, but this is " + describe(*index.dimension), 0);
  }
}

bool IndexPattern::matches(Subscripts subscripts) const {
  for (std::size_t k = 0; k < fixed.size(); ++k) {
    if (fixed[k].value_or(subscripts.at[k]) != subscripts.at[k]) return false;
  }
  return true;
}

std::string IndexPattern::text() const {
  std::string text;
  for (const std::optional<std::int32_t>& index : fixed) text += index ? fmt::format("[{}]", *index) : "[...]";
  return text;
}

ArrayLookup::Axis ArrayLookup::axis_of(const std::string& name, std::size_t index, const Elements& elements) {
  Axis axis{index};
  for (const auto& element : elements) axis.values.push_back(element.first.at[index]);
  std::ranges::sort(axis.values);
  axis.values.erase(std::ranges::unique(axis.values).begin(), axis.values.end());

  LookupTable bands;
  LookupTable positions{-1};
  for (std::size_t k = 0; k < axis.values.size(); ++k) {
    const double whole = axis.values[k];
    const double slack = 1e-9 + 1e-12 * std::abs(whole);  // a quotient such as t/dt is whole only to rounding
    bands.insert(bands.end(), {whole - slack, whole + slack});
    positions.insert(positions.end(), {static_cast<double>(k), -1});
  }
  Graph& graph = elements.front().second.expr.graph();
  axis.bands = graph.shared_table(std::move(bands));
  axis.positions = graph.shared_table(std::move(positions));
  const bool has_gaps = std::ssize(axis.values) <= axis.values.back() - axis.values.front();
  axis.rule = fmt::format("an index of {} must be a whole number from {} to {}{}", quote(name), axis.values.front(),
                          axis.values.back(), has_gaps ? " that names an element" : "");
  return axis;
}

ArrayLookup::ArrayLookup(const std::string& name, const IndexPattern& pattern, const Elements& elements) {
  if (elements.empty()) throw MissingElement("there is no " + name + pattern.text());
  kind_ = kind_of_elements(name, elements);
  double grid_size = 1;
  for (std::size_t k = 0; k < pattern.fixed.size(); ++k) {
    if (pattern.fixed[k]) continue;
    axes_.push_back(axis_of(name, k, elements));
    grid_size *= static_cast<double>(axes_.back().values.size());
  }
  if (grid_size != static_cast<double>(elements.size()))
    throw TextError("only one index of " + quote(name) + " can vary, because its rows are not all alike", 0);

  Exprs entries;
  for (const auto& element : elements) entries.push_back(element.second.expr);
  const bool is_long = entries.size() > IndexedValues::max_parameters;
  for (Expr& entry : entries) entry = is_long && entry.is_run_constant() ? literal(entry.specialize(), entry) : entry;
  values_ = IndexedValues(entries);
}

TypedExpr ArrayLookup::operator()(std::span<const TypedExpr> indices) const {
  Graph& graph = indices.front().expr.graph();
  Exprs positions;
  Expr offset = graph.constant(0);
  for (const Axis& axis : axes_) {
    const Expr band = graph.make(Op::search, indices[axis.index].expr, {}, {}, axis.bands);
    positions.push_back(graph.make(Op::lookup, band, {}, {}, axis.positions));
    offset = offset * static_cast<double>(axis.values.size()) + positions.back();
  }
  TypedExpr element = kind_;
  element.expr = values_[offset];
  for (std::size_t k = 0; k < axes_.size(); ++k)
    element.expr = with_domain_check(element.expr, 0 <= positions[k], indices[axes_[k].index].expr, axes_[k].rule);
  return element;
}

}  // namespace simrun::scenario
