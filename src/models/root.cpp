#include <fmt/core.h>

#include <Eigen/LU>
#include <algorithm>
#include <deque>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "expr/differentiate.hpp"
#include "expr/math.hpp"
#include "models/common.hpp"
#include "models/models.hpp"

namespace simrun {
namespace {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct Problem {
  Kernel code;  ///< gives the equations, then their Jacobian row by row
  std::optional<double> f_tolerance{};
  std::optional<double> x_tolerance{};
  std::optional<double> relative_tolerance{};
  double max_iterations = 0;
  std::optional<Interval> bracket{};
};

class Newton final : public DiscreteProcess {
 public:
  Newton(const Problem& problem, const ProcessSetup& setup)
      : DiscreteProcess(setup),
        problem_(problem),
        size_(std::ssize(state_)),
        evaluate_(problem.code, setup.parameters),
        values_(state_.size() * (state_.size() + 1)) {
    if (problem.bracket) {
      bracket_ = *problem.bracket;
      const double at_high = value_at(bracket_.high);
      const double at_low = value_at(bracket_.low);
      rises_ = at_low < at_high;
      largest_at_ends_ = std::max(std::abs(at_low), std::abs(at_high));
      last_move_ = bracket_.width();
    }
    look_at(state_.data());
    first_residual_ = residual();
  }

 private:
  Eigen::Map<const Vector> f() const { return {values_.data(), size_}; }
  Eigen::Map<const Vector> x() const { return {state_.data(), size_}; }
  double residual() const { return f().cwiseAbs().maxCoeff<Eigen::PropagateNaN>(); }
  void look_at(const double* point) { evaluate_(&n_, point, nullptr, values_.data()); }

  double value_at(double point) {
    look_at(&point);
    return values_[0];
  }

  [[noreturn]] void fail(const std::string& cause) const {
    const std::string advice = size_ == 1 ? "; try another start, or give a bracket" : "; try another start";
    std::vector<std::string> values;
    values.reserve(state_.size());
    for (std::size_t i = 0; i < state_.size(); ++i)
      values.push_back(setup_.system.states[i].name + " = " + rounded_text(state_[i]));
    fail_run(fmt::format("{} at iteration {}, where {} and the residual is {}{}", cause, n_, listed(values),
                         rounded_text(residual()), problem_.bracket ? "" : advice));
  }

  bool is_done() override {
    if (!std::isfinite(residual())) fail("an equation is not a finite number");
    if (residual() <= problem_.f_tolerance.value_or(0)) return true;
    if (!settled_) return false;
    // A tiny step also comes of a jump or a pole, where there is no root.
    const bool default_tolerance = !problem_.x_tolerance && !problem_.relative_tolerance;
    if (problem_.bracket && (residual() > largest_at_ends_ || (default_tolerance && !slope_explains_residual()))) {
      fail("no root: the sign changes by a jump or a pole");
    }
    return true;
  }

  bool slope_explains_residual() const {
    return residual() <= 1e-4 * largest_at_ends_ || residual() <= 1e3 * std::abs(values_[1]) * last_move_;
  }

  void find_next(std::vector<double>& next) override {
    if (n_ >= problem_.max_iterations) fail("no root was found within max_iterations; there may be none. It stopped");
    Eigen::Map<Vector> point(next.data(), size_);
    if (problem_.bracket) {
      next[0] = safeguarded_point();
    } else {
      point -= newton_step();
      if (!point.allFinite()) fail("the iteration diverges");
    }
    const Vector move = (point - x()).cwiseAbs();
    last_move_ = move.maxCoeff();
    largest_move_ = std::max(largest_move_, last_move_);
    const double residual_before = residual();
    look_at(next.data());
    settled_ = has_settled(move, point, residual_before);
    if (!settled_ && residual() > problem_.f_tolerance.value_or(0)) refuse_cycle(point);
  }

  bool has_settled(const Vector& move, const Vector& point, double residual_before) const {
    if (problem_.x_tolerance && move.maxCoeff() <= *problem_.x_tolerance) return true;
    if (problem_.relative_tolerance && (move.array() <= *problem_.relative_tolerance * point.array().abs()).all())
      return true;
    if (problem_.f_tolerance || problem_.x_tolerance || problem_.relative_tolerance) return false;
    // By default it goes on until rounding stops it. A root at 0 has no size of its own, so the path's size stands in.
    const bool tiny_move = (move.array() <= 1e-14 * point.array().abs()).all();
    const bool residual_gone = residual() <= 1e-12 * first_residual_;
    const bool stuck = residual() >= residual_before && last_move_ <= 1e-7 * point.cwiseAbs().maxCoeff();
    return tiny_move || (residual_gone && (stuck || last_move_ <= 1e-15 * std::min(largest_move_, 1.0)));
  }

  Vector newton_step() const {
    const Eigen::Map<const Matrix> jacobian(values_.data() + size_, size_, size_);
    if (!jacobian.allFinite()) fail("the derivative is not a finite number");
    // Scaling the rows and columns keeps a mixture of units from passing for a singular matrix.
    const Vector rows = jacobian.cwiseAbs().rowwise().maxCoeff().cwiseMax(1e-300).cwiseInverse();
    const Matrix scaled = rows.asDiagonal() * jacobian;
    const Vector columns = scaled.cwiseAbs().colwise().maxCoeff().cwiseMax(1e-300).cwiseInverse();
    const Eigen::FullPivLU<Matrix> lu(scaled * columns.asDiagonal());
    if (!lu.isInvertible())
      fail(size_ == 1 ? "the derivative is zero" : "the Jacobian is singular (a zero derivative)");
    if (size_ == 1) return f() / jacobian(0, 0);
    return columns.asDiagonal() * lu.solve(rows.asDiagonal() * f());
  }

  /// Newton's point if it is inside the bracket and gains enough, otherwise the middle.
  double safeguarded_point() {
    ((values_[0] < 0) == rises_ ? bracket_.low : bracket_.high) = state_[0];
    const double point = state_[0] - values_[0] / values_[1];
    const bool good =
        std::isfinite(values_[1]) && bracket_.contains(point) && std::abs(point - state_[0]) <= last_move_ / 2;
    return good ? point : (bracket_.low + bracket_.high) / 2;
  }

  void refuse_cycle(const Vector& point) {
    recent_.emplace_front(x());
    if (recent_.size() > 8) recent_.pop_back();
    for (std::size_t k = 0; k < recent_.size(); ++k) {
      if ((point - recent_[k]).cwiseAbs().maxCoeff() > 1e-12 * last_move_) continue;
      look_at(state_.data());
      if (last_move_ <= 1e-12 * point.cwiseAbs().maxCoeff()) fail("rounding keeps the tolerance from being met");
      fail(fmt::format("the iteration is caught in a cycle of {} points", k + 1));
    }
  }

  const Problem& problem_;
  Eigen::Index size_;
  Evaluator evaluate_;
  std::vector<double> values_;
  Interval bracket_;
  bool rises_ = true;
  double largest_at_ends_ = 0;
  double first_residual_ = 0;
  double last_move_ = 0;
  double largest_move_ = 0;
  bool settled_ = false;
  std::deque<Vector> recent_;
};

Interval read_bracket(Reader& reader, const Entry& entry, const Exprs& equations, System& system) {
  if (equations.size() != 1) entry.fail("works only with one unknown");
  const Exprs ends = reader.vector(entry);
  const auto value_at = [&](Expr end) {
    return substitute(tape_of(equations.front()), {std::span<const Expr>(), std::span(&end, 1)}).front().value();
  };
  const Interval bracket{std::min(ends[0].value(), ends[1].value()), std::max(ends[0].value(), ends[1].value())};
  const double a = value_at(ends[0]);
  const double b = value_at(ends[1]);
  if (!((a <= 0 && b >= 0) || (a >= 0 && b <= 0))) {
    entry.fail(fmt::format("the equation must have opposite signs at the two ends, but is {} and {}", rounded_text(a),
                           rounded_text(b)));
  }
  Expr& start = system.states.front().initial;
  if (!bracket.contains(start.value())) start = (ends[0] + ends[1]) / 2;
  return bracket;
}

Kernel with_jacobian(const Exprs& equations) {
  const std::size_t n = equations.size();
  Exprs values = equations;
  values.resize(n * (n + 1), literal(0, equations.front()));
  for (std::size_t row = 0; row < n; ++row) {
    for (const auto& [column, entry] : gradient(equations[row], state_bank)) values[n * (row + 1) + column] = entry;
  }
  return Kernel(in_order(values), Backend::interpreter);
}

std::unique_ptr<Model> read(Reader& reader, const Entry& scenario) {
  const Entry section = scenario["model"];
  GraphModel model(reader, scenario, GraphModel::Time::discrete);
  for (const char* name : {"residual", "iterations"}) model.scope.reserve(name, "a result of this model");
  read_states(reader, section["unknowns"], model);
  Exprs equations;
  Expr residual = reader.graph().constant(0);
  for (const Entry& entry : section["equations"].items()) {
    reader.faults.attempt([&] {
      const Term term = reader.expression(entry, model.scope);
      if (term.is_condition) entry.fail("expected an expression that should be 0; write 'a - b' for a == b");
      equations.push_back(term.expr);
      residual = max(residual, abs(term.expr));
    });
  }
  reader.faults.throw_if_any();
  if (equations.size() != model.system.states.size()) {
    section["equations"].fail(fmt::format("there must be as many equations as unknowns, but there are {} and {}",
                                          equations.size(), model.system.states.size()));
  }

  auto problem = std::make_shared<Problem>(Problem{with_jacobian(equations)});
  const auto tolerance = [&](const char* key) {
    return section["tolerance"][key] ? std::optional(reader.number(section["tolerance"][key])) : std::nullopt;
  };
  problem->f_tolerance = tolerance("f");
  problem->x_tolerance = tolerance("x");
  problem->relative_tolerance = tolerance("x_relative");
  problem->max_iterations = reader.number(section["max_iterations"]);
  if (section["bracket"]) problem->bracket = read_bracket(reader, section["bracket"], equations, model.system);

  model.add_column("residual", {residual});
  model.end_default_columns();
  model.add_result("iterations", Measure::Kind::final_value, model.system.time(), dimensions::none);
  model.add_result("residual", Measure::Kind::final_value, residual, std::nullopt);
  model.process = [problem](const ProcessSetup& setup) { return std::make_unique<Newton>(*problem, setup); };
  return model.build();
}

}  // namespace

ModelType root_model() {
  Fields tolerance{
      field::value("f", std::nullopt, "Stop when no equation is further than this from 0.").between(0),
      field::value("x", std::nullopt, "Stop when no unknown changes by more than this.").between(0),
      field::value("x_relative", dimensions::none, "Stop when no unknown changes by more than this share of itself.")
          .between(0),
  };
  Fields keys{
      field::map("unknowns", field::value("", std::nullopt, ""), "Each unknown, and its first guess.")
          .required()
          .with_sample(R"({"x": 1})"),
      field::list("equations", field::expression("", ""), "Expressions that should each be 0.")
          .between(1, limits::unknowns)
          .required()
          .with_sample(R"(["x^2 - 2"])"),
      field::object("tolerance", std::move(tolerance),
                    "The first of these to be met ends the run. With none, it goes on to full precision."),
      field::whole("max_iterations", "The run fails if it needs more.").between(0, 1e6).with_default(200),
      field::vector("bracket", std::nullopt, 2, 2,
                    "For one unknown: two values between which the equation changes sign. The search stays inside."),
  };
  return {field::object("root", std::move(keys), "Solves equations by Newton's method, with exact derivatives."), read};
}

}  // namespace simrun
