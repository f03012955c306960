#include "ode/methods/routine.hpp"

#include <array>

// Neither clone fuses a multiply and an add, so both give the same bits.
#if defined(__x86_64__) && !defined(__clang__)
#define SIMRUN_WIDEST_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define SIMRUN_WIDEST_VECTORS
#endif

namespace simrun {
namespace {

/// Does `width` elements at a time, from `first` for as long as that many are left. Returns where it stopped.
template <std::size_t width>
[[gnu::always_inline]] inline std::size_t combine_blocks(std::size_t first, std::size_t n, const double* base,
                                                         double scale, std::span<const double> weights,
                                                         const double* rows, double* out) {
  for (; first + width <= n; first += width) {
    std::array<double, width> sum{};
    for (std::size_t j = 0; j < weights.size(); ++j) {
      if (weights[j] == 0) continue;
      for (std::size_t i = 0; i < width; ++i) sum[i] += weights[j] * rows[j * n + first + i];
    }
    for (std::size_t i = 0; i < width; ++i) sum[i] *= scale;
    for (std::size_t i = 0; base != nullptr && i < width; ++i) sum[i] += base[first + i];
    std::ranges::copy(sum, out + first);
  }
  return first;
}

}  // namespace

Kernel Routine::trace(const Flow& flow, const WorkLayout& layout,
                      const std::function<void(SymbolicFlow&, Expr*)>& code) {
  Exprs before;
  for (std::size_t i = 0; i < layout.size(); ++i) before.push_back(flow.cache.graph().variable(output_bank, i));
  Exprs after = before;
  SymbolicFlow symbolic(flow);
  code(symbolic, after.data());
  std::vector<Assignment> changes;
  for (std::uint32_t i = 0; i < layout.kept(); ++i) {
    if (after[i] != before[i]) changes.push_back({i, after[i]});
  }
  return Kernel(changes);
}

SIMRUN_WIDEST_VECTORS void combine(std::size_t n, const double* base, double scale, std::span<const double> weights,
                                   const double* rows, double* out) {
  std::size_t done = combine_blocks<16>(0, n, base, scale, weights, rows, out);
  done = combine_blocks<4>(done, n, base, scale, weights, rows, out);
  combine_blocks<1>(done, n, base, scale, weights, rows, out);
}

void combine(std::size_t n, const Expr* base, Expr scale, std::span<const double> weights, const Expr* rows,
             Expr* out) {
  // The last row is the one just computed. Adding it last, and alone, keeps the wait for it to one operation.
  const std::size_t last = weights.size() - 1;
  const Expr zero = literal(0, scale);
  for (std::size_t i = 0; i < n; ++i) {
    Expr sum = zero;
    for (std::size_t j = 0; j < last; ++j) sum = multiply_add(weights[j], rows[j * n + i], sum);
    out[i] = multiply_add(scale * weights[last], rows[last * n + i],
                          multiply_add(scale, sum, base != nullptr ? base[i] : zero));
  }
}

}  // namespace simrun
