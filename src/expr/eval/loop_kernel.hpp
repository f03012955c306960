#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/math/simd.hpp"
#include "expr/eval/kernel.hpp"

namespace simrun::expr {

/// The start of the current row of some arrays that move together, and the bytes from one row to the next.
struct RowPointer {
  double* start = nullptr;
  std::ptrdiff_t step = 0;
};

/// Where a loop's body finds element e of a row: at pointers[pointer].start[offset + e].
struct LoopLayout {
  struct Operand {
    std::uint32_t pointer = 0;
    std::int32_t offset = 0;
    bool is_shared = false;  ///< the whole row reads its element 0
  };

  std::vector<Operand> inputs;   ///< of the variables of buffer 0
  std::vector<Operand> outputs;  ///< by target; the target after the last is added to the total, and not stored
  std::size_t pointer_count = 0;
  bool is_wide = false;          ///< it takes a register of lanes at a time; otherwise a row has one element
  std::size_t usual_length = 0;  ///< of a row; it bears only on speed
  /// For a wide loop without outputs: where the total of each row is added, in place of being returned.
  std::optional<Operand> row_sum;
};

/// A row's sum is kept in this many registers, so that the additions of a short body need not wait for each other.
constexpr std::size_t max_partial_sums = 4;

/// True for an operation that machine code does by calling a function, which may destroy the vector registers.
bool is_call(Op op);

/// 1 or `max_partial_sums`. It sets the order of the additions, so it depends on the program alone.
std::size_t partial_sum_count(const Program& program, const LoopLayout& layout);

/// The elements that machine code takes at a time. Long rows get AVX-512 where the CPU has it, unless they are summed,
/// as that would change the order of the additions, or make calls.
std::size_t register_width(const Program& program, const LoopLayout& layout);

struct NativeLoop {
  using Entry = void (*)(RowPointer* pointers, double* frame, std::size_t rows, std::size_t length);

  Entry entry = nullptr;
  std::size_t frame_size = 0;
  std::shared_ptr<void> memory;
};

/// What machine code does where min or max is given NaN.
enum class NanOperands : std::uint8_t {
  passed_on,
  flagged,  ///< the result may be wrong, and FE_INVALID is raised; that takes a third of the instructions
};

/// The entry is null as that of `compile_native` is. It leaves the total's lanes in the slot before the frame, and
/// needs one more slot before that for each input. Such a slot holds a register, and at least a pack.
NativeLoop compile_native_loop(const Program& program, const LoopLayout& layout, NanOperands nan);

/// Assignments that are made for each element of some rows, with the bits that a `Kernel` gives for each.
///
/// A wide row that is shorter than a register is interpreted. Some elements may be worked out twice, so no output may
/// be an input. The total may then count those twice, but a `row_sum` counts each element once.
class LoopKernel {
 public:
  LoopKernel(std::span<const Assignment> assignments, LoopLayout layout);

  std::size_t operation_count() const { return program_.code.size() - program_.run_constant_count; }

 private:
  friend class LoopEvaluator;

  Program program_;
  LoopLayout layout_;
  std::size_t width_;
  NativeLoop native_;
  NativeLoop speculative_;  ///< flags NaN; only for a loop that gains by that, and can be run again
};

/// One thread's use of a loop kernel, which must outlive it.
class LoopEvaluator {
 public:
  explicit LoopEvaluator(const LoopKernel& kernel);

  /// Call it before the first evaluation.
  void set_parameters(std::span<const double> parameters);
  /// Moves the pointers on by `rows`, which is at least 1, and returns the total.
  double operator()(RowPointer* pointers, std::size_t rows, std::size_t length);

 private:
  /// False if it met NaN. The pointers are then as they were.
  bool speculate(RowPointer* pointers, std::size_t rows, std::size_t length);
  double interpret(RowPointer* pointers, std::size_t rows, std::size_t length);
  double interpret_row(const RowPointer* pointers, std::size_t length);

  const LoopKernel* kernel_;
  std::size_t packs_in_slot_;
  std::size_t frame_start_;
  std::vector<SimdPack> packs_;
  std::vector<double> scalar_frame_;
  bool speculates_;  ///< until that first fails
};

}  // namespace simrun::expr
