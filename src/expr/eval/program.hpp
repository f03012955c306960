#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "expr/graph/graph.hpp"

namespace simrun::expr {

/// The one buffer that compiled code writes. It may read it too.
constexpr std::uint32_t output_buffer = 3;

struct Assignment {
  std::uint32_t target = 0;  ///< an index into the output buffer
  Expr value;
};

/// `values` to the start of the output buffer.
std::vector<Assignment> in_order(std::span<const Expr> values);

using Buffers = std::array<const double*, buffer_count>;

/// Assignments as straight-line code, free of the graph. All of them read the buffers as they were before any is made.
/// Instruction i leaves its result in slot i of a frame. The run-constant ones come first, and run once for each run.
struct Program {
  struct Store {
    std::uint32_t target = 0;
    NodeId slot = 0;
  };

  explicit Program(std::span<const Assignment> assignments);

  /// Fills the run-constant slots.
  void prepare(std::span<const double> parameters, double* frame) const;
  /// The same for a frame that was filled under other parameters. False if none that the program reads has changed.
  bool update(std::span<const double> parameters, double* frame) const;
  /// The reference for what generated code must compute, and what runs where there is none.
  void interpret(const Buffers& buffers, double* output, double* frame) const;
  /// Fills the other slots, with the variables that `read` gives, and stores nothing.
  template <class Read>
  void interpret_with(double* frame, const Read& read) const {
    for (std::size_t i = run_constant_count; i < code.size(); ++i)
      frame[i] = code[i].op == Op::variable ? read(code[i].address()) : execute(code[i], frame);
  }

  std::vector<Node> code;
  /// Where the constants end, and the parameters, and then all the run-constant slots.
  std::size_t constant_count = 0;
  std::size_t leaf_count = 0;
  std::size_t run_constant_count = 0;
  std::vector<Store> stores;
  std::vector<std::shared_ptr<const LookupTable>> tables;  ///< by an instruction's tag

 private:
  double execute(const Node& node, const double* frame) const {
    const double a = frame[node.operands[0]];
    if (node.op == Op::search) return search_table(tables[node.tag].get(), a);
    if (node.op == Op::lookup) return look_up(tables[node.tag].get(), a);
    return apply(node.op, a, frame[node.operands[1]], frame[node.operands[2]]);
  }
};

}  // namespace simrun::expr
