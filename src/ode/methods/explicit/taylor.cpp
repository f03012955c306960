// Taylor's method (Jorba and Zou, 2005). With time counted in units of H from the start of a step, the coefficients
// of the solution follow from those of the equations: x_{k+1} = H f_k / (k + 1). The order p is about -ln(rtol)/2 + 3,
// and the step is the longest for which the last two terms are within the tolerance.
//
// Those terms say nothing where they happen to vanish, as for x' = t^30 at 0, or where there is no series, as for
// sqrt(x) at 0. So a step must also pass a test of its defect, x'(t) - f(t, x(t)).

#include "ode/methods/explicit/taylor.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/math/elementary.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/taylor_coefficients.hpp"
#include "expr/passes/taylor_form.hpp"
#include "ode/methods/explicit/taylor_loop.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

/// Unrolled, the code of a step has about order^2/2 operations for each one of the equations.
constexpr std::size_t max_taylor_operations = 10'000;

/// The share of the tolerances that the last terms may have. Errors of truncation add up over a run, where those of
/// rounding mostly cancel, so as `rtol` nears its least value the series is held to well below a rounding.
double truncation_share(double rtol) { return 1 - 0.8 * std::min(1.0, 1e-15 / rtol); }

/// It is even, because the first term that is left out then shifts an oscillation's phase, but not its energy.
/// It is 2 above Jorba and Zou's, since much of the work of a step does not grow as its square.
std::size_t taylor_order(double rtol) {
  const double best = 3 - elementary().log(rtol * truncation_share(rtol)) / 2;
  return 2 * static_cast<std::size_t>(std::clamp(std::ceil(best / 2), 2.0, 10.0));
}

constexpr std::uint64_t exponent_bits = 0x7FFULL << 52U;

/// The greatest power of 2 that is not above a positive number.
double power_of_two_below(double x) { return std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & exponent_bits); }

/// x^exponent to about 1%, for a finite x >= 0 and an exponent from -1/3 to 0. The bits of a double are a piecewise
/// linear logarithm, and a parabola corrects each piece. A true `pow` would be a tenth of a small system's step.
double rough_power(double x, double exponent) {
  constexpr double bias = 1023;
  const double log = static_cast<double>(std::bit_cast<std::int64_t>(x)) * 0x1p-52 - bias;
  const auto bits = static_cast<std::int64_t>((log * exponent + bias) * 0x1p52);
  const double fraction = static_cast<double>(bits & ((std::int64_t{1} << 52U) - 1)) * 0x1p-52;
  const auto linear = std::bit_cast<double>(bits);
  return linear - 0.34 * fraction * (1 - fraction) * power_of_two_below(linear);
}

/// By halves, so that no comparison waits for many others. NaN if any is.
Expr greatest(std::span<const Expr> values) {
  if (values.size() == 1) return values.front();
  return max(greatest(values.first(values.size() / 2)), greatest(values.subspan(values.size() / 2)));
}

/// `stop_gradient` hides an iteration.
bool is_found_by_iteration(const Node& node) { return node.op == Op::stop_gradient && !node.is_run_constant; }

/// What is under the square root in a function or in its derivative, up to its sign; or nothing.
Expr radicand_of(Expr node) {
  const auto square = [&](std::size_t k) { return node.operand(k) * node.operand(k); };
  switch (node.op()) {
    case Op::sqrt: return node.operand(0);
    case Op::hypot: return square(0) + square(1);
    case Op::asin:
    case Op::acos:
    case Op::acosh: return 1 - square(0);
    default: return {};
  }
}

struct TaylorScheme : AdaptiveLayout {
  static constexpr std::size_t states_at_once = 4;

  std::size_t order;
  std::size_t unit = layout.take();  ///< H, a power of 2, which keeps the coefficients within the range of doubles
  std::size_t per_unit = layout.take();
  std::size_t coefficients = layout.take(order * n);  ///< x_1 of every state, then x_2, and so on
  /// What rounding has taken from each state, before the step and after it.
  std::size_t lost = layout.take(n), next_lost = layout.take(n);
  /// The fastest relative rise, and fall, of any square root, per H. Its series runs on through 0, and it does not.
  std::size_t root_rates = layout.take(2);
  /// The largest coefficient of any state at the last order but one, and at the last, in tolerances.
  std::size_t last_terms = layout.take(2);
  std::size_t dense = layout.take_scratch((order - 1) * n);
  std::size_t rates = layout.take(n), errors = layout.take(n);

  std::size_t coefficient(std::size_t k, std::size_t i) const { return coefficients + (k - 1) * n + i; }

  /// For a `TaylorLoop`, it stops at x_1 and leaves out the last terms.
  Kernel compile_series(const Rhs& rhs, bool is_for_loop) const {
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
    const Exprs derivatives = with_factors_outermost(rhs.derivatives());
    std::vector<Assignment> assignments;
    const auto assign = [&](std::size_t offset, Expr value) {
      assignments.push_back({static_cast<std::uint32_t>(offset), value});
    };
    for (std::size_t k = 1; k <= (is_for_loop ? 1 : order); ++k) {
      series.interleave_next_order();
      const Expr factor = work(unit) * (1 / static_cast<double>(k));
      const Expr opposite_factor = work(unit) * (-1 / static_cast<double>(k));
      for (std::size_t i = 0; i < n; ++i) {
        const Expr slope = series(derivatives[i], k - 1);
        states[i].push_back(slope.op() == Op::negate ? opposite_factor * slope.operand(0) : factor * slope);
        assign(coefficient(k, i), states[i].back());
      }
      if (k != 1) continue;
      const auto [rising, falling] = fastest_roots(derivatives, series);
      assign(root_rates, rising);
      assign(root_rates + 1, falling);
    }
    if (!is_for_loop) assign_last_terms(states, assignments);
    return Kernel(assignments, Backend::paired);
  }

  Kernel compile_last_terms(Graph& graph) const {
    std::vector<Exprs> states(n);
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t k = 0; k <= order; ++k)
        states[i].push_back(graph.variable(output_buffer, k == 0 ? start + i : coefficient(k, i)));
    }
    std::vector<Assignment> assignments;
    assign_last_terms(states, assignments);
    return Kernel(assignments, Backend::paired);
  }

  void assign_last_terms(const std::vector<Exprs>& states, std::vector<Assignment>& assignments) const {
    const auto work = [&](std::size_t offset) { return states[0][0].graph().variable(output_buffer, offset); };
    for (const std::size_t last : {0, 1}) {
      Exprs terms;
      for (std::size_t i = 0; i < n; ++i) {
        const Expr size = max(abs(states[i][0]), abs(states[i][1]));
        terms.push_back(abs(states[i][order - 1 + last]) * (1 / multiply_add(work(rtol), size, work(atol + i))));
      }
      assignments.push_back({static_cast<std::uint32_t>(last_terms + last), greatest(terms)});
    }
  }

  static std::pair<Expr, Expr> fastest_roots(const Exprs& derivatives, TaylorCoefficients& series) {
    Graph& graph = derivatives.front().graph();
    Exprs rising{graph.constant(0)};
    Exprs falling = rising;
    for (const Expr node : graph.tape(derivatives).originals) {
      const Expr radicand = node.is_run_constant() ? Expr{} : radicand_of(node);
      if (!radicand) continue;
      rising.push_back(finite_or_zero(series(radicand, 1) * (1 / series(radicand, 0))));
      falling.push_back(-rising.back());
    }
    return {0.5 * greatest(rising), 0.5 * greatest(falling)};
  }

  /// Horner's rule for q = (x(s) - x_0)/s and its slope, for a few states in turn so that none waits for itself.
  template <class Number>
  void sum_series(std::size_t first, Number s, Number* w) const {
    const std::size_t count = std::min(states_at_once, n - first);
    std::array<Number, states_at_once> q{};
    std::array<Number, states_at_once> rate{};
    for (std::size_t j = 0; j < count; ++j) {
      rate[j] = w[coefficient(order, first + j)];
      q[j] = multiply_add(rate[j], s, w[coefficient(order - 1, first + j)]);
    }
    for (std::size_t k = order - 2; k > 0; --k) {
      for (std::size_t j = 0; j < count; ++j) {
        rate[j] = multiply_add(rate[j], s, q[j]);
        q[j] = multiply_add(q[j], s, w[coefficient(k, first + j)]);
      }
    }
    for (std::size_t j = 0, i = first; j < count; ++j, ++i) {
      const Number change = multiply_add(q[j], s, w[lost + i]);
      w[end + i] = w[start + i] + change;
      w[next_lost + i] = change - (w[end + i] - w[start + i]);
      w[errors + i] = s * multiply_add(rate[j], s, q[j]);
    }
  }

  template <class Evaluator, class Number>
  void attempt(Evaluator& rhs, Number* w) const {
    for (std::size_t i = 0; i < n; i += states_at_once) sum_series(i, w[h] * w[per_unit], w);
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
            setup.rhs.cache.get({setup.settings.method, 3 * order},
                                [&] { return scheme_.compile_series(setup.rhs, TaylorLoopCode::suits(setup.rhs)); }),
            setup.parameters),
        attempt_(setup, {setup.settings.method, 3 * order + 1}, scheme_.layout,
                 2 * order * n_ + setup.rhs.tape().nodes.size(),
                 [s = scheme_](auto& rhs, auto* w) { s.attempt(rhs, w); }),
        terms_(order),
        per_share_(1 / truncation_share(setup.settings.rtol)),
        exponents_{-1 / static_cast<double>(order - 1), -1 / static_cast<double>(order)} {
    if (const Rhs& rhs = setup.rhs; TaylorLoopCode::suits(rhs)) {
      const auto compile_last_terms = [&] { return scheme_.compile_last_terms(rhs.cache.graph()); };
      loop_.emplace(rhs.cache.get({&rhs, 0}, [&] { return TaylorLoopCode(rhs); }), order, setup.parameters);
      last_terms_.emplace(rhs.cache.get({setup.settings.method, 3 * order + 2}, compile_last_terms), setup.parameters);
    }
    allocate(scheme_, 1, series_.program().code.size() + (loop_ ? loop_->code().cost(order) : 0) + 2 * order * n_);
    step_.dense = work(scheme_.dense);
    step_.dense_count = order - 1;
  }

  const Interpolant& interpolant() override {
    if (std::exchange(has_dense_, true)) return step_;
    for (std::size_t i = 0; i < n_; ++i) write_nested_form(i);
    return step_;
  }

  /// The sum of the sizes of the terms.
  Interval rough_bounds(std::size_t i) const override {
    const double s = std::abs(*work(scheme_.h) / *work(scheme_.unit));
    double reach = 0;
    for (std::size_t k = scheme_.order; k > 0; --k) reach = (reach + std::abs(*work(scheme_.coefficient(k, i)))) * s;
    reach += 2 * epsilon * (reach + std::abs(step_.start[i]));
    return {step_.start[i] - reach, step_.start[i] + reach};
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

  /// In units of H.
  double longest_step() const {
    const auto allowed_by = [&](std::size_t k) {
      return rough_power(*work(scheme_.last_terms + k) * per_share_, exponents_[k]);
    };
    return std::min(allowed_by(0), allowed_by(1));
  }

  void begin_step(bool fresh) override {
    has_dense_ = false;
    for (std::size_t i = 0; i < n_; ++i) *work(scheme_.lost + i) = fresh ? 0 : *work(scheme_.next_lost + i);
    const double expected = std::min(sizer_.size(), setup_.settings.max_step);
    // H seldom changes, so the CPU can start on the series before the last step's error is known.
    double& unit = *work(scheme_.unit);
    if (fresh || unit > 2 * expected || 8 * unit < expected) {
      unit = power_of_two_below(std::max(expected, 1e-300));
      *work(scheme_.per_unit) = 1 / unit;
    }
    series_(nullptr, nullptr, setup_.branches, work());
    if (loop_) loop_->expand(*work(scheme_.t), unit, step_.start, setup_.branches, work(scheme_.coefficients));
    if (last_terms_) (*last_terms_)(nullptr, nullptr, nullptr, work());
    ++setup_.stats.evaluations;
    is_bounded_by_series_ = false;
    const double until_root_vanishes =
        unit / std::abs(*work(scheme_.root_rates + (setup_.span.direction() > 0 ? 1 : 0)));
    if (!all_finite(work(scheme_.last_terms), 2) || until_root_vanishes < 1e3 * epsilon * std::abs(*work(scheme_.t))) {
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
  std::optional<TaylorLoop> loop_;
  std::optional<Evaluator> last_terms_;  ///< only with a loop
  std::vector<double> terms_;
  double per_share_;
  std::array<double, 2> exponents_;
  bool has_dense_ = false;
  bool is_bounded_by_series_ = false;
};

}  // namespace

std::unique_ptr<AdaptiveStepper> make_adaptive_taylor(const StepperSetup& setup) {
  return std::make_unique<Taylor>(setup, taylor_order(setup.settings.rtol));
}

std::unique_ptr<Stepper> make_taylor(const StepperSetup& setup) { return make_adaptive_taylor(setup); }

double taylor_compiling_cost(const StepperSetup& setup) {
  constexpr double loosest_rtol = 1e-10;
  constexpr std::size_t max_nodes = 1000;  // the code of more would outgrow the caches
  constexpr double cost_of_an_operation = 2000;
  const Rhs& rhs = setup.rhs;
  const auto has_no_series = [](const Node& node) {
    return is_found_by_iteration(node) || node.op == Op::delay_lookup;
  };
  if (setup.settings.rtol > loosest_rtol || rhs.code() != nullptr || rhs.size() == 0 || setup.system.has_delays() ||
      setup.system.constraints || rhs.tape().nodes.size() > max_nodes ||
      std::ranges::any_of(rhs.tape().nodes, has_no_series))
    return infinity;
  const std::size_t order = taylor_order(setup.settings.rtol);
  const std::size_t for_each_node = TaylorLoopCode::suits(rhs) ? order : order * order / 4;
  return cost_of_an_operation * static_cast<double>(rhs.tape().nodes.size() * for_each_node);
}

std::string taylor_obstacle(const System& system) {
  if (system.has_delays()) return "cannot expand a delay in a series";
  Exprs derivatives;
  for (const System::State& state : system.states) derivatives.push_back(state.derivative);
  const Tape tape = system.graph->tape(derivatives);
  if (std::ranges::any_of(tape.nodes, is_found_by_iteration))
    return "cannot expand a value that is found by iteration in a series";
  const auto operations = static_cast<std::size_t>(std::ranges::count(tape.nodes, false, &Node::is_run_constant));
  if (operations <= max_taylor_operations) return "";
  return "takes equations of up to " + std::to_string(max_taylor_operations) + " operations, and these have " +
         std::to_string(operations);
}

}  // namespace simrun::ode
