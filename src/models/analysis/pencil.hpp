#pragma once

#include <optional>
#include <vector>

#include "models/analysis/matrices/matrices.hpp"

namespace simrun::models {

/// The linear equations mass*x' = jacobian*x. The mass matrix may be singular.
struct Pencil {
  std::size_t size = 0;
  MatrixEntries jacobian;
  MatrixEntries mass;
};

/// Its finite eigenvalues, in no order: all of them, or for a large pencil the rightmost `wanted` and some others.
/// Nothing if it is singular, or they cannot be found.
std::optional<std::vector<ComplexNumber>> eigenvalues_of(const Pencil& pencil, std::size_t wanted);

}  // namespace simrun::models
