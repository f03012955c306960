#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "expr/eval/batch_kernel.hpp"
#include "ode/system.hpp"

namespace simrun::ode {

/// One lane's part of a work array whose elements are SIMD packs.
class LaneView {
 public:
  LaneView() = default;
  explicit LaneView(double* first) : first_(first) {}

  double& operator[](std::size_t i) const { return first_[i * lane_count]; }
  LaneView from(std::size_t i) const { return LaneView(&(*this)[i]); }

  void write(std::size_t first, std::span<const double> values) const {
    for (std::size_t i = 0; i < values.size(); ++i) (*this)[first + i] = values[i];
  }
  void read(std::size_t first, std::span<double> values) const {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = (*this)[first + i];
  }

 private:
  double* first_ = nullptr;
};

/// Visits each range of neighbouring groups that are needed. One call serves it, so that the CPU can overlap them.
template <class IsNeeded, class Visit>
void for_each_range_of_groups(std::size_t groups, const IsNeeded& is_needed, const Visit& visit) {
  for (std::size_t first = 0, end = 0; first < groups; first = ++end) {
    while (end < groups && is_needed(end)) ++end;
    if (end > first) visit(first, end);
  }
}

/// Traced code, compiled for lanes. It reads and writes a work array, and reads the mode vector.
struct LaneCode {
  /// The buffer that has new inputs for each repeat.
  static constexpr std::uint32_t input_buffer = state_buffer;

  struct Shape {
    std::size_t work_size = 0;
    std::size_t repeats = 1;      ///< of the code, in one round
    std::size_t input_count = 0;  ///< of each repeat; they are kept in turn after the work array
  };

  LaneCode(Program traced, Shape sizes);
  LaneCode(const LaneCode&) = delete;
  LaneCode& operator=(const LaneCode&) = delete;

  /// Of the work array and the inputs.
  std::size_t size() const { return shape.work_size + shape.repeats * shape.input_count; }

  Program program;
  Shape shape;
  std::vector<std::uint32_t> read;  ///< the elements of the work array that it reads
  std::size_t branch_count;
  BatchKernel kernel;
};

/// Some SIMD lanes, each of which may hold a run. Runs in different modes, or under different methods, have different
/// code, and each code has its own work arrays.
class SimdLanes {
 public:
  explicit SimdLanes(std::size_t width);
  ~SimdLanes();
  SimdLanes(const SimdLanes&) = delete;
  SimdLanes& operator=(const SimdLanes&) = delete;

  /// Gives a vacant lane to a run, and returns its work array. The code must outlive this.
  LaneView occupy(std::size_t lane, const LaneCode& code, std::span<const double> parameters, const double* branches);
  void vacate(std::size_t lane);
  /// Runs each lane's code for one round. The work arrays of vacant lanes may change.
  void run();

 private:
  struct Pool;

  std::size_t groups_;
  std::vector<std::unique_ptr<Pool>> pools_;
  std::vector<Pool*> pool_of_;  ///< each lane; null if it is vacant
};

}  // namespace simrun::ode
