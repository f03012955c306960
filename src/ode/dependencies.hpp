#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ode/rhs.hpp"

namespace simrun::ode {

/// Which equations of a right-hand side read each of its inputs. It walks the expressions themselves, so a sum that all
/// the equations share costs its terms once, where a sparsity pattern would be dense.
class Dependencies {
 public:
  struct Input {
    enum class Kind : std::uint8_t { state, branch, parameter };

    Kind kind = Kind::state;
    std::size_t index = 0;
  };

  explicit Dependencies(const Rhs& rhs);

  void begin_walk() { ++walk_; }
  /// Appends the equations that read `input`, except those that this walk has already reached.
  void add_readers(Input input, std::vector<std::uint32_t>& equations);

 private:
  /// A vertex is a position in the tape, or the tape's size plus the number of an equation.
  std::size_t node_count_;
  std::vector<std::uint32_t> first_user_;
  std::vector<std::uint32_t> users_;
  std::array<std::vector<std::uint32_t>, 3> inputs_;  ///< by kind and index: a position + 1, or 0 if it is not read
  std::vector<std::uint64_t> reached_in_;
  std::vector<std::uint32_t> stack_;
  std::uint64_t walk_ = 1;
};

}  // namespace simrun::ode
