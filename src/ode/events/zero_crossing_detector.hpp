#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "expr/passes/switches.hpp"
#include "ode/code_cache.hpp"
#include "ode/events/root_isolation.hpp"

namespace simrun::ode {

/// The switches of some expressions, each compiled to be watched. One that is inside another's argument comes first.
class ZeroCrossingSet {
 public:
  struct Member {
    Switch identity;
    Expr argument;  ///< reads the branches of earlier members
    GuardKernel code;
    bool tested_for_equality = false;
    std::vector<std::size_t> inner{};  ///< the members that it holds, at any depth
    std::vector<std::size_t> outer{};  ///< those that hold it, in order
  };

  /// Rewrites expressions to read the branch of each switch from the mode vector, and adds the switches that are new.
  /// Sets that are given one cache compile each argument only once.
  Exprs freeze(std::span<const Expr> roots, const CodeCache* shared = nullptr);

  std::size_t size() const { return members_.size(); }
  const Member& operator[](std::size_t i) const { return *members_[i]; }
  std::optional<std::size_t> find(const Switch& identity) const;
  /// The members whose arguments hold others.
  const std::vector<std::size_t>& nested() const { return nested_; }
  /// The members whose arguments read a state.
  std::span<const std::size_t> readers_of(std::uint32_t state) const {
    return state < readers_.size() ? std::span(readers_[state]) : std::span<const std::size_t>();
  }

 private:
  using Key = std::tuple<NodeId, Switch::Kind, const LookupTable*>;
  static Key key_of(const Switch& identity) {
    return {identity.argument.id(), identity.kind, identity.breakpoints.get()};
  }

  void add(Member member);

  std::vector<std::unique_ptr<Member>> members_;
  std::vector<std::vector<std::size_t>> readers_;
  std::vector<std::size_t> nested_;
  std::map<Key, std::size_t> positions_;
};

/// Equality, with NaN equal to itself.
inline bool same_value(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

struct Crossing {
  std::size_t index = 0;
  Root exit;
};

/// The branch that each switch of a set is on during one run, and the search for the next that changes.
class ZeroCrossingDetector {
 public:
  ZeroCrossingDetector(const ZeroCrossingSet& set, std::size_t state_count, std::span<const double> parameters);
  ZeroCrossingDetector(const ZeroCrossingDetector&) = delete;
  ZeroCrossingDetector& operator=(const ZeroCrossingDetector&) = delete;

  /// Makes it as new, for a run whose parameters have new values.
  void reinitialize();

  const ZeroCrossingSet& set() const { return set_; }
  std::size_t size() const { return curves_.size(); }
  StepContext& path() { return path_; }
  double& branch(std::size_t i) { return path_.branches[i]; }
  double value(std::size_t i, double t, const double* state) { return curves_[i].at(t, state); }
  /// The same at a fraction of the path's step.
  double value_at(std::size_t i, double u) { return curves_[i].at(u); }

  /// Puts a switch on the branch that holds `value`.
  void read_branch(std::size_t i, double value);
  void read_branches(double t, const double* state);
  /// Puts a switch on a branch, and forgives the little by which `value` may miss it.
  void set_branch(std::size_t i, double branch, double value);
  /// For a solution that leaves a breakpoint along a tangent, and so may at first dip back by its own error. Forgives
  /// `margin`, and what the tolerances of the next step would do to the argument.
  void allow_dip(std::size_t i, double margin);
  /// True if the next search has still to allow for that.
  bool has_pending_dips() const { return !tangents_.empty(); }
  /// True if some switch may be a little outside its branch.
  bool forgives_any() const {
    return has_pending_dips() || std::ranges::any_of(slack_, [](double slack) { return slack != 0; });
  }
  /// The breakpoint that `value`, a switch's argument at the current instant, is on to within rounding.
  std::optional<double> breakpoint_at(std::size_t i, double value, double t, const double* state);
  /// The branch that a switch must take now that one inside it has moved its argument to `value`, or nothing if it can
  /// stay. Where the inner switch is continuous, its rounding must not carry the outer one across a breakpoint.
  std::optional<double> branch_after_move(std::size_t i, double value, std::optional<double> breakpoint) const;
  /// True if `value` is exactly on a breakpoint that belongs to another branch. An argument can get there along a
  /// tangent just as an inner switch changes, and so never cross.
  bool has_touched(std::size_t i, double value) const {
    const Switch& identity = set_[i].identity;
    return value == identity.nearest_breakpoint(value) && identity.branch_at(value) != path_.branches[i];
  }
  /// True if a switch's argument holds one of the switches that cross. A step says nothing of where it goes next.
  bool holds_another(std::size_t i, std::span<const Crossing> crossings) const;
  /// The breakpoint that an exit passes.
  double breakpoint_of(const Crossing& crossing) const;

  /// True if none of the `watched` switches came near a breakpoint in the last step.
  bool is_far_from_breakpoints(std::span<const std::size_t> watched, const Stepper& stepper);
  /// The first crossings of the `watched` switches on the path's step from `from` to `to`: more than one if they are
  /// a rounding apart. Returns their fraction of the step, or nothing. Up to there, every switch is then checked
  /// against its argument.
  std::optional<double> search(std::span<const std::size_t> watched, double from, double to,
                               std::vector<Crossing>& crossings);
  /// How many switches left their branches in the last search, the later ones included.
  std::size_t exit_count() const { return exit_count_; }
  /// One switch's first crossing from `from` to the end of the step, with the same check.
  std::optional<Root> first_exit(std::size_t i, double from);
  /// Drops the crossings that come after the instant of the first.
  void keep_first_crossings(std::vector<Crossing>& crossings);
  /// True if a switch's argument at a fraction of the step is inside its branch by more than rounding.
  bool is_inside_branch(std::size_t i, double u);
  /// True if any search was cut short.
  bool is_overwhelmed() const { return effort_.exhausted(); }
  /// True if, on its way to a crossing from the start of the step, a switch was never clearly off that breakpoint.
  bool stays_on_breakpoint(const Crossing& crossing);

 protected:
  GuardAlongStep& curve_of(std::size_t i) { return curves_[i]; }
  bool has_pending_dip(std::size_t i) const { return std::ranges::count(tangents_, i) > 0; }

 private:
  /// How far a value lies outside a switch's branch and its slack.
  double excess(std::size_t i, double value) const;
  void allow_error(std::size_t i, double t, const double* state);
  void note_tangents(double from);
  std::optional<Root> exit_after_dip(const Crossing& crossing, double to);
  std::optional<Root> missed_exit(std::size_t i, double from, double to);

  const ZeroCrossingSet& set_;
  StepContext path_;
  std::vector<GuardAlongStep> curves_;
  std::vector<double> slack_;
  std::vector<std::size_t> tangents_;  ///< the switches that `allow_dip` has named since the last search
  std::vector<std::size_t> leaving_;   ///< those named before, until they are clear of their breakpoints
  SubdivisionBudget effort_;
  std::size_t exit_count_ = 0;
};

}  // namespace simrun::ode
