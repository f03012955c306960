#include "models/loops/events/loop_process.hpp"

#include <algorithm>

#include "ode/loops/events/event_projection.hpp"
#include "ode/loops/large_state_reader.hpp"
#include "ode/solver.hpp"

namespace simrun::models::loops {
namespace {

struct LoopModel {
  std::shared_ptr<const ProjectedSystem> system;
  std::shared_ptr<const Integration> small;
  bool logs_changes;
  Exprs outputs;  ///< the columns, and the measures that are no condition on the time
};

/// The arrays that some outputs read through a switch at which they jump: through any, or through a sign.
std::set<const LoopSystem::Array*> arrays_under_jumps(const LoopModel& model, bool only_signs) {
  Graph& graph = *model.small->dynamics.system().graph;
  const auto lock = graph.lock();
  Exprs arguments;
  with_frozen_branches(model.outputs, [&](const SwitchUse& use) {
    const Op op = use.node.op();
    if (only_signs ? op == Op::sign : op != Op::abs && op != Op::min && op != Op::max)
      arguments.push_back(use.argument);
    return Expr{};
  });
  std::set<const LoopSystem::Array*> arrays;
  for (const std::uint32_t i : variables_read(graph.tape(arguments), state_buffer)) {
    if (model.system->elements[i] < model.system->loops.size)
      arrays.insert(&model.system->loops.array_of(model.system->elements[i]));
  }
  return arrays;
}

/// Runs the small system's solver, and reports the firings of ranges of events, which that solver does not see.
class LoopProcess final : public Process, private FiringObserver {
 public:
  LoopProcess(const LoopModel& model, const ProcessSetup& setup)
      : model_(model),
        observer_(setup.observer),
        event_log_(setup.event_log),
        integrator_(*model.system, model.small->settings, setup.parameters, this),
        large_state_(*model.system, integrator_),
        solver_(
            model.small->dynamics, model.small->settings, setup.span, setup.parameters, setup.key, setup.observer,
            {integrator_.initial_state(),
             [this](const StepperSetup& stepper) { return large_state_.follow(integrator_.make_stepper(stepper)); }}),
        first_view_(solver_.now()) {}

  bool advance(std::size_t max_steps) override {
    try {
      if (is_stopped()) return false;
      if (solver_.advance(max_steps)) return true;
      integrator_.check_end(now().time);
      return false;
    } catch (const StoppedByEvent&) {
      return false;
    }
  }

  StateView now() override { return integrator_.events() != nullptr ? view_into(present_) : solver_.now(); }
  std::string stop_reason() const override {
    return is_stopped() ? integrator_.events()->stop_reason() : solver_.stop_reason();
  }
  Stats stats() const override { return solver_.stats(); }
  std::vector<EventRecord> records() const override { return solver_.records(); }

  void fill_large_state(const StateView& at, std::span<double> state) override {
    large_state_.fill(at, state);
    for (std::size_t k = changes_.size(); at.state == before_.data() && k-- > 0;)
      state[changes_[k].state] = changes_[k].before;
  }

  void finalize(FinalizeContext& ending) override {
    if (integrator_.events() == nullptr) return;
    for (const EventResults& result : model_.system->event_results) {
      EventRecord all;
      for (const auto& [first, count] : result.events) {
        for (const EventRecord& one : std::span(integrator_.events()->records()).subspan(first, count))
          all = {all.count + one.count, std::fmin(all.first, one.first), std::fmax(all.last, one.last)};
      }
      ending[result.name + ".count"] = static_cast<double>(all.count);
      ending[result.name + ".first"] = all.first;
      ending[result.name + ".last"] = all.last;
    }
  }

 private:
  bool is_stopped() const { return integrator_.events() != nullptr && !integrator_.events()->stop_reason().empty(); }

  /// Signals cannot slide, so the solver has one mode throughout.
  StateView view_into(std::vector<double>& small, bool with_totals = true) {
    PiecewiseState& state = integrator_.events()->state();
    small.resize(model_.system->elements.size());
    project_now(state, model_.system->elements, small.data());
    if (with_totals) integrator_.show_totals_at(state.now(), small.data());
    large_state_.mark_present(small.data());
    return first_view_.moved_to(state.now(), small.data());
  }

  void before_firing(bool is_quiet) override {
    is_quiet_ = is_quiet;
    is_observed_ = !is_quiet || (event_log_ != nullptr && !model_.logs_changes);
    if (is_observed_) before_view_ = view_into(before_, !is_quiet_);
  }

  void after_firing(std::size_t event, std::span<const Change> changes) override {
    changes_ = changes;
    if (is_observed_) observer_.on_firing({event, before_view_, view_into(after_, !is_quiet_)});
    if (event_log_ != nullptr && model_.logs_changes) log_changes(event, {changes.begin(), changes.end()});
  }

  void log_changes(std::size_t event, std::vector<Change> changes) {
    PiecewiseState& state = integrator_.events()->state();
    std::ranges::stable_sort(changes, {}, &Change::state);
    changes.erase(std::ranges::unique(changes, {}, &Change::state).begin(), changes.end());
    std::erase_if(changes, [&](const Change& change) { return change.before == state[change.state]; });
    const auto label = static_cast<double>(event);
    for (const auto& [i, before] : changes)
      event_log_->row(std::array{state.now(), label, static_cast<double>(i), before, state[i]});
    if (changes.empty()) event_log_->row(std::array{state.now(), label, not_a_number, not_a_number, not_a_number});
  }

  /// The small system reads such a switch at the state as it is, and knows no mixture of the two sides.
  void on_sliding(std::uint32_t state, bool is_at_rest) override {
    auto& arrays = arrays_under_jumps_[is_at_rest ? 1 : 0];
    if (!arrays) arrays = arrays_under_jumps(model_, is_at_rest);
    if (!arrays->contains(&model_.system->loops.array_of(state)) || std::exchange(told_of_sliding_, true)) return;
    on_warning("unresolved", "the solution slides along a switch that reads " + model_.system->loops.name_of(state) +
                                 "; in loops, a column or a measure with that switch shows one side of it, and not the "
                                 "mixture that holds the solution there; integrate it as a state instead");
  }

  void on_warning(const std::string& code, const std::string& message) override { observer_.on_warning(code, message); }

  const LoopModel& model_;
  SolverObserver& observer_;
  Sink* event_log_;
  LoopIntegrator integrator_;
  LargeStateReader large_state_;
  Solver solver_;
  StateView first_view_;
  StateView before_view_;
  std::vector<double> present_;
  std::vector<double> before_;
  std::vector<double> after_;
  std::span<const Change> changes_;  ///< of the firing that is being observed
  bool is_quiet_ = false;
  bool is_observed_ = false;
  std::array<std::optional<std::set<const LoopSystem::Array*>>, 2> arrays_under_jumps_;
  bool told_of_sliding_ = false;
};

}  // namespace

ProcessMaker loop_process(const GraphModel& model) {
  Exprs outputs = model.all_columns;
  for (const Measure& measure : model.measures) {
    if (measure.subject && measure.kind != Measure::Kind::first_time && measure.kind != Measure::Kind::last_time)
      outputs.push_back(measure.subject);
  }
  const auto shared = std::make_shared<const LoopModel>(
      LoopModel{model.loops, model.loop_integration, model.logs_changes, std::move(outputs)});
  return [shared](const ProcessSetup& setup) { return std::make_unique<LoopProcess>(*shared, setup); };
}

}  // namespace simrun::models::loops
