#include "ode/multirate/step_corrector.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace simrun::ode {
namespace {

/// These are fractions of a state's tolerance. Each state is held to them, and not only the mean of all.
constexpr double negligible_change = 1e-3;
constexpr double max_fit_error = 0.25;

/// About how many interpreted operations a step and its search cost, for each operation of the equations.
constexpr std::size_t step_work = 14;
/// The same for fitting and integrating one state's polynomial.
constexpr std::size_t fit_work = 40;
constexpr int max_passes = 40;

double largest(std::span<const double> values) {
  double result = 0;
  for (const double value : values) result = std::max(result, std::abs(value));
  return result;
}

/// True if a sharp term's argument moves too little over the points to hide a pulse between them.
bool is_resolved(const SharpTerm& term, Interval range) {
  if (term.kind != SharpTerm::Kind::reciprocal) return range.width() <= 3;
  return range.width() <= std::min(std::abs(range.low), std::abs(range.high)) ||
         std::max(-range.low, range.high) < term.visible_below / 25;
}

}  // namespace

StepCorrector::EquationCode::EquationCode(Expr derivative, bool may_be_sharp) {
  Graph& graph = derivative.graph();
  const Tape tape = tape_of(derivative);
  states = variables_read(tape, state_buffer);
  Exprs outputs = rewrite(tape, [&](std::size_t i, const Operands& operands) {
    const Node& node = tape.nodes[i];
    if (node.op != Op::variable || node.address().buffer != state_buffer) return rebuilt(tape.originals[i], operands);
    const auto position = std::ranges::lower_bound(states, node.address().index) - states.begin();
    return graph.variable(state_buffer, static_cast<std::size_t>(position));
  });
  if (may_be_sharp) {
    // Sharp terms are looked for in a system, so the equation is made one in which all that it reads moves.
    const Rhs alone(graph, Exprs(states.size() + 1, outputs.front()));
    sharp = sharp_terms(alone);
  }
  for (const SharpTerm& term : sharp) outputs.push_back(term.argument);
  kernel = Kernel(in_order(outputs), Backend::interpreter);
}

StepCorrector::StepCorrector(const StepperSetup& setup, const Stepper& stepper)
    : setup_(setup),
      stepper_(stepper),
      dependencies_(setup.rhs),
      may_be_sharp_(!sharp_terms(setup.rhs).empty()),
      max_work_(step_work * setup.rhs.tape().nodes.size()),
      equations_(setup.rhs.size()),
      readers_(setup.rhs.size()),
      positions_(setup.rhs.size()),
      point_(setup.rhs.size()) {}

std::size_t StepCorrector::entry_of(std::uint32_t state) {
  if (positions_[state] == 0) {
    Entry& entry = entries_.emplace_back(Entry{state});
    for (std::size_t k = 0; k < entry.x.size(); ++k) entry.x[k] = polynomials_.step().at(state, remainder_.fraction(k));
    positions_[state] = entries_.size();
    work_ += fit_work;
  }
  return positions_[state] - 1;
}

StepCorrector::Equation& StepCorrector::equation(std::uint32_t state) {
  if (!equations_[state]) {
    const EquationCode& code = setup_.rhs.cache.get(
        {&setup_.rhs, state}, [&] { return EquationCode(setup_.rhs.derivatives()[state], may_be_sharp_); });
    equations_[state] = std::make_unique<Equation>(Equation{code, Evaluator(code.kernel, setup_.parameters)});
  }
  return *equations_[state];
}

const std::vector<std::uint32_t>& StepCorrector::readers(std::uint32_t state) {
  if (readers_[state].empty()) {
    dependencies_.begin_walk();
    dependencies_.add_readers({Dependencies::Input::Kind::state, state}, readers_[state]);
  }
  return readers_[state];
}

/// One equation at the points, along x or x + d. Nothing if it has no value there, or if the work is spent.
std::optional<StepCorrector::Values> StepCorrector::evaluate(std::uint32_t state, bool is_corrected) {
  if (work_ > max_work_) return std::nullopt;
  auto& [code, evaluator] = equation(state);
  for (const std::uint32_t i : code.states) entry_of(i);
  work_ += StepRemainder::point_count * (code.kernel.program().code.size() - code.kernel.program().run_constant_count);
  outputs_.resize(1 + code.sharp.size());
  std::vector<Interval> arguments(code.sharp.size(), {infinity, -infinity});
  Values values{};
  for (std::size_t k = 0; k < values.size(); ++k) {
    for (std::size_t i = 0; i < code.states.size(); ++i) {
      const Entry& entry = entries_[positions_[code.states[i]] - 1];
      point_[i] = is_corrected ? entry.x[k] + entry.d[k] : entry.x[k];
    }
    const double time = polynomials_.step().time_at(remainder_.fraction(k));
    evaluator(&time, point_.data(), setup_.branches, outputs_.data());
    if (!all_finite(outputs_.data(), outputs_.size())) return std::nullopt;
    values[k] = outputs_[0];
    for (std::size_t j = 0; j < arguments.size(); ++j)
      arguments[j] = {std::min(arguments[j].low, outputs_[1 + j]), std::max(arguments[j].high, outputs_[1 + j])};
  }
  for (std::size_t j = 0; j < arguments.size(); ++j) {
    if (!is_resolved(code.sharp[j], arguments[j])) return std::nullopt;
  }
  return values;
}

/// An equation that reads a changed input must first come here while that change is undone.
bool StepCorrector::enqueue(std::uint32_t state, int distance) {
  const std::size_t position = entry_of(state);
  if (entries_[position].distance < 0) {
    const std::optional<Values> f = evaluate(state, false);
    if (!f) return false;
    entries_[position].f = *f;
    entries_[position].distance = distance;
  }
  if (!std::exchange(entries_[position].is_queued, true)) queue_.push_back(position);
  return true;
}

/// One Picard iteration for one state.
bool StepCorrector::improve(std::size_t position) {
  const std::uint32_t state = entries_[position].state;
  if (entries_[position].rest) return enqueue_readers(position);  // it stays queued, and so comes only once
  std::optional<Values> rate = evaluate(state, true);
  Entry& entry = entries_[position];
  if (!rate || ++entry.passes > max_passes) return false;
  entry.is_queued = false;
  work_ += fit_work;
  for (std::size_t k = 0; k < rate->size(); ++k) (*rate)[k] -= entry.f[k];
  const StepRemainder::Series series = StepRemainder::interpolate(*rate);
  const Values d = StepRemainder::evaluate(remainder_.integrate(series));

  double size = 0;
  double change = 0;
  for (std::size_t k = 0; k < d.size(); ++k) {
    size = std::max(size, std::abs(entry.x[k] + d[k]));
    change = std::max(change, std::abs(d[k] - entry.d[k]));
  }
  const double length = std::abs(remainder_.length());
  entry.tolerance = stepper_.absolute_tolerance(state) + setup_.settings.rtol * size;
  entry.error = length * (std::abs(series[d.size() - 2]) + std::abs(series[d.size() - 1])) / 8;
  const double rounding = 4 * epsilon * (size + length * largest(entry.f));
  // A state at rest may be exactly on a breakpoint, where the least motion counts.
  const bool sets_off = !entry.is_moved && change > 0 && largest(entry.f) == 0;
  if (change <= std::max(negligible_change * entry.tolerance, rounding) && !sets_off) return true;
  entry.d = d;
  entry.series = series;
  return enqueue_readers(position);
}

bool StepCorrector::enqueue_readers(std::size_t position) {
  Entry& entry = entries_[position];
  entry.is_moved = true;
  const int distance = entry.distance + 1;
  return std::ranges::all_of(readers(entry.state), [&](std::uint32_t reader) { return enqueue(reader, distance); });
}

/// Checks a state's correction, and puts it in nested form.
bool StepCorrector::finish(Entry& entry) const {
  if (!(entry.error <= max_fit_error * entry.tolerance)) return false;
  if (!entry.is_moved || entry.rest) return true;
  // The step's own error was judged against x, so x must not dwarf what is left of it.
  if (setup_.settings.rtol * largest(entry.x) > 8 * entry.tolerance) return false;
  // The nested form spans the whole step, which magnifies the high terms. Those that are only noise must go.
  const double negligible = std::min(negligible_change * entry.tolerance, 1e-6 * largest(entry.d));
  for (std::size_t j = entry.series.size() - 1; j > 0 && std::abs(remainder_.length() * entry.series[j]) <= negligible;
       --j)
    entry.series[j] = 0;
  entry.series = remainder_.nested_form(remainder_.integrate(entry.series));
  return 16 * epsilon * largest(entry.series) <= max_fit_error * entry.tolerance;
}

bool StepCorrector::prepare(double theta, std::span<const Dependencies::Input> inputs,
                            const std::function<void(bool)>& set, std::span<const Rest> rests) {
  for (const Entry& entry : entries_) positions_[entry.state] = 0;
  entries_.clear();
  queue_.clear();
  work_ = 0;
  remainder_ = StepRemainder(theta, polynomials_.step().length());
  changed_equations_.clear();
  dependencies_.begin_walk();
  for (const Dependencies::Input input : inputs) dependencies_.add_readers(input, changed_equations_);
  if (!std::ranges::all_of(changed_equations_, [&](std::uint32_t state) { return enqueue(state, 0); })) return false;
  for (const auto& [state, value] : rests) {
    Entry& entry = entries_[entry_of(state)];
    entry.rest = value;
    for (std::size_t k = 0; k < entry.d.size(); ++k) entry.d[k] = value - entry.x[k];
  }

  set(true);
  std::size_t next = 0;
  while (next < queue_.size() && improve(queue_[next])) ++next;
  set(false);
  return next == queue_.size() && std::ranges::all_of(entries_, [&](Entry& entry) { return finish(entry); });
}

void StepCorrector::apply() {
  changes_.clear();
  for (const Entry& entry : entries_) {
    if (!entry.is_moved) continue;
    entry.rest ? polynomials_.hold(entry.state, *entry.rest) : polynomials_.add(entry.state, entry.series);
    changes_.push_back({entry.state, entry.distance});
  }
}

}  // namespace simrun::ode
