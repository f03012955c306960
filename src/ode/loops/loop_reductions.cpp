#include "ode/loops/loop_reductions.hpp"

#include <algorithm>
#include <numbers>

#include "core/math/elementary.hpp"

namespace simrun::ode {
namespace {

/// Gaussian elimination with partial pivoting. Each row ends with its right-hand sides, which become the solutions.
void eliminate_in_place(std::vector<std::vector<double>>& rows) {
  const auto subtract = [&](std::size_t from, std::size_t pivot) {
    const double factor = rows[from][pivot] / rows[pivot][pivot];
    for (std::size_t k = pivot; k < rows[from].size(); ++k) rows[from][k] -= factor * rows[pivot][k];
  };
  for (std::size_t p = 0; p < rows.size(); ++p) {
    std::swap(rows[p], *std::ranges::max_element(std::span(rows).subspan(p), {},
                                                 [&](const auto& row) { return std::abs(row[p]); }));
    for (std::size_t r = p + 1; r < rows.size(); ++r) subtract(r, p);
  }
  for (std::size_t p = rows.size(); p-- > 0;) {
    for (std::size_t k = rows.size(); k < rows[p].size(); ++k) {
      for (std::size_t later = p + 1; later < rows.size(); ++later) rows[p][k] -= rows[p][later] * rows[later][k];
      rows[p][k] /= rows[p][p];
    }
  }
}

}  // namespace

LoopReductions::LoopReductions(LoopRhs& rhs)
    : rhs_(rhs),
      loops_(rhs.system().cache.get({&rhs.system().totals, 0}, [&] { return compile_loops(rhs.system().totals); }),
             false),
      values_(rhs.system().total_count) {}

std::span<const double> LoopReductions::at(double t, const double* state) {
  rhs_.evaluate(loops_, t, state, values_.data());
  return values_;
}

const Interpolant& LoopReductions::along(const Interpolant& step) {
  const std::size_t count = rhs_.system().total_degree * (step.dense_count + 1) - 1;
  return curves_.fit(step, values_.size(), count, std::bind_front(&LoopReductions::at, this));
}

const Interpolant& LoopReductions::along(const Interpolant& step,
                                         const std::function<const double*(double)>& state_at) {
  const std::size_t count = rhs_.system().total_degree * (step.dense_count + 1) - 1;
  return curves_.fit(step, values_.size(), count, [&](double t, const double* /*none*/) { return at(t, state_at(t)); });
}

const Interpolant& SampledCurves::fit(const Interpolant& step, std::size_t size, std::size_t dense_count,
                                      const std::function<std::span<const double>(double, const double*)>& sample) {
  const std::size_t count = dense_count;
  curves_.resize((2 + count) * size);
  step_ = {step.start_time,           step.end_time, size, curves_.data(), curves_.data() + size,
           curves_.data() + 2 * size, count};
  std::ranges::copy(sample(step.start_time, step.start), curves_.data());
  std::ranges::copy(sample(step.end_time, step.end), curves_.data() + size);
  state_.resize(step.size);
  std::vector<std::vector<double>> rows(count);
  for (std::size_t r = 0; r < count; ++r) {
    const double u =
        (1 - elementary().cos(std::numbers::pi * static_cast<double>(r + 1) / static_cast<double>(count + 1))) / 2;
    double basis = u * (1 - u);
    for (std::size_t k = 0; k < count; basis *= k++ % 2 == 0 ? u : 1 - u) rows[r].push_back(basis);
    step.fill(u, state_.data());
    const std::span<const double> values = sample(step.time_at(u), state_.data());
    for (std::size_t i = 0; i < size; ++i)
      rows[r].push_back((values[i] - step_.start[i]) - u * (step_.end[i] - step_.start[i]));
  }
  eliminate_in_place(rows);
  for (std::size_t k = 0; k < count; ++k) std::copy_n(rows[k].data() + count, size, curves_.data() + (2 + k) * size);
  return step_;
}

}  // namespace simrun::ode
