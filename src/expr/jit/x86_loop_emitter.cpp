#include <xmmintrin.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "expr/eval/loop_kernel.hpp"
#include "expr/jit/instruction_emitter.hpp"

namespace simrun::expr {

namespace x86 = asmjit::x86;

namespace {

bool makes_calls(const Program& program) {
  return std::ranges::any_of(std::span(program.code).subspan(program.run_constant_count), is_call, &Node::op);
}

/// The run-constant values that stay in registers: the most used, and as many as the body leaves room for.
std::vector<NodeId> held_constants(const Program& program, std::size_t totals) {
  if (makes_calls(program)) return {};
  std::vector<int> uses(program.code.size());
  const std::span body = std::span(program.code).subspan(program.run_constant_count);
  for (const Node& node : body) {
    for (int k = 0; k < arity(node.op); ++k) ++uses[node.operands[k]];
  }
  std::vector<int> uses_left = uses;
  int live = 0;
  int max_live = 0;
  for (std::size_t i = program.run_constant_count; i < program.code.size(); ++i) {
    const Node& node = program.code[i];
    if (node.op != Op::variable && uses[i] > 0) max_live = std::max(max_live, ++live);
    for (int k = 0; k < arity(node.op); ++k) {
      const Node& operand = program.code[node.operands[k]];
      if (--uses_left[node.operands[k]] == 0 && !operand.is_run_constant && operand.op != Op::variable) --live;
    }
  }
  std::vector<NodeId> held(program.run_constant_count);
  std::iota(held.begin(), held.end(), 0);
  std::erase_if(held, [&](NodeId value) { return uses[value] == 0; });
  std::ranges::stable_sort(held, std::greater(), [&](NodeId value) { return uses[value]; });
  // A few registers are for inputs.
  const int room = static_cast<int>(RegisterAllocator::count - totals) - std::max(max_live + 2, 5);
  held.resize(static_cast<std::size_t>(std::clamp(room, 0, static_cast<int>(held.size()))));
  return held;
}

/// The loop over rows, and within a wide row over registers of lanes. After a row's first register, the stores are
/// aligned; its last register ends with the row. Both may overlap their neighbours, so there is no scalar remainder.
/// A row that is summed has no stores to align, and the overlap of its last register is masked.
class LoopEmitter : InstructionEmitter {
 public:
  LoopEmitter(asmjit::CodeHolder& code, const Program& program, const LoopLayout& layout, std::vector<NodeId> held,
              NanOperands nan)
      : InstructionEmitter(code, program, held, register_width(program, layout)),
        layout_(layout),
        held_(std::move(held)) {
    ignores_nan_ = nan == NanOperands::flagged;
    if (!calls_)
      pointer_registers_.insert(pointer_registers_.end(), {x86::rsi, x86::rdi, x86::r8, x86::r9, x86::r10, x86::r11});
    pointer_registers_.resize(std::min(pointer_registers_.size(), layout.pointer_count));
    while (totals_.size() < partial_sum_count(program, layout)) totals_.push_back(registers_.reserve());
    registers_.use_addresses([this](Address address) { return address_of(address); });
  }

  /// Returns the size of the frame.
  std::size_t emit() {
    const std::array<x86::Gp, 6> saved{x86::rbx, x86::rbp, x86::r12, x86::r13, x86::r14, x86::r15};
    for (const x86::Gp& reg : saved) a_.push(reg);
    a_.push(x86::rdx);  // the count of rows, which also aligns the stack for calls
    a_.mov(pointers_, x86::rdi);
    a_.mov(RegisterAllocator::frame_register(), x86::rsi);
    a_.imul(last_, x86::rcx, sizeof(double));
    a_.sub(last_, register_bytes_);
    a_.xor_(offset_, offset_);
    const x86::Vec whole_total = is_wide_ ? total_ : total_.ymm();
    a_.vxorpd(total_, total_, total_);
    a_.vmovupd(total_slot(), whole_total);
    for (const NodeId value : held_) registers_.hold(value);
    emit_rows();
    if (!calls_) a_.vmovupd(total_slot(), whole_total);
    a_.vzeroupper();
    a_.pop(x86::rdx);
    for (std::size_t i = saved.size(); i-- > 0;) a_.pop(saved[i]);
    a_.ret();
    emit_constants();
    a_.bind(tail_masks_);
    a_.embedUInt64(0, lane_count);
    a_.embedUInt64(~std::uint64_t{0}, lane_count);
    return registers_.frame_size();
  }

 private:
  x86::Mem slot_before_frame(std::size_t k) const {
    return x86::ptr(RegisterAllocator::frame_register(), -register_bytes_ * static_cast<int>(k + 1));
  }
  x86::Mem total_slot() const { return slot_before_frame(0); }
  x86::Mem start_of(std::size_t pointer) const {
    return x86::qword_ptr(pointers_, static_cast<std::int32_t>(pointer * sizeof(RowPointer)));
  }

  x86::Gp pointer_register(std::size_t pointer) {
    if (pointer < pointer_registers_.size()) return pointer_registers_[pointer];
    const x86::Gp reg = std::array<x86::Gp, 3>{x86::rax, x86::rcx, x86::rdx}[turn_++ % 3];
    a_.mov(reg, start_of(pointer));
    return reg;
  }

  x86::Mem address_of(Address address) {
    const LoopLayout::Operand& location =
        (address.buffer == output_buffer ? layout_.outputs : layout_.inputs)[address.index];
    if (is_wide_ && location.is_shared) return slot_before_frame(1 + address.index);
    const x86::Gp base = pointer_register(location.pointer);
    const std::int32_t bytes = location.offset * std::int32_t{sizeof(double)};
    return is_wide_ ? x86::ptr(base, offset_, 0, bytes + register_bytes_ * static_cast<int>(partial_sum_))
                    : x86::qword_ptr(base, bytes);
  }

  void emit_rows() {
    const asmjit::Label row = a_.newLabel();
    a_.bind(row);
    for (std::size_t k = 0; k < pointer_registers_.size(); ++k) a_.mov(pointer_registers_[k], start_of(k));
    is_wide_ ? emit_wide_row() : emit_body();
    for (std::size_t k = 0; k < layout_.pointer_count; ++k) {
      a_.mov(x86::rax, start_of(k).cloneAdjusted(offsetof(RowPointer, step)));
      a_.add(start_of(k), x86::rax);
    }
    a_.dec(x86::qword_ptr(x86::rsp));
    a_.jnz(row);
  }

  void emit_wide_row() {
    for (std::size_t k = 0; k < layout_.inputs.size(); ++k) {
      const LoopLayout::Operand& location = layout_.inputs[k];
      if (!location.is_shared) continue;
      a_.vbroadcastsd(spare_, x86::qword_ptr(pointer_register(location.pointer), location.offset * 8));
      copy(slot_before_frame(1 + k), spare_);
    }
    a_.xor_(offset_, offset_);
    layout_.row_sum ? emit_summed_row(*layout_.row_sum) : emit_stored_row();
  }

  void emit_summed_row(const LoopLayout::Operand& sum) {
    for (const x86::Vec& total : totals_) a_.vxorpd(total, total, total);
    if (calls_) copy(total_slot(), total_);
    if (totals_.size() > 1) emit_whole_registers(totals_.size());
    emit_whole_registers(1);
    const asmjit::Label done = a_.newLabel();
    a_.test(last_, register_bytes_ - 1);
    a_.jz(done);
    a_.mov(offset_, last_);
    is_in_tail_ = true;
    emit_body();
    a_.bind(done);

    if (calls_) copy(total_, total_slot());
    for (std::size_t gap = 1; gap < totals_.size(); gap *= 2) {
      for (std::size_t k = 0; k < totals_.size(); k += 2 * gap) a_.vaddpd(totals_[k], totals_[k], totals_[k + gap]);
    }
    const x86::Xmm low = total_.xmm();
    const x86::Xmm high = spare_.xmm();
    a_.vextractf128(high, total_.ymm(), 1);
    a_.vaddpd(low, low, high);
    a_.vunpckhpd(high, low, low);
    a_.vaddsd(low, low, high);
    const x86::Mem target = x86::qword_ptr(pointer_register(sum.pointer), sum.offset * 8);
    a_.vaddsd(low, low, target);
    a_.vmovsd(target, low);
  }

  /// Adds a register to each of the first `count` totals, for as long as the row has that many left.
  void emit_whole_registers(std::size_t count) {
    const int bytes = register_bytes_ * static_cast<int>(count);
    const asmjit::Label top = a_.newLabel();
    const asmjit::Label done = a_.newLabel();
    a_.lea(next_, x86::ptr(last_, register_bytes_ - bytes));
    a_.cmp(offset_, next_);
    a_.jg(done);
    a_.align(asmjit::AlignMode::kCode, 32);
    a_.bind(top);
    for (; partial_sum_ < count; ++partial_sum_) emit_body();
    partial_sum_ = 0;
    a_.add(offset_, bytes);
    a_.cmp(offset_, next_);
    a_.jle(top);
    a_.bind(done);
  }

  void emit_stored_row() {
    a_.mov(next_, register_bytes_);
    if (!layout_.outputs.empty()) {
      a_.lea(x86::rax, address_of({output_buffer, 0}));
      a_.and_(x86::rax, register_bytes_ - 1);
      a_.sub(next_, x86::rax);
    }
    const asmjit::Label top = a_.newLabel();
    const asmjit::Label done = a_.newLabel();
    a_.align(asmjit::AlignMode::kCode, 32);
    a_.bind(top);
    emit_body();
    a_.mov(offset_, next_);
    a_.add(next_, register_bytes_);
    a_.cmp(offset_, last_);
    a_.jle(top);
    a_.lea(next_, x86::ptr(last_, register_bytes_));
    a_.cmp(offset_, next_);
    a_.je(done);
    a_.mov(offset_, last_);
    a_.jmp(top);
    a_.bind(done);
  }

  void emit_body() {
    rewind();
    std::vector<Program::Store> stores = program_.stores;
    std::ranges::stable_sort(stores, {}, &Program::Store::slot);
    const auto is_in_memory = [&](NodeId i) {
      return program_.code[i].is_run_constant || program_.code[i].op == Op::variable;
    };
    for (const Program::Store& store : stores) {
      if (!is_in_memory(store.slot)) continue;
      copy(spare_, registers_.source(store.slot));
      emit_store(store.target, spare_);
    }
    std::erase_if(stores, [&](const Program::Store& store) { return is_in_memory(store.slot); });
    auto store = stores.begin();
    for (auto i = static_cast<NodeId>(program_.run_constant_count); i < program_.code.size(); ++i) {
      if (is_in_memory(i)) continue;
      registers_.begin(i);
      load_reused_inputs(program_.code[i]);
      emit_instruction(i);
      for (; store != stores.end() && store->slot == i; ++store) emit_store(store->target, registers_.load(i));
      registers_.end();
    }
  }

  /// Loads bound a short body, so an input is read only once if there are registers to spare.
  void load_reused_inputs(const Node& node) {
    for (int k = 0; !calls_ && k < arity(node.op); ++k) {
      const NodeId value = node.operands[k];
      if (program_.code[value].op == Op::variable && !registers_.dies(value) && registers_.free_count() > 3)
        registers_.load(value);
    }
  }

  /// A call would destroy the total's register, so there the total is in memory.
  void emit_store(std::uint32_t target, const x86::Vec& value) {
    if (target < layout_.outputs.size()) return copy(registers_.output(target), value);
    if (is_in_tail_) {
      a_.mov(x86::rax, last_);
      a_.and_(x86::rax, register_bytes_ - 1);
      a_.lea(x86::rcx, x86::ptr(tail_masks_));
      a_.vandpd(spare_, value, x86::ptr(x86::rcx, x86::rax));
    }
    const x86::Vec& total = totals_[partial_sum_];
    if (calls_) copy(total, total_slot());
    a_.emit(pick(x86::Inst::kIdVaddsd, x86::Inst::kIdVaddpd), total, total, is_in_tail_ ? spare_ : value);
    if (calls_) copy(total_slot(), total);
  }

  const LoopLayout& layout_;
  std::vector<NodeId> held_;
  int register_bytes_ = static_cast<int>(is_wide_ ? spare_.size() : sizeof(SimdPack));
  bool calls_ = makes_calls(program_);
  std::vector<x86::Gp> pointer_registers_{x86::rbp};  ///< of the first pointers; the others are loaded at each use
  std::size_t turn_ = 0;
  x86::Gp pointers_ = x86::r13;
  x86::Gp offset_ = x86::r15;  ///< these three count bytes along a row
  x86::Gp next_ = x86::r12;
  x86::Gp last_ = x86::rbx;
  x86::Vec total_ = registers_.reserve();
  std::vector<x86::Vec> totals_{total_};
  std::size_t partial_sum_ = 0;  ///< for which the body is being written; it reads as many registers past the offset
  bool is_in_tail_ = false;
  asmjit::Label tail_masks_ = a_.newLabel();  ///< read from lane r on, these keep a register's last r lanes
};

/// Every x86 CPU does, but an emulator may not.
bool min_flags_nan() {
  const unsigned before = _mm_getcsr();
  __m128d x = _mm_set1_pd(std::numeric_limits<double>::quiet_NaN());
  constexpr unsigned invalid = _MM_EXCEPT_INVALID;
  _mm_setcsr(before & ~invalid);
  asm volatile("minpd %0, %0" : "+x"(x));
  const bool is_flagged = (_mm_getcsr() & _MM_EXCEPT_INVALID) != 0;
  _mm_setcsr(before);
  return is_flagged;
}

}  // namespace

NativeLoop compile_native_loop(const Program& program, const LoopLayout& layout, NanOperands nan) {
  NativeLoop native;
  if (nan == NanOperands::flagged && !min_flags_nan()) return native;
  native.memory = assemble([&](asmjit::CodeHolder& code) {
    native.frame_size =
        LoopEmitter(code, program, layout, held_constants(program, partial_sum_count(program, layout)), nan).emit();
  });
  native.entry = asmjit::ptr_as_func<NativeLoop::Entry>(native.memory.get());
  return native;
}

}  // namespace simrun::expr
