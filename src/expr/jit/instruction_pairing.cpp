#include "expr/jit/instruction_pairing.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "expr/passes/instruction_scheduling.hpp"

namespace simrun::expr {
namespace {

bool has_commuting_operands(Op op) {
  return op == Op::add || op == Op::multiply || (op >= Op::multiply_add && op <= Op::subtract_product);
}

/// The others are calls, or read tables.
bool has_packed_instruction(Op op) {
  return op == Op::negate || op == Op::sqrt || op == Op::abs || op == Op::floor ||
         (op >= Op::add && op <= Op::nan_fallback) || op >= Op::multiply_add;
}

bool is_in_memory(const Node& node) { return node.is_run_constant || node.op == Op::variable; }

std::size_t count_operations(const Program& program) {
  return program.code.size() - static_cast<std::size_t>(std::ranges::count_if(program.code, is_in_memory));
}

class Pairing {
 public:
  explicit Pairing(const Program& program)
      : code_(program.code), stores_(program.stores), values_(code_.size()), first_user_(code_.size() + 1) {
    result_.program.tables = program.tables;
    result_.program.run_constant_count = program.run_constant_count;
    result_.program.code.reserve(code_.size());
    for (NodeId i = 0; i < code_.size(); ++i) {
      if (is_in_memory(code_[i])) values_[i].slot = append(code_[i], Form::single);
      if (code_[i].op == Op::variable) variables_.push_back(i);
    }
    std::ranges::sort(variables_, {}, [&](NodeId i) { return place_of(i); });
    std::ranges::sort(stores_, {}, &Program::Store::target);
  }

  bool reads_a_target() const {
    return std::ranges::any_of(variables_, [&](NodeId i) {
      const Address address = code_[i].address();
      return address.buffer == output_buffer &&
             std::ranges::binary_search(stores_, address.index, {}, &Program::Store::target);
    });
  }

  PairedProgram run() {
    find_neighbours_in_memory();
    list_users();
    for (NodeId i = 0; i < code_.size(); ++i) {
      if (is_made(i)) continue;
      const std::optional<Match> match = partner_of(i);
      match ? make_pair(i, *match) : make_single(i);
    }
    add_stores();
    return std::move(result_);
  }

 private:
  using Form = PairedProgram::Form;
  using Halves = PairedProgram::Store::Halves;
  enum Side : std::uint8_t { above, below };
  static constexpr NodeId none = ~NodeId{0};

  /// A value of the scalar program.
  struct Value {
    NodeId slot = none;  ///< of the paired program, once it is made
    bool is_high = false;
    NodeId repeated = none;  ///< a slot that has it in both halves
    std::array<NodeId, 2> neighbours{none, none};
    std::uint32_t next_user = 0;  ///< those before it in `users_` are made
  };

  struct Match {
    NodeId partner;
    std::array<NodeId, 3> operands;  ///< the partner's, in the order that matches
    Side side;
  };

  bool is_made(NodeId i) const { return values_[i].slot != none; }
  std::uint64_t place_of(NodeId variable) const {
    return std::uint64_t{code_[variable].address().buffer} << 32U | code_[variable].address().index;
  }

  void set_neighbours(NodeId low, NodeId high) {
    values_[low].neighbours[above] = high;
    values_[high].neighbours[below] = low;
  }

  void find_neighbours_in_memory() {
    for (std::size_t k = 1; k < variables_.size(); ++k) {
      if (place_of(variables_[k - 1]) + 1 == place_of(variables_[k])) set_neighbours(variables_[k - 1], variables_[k]);
    }
    for (std::size_t k = 1; k < stores_.size(); ++k) {
      const auto [low, high] = std::pair(stores_[k - 1], stores_[k]);
      if (low.target + 1 == high.target && low.slot != high.slot && !is_made(low.slot) && !is_made(high.slot))
        set_neighbours(low.slot, high.slot);
    }
  }

  void list_users() {
    const auto for_each_use_backwards = [&](const auto& visit) {
      for (auto i = static_cast<NodeId>(code_.size()); i-- > result_.program.run_constant_count;) {
        for (int k = 0; k < arity(code_[i].op); ++k) visit(code_[i].operands[k], i);
      }
    };
    for_each_use_backwards([&](NodeId value, NodeId /*user*/) { ++first_user_[value]; });
    std::partial_sum(first_user_.begin(), first_user_.end(), first_user_.begin());
    users_.resize(first_user_.back());
    for_each_use_backwards([&](NodeId value, NodeId user) { users_[--first_user_[value]] = user; });
    for (NodeId i = 0; i < code_.size(); ++i) values_[i].next_user = first_user_[i];
  }

  std::optional<Match> match(NodeId i, NodeId other, Side side) const {
    const Node& node = code_[i];
    if (other == i || is_made(other) || code_[other].op != node.op) return std::nullopt;
    std::array<NodeId, 3> theirs = code_[other].operands;
    const auto fits = [&] {
      for (int k = 0; k < arity(node.op); ++k) {
        const NodeId own = node.operands[k];
        if (theirs[k] != own && (theirs[k] != values_[own].neighbours[side] || !is_made(theirs[k]))) return false;
      }
      return true;
    };
    if (!fits() && has_commuting_operands(node.op)) std::swap(theirs[0], theirs[1]);
    return fits() ? std::optional(Match{other, theirs, side}) : std::nullopt;
  }

  /// It looks only at the next few users, so that the pass takes linear time.
  std::optional<Match> partner_among_users(NodeId i, NodeId neighbour, Side side) {
    constexpr std::uint32_t reach = 8;
    const std::uint32_t end = first_user_[neighbour + 1];
    std::uint32_t& next = values_[neighbour].next_user;
    while (next < end && is_made(users_[next])) ++next;
    for (std::uint32_t k = next; k < std::min(end, next + reach); ++k) {
      if (const std::optional<Match> found = match(i, users_[k], side)) return found;
    }
    return std::nullopt;
  }

  std::optional<Match> partner_of(NodeId i) {
    const Node& node = code_[i];
    if (!has_packed_instruction(node.op)) return std::nullopt;
    for (const Side side : {above, below}) {
      for (int k = arity(node.op); k-- > 0;) {
        const NodeId neighbour = values_[node.operands[k]].neighbours[side];
        if (neighbour == none || !is_made(neighbour)) continue;
        if (const std::optional<Match> found = partner_among_users(i, neighbour, side)) return found;
      }
    }
    // Two slow operations repay the shuffles that bring any operands together.
    if (!is_slow(node.op) || i + 1 == code_.size() || is_made(i + 1) || code_[i + 1].op != node.op) return std::nullopt;
    const std::array<NodeId, 3>& theirs = code_[i + 1].operands;
    if (!is_made(theirs[0]) || (node.op == Op::divide && !is_made(theirs[1]))) return std::nullopt;
    return Match{i + 1, theirs, above};
  }

  NodeId append(const Node& node, Form form) {
    result_.program.code.push_back(node);
    result_.forms.push_back(form);
    return static_cast<NodeId>(result_.forms.size() - 1);
  }

  NodeId in_both_halves(NodeId i) {
    Value& value = values_[i];
    if (is_in_memory(code_[i])) return value.slot;
    if (value.repeated == none) {
      value.repeated = append({.op = Op::stop_gradient, .is_run_constant = false, .operands = {value.slot}},
                              value.is_high ? Form::repeat_high : Form::repeat_low);
    }
    return value.repeated;
  }

  NodeId in_low_half(NodeId i) {
    return values_[i].is_high || values_[i].repeated != none ? in_both_halves(i) : values_[i].slot;
  }

  bool are_one_pair(NodeId low, NodeId high) const {
    return values_[low].slot == values_[high].slot && !values_[low].is_high && values_[high].is_high;
  }

  NodeId side_by_side(NodeId low, NodeId high) {
    if (low == high) return in_both_halves(low);
    if (are_one_pair(low, high)) return values_[low].slot;
    const auto [entry, is_new] = joined_.try_emplace({low, high});
    if (!is_new) return entry->second;
    if (code_[low].op == Op::variable && code_[high].op == Op::variable && place_of(low) + 1 == place_of(high))
      return entry->second = append(code_[low], Form::pair);
    const Node join{.op = Op::add, .is_run_constant = false, .operands = {in_low_half(low), in_low_half(high)}};
    return entry->second = append(join, Form::join);
  }

  void make_single(NodeId i) {
    Node node = code_[i];
    for (int k = 0; k < arity(node.op); ++k) node.operands[k] = in_low_half(node.operands[k]);
    values_[i].slot = append(node, Form::single);
  }

  void make_pair(NodeId i, const Match& match) {
    Node node = code_[i];
    const auto in_order = [&](NodeId own, NodeId theirs) {
      return match.side == above ? std::pair(own, theirs) : std::pair(theirs, own);
    };
    for (int k = 0; k < arity(node.op); ++k) {
      const auto [low, high] = in_order(node.operands[k], match.operands[k]);
      node.operands[k] = side_by_side(low, high);
    }
    const auto [low, high] = in_order(i, match.partner);
    values_[low].slot = values_[high].slot = append(node, Form::pair);
    values_[high].is_high = true;
    values_[low].neighbours = values_[high].neighbours = {none, none};
    set_neighbours(low, high);
  }

  void add_stores() {
    for (std::size_t k = 0; k < stores_.size(); ++k) {
      const auto [target, i] = stores_[k];
      const bool is_whole =
          k + 1 < stores_.size() && stores_[k + 1].target == target + 1 && are_one_pair(i, stores_[k + 1].slot);
      const Halves half = values_[i].is_high ? Halves::high : Halves::low;
      result_.stores.push_back({target, values_[i].slot, is_whole ? Halves::both : half});
      if (is_whole) ++k;
    }
    std::ranges::sort(result_.stores, {}, &PairedProgram::Store::slot);
  }

  const std::vector<Node>& code_;
  std::vector<Program::Store> stores_;  ///< by target
  std::vector<NodeId> variables_;       ///< by address
  std::vector<Value> values_;
  std::vector<std::uint32_t> first_user_;
  std::vector<NodeId> users_;
  std::map<std::pair<NodeId, NodeId>, NodeId> joined_;
  PairedProgram result_;
};

}  // namespace

std::optional<PairedProgram> paired(const Program& program) {
  Pairing pairing(program);
  if (pairing.reads_a_target()) return std::nullopt;
  PairedProgram result = pairing.run();
  // Shuffles also lengthen the chains of operations that wait for each other.
  if (5 * count_operations(result.program) > 4 * count_operations(program)) return std::nullopt;
  return result;
}

}  // namespace simrun::expr
