#include "models/loops/whole_arrays.hpp"

#include <algorithm>
#include <cmath>

#include "expr/graph/math.hpp"
#include "models/loops/loop_planner.hpp"

namespace simrun::models::loops {
namespace {

/// Gives one element of a definition from its bodies, when the reader is gone.
class ElementUnroller {
 public:
  explicit ElementUnroller(const NamedArray& array) : box_(array.box.subscripts(array.rank)) {}

  /// False for a body whose loop may round otherwise than its elements do, or that reads more than the present state.
  bool add(LoopBodies& bodies, const IndexBox& box, Expr body, std::size_t state_count) {
    blocks_.emplace_back(box, body);
    return copy_operands(bodies, body, state_count);
  }

  Expr operator()(std::size_t offset) const {
    const Subscripts element = box_.at(offset);
    const auto has_it = [&](const auto& block) { return block.first.contains(element); };
    return at(std::ranges::find_if(blocks_, has_it)->second, element);
  }

 private:
  struct Operand {
    std::shared_ptr<const NamedArray> array;
    Exprs indices;
  };

  bool copy_operands(LoopBodies& bodies, Expr body, std::size_t state_count) {
    return std::ranges::all_of(tape_of(body).originals, [&](Expr part) {
      // Unrolling turns a whole power into products.
      if (part.op() == Op::pow) return bodies.dependence(part.operand(1)).axes == 0;
      if (part.op() != Op::variable || part.node().address().buffer != operand_buffer) return true;
      const BodyOperand& operand = bodies.operand(part);
      if (operand.array == nullptr || std::cmp_greater_equal(operand.array->start, state_count)) return false;
      std::shared_ptr<const NamedArray>& copy = arrays_[operand.array];
      if (!copy) copy = std::make_shared<const NamedArray>(without_keys(*operand.array));
      operands_[part.id()] = {copy, operand.indices};
      return std::ranges::all_of(operand.indices,
                                 [&](Expr index) { return copy_operands(bodies, index, state_count); });
    });
  }

  static NamedArray without_keys(const NamedArray& array) {
    return {.kind = array.kind,
            .rank = array.rank,
            .box = array.box,
            .start = array.start,
            .listed = array.kind == NamedArray::Kind::parameter ? array.listed : Exprs{}};
  }

  Expr at(Expr body, Subscripts element) const {
    const Tape tape = tape_of(body);
    const auto rule = [&](std::size_t i, const Operands& operands) {
      const Expr original = tape.originals[i];
      if (const auto operand = operands_.find(original.id()); operand != operands_.end())
        return element_of(operand->second, element, original.graph());
      const Node& node = tape.nodes[i];
      const bool is_axis = node.op == Op::variable && node.address().buffer == axis_buffer;
      return is_axis ? literal(element.at.at(node.address().index), original) : rebuilt(original, operands);
    };
    return rewrite(tape, rule).front();
  }

  /// One that is missing is on a branch that is not taken.
  Expr element_of(const Operand& operand, Subscripts element, Graph& graph) const {
    const NamedArray& array = *operand.array;
    Subscripts own;
    for (const Expr index : operand.indices) {
      const double value = std::round(at(index, element).declared_value());
      own = own.then(std::abs(value) < INT32_MAX ? static_cast<std::int32_t>(value) : INT32_MAX);
    }
    if (array.kind == NamedArray::Kind::definition || !array.box.contains(own)) return graph.constant(not_a_number);
    const auto offset = static_cast<std::size_t>(array.box.offset_of(own));
    if (array.kind == NamedArray::Kind::parameter) return array.listed[offset];
    return graph.variable(state_buffer, static_cast<std::size_t>(array.start) + offset);
  }

  SubscriptBox box_;
  std::vector<std::pair<IndexBox, Expr>> blocks_;
  std::map<const NamedArray*, std::shared_ptr<const NamedArray>> arrays_;
  std::map<NodeId, Operand> operands_;
};

/// True if the loop chooses between formulas by its indices, which unrolling settles along with the dimension.
bool chooses_by_index(const Loop& loop) {
  const Tape tape = loop.values.front().graph().tape(loop.values);
  const std::vector<bool> reads_state = dependents(tape, [&](const Node& node) {
    return node.op == Op::variable && loop.inputs[node.address().index].buffer == state_array;
  });
  return std::ranges::any_of(tape.nodes, [&](const Node& node) {
    return node.op == Op::select && !tape.nodes[node.operands[0]].is_run_constant && !reads_state[node.operands[0]];
  });
}

template <class List>
void keep_first_of(List& list, std::size_t first, std::size_t count) {
  const auto start = list.begin() + static_cast<std::ptrdiff_t>(first);
  list.erase(start + 1, start + static_cast<std::ptrdiff_t>(count));
}

/// The headings of the named elements, from `first` on, become the array's.
void join_headings(std::vector<ColumnInfo>& headings, std::size_t first, const WholeArray& array) {
  ColumnInfo& heading = headings[first];
  heading.name.replace(0, array.elements->name_of(0).size(), array.elements->array);
  heading.elements = array.elements;
  keep_first_of(headings, first, array.column_count);
}

void join_in_table(GraphModel& model, const WholeArray& array) {
  OutputSpec& table = model.table;
  const auto first =
      static_cast<std::size_t>(std::ranges::find(table.columns, array.first_column) - table.columns.begin());
  join_headings(table.headings, first, array);
  keep_first_of(table.columns, first, array.column_count);
  keep_first_of(table.units, first, array.column_count);
  keep_first_of(model.table_columns, first, array.column_count);
}

/// The log has the time, the event, and then the states' columns twice.
void join_in_log(GraphModel& model, const WholeArray& array) {
  const std::size_t first = array.first_column - 1;
  join_headings(model.schema.event_log, 2 + model.logged_before.size() + first, array);
  join_headings(model.schema.event_log, 2 + first, array);
  keep_first_of(model.logged_before, first, array.column_count);
  keep_first_of(model.logged_after, first, array.column_count);
}

}  // namespace

bool WholeArrays::add(const NamedArray& array, const WantedColumns& wanted, std::size_t first_column) {
  const auto range = std::make_shared<ElementRange>(
      ElementRange{array.name, array.box.subscripts(array.rank), static_cast<std::size_t>(array.start)});
  if (array.kind == NamedArray::Kind::definition) {
    const std::shared_ptr<DefinedArray> defined = plan_definition(array);
    if (!defined) return false;
    range->start = system_.size + defined_size_;
    defined_size_ += range->size();
    defined->elements = range;
    defined_.push_back(defined);
  }
  entries_.push_back(
      {{range, first_column, wanted.named_in(array).size(), wanted.keeps_whole(array)}, wanted.shows_whole(array)});
  return true;
}

/// An error is left for the element that has it to report.
std::shared_ptr<DefinedArray> WholeArrays::plan_definition(const NamedArray& array) {
  if (!array.keys) return nullptr;
  auto defined = std::make_shared<DefinedArray>();
  LoopPlanner planner(bodies_, defined->loops);
  ElementUnroller unroller(array);
  bool has_dimension = false;
  try {
    for (const auto& [k, box] : array.keys->blocks) {
      const RangeKey& key = array.keys->keys[k];
      const TypedExpr body = bodies_.read(key, box);
      if (!unroller.add(bodies_, box, body.expr, system_.size)) return nullptr;
      has_dimension = has_dimension || body.dimension.has_value();
      planner.add({.rank = array.rank, .box = array.box}, box, body.expr, key.entry);
    }
    defined->loops.derivatives = planner.take_loops(false);
    if (has_dimension && std::ranges::any_of(defined->loops.derivatives, chooses_by_index)) return nullptr;
    if (!has_one_type(array, defined->loops.derivatives)) return nullptr;
  } catch (const Unsupported&) {
    return nullptr;
  } catch (const InputError&) {
    return nullptr;
  }
  defined->unrolled = std::move(unroller);
  return defined;
}

/// The elements of one loop are alike, so its first stands for them.
bool WholeArrays::has_one_type(const NamedArray& array, const std::vector<Loop>& loops) {
  const auto type_at = [&](std::int64_t offset) {
    const Subscripts element = array.box.subscripts(array.rank).at(static_cast<std::size_t>(offset));
    const TypedExpr term = observed_.element(array, element).value_or(TypedExpr{});
    return std::tuple(term.dimension, term.has_units, term.non_si, term.kind);
  };
  const auto first = type_at(0);
  return std::ranges::all_of(loops, [&](const Loop& loop) {
    return std::ranges::all_of(loop.outputs, [&](const Access& output) { return type_at(output.offset) == first; });
  });
}

void WholeArrays::declare_in(GraphModel& model) const {
  if (empty()) return;
  model.defined_arrays = defined_;
  for (const Entry& entry : entries_) {
    model.schema.whole_arrays.push_back(entry.array);
    model.trace_columns.push_back(model.all_columns[entry.array.first_column]);
    if (entry.is_in_table) join_in_table(model, entry.array);
  }
  model.schema.table = model.table.headings;
  if (model.logged_before.empty() || model.logs_changes) return;
  for (std::size_t k = entries_.size(); k-- > 0;) {
    if (entries_[k].array.elements->start < system_.size) join_in_log(model, entries_[k].array);
  }
}

}  // namespace simrun::models::loops
