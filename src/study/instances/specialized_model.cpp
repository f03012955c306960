#include "study/instances/specialized_model.hpp"

#include <algorithm>
#include <cmath>

#include "expr/graph/math.hpp"
#include "sim/graph/graph_model.hpp"

namespace simrun::study {
namespace {

bool is_comparison(Expr e) {
  return e.op() == Op::less || e.op() == Op::less_equal || e.op() == Op::equal || e.op() == Op::not_equal;
}

/// The checks of `BuildContext::value`, as conditions.
void add_range(const FieldValue& value, Exprs& conditions) {
  const FieldSchema& field = *value.field;
  const Expr x = value.term.expr;
  if (x.op() != Op::parameter) conditions.push_back(abs(x) < infinity);
  if (field.min > -infinity) conditions.push_back(field.excludes_min ? field.min < x : field.min <= x);
  if (field.max < infinity) conditions.push_back(x <= field.max);
  if (field.kind == FieldSchema::Kind::whole) conditions.push_back(equals(floor(x), x));
}

}  // namespace

SpecializedModel::SpecializedModel(const Document& document, const Registry& registry,
                                   const std::vector<Factor>& factors, Point point,
                                   const std::function<bool(const std::string&)>& needs_parameter_slot,
                                   bool is_for_plain_runs, ArrayOutput arrays)
    : compiled(document, registry, needs_parameter_slot, arrays) {
  for (const FieldValue& value : compiled.values) values_.emplace(value.path, &value);
  if (is_for_plain_runs) relax_assumptions();
  find_structure();
  set_factors(factors, point);
}

void SpecializedModel::set_factors(const std::vector<Factor>& factors, Point point) {
  point_.assign(point.begin(), point.end());
  is_structural_.assign(factors.size(), true);
  slots_.clear();
  conditions_.reset();
  for (std::size_t f = 0; f < factors.size(); ++f) {
    if (std::isnan(point[f]) || !factors[f].options.empty()) continue;
    for (const Expr handle : handles_of(factors[f].path)) {
      slots_.push_back({f, handle.node().tag});
      is_structural_[f] = false;
    }
  }
  compile_conditions();
}

/// An expression is listed once for each reader that assumed it, so any other use of the same value still counts.
void SpecializedModel::relax_assumptions() {
  const auto* model = dynamic_cast<const GraphModel*>(compiled.model.get());
  if (model == nullptr || !model->integration) return;
  const RunTimeSettings& run_time = model->integration->run_time;
  Exprs& assumptions = compiled.assumptions;
  for (const Expr value : run_time.assumptions()) {
    if (const auto found = std::ranges::find(assumptions, value); found != assumptions.end()) assumptions.erase(found);
  }
  assumptions.insert(assumptions.end(), run_time.conditions().begin(), run_time.conditions().end());
}

void SpecializedModel::find_structure() {
  Exprs looked_at = compiled.assumptions;
  std::erase_if(looked_at, is_comparison);
  is_structural_parameter_.resize(compiled.graph->parameters().size());
  for (const Node& node : compiled.graph->tape(looked_at).nodes) {
    if (node.op == Op::parameter) is_structural_parameter_[node.tag] = true;
  }
}

void SpecializedModel::compile_conditions() {
  if (slots_.empty()) return;
  Exprs roots = compiled.assumptions;
  for (const FieldValue& value : compiled.values) roots.push_back(value.term.expr);
  std::vector<bool> is_set(is_structural_parameter_.size());
  for (const Slot& slot : slots_) is_set[slot.parameter] = true;
  const Tape tape = compiled.graph->tape(roots);
  const std::vector<bool> moves =
      dependents(tape, [&](const Node& node) { return node.op == Op::parameter && is_set[node.tag]; });

  Exprs conditions;
  for (std::size_t i = 0; i < roots.size(); ++i) {
    if (!moves[tape.roots[i]]) continue;
    if (i < compiled.assumptions.size()) {
      conditions.push_back(equals(roots[i], roots[i].declared_value()));
    } else {
      add_range(compiled.values[i - compiled.assumptions.size()], conditions);
    }
  }
  if (!conditions.empty()) conditions_.emplace(in_order(conditions));
}

const FieldValue* SpecializedModel::value_of(const std::string& path) const {
  const auto found = values_.find(path);
  return found == values_.end() ? nullptr : found->second;
}

Exprs SpecializedModel::handles_of(const std::string& path) const {
  Exprs handles;
  const auto [first, end] = values_.equal_range(path);
  for (auto each = first; each != end; ++each) {
    const Expr handle = each->second->handle;
    if (!handle || is_structural_parameter_[handle.node().tag]) return {};
    handles.push_back(handle);
  }
  std::ranges::sort(handles, {}, &Expr::id);
  return handles;
}

bool SpecializedModel::is_valid_for(Point point, std::vector<double>& parameters) const {
  for (std::size_t f = 0; f < is_structural_.size(); ++f) {
    const bool agrees = std::isnan(point[f]) ? std::isnan(point_[f]) : !is_structural_[f] || point[f] == point_[f];
    if (!agrees) return false;
  }
  parameters = compiled.graph->parameters();
  for (const Slot& slot : slots_) parameters[slot.parameter] = point[slot.factor];
  if (!conditions_) return true;
  thread_local std::vector<double> frame;
  frame.resize(conditions_->code.size());
  conditions_->prepare(parameters, frame.data());
  return std::ranges::all_of(conditions_->stores, [&](const Program::Store& store) { return frame[store.slot] != 0; });
}

}  // namespace simrun::study
