#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "expr/graph/op.hpp"

namespace simrun::expr {

using NodeId = std::uint32_t;

/// Compiled code reads and writes four argument buffers. What each holds is the caller's convention.
constexpr std::size_t buffer_count = 4;

struct Address {
  std::uint32_t buffer = 0;
  std::uint32_t index = 0;
};

struct Node {
  Op op = Op::constant;
  bool is_run_constant = true;  ///< run-constant: depends on constants and parameters alone
  std::array<NodeId, 3> operands{};
  std::uint32_t tag = 0;  ///< which parameter, variable or table
  double value = 0;       ///< of a run-constant node, with the parameters as they were declared

  Address address() const { return {tag % std::uint32_t{buffer_count}, tag / std::uint32_t{buffer_count}}; }
};

class Graph;

/// A handle to a node. Arithmetic on handles (see math.hpp) adds nodes to their graph.
class Expr {
 public:
  Expr() = default;
  Expr(Graph* graph, NodeId id) : graph_(graph), id_(id) {}

  explicit operator bool() const { return graph_ != nullptr; }
  bool operator==(const Expr&) const = default;

  Graph& graph() const { return *graph_; }
  NodeId id() const { return id_; }
  const Node& node() const;
  Op op() const { return node().op; }
  Expr operand(std::size_t i) const { return {graph_, node().operands[i]}; }
  bool is_run_constant() const { return node().is_run_constant; }
  /// The value of a run-constant expression, for a decision that is made while a model is read. The model is then
  /// good only for parameters that give the same value, so a study must read it again for others; `holds` spares that.
  /// Throws if the expression varies during a run, or if the model is already built.
  double specialize() const;
  /// The same number for a message, on which nothing rests.
  double declared_value() const { return node().value; }
  bool is(double constant) const { return op() == Op::constant && declared_value() == constant; }

 private:
  Graph* graph_ = nullptr;
  NodeId id_ = 0;
};

using Exprs = std::vector<Expr>;

/// The part of a graph that some expressions need, copied out with operands before their users.
struct Tape {
  std::vector<Node> nodes;  ///< operands are positions in this list
  Exprs originals;
  std::vector<NodeId> roots;  ///< positions too
};

/// Expressions, with equal subexpressions stored once. Nodes are never changed or removed.
/// Once a model is shared between threads, hold `lock()` for any use of its graph.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Expr constant(double value);
  Expr parameter(double value);
  Expr variable(std::uint32_t buffer, std::size_t index);
  std::uint32_t add_table(LookupTable entries);
  /// The same, but equal tables are stored once, so that searches of them for one argument are one switch.
  std::uint32_t shared_table(LookupTable entries);
  /// A NaN that stands for a broken rule, such as "an index must be from 0 to 3": see domain_check.hpp.
  Expr failure(std::string rule);
  /// Null for any other node.
  const std::string* rule_of(Expr failure) const;
  bool has_failures() const { return !rules_.empty(); }

  /// Folds constants, and drops trivial work such as x + 0 and x*1.
  Expr make(Op op, Expr a, Expr b = {}, Expr c = {}, std::uint32_t table = 0);

  Tape tape(std::span<const Expr> roots);

  /// Notes that what is being built rests on the value of a run-constant node.
  void assume(NodeId id);
  /// All that was assumed. Nothing more can be assumed after this, so that runs can share the graph.
  Exprs take_assumptions();

  const Node& node(NodeId id) const { return nodes_[id]; }
  const std::vector<double>& parameters() const { return parameters_; }
  const std::shared_ptr<const LookupTable>& table(std::uint32_t index) const { return tables_[index]; }
  std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }

 private:
  /// A node is listed under its newest operand, which is likely to be in the cache. The index takes the overflow.
  struct Links {
    NodeId first_user = 0;  ///< these hold id + 1
    NodeId next = 0;
  };

  Expr intern(const Node& node);
  NodeId& bucket_of(const Node& node);
  NodeId& bucket_in_index(const Node& node);
  void grow_index();

  std::vector<Node> nodes_;
  std::vector<Links> links_;
  std::array<std::vector<NodeId>, buffer_count> variables_;  ///< id + 1
  std::size_t indexed_count_ = 0;
  std::vector<NodeId> index_;      ///< open addressing; holds id + 1
  std::vector<NodeId> positions_;  ///< all zero between calls of `tape`
  std::vector<double> parameters_;
  std::vector<NodeId> assumed_;
  bool is_built_ = false;
  std::vector<std::shared_ptr<const LookupTable>> tables_;
  std::unordered_multimap<std::size_t, std::uint32_t> tables_by_hash_;
  std::unordered_map<std::string, NodeId> failures_;
  std::unordered_map<NodeId, const std::string*> rules_;  ///< the inverse of `failures_`
  std::recursive_mutex mutex_;
};

inline const Node& Expr::node() const { return graph_->node(id_); }

/// Whether a run-constant condition is true. The model stays good for any parameters that give the same answer.
inline bool holds(Expr condition) { return condition.specialize() != 0; }

using Operands = std::array<Expr, 3>;

/// `original` with other operands.
Expr rebuilt(Expr original, const Operands& operands);

/// Maps every node of a tape in order, by `rule(position, mapped operands)`, and returns the mapped roots.
template <class Rule>
Exprs rewrite(const Tape& tape, const Rule& rule) {
  Exprs mapped(tape.nodes.size());
  for (std::size_t i = 0; i < mapped.size(); ++i) {
    Operands operands;
    for (int k = 0; k < arity(tape.nodes[i].op); ++k) operands[k] = mapped[tape.nodes[i].operands[k]];
    mapped[i] = rule(i, operands);
  }
  Exprs roots;
  roots.reserve(tape.roots.size());
  for (const NodeId root : tape.roots) roots.push_back(mapped[root]);
  return roots;
}

/// A tape's roots with the variables of each buffer replaced. An empty span leaves that buffer as it is.
Exprs substitute(const Tape& tape, const std::array<std::span<const Expr>, buffer_count>& buffers);

/// The indices of the variables of one buffer that are among some nodes, in order.
std::vector<std::uint32_t> variables_read(std::span<const Node> nodes, std::uint32_t buffer);
inline std::vector<std::uint32_t> variables_read(const Tape& tape, std::uint32_t buffer) {
  return variables_read(tape.nodes, buffer);
}

/// For each position of a tape, whether it depends on a leaf that `is_source` picks.
template <class Pick>
std::vector<bool> dependents(const Tape& tape, const Pick& is_source) {
  std::vector<bool> depends(tape.nodes.size());
  for (std::size_t i = 0; i < depends.size(); ++i) {
    const Node& node = tape.nodes[i];
    depends[i] = arity(node.op) == 0 && is_source(node);
    for (int k = 0; k < arity(node.op); ++k) depends[i] = depends[i] || depends[node.operands[k]];
  }
  return depends;
}

inline Tape tape_of(Expr root) { return root.graph().tape({&root, 1}); }

}  // namespace simrun::expr
