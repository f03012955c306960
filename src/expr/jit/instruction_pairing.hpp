#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "expr/eval/program.hpp"

namespace simrun::expr {

/// A program in which like operations, such as those on the x and the y of a vector, share a register of two halves
/// (superword-level parallelism). Each half does what the scalar instruction did, so the bits are the same.
///
/// Two values are neighbours if they lie side by side in a buffer or in a register. Instructions f(a1, a2) and
/// f(b1, b2) are paired if each b is its a, or its a's neighbour on one same side. The pair takes the place of the
/// earlier one, so the order of the code, and with it the demand for registers, stays as it was.
struct PairedProgram {
  /// What an instruction does. The last three ignore its `op`, but for the number of its operands.
  enum class Form : std::uint8_t {
    single,  ///< on the low halves
    pair,    ///< on both halves; an operand that is a `single` leaf stands for itself twice
    repeat_low,
    repeat_high,
    join,  ///< the low halves of two operands
  };

  struct Store {
    enum class Halves : std::uint8_t { low, high, both };

    std::uint32_t target = 0;
    NodeId slot = 0;
    Halves halves = Halves::low;
  };

  Program program{{}};  ///< with the same run-constant slots, and no stores
  std::vector<Form> forms;
  std::vector<Store> stores;  ///< in the order of their slots
};

/// Nothing if it would save few instructions, or if the program reads anything that it writes.
std::optional<PairedProgram> paired(const Program& program);

}  // namespace simrun::expr
