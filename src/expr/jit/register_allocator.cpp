#include "expr/jit/register_allocator.hpp"

#include <algorithm>

namespace simrun::expr {

namespace x86 = asmjit::x86;

RegisterAllocator::RegisterAllocator(x86::Assembler& assembler, const Program& program, const std::vector<NodeId>& kept,
                                     std::uint32_t width)
    : assembler_(assembler),
      program_(program),
      width_(width),
      use_cursor_(program.code.size()),
      register_of_(program.code.size(), none),
      home_(program.code.size(), {none, 0}),
      frame_size_(program.run_constant_count) {
  value_in_.fill(none);
  const auto size = static_cast<NodeId>(program.code.size());
  const auto for_each_use_backwards = [&](const auto& visit) {
    for (const NodeId value : kept) visit(value, size);
    for (NodeId i = size; i-- > program.run_constant_count;) {
      for (int k = 0; k < arity(program.code[i].op); ++k) visit(program.code[i].operands[k], i);
    }
  };
  for_each_use_backwards([&](NodeId value, NodeId /*user*/) { ++use_cursor_[value]; });
  std::uint32_t total = 0;
  for (std::uint32_t& cursor : use_cursor_) {
    cursor += total;
    total = cursor + 1;
  }
  uses_.assign(total, none);
  for_each_use_backwards([&](NodeId value, NodeId user) { uses_[--use_cursor_[value]] = user; });

  for (NodeId i = 0; i < size; ++i) {
    if (i < program.run_constant_count) home_[i] = {frame_buffer, i};
    if (program.code[i].op == Op::variable) home_[i] = program.code[i].address();
  }
}

x86::Gp RegisterAllocator::buffer_register(std::uint32_t buffer) {
  const std::array<x86::Gp, buffer_count + 1> registers{x86::rbx, x86::rbp, x86::r12, x86::r13, frame_register()};
  return registers[buffer];
}

x86::Mem RegisterAllocator::memory_operand(Address address) const {
  if (address_of_ && address.buffer != frame_buffer) return address_of_(address);
  const std::uint32_t size = width_ * std::uint32_t{sizeof(double)};
  return x86::ptr(buffer_register(address.buffer), static_cast<std::int32_t>(address.index * size), size);
}

x86::Mem RegisterAllocator::home(NodeId value) const {
  x86::Mem memory = memory_operand(home_[value]);
  if (literal_pool_.isValid() && value < program_.constant_count)
    return x86::ptr(literal_pool_, memory.offsetLo32(), memory.size());
  if (holds_pairs() && is_pair_[value]) memory.setSize(2 * sizeof(double));
  return memory;
}

void RegisterAllocator::hold_pairs(std::vector<bool> is_pair) {
  is_pair_ = std::move(is_pair);
  frame_size_ += frame_size_ % 2;
}

x86::Vec RegisterAllocator::vector(std::uint32_t reg) const {
  if (width_ == 1) return x86::xmm(reg);
  return width_ == lane_count ? x86::Vec(x86::ymm(reg)) : x86::Vec(x86::zmm(reg));
}

void RegisterAllocator::move(const asmjit::Operand& to, const asmjit::Operand& from) {
  const auto is_whole = [&](const asmjit::Operand& place) {
    return width_ > 1 || place.isReg() || (holds_pairs() && place.as<x86::Mem>().size() > sizeof(double));
  };
  const asmjit::InstId for_one = holds_pairs() && to.isReg() ? x86::Inst::kIdVmovddup : x86::Inst::kIdVmovsd;
  if (to != from)
    assembler_.emit(is_whole(to) && is_whole(from) ? asmjit::InstId{x86::Inst::kIdVmovupd} : for_one, to, from);
}

void RegisterAllocator::hold(NodeId value) {
  move(reserve(), home(value));
  register_of_[value] = usable_;
}

std::uint32_t RegisterAllocator::next_use(NodeId value) const { return uses_[use_cursor_[value]]; }

std::size_t RegisterAllocator::free_count() const {
  return static_cast<std::size_t>(std::count(value_in_.begin(), value_in_.begin() + usable_, none));
}

bool RegisterAllocator::dies(NodeId value) const { return next_use(value) == none; }

void RegisterAllocator::rewind() {
  for (std::uint32_t& cursor : use_cursor_) {
    while (cursor > 0 && uses_[cursor - 1] != none) --cursor;
  }
}

void RegisterAllocator::begin(NodeId instruction) {
  current_ = instruction;
  const Node& node = program_.code[instruction];
  for (int k = 0; k < arity(node.op); ++k) {
    const NodeId value = node.operands[k];
    ++use_cursor_[value];
    if (in_register(value)) pinned_ |= 1U << register_of_[value];
  }
}

void RegisterAllocator::end() {
  const Node& node = program_.code[current_];
  for (int k = 0; k < arity(node.op); ++k) {
    if (dies(node.operands[k])) release(node.operands[k]);
  }
  if (dies(current_)) release(current_);
  pinned_ = 0;
}

void RegisterAllocator::release(NodeId value) {
  if (in_register(value)) value_in_[register_of_[value]] = none;
  register_of_[value] = none;
  if (home_[value].buffer == frame_buffer && value >= program_.run_constant_count) {
    free_slots_.push_back(home_[value].index);
    home_[value].buffer = none;
  }
}

void RegisterAllocator::save(NodeId value) {
  if (home_[value].buffer != none) return;
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<std::uint32_t>(frame_size_));
    frame_size_ += holds_pairs() ? 2 : 1;
  }
  home_[value] = {frame_buffer, free_slots_.back()};
  free_slots_.pop_back();
  move(home(value), vector(register_of_[value]));
}

std::uint32_t RegisterAllocator::cheapest_register() const {
  std::uint32_t victim = none;
  for (std::uint32_t reg = 0; reg < usable_; ++reg) {
    if (value_in_[reg] == none) return reg;
    if ((pinned_ >> reg & 1U) != 0) continue;
    if (victim == none || next_use(value_in_[reg]) > next_use(value_in_[victim])) victim = reg;
  }
  return victim;
}

std::uint32_t RegisterAllocator::take_register() {
  const std::uint32_t victim = cheapest_register();
  if (value_in_[victim] == none) return victim;
  save(value_in_[victim]);
  register_of_[value_in_[victim]] = none;
  return victim;
}

void RegisterAllocator::bind(NodeId value, std::uint32_t reg) {
  register_of_[value] = reg;
  value_in_[reg] = value;
}

void RegisterAllocator::stored(NodeId value, std::uint32_t index) {
  if (home_[value].buffer == none) home_[value] = {output_buffer, index};
}

void RegisterAllocator::move_to_frame(NodeId value) {
  load(value);
  home_[value].buffer = none;
  save(value);
  pinned_ = 0;
}

x86::Vec RegisterAllocator::load(NodeId value) {
  if (!in_register(value)) {
    const std::uint32_t reg = take_register();
    move(vector(reg), home(value));
    bind(value, reg);
  }
  pinned_ |= 1U << register_of_[value];
  return vector(register_of_[value]);
}

void RegisterAllocator::load_operands_read_again_soon() {
  constexpr std::uint32_t soon = 4;  // instructions
  const Node& node = program_.code[current_];
  for (int k = 0; k < arity(node.op); ++k) {
    const NodeId value = node.operands[k];
    if (in_register(value) || next_use(value) > current_ + soon) continue;
    const NodeId evicted = value_in_[cheapest_register()];
    if (evicted == none || (home_[evicted].buffer != none && next_use(evicted) > next_use(value))) load(value);
  }
}

asmjit::Operand RegisterAllocator::source(NodeId value) const {
  if (in_register(value)) return vector(register_of_[value]);
  return home(value);
}

x86::Vec RegisterAllocator::result_replacing(NodeId operand) {
  const std::uint32_t reg = register_of_[operand];
  register_of_[operand] = none;
  bind(current_, reg);
  return vector(reg);
}

x86::Vec RegisterAllocator::separate_result() {
  const std::uint32_t reg = take_register();
  bind(current_, reg);
  return vector(reg);
}

x86::Vec RegisterAllocator::result() {
  const Node& node = program_.code[current_];
  for (int k = 0; k < arity(node.op); ++k) {
    if (in_register(node.operands[k]) && dies(node.operands[k])) return result_replacing(node.operands[k]);
  }
  return separate_result();
}

void RegisterAllocator::save_for_call() {
  for (const NodeId value : value_in_) {
    if (value != none && !dies(value)) save(value);
  }
}

void RegisterAllocator::forget() {
  for (NodeId& value : value_in_) {
    if (value != none) register_of_[value] = none;
    value = none;
  }
}

}  // namespace simrun::expr
