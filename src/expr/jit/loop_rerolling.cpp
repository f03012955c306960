#include "expr/jit/loop_rerolling.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "expr/eval/loop_kernel.hpp"
#include "expr/passes/instruction_scheduling.hpp"

namespace simrun::expr {
namespace {

using Stores = std::span<const Program::Store>;

bool needs_no_code(const Node& node) { return node.is_run_constant || node.op == Op::variable; }

/// Roughly, in additions.
std::size_t cost_of(const Program& program) {
  std::size_t cost = 0;
  for (const Node& node : program.code) {
    if (!needs_no_code(node)) cost += is_call(node.op) ? 20 : 1 + 3 * std::size_t{is_slow(node.op)};
  }
  return cost;
}

/// The instructions that some stores need, as a loop's body. Nothing if they are too many, or read a table.
std::optional<Program> body_for(const Program& program, Stores stores) {
  constexpr std::size_t longest_body = 512;
  std::set<NodeId, std::greater<>> needed;
  for (const Program::Store& store : stores) needed.insert(store.slot);
  for (const NodeId slot : needed) {  // operands come later in this order, so the loop reaches them
    const Node& node = program.code[slot];
    if (needs_no_code(node)) continue;
    if (needed.size() > longest_body || node.op == Op::search || node.op == Op::lookup) return std::nullopt;
    needed.insert(node.operands.begin(), node.operands.begin() + arity(node.op));
  }
  const std::vector<NodeId> slots(needed.rbegin(), needed.rend());
  const auto position = [&](NodeId slot) {
    return static_cast<NodeId>(std::ranges::lower_bound(slots, slot) - slots.begin());
  };
  Program body({});
  std::uint32_t addresses = 0;
  for (const NodeId slot : slots) {
    Node& node = body.code.emplace_back(program.code[slot]);
    if (needs_no_code(node))
      node = {.op = Op::variable, .is_run_constant = false, .tag = addresses++ * std::uint32_t{buffer_count}};
    for (int k = 0; k < arity(node.op); ++k) node.operands[k] = position(node.operands[k]);
  }
  for (const Program::Store& store : stores) body.stores.push_back({addresses++, position(store.slot)});
  return body;
}

/// Finds where the passes of a loop have their leaves and targets.
class PassMatcher {
 public:
  PassMatcher(const Program& program, const Program& body)
      : program_(program), body_(body), slots_(body.code.size()), addresses_(body.stores.back().target + 1) {}

  /// False if the first few of `stores` are not a pass of the body.
  bool match(Stores stores) {
    if (stores.size() < body_.stores.size()) return false;
    std::ranges::fill(slots_, none);
    for (std::size_t k = 0; k < body_.stores.size(); ++k) {
      addresses_[body_.stores[k].target] = {output_buffer, stores[k].target};
      if (!bind(body_.stores[k].slot, stores[k].slot)) return false;
    }
    for (std::size_t i = slots_.size(); i-- > 0;) {
      if (!match_instruction(body_.code[i], slots_[i])) return false;
    }
    return true;
  }

  const std::vector<Address>& addresses() const { return addresses_; }

 private:
  static constexpr NodeId none = ~NodeId{0};

  bool bind(NodeId own, NodeId slot) {
    const NodeId before = std::exchange(slots_[own], slot);
    return before == none || before == slot;
  }

  bool match_instruction(const Node& own, NodeId slot) {
    const Node& node = program_.code[slot];
    if (needs_no_code(own)) {
      addresses_[own.address().index] =
          node.is_run_constant ? Address{RerolledProgram::frame_buffer, slot} : node.address();
      return needs_no_code(node);
    }
    bool fits = node.op == own.op && !needs_no_code(node);
    for (int k = 0; fits && k < arity(own.op); ++k) fits = bind(own.operands[k], node.operands[k]);
    return fits;
  }

  const Program& program_;
  const Program& body_;
  std::vector<NodeId> slots_;  ///< of the program, for each instruction of the body
  std::vector<Address> addresses_;
};

/// The loop that starts at the first of `stores`, with the shortest body that has enough passes.
std::optional<RerolledProgram::Loop> loop_at(const Program& program, Stores stores) {
  constexpr std::size_t longest_period = 16;
  constexpr std::size_t fewest_passes = 16;
  for (std::size_t period = 1; period <= std::min(longest_period, stores.size() / fewest_passes); ++period) {
    std::optional<Program> body = body_for(program, stores.first(period));
    if (!body) break;
    RerolledProgram::Loop loop{std::move(*body), {}, 1};
    PassMatcher matcher(program, loop.body);
    matcher.match(stores);
    for (const Address address : matcher.addresses()) loop.addresses.push_back({address});
    const auto is_in_step = [&](RerolledProgram::StridedAddress& expected, Address address) {
      const std::int64_t offset = std::int64_t{address.index} - expected.first.index;
      if (loop.count == 1) expected.stride = offset;
      return address.buffer == expected.first.buffer && offset == expected.stride * std::int64_t(loop.count);
    };
    while (matcher.match(stores.subspan(loop.count * period)) &&
           std::ranges::equal(loop.addresses, matcher.addresses(), is_in_step))
      ++loop.count;
    if (loop.count >= fewest_passes) return loop;
  }
  return std::nullopt;
}

/// The program with only these stores, and without the instructions that they do not need.
Program pruned(const Program& program, std::vector<Program::Store> stores) {
  std::vector<bool> is_needed(program.code.size());
  for (const Program::Store& store : stores) is_needed[store.slot] = true;
  for (std::size_t i = program.code.size(); i-- > program.run_constant_count;) {
    for (int k = 0; is_needed[i] && k < arity(program.code[i].op); ++k) is_needed[program.code[i].operands[k]] = true;
  }
  Program rest({});
  rest.run_constant_count = program.run_constant_count;
  rest.tables = program.tables;
  std::vector<NodeId> slots(program.code.size());
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (i >= program.run_constant_count && !is_needed[i]) continue;
    slots[i] = static_cast<NodeId>(rest.code.size());
    Node& node = rest.code.emplace_back(program.code[i]);
    for (int k = 0; k < arity(node.op); ++k) node.operands[k] = slots[node.operands[k]];
  }
  for (Program::Store& store : stores) store.slot = slots[store.slot];
  rest.stores = std::move(stores);
  return rest;
}

}  // namespace

std::optional<RerolledProgram> rerolled(const Program& program) {
  constexpr std::size_t longest_cached = 4096;
  constexpr std::size_t longest_skip = 256;
  const auto reads_output = [](const Node& node) {
    return node.op == Op::variable && node.address().buffer == output_buffer;
  };
  if (program.code.size() - program.run_constant_count <= longest_cached ||
      std::ranges::any_of(program.code, reads_output))
    return std::nullopt;

  RerolledProgram result;
  std::vector<Program::Store> others;
  std::size_t cost = 0;
  std::size_t misses = 0;  // in a row; skipping ever more keeps the search short where nothing repeats
  for (Stores stores = program.stores; !stores.empty();) {
    std::size_t taken = std::min({1 + misses / 2, longest_skip, stores.size()});
    if (std::optional<RerolledProgram::Loop> loop = loop_at(program, stores)) {
      taken = loop->count * loop->body.stores.size();
      cost += loop->count * cost_of(loop->body);
      result.loops.push_back(std::move(*loop));
      misses = 0;
    } else {
      others.insert(others.end(), stores.begin(), stores.begin() + static_cast<std::ptrdiff_t>(taken));
      misses += taken;
    }
    stores = stores.subspan(taken);
  }
  if (result.loops.empty()) return std::nullopt;
  result.rest = pruned(program, std::move(others));
  if (2 * (cost + cost_of(result.rest)) > 3 * cost_of(program)) return std::nullopt;
  return result;
}

}  // namespace simrun::expr
