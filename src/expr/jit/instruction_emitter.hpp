#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "expr/jit/register_allocator.hpp"

namespace simrun::expr {

/// Executable memory with what `emit` wrote, or null where the CPU or the system's policy rules that out.
std::shared_ptr<void> assemble(const std::function<void(asmjit::CodeHolder&)>& emit);

/// Writes the x86-64 code of a program's instructions, for one value or for a register of lanes. A subclass puts its
/// loop and its stores around them.
class InstructionEmitter {
 protected:
  /// `kept` values stay available after the last instruction. `width` is 1, or the lanes of AVX2 or AVX-512. Code for
  /// AVX-512 must make no calls.
  InstructionEmitter(asmjit::CodeHolder& code, const Program& program, const std::vector<NodeId>& kept,
                     std::size_t width);

  /// Lets the instructions be written once more, from the first.
  void rewind();
  void emit_instruction(NodeId i);
  /// Between instructions: puts every value that is still needed in memory, and forgets what the registers hold.
  void spill_registers();
  /// Where the registers hold pairs: says whether the next instructions work on both halves.
  void set_wide(bool is_wide);
  asmjit::InstId pick(asmjit::InstId for_one, asmjit::InstId for_lanes) const;
  void copy(const asmjit::Operand& to, const asmjit::Operand& from);
  void emit_constants();

  asmjit::x86::Assembler a_;
  const Program& program_;
  bool is_wide_;
  bool ignores_nan_ = false;  ///< in the first operand of min and max
  RegisterAllocator registers_;
  asmjit::x86::Vec spare_ = registers_.vector(RegisterAllocator::count);

 private:
  bool starts_pair(NodeId i) const;
  void pair_up(const Node& first, const Node& second);
  void copy_high_half();
  void unary(const Node& node);
  void binary(asmjit::InstId instruction, NodeId left, NodeId right);
  void commutative(asmjit::InstId instruction, const Node& node);
  void fused(asmjit::InstId onto_addend, asmjit::InstId onto_factor, const Node& node);
  void set_mask(const asmjit::x86::Vec& x, const asmjit::Operand& y, int predicate);
  void blend(const asmjit::x86::Vec& unmarked, const asmjit::x86::Vec& marked);
  void compare(int predicate, const Node& node);
  void extreme(asmjit::InstId instruction, const Node& node);
  void choose(const Node& node);
  void lookup(const Node& node);
  void call(NodeId i);
  void forget_registers();

  std::pair<NodeId, std::size_t> index_in_rax_;  ///< and the size of table that it was clamped for
  std::optional<NodeId> nan_in_mask_;            ///< the value whose NaN lanes the mask register marks
  std::intptr_t table_in_rcx_ = 0;
  bool second_of_pair_ = false;
  bool uses_avx512_ = spare_.isZmm();  ///< its mask is k1
  asmjit::x86::Vec mask_ = registers_.vector(RegisterAllocator::count + 1);
  asmjit::Label sign_bit_ = a_.newLabel();
  asmjit::Label magnitude_bits_ = a_.newLabel();
  asmjit::Label one_ = a_.newLabel();
  asmjit::Label zero_ = a_.newLabel();
};

}  // namespace simrun::expr
