#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "expr/eval/program.hpp"

namespace simrun::expr {

/// Long straight-line code with its repeats turned into loops, so that fetching the code does not bound it.
///
/// Stores s + p*j + k, for k < p and j < count, are a loop if the operations that lead to store k of every pass j are
/// the same, and each of their leaves and targets is at an address a + stride*j. A value that passes share is worked
/// out in each, with the same bits.
struct RerolledProgram {
  /// The buffer of the whole program's run-constant slots.
  static constexpr std::uint32_t frame_buffer = buffer_count;

  struct StridedAddress {
    Address first;
    std::int64_t stride = 0;
  };

  struct Loop {
    Program body{{}};  ///< with no run-constant slots; its variables and targets are indices into `addresses`
    std::vector<StridedAddress> addresses;
    std::size_t count = 0;
  };

  std::vector<Loop> loops;
  Program rest{{}};  ///< the other stores, with the same run-constant slots
};

/// Nothing if the program is short, reads the output buffer, has no repeats, or would have to do much work twice.
std::optional<RerolledProgram> rerolled(const Program& program);

}  // namespace simrun::expr
