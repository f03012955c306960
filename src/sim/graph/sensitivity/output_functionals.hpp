#pragma once

#include <memory>
#include <vector>

#include "ode/sensitivity/linear_tape.hpp"
#include "sim/graph/graph_model.hpp"

namespace simrun::sim {

/// Expresses some results of a model as functionals of a recorded trajectory, for differentiation.
///
/// Integrals become states of a larger system. So do measured expressions with switches of their own, so that the
/// solver locates those too, and everything that moves in time is an instant.
class OutputFunctionals {
 public:
  /// `results` are indices in the model's output schema. Throws `sensitivity::NotDifferentiable`.
  OutputFunctionals(const GraphModel& model, const std::vector<std::size_t>& results, bool is_strict);

  /// The one to record: the model itself, if it needed no more states.
  const GraphModel& model() const { return larger_ ? *larger_ : model_; }
  /// True if all that is read is at the end of the run.
  bool reads_only_end() const;
  /// From the measures' values and times in the recorded run.
  std::vector<sensitivity::OutputFunctional> probes(const std::vector<double>& measured,
                                                    const std::vector<double>& times) const;

 private:
  struct Recipe {
    sensitivity::OutputFunctional probe;
    std::size_t measure = SIZE_MAX;
  };

  Recipe recipe_for(std::size_t result);
  Recipe recipe_for_measure(std::size_t m);
  Expr add_integral(Expr subject, const Measure& measure);
  void follow_switches(const Measure& measure);
  void enlarge(bool is_strict);

  const GraphModel& model_;
  System system_;
  std::unique_ptr<GraphModel> larger_;
  std::vector<Recipe> recipes_;
};

}  // namespace simrun::sim
