#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

/// The linear algebra of the analyses. It is Eigen's, which only this folder compiles.
namespace simrun::models {

using ComplexNumber = std::complex<double>;

template <class Number>
struct MatrixEntry {
  std::uint32_t row;
  std::uint32_t column;
  Number value;
};

/// A sparse matrix. Entries at one position add up.
using MatrixEntries = std::vector<MatrixEntry<double>>;
using DenseRows = std::vector<std::vector<double>>;

/// LU factors with partial pivoting, of a matrix whose rows are first scaled alike. For `double` and `ComplexNumber`.
template <class Number>
class PivotedLu {
 public:
  PivotedLu(std::size_t size, const std::vector<MatrixEntry<Number>>& entries);
  ~PivotedLu();
  PivotedLu(const PivotedLu&) = delete;
  PivotedLu& operator=(const PivotedLu&) = delete;

  /// Not finite if the matrix is singular.
  std::vector<Number> solve(std::vector<Number> right_side) const;

 private:
  struct Factors;
  std::unique_ptr<Factors> factors_;
};

struct Eigenpair {
  ComplexNumber value;
  std::vector<ComplexNumber> vector;  ///< of length 1, if it was asked for
};

/// Nothing if the iteration fails. Without vectors, the matrix is balanced first.
std::optional<std::vector<Eigenpair>> eigenpairs_of(const DenseRows& matrix, bool with_vectors);

}  // namespace simrun::models
