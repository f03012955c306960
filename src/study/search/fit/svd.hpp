#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::study {

/// The thin singular value decomposition A = U diag(values) V^T.
class Svd {
 public:
  /// `matrix` is row-major, finite and not empty.
  Svd(std::span<const double> matrix, std::size_t columns);

  /// Column e of U, and of V.
  std::span<const double> left(std::size_t e) const { return std::span(u_).subspan(e * rows_, rows_); }
  std::span<const double> right(std::size_t e) const { return std::span(v_).subspan(e * columns_, columns_); }
  /// How many of the values are above this fraction of the largest.
  std::size_t rank(double tolerance) const;

  std::vector<double> values;  ///< falling

 private:
  std::size_t rows_;
  std::size_t columns_;
  std::vector<double> u_;
  std::vector<double> v_;
};

}  // namespace simrun::study
