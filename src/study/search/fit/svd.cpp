#include "study/search/fit/svd.hpp"

#include <Eigen/SVD>
#include <algorithm>

namespace simrun::study {

Svd::Svd(std::span<const double> matrix, std::size_t columns) : rows_(matrix.size() / columns), columns_(columns) {
  using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Eigen::MatrixXd copy =
      Eigen::Map<const RowMajor>(matrix.data(), static_cast<Eigen::Index>(rows_), static_cast<Eigen::Index>(columns));
  const Eigen::BDCSVD<Eigen::MatrixXd> svd(copy, Eigen::ComputeThinU | Eigen::ComputeThinV);
  const auto keep = [](const auto& part) { return std::vector<double>(part.data(), part.data() + part.size()); };
  values = keep(svd.singularValues());
  u_ = keep(svd.matrixU());
  v_ = keep(svd.matrixV());
}

std::size_t Svd::rank(double tolerance) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(values, [&](double value) { return value > tolerance * values.front(); }));
}

}  // namespace simrun::study
