#include <algorithm>

#include "models/equation_reading.hpp"
#include "models/loops/array_reader.hpp"
#include "ode/loops/recurrence/loop_recurrence.hpp"

namespace simrun::models::loops {
namespace {

class LoopRecurrenceProcess final : public DiscreteProcess {
 public:
  LoopRecurrenceProcess(const ProjectedSystem& system, const ProcessSetup& setup)
      : DiscreteProcess(setup), system_(system), large_(system.loops, setup.parameters, setup.key) {
    show(state_);
  }

  /// While a step is being observed, the large state is one ahead.
  void fill_large_state(const StateView& /*at*/, std::span<double> state) override {
    std::copy_n((n_ < large_steps_ ? large_.previous_values() : large_.values()).begin(), state.size(), state.begin());
  }

 private:
  bool is_done() override { return n_ >= setup_.span.stop; }

  void find_next(std::vector<double>& next) override {
    large_.step();
    ++large_steps_;
    show(next);
  }

  void show(std::vector<double>& small) {
    project(system_, large_.values().data(), small.data());
    if (system_.total_states.empty()) return;
    const std::span<const double> totals = large_.totals();
    for (const auto& [state, total] : system_.total_states) small[state] = totals[total];
  }

  const ProjectedSystem& system_;
  LoopRecurrence large_;
  double large_steps_ = 0;
};

class RecurrenceReader final : private ArrayReader {
 public:
  RecurrenceReader(BuildContext& reader, const ConfigNode& scenario, const LoopPolicy& policy)
      : ArrayReader(reader, scenario, policy, GraphModelBuilder::Time::discrete) {}

  std::unique_ptr<Model> read() {
    model_.span.stop = reader_.number(section_["steps"]);
    read_declarations();
    if (system().size == 0) throw Unsupported("a recurrence with no states");
    model_.scope.on_index = [this](const std::string& name, std::span<const TypedExpr> indices) {
      return read_earlier_value(model_.scope, model_.system.time(), name, indices,
                                std::bind_front(&ObservedElements::earlier, &observed_));
    };
    for (const std::vector<ConfigNode>& entries : grouped_by_name(section_["update"].items())) {
      const RangeDeclaration updates(reader_, entries);
      add_equations(state_of(updates), updates, "the next value of ", dimensions::none);
    }
    // As written, so that every operation rounds as it does when it is unrolled.
    system().derivatives = planner_.take_loops(false);
    check_definitions();
    require_size(min_elements);
    plan_totals(true);
    check_all_change({}, "; give it an update, or make it a parameter");
    check_initial_values();
    add_columns();
    model_.process = [projected = projected_](const ProcessSetup& setup) {
      return std::make_unique<LoopRecurrenceProcess>(*projected, setup);
    };
    std::unique_ptr<GraphModel> model = build_model();
    check_rings();
    return model;
  }

 private:
  void check_rings() {
    constexpr double max_values = 0x1p29;
    std::map<std::size_t, double> values;
    for (const LoopSystem::EarlierValues& copy : system().earlier)
      values[copy.source] =
          std::max(values[copy.source], std::min(copy.lag, model_.span.stop) * static_cast<double>(copy.size));
    double total = 0;
    for (const auto& each : values) total += each.second;
    if (total > max_values) throw Unsupported("lags whose earlier values fill more than 4 GiB");
  }
};

}  // namespace

std::unique_ptr<Model> read_recurrence_as_loops(BuildContext& reader, const ConfigNode& scenario,
                                                const LoopPolicy& policy) {
  return RecurrenceReader(reader, scenario, policy).read();
}

}  // namespace simrun::models::loops
