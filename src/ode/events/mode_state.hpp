#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ode/events/search/mode_detector.hpp"

namespace simrun::ode {

/// The discrete part of a run's state: the mode, and the branch of each switch. At an instant, it decides on which
/// side of a breakpoint the solution goes on, or that it slides.
class ModeState {
 public:
  /// `time` and `state` are the solver's own, and are read whenever an instant is worked on.
  ModeState(const HybridSystem& dynamics, std::span<const double> parameters, double direction, const double& time,
            std::vector<double>& state, const StateAccuracy& accuracy);

  /// Makes it as new, for a run whose parameters have new values. Only the mode that does not slide keeps its memory.
  void reinitialize();

  const CompiledMode& compiled_mode() const { return now_->compiled_mode; }
  ModeDetector& detector() { return now_->detector; }
  StateView snapshot() const {
    return {&compiled_mode(), time_, state_.data(), now_->detector.path().branches.data(), &accuracy_};
  }

  /// Reads every switch from its argument, as at the start of a run.
  void read_all();
  bool is_on_a_breakpoint() const { return !active_.empty(); }
  /// Begins an instant, with the crossing switches on their breakpoints. Where a breakpoint fixes one state, that state
  /// is put exactly on it.
  void arrive(std::span<const Crossing> crossings);
  /// Takes each switch that is on a breakpoint to the side that the solution goes to, and starts or ends sliding.
  void choose_sides();
  /// Applies an event's new values, and brings the switches up to date.
  void apply(const Reset& reset, std::size_t event, std::span<const double> new_values);
  /// The same for a jump in something else that the switches read.
  void follow(const std::function<void()>& jump);
  /// The same for delayed values, which move by a rounding even where they are continuous.
  void follow_delays(const std::function<void()>& jump);

  /// For switches that cross back and forth while time stands still, as when a rate of 0 is rounded the wrong way. Each
  /// that is on a breakpoint may stray from its branch by the error of the next step.
  void allow_dips() {
    for (const ActiveSwitch& active : active_) detector().allow_dip(active.index, 0);
  }
  /// The step on which the instant was located is gone.
  void end_instant() { detector().path().instant.reset(); }

  /// See `CompiledMode::signals`.
  std::span<const double> signals();
  /// The same, with each switch that is on a breakpoint read there, and not on the side that it goes to.
  std::span<const double> signals_on_breakpoints() { return signals_at_bounds(false); }
  /// The same, but a switch stays on the side that `commit_sides` last found it on.
  std::span<const double> signals_on_committed_sides() { return signals_at_bounds(true); }
  void commit_sides();
  /// True if the right-hand side or the state is not what it was when the instant began.
  bool needs_restart() const { return needs_restart_; }
  void request_restart() { needs_restart_ = true; }

  /// The time at which a timed switch next changes, or `never`.
  double next_breakpoint_time(std::size_t i, double never);
  /// The time of some crossings, which a search has put at `found`. It is exact if one of them is of the time itself.
  double time_of(std::span<const Crossing> crossings, double found);
  /// The event that stopped or turned the solution at a breakpoint as this step began, if it now goes through that
  /// breakpoint after all, with no rebound to be seen.
  std::optional<std::size_t> failed_to_turn_back(std::span<const Crossing> crossings, double step_start);
  void forget_turns() { turns_.clear(); }

  /// For constraints: called once a reset has changed the state, and once the switches have their branches.
  std::function<void(const Reset&)> after_reset;
  std::function<void(bool chooses_sides)> after_switching;

 private:
  /// One run's working memory for a mode.
  struct Workspace {
    Workspace(const CompiledMode& of, std::size_t state_count, std::span<const double> parameters);

    const CompiledMode& compiled_mode;
    ModeDetector detector;
    Evaluator signals;
    std::vector<double> signal_values;
    std::vector<double> breakpoint_signal_values;
    std::vector<double> arguments;  ///< of the switches, before a change
    std::vector<std::optional<GuardAlongStep>> rates;
    std::vector<GuardAlongStep> surfaces;
    std::vector<double> surface_levels;  ///< of their arguments, as the instant began
  };

  /// A switch that is on a breakpoint at this instant.
  struct ActiveSwitch {
    SwitchingSurface surface;
    std::size_t index = 0;
    double heading = 0;         ///< the way that it arrived, or 0
    bool seen_through = false;  ///< the step showed it going on that way
    bool departs = false;       ///< it was resting on the breakpoint
    bool decided = false;
    bool was_turned = false;     ///< by an event, so that only a step can show whether it rebounds
    double rate = not_a_number;  ///< of its argument, when its side was last judged
    double push = not_a_number;  ///< that rate on the breakpoint itself, before a set, if nothing else chose its side
    bool drifts = false;         ///< its rate is 0, and a higher derivative chose its side
    bool waits = false;          ///< its rate is 0, so where it goes depends on the sides that the others take
    bool has_reopened_surfaces = false;
    std::optional<double> committed_branch{};
    std::optional<double> departed_branch{};  ///< the side that it took in an earlier round of this instant

    /// The same switch, with its side still to be chosen.
    ActiveSwitch reopened() const {
      return {.surface = {surface.identity, surface.breakpoint},
              .index = index,
              .committed_branch = committed_branch,
              .departed_branch = departed_branch};
    }
  };

  /// The side by which a switch left a breakpoint. A search may find more crossings at what is still the same time, so
  /// an instant can take several rounds.
  struct Departure {
    Switch identity;
    double breakpoint = 0;
    double branch = 0;
  };

  struct Reversal {
    Switch identity;
    double heading = 0;
    std::size_t event = 0;
    double time = 0;
  };

  double argument(std::size_t i) { return detector().value(i, time_, state_.data()); }
  std::optional<double> breakpoint_at(std::size_t i, double value) {
    return detector().breakpoint_at(i, value, time_, state_.data());
  }
  GuardAlongStep& rate_curve(std::size_t i);
  double rate(std::size_t i) { return direction_ * rate_curve(i).at(time_, state_.data()); }
  ActiveSwitch* active_switch(std::size_t i);
  std::span<const double> signals_at_bounds(bool keeps_committed);
  void snap(std::size_t i, double breakpoint);
  void snap_by_search(std::size_t i, double breakpoint);
  void set_branch(std::size_t i, double branch, double value);
  void move(std::size_t i, double branch);
  void activate_if_departing(std::size_t i);
  void reread(std::size_t i, double value);
  void deactivate(std::size_t i);
  void note_departures();
  void note_arguments_of(std::span<const std::size_t> switches);
  void reread_to_rounding(std::size_t i, double value);
  void reread_nested(std::span<const std::size_t> switches);
  /// Call these on either side of a jump.
  void note_arguments();
  void reread_changed();
  void enter(std::vector<SwitchingSurface> surfaces);
  void note_surface_levels();
  void leave_displaced_surfaces();

  /// A trial changes branches, with the switches around them following, until `end_trial` puts them all back. The
  /// arguments of those that are to follow must be noted first.
  void try_branch(std::size_t i, double branch);
  void try_nested(std::size_t i);
  void try_on_breakpoint(const ActiveSwitch& active);
  void end_trial();

  // These are in search/zero_bounds.cpp.
  std::optional<std::size_t> bound_of_dip(std::uint32_t state);
  void balance_inflows();

  // These and `failed_to_turn_back` are in reversals.cpp.
  double push_on_breakpoint(const ActiveSwitch& active);
  void reconsider(ActiveSwitch& active, const Reset& reset, std::size_t event);
  bool decides(std::size_t event, const Crossing& crossing);

  // These are in side_selection.cpp.
  std::vector<std::pair<std::uint32_t, double>> normal(std::size_t i);
  std::optional<double> orientation(std::size_t i, std::size_t other);
  void find_neighbours(std::size_t i);
  double rate_on_side(std::size_t i, SwitchingSurface& surface, double side);
  std::optional<double> side_in_flow(ActiveSwitch& active);
  std::optional<double> side_by_rates(ActiveSwitch& active, double above, double below, double on) const;
  double drift_by_higher_rates(std::size_t i);
  bool has_stale_drift(const ActiveSwitch& active);
  bool is_dip(const ActiveSwitch& active);
  bool is_departure_stale(const ActiveSwitch& active);
  void take_side(const ActiveSwitch& active, double side);
  void note_rates(const ActiveSwitch& decided, bool drifts);
  void decide(ActiveSwitch& active);
  void leave_surface(std::size_t j, double verdict);
  bool release_a_surface();
  bool reopen_surface_under(std::size_t i);
  bool reopen_active_switches();
  bool resume_lost_drift();

  const HybridSystem& dynamics_;
  std::span<const double> parameters_;
  double direction_;
  const double& time_;
  std::vector<double>& state_;
  const StateAccuracy& accuracy_;
  std::map<const CompiledMode*, std::unique_ptr<Workspace>> workspaces_;
  Workspace* now_ = nullptr;
  Workspace* first_ = nullptr;  ///< of the mode that does not slide
  std::vector<ActiveSwitch> active_;
  std::vector<std::size_t>
      neighbours_;  ///< of the switch being decided: others on a breakpoint that read the same states
  std::vector<std::size_t> affected_;  ///< those, and the switches that hold it or them
  std::vector<std::pair<std::size_t, double>> tried_branches_;
  std::vector<Departure> departures_;  ///< in the earlier rounds of this instant
  std::vector<Reversal> turns_;
  double last_instant_ = time_;
  bool needs_restart_ = false;
};

}  // namespace simrun::ode
