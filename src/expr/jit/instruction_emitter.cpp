#include "expr/jit/instruction_emitter.hpp"

#include <algorithm>
#include <bit>

#include "core/math/simd.hpp"
#include "expr/jit/x86_lane_functions.hpp"
#include "expr/passes/instruction_scheduling.hpp"

namespace simrun::expr {

namespace x86 = asmjit::x86;
namespace Inst = x86::Inst;

namespace {

// The predicates of vcmpsd.
constexpr int is_equal = 0;
constexpr int is_less = 1;
constexpr int is_less_or_equal = 2;
constexpr int is_unordered = 3;
constexpr int is_not_equal = 4;
constexpr int round_down_quietly = 9;

asmjit::Imm scalar_function(Op op) {
  if (op == Op::search) return asmjit::imm(&search_table);
  if (op == Op::lookup) return asmjit::imm(&look_up);
  return arity(op) == 1 ? asmjit::imm(unary_function(op)) : asmjit::imm(binary_function(op));
}

struct ErrorFlag : asmjit::ErrorHandler {
  void handleError(asmjit::Error /*error*/, const char* /*message*/, asmjit::BaseEmitter* /*origin*/) override {
    raised = true;
  }
  bool raised = false;
};

/// Where memory may not be writable and executable at once, the code is mapped twice, once for each. That is slower to
/// set up.
std::shared_ptr<asmjit::JitRuntime> make_runtime() {
  void* probe = nullptr;
  const std::size_t size = asmjit::VirtMem::info().pageSize;
  asmjit::JitAllocator::CreateParams settings{};
  if (asmjit::VirtMem::alloc(&probe, size, asmjit::VirtMem::MemoryFlags::kAccessRWX) == asmjit::kErrorOk) {
    asmjit::VirtMem::release(probe, size);
  } else {
    settings.options = asmjit::JitAllocatorOptions::kUseDualMapping;
  }
  return std::make_shared<asmjit::JitRuntime>(&settings);
}

}  // namespace

std::shared_ptr<void> assemble(const std::function<void(asmjit::CodeHolder&)>& emit) {
  if (!cpu_has_avx2_and_fma()) return nullptr;
  // Shared with the code, which may outlive this variable in a program's own static objects.
  static const auto runtime = make_runtime();
  ErrorFlag error;
  asmjit::CodeHolder code;
  code.init(runtime->environment());
  code.setErrorHandler(&error);
  emit(code);
  void* memory = nullptr;
  if (error.raised || runtime->add(&memory, &code) != asmjit::kErrorOk) return nullptr;
  return {memory, [owner = runtime](void* block) { owner->release(block); }};
}

InstructionEmitter::InstructionEmitter(asmjit::CodeHolder& code, const Program& program,
                                       const std::vector<NodeId>& kept, std::size_t width)
    : a_(&code),
      program_(program),
      is_wide_(width > 1),
      registers_(a_, program, kept, static_cast<std::uint32_t>(width)) {}

void InstructionEmitter::rewind() {
  registers_.rewind();
  nan_in_mask_.reset();
  index_in_rax_ = {};
}

void InstructionEmitter::set_wide(bool is_wide) {
  if (std::exchange(is_wide_, is_wide) != is_wide) nan_in_mask_.reset();
}

void InstructionEmitter::emit_instruction(NodeId i) {
  const Node& node = program_.code[i];
  if (std::exchange(second_of_pair_, false)) return copy_high_half();
  if (!is_wide_ && starts_pair(i)) return pair_up(node, program_.code[i + 1]);
  switch (node.op) {
    case Op::add: return commutative(pick(Inst::kIdVaddsd, Inst::kIdVaddpd), node);
    case Op::multiply: return commutative(pick(Inst::kIdVmulsd, Inst::kIdVmulpd), node);
    case Op::subtract: return binary(pick(Inst::kIdVsubsd, Inst::kIdVsubpd), node.operands[0], node.operands[1]);
    case Op::divide: return binary(pick(Inst::kIdVdivsd, Inst::kIdVdivpd), node.operands[0], node.operands[1]);
    case Op::multiply_add:
      return fused(pick(Inst::kIdVfmadd231sd, Inst::kIdVfmadd231pd), pick(Inst::kIdVfmadd213sd, Inst::kIdVfmadd213pd),
                   node);
    case Op::multiply_subtract:
      return fused(pick(Inst::kIdVfmsub231sd, Inst::kIdVfmsub231pd), pick(Inst::kIdVfmsub213sd, Inst::kIdVfmsub213pd),
                   node);
    case Op::subtract_product:
      return fused(pick(Inst::kIdVfnmadd231sd, Inst::kIdVfnmadd231pd),
                   pick(Inst::kIdVfnmadd213sd, Inst::kIdVfnmadd213pd), node);
    case Op::less: return compare(is_less, node);
    case Op::less_equal: return compare(is_less_or_equal, node);
    case Op::equal: return compare(is_equal, node);
    case Op::not_equal: return compare(is_not_equal, node);
    case Op::min: return extreme(pick(Inst::kIdVminsd, Inst::kIdVminpd), node);
    case Op::max: return extreme(pick(Inst::kIdVmaxsd, Inst::kIdVmaxpd), node);
    case Op::select:
    case Op::nan_fallback: return choose(node);
    case Op::lookup: return is_wide_ || registers_.has_own_addresses() ? call(i) : lookup(node);
    case Op::negate:
    case Op::abs:
    case Op::sqrt:
    case Op::floor:
    case Op::stop_gradient: return unary(node);
    default: return call(i);
  }
}

asmjit::InstId InstructionEmitter::pick(asmjit::InstId for_one, asmjit::InstId for_lanes) const {
  return is_wide_ ? for_lanes : for_one;
}

void InstructionEmitter::copy(const asmjit::Operand& to, const asmjit::Operand& from) { registers_.move(to, from); }

bool InstructionEmitter::starts_pair(NodeId i) const {
  if (!is_slow(program_.code[i].op) || i + 1 == program_.code.size() || registers_.holds_pairs()) return false;
  const Node& next = program_.code[i + 1];
  return next.op == program_.code[i].op && next.operands[0] != i && (next.op == Op::sqrt || next.operands[1] != i);
}

/// Does two slow operations as one. The second's result waits in the high half of the spare register.
void InstructionEmitter::pair_up(const Node& first, const Node& second) {
  for (int k = 0; k < arity(first.op); ++k) {
    const x86::Vec both = k == 0 ? spare_ : mask_;
    const asmjit::Operand low = registers_.source(first.operands[k]);
    const asmjit::Operand high = registers_.source(second.operands[k]);
    if (!low.isReg()) copy(both, low);
    a_.emit(high.isReg() ? Inst::kIdVunpcklpd : Inst::kIdVmovhpd, both, low.isReg() ? low : both, high);
  }
  first.op == Op::sqrt ? a_.vsqrtpd(spare_, spare_) : a_.vdivpd(spare_, spare_, mask_);
  copy(registers_.result(), spare_);
  nan_in_mask_.reset();
  second_of_pair_ = true;
}

void InstructionEmitter::copy_high_half() { a_.vunpckhpd(registers_.result(), spare_, spare_); }

void InstructionEmitter::unary(const Node& node) {
  const x86::Vec x = registers_.load(node.operands[0]);
  const x86::Vec y = registers_.result();
  if (node.op == Op::negate) a_.vxorpd(y, x, x86::ptr(sign_bit_));
  if (node.op == Op::abs) a_.vandpd(y, x, x86::ptr(magnitude_bits_));
  if (node.op == Op::sqrt) is_wide_ ? a_.vsqrtpd(y, x) : a_.emit(Inst::kIdVsqrtsd, y, x, x);
  if (node.op == Op::floor && is_wide_)
    a_.emit(uses_avx512_ ? Inst::kIdVrndscalepd : Inst::kIdVroundpd, y, x, round_down_quietly);
  if (node.op == Op::floor && !is_wide_) a_.emit(Inst::kIdVroundsd, y, x, x, round_down_quietly);
  if (node.op == Op::stop_gradient) copy(y, x);
}

void InstructionEmitter::binary(asmjit::InstId instruction, NodeId left, NodeId right) {
  const x86::Vec x = registers_.load(left);
  const asmjit::Operand y = registers_.source(right);
  a_.emit(instruction, registers_.result(), x, y);
}

void InstructionEmitter::commutative(asmjit::InstId instruction, const Node& node) {
  const bool swap = !registers_.is_better_loaded(node.operands[0], node.operands[1]);
  binary(instruction, node.operands[swap ? 1 : 0], node.operands[swap ? 0 : 1]);
}

/// These instructions overwrite an operand: the addend in one form, a factor in the other.
void InstructionEmitter::fused(asmjit::InstId onto_addend, asmjit::InstId onto_factor, const Node& node) {
  auto [x, y, addend] = node.operands;
  const auto spent = [&](NodeId value) { return registers_.in_register(value) && registers_.dies(value); };
  if (!registers_.is_better_loaded(x, y) || (spent(y) && !spent(x))) std::swap(x, y);
  const x86::Vec first = registers_.load(x);
  if (!spent(addend) && spent(x) && registers_.in_register(y)) {
    const asmjit::Operand second = registers_.source(y);
    const asmjit::Operand third = registers_.source(addend);
    a_.emit(onto_factor, registers_.result_replacing(x), second, third);
    return;
  }
  const asmjit::Operand second = registers_.source(y);
  const asmjit::Operand third = registers_.source(addend);
  const x86::Vec sum = spent(addend) ? registers_.result_replacing(addend) : registers_.separate_result();
  copy(sum, third);
  a_.emit(onto_addend, sum, first, second);
}

void InstructionEmitter::set_mask(const x86::Vec& x, const asmjit::Operand& y, int predicate) {
  const x86::Reg mask = uses_avx512_ ? x86::Reg(x86::k1) : x86::Reg(mask_);
  a_.emit(pick(Inst::kIdVcmpsd, Inst::kIdVcmppd), mask, x, y, predicate);
}

void InstructionEmitter::blend(const x86::Vec& unmarked, const x86::Vec& marked) {
  const x86::Vec result = registers_.result();
  uses_avx512_ ? a_.k(x86::k1).vblendmpd(result, unmarked, marked) : a_.vblendvpd(result, unmarked, marked, mask_);
}

void InstructionEmitter::compare(int predicate, const Node& node) {
  const x86::Vec x = registers_.load(node.operands[0]);
  set_mask(x, registers_.source(node.operands[1]), predicate);
  nan_in_mask_.reset();
  const x86::Vec result = registers_.result();
  uses_avx512_ ? a_.k(x86::k1).z().vmovupd(result, x86::ptr(one_)) : a_.vandpd(result, mask_, x86::ptr(one_));
}

/// The instruction passes on NaN in its second operand; the blend does so for the first.
void InstructionEmitter::extreme(asmjit::InstId instruction, const Node& node) {
  const Node& first = program_.code[node.operands[0]];
  if (ignores_nan_ || (first.op == Op::constant && !std::isnan(first.value)))
    return binary(instruction, node.operands[0], node.operands[1]);
  const x86::Vec x = registers_.load(node.operands[0]);
  a_.emit(instruction, spare_, x, registers_.source(node.operands[1]));
  if (std::exchange(nan_in_mask_, node.operands[0]) != node.operands[0]) set_mask(x, x, is_unordered);
  blend(spare_, x);
}

void InstructionEmitter::choose(const Node& node) {
  const bool rescues = node.op == Op::nan_fallback;
  const x86::Vec tested = registers_.load(node.operands[0]);
  const x86::Vec chosen = registers_.load(node.operands[1]);
  const x86::Vec otherwise = rescues ? tested : registers_.load(node.operands[2]);
  set_mask(tested, x86::ptr(zero_), rescues ? is_unordered : is_not_equal);
  nan_in_mask_.reset();
  blend(otherwise, chosen);
}

/// The coefficients of a polynomial are looked up one after another, so the index is kept in rax between them, and
/// the first table's address in rcx.
void InstructionEmitter::lookup(const Node& node) {
  const LookupTable& table = *program_.tables[node.tag];
  const std::pair index(node.operands[0], table.size());
  const bool is_first = std::exchange(index_in_rax_, index) != index;
  if (is_first) {
    a_.emit(Inst::kIdVcvttsd2si, x86::rax, registers_.source(node.operands[0]));
    a_.mov(x86::rcx, asmjit::imm(table.size() - 1));
    a_.cmp(x86::rax, x86::rcx);
    a_.cmova(x86::rax, x86::rcx);
  }
  const auto address = reinterpret_cast<std::intptr_t>(table.data());
  if (is_first || !std::in_range<std::int32_t>(address - table_in_rcx_)) a_.mov(x86::rcx, table_in_rcx_ = address);
  copy(registers_.result(), x86::qword_ptr(x86::rcx, x86::rax, 3, static_cast<std::int32_t>(address - table_in_rcx_)));
}

void InstructionEmitter::call(NodeId i) {
  const Node& node = program_.code[i];
  registers_.save_for_call();
  if (arity(node.op) == 2) copy(spare_, registers_.source(node.operands[1]));
  copy(registers_.vector(0), registers_.source(node.operands[0]));
  if (arity(node.op) == 2) copy(registers_.vector(1), spare_);
  if (node.op == Op::search || node.op == Op::lookup) a_.mov(x86::rdi, asmjit::imm(program_.tables[node.tag].get()));
  a_.mov(x86::rax, is_wide_ ? asmjit::imm(lane_function(node.op)) : scalar_function(node.op));
  a_.call(x86::rax);
  forget_registers();
  registers_.bind(i, 0);
}

void InstructionEmitter::spill_registers() {
  registers_.save_for_call();
  forget_registers();
}

void InstructionEmitter::forget_registers() {
  index_in_rax_ = {};
  nan_in_mask_.reset();
  registers_.forget();
}

void InstructionEmitter::emit_constants() {
  const auto sign = std::bit_cast<std::uint64_t>(-0.0);
  const std::uint32_t bytes = std::max<std::uint32_t>(spare_.size(), sizeof(SimdPack));
  a_.align(asmjit::AlignMode::kData, bytes);
  for (const auto& [label, bits] :
       {std::pair{sign_bit_, sign}, {magnitude_bits_, ~sign}, {one_, std::bit_cast<std::uint64_t>(1.0)}, {zero_, 0}}) {
    a_.bind(label);
    a_.embedUInt64(bits, bytes / sizeof(double));
  }
}

}  // namespace simrun::expr
