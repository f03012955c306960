#pragma once

#include <map>
#include <queue>
#include <unordered_map>

#include "ode/events/root_isolation.hpp"
#include "ode/loops/events/piecewise_state.hpp"
#include "ode/loops/events/sliding_equations.hpp"

namespace simrun::ode {

/// The surfaces that one run of loops slides along, the equations that are then in force, and when each lets go.
///
/// Surfaces that pull on each other form a group. Its `SlidingEquations` replace the loops' derivatives of its rows.
class SlidingMotion {
 public:
  /// The derivative of one state, as output `output` of a kernel.
  struct Equation {
    std::span<const Access> inputs;
    AxisNumbers at;
    Evaluator* kernel;
    std::size_t output;
    bool is_local;
  };
  struct Release {
    auto operator<=>(const Release&) const = default;

    double time;
    std::uint32_t number;  ///< of the surface
    double heading;        ///< 0 if neither side pushes
    std::uint32_t group;
    std::uint32_t version;
  };

  SlidingMotion(const CompiledRanges& code, const StepperSetup& small, LoopRhs& rhs, PiecewiseState& state);

  bool empty() const { return groups_.empty(); }
  /// Null if the switch is a member of none. Good until a surface is added or removed.
  const SlidingSurface* surface_of(std::uint32_t number) const;
  /// Fails the run if loops cannot follow it.
  void add(SlidingSurface surface);
  SlidingSurface remove(std::uint32_t number);
  /// The states whose equations have changed since the last call.
  std::vector<std::uint32_t> take_changed_rows() { return std::exchange(changed_rows_, {}); }
  /// True if a long sum reads a switch that the solution slides along.
  bool reaches_sums() const { return !summed_groups_.empty(); }

  Equation equation_of(std::size_t state);
  double evaluate(const Equation& equation, double t, const double* inputs);
  /// Now.
  double derivative(std::size_t state);
  /// The states whose sliding equations read a slot.
  std::vector<std::uint32_t> rows_reading(std::uint32_t slot) const;

  /// All the derivatives, in place of `LoopRhs::derivative`.
  void derivatives(double t, const double* state, double* out);
  /// Replaces the rows of the loops' Jacobian, as far as its pattern has room.
  void correct_jacobian(double t, const double* state, const SparsePattern& pattern, double* entries);

  /// The surfaces that no longer hold, now that some slots have jumped: of each group, the one furthest out.
  std::vector<Release> overdue_releases(std::span<const std::uint32_t> slots);

  /// These are as in `RangeSwitches`.
  void search_all();
  void search_readers(std::span<const std::uint32_t> slots);
  void clear_queue() { queue_ = {}; }
  double next_time();
  Release take_next();

 private:
  /// What the groups of one shape share.
  struct Shape {
    Shape(const SlidingEquations& equations, const StepperSetup& small, std::size_t branch_count);

    Exprs derivatives;
    Kernel kernel;  ///< gives the derivatives, then the weights
    Evaluator evaluate;
    bool is_at_rest;
    StepContext path;
    std::deque<GuardKernel> guard_kernels;
    std::deque<GuardAlongStep> guards;
    std::vector<std::pair<std::size_t, std::size_t>> partials;  ///< a row, and an input or their count for the time
    std::optional<Kernel> jacobian_kernel;
    std::optional<Evaluator> jacobian;
  };
  struct Group {
    std::vector<SlidingSurface> surfaces;
    std::vector<Access> inputs{};
    std::vector<std::uint32_t> rows{};
    Shape* shape = nullptr;
    bool is_local = true;
    std::uint32_t version = 0;
  };
  using Links = std::set<std::pair<std::uint32_t, std::uint32_t>>;  ///< a slot, and a group

  bool is_summed(std::uint32_t number) const { return code_.is_summed[system_.size + number]; }
  const LoopSystem::Switches& declaration(std::uint32_t number) const {
    return system_.switches[code_.declaration_of(number)];
  }
  [[noreturn]] void refuse(const SlidingSurface& surface, const std::string& what) const;
  std::uint32_t join(SlidingSurface surface);
  void link(std::uint32_t id, bool is_linked);
  std::vector<SlidingSurface> dissolve(std::uint32_t id);
  void compile(std::uint32_t id);
  void note_sums(std::uint32_t id);
  void differentiate(Shape& shape, std::size_t input_count) const;
  void run(const Group& group, Evaluator& kernel, double t, const double* state);
  void mix_summed_branches(double t, const double* state, bool is_mixed);
  Release release_by(std::uint32_t id, std::size_t guard, double time) const;
  std::optional<Release> overdue_release(std::uint32_t id);
  void search(std::uint32_t id);

  const LoopSystem& system_;
  const CompiledRanges& code_;
  StepperSetup small_;
  LoopRhs& rhs_;
  PiecewiseState& state_;
  PointEvaluator plain_;
  std::map<std::vector<NodeId>, Shape> shapes_;
  std::map<std::uint32_t, Group> groups_;
  std::uint32_t next_id_ = 0;
  std::unordered_map<std::uint32_t, std::uint32_t> group_of_row_;
  std::unordered_map<std::uint32_t, std::uint32_t> group_of_member_;
  Links holders_;
  Links readers_;
  std::set<std::uint32_t> summed_groups_;
  std::set<std::uint32_t> nonlocal_groups_;
  std::vector<std::uint32_t> changed_rows_;
  std::priority_queue<Release, std::vector<Release>, std::greater<>> queue_;
  SubdivisionBudget effort_;
  CurveBundle bundle_;
  std::vector<double> inputs_;
  std::vector<double> outputs_{0};
};

}  // namespace simrun::ode
