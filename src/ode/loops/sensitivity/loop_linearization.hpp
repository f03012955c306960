#pragma once

#include "ode/loops/sensitivity/linear_loops.hpp"
#include "ode/loops/sensitivity/loop_replay.hpp"
#include "ode/sensitivity/linearizer.hpp"

namespace simrun::ode::sensitivity {

/// The derivatives of the loops of one model, and of some expressions in its small system, by some parameters. Any
/// threads can share it.
class LoopLinearization {
 public:
  /// Expressions of the small system, each of which gives one number that the loops read.
  struct Sources {
    Exprs values;
    std::vector<Access> places;  ///< in the table buffer, or among the loops' parameters
  };
  struct Code {
    Sources fixed;
    Sources signals;
    LinearLoops start;  ///< the tables and the initial values
    LinearLoops rates;  ///< the sums and the derivatives
  };

  /// `small_rhs` is null for a recurrence. Hold the lock of the model's graph.
  LoopLinearization(const ProjectedSystem& of, const System& small, const Rhs* small_rhs,
                    const std::vector<Exprs>& handles, Exprs read_values, Exprs read_integrands);

  /// It takes the lock of the loops' graph, so do not hold that of the model's.
  const Code& code() const;
  const Kernel& signal_kernel() const;
  const SparseJacobianKernel& jacobian_of(const Exprs& roots) const {
    return linearizer.jacobian_kernel({&roots, 0}, [&] { return roots; });
  }
  /// For each of `roots`, whether a parameter moves it.
  std::vector<bool> are_moved(const Exprs& roots) const;
  /// Which parameter a leaf is, if it is one of those that move.
  std::optional<std::uint32_t> parameter_of(const Node& leaf) const;

  const ProjectedSystem& system;
  Linearizer linearizer;
  Exprs values;
  Exprs integrands;
  Exprs signals;  ///< with their switches frozen

 private:
  const Rhs* small_rhs_;
  std::unordered_map<std::uint32_t, std::uint32_t> parameters_;  ///< by their tags in the graph
  CodeCache cache_;
};

/// One run's linearized loops: the maps ds = f_x s + f_p dp and their transposes, at one state after another.
///
/// In the forward method it holds one direction dp. In the adjoint method it gathers the gradient.
class LoopTangents {
 public:
  /// Throws `NotDifferentiable`.
  LoopTangents(const LoopLinearization& linearization, LoopReplay& replay, std::span<const double> parameters);

  /// Begins the forward method by one parameter, and gives the change of the initial state.
  std::vector<double> begin_forward(std::size_t parameter);
  void begin_adjoint();
  /// From the adjoint of the initial state.
  std::vector<double> end_adjoint(std::vector<double> adjoint);

  void linearize(double t, const double* state);
  void push_forward(const double* change, double* out);
  /// Writes f_x^T adjoint. With `gathers`, f_p^T adjoint is added to the gradient.
  void pull_back(const double* adjoint, double* out, bool gathers);

  /// What has been gathered is one list of numbers, with the adjoints of the tables last.
  std::size_t gathered_count() const { return gradient_.size() + parameters_.size() + tables_.size(); }
  /// Adds it to `sums`, and leaves zeros.
  void take_gathered(std::span<double> sums);
  void add_gathered(std::span<const double> sums);

  /// Takes a change through an instant, or an adjoint back through it.
  void push_through(const LoopInstant& instant, double* change);
  void pull_through(const LoopInstant& instant, double* adjoint);
  /// The change, or the adjoint, of one of the instants' scalars.
  double& scalar(std::uint32_t k) { return scalars_[k]; }

  /// Evaluates the derivatives of the values, or of the integrands, for the two functions below.
  void linearize_subjects(bool integrands, double t, const double* state);
  double change_of(std::size_t subject, const double* change) const;
  /// Adds `weight` times the subject's derivatives to `adjoint` unless that is null, and with `gathers` to the
  /// gradient.
  void add_adjoint_of(std::size_t subject, double weight, double* adjoint, bool gathers);

 private:
  /// The derivatives of some expressions of the small system.
  struct Rows {
    Rows(const SparseJacobianKernel& jacobian, std::span<const double> parameters);
    double partial(std::size_t entry) const { return numbers[code.row_starts.size() - 1 + entry]; }

    const SparseJacobianKernel& code;
    Evaluator evaluate;
    std::vector<double> numbers;
  };

  LoopVectors vectors(double* state, double* result) {
    return {parameters_.data(), state, tables_.data(), sums_.data(), result};
  }
  void set_sources(const LoopLinearization::Sources& sources, const Rows& rows);
  void gather_sources(const LoopLinearization::Sources& sources, const Rows& rows);
  void linearize_start();
  double& at(LoopInstant::Place place, double* state);

  const LoopLinearization& linearization_;
  const LoopLinearization::Code& code_;
  const TangentLayout& slots_;
  LoopReplay& replay_;
  LoopRunner rate_runner_;
  Rows fixed_;
  Rows signals_;
  Rows values_;
  Rows integrands_;
  Rows* subjects_ = &values_;
  std::vector<double> partials_;
  std::vector<double> small_state_;
  std::vector<double> parameters_;  ///< these four are changes or adjoints
  std::vector<double> tables_;
  std::vector<double> sums_;
  std::vector<double> scalars_;
  std::size_t direction_ = 0;
  std::vector<double> gradient_;
};

}  // namespace simrun::ode::sensitivity
