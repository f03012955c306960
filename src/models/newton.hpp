#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "expr/eval/interval.hpp"
#include "expr/eval/kernel.hpp"
#include "models/analysis/matrices/matrices.hpp"
#include "sim/graph/process.hpp"

namespace simrun::models {

struct RootProblem {
  Kernel code;            ///< gives the equations, then their Jacobian's entries
  MatrixEntries pattern;  ///< of those entries
  Program equations;
  std::optional<double> f_tolerance{};
  std::optional<double> x_tolerance{};
  std::optional<double> relative_tolerance{};
  double max_iterations = 0;
  std::optional<Interval> bracket{};
};

/// Each step is an iteration. The problem must outlive the process.
std::unique_ptr<Process> make_newton(const RootProblem& problem, const ProcessSetup& setup);

}  // namespace simrun::models
