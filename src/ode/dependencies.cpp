#include "ode/dependencies.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace simrun::ode {

Dependencies::Dependencies(const Rhs& rhs)
    : node_count_(rhs.tape().nodes.size()), first_user_(node_count_ + 1), reached_in_(node_count_) {
  const Tape& tape = rhs.tape();
  const auto for_each_edge = [&](const auto& visit) {
    for (std::size_t i = 0; i < node_count_; ++i) {
      for (int k = 0; k < arity(tape.nodes[i].op); ++k) visit(tape.nodes[i].operands[k], i);
    }
    for (std::size_t i = 0; i < tape.roots.size(); ++i) visit(tape.roots[i], node_count_ + i);
  };
  for_each_edge([&](NodeId from, std::size_t) { ++first_user_[from]; });
  std::partial_sum(first_user_.begin(), first_user_.end(), first_user_.begin());
  users_.resize(first_user_.back());
  for_each_edge([&](NodeId from, std::size_t to) { users_[--first_user_[from]] = static_cast<std::uint32_t>(to); });

  for (std::uint32_t i = 0; i < node_count_; ++i) {
    const auto note = [&](Input::Kind kind, std::size_t index) {
      std::vector<std::uint32_t>& positions = inputs_[static_cast<std::size_t>(kind)];
      positions.resize(std::max(positions.size(), index + 1));
      positions[index] = i + 1;
    };
    const Node& node = tape.nodes[i];
    if (node.op == Op::parameter) note(Input::Kind::parameter, node.tag);
    if (node.op != Op::variable) continue;
    if (node.address().buffer == state_buffer) note(Input::Kind::state, node.address().index);
    if (node.address().buffer == mode_buffer) note(Input::Kind::branch, node.address().index);
  }
}

void Dependencies::add_readers(Input input, std::vector<std::uint32_t>& equations) {
  const std::vector<std::uint32_t>& positions = inputs_[static_cast<std::size_t>(input.kind)];
  if (input.index >= positions.size() || positions[input.index] == 0) return;
  stack_.assign(1, positions[input.index] - 1);
  while (!stack_.empty()) {
    const std::uint32_t vertex = stack_.back();
    stack_.pop_back();
    if (vertex >= node_count_) {
      equations.push_back(static_cast<std::uint32_t>(vertex - node_count_));
    } else if (std::exchange(reached_in_[vertex], walk_) != walk_) {
      stack_.insert(stack_.end(), users_.begin() + first_user_[vertex], users_.begin() + first_user_[vertex + 1]);
    }
  }
}

}  // namespace simrun::ode
