#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/constants.hpp"
#include "core/time_span.hpp"
#include "expr/graph/graph.hpp"
#include "ode/draws.hpp"

namespace simrun::ode {

/// The argument buffers of a system's compiled code.
constexpr std::uint32_t time_buffer = 0;
constexpr std::uint32_t state_buffer = 1;
constexpr std::uint32_t mode_buffer = 2;  ///< the mode vector: the frozen branch index of each switch

/// New values for some states. All of them read the state from before.
struct Reset {
  std::vector<std::uint32_t> states;
  Exprs values;
  std::vector<DrawSite> draws{};  ///< which the values read from the mode buffer, after their event's row if it has one
  /// None, or a factor of each value that is read at the action even where the rest is held from the trigger.
  Exprs late_factors{};
};

struct Event {
  enum class Trigger : std::uint8_t { when, crosses, at, every };
  /// Positions in `times`, for `every`.
  enum Periodic : std::uint8_t { period, offset, until };

  std::string name;
  Trigger trigger = Trigger::when;
  Expr guard{};   ///< the condition of `when`, or the expression of `crosses`
  Exprs times{};  ///< run-constant: the times of `at` as listed; or the period, the offset and any `until` of `every`
  double max_firings = infinity;
  std::vector<Reset> resets{};
  std::vector<Reset> on_zeno{};
  bool stops = false;
  /// Each of the `times` is a row of a table, and fires even if another has the same time. `after`, `priority` and the
  /// resets read the row's number at the start of the mode buffer.
  bool has_rows = false;
  Expr after{};                  ///< how long the action waits; read at the trigger
  Expr priority{};               ///< read whenever one of several due events is chosen
  bool is_persistent = true;     ///< if not, a condition that turns false again cancels the action
  bool fires_at_start = false;   ///< if its condition is true there
  bool holds_values = false;     ///< the resets are evaluated at the trigger, and not at the action
  bool follows_pile_up = false;  ///< its firings are followed until rounding ends them, and the run goes on
};

struct NamedExpr {
  std::string name;
  Expr expr;
};

struct Constraints;
class SteadyStart;

/// Ordinary differential equations with events, as a model states them.
struct System {
  enum class Kind : std::uint8_t {
    differential,
    recurrence,  ///< a state's `derivative` is its next value
  };

  struct State {
    std::string name;
    Expr initial;
    Expr derivative;
    bool nonnegative = false;
    Expr noise{};          ///< the coefficient of its own Wiener process, or the norm of `shared_noise`
    bool is_draw = false;  ///< in a recurrence, it holds a fresh random number at each step
    std::vector<NamedExpr> shared_noise{};  ///< the coefficient of each named Wiener process
    Expr nominal{};  ///< run-constant: its scale, if the model knows that before the run shows it
  };

  /// A state as it was a fixed time ago.
  struct Delay {
    std::uint32_t state = 0;
    double lag = 0;
    std::uint32_t handle = 0;  ///< the parameter of its `Op::delay_lookup`
  };

  std::shared_ptr<Graph> graph;
  std::vector<State> states{};
  std::vector<Event> events{};
  std::string time_name = "t";
  std::vector<NamedExpr> definitions{};  ///< to name the cause of a failure
  std::vector<Delay> delays{};
  Kind kind = Kind::differential;
  std::shared_ptr<const Constraints> constraints{};   ///< null if there are none
  std::shared_ptr<const SteadyStart> steady_start{};  ///< null unless the run starts from a steady state

  bool is_recurrence() const { return kind == Kind::recurrence; }
  /// If so, the state at an instant does not determine what follows, and a run needs `DelayLines`.
  bool has_delays() const { return !delays.empty(); }
  Expr time() const { return graph->variable(time_buffer, 0); }
  Expr state(std::size_t i) const { return graph->variable(state_buffer, i); }

  /// Adds a state that holds its value until it is given a derivative.
  Expr add_state(std::string name, Expr initial) {
    states.push_back({std::move(name), initial, graph->constant(0)});
    return state(states.size() - 1);
  }
  void set_derivative(Expr state, Expr derivative) { states[state.node().address().index].derivative = derivative; }
};

}  // namespace simrun::ode
