#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "core/math/simd.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

/// Allocates offsets in a work array.
class WorkLayout {
 public:
  std::size_t take(std::size_t count = 1) { return std::exchange(size_, size_ + count); }
  /// What is taken from now on is scratch, which no later call reads.
  std::size_t take_scratch(std::size_t count) {
    kept_ = std::min(kept_, size_);
    return take(count);
  }

  std::size_t size() const { return size_; }
  std::size_t kept() const { return std::min(kept_, size_); }

 private:
  std::size_t size_ = 0;
  std::size_t kept_ = SIZE_MAX;
};

/// A work array as expressions, to trace code on.
Exprs work_variables(Graph& graph, std::size_t count);
/// The assignments that traced code has made to it.
std::vector<Assignment> changes_between(std::span<const Expr> before, std::span<const Expr> after);

/// A part of a method, written once as `code(rhs, work)` for any kind of number.
///
/// For a small system it is run on expressions, which traces it and the equations into one graph, and that graph is
/// compiled. For a large one, that would be slow to compile and no faster, so it runs as it is and calls the equations.
class StepKernel {
 public:
  /// `operations` is a rough count of what tracing would give.
  template <class Code>
  StepKernel(const StepperSetup& setup, CodeCache::Key key, const WorkLayout& layout, std::size_t operations,
             const Code& code)
      : branches_(setup.branches) {
    constexpr std::size_t max_operations = 4000;
    if (operations <= max_operations && setup.rhs.code() == nullptr) {
      kernel_ = &setup.rhs.cache.get(key, [&] { return trace(setup.rhs, layout, code); });
      traced_.emplace(*kernel_, setup.parameters);
    } else {
      direct_ = [code, rhs = RhsEvaluator(setup.rhs, setup.parameters, setup.branches)](double* work) mutable {
        code(rhs, work);
      };
    }
  }

  void operator()(double* work, std::size_t times = 1) {
    if (traced_) return (*traced_)(nullptr, nullptr, branches_, work, times);
    for (std::size_t i = 0; i < times; ++i) direct_(work);
  }

  bool is_traced() const { return traced_.has_value(); }
  /// Null unless it was traced into machine code.
  const Kernel* native_kernel() const { return kernel_ != nullptr && kernel_->is_native() ? kernel_ : nullptr; }
  /// Makes a traced kernel serve another run.
  void set_parameters(std::span<const double> parameters) {
    if (traced_) traced_->set_parameters(parameters);
  }

 private:
  static Kernel trace(const Rhs& rhs, const WorkLayout& layout, const std::function<void(RhsTracer&, Expr*)>& code);

  const double* branches_;
  const Kernel* kernel_ = nullptr;
  std::optional<Evaluator> traced_;
  std::function<void(double*)> direct_;
};

/// out = base + scale*(weights[0]*rows[0] + weights[1]*rows[1] + ...), where each row has n elements.
/// `base` may be null for none, and may be `out`.
void combine(std::size_t n, const double* base, double scale, std::span<const double> weights, const double* rows,
             double* out);
void combine(std::size_t n, const Expr* base, Expr scale, std::span<const double> weights, const Expr* rows, Expr* out);

/// The reciprocals of the errors that a step from `start` to `end` may make.
///
/// The end counts only at a tight tolerance. If one stage explodes, the end and the error estimate are both multiples
/// of it, and their ratio can be below a loose `rtol` however wrong the step is.
template <class Number>
void error_weights(std::size_t n, Number rtol, const Number* atol, const Number* start, const Number* end,
                   Number* weights) {
  const Number end_rtol = -larger(-rtol, literal(-1e-6, rtol));
  for (std::size_t i = 0; i < n; ++i)
    weights[i] = 1.0 / larger(multiply_add(rtol, abs(start[i]), atol[i]), multiply_add(end_rtol, abs(end[i]), atol[i]));
}

template <class Number>
Number mean_square(std::size_t n, const Number* values, const Number* weights) {
  // Two sums, so that an addition need not wait for the one before.
  Number sum = literal(0, values[0]);
  Number other = sum;
  for (std::size_t i = 0; i < n; ++i) {
    const Number weighted = values[i] * weights[i];
    other = std::exchange(sum, multiply_add(weighted, weighted, other));
  }
  return (sum + other) * (1.0 / static_cast<double>(n));
}

}  // namespace simrun::ode
