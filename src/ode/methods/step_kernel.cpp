#include "ode/methods/step_kernel.hpp"

#include <array>
#include <cstring>

#include "core/math/simd.hpp"

// Neither clone fuses a multiply and an add, so both give the same bits.
#if defined(__x86_64__) && !defined(__clang__)
#define SIMRUN_WIDEST_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define SIMRUN_WIDEST_VECTORS
#endif

namespace simrun::ode {
namespace {

/// Does `count` lanes, starting at the pointers given. Their sums stay in registers.
template <class Lane, std::size_t count>
[[gnu::always_inline]] inline void combine_block(std::size_t n, const double* base, double scale,
                                                 std::span<const double> weights, const double* rows, double* out) {
  constexpr std::size_t width = std::is_same_v<Lane, double> ? 1 : 4;
  std::array<Lane, count> sums{};
  Lane lane{};
  for (std::size_t j = 0; j < weights.size(); ++j) {
    if (weights[j] == 0) continue;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < count; ++i) {
      std::memcpy(&lane, rows + j * n + i * width, sizeof lane);
      sums[i] += weights[j] * lane;
    }
  }
#pragma GCC unroll 8
  for (std::size_t i = 0; i < count; ++i) {
    lane = Lane{};
    if (base != nullptr) std::memcpy(&lane, base + i * width, sizeof lane);
    lane += scale * sums[i];
    std::memcpy(out + i * width, &lane, sizeof lane);
  }
}

}  // namespace

Exprs work_variables(Graph& graph, std::size_t count) {
  Exprs variables;
  for (std::size_t i = 0; i < count; ++i) variables.push_back(graph.variable(output_buffer, i));
  return variables;
}

std::vector<Assignment> changes_between(std::span<const Expr> before, std::span<const Expr> after) {
  std::vector<Assignment> changes;
  for (std::uint32_t i = 0; i < after.size(); ++i) {
    if (after[i] != before[i]) changes.push_back({i, after[i]});
  }
  return changes;
}

Kernel StepKernel::trace(const Rhs& rhs, const WorkLayout& layout, const std::function<void(RhsTracer&, Expr*)>& code) {
  const Exprs before = work_variables(rhs.cache.graph(), layout.size());
  Exprs after = before;
  RhsTracer symbolic(rhs);
  code(symbolic, after.data());
  return Kernel(changes_between(before, std::span(after).first(layout.kept())), Backend::paired);
}

SIMRUN_WIDEST_VECTORS void combine(std::size_t n, const double* base, double scale, std::span<const double> weights,
                                   const double* rows, double* out) {
  std::size_t i = 0;
  const auto base_at = [&] { return base != nullptr ? base + i : nullptr; };
  for (; i + 16 <= n; i += 16) combine_block<Double4, 4>(n, base_at(), scale, weights, rows + i, out + i);
  if (n - i >= 12) {
    combine_block<Double4, 3>(n, base_at(), scale, weights, rows + i, out + i);
  } else if (n - i >= 8) {
    combine_block<Double4, 2>(n, base_at(), scale, weights, rows + i, out + i);
  } else if (n - i >= 4) {
    combine_block<Double4, 1>(n, base_at(), scale, weights, rows + i, out + i);
  }
  for (i = n - n % 4; i < n; ++i) combine_block<double, 1>(n, base_at(), scale, weights, rows + i, out + i);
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

}  // namespace simrun::ode
