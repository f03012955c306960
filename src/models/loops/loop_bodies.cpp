#include "models/loops/loop_bodies.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "models/equation_reading.hpp"
#include "models/loops/derived_arrays.hpp"
#include "scenario/arrays/formula_range.hpp"

namespace simrun::models::loops {
namespace {

/// No name that a user can write starts so.
constexpr char sum_mark = '#';

std::vector<NodeId> ids_of(const Exprs& exprs) {
  std::vector<NodeId> ids;
  ids.reserve(exprs.size());
  for (const Expr expr : exprs) ids.push_back(expr.id());
  return ids;
}

}  // namespace

/// The names in one body. A sum is turned into an element, whose indices are its ends, so that it too is looked up
/// here.
class LoopBodies::BodyScope final : public Scope {
 public:
  BodyScope(LoopBodies& bodies, const RangeKey& key, const Exprs& indices, std::size_t depth, bool is_value)
      : Scope(is_value ? &bodies.reader_.parameters : &bodies.outer_),
        bodies_(bodies),
        key_(key),
        key_indices_(indices),
        first_depth_(depth),
        depth_(depth),
        is_value_(is_value) {
    reading = key.entry.path();
    for (std::size_t k = 0; k < key.rank; ++k) bind(key.variables[k], indices[k]);
  }

  TypedExpr build(const ParsedExpr& syntax) { return build_term(without_sums(syntax), bodies_.graph(), *this); }

  std::optional<TypedExpr> find(const std::string& name) override {
    for (const auto& [variable, index] : indices_) {
      if (variable == name) return TypedExpr{index};
    }
    const NamedArray* const array = is_value_ ? nullptr : bodies_.find(name);
    return array != nullptr && array->rank == 0 ? element_of(*array, {}) : Scope::find(name);
  }

  TypedExpr element(const std::string& name, std::span<const TypedExpr> indices) override {
    if (name.front() == sum_mark) return add_up(sums_.at(name), indices[0], indices[1]);
    if (bodies_.is_recurrence_ && !is_value_ && indices.size() > rank_of(name)) {
      if (bodies_.dependence(indices.back().expr).axes != 0 && bodies_.dependence(indices.back().expr).on_time)
        return lagged_by_index(name, indices);
      return read_earlier_value(*this, bodies_.graph().variable(time_buffer, 0), name, indices,
                                std::bind_front(&LoopBodies::earlier, &bodies_));
    }
    const bool is_one_element =
        std::ranges::all_of(indices, [](const TypedExpr& index) { return index.expr.is_run_constant(); });
    const NamedArray* array = is_value_ ? nullptr : bodies_.find(name);
    if (array == nullptr && !is_one_element && bodies_.reader_.parameters.rank_of(name) == indices.size())
      array = &bodies_.parameter_array(name);
    if (array == nullptr) return Scope::element(name, indices);
    if (array->rank != indices.size()) throw TextError(quote(name) + " has " + index_count_text(array->rank), 0);
    Exprs exprs;
    exprs.reserve(indices.size());
    for (const TypedExpr& index : indices) exprs.push_back(checked_index(index));
    return element_of(*array, exprs);
  }

  std::optional<TypedExpr> call(const std::string& name, std::span<const TypedExpr> x) override {
    if (std::optional<TypedExpr> own = Scope::call(name, x)) return own;
    if (name == "delay" && x.size() == 2 && !x[1].expr.is_run_constant() && bodies_.dependence(x[1].expr).is_fixed())
      return delayed_by_index(x[0], x[1]);
    if (name != "normal" && name != "uniform" && name != "bernoulli") return std::nullopt;
    // Unrolling makes no draw whose argument is a missing element, so the later ones have other streams there.
    if (may_lack_draw_) throw Unsupported("several draws in an expression that has a condition");
    const auto reads_element = [&](const TypedExpr& argument) { return bodies_.dependence(argument.expr).on_operand; };
    may_lack_draw_ = key_.entry.json().text().find("if") != std::string::npos && std::ranges::any_of(x, reads_element);
    return std::nullopt;
  }

  Expr draw(RandomVariateKind kind) override {
    if (is_value_ || !(bodies_.is_recurrence_ || bodies_.on_random)) return Scope::draw(kind);
    if (depth_ > first_depth_) throw Unsupported("random numbers in a long sum");
    if (bodies_.on_random) return bodies_.on_random(kind);
    return bodies_.element(bodies_.derived_.draws(key_, draw_count_++, kind), key_indices_);
  }

  Expr delayed(Expr subject, double lag) override {
    if (is_value_ || bodies_.is_recurrence_) return Scope::delayed(subject, lag);
    return shifted_back(subject, lag, bodies_.start_, std::bind_front(&LoopBodies::earlier, &bodies_));
  }

 private:
  void bind(const std::string& name, Expr index) { indices_.emplace_back(name, index); }

  TypedExpr delayed_by_index(TypedExpr subject, const TypedExpr& lag) {
    if (is_value_ || bodies_.is_recurrence_ ||
        (lag.has_units && lag.dimension.value_or(dimensions::time) != dimensions::time))
      throw Unsupported("this delay");
    subject.expr = select(equals(lag.expr, 0), subject.expr, bodies_.earlier_by_index(subject.expr, lag.expr));
    return subject;
  }

  TypedExpr lagged_by_index(const std::string& name, std::span<const TypedExpr> indices) {
    const std::size_t rank = rank_of(name);
    const Expr step = indices.back().expr;
    const Expr zero = literal(0, step);
    const Expr lag = -substitute(tape_of(step), {std::span(&zero, 1)}).front();
    std::optional<TypedExpr> term = rank > 0 ? element(name, indices.first(rank)) : find(name);
    if (!term || indices.size() != rank + 1 || !derivative(step, bodies_.graph().variable(time_buffer, 0)).is(1) ||
        !bodies_.dependence(lag).is_fixed())
      throw Unsupported("this earlier value of " + quote(name));
    term->expr = select(equals(lag, 0), term->expr, bodies_.earlier_by_index(term->expr, lag));
    return *term;
  }

  struct Sum {
    std::string variable;
    ParsedExpr term;
  };

  ParsedExpr without_sums(const ParsedExpr& syntax) {
    ParsedExpr flat = syntax;
    flat.items.clear();
    for (auto item = syntax.items.begin(); item != syntax.items.end(); ++item) {
      PostfixOp& copy = flat.items.emplace_back(*item);
      if (item->kind != PostfixOp::Kind::sum) continue;
      copy = {.kind = PostfixOp::Kind::indexed, .operand_count = 2, .offset = item->offset};
      copy.word = sum_mark + std::to_string(item->offset);
      Sum sum{item->word, syntax};
      const auto length = static_cast<std::ptrdiff_t>(item->term_length);
      sum.term.items.assign(item + 1, item + 1 + length);
      sums_.try_emplace(copy.word, std::move(sum));
      item += length;
    }
    return flat;
  }

  Expr checked_index(const TypedExpr& index) const {
    if (index.expr.is_run_constant()) return bodies_.graph().constant(index_from(index));
    if (!bodies_.dependence(index.expr).is_fixed()) throw Unsupported("an index that varies during the run");
    TypedExpr same_type = index;
    same_type.expr = bodies_.graph().constant(0);
    index_from(same_type);
    return index.expr;
  }

  TypedExpr element_of(const NamedArray& array, const Exprs& indices) const {
    if (array.kind == NamedArray::Kind::definition) return bodies_.definition_at(array, indices, depth_);
    TypedExpr term = array.type;
    term.expr = bodies_.element(array, indices);
    return term;
  }

  /// The ends may move with an index, as in j=i-2..i+2, if they move together. Nothing if they do not.
  std::optional<std::int64_t> length_between(Expr first, Expr last) const {
    Graph& graph = bodies_.graph();
    const Tape tape = tape_of(last - first);
    for (std::size_t i = 0; i < tape.nodes.size(); ++i) {
      const Node& node = tape.nodes[i];
      const bool is_linear = node.op == Op::add || node.op == Op::subtract || node.op == Op::negate ||
                             (node.op == Op::multiply && (tape.nodes[node.operands[0]].is_run_constant ||
                                                          tape.nodes[node.operands[1]].is_run_constant));
      const bool is_axis = node.op == Op::variable && node.address().buffer == axis_buffer;
      const Expr slope = is_axis ? derivative(last - first, tape.originals[i]) : graph.constant(0);
      if (!(node.is_run_constant || is_linear || is_axis) || !slope.is(0)) return std::nullopt;
    }
    const Exprs origin(max_axes, graph.constant(0));
    return 1 + index_from({substitute(tape, {std::span<const Expr>(), {}, origin}).front()});
  }

  TypedExpr term_at(const Sum& sum, Expr index) {
    bind(sum.variable, index);
    try {
      const TypedExpr term = build(sum.term);
      indices_.pop_back();
      return term;
    } catch (const TextError& error) {
      throw Unsupported(std::string("this sum: ") + error.what());
    }
  }

  TypedExpr add_up(const Sum& sum, const TypedExpr& low, const TypedExpr& high) {
    constexpr std::int64_t longest_written_out = 16;
    if (std::ranges::count(indices_, sum.variable, &std::pair<std::string, Expr>::first) > 0)
      throw TextError(quote(sum.variable) + " is already an index here; give the sum another", 0);
    const Expr first = checked_index(low);
    const Expr last = checked_index(high);
    const std::optional<std::int64_t> same_length = length_between(first, last);
    const std::int64_t length = same_length ? *same_length : bodies_.max_in_box(last - first + 1);
    // Every sum is as long as the longest. Past its own end, it reads its last term again, and adds 0.
    const auto masked_term = [&](Expr index) {
      TypedExpr term = term_at(sum, same_length ? index : min(index, last));
      if (!same_length) term.expr = select(index <= last, term.expr, literal(0, index));
      return term;
    };
    TypedExpr total{bodies_.graph().constant(0)};
    if (length <= longest_written_out) {
      for (std::int64_t k = 0; k < length; ++k)
        total = apply_operator("+", std::array{total, masked_term(first + static_cast<double>(k))});
      return total;
    }
    const std::size_t axis = Subscripts::max + depth_++;
    if (axis == max_axes) throw Unsupported("more than three long sums inside each other");
    bodies_.box_.counts[axis] = length;
    total = apply_operator("+", std::array{total, masked_term(first + bodies_.graph().variable(axis_buffer, axis))});
    --depth_;
    total.expr = bodies_.intern({.term = total.expr, .axis = axis, .length = length},
                                {total.expr.id(), static_cast<NodeId>(axis), static_cast<NodeId>(length)});
    if (!same_length) total.expr = select(first <= last, total.expr, literal(0, first));
    return total;
  }

  LoopBodies& bodies_;
  const RangeKey& key_;
  Exprs key_indices_;
  std::size_t draw_count_ = 0;
  bool may_lack_draw_ = false;
  std::size_t first_depth_;
  std::size_t depth_;  ///< how many long sums are around
  bool is_value_;
  std::vector<std::pair<std::string, Expr>> indices_;
  std::map<std::string, Sum> sums_;
};

void merge_type(NamedArray& array, const TypedExpr& element) {
  if (array.type.dimension && element.dimension && *array.type.dimension != *element.dimension)
    throw Unsupported("an array whose elements differ in dimension, such as " + quote(array.name));
  if (!array.type.expr || (!array.type.dimension && element.dimension)) array.type = element;
}

NamedArray& LoopBodies::add(NamedArray array) {
  NamedArray& kept = arrays_.emplace_back(std::move(array));
  by_name_[plain_symbols(kept.name)] = &kept;
  return kept;
}

NamedArray* LoopBodies::find(const std::string& name) {
  const auto found = by_name_.find(plain_symbols(name));
  return found != by_name_.end() && found->second->kind != NamedArray::Kind::parameter &&
                 !found->second->is_formula_range
             ? found->second
             : nullptr;
}

NamedArray& LoopBodies::parameter_array(const std::string& name) {
  if (const auto found = by_name_.find(name); found != by_name_.end()) return *found->second;
  if (const auto written = parameter_keys.find(name);
      written != parameter_keys.end() && formula_range(reader_, written->second)) {
    reader_.parameters.mark_used(name);
    RangeDeclaration keys(reader_, written->second);
    return add({.kind = NamedArray::Kind::definition,
                .name = name,
                .rank = keys.rank,
                .box = keys.bounds,
                .keys = std::move(keys),
                .is_formula_range = true});
  }
  const std::vector<Subscripts> elements = reader_.parameters.elements_of(name);
  NamedArray& array =
      add({NamedArray::Kind::parameter, name, reader_.parameters.rank_of(name), box_of(name, elements)});
  reader_.parameters.mark_used(name);
  array.listed.reserve(elements.size());
  for (const Subscripts subscripts : elements) {
    const std::optional<TypedExpr> value = reader_.parameters.meaning_of(name, subscripts);
    if (!value) throw InputError();
    merge_type(array, *value);
    array.listed.push_back(value->expr);
  }
  return array;
}

Exprs LoopBodies::indices_in(const IndexBox& box, std::size_t rank) const {
  Exprs indices;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    indices.push_back(box.counts[axis] == 1 ? graph().constant(static_cast<double>(box.first[axis]))
                                            : graph().variable(axis_buffer, axis));
  }
  return indices;
}

TypedExpr LoopBodies::read(const RangeKey& key, const IndexBox& box, bool is_value) {
  // A definition that was read for another box may hold a sum that is too short for this one.
  if (std::exchange(box_, box) != box && has_ragged_sums_) definitions_.clear();
  return read_at(key, indices_in(box, key.rank), 0, is_value);
}

TypedExpr LoopBodies::read_at(const RangeKey& key, const Exprs& indices, std::size_t depth, bool is_value) {
  if (key.entry.is(Json::Type::number)) return {graph().constant(key.entry.json().number())};
  BodyScope scope(*this, key, indices, depth, is_value);
  try {
    return scope.build(parse_expression(key.entry.json().text()));
  } catch (const TextError& error) {
    fail_in_text(key.entry, key.entry.json().text(), error);
  }
}

TypedExpr LoopBodies::read_target(const RangeKey& key, const ParsedKey& target) {
  const Exprs axes = indices_in(key.box, key.rank);
  BodyScope scope(*this, key, axes, 0, false);
  auto axis =
      axes.end() - std::ranges::count_if(target.subscripts, [](const auto& each) { return each.last.has_value(); });
  std::vector<TypedExpr> indices;
  indices.reserve(target.subscripts.size());
  for (const ParsedKey::Subscript& subscript : target.subscripts)
    indices.push_back(subscript.last ? TypedExpr{*axis++} : scope.build(subscript.first));
  return scope.element(target.name, indices);
}

/// A parameter that reads no index is a value, which may have a unit.
TypedExpr LoopBodies::formula_at(const NamedArray& array, const RangeKey& key, const Exprs& indices,
                                 std::size_t depth) {
  if (!array.is_formula_range || key.reads_index()) return read_at(key, indices, depth, array.is_formula_range);
  std::vector<TypedExpr> first(array.rank);
  for (std::size_t k = 0; k < array.rank; ++k)
    first[k].expr = graph().constant(static_cast<double>(array.box.first[k]));
  return reader_.parameters.element(array.name, first);
}

/// A choice between the definition's blocks, by conditions on the indices, which the planner then peels off.
TypedExpr LoopBodies::definition_at(const NamedArray& array, const Exprs& indices, std::size_t depth) {
  constexpr std::size_t max_depth = 50;
  std::pair identity(&array, ids_of(indices));
  identity.second.push_back(static_cast<NodeId>(depth));
  for (std::size_t axis = Subscripts::max; has_ragged_sums_ && axis < Subscripts::max + depth; ++axis)
    identity.second.push_back(static_cast<NodeId>(box_.counts[axis]));
  if (const auto found = definitions_.find(identity); found != definitions_.end()) return found->second;
  if (!array.keys || std::ranges::count(open_definitions_, &array) > 0 || open_definitions_.size() > max_depth)
    throw Unsupported("a definition that refers to itself, or a long chain of them, as " + quote(array.name) + " does");
  const RangeDeclaration& keys = *array.keys;
  open_definitions_.push_back(&array);
  NamedArray typed{.name = array.name};
  Expr value = element(array, indices);
  for (const RangeDeclaration::Block& block : keys.blocks) {
    Expr is_inside = graph().constant(1);
    Exprs own = indices;
    for (std::size_t k = 0; k < array.rank; ++k) {
      const auto first = static_cast<double>(block.box.first[k]);
      is_inside = both(is_inside, both(first <= indices[k], indices[k] <= static_cast<double>(block.box.last(k))));
      if (block.box.counts[k] == 1) own[k] = graph().constant(first);
    }
    if (is_inside.is(0)) continue;
    const TypedExpr term = formula_at(array, keys.keys[block.key], own, depth);
    merge_type(typed, term);
    value = select(is_inside, term.expr, value);
  }
  open_definitions_.pop_back();
  typed.type.expr = value;
  return definitions_[identity] = typed.type;
}

Expr LoopBodies::element(const NamedArray& array, Exprs indices, Expr lag) {
  std::vector<NodeId> identity = ids_of(indices);
  if (lag) identity.push_back(lag.id());
  return intern({.array = &array, .indices = std::move(indices), .lag = lag}, std::move(identity));
}

Expr LoopBodies::intern(BodyOperand operand, std::vector<NodeId> identity) {
  constexpr std::size_t max_operands = 200'000;
  Expr& variable = interned_[{operand.array, std::move(identity)}];
  if (variable) return variable;
  if (operands_.size() == max_operands) throw Unsupported("equations this long");
  operands_.push_back(std::move(operand));
  return variable = graph().variable(operand_buffer, operands_.size() - 1);
}

Dependence LoopBodies::dependence_of_leaf(const Node& node) const {
  const auto [buffer, index] = node.address();
  if (buffer == time_buffer) return {.on_time = true};
  if (buffer == axis_buffer && index < max_axes) return {.axes = static_cast<std::uint8_t>(1U << index)};
  if (buffer != operand_buffer || index >= operands_.size()) return {.on_state = true};
  const BodyOperand& operand = operands_[index];
  Dependence all;
  if (operand.array == nullptr) {
    all = dependences_[operand.term.id()];
    all.axes &= static_cast<std::uint8_t>(~(1U << operand.axis));
  } else if (operand.array->kind == NamedArray::Kind::state) {
    all = {.on_state = true, .on_moving_state = operand.array->moves};
  }
  for (const Expr subscript : operand.indices) all.axes |= dependences_[subscript.id()].axes;
  if (operand.lag) all.axes |= dependences_[operand.lag.id()].axes;
  all.on_operand = true;
  return all;
}

/// A node's operands are older than it is, and so are those of a `BodyOperand`.
Dependence LoopBodies::dependence(Expr expr) {
  while (dependences_.size() <= expr.id()) {
    const Node& node = graph().node(static_cast<NodeId>(dependences_.size()));
    Dependence all = node.op == Op::variable ? dependence_of_leaf(node) : Dependence{};
    for (int k = 0; k < arity(node.op); ++k) {
      const Dependence& part = dependences_[node.operands[k]];
      all = {static_cast<std::uint8_t>(all.axes | part.axes), all.on_time || part.on_time,
             all.on_state || part.on_state, all.on_moving_state || part.on_moving_state,
             all.on_operand || part.on_operand};
    }
    dependences_.push_back(all);
  }
  return dependences_[expr.id()];
}

}  // namespace simrun::models::loops
