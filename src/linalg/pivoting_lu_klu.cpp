#include <dlfcn.h>
#include <klu.h>

#include <algorithm>

#include "core/diagnostic.hpp"
#include "linalg/linear_solver.hpp"

/// A function of KLU. Few runs need the library, and it and its four dependencies would add a tenth to the time of a
/// small one, so it is not linked, but loaded at its first use.
#define SIMRUN_KLU(name)                                                                \
  ([] {                                                                                 \
    static const auto address = reinterpret_cast<decltype(&::name)>(klu_symbol(#name)); \
    return address;                                                                     \
  }())

namespace simrun::linalg {
namespace {

/// The library is looked for where the build found it, and then by its name.
void* klu_symbol(const char* name) {
  static void* const library = [] {
    void* const found = dlopen(SIMRUN_KLU_FILE, RTLD_LAZY | RTLD_LOCAL);
    return found != nullptr ? found : dlopen(SIMRUN_KLU_NAME, RTLD_LAZY | RTLD_LOCAL);
  }();
  void* const symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol == nullptr)
    fail_run("this system is factored by KLU, and " SIMRUN_KLU_NAME " cannot be loaded; install SuiteSparse");
  return symbol;
}

/// KLU takes columns, and our rows serve as those of the transpose. The pivots of one factoring are used again for as
/// long as they keep the factors small.
template <class Number>
class Klu final : public LinearSolver<Number> {
 public:
  explicit Klu(const SparsePattern& jacobian) {
    for (std::uint32_t row = 0; row < jacobian.size(); ++row) {
      diagonals_.push_back(SIZE_MAX);
      for (std::uint32_t p = jacobian.row_starts[row]; p < jacobian.row_starts[row + 1]; ++p) {
        if (jacobian.columns[p] == row) diagonals_.back() = indices_.size();
        positions_.push_back(static_cast<std::uint32_t>(indices_.size()));
        indices_.push_back(static_cast<int>(jacobian.columns[p]));
      }
      if (diagonals_.back() == SIZE_MAX) {
        diagonals_.back() = indices_.size();
        indices_.push_back(static_cast<int>(row));
      }
      starts_.push_back(static_cast<int>(indices_.size()));
    }
    entries_.resize(indices_.size());
    SIMRUN_KLU(klu_defaults)(&common_);
    symbolic_ = SIMRUN_KLU(klu_analyze)(size(), starts_.data(), indices_.data(), &common_);
    if (symbolic_ == nullptr) refuse_size();
  }

  Klu(const Klu&) = delete;
  Klu& operator=(const Klu&) = delete;
  ~Klu() override {
    free_factors();
    free_symbolic_(&symbolic_, &common_);
  }

  bool factor(Number shift, const double* jacobian) override {
    std::ranges::fill(entries_, Number{});
    for (std::size_t k = 0; k < positions_.size(); ++k) entries_[positions_[k]] = -jacobian[k];
    for (const std::size_t position : diagonals_) entries_[position] += shift;
    if (numeric_ != nullptr && refactor()) return true;
    free_factors();
    numeric_ = (is_real ? SIMRUN_KLU(klu_factor) : SIMRUN_KLU(klu_z_factor))(starts_.data(), indices_.data(), values(),
                                                                             symbolic_, &common_);
    if (common_.status == KLU_OUT_OF_MEMORY || common_.status == KLU_TOO_LARGE) refuse_size();
    if (numeric_ != nullptr) first_growth_ = inverse_growth();
    return numeric_ != nullptr;
  }

  void solve(Number* x) override {
    if (numeric_ == nullptr) return;
    if constexpr (is_real) {
      SIMRUN_KLU(klu_tsolve)(symbolic_, numeric_, size(), 1, x, &common_);
    } else {
      SIMRUN_KLU(klu_z_tsolve)(symbolic_, numeric_, size(), 1, reinterpret_cast<double*>(x), 0, &common_);
    }
  }

  double factor_work() const override { return symbolic_->est_flops / 2 + solve_work(); }
  double solve_work() const override { return symbolic_->lnz + symbolic_->unz + symbolic_->nzoff; }

 private:
  static constexpr bool is_real = std::is_same_v<Number, double>;

  [[noreturn]] static void refuse_size() {
    fail_run("the LU factors of this system do not fit in memory; bdf can do without them");
  }

  int size() const { return static_cast<int>(diagonals_.size()); }
  double* values() { return reinterpret_cast<double*>(entries_.data()); }
  void free_factors() { free_numeric_(&numeric_, &common_); }

  double inverse_growth() {
    (is_real ? SIMRUN_KLU(klu_rgrowth) : SIMRUN_KLU(klu_z_rgrowth))(starts_.data(), indices_.data(), values(),
                                                                    symbolic_, numeric_, &common_);
    return common_.rgrowth;
  }

  bool refactor() {
    const auto function = is_real ? SIMRUN_KLU(klu_refactor) : SIMRUN_KLU(klu_z_refactor);
    return function(starts_.data(), indices_.data(), values(), symbolic_, numeric_, &common_) != 0 &&
           inverse_growth() > 1e-3 * first_growth_;
  }

  std::vector<int> starts_{0};
  std::vector<int> indices_;
  std::vector<Number> entries_;
  std::vector<std::uint32_t> positions_;  ///< of the Jacobian's entries
  std::vector<std::size_t> diagonals_;
  double first_growth_ = 0;  ///< its reciprocal, when the pivots were chosen
  /// These two are looked up first, so that the destructor cannot fail.
  decltype(&klu_free_symbolic) free_symbolic_ = SIMRUN_KLU(klu_free_symbolic);
  decltype(&klu_free_numeric) free_numeric_ = is_real ? SIMRUN_KLU(klu_free_numeric) : SIMRUN_KLU(klu_z_free_numeric);
  klu_common common_{};
  klu_symbolic* symbolic_ = nullptr;
  klu_numeric* numeric_ = nullptr;
};

}  // namespace

bool has_pivoting_lu() { return true; }

template <class Number>
std::unique_ptr<LinearSolver<Number>> make_pivoting_lu(const SparsePattern& jacobian) {
  return std::make_unique<Klu<Number>>(jacobian);
}

template std::unique_ptr<LinearSolver<double>> make_pivoting_lu(const SparsePattern&);
template std::unique_ptr<LinearSolver<std::complex<double>>> make_pivoting_lu(const SparsePattern&);

}  // namespace simrun::linalg
