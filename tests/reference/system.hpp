#pragma once

#include <bitset>
#include <optional>
#include <vector>

#include "history.hpp"
#include "scenario.hpp"
#include "tape.hpp"

namespace reference {

// All that is known at one point of the solution.
struct Sample {
  Point point;
  Vector carry = {};  // of the compensated sum, which lets a state leave a bound by less than its rounding at a time
  Vector rate = {};
  Evaluation values;
  // While a state slides: the values just above and below its bound, and the Filippov weight of those above.
  Evaluation above;
  Evaluation below;
  double weight = 0;
  bool is_held = false;
  std::bitset<max_states> is_empty;  // of the nonnegative states: at 0, with a negative derivative
};

// A scenario's equations, guards, measures and assignments on one tape, in that order.
// It can slide on one surface at a time, where a state equals a round number.
class System {
 public:
  System(const Scenario& scenario, const std::vector<Measure>& all_measures, Perturbation perturbation);

  // Fills in the sample from its point. A Runge-Kutta stage needs only the nodes up to `rates_end`.
  void evaluate_up_to(Sample& sample, std::size_t end) const;
  void evaluate(Sample& sample) const { evaluate_up_to(sample, measures_end); }
  bool same_branches(const Sample& a, const Sample& b, bool only_rates = false) const;
  bool may_graze(const Sample& a, const Sample& b, const Sample& c) const;

  // Puts a nonnegative state that has fallen to 0 exactly there. A perturbed run lets it fall further by its
  // uncertainty first, so that the time at which it is seen to arrive is moved both ways.
  void stop_at_zero(Sample& sample) const;
  // Starts or ends sliding, after a switch or an event. Throws Unsettled if the motion from here is not unique.
  void update_sliding(Sample& sample);
  void assign(Sample& sample, std::size_t state, const NodeValue& value);
  // Whether an expression has different values on and beside the surface of sliding.
  bool straddles(const Sample& sample, NodeRange range) const;
  // Whether a jump in it is all but on its bound beside that surface, and not on it, as sign(2 - mod(y, 2)) is at y =
  // 0.
  bool is_tied_beside_surface(const Sample& sample, NodeRange range) const;
  // Whether an expression that straddles is like `sign(v)` in dry friction, and so takes the mixture of its two sides.
  bool is_mixture(const Sample& sample, NodeRange range) const;
  // Whether it matters if a `sign` that slides is read as its two sides in turn, or as the one value between them.
  bool bends_sign(const Sample& sample, NodeRange range) const {
    return sliding_ && !tape.is_linear_in_signs(sample.above, sample.below, range);
  }
  // Throws Unsettled if the manual does not say what a guard is, or how another state moves, while one slides.
  void check_sliding(const Sample& sample) const;

  // Throws Unsettled if a state, on its way through a bound, could as well come to rest there: x' = (x != 1).
  void check_passage(const Sample& left, const Evaluation& instant, const Sample& right) const;
  // The values a moment later, if no event were to fire.
  Evaluation look_ahead(const Sample& sample) const;

  History history;
  Tape tape;
  std::vector<NodeRange> derivatives;
  std::vector<NodeRange> guards;  // by event; of a `crosses`, the sign of its expression
  std::vector<NodeRange> measures;
  std::vector<std::vector<std::vector<NodeRange>>> sets;  // by event, map and assignment
  std::size_t rates_end = 0;
  std::size_t measures_end = 0;

 private:
  void evaluate_sides(Sample& sample, std::size_t state, std::size_t end) const;
  void hold_at_zero(Sample& sample) const;
  bool try_sliding(Sample& sample, std::size_t state);

  Perturbation perturbation_;
  std::vector<std::size_t> nonnegative_;
  std::optional<std::size_t> sliding_;
};

}  // namespace reference
