#include <fmt/core.h>

#include <algorithm>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "models/queue/load.hpp"
#include "models/queue/network_simulator.hpp"
#include "models/queue/presentation.hpp"
#include "models/queue/read/reading.hpp"
#include "ode/methods.hpp"
#include "sim/graph/graph_model.hpp"
#include "sim/graph/jump_process.hpp"
#include "sim/integrator_options.hpp"
#include "sim/model.hpp"

namespace simrun::models {
namespace queue {
namespace {

/// Finds the warm-up by running the network once ahead, on the same random numbers. That costs a second run, and in
/// return every result, percentiles too, is cut at that time exactly, in bounded memory.
class WarmupPilotRun {
 public:
  WarmupPilotRun(const QueueNetwork& network, const ProcessSetup& setup)
      : simulator_(network, setup.span, setup.span.stop, setup.key, {}), span_(setup.span) {}

  /// False once it is over.
  bool advance(std::size_t max_steps) {
    for (; max_steps > 0 && series_.size() < slices; --max_steps) {
      const double boundary = boundary_at(series_.size() + 1);
      if (simulator_.next_event_time() <= boundary) {
        simulator_.handle_next_event();
        if (static_cast<double>(++events_) > limits::jumps)
          fail_run("too many events: the limit is " + rounded_text(limits::jumps) + "; give an earlier time.stop");
      } else {
        const double total = simulator_.customer_time(boundary);
        series_.push_back(total - std::exchange(total_, total));
      }
    }
    return series_.size() < slices;
  }

  double end_of_warmup() const { return boundary_at(transient_length(series_)); }
  bool has_settled() const { return transient_length(series_) < slices / 2; }

 private:
  static constexpr std::size_t slices = 5000;

  double boundary_at(std::size_t slice) const {
    return std::lerp(span_.start, span_.stop, static_cast<double>(slice) / slices);
  }

  NetworkSimulator simulator_;
  TimeSpan span_;
  std::vector<double> series_;
  double total_ = 0;
  std::uint64_t events_ = 0;
};

class Queueing final : public JumpProcess {
 public:
  Queueing(const QueueNetwork& network, const ProcessSetup& setup, bool shows_all_columns)
      : JumpProcess(setup), network_(network) {
    if (!shows_all_columns) row_states_ = network.stations.size();
    if (network.warmup) {
      open(setup.span.start + *network.warmup);
    } else {
      pilot_run_ = std::make_unique<WarmupPilotRun>(network, setup);
    }
  }

  bool advance(std::size_t max_steps) override {
    if (!pilot_run_) return simulate(*simulator_, max_steps);
    if (pilot_run_->advance(max_steps)) return true;
    if (!pilot_run_->has_settled()) {
      setup_.observer.on_warning("unsettled",
                                 "the number present is still drifting half way through the run, where the warm-up is "
                                 "cut off; run for longer");
    }
    open(pilot_run_->end_of_warmup());
    pilot_run_.reset();
    return true;
  }

  void finalize(FinalizeContext& context) override {
    simulator_->report(time_, context);
    context["warmup"] = measured_from_ - setup_.span.start;
    if (std::isfinite(setup_.span.stop)) warn_of_overload(context);
  }

 private:
  [[gnu::flatten]] bool simulate(NetworkSimulator& simulator, std::size_t max_steps) {
    return take_events(max_steps, [&] { return simulator.next_event_time(); }, [&] { simulator.handle_next_event(); });
  }

  void update_state() override {
    if (simulator_) simulator_->write_columns(state_);
  }

  void open(double measured_from) {
    measured_from_ = measured_from;
    simulator_ = std::make_unique<NetworkSimulator>(network_, setup_.span, measured_from, setup_.key,
                                                    QueueLogs{setup_.event_log, setup_.customer_log});
  }

  /// The traffic equations may overstate what comes to a station, so then the run must bear them out.
  bool is_borne_out(std::size_t station, FinalizeContext& context) const {
    const auto is_simple = [](const Station& each) {
      return each.is_plain && !each.service.varies() && !each.routes.varies();
    };
    const std::vector<Station>& stations = network_.stations;
    if (stations.size() == 1 && !stations.front().routes.varies()) return true;
    if (!std::ranges::all_of(stations, is_simple) || network_.destinations.size() > stations.size())
      return simulator_->has_grown(station);
    // Losses upstream may relieve it, and then it is seen to have time to spare.
    return std::ranges::none_of(stations, is_bounded) || !(context[stations[station].name + ".utilization"] < 0.97);
  }

  void warn_of_overload(FinalizeContext& context) const {
    const OfferedLoads loads = offered_loads(network_, setup_.span);
    std::vector<bool> is_told(network_.resources.size());
    for (std::size_t i = 0; i < network_.stations.size(); ++i) {
      const Station& station = network_.stations[i];
      if (is_bounded(station) || !is_borne_out(i, context)) continue;
      const auto scarce = std::ranges::find_if(
          station.needs, [&](const Need& need) { return loads.of_resources[need.resource] >= 1 - 1e-9; });
      if (scarce != station.needs.end() && !is_told[scarce->resource]) {
        is_told[scarce->resource] = true;
        context.report.warnings.push_back(
            {"unstable",
             fmt::format("the resource {} is sent {} times the work that it can do, so nothing holds down the "
                         "queue at {}, and the means depend on the length of the run; add to it",
                         quote(network_.resources[scarce->resource].name),
                         rounded_text(loads.of_resources[scarce->resource], 3), quote(station.name))});
      }
      if (scarce != station.needs.end() || !(loads.of_stations[i] >= 1 - 1e-9)) continue;
      context.report.warnings.push_back(
          {"unstable",
           fmt::format("{} is sent {} times the work that its servers can do, so nothing holds its queue down, and its "
                       "means depend on the length of the run; add servers, or give it a capacity or patience",
                       quote(station.name), rounded_text(loads.of_stations[i], 3))});
    }
  }

  const QueueNetwork& network_;
  std::unique_ptr<WarmupPilotRun> pilot_run_;
  std::unique_ptr<NetworkSimulator> simulator_;
  double measured_from_ = 0;
};

/// In the order of `NetworkSimulator::write_columns`.
void declare_columns(const QueueNetwork& network, BuildContext& reader, GraphModelBuilder& model) {
  const auto add = [&](const std::string& name) {
    model.add_column(name, {model.system.add_state(name, reader.graph().constant(0))});
  };
  for (const Station& station : network.stations) add(station.name);
  model.end_default_columns();
  for (const Station& station : network.stations) add(station.name + ".waiting");
  for (const Station& station : network.stations) add(station.name + ".busy");
  for (const Resource& resource : network.resources) add(resource.name + ".busy");
}

/// True if the table or a plot may show a column that is not among the default ones.
bool shows_further_columns(const ConfigNode& scenario) {
  return std::ranges::any_of(std::array{scenario["output"]["columns"], scenario["plots"]}, [](const ConfigNode& entry) {
    const std::string text = entry.given() ? to_text(entry.json()) : "";
    return text.find(".waiting") != std::string::npos || text.find(".busy") != std::string::npos;
  });
}

void declare_presentation(const QueueNetwork& network, const ColumnInfo& classes, GraphModel& model) {
  model.schema.customer_log = {{"customer"}, classes,   {"station", names_of(network.stations)},
                               {"arrival"},  {"start"}, {"end"},
                               {"wait"},     {"held"},  {"outcome", {outcomes.begin(), outcomes.end()}}};
  model.schema.key_results = key_results_of(network);
  ResultTable table = result_table_of(network);
  table.result_count = model.schema.columns.size() + model.own_results.size();
  model.schema.result_table = std::make_shared<const ResultTable>(std::move(table));
}

std::unique_ptr<Model> read(BuildContext& reader, const ConfigNode& scenario) {
  GraphModelBuilder model(reader, scenario, GraphModelBuilder::Time::ends_by_itself);
  reader.diagnostics.attempt([&] { refuse_integrator(scenario["integrator"], "queue", {"events"}); });
  const auto network = std::make_shared<const QueueNetwork>(read_network(reader, scenario, model.span));
  declare_columns(*network, reader, model);
  declare_results(*network, model);
  ColumnInfo classes{"class", network->classes};
  classes.labels.emplace_back();
  model.event_log = {{"t"},
                     {"event", {log_events.begin(), log_events.end()}},
                     {"customer"},
                     {"station", names_of(network->stations)},
                     classes};
  model.process = [network, shows_all = shows_further_columns(scenario)](const ProcessSetup& setup) {
    return std::make_unique<Queueing>(*network, setup, shows_all);
  };
  model.declare_figures = [network](plot::FigureSet& figure_set) { declare_figures(*network, figure_set); };
  std::unique_ptr<Model> built = model.build();
  declare_presentation(*network, classes, dynamic_cast<GraphModel&>(*built));
  return built;
}

}  // namespace
}  // namespace queue

ModelType queue_model() {
  return {field::object("queue", queue::network_fields, "Customers who wait for servers, in a network of stations."),
          queue::read, R"("100 h")"};
}

}  // namespace simrun::models
