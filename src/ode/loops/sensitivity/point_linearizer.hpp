#pragma once

#include "ode/loops/events/range_events.hpp"
#include "ode/loops/sensitivity/loop_linearization.hpp"

namespace simrun::ode::sensitivity {

/// Linearizes expressions of the model's graph at the present state of a run.
class PointLinearizer {
 public:
  struct Linear {
    double value = 0;
    double rate = 0;                         ///< along the solution
    std::vector<LoopInstant::Term> terms{};  ///< of its change at a fixed time
  };

  PointLinearizer(const LoopLinearization& linearization, const StepperSetup& small, RangeEvents& events)
      : linearization_(linearization), small_(small), events_(events) {}

  Linear at(const PointFunction& function, const AxisNumbers& point);
  Linear at(const PointFunctions& functions, std::size_t address);
  /// For an expression in the small system's states.
  Linear of(Expr expression);

 private:
  struct Partials {
    Partials(const Exprs& roots, std::span<const double> parameters)
        : kernel(in_order(roots), Backend::interpreter), evaluate(kernel, parameters) {}

    Kernel kernel;  ///< gives the value, then the derivative by each leaf
    Evaluator evaluate;
    std::vector<Node> leaves;
    std::vector<std::uint32_t> inputs;  ///< all that it reads
  };

  Partials& partials_of(Expr expression);
  Linear linearize(Expr expression, const std::function<Access(std::uint32_t)>& access_of);

  const LoopLinearization& linearization_;
  StepperSetup small_;
  RangeEvents& events_;
  std::map<NodeId, Partials> partials_;
  std::vector<double> inputs_;
};

}  // namespace simrun::ode::sensitivity
