#pragma once

#include <asmjit/x86.h>

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "expr/eval/program.hpp"

namespace simrun::expr {

/// Decides, in one pass over straight-line code, which values are in the vector registers. When they run out, the
/// value that is needed last goes to memory. asmjit's own allocator takes time quadratic in the length of the code.
class RegisterAllocator {
 public:
  /// The last two registers are left to the emitter, for use within one instruction.
  static constexpr std::uint32_t count = 14;

  /// `kept` values stay available after the last instruction. Each value is `width` doubles: one, or a lane each.
  RegisterAllocator(asmjit::x86::Assembler& assembler, const Program& program, const std::vector<NodeId>& kept,
                    std::uint32_t width);

  static asmjit::x86::Gp buffer_register(std::uint32_t buffer);
  static asmjit::x86::Gp frame_register() { return asmjit::x86::r14; }
  asmjit::x86::Mem output(std::uint32_t index) const { return memory_operand({output_buffer, index}); }
  asmjit::x86::Vec vector(std::uint32_t reg) const;
  /// Between two registers, or a register and memory.
  void move(const asmjit::Operand& to, const asmjit::Operand& from);

  /// Makes `address_of` say where variables and outputs are. It may emit code, and a caller holds two answers at most.
  void use_addresses(std::function<asmjit::x86::Mem(Address)> address_of) { address_of_ = std::move(address_of); }
  bool has_own_addresses() const { return bool(address_of_); }
  /// Before the first instruction: reads the constants from an array in the code, and not from the frame.
  void use_literal_pool(const asmjit::Label& pool) { literal_pool_ = pool; }
  /// Before the first instruction of scalar code: lets some values be two doubles. The others are then loaded into both
  /// halves of a register.
  void hold_pairs(std::vector<bool> is_pair);
  bool holds_pairs() const { return !is_pair_.empty(); }
  /// Takes a register out of use, before the first instruction.
  asmjit::x86::Vec reserve() { return vector(--usable_); }
  /// Loads a run-constant value that is `kept` into a reserved register, for good. The code must make no calls.
  void hold(NodeId value);

  /// Goes back to before the first instruction. Only held values may be in registers.
  void rewind();
  /// Starts an instruction. Its operands stay where they are until `end`.
  void begin(NodeId instruction);
  /// Frees what the instruction read for the last time.
  void end();

  asmjit::x86::Vec load(NodeId value);
  /// The CPU reads only two wide operands from memory in a cycle, so these are read once, unless that would spill.
  void load_operands_read_again_soon();
  /// A register if the value is in one, otherwise its address.
  asmjit::Operand source(NodeId value) const;
  bool in_register(NodeId value) const { return register_of_[value] != none; }
  std::size_t free_count() const;
  /// True if the current instruction is the last to read `value`.
  bool dies(NodeId value) const;

  /// Of two factors or terms, true if the first is the one to have in a register: it is there, or is read again sooner.
  bool is_better_loaded(NodeId first, NodeId second) const {
    return in_register(first) || (!in_register(second) && next_use(first) < next_use(second));
  }

  /// A register for the current instruction's result. It may be that of an operand that dies.
  asmjit::x86::Vec result();
  /// The result takes over the register of an operand that dies.
  asmjit::x86::Vec result_replacing(NodeId operand);
  /// A register for the result that holds none of the operands.
  asmjit::x86::Vec separate_result();
  /// Records that a register holds a value.
  void bind(NodeId value, std::uint32_t reg);
  /// Records that the output buffer holds a value, so that it need never be spilled.
  void stored(NodeId value, std::uint32_t index);
  /// Copies a value out of the buffer that holds it, because that address is about to be written.
  void move_to_frame(NodeId value);

  /// Saves all that a call would destroy and that is needed after it. `forget` must follow the call.
  void save_for_call();
  void forget();

  std::size_t frame_size() const { return frame_size_; }

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};
  static constexpr std::uint32_t frame_buffer = buffer_count;

  std::uint32_t next_use(NodeId value) const;
  asmjit::x86::Mem memory_operand(Address address) const;
  asmjit::x86::Mem home(NodeId value) const;
  void save(NodeId value);
  void release(NodeId value);
  /// A free register, or else the one whose value is needed last.
  std::uint32_t cheapest_register() const;
  std::uint32_t take_register();

  asmjit::x86::Assembler& assembler_;
  const Program& program_;
  std::uint32_t width_;
  std::function<asmjit::x86::Mem(Address)> address_of_;
  asmjit::Label literal_pool_;
  std::vector<bool> is_pair_;
  std::uint32_t usable_ = count;
  NodeId current_ = 0;
  std::uint32_t pinned_ = 0;         ///< a bit for each register
  std::vector<std::uint32_t> uses_;  ///< the instructions that read each value in turn, each list ended by `none`
  std::vector<std::uint32_t> use_cursor_;
  std::vector<std::uint32_t> register_of_;
  std::vector<Address> home_;  ///< the buffer is `none` until the value is in memory
  std::array<NodeId, count> value_in_{};
  std::vector<std::uint32_t> free_slots_;
  std::size_t frame_size_;
};

}  // namespace simrun::expr
