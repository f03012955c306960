#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "history.hpp"
#include "random.hpp"
#include "scenario.hpp"

namespace reference {

// Each occurrence of an inexact number is moved by its own fixed multiple of its uncertainty, so that a tie between
// such numbers falls one way with a direction of 1, and the other way with -1. Exact numbers are never moved.
struct Perturbation {
  double size = 0;  // the most that an uncertainty can be
  double direction = 0;

  // The uncertainty of a number that has moved this far from an exact value. It is too small to undo the move.
  double after(double distance) const { return std::min(size, std::min(0.1, 1000 * size) * distance); }
};

// A node's value at one point. For a switch, also the number that decides it, and the decision.
struct NodeValue {
  double value = 0;
  double argument = 0;
  int branch = 0;  // even on a bound, and odd between bounds
  bool is_inexact = false;
};
using Evaluation = std::vector<NodeValue>;

// The values at a point, and a moment later.
struct Passage {
  Evaluation now;
  Evaluation ahead;
};

// The nodes [begin, root] of one expression.
struct NodeRange {
  std::size_t begin = 0;
  std::size_t root = 0;
};

// A scenario's expression trees in postfix order, evaluated as they are written: both arms of an `if`, nothing frozen.
class Tape {
 public:
  Tape(const Scenario& scenario, const History& history, Perturbation perturbation)
      : scenario_(scenario), history_(history), perturbation_(perturbation) {}

  // Expressions with one key are perturbed alike.
  NodeRange add(const Expr& expr, std::uint64_t key);
  std::size_t size() const { return nodes_.size(); }

  // Evaluates the nodes [begin, end).
  void evaluate(const Point& point, Evaluation& values, std::size_t begin, std::size_t end) const;
  // Evaluates at the switching instant between two close points, where each switch that changes is on its bound.
  Evaluation evaluate_switching(const Point& point, const Evaluation& left, const Evaluation& right,
                                std::size_t end) const;

  bool same_branches(const Evaluation& a, const Evaluation& b, std::size_t end) const;
  // Whether a switch bends enough, over three equally spaced points, to have reached its bound between them.
  bool may_graze(const Evaluation& a, const Evaluation& b, const Evaluation& c, std::size_t end) const;
  // Whether a jump rests on an inexact tie that perturbation would not show, as in `x == 1` or `abs(x) > 0`.
  bool has_inexact_tie(const Evaluation& values, NodeRange range, bool even_if_monotone = false) const;
  // Whether a jump is off its bound by no more than a tick could take it; and whether events have put it there.
  bool is_near_bound(const Evaluation& values, NodeRange range) const;
  bool lands_near_bound(const Evaluation& before, const Evaluation& after, NodeRange range) const;
  // Whether an inner jump, between two points a tick apart, leaves a jump on its bound to the last bit of inexact
  // numbers, as in 1 + t^2 == sign(t).
  bool jumps_onto_inexact_bound(const Evaluation& left, const Evaluation& right, NodeRange range) const;
  // Whether an event takes all the speed from a jump that is passing its bound, and that then goes on the same way.
  // If it sets a speed, the jump may have had none before, like a ball at rest on the floor.
  bool stops_dead(const Passage& before, const Passage& after, NodeRange range, bool sets_speed) const;
  // Whether a jump reaches its bound, between two points a tick apart, at almost no speed.
  bool touches(const Evaluation& left, const Evaluation& right, NodeRange range) const;
  // Whether an inexact number is moving, within its uncertainty of the bound of a jump, which may move with it.
  bool hovers(const Evaluation& earlier, const Evaluation& later, NodeRange range) const;
  // Whether an expression is linear in each `sign` that differs between the two sides of a surface.
  bool is_linear_in_signs(const Evaluation& above, const Evaluation& below, NodeRange range) const;
  // Whether a jump is exactly on its bound, and then is not.
  bool leaves_bound(const Evaluation& earlier, const Evaluation& later, NodeRange range) const;
  bool has_exact_tie(const Evaluation& values, std::size_t end) const;
  bool depends_on_time(NodeRange range) const;

 private:
  struct Node {
    Op op;
    std::array<std::size_t, 3> args = {};
    std::size_t arity = 0;
    std::size_t index = 0;  // of a state or an input
    double value = 0;
    double lowest = -HUGE_VAL;  // that a state is read as
    double factor = 0;          // of the perturbation
    bool is_affine = true;      // in each of its variables
  };

  std::size_t append(const Expr& expr, double lag, Random& random);
  std::size_t append_node(Node node, std::size_t arity, Random& random);
  template <class Test>
  bool any_jump(NodeRange range, const Test& test) const;
  NodeValue leaf(const Node& node, const Point& point) const;
  NodeValue arithmetic(const Node& node, const NodeValue& a, const NodeValue& b) const;
  NodeValue evaluate_node(const Node& node, const Point& point, const Evaluation& values, bool on_bound) const;

  const Scenario& scenario_;
  const History& history_;
  Perturbation perturbation_;
  std::vector<Node> nodes_;
  std::vector<std::size_t> switches_;
};

}  // namespace reference
