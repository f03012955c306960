#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ode/dependencies.hpp"
#include "ode/events/sharp_terms.hpp"
#include "ode/multirate/step_polynomials.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

/// Corrects the rest of a step for a change in a few of the equations, at the cost of the states that it reaches.
///
/// The step x solves x' = f(x). If f becomes g at the time s, the solution from there is x + d, where
///
///   d(t) = integral from s to t of g(x + d) - f(x).
///
/// That is solved by Picard iteration on the Chebyshev points of the rest of the step, one state at a time. It begins
/// with the equations that changed, and goes on to those that read a state whose d has moved by more than a thousandth
/// of its tolerance. So the states that are left alone are those for which d is below that.
class StepCorrector {
 public:
  /// A state that a correction moves, and how many equations lie between it and one that changed.
  struct Change {
    std::uint32_t state = 0;
    int distance = 0;
  };

  /// A state that the change brings to rest.
  struct Rest {
    std::uint32_t state = 0;
    double value = 0;
  };

  /// `stepper` gives the absolute tolerances.
  StepCorrector(const StepperSetup& setup, const Stepper& stepper);

  StepPolynomials& polynomials() { return polynomials_; }
  /// Finds the correction for a change in some inputs at a fraction of the step. `set` makes that change, or undoes it,
  /// and it is left undone. False if the correction would be inaccurate, or dearer than a step of the whole system.
  bool prepare(double theta, std::span<const Dependencies::Input> inputs, const std::function<void(bool)>& set,
               std::span<const Rest> rests = {});
  /// Adds that correction to the step.
  void apply();
  const std::vector<Change>& changes() const { return changes_; }
  /// The work of the last `prepare`, in steps of the whole system.
  double cost() const { return static_cast<double>(work_) / static_cast<double>(max_work_); }

 private:
  using Values = StepRemainder::Values;

  /// One equation, compiled to give its value and then the arguments of its sharp terms. It reads `states`, in order,
  /// from the start of the state buffer.
  struct EquationCode {
    EquationCode(Expr derivative, bool may_be_sharp);

    std::vector<std::uint32_t> states;
    std::vector<SharpTerm> sharp;
    Kernel kernel{{}};
  };

  struct Equation {
    const EquationCode& code;
    Evaluator evaluator;
  };

  /// A state that the correction reads or moves, at the Chebyshev points.
  struct Entry {
    std::uint32_t state = 0;
    int distance = -1;  ///< until its equation is reached
    int passes = 0;
    bool is_queued = false;
    bool is_moved = false;
    std::optional<double> rest{};  ///< where it stays, so that d needs no integrating
    double tolerance = 0;
    double error = 0;
    Values x{};
    Values d{};
    Values f{};
    StepRemainder::Series series{};  ///< of the rate of d; then of d, in nested form
  };

  std::size_t entry_of(std::uint32_t state);
  Equation& equation(std::uint32_t state);
  const std::vector<std::uint32_t>& readers(std::uint32_t state);
  std::optional<Values> evaluate(std::uint32_t state, bool is_corrected);
  bool enqueue(std::uint32_t state, int distance);
  bool improve(std::size_t position);
  bool enqueue_readers(std::size_t position);
  bool finish(Entry& entry) const;

  StepperSetup setup_;
  const Stepper& stepper_;
  Dependencies dependencies_;
  bool may_be_sharp_;
  std::size_t max_work_;
  std::vector<std::unique_ptr<Equation>> equations_;
  std::vector<std::vector<std::uint32_t>> readers_;

  StepPolynomials polynomials_;
  StepRemainder remainder_{0, 0};
  std::vector<Entry> entries_;
  std::vector<std::size_t> positions_;  ///< of each state in `entries_`, plus 1; or 0
  std::vector<std::size_t> queue_;
  std::vector<std::uint32_t> changed_equations_;
  std::vector<Change> changes_;
  std::vector<double> point_;
  std::vector<double> outputs_;
  std::size_t work_ = 0;  ///< in interpreted operations
};

}  // namespace simrun::ode
