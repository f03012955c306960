#pragma once

#include <cstddef>
#include <memory>

#include "expr/eval/program.hpp"

namespace simrun::expr {

struct BatchLayout;

/// A program as x86-64 machine code.
struct NativeCode {
  using Entry = void (*)(const double*, const double*, const double*, double*, double* frame, std::size_t times);

  Entry entry = nullptr;
  std::size_t frame_size = 0;  ///< the program's run-constant slots, then room for values that leave the registers
  std::shared_ptr<void> memory;
};

/// The entry is null where the CPU, the build or the system's policy on executable memory rules it out.
/// With a layout, the code works on lanes, and `times` counts their groups.
/// It uses asmjit's assembler and our own register allocator, because most runs take less time than loading a general
/// compiler would.
NativeCode compile_native(const Program& program, const BatchLayout* lanes = nullptr);

/// The same, with like operations done two at a time where that saves enough: see instruction_pairing.hpp.
NativeCode compile_paired(const Program& program);

}  // namespace simrun::expr
