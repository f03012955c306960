#include "models/analysis/matrices/matrices.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/SparseLU>
#include <algorithm>
#include <cmath>

#include "core/constants.hpp"

namespace simrun::models {
namespace {

/// A larger matrix is factored as a sparse one.
constexpr std::size_t max_dense_size = 40;

/// Osborne's iteration, by powers of 2, which round nothing.
void balance(Eigen::MatrixXd& matrix) {
  constexpr int max_sweeps = 50;
  bool has_changed = true;
  for (int sweep = 0; has_changed && sweep < max_sweeps; ++sweep) {
    has_changed = false;
    for (Eigen::Index i = 0; i < matrix.rows(); ++i) {
      const double ratio = matrix.row(i).lpNorm<1>() / matrix.col(i).lpNorm<1>();
      const int exponent = std::isnormal(ratio) ? std::ilogb(ratio) / 2 : 0;
      if (exponent == 0) continue;
      matrix.row(i) *= std::ldexp(1.0, -exponent);
      matrix.col(i) *= std::ldexp(1.0, exponent);
      has_changed = true;
    }
  }
}

}  // namespace

template <class Number>
struct PivotedLu<Number>::Factors {
  using Dense = Eigen::Matrix<Number, Eigen::Dynamic, Eigen::Dynamic>;

  std::vector<double> row_scales;
  bool is_singular = false;
  Eigen::PartialPivLU<Dense> dense;
  std::unique_ptr<Eigen::SparseLU<Eigen::SparseMatrix<Number>>> sparse;
};

template <class Number>
PivotedLu<Number>::PivotedLu(std::size_t size, const std::vector<MatrixEntry<Number>>& entries)
    : factors_(std::make_unique<Factors>()) {
  std::vector<double>& scales = factors_->row_scales;
  scales.resize(size);
  for (const auto& [row, column, value] : entries)
    scales[row] = std::max(scales[row], std::abs(std::real(value)) + std::abs(std::imag(value)));
  factors_->is_singular = !std::ranges::all_of(scales, [](double scale) { return std::isnormal(scale); });
  if (factors_->is_singular || size == 0) return;
  for (double& scale : scales) scale = std::ldexp(1.0, -std::ilogb(scale));
  const auto n = static_cast<Eigen::Index>(size);
  if (size <= max_dense_size) {
    typename Factors::Dense matrix = Factors::Dense::Zero(n, n);
    for (const auto& [row, column, value] : entries) matrix(row, column) += scales[row] * value;
    factors_->dense.compute(matrix);
    factors_->is_singular = (factors_->dense.matrixLU().diagonal().array() == Number(0)).any();
    return;
  }
  std::vector<Eigen::Triplet<Number>> triplets;
  triplets.reserve(entries.size());
  for (const auto& [row, column, value] : entries) triplets.emplace_back(row, column, scales[row] * value);
  Eigen::SparseMatrix<Number> matrix(n, n);
  matrix.setFromTriplets(triplets.begin(), triplets.end());
  factors_->sparse = std::make_unique<Eigen::SparseLU<Eigen::SparseMatrix<Number>>>(matrix);
  factors_->is_singular = factors_->sparse->info() != Eigen::Success;
}

template <class Number>
PivotedLu<Number>::~PivotedLu() = default;

template <class Number>
std::vector<Number> PivotedLu<Number>::solve(std::vector<Number> right_side) const {
  using Vector = Eigen::Matrix<Number, Eigen::Dynamic, 1>;
  for (std::size_t i = 0; i < right_side.size(); ++i)
    right_side[i] *= factors_->is_singular ? core::not_a_number : factors_->row_scales[i];
  if (factors_->is_singular || right_side.empty()) return right_side;
  const Vector given = Eigen::Map<Vector>(right_side.data(), std::ssize(right_side));
  const Vector solution = factors_->sparse ? Vector(factors_->sparse->solve(given)) : factors_->dense.solve(given);
  return {solution.data(), solution.data() + solution.size()};
}

template class PivotedLu<double>;
template class PivotedLu<ComplexNumber>;

std::optional<std::vector<Eigenpair>> eigenpairs_of(const DenseRows& matrix, bool with_vectors) {
  const Eigen::Index n = std::ssize(matrix);
  std::vector<Eigenpair> pairs;
  if (n == 0) return pairs;
  Eigen::MatrixXd copy(n, n);
  for (Eigen::Index i = 0; i < n; ++i) {
    for (Eigen::Index j = 0; j < n; ++j) copy(i, j) = matrix[i][j];
  }
  if (!copy.allFinite()) return std::nullopt;
  if (!with_vectors) balance(copy);
  const Eigen::EigenSolver<Eigen::MatrixXd> solver(copy, with_vectors);
  if (solver.info() != Eigen::Success) return std::nullopt;
  const Eigen::MatrixXcd vectors = with_vectors ? solver.eigenvectors() : Eigen::MatrixXcd(0, n);
  pairs.reserve(matrix.size());
  for (Eigen::Index k = 0; k < n; ++k) {
    const ComplexNumber* const first = vectors.data() + k * vectors.rows();
    pairs.push_back({solver.eigenvalues()[k], {first, first + vectors.rows()}});
  }
  return pairs;
}

}  // namespace simrun::models
