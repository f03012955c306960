#include "expr/graph/graph.hpp"

#include <algorithm>
#include <bit>
#include <string_view>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "simrun/error.hpp"

namespace simrun::expr {
namespace {

std::uint64_t constant_bits(const Node& node) {
  return node.op == Op::constant ? std::bit_cast<std::uint64_t>(node.value) : 0;
}

bool same(const Node& a, const Node& b) {
  return a.op == b.op && a.operands == b.operands && a.tag == b.tag && constant_bits(a) == constant_bits(b);
}

std::size_t hash(const Node& node) {
  auto mixed = static_cast<std::uint64_t>(node.op);
  const auto pair = [](std::uint64_t high, std::uint64_t low) { return high << 32U | low; };
  // The constant goes first. A whole number differs only in its top bits, which take two rounds to reach the low ones.
  for (const std::uint64_t part :
       {constant_bits(node), pair(node.operands[0], node.operands[1]), pair(node.operands[2], node.tag)}) {
    mixed = (mixed ^ part) * 0x9E3779B97F4A7C15U;
    mixed ^= mixed >> 32U;
  }
  // A small whole number has only high bits, and one round does not bring those down to the lowest.
  return mixed * 0x9E3779B97F4A7C15U >> 32U;
}

Expr simpler_sum(Graph& graph, Op op, Expr a, Expr b) {
  const bool adds = op == Op::add;
  if (a.is(0)) return adds ? b : graph.make(Op::negate, b);
  if (b.op() == Op::negate) return graph.make(adds ? Op::subtract : Op::add, a, b.operand(0));
  if (a.op() == Op::negate && adds) return graph.make(Op::subtract, b, a.operand(0));
  return b.is(0) ? a : Expr{};
}

Expr simpler_product(Graph& graph, Expr a, Expr b) {
  if (a.is(0) || b.is(1)) return a;
  if (b.is(0) || a.is(1)) return b;
  if (a.is(-1)) return graph.make(Op::negate, b);
  return b.is(-1) ? graph.make(Op::negate, a) : Expr{};
}

/// An equal expression that takes less work, or nothing. 0*x is 0 for any x: sparse Jacobians rest on that.
Expr simpler(Graph& graph, Op op, Expr a, Expr b, Expr c) {
  switch (op) {
    case Op::negate: return a.op() == Op::negate ? a.operand(0) : Expr{};
    case Op::add:
    case Op::subtract: return simpler_sum(graph, op, a, b);
    case Op::multiply: return simpler_product(graph, a, b);
    case Op::divide: return a.is(0) || b.is(1) ? a : Expr{};
    case Op::multiply_add:
    case Op::subtract_product: {
      const Expr product = simpler_product(graph, a, b);
      if (!product && !c.is(0)) return {};
      return graph.make(op == Op::multiply_add ? Op::add : Op::subtract, c, graph.make(Op::multiply, a, b));
    }
    case Op::select:
      if (a.op() == Op::constant) return a.declared_value() != 0 ? b : c;
      return b == c ? b : Expr{};
    case Op::less: return b.is(0) && a.op() == Op::max && a.operand(0).is(0) ? b : Expr{};
    case Op::nan_fallback: return a == b ? a : Expr{};
    default: return {};
  }
}

std::array<NodeId, 3> operands_or(const Node& node, NodeId absent) {
  const auto pick = [&](std::size_t k, Op first_with_it) {
    return absent ^ ((absent ^ node.operands[k]) & -static_cast<NodeId>(node.op >= first_with_it));
  };
  static_assert(arity(Op::negate) == 1 && arity(Op::add) == 2 && arity(Op::multiply_add) == 3);
  return {pick(0, Op::negate), pick(1, Op::add), pick(2, Op::multiply_add)};
}

/// Unless the ids are very sparse below their bound, reading a bit for each in order is quicker than comparing them.
void sort_distinct(std::vector<NodeId>& ids, std::size_t bound) {
  constexpr std::size_t width = 64;
  if (bound / width > 8 * ids.size()) {
    std::ranges::sort(ids);
    return;
  }
  std::vector<std::uint64_t> marks(bound / width + 1);
  for (const NodeId id : ids) marks[id / width] |= std::uint64_t{1} << id % width;
  auto next = ids.begin();
  for (std::size_t word = 0; word < marks.size(); ++word) {
    for (std::uint64_t bits = marks[word]; bits != 0; bits &= bits - 1)
      *next++ = static_cast<NodeId>(word * width + static_cast<std::size_t>(std::countr_zero(bits)));
  }
}

}  // namespace

Expr Graph::constant(double value) { return intern({.value = value == 0 ? 0.0 : value}); }

Expr Graph::parameter(double value) {
  parameters_.push_back(value);
  return intern({.op = Op::parameter, .tag = static_cast<std::uint32_t>(parameters_.size() - 1), .value = value});
}

Expr Graph::variable(std::uint32_t buffer, std::size_t index) {
  return intern(
      {.op = Op::variable, .is_run_constant = false, .tag = static_cast<std::uint32_t>(index * buffer_count + buffer)});
}

std::uint32_t Graph::add_table(LookupTable entries) {
  tables_.push_back(std::make_shared<const LookupTable>(std::move(entries)));
  return static_cast<std::uint32_t>(tables_.size() - 1);
}

std::uint32_t Graph::shared_table(LookupTable entries) {
  const std::size_t key =
      std::hash<std::string_view>{}({reinterpret_cast<const char*>(entries.data()), entries.size() * sizeof(double)});
  for (auto [each, end] = tables_by_hash_.equal_range(key); each != end; ++each) {
    if (*tables_[each->second] == entries) return each->second;
  }
  return tables_by_hash_.emplace(key, add_table(std::move(entries)))->second;
}

Expr Graph::failure(std::string rule) {
  constexpr std::uint64_t quiet_nan = 0x7FF8000000000000;
  const auto [found, is_new] = failures_.try_emplace(std::move(rule));
  if (is_new) {
    found->second = constant(std::bit_cast<double>(quiet_nan + failures_.size())).id();
    rules_[found->second] = &found->first;
  }
  return {this, found->second};
}

const std::string* Graph::rule_of(Expr failure) const {
  const auto found = rules_.find(failure.id());
  return found != rules_.end() ? found->second : nullptr;
}

Expr Graph::make(Op op, Expr a, Expr b, Expr c, std::uint32_t table) {
  if ((op == Op::add || op == Op::multiply) && b.id() < a.id()) std::swap(a, b);
  const Operands operands{a, b, c};
  Node node{.op = op, .tag = table};
  std::array<double, 3> values{};
  bool all_constant = true;
  for (int k = 0; k < arity(op); ++k) {
    node.operands[k] = operands[k].id();
    node.is_run_constant = node.is_run_constant && operands[k].is_run_constant();
    all_constant = all_constant && operands[k].op() == Op::constant;
    values[k] = operands[k].declared_value();
  }
  if (node.is_run_constant && (op == Op::search || op == Op::lookup)) {
    node.value = (op == Op::search ? search_table : look_up)(tables_[table].get(), values[0]);
  } else if (node.is_run_constant) {
    node.value = apply(op, values[0], values[1], values[2]);
  }
  if (all_constant) return constant(node.value);
  const Expr shortcut = simpler(*this, op, a, b, c);
  return shortcut ? shortcut : intern(node);
}

double Expr::specialize() const {
  if (op() != Op::constant) graph_->assume(id_);
  return declared_value();
}

void Graph::assume(NodeId id) {
  if (!node(id).is_run_constant)
    throw Error(Error::Kind::misuse, "an expression that varies during a run has no one value");
  if (is_built_) throw Error(Error::Kind::misuse, "a model cannot be specialised once it is built");
  assumed_.push_back(id);
}

Exprs Graph::take_assumptions() {
  is_built_ = true;
  Exprs all;
  for (const NodeId id : std::exchange(assumed_, {})) all.emplace_back(this, id);
  return all;
}

Expr Graph::intern(const Node& node) {
  NodeId unlisted = 0;  // no two parameters are equal, so they need no place in the index
  NodeId& bucket = node.op == Op::parameter ? unlisted : bucket_of(node);
  if (bucket != 0) return {this, bucket - 1};
  if (nodes_.size() == limits::graph_nodes) {
    fail_run("the equations and their derivatives need more than " + std::to_string(limits::graph_nodes) +
             " operations, which is the limit");
  }
  nodes_.push_back(node);
  bucket = static_cast<NodeId>(nodes_.size());
  links_.emplace_back();
  return {this, static_cast<NodeId>(nodes_.size() - 1)};
}

/// Where the node's id is kept, or else is to be put.
NodeId& Graph::bucket_of(const Node& node) {
  constexpr int max_listed = 6;
  if (node.op == Op::variable) {
    std::vector<NodeId>& ids = variables_[node.address().buffer];
    if (ids.size() <= node.address().index) ids.resize(node.address().index + 1);
    return ids[node.address().index];
  }
  if (arity(node.op) == 0) return bucket_in_index(node);
  NodeId newest = 0;
  for (int k = 0; k < arity(node.op); ++k) {
    if (nodes_[node.operands[k]].is_run_constant == node.is_run_constant) newest = std::max(newest, node.operands[k]);
  }
  NodeId* bucket = &links_[newest].first_user;
  for (int listed = 0; listed < max_listed; ++listed, bucket = &links_[*bucket - 1].next) {
    if (*bucket == 0 || same(nodes_[*bucket - 1], node)) return *bucket;
  }
  return bucket_in_index(node);
}

NodeId& Graph::bucket_in_index(const Node& node) {
  if (2 * indexed_count_ >= index_.size()) grow_index();
  const std::size_t mask = index_.size() - 1;
  std::size_t slot = hash(node) & mask;
  while (index_[slot] != 0 && !same(nodes_[index_[slot] - 1], node)) slot = (slot + 1) & mask;
  if (index_[slot] == 0) ++indexed_count_;
  return index_[slot];
}

void Graph::grow_index() {
  const std::size_t size = std::max<std::size_t>(256, 4 * index_.size());
  for (const NodeId entry : std::exchange(index_, std::vector<NodeId>(size))) {
    if (entry == 0) continue;
    std::size_t slot = hash(nodes_[entry - 1]) & (size - 1);
    while (index_[slot] != 0) slot = (slot + 1) & (size - 1);
    index_[slot] = entry;
  }
}

/// Its loops take all three operands, and let the node itself stand for those that it lacks, since a branch on the
/// arity is often mispredicted. Each root's nodes are found before the next root's, while they are in the cache.
Tape Graph::tape(std::span<const Expr> roots) {
  positions_.resize(nodes_.size());
  std::vector<NodeId> found(64);
  std::size_t count = 0;
  const auto visit = [&](NodeId id) {
    found[count] = id;
    count += std::exchange(positions_[id], 1) ^ 1U;
  };
  for (std::size_t next = 0; const Expr root : roots) {
    for (visit(root.id()); next < count; ++next) {
      if (found.size() < count + 4) found.resize(2 * found.size());
      for (const NodeId operand : operands_or(nodes_[found[next]], found[next])) visit(operand);
    }
  }
  found.resize(count);
  sort_distinct(found, nodes_.size());

  Tape tape;
  tape.nodes.reserve(count);
  tape.originals.reserve(count);
  for (const NodeId id : found) {
    const auto [a, b, c] = operands_or(nodes_[id], id);
    positions_[id] = 0;
    const std::array operands{positions_[a], positions_[b], positions_[c]};
    positions_[id] = static_cast<NodeId>(tape.nodes.size());
    tape.nodes.emplace_back(nodes_[id]).operands = operands;
    tape.originals.emplace_back(this, id);
  }
  for (const Expr root : roots) tape.roots.push_back(positions_[root.id()]);
  for (const NodeId id : found) positions_[id] = 0;
  return tape;
}

Expr rebuilt(Expr original, const Operands& operands) {
  bool changed = false;
  for (int k = 0; k < arity(original.op()); ++k) changed = changed || operands[k] != original.operand(k);
  if (!changed) return original;
  return original.graph().make(original.op(), operands[0], operands[1], operands[2], original.node().tag);
}

Exprs substitute(const Tape& tape, const std::array<std::span<const Expr>, buffer_count>& buffers) {
  return rewrite(tape, [&](std::size_t i, const Operands& operands) {
    const Address address = tape.nodes[i].address();
    const bool replaced = tape.nodes[i].op == Op::variable && !buffers[address.buffer].empty();
    return replaced ? buffers[address.buffer][address.index] : rebuilt(tape.originals[i], operands);
  });
}

std::vector<std::uint32_t> variables_read(std::span<const Node> nodes, std::uint32_t buffer) {
  std::vector<std::uint32_t> indices;
  for (const Node& node : nodes) {
    if (node.op == Op::variable && node.address().buffer == buffer) indices.push_back(node.address().index);
  }
  std::ranges::sort(indices);
  return indices;
}

}  // namespace simrun::expr
