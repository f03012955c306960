#include "models/analysis/pencil.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/random/random.hpp"

namespace simrun::models {
namespace {

/// A larger pencil has only its rightmost eigenvalues found.
constexpr std::size_t max_dense_pencil = 400;

/// A difference that is only rounding is 0, so that ranks can be read from zeros.
void subtract_multiple(std::vector<double>& row, double factor, const std::vector<double>& other) {
  for (std::size_t j = 0; factor != 0 && j < row.size(); ++j) {
    const double difference = row[j] - factor * other[j];
    row[j] = std::abs(difference) <= 1e-13 * std::abs(row[j]) ? 0 : difference;
  }
}

/// Takes the infinite eigenvalues out of a pencil, at any index. Each row that has no mass is a constraint, which
/// eliminates a variable. That may leave another row with none.
class Deflation {
 public:
  explicit Deflation(const Pencil& pencil)
      : mass_(pencil.size, std::vector<double>(pencil.size)), jacobian_(mass_), pivots_(pencil.size) {
    for (const auto& [row, column, value] : pencil.mass) mass_[row][column] += value;
    for (const auto& [row, column, value] : pencil.jacobian) jacobian_[row][column] += value;
  }

  /// The inverse of the mass times the Jacobian, of what is left.
  std::optional<DenseRows> reduce() {
    for (std::size_t before = SIZE_MAX; std::exchange(before, mass_.size()) != mass_.size();) {
      diagonalize_mass();
      for (std::size_t row = mass_.size(); row-- > 0;) {
        if (!pivots_[row] && !eliminate_constraint(row)) return std::nullopt;
      }
    }
    DenseRows matrix(mass_.size());
    for (std::size_t row = 0; row < matrix.size(); ++row) {
      const std::size_t column = pivots_[row].value_or(0);
      matrix[column] = jacobian_[row];
      for (double& entry : matrix[column]) entry /= mass_[row][column];
    }
    return matrix;
  }

 private:
  /// Gauss-Jordan elimination.
  void diagonalize_mass() {
    for (std::size_t row = 0; row < mass_.size(); ++row) {
      const auto largest = std::ranges::max_element(mass_[row], {}, [](double entry) { return std::abs(entry); });
      const auto column = static_cast<std::size_t>(largest - mass_[row].begin());
      pivots_[row] = *largest != 0 ? std::optional(column) : std::nullopt;
      for (std::size_t other = 0; *largest != 0 && other < mass_.size(); ++other) {
        const double factor = other != row ? mass_[other][column] / *largest : 0;
        subtract_multiple(mass_[other], factor, mass_[row]);
        subtract_multiple(jacobian_[other], factor, jacobian_[row]);
      }
    }
  }

  /// A variable whose derivative is in no equation goes first.
  bool eliminate_constraint(std::size_t row) {
    const std::vector<double> constraint = jacobian_[row];
    const auto merit = [&](std::size_t j) {
      const auto has_mass = [&](const std::vector<double>& masses) { return masses[j] != 0; };
      return constraint[j] == 0 ? 0 : std::abs(constraint[j]) * (std::ranges::any_of(mass_, has_mass) ? 1e-10 : 1);
    };
    std::size_t column = 0;
    for (std::size_t j = 1; j < constraint.size(); ++j)
      column = constraint[j] != 0 && merit(j) > merit(column) ? j : column;
    if (constraint[column] == 0) return false;
    for (DenseRows* matrix : {&mass_, &jacobian_}) {
      matrix->erase(matrix->begin() + static_cast<std::ptrdiff_t>(row));
      for (std::vector<double>& other : *matrix) {
        subtract_multiple(other, other[column] / constraint[column], constraint);
        other.erase(other.begin() + static_cast<std::ptrdiff_t>(column));
      }
    }
    return true;
  }

  DenseRows mass_;
  DenseRows jacobian_;
  std::vector<std::optional<std::size_t>> pivots_;  ///< of each row of the mass
};

struct RitzValue {
  ComplexNumber value;
  bool has_converged;
};

/// Takes the basis out of `vector`, twice over, and scales it to length 1. Returns the coefficients, then the length.
std::vector<double> orthonormalize(std::vector<double>& vector, const DenseRows& basis) {
  std::vector<double> coefficients(basis.size());
  for (std::size_t k = 0; k < 2 * basis.size(); ++k) {
    const std::vector<double>& other = basis[k % basis.size()];
    const double overlap = std::inner_product(other.begin(), other.end(), vector.begin(), 0.0);
    coefficients[k % basis.size()] += overlap;
    for (std::size_t i = 0; i < vector.size(); ++i) vector[i] -= overlap * other[i];
  }
  const double length = std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  for (double& value : vector) value = length > 0 ? value / length : 0;
  coefficients.push_back(length);
  return coefficients;
}

/// Arnoldi's method on (jacobian - shift*mass)^-1 mass, which finds the eigenvalues near the shift. With `width`
/// vectors to start from, it finds an eigenvalue up to that many times. They are given by falling real part.
std::vector<RitzValue> ritz_values(const Pencil& pencil, double shift, std::size_t width, std::size_t steps) {
  MatrixEntries shifted = pencil.jacobian;
  for (const auto& [row, column, value] : pencil.mass) shifted.push_back({row, column, -shift * value});
  const PivotedLu<double> lu(pencil.size, shifted);
  const auto apply_to = [&](const std::vector<double>& x) {
    std::vector<double> image(x.size());
    for (const auto& [row, column, value] : pencil.mass) image[row] += value * x[column];
    return lu.solve(image);
  };
  core::RandomStream random({}, "arnoldi");
  DenseRows basis;
  DenseRows projected(steps + width, std::vector<double>(steps));
  for (std::size_t k = 0; k < steps + width; ++k) {
    std::vector<double> next = k < width ? std::vector<double>(pencil.size) : basis[k - width];
    if (k < width) std::ranges::generate(next, [&] { return random.uniform() - 0.5; });
    next = apply_to(next);
    const std::vector<double> coefficients = orthonormalize(next, basis);
    for (std::size_t i = 0; k >= width && i <= k; ++i) projected[i][k - width] = coefficients[i];
    basis.push_back(std::move(next));
  }
  const DenseRows square(projected.begin(), projected.end() - static_cast<std::ptrdiff_t>(width));
  const std::vector<Eigenpair> pairs = eigenpairs_of(square, true).value_or(std::vector<Eigenpair>{});
  double largest = 0;
  for (const Eigenpair& pair : pairs) largest = std::max(largest, std::abs(pair.value));
  std::vector<RitzValue> found;
  for (const auto& [value, vector] : pairs) {
    double miss = 0;
    for (std::size_t i = steps; i < projected.size(); ++i)
      miss += std::abs(std::inner_product(vector.begin(), vector.end(), projected[i].begin(), ComplexNumber()));
    if (std::abs(value) > 1e-5 * largest) found.push_back({shift + 1.0 / value, miss <= 1e-9 * std::abs(value)});
  }
  std::ranges::sort(found, std::greater{}, [](const RitzValue& ritz) { return ritz.value.real(); });
  return found;
}

/// By Gershgorin's discs, in the rows that have a mass.
double spectral_bound(const Pencil& pencil) {
  std::vector<double> sums(pencil.size);
  for (const auto& entry : pencil.jacobian) sums[entry.row] += std::abs(entry.value);
  double bound = 0;
  for (const auto& entry : pencil.mass)
    bound = std::max(bound, entry.value != 0 ? sums[entry.row] / std::abs(entry.value) : 0);
  return bound;
}

/// The first shifts close in on the eigenvalues nearest to 0. The others climb the real axis, to find any that lie
/// further out but further right.
std::vector<ComplexNumber> rightmost_eigenvalues(const Pencil& pencil, std::size_t wanted) {
  constexpr int max_refinements = 4;
  const double bound = spectral_bound(pencil);
  std::vector<ComplexNumber> found;
  const auto keep = [&](const std::vector<RitzValue>& values) {
    const std::vector<ComplexNumber> known = found;
    for (const RitzValue& ritz : values) {
      const auto is_same = [&](ComplexNumber other) {
        return std::abs(other - ritz.value) <= 1e-7 * std::abs(other) + 1e-14 * bound;
      };
      if (ritz.has_converged && std::ranges::none_of(known, is_same)) found.push_back(ritz.value);
    }
  };
  double shift = 1e-9 * bound;
  for (int round = 0; round < max_refinements; ++round) {
    std::vector<RitzValue> near = ritz_values(pencil, shift, 3, 60 + 5 * wanted);
    keep(near);
    near.resize(std::min(wanted, near.size()));
    const auto pending = std::ranges::find(near, false, &RitzValue::has_converged);
    if (pending == near.end() || pending->value.imag() != 0) break;
    shift = pending->value.real() + std::max(0.3 * std::abs(pending->value - near.back().value), 1e-7 * bound);
  }
  double reach = bound;
  for (const ComplexNumber value : found) reach = std::min(reach, std::abs(value));
  reach = found.empty() ? 1e-9 * bound : std::max(100 * reach, 1e-6 * bound);
  while (reach < 4 * bound) {
    keep(ritz_values(pencil, reach, 1, 50));
    reach *= 8;
  }
  return found;
}

}  // namespace

std::optional<std::vector<ComplexNumber>> eigenvalues_of(const Pencil& pencil, std::size_t wanted) {
  if (!std::ranges::all_of(pencil.jacobian, [](const auto& entry) { return std::isfinite(entry.value); }))
    return std::nullopt;
  std::vector<ComplexNumber> values;
  if (pencil.mass.empty()) return values;
  if (pencil.size > max_dense_pencil) {
    values = rightmost_eigenvalues(pencil, wanted);
    return values.empty() ? std::nullopt : std::optional(values);
  }
  const std::optional<DenseRows> matrix = Deflation(pencil).reduce();
  const auto pairs = matrix ? eigenpairs_of(*matrix, false) : std::nullopt;
  if (!pairs) return std::nullopt;
  for (const Eigenpair& pair : *pairs) values.push_back(pair.value);
  return values;
}

}  // namespace simrun::models
