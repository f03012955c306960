#include <array>

#include "ode/methods/implicit/interpolation_error.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {
namespace {

// Steinebach's Rodas5P, a Rosenbrock method of order 5 with an interpolant of order 4. Stage s solves
//   (I/(diagonal h) - J) k[s] = f(t + times[s] h, x + sum a[s][j] k[j]) + sum c[s][j] k[j]/h + h by_time[s] df/dt.
// The last three stages each correct the state of the one before, and the last correction is the error estimate.
constexpr std::size_t stages = 8;
using Row = std::array<double, stages>;
constexpr double diagonal = 0.21193756319429014;
constexpr Row times{0, 0.6358126895828704, 0.4095798393397535, 0.9769306725060716, 0.4288403609558664, 1, 1, 1};
constexpr Row by_time{0.21193756319429014, -0.42387512638858027, -0.3384627126235924, 1.8046452872882734,
                      2.325825639765069};
constexpr std::array<Row, 6> a{{
    {},
    {3},
    {2.849394379747939, 0.45842242204463923},
    {-6.954028509809101, 2.489845061869568, -10.358996098473584},
    {2.8029986275628964, 0.5072464736228206, -0.3988312541770524, -0.04721187230404641},
    {-7.502846399306121, 2.561846144803919, -11.627539656261098, -0.18268767659942256, 0.030198172008377946},
}};
constexpr std::array<Row, stages> c{{
    {},
    {-14.155112264123755},
    {-17.97296035885952, -2.859693295451294},
    {147.12150275711716, -1.41221402718213, 71.68940251302358},
    {165.43517024871676, -0.4592823456491126, 42.90938336958603, -5.961986721573306},
    {24.854864614690072, -3.0009227002832186, 47.4931110020768, 5.5814197821558125, -0.6610691825249471},
    {30.91273214028599, -3.1208243349937974, 77.79954646070892, 34.28646028294783, -19.097331116725623,
     -28.087943162872662},
    {37.80277123390563, -3.2571969029072276, 112.26918849496327, 66.9347231244047, -40.06618937091002,
     -54.66780262877968, -9.48861652309627},
}};
/// The interpolant is x + u*(change + (1 - u)*(d0 + u*(d1 + u*d2))), with these weights for each d.
constexpr std::array<Row, 3> dense_weights{{
    {25.948786856663858, -2.5579724845846235, 10.433815404888879, -2.3679251022685204, 0.524948541321073,
     1.1241088310450404, 0.4272876194431874, -0.17202221070155493},
    {-9.91568850695171, -0.9689944594115154, 3.0438037242978453, -24.495224566215796, 20.176138334709044,
     15.98066361424651, -6.789040303419874, -6.710236069923372},
    {11.419903575922262, 2.8879645146136994, 72.92137995996029, 80.12511834622643, -52.072871366152654,
     -59.78993625266729, -0.15582684282751913, 4.883087185713722},
}};

struct RosenbrockScheme : AdaptiveLayout {
  template <class Equations, class Number>
  void operator()(Equations& rhs, Number* w) const {
    const Number shift = 1.0 / (diagonal * w[h]);
    rhs.jacobian(w[t], w + start, w + jacobian);
    linear_solver.factor(shift, w + jacobian, w + lu, w + scratch);
    w[max_inverse_pivot] = linear_solver.max_inverse_pivot(w + lu) * abs(shift);
    for (std::size_t s = 0; s < stages; ++s) take_stage(rhs, w, s);

    const Number one = literal(1, shift);
    const Number* const last = w + increments + (stages - 1) * n;
    for (std::size_t i = 0; i < n; ++i) w[end + i] = w[end + i] + last[i];
    combine(n, nullptr, one, dense_weights[0], w + increments, w + dense);
    combine(n, nullptr, -one, dense_weights[2], w + increments, w + dense + 2 * n);
    combine(n, nullptr, one, dense_weights[1], w + increments, w + dense + n);
    for (std::size_t i = 0; i < n; ++i) w[dense + n + i] = w[dense + n + i] - w[dense + 2 * n + i];

    error_weights<Number>(n, w[rtol], w + atol, w + start, w + end, w + weights);
    auto at_end = mean_square<Number>(n, last, w + weights);
    if (checks_jacobian) at_end = at_end * squared_overdamping(w, shift);
    w[squared_error] = max(at_end, interpolation_error(rhs, *this, linear_solver, 0.25, w, w + dense,
                                                       dense_weights.size(), w + lu, w + scratch));
  }

  /// The error estimate is damped by the Jacobian of the start of the step. If that is far too large by the end, as
  /// when a diode turns off, any error looks small. This is the factor by which it does: the last stage but one is
  /// multiplied by the step's matrix, and by the matrix that the secant through the last two stages gives.
  template <class Number>
  Number squared_overdamping(Number* w, Number shift) const {
    const Number* const k = w + increments + (stages - 2) * n;
    for (std::size_t i = 0; i < n; ++i) {
      // A stage that is lost in the rounding of the state shows no secant.
      const Number rounding = 16 * epsilon * abs(w[start + i]);
      w[secant + i] = abs(multiply_add(shift, k[i], w[secant + i])) +
                      abs(w[right_side + i]) * (rounding / (rounding + abs(k[i]) + 1e-300));
    }
    return max(literal(1, shift), mean_square<Number>(n, w + right_side, w + weights) /
                                      (mean_square<Number>(n, w + secant, w + weights) + 1e-300));
  }

  /// The stage's state is built in `end`.
  template <class Equations, class Number>
  void take_stage(Equations& rhs, Number* w, std::size_t s) const {
    Number* const k = w + increments + s * n;
    if (s > 0 && s < a.size())
      combine(n, w + start, literal(1, w[h]), std::span(a[s]).first(s), w + increments, w + end);
    for (std::size_t i = 0; s >= a.size() && i < n; ++i) w[end + i] = w[end + i] + (k - n)[i];
    rhs.derivative(w[t] + times[s] * w[h], s > 0 ? w + end : w + start, k);
    for (std::size_t i = 0; checks_jacobian && s >= stages - 2 && i < n; ++i)
      w[secant + i] = s == stages - 2 ? k[i] : w[secant + i] - k[i];
    Number* const known = w + scratch;
    const Number* const time_slope = w + jacobian + entry_count - n;
    for (std::size_t i = 0; i < n; ++i) known[i] = w[h] * by_time[s] * time_slope[i];
    if (s > 0) combine(n, known, 1.0 / w[h], std::span(c[s]).first(s), w + increments, known);
    for (std::size_t i = 0; i < n; ++i) k[i] = k[i] + known[i];
    if (checks_jacobian && s == stages - 2) std::copy_n(k, n, w + right_side);
    linear_solver.solve(w + lu, k);
  }

  IterationSolver& linear_solver;
  std::size_t entry_count;
  bool checks_jacobian;
  std::size_t jacobian = layout.take(entry_count), max_inverse_pivot = layout.take(),
              dense = layout.take(dense_weights.size() * n);
  std::size_t lu = layout.take_scratch(linear_solver.storage()), increments = layout.take_scratch(stages * n),
              scratch = layout.take_scratch(3 * n);
  std::size_t secant = layout.take_scratch(n), right_side = layout.take_scratch(n);
};

class Rodas5p final : public AdaptiveStepper {
 public:
  explicit Rodas5p(const StepperSetup& setup)
      : AdaptiveStepper(setup, "rodas5p", 5, true),
        pattern_(setup.rhs.jacobian().pattern),
        solver_(setup.rhs),
        scheme_{{n_}, solver_, setup.rhs.jacobian().entry_count(), setup.settings.rtol >= loose_rtol},
        attempt_(setup, {&times, scheme_.checks_jacobian ? 1 : 0}, scheme_.layout,
                 scheme_.linear_solver.work() +
                     (stages + 1) * (setup.rhs.tape().nodes.size() + scheme_.linear_solver.entry_count() + 12 * n_),
                 scheme_) {
    // Compiled code has no loops and no indices to follow.
    const std::size_t algebra = scheme_.linear_solver.work() + (stages + 2) * scheme_.linear_solver.entry_count();
    allocate(scheme_, stages + 3, (attempt_.is_traced() ? 1 : 6) * algebra + 12 * (stages + 1) * n_);
    step_.dense = work(scheme_.dense);
    step_.dense_count = dense_weights.size();
  }

  double spectral_radius() override { return power_iteration(pattern_, work(scheme_.jacobian)); }

  bool reinitialize() override {
    attempt_.set_parameters(setup_.parameters);
    return AdaptiveStepper::reinitialize();
  }

 private:
  void attempt() override {
    attempt_(work());
    conclude_attempt();
  }

  bool has_lanes() const override { return attempt_.native_kernel() != nullptr; }
  CodeCache::Key lane_key() const override { return {&times, scheme_.checks_jacobian ? 1 : 0}; }

  Expr trace_attempt(Expr* w, Expr /*follows*/, TracedStep* step) const override {
    RhsTracer rhs(setup_.rhs);
    scheme_(rhs, w);
    if (step != nullptr) step->dense.assign(w + scheme_.dense, w + scheme_.dense + dense_weights.size() * n_);
    return w[scheme_.max_inverse_pivot] <= SymbolicLu::inverse_pivot_limit;
  }

  void note_lane_attempts(std::uint64_t count, bool /*has_dense*/) override { count_attempts(count); }

  void count_attempts(std::uint64_t count) {
    setup_.stats.evaluations += count * (stages + 1);
    setup_.stats.jacobians += count;
  }

  void conclude_attempt() override {
    if (*work(scheme_.max_inverse_pivot) > SymbolicLu::inverse_pivot_limit) *work(scheme_.squared_error) = infinity;
    count_attempts(1);
  }

  const SparsePattern& pattern_;
  IterationSolver solver_;
  RosenbrockScheme scheme_;
  StepKernel attempt_;
};

}  // namespace

std::unique_ptr<AdaptiveStepper> make_rodas5p(const StepperSetup& setup) { return std::make_unique<Rodas5p>(setup); }

}  // namespace simrun::ode
