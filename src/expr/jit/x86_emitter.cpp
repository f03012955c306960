#include <algorithm>
#include <unordered_map>
#include <utility>

#include "expr/eval/batch_kernel.hpp"
#include "expr/jit/instruction_emitter.hpp"
#include "expr/jit/instruction_pairing.hpp"
#include "expr/jit/loop_fission.hpp"
#include "expr/jit/loop_rerolling.hpp"
#include "expr/jit/native.hpp"
#include "expr/jit/register_pressure.hpp"

namespace simrun::expr {

namespace x86 = asmjit::x86;

namespace {

/// Which stores can be made as soon as their value exists, and which must wait because their target is also read.
struct StoreSchedule {
  explicit StoreSchedule(const Program& program) {
    for (NodeId i = 0; i < program.code.size(); ++i) {
      const Node& node = program.code[i];
      if (node.op == Op::variable && node.address().buffer == output_buffer) reader_of[node.address().index] = i;
    }
    for (const Program::Store& store : program.stores) {
      const Node& value = program.code[store.slot];
      const bool is_copy = value.is_run_constant || value.op == Op::variable;
      if (reader_of.contains(store.target) || (value.op == Op::variable && value.address().buffer == output_buffer)) {
        late.push_back(store);
        late_values.push_back(store.slot);
      } else {
        (is_copy ? copies : early).push_back(store);
      }
    }
    std::ranges::stable_sort(early, {}, &Program::Store::slot);
  }

  std::unordered_map<std::uint32_t, NodeId> reader_of;
  std::vector<Program::Store> copies;  ///< of what is in memory already
  std::vector<Program::Store> early;
  std::vector<Program::Store> late;
  std::vector<NodeId> late_values;
};

constexpr x86::Gp times_register = x86::r15;
constexpr std::array<x86::Gp, 6> argument_registers{x86::rdi, x86::rsi, x86::rdx, x86::rcx, x86::r8, x86::r9};

/// Where the arguments of a `NativeCode::Entry` are kept. Calls preserve them.
std::array<x86::Gp, 6> loop_registers() {
  std::array<x86::Gp, 6> kept{};
  for (std::uint32_t buffer = 0; buffer < buffer_count; ++buffer)
    kept[buffer] = RegisterAllocator::buffer_register(buffer);
  kept[4] = RegisterAllocator::frame_register();
  kept[5] = times_register;
  return kept;
}

template <class Body>
void emit_function(x86::Assembler& a, const Body& emit_body) {
  const std::array<x86::Gp, 6> kept = loop_registers();
  for (std::size_t i = 0; i < kept.size(); ++i) {
    a.push(kept[i]);
    a.mov(kept[i], argument_registers[i]);
  }
  a.push(x86::rax);  // aligns the stack for calls
  emit_body();
  a.pop(x86::rax);
  for (std::size_t i = kept.size(); i-- > 0;) a.pop(kept[i]);
  a.ret();
}

class Emitter : InstructionEmitter {
 public:
  /// With a layout, the code is for lanes.
  Emitter(asmjit::CodeHolder& code, const Program& program, StoreSchedule stores, const BatchLayout* lanes)
      : InstructionEmitter(code, program, stores.late_values, lanes != nullptr ? lane_count : 1),
        lanes_(lanes),
        stores_(std::move(stores)) {}

  /// Returns the size of the frame.
  std::size_t emit() {
    emit_function(a_, [&] { lanes_ != nullptr ? emit_loop_over_groups() : emit_loop(); });
    emit_constants();
    if (lanes_ != nullptr && !lanes_->shares_parameters) emit_data_for_lanes();
    return registers_.frame_size();
  }

  /// The program is the loop's body. The code goes before that of an `Entry`, and leaves its arguments as they were.
  /// Returns the size of the frame, which starts with `constant_count` run-constant slots.
  std::size_t emit_before_entry(const RerolledProgram::Loop& loop, std::size_t constant_count) {
    const asmjit::Label function = a_.newLabel();
    const asmjit::Label next = a_.newLabel();
    for (const x86::Gp& reg : argument_registers) a_.push(reg);
    a_.push(x86::rax);  // aligns the stack
    a_.call(function);
    a_.pop(x86::rax);
    for (std::size_t i = argument_registers.size(); i-- > 0;) a_.pop(argument_registers[i]);
    a_.jmp(next);
    a_.bind(function);
    emit_function(a_, [&] { emit_rerolled_loop(loop, static_cast<std::int64_t>(constant_count)); });
    emit_constants();
    a_.bind(next);
    return constant_count + registers_.frame_size();
  }

 private:
  /// The frame register is moved past the run-constant slots, since the body spills from slot 0 on.
  void emit_rerolled_loop(const RerolledProgram::Loop& loop, std::int64_t constant_count) {
    constexpr std::int64_t bytes = sizeof(double);
    constexpr x86::Gp pass = times_register;
    registers_.use_addresses([&, turn = std::size_t{0}](Address address) mutable {
      const auto& [first, stride] = loop.addresses[address.index];
      const bool is_constant = first.buffer == RerolledProgram::frame_buffer;
      const x86::Gp base = RegisterAllocator::buffer_register(first.buffer);
      const auto offset = static_cast<std::int32_t>((first.index - (is_constant ? constant_count : 0)) * bytes);
      if (stride == 0) return x86::qword_ptr(base, offset);
      const x86::Gp index = stride == 1 ? pass : std::array<x86::Gp, 3>{x86::rax, x86::rcx, x86::rdx}[turn++ % 3];
      if (stride != 1) a_.imul(index, pass, stride);
      return x86::qword_ptr(base, index, 3, offset);
    });
    a_.add(RegisterAllocator::frame_register(), constant_count * bytes);
    a_.xor_(pass, pass);
    emit_pass();
    a_.inc(pass);
    a_.cmp(pass, loop.count);
    a_.jb(top_);
  }

  /// A value that one pass writes and the next reads stays in a register, and skips the trip through memory.
  void emit_loop() {
    constexpr std::size_t max_carried = 8;
    std::vector<Program::Store> carried;
    for (const Program::Store& store : stores_.late) {
      if (carried.size() == max_carried || !stores_.reader_of.contains(store.target)) continue;
      const auto reg = static_cast<std::uint32_t>(carried.size());
      a_.vmovsd(x86::xmm(reg), registers_.output(store.target));
      registers_.bind(stores_.reader_of.at(store.target), reg);
      carried.push_back(store);
    }
    emit_pass();
    for (std::uint32_t reg = 0; reg < carried.size(); ++reg) {
      const asmjit::Operand now = registers_.source(carried[reg].slot);
      if (now.isReg() && now.id() >= reg) {
        copy(x86::xmm(reg), now);
      } else {
        copy(x86::xmm(reg), registers_.output(carried[reg].target));
      }
    }
    a_.dec(times_register);
    a_.jnz(top_);
  }

  /// The groups of lanes do not wait for each other, so the CPU overlaps them.
  void emit_loop_over_groups() {
    // Only groups with frames of their own can leave values there from one loop to the next.
    if (!lanes_->shares_parameters) {
      fission_points_ = fission_points(program_);
      if (has_literal_pool()) registers_.use_literal_pool(literals_);
    }
    const bool is_cut = !fission_points_.empty();
    for (std::size_t i = 0; is_cut && i < loop_registers().size(); ++i) a_.push(loop_registers()[i]);
    emit_pass();
    emit_next_group();
    if (is_cut) a_.add(x86::rsp, loop_registers().size() * sizeof(void*));
    a_.vzeroupper();
  }

  void emit_next_group() {
    for (std::uint32_t buffer = 0; buffer < buffer_count; ++buffer) {
      const std::size_t bytes = lanes_->buffer_sizes[buffer] * sizeof(SimdPack);
      if (bytes > 0) a_.add(RegisterAllocator::buffer_register(buffer), asmjit::imm(bytes));
    }
    if (!lanes_->shares_parameters) a_.add(RegisterAllocator::frame_register(), x86::qword_ptr(frame_bytes_));
    a_.dec(times_register);
    a_.jnz(top_);
  }

  /// Ends one loop over the groups, and begins the next.
  void emit_fission() {
    spill_registers();
    emit_next_group();
    for (std::size_t i = loop_registers().size(), offset = 0; i-- > 0; offset += sizeof(void*))
      a_.mov(loop_registers()[i], x86::qword_ptr(x86::rsp, static_cast<std::int32_t>(offset)));
    a_.bind(top_ = a_.newLabel());
  }

  /// Many constants are kept once for all the groups, so that they take less of the cache.
  bool has_literal_pool() const { return program_.constant_count > 16; }

  void emit_data_for_lanes() {
    a_.align(asmjit::AlignMode::kData, sizeof(SimdPack));
    a_.bind(literals_);
    for (std::size_t i = 0; has_literal_pool() && i < program_.constant_count; ++i)
      a_.embedDouble(program_.code[i].value, lane_count);
    a_.bind(frame_bytes_);
    a_.embedUInt64(registers_.frame_size() * sizeof(SimdPack));
  }

  /// Makes all the assignments once, from `top_`.
  void emit_pass() {
    a_.align(asmjit::AlignMode::kCode, 32);
    a_.bind(top_);
    emit_stores(stores_.copies);
    emit_body();
    emit_late_stores();
  }

  void emit_body() {
    auto store = stores_.early.begin();
    for (auto i = static_cast<NodeId>(program_.run_constant_count); i < program_.code.size(); ++i) {
      if (program_.code[i].op == Op::variable) continue;
      if (std::ranges::binary_search(fission_points_, i)) emit_fission();
      registers_.begin(i);
      if (lanes_ != nullptr) registers_.load_operands_read_again_soon();
      emit_instruction(i);
      for (; store != stores_.early.end() && store->slot == i; ++store) {
        copy(registers_.output(store->target), registers_.load(i));
        registers_.stored(i, store->target);
      }
      registers_.end();
    }
  }

  void emit_late_stores() {
    for (const Program::Store& store : stores_.late) {
      const Node& node = program_.code[store.slot];
      if (node.op == Op::variable && node.address().buffer == output_buffer) registers_.move_to_frame(store.slot);
    }
    emit_stores(stores_.late);
  }

  void emit_stores(const std::vector<Program::Store>& stores) {
    for (const Program::Store& store : stores) {
      const asmjit::Operand value = registers_.source(store.slot);
      if (!value.isReg()) copy(spare_, value);
      copy(registers_.output(store.target), value.isReg() ? value.as<x86::Vec>() : spare_);
    }
  }

  const BatchLayout* lanes_;
  StoreSchedule stores_;
  std::vector<NodeId> fission_points_;
  asmjit::Label top_ = a_.newLabel();  ///< of the loop that is being written
  asmjit::Label literals_ = a_.newLabel();
  asmjit::Label frame_bytes_ = a_.newLabel();
};

/// The program reads nothing that it writes, so one pass does what any number would.
class PairEmitter : InstructionEmitter {
 public:
  PairEmitter(asmjit::CodeHolder& code, const PairedProgram& pairs)
      : InstructionEmitter(code, pairs.program, {}, 1), pairs_(pairs) {
    std::vector<bool> is_pair(pairs.forms.size());
    for (std::size_t i = 0; i < is_pair.size(); ++i) is_pair[i] = pairs.forms[i] != Form::single;
    registers_.hold_pairs(std::move(is_pair));
  }

  /// Returns the size of the frame.
  std::size_t emit() {
    emit_function(a_, [&] { emit_body(); });
    emit_constants();
    return registers_.frame_size();
  }

 private:
  using Form = PairedProgram::Form;
  using Halves = PairedProgram::Store::Halves;

  void emit_body() {
    auto store = pairs_.stores.begin();
    for (NodeId i = 0; i < program_.code.size(); ++i) {
      const bool is_leaf = i < program_.run_constant_count || program_.code[i].op == Op::variable;
      if (!is_leaf) emit_operation(i);
      for (; store != pairs_.stores.end() && store->slot == i; ++store) {
        if (is_leaf) copy(spare_, registers_.source(i));
        emit_store(*store, is_leaf ? spare_ : registers_.load(i));
      }
      if (!is_leaf) registers_.end();
    }
  }

  void emit_operation(NodeId i) {
    registers_.begin(i);
    const Node& node = program_.code[i];
    const Form form = pairs_.forms[i];
    if (form != Form::single && form != Form::pair) return shuffle(form, node);
    set_wide(form == Form::pair);
    for (int k = 0; is_wide_ && k < arity(node.op); ++k) {
      if (pairs_.forms[node.operands[k]] == Form::single) registers_.load(node.operands[k]);
    }
    emit_instruction(i);
  }

  void shuffle(Form form, const Node& node) {
    const x86::Vec x = registers_.load(node.operands[0]);
    const x86::Vec y = form == Form::join ? registers_.load(node.operands[1]) : x;
    form == Form::repeat_high ? a_.vunpckhpd(registers_.result(), x, y) : a_.vunpcklpd(registers_.result(), x, y);
  }

  void emit_store(const PairedProgram::Store& store, const x86::Vec& value) {
    x86::Mem target = registers_.output(store.target);
    if (store.halves == Halves::both) target.setSize(2 * sizeof(double));
    if (store.halves == Halves::high) a_.emit(x86::Inst::kIdVmovhpd, target, value);
    if (store.halves != Halves::high) copy(target, value);
    if (store.halves == Halves::both || pairs_.forms[store.slot] == Form::single)
      registers_.stored(store.slot, store.target);
  }

  const PairedProgram& pairs_;
};

template <class Emit>
NativeCode assemble_native(const Emit& emit) {
  NativeCode native;
  native.memory = assemble([&](asmjit::CodeHolder& code) { native.frame_size = emit(code); });
  native.entry = asmjit::ptr_as_func<NativeCode::Entry>(native.memory.get());
  return native;
}

}  // namespace

NativeCode compile_native(const Program& program, const BatchLayout* lanes) {
  const std::optional<RerolledProgram> parts = lanes == nullptr ? rerolled(program) : std::nullopt;
  return assemble_native([&](asmjit::CodeHolder& code) {
    const auto emitter = [&](const Program& part) { return Emitter(code, part, StoreSchedule(part), lanes); };
    if (lanes != nullptr) return emitter(with_lower_register_pressure(program)).emit();
    if (!parts) return emitter(program).emit();
    std::size_t frame_size = 0;
    for (const RerolledProgram::Loop& loop : parts->loops)
      frame_size = std::max(frame_size, emitter(loop.body).emit_before_entry(loop, program.run_constant_count));
    return std::max(frame_size, emitter(parts->rest).emit());
  });
}

NativeCode compile_paired(const Program& program) {
  const std::optional<PairedProgram> pairs = paired(program);
  if (!pairs) return compile_native(program);
  return assemble_native([&](asmjit::CodeHolder& code) { return PairEmitter(code, *pairs).emit(); });
}

}  // namespace simrun::expr
