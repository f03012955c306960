#pragma once

#include <optional>

#include "ode/callback_rhs.hpp"
#include "ode/loops/loop_runner.hpp"
#include "ode/loops/loop_system.hpp"

namespace simrun::ode {

struct LoopJacobian;
class Stepper;

/// The right-hand side of a `LoopSystem` during one run.
class LoopRhs final : public CallbackRhs {
 public:
  /// `parameters` are those of the model's graph. The system must outlive this.
  LoopRhs(const LoopSystem& system, std::span<const double> parameters);

  /// `signals` gives the values of the system's signals, then their rates, from the time and the mode vector.
  void use_signals(Evaluator& signals, const double* branches);
  /// Call it once, and first: it also fills the tables.
  std::vector<double> initial_state();

  std::size_t size() const override { return system_.size; }
  void derivative(double t, const double* state, double* out) override;
  SparsePattern pattern() override;
  void jacobian(double t, const double* state, double* entries) override;
  bool has_whole_jacobian() const override { return system_.sums.empty() || is_dense(); }
  std::span<const std::size_t> array_ends() const override { return array_ends_; }

  const LoopSystem& system() const { return system_; }
  void set_step(double h) { parameters_[step_slot_] = h; }
  /// Runs loops that are made from the derivatives', at a time and a state. It sets the buffers below `result_array`.
  double run(LoopRunner& loops, double t, const double* state, std::span<double*> buffers);
  /// The same for loops that write the result buffer alone.
  void evaluate(LoopRunner& loops, double t, const double* state, double* results);
  /// Works out only the long sums and the delayed values. Nothing else works out the sums of events.
  void evaluate_nonlocal_inputs(double t, const double* state);
  /// For some of the system's loops, which do not read each other's outputs.
  LoopRunner runner_for(const std::vector<Loop>& loops) const;
  double* tables() { return tables_.data(); }
  /// Of the last evaluation.
  const double* sums() const { return sums_.data(); }
  std::span<const double> parameters() const { return parameters_; }

  /// Why a run cannot go on from here, in terms of the state whose derivative is worst, or is NaN a `step` ahead.
  std::string describe_worst_state(double t, const double* state, double step);

  /// Is given the time of each evaluation, to fill in the delayed values.
  std::function<void(double)> before_evaluation;
  /// While it is true, a delayed value that jumps at the time of an evaluation is the new one, even at a step's end.
  bool reads_after_jumps = false;

 private:
  /// A sum couples all its terms. In a small system, differences find that.
  bool is_dense() const { return !system_.sums.empty() && size() <= 2000; }
  void prepare(double t, const double* state, std::span<double*> buffers);
  const LoopJacobian& sparse_jacobian() const;
  void dense_jacobian(double t, const double* state, double* entries);

  const LoopSystem& system_;
  std::vector<double> parameters_;
  AlignedVector tables_;
  std::vector<double> sums_;
  std::vector<std::size_t> array_ends_;
  LoopRunner sum_runner_;
  LoopRunner event_sum_runner_;
  std::optional<LoopRunner> derivative_runner_;
  std::optional<LoopRunner> jacobian_runner_;
  std::vector<double> partials_;
  Evaluator* signals_ = nullptr;
  const double* branches_ = nullptr;
  std::vector<double> signal_values_;
  std::vector<std::uint32_t> signal_slots_;  ///< among the parameters
  std::uint32_t step_slot_ = 0;
};

SparsePattern full_pattern(std::size_t size);

/// Takes a step of a method that integrates `rhs`. If it cannot, the run fails, with the name of an element.
void step_or_fail(Stepper& method, LoopRhs& rhs, double limit);

}  // namespace simrun::ode
