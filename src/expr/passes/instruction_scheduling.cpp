#include "expr/passes/instruction_scheduling.hpp"

#include <algorithm>
#include <optional>

namespace simrun::expr {
namespace {

class Scheduler {
 public:
  explicit Scheduler(const Tape& tape) : nodes_(tape.nodes), placed_(nodes_.size()) { order_.reserve(nodes_.size()); }

  std::vector<NodeId> order() {
    for (NodeId i = 0; i < nodes_.size(); ++i) {
      if (placed_[i] != 0) continue;
      const auto partner = is_slow(nodes_[i].op) && !nodes_[i].is_run_constant ? partner_of(i) : std::nullopt;
      if (partner) emit_operands(*partner);
      place(i);
      if (partner) emit(*partner);
    }
    return std::move(order_);
  }

 private:
  static constexpr NodeId reach = 32;

  std::optional<NodeId> partner_of(NodeId first) const {
    std::array<bool, reach> waits{true};  // for `first`, or for another slow operation
    for (NodeId i = first + 1; i < std::min<std::size_t>(first + reach, nodes_.size()); ++i) {
      const Node& node = nodes_[i];
      if (placed_[i] != 0 || node.is_run_constant) continue;
      bool& blocked = waits[i - first];
      for (int k = 0; k < arity(node.op); ++k)
        blocked = blocked || (node.operands[k] >= first && waits[node.operands[k] - first]);
      if (node.op == nodes_[first].op && !blocked) return i;
      blocked = blocked || is_slow(node.op);
    }
    return std::nullopt;
  }

  void emit_operands(NodeId i) {
    for (int k = 0; k < arity(nodes_[i].op); ++k) emit(nodes_[i].operands[k]);
  }

  void emit(NodeId i) {
    if (placed_[i] != 0) return;
    emit_operands(i);
    place(i);
  }

  void place(NodeId i) {
    placed_[i] = 1;
    order_.push_back(i);
  }

  const std::vector<Node>& nodes_;
  std::vector<std::uint8_t> placed_;
  std::vector<NodeId> order_;
};

}  // namespace

std::vector<NodeId> scheduled_order(const Tape& tape) { return Scheduler(tape).order(); }

}  // namespace simrun::expr
