// Taylor's method (Jorba and Zou, 2005). With time counted in units of H from the start of a step, the coefficients
// of the solution follow from those of the equations: x_{k+1} = H f_k / (k + 1). The order p is -ln(rtol)/2 + 1, and
// the step is the longest for which the last two terms are within the tolerance.
//
// Those terms say nothing where they happen to vanish, as for x' = t^30 at 0, or where there is no series, as for
// sqrt(x) at 0. So a step must also pass a test of its defect, x'(t) - f(t, x(t)).

#include <algorithm>
#include <cmath>

#include "core/math/elementary.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/taylor_coefficients.hpp"
#include "ode/methods/adaptive_stepper.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

/// The code of a step has about order^2/2 operations for each one of the equations.
constexpr std::size_t max_taylor_operations = 10'000;

std::size_t taylor_order(double rtol) {
  return static_cast<std::size_t>(std::max(4.0, std::ceil(1 - elementary().log(rtol) / 2)));
}

struct TaylorScheme : AdaptiveLayout {
  std::size_t order;
  std::size_t unit = layout.take();  ///< H, a power of 2, which keeps the coefficients within the range of doubles
  std::size_t coefficients = layout.take(order * n);  ///< x_1 of every state, then x_2, and so on
  /// What rounding has taken from each state, before the step and after it.
  std::size_t lost = layout.take(n), next_lost = layout.take(n);
  /// The fastest relative rise, and fall, of any square root, per H. Its series runs on through 0, and it does not.
  std::size_t root_rates = layout.take(2);
  std::size_t dense = layout.take_scratch((order - 1) * n);
  std::size_t rates = layout.take(n), errors = layout.take(n);

  std::size_t coefficient(std::size_t k, std::size_t i) const { return coefficients + (k - 1) * n + i; }

  Kernel compile_series(const Rhs& rhs) const {
    Graph& graph = rhs.cache.graph();
    const auto work = [&](std::size_t offset) { return graph.variable(output_buffer, offset); };
    std::vector<Exprs> states(n);
    for (std::size_t i = 0; i < n; ++i) states[i].push_back(work(start + i));
    TaylorCoefficients series([&](Expr variable, std::size_t k) {
      const Address address = variable.node().address();
      if (address.buffer == state_buffer) return states[address.index][k];
      if (address.buffer == time_buffer && k < 2) return work(k == 0 ? t : unit);
      return k == 0 ? variable : graph.constant(0);
    });
    std::vector<Assignment> assignments;
    for (std::size_t k = 1; k <= order; ++k) {
      const Expr factor = work(unit) * (1 / static_cast<double>(k));
      for (std::size_t i = 0; i < n; ++i) {
        states[i].push_back(factor * series(rhs.derivatives()[i], k - 1));
        assignments.push_back({static_cast<std::uint32_t>(coefficient(k, i)), states[i].back()});
      }
    }
    Expr rising = graph.constant(0);
    Expr falling = rising;
    for (const Expr node : graph.tape(rhs.derivatives()).originals) {
      if (node.op() != Op::sqrt || node.is_run_constant()) continue;
      const Expr rate = finite_or_zero(series(node, 1) / series(node, 0));
      rising = max(rising, rate);
      falling = max(falling, -rate);
    }
    assignments.push_back({static_cast<std::uint32_t>(root_rates), rising});
    assignments.push_back({static_cast<std::uint32_t>(root_rates + 1), falling});
    return Kernel(assignments);
  }

  template <class Evaluator, class Number>
  void attempt(Evaluator& rhs, Number* w) const {
    const Number s = w[h] / w[unit];
    for (std::size_t i = 0; i < n; ++i) {
      // Horner's rule for q = (x(s) - x_0)/s and its slope.
      Number q = w[coefficient(order, i)];
      Number rate = literal(0, s);
      for (std::size_t k = order - 1; k > 0; --k) {
        rate = multiply_add(rate, s, q);
        q = multiply_add(q, s, w[coefficient(k, i)]);
      }
      const Number change = multiply_add(q, s, w[lost + i]);
      w[end + i] = w[start + i] + change;
      w[next_lost + i] = change - (w[end + i] - w[start + i]);
      w[errors + i] = s * multiply_add(rate, s, q);
    }
    rhs.derivative(w[t] + w[h], w + end, w + rates);
    // Over the step, a defect that grows as a power of time adds up to a fraction of its last value.
    for (std::size_t i = 0; i < n; ++i) w[errors + i] = 0.25 * subtract_product(w[h], w[rates + i], w[errors + i]);
    error_weights<Number>(n, w[rtol], w + atol, w + start, w + end, w + weights);
    w[squared_error] = mean_square<Number>(n, w + errors, w + weights);
  }
};

class Taylor final : public AdaptiveStepper {
 public:
  Taylor(const StepperSetup& setup, std::size_t order)
      : AdaptiveStepper(setup, "taylor", static_cast<int>(order), false),
        scheme_{{n_}, order},
        series_(
            setup.rhs.cache.get({setup.settings.method, 2 * order}, [&] { return scheme_.compile_series(setup.rhs); }),
            setup.parameters),
        attempt_(setup, {setup.settings.method, 2 * order + 1}, scheme_.layout,
                 2 * order * n_ + setup.rhs.tape().nodes.size(),
                 [s = scheme_](auto& rhs, auto* w) { s.attempt(rhs, w); }),
        terms_(order) {
    allocate(scheme_, order * order / 4, 2 * order * n_);
    step_.dense = work(scheme_.dense);
    step_.dense_count = order - 1;
  }

  const Interpolant& interpolant() override {
    if (std::exchange(has_dense_, true)) return step_;
    for (std::size_t i = 0; i < n_; ++i) write_nested_form(i);
    return step_;
  }

  double spectral_radius() override { return 0; }

 private:
  /// Divides the polynomial by u and by 1 - u in turn. The remainders are the coefficients of `Interpolant`.
  void write_nested_form(std::size_t i) {
    const double s = *work(scheme_.h) / *work(scheme_.unit);
    double power = 1;
    for (std::size_t k = 0; k < terms_.size(); ++k) terms_[k] = *work(scheme_.coefficient(k + 1, i)) * (power *= s);
    double sense = 1;
    for (std::size_t first = 0; first < terms_.size(); ++first) {
      const bool divides_at_one = first % 2 == 0;
      for (std::size_t k = terms_.size() - 1; divides_at_one && k > first; --k) terms_[k - 1] += terms_[k];
      if (first > 0) *work(scheme_.dense + (first - 1) * n_ + i) = sense * terms_[first];
      if (divides_at_one) sense = -sense;
    }
  }

  /// The largest coefficient k of any state, in tolerances. NaN if one is.
  double largest_term(std::size_t k) const {
    double largest = 0;
    for (std::size_t i = 0; i < n_; ++i) {
      const double size = std::max(std::abs(step_.start[i]), std::abs(*work(scheme_.coefficient(1, i))));
      largest = max(
          largest, std::abs(*work(scheme_.coefficient(k, i))) / (*work(scheme_.atol + i) + *work(scheme_.rtol) * size));
    }
    return largest;
  }

  /// In units of H.
  double longest_step() const {
    const std::size_t order = scheme_.order;
    const double last = largest_term(order);
    const double previous = largest_term(order - 1);
    const double s = elementary().pow(previous, -1 / static_cast<double>(order - 1));
    return last * s <= previous ? s : elementary().pow(last, -1 / static_cast<double>(order));
  }

  void begin_step(bool fresh) override {
    has_dense_ = false;
    for (std::size_t i = 0; i < n_; ++i) *work(scheme_.lost + i) = fresh ? 0 : *work(scheme_.next_lost + i);
    const double expected = std::min(sizer_.size(), setup_.settings.max_step);
    const double unit = std::ldexp(1.0, std::ilogb(expected));
    *work(scheme_.unit) = unit;
    series_(nullptr, nullptr, setup_.branches, work());
    ++setup_.stats.evaluations;
    is_bounded_by_series_ = false;
    const double until_root_vanishes =
        unit / std::abs(*work(scheme_.root_rates + (setup_.span.direction() > 0 ? 1 : 0)));
    if (!all_finite(work(scheme_.coefficient(scheme_.order, 0)), n_) ||
        until_root_vanishes < 1e3 * epsilon * std::abs(*work(scheme_.t))) {
      std::fill(work(scheme_.coefficient(2, 0)), work(scheme_.coefficient(scheme_.order, n_)), 0);
      return;
    }
    const double allowed = unit * longest_step();
    const double ceiling = std::max(expected, fresh ? 0 : 3 * std::abs(step_.length()));
    is_bounded_by_series_ = allowed <= ceiling;
    // A state that leaves 0 has no scale yet, and would ask for no step at all. The defect then decides.
    sizer_.restart(std::clamp(allowed, expected / 8, ceiling));
    sizer_.cap(0.9 * until_root_vanishes);
  }

  void attempt() override {
    double inside = 0;
    // A step that the series did not choose may end on a round time, where the defect vanishes as the terms did.
    if (double& h = *work(scheme_.h); !is_bounded_by_series_ || std::abs(h) < 0.99 * sizer_.size()) {
      const double whole = std::exchange(h, 0.618 * h);
      attempt_(work());
      inside = *work(scheme_.squared_error);
      h = whole;
    }
    attempt_(work());
    ++setup_.stats.evaluations;
    *work(scheme_.squared_error) = max(inside, *work(scheme_.squared_error));
  }

  TaylorScheme scheme_;
  Evaluator series_;
  StepKernel attempt_;
  std::vector<double> terms_;
  bool has_dense_ = false;
  bool is_bounded_by_series_ = false;
};

}  // namespace

std::unique_ptr<Stepper> make_taylor(const StepperSetup& setup) {
  return std::make_unique<Taylor>(setup, taylor_order(setup.settings.rtol));
}

std::string taylor_obstacle(const System& system) {
  if (system.has_delays()) return "cannot expand a delay in a series";
  Exprs derivatives;
  for (const System::State& state : system.states) derivatives.push_back(state.derivative);
  const Tape tape = system.graph->tape(derivatives);
  const auto is_iterated = [](const Node& node) { return node.op == Op::stop_gradient && !node.is_run_constant; };
  if (std::ranges::any_of(tape.nodes, is_iterated))
    return "cannot expand a value that is found by iteration in a series";
  const auto operations = static_cast<std::size_t>(std::ranges::count(tape.nodes, false, &Node::is_run_constant));
  if (operations <= max_taylor_operations) return "";
  return "takes equations of up to " + std::to_string(max_taylor_operations) + " operations, and these have " +
         std::to_string(operations);
}

}  // namespace simrun::ode
