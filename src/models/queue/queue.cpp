#include <fmt/core.h>

#include <algorithm>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "models/queue/network_simulator.hpp"
#include "observe/figures/figure.hpp"
#include "ode/methods.hpp"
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
      : simulator_(network, setup.span, setup.span.stop, setup.key, nullptr),
        span_(setup.span),
        present_(network.stations.size()) {}

  /// False once it is over.
  bool advance(std::size_t max_steps) {
    for (; max_steps > 0 && series_.size() < slices; --max_steps) {
      const double boundary = boundary_at(series_.size() + 1);
      if (simulator_.next_event_time() <= boundary) {
        simulator_.handle_next_event(present_.data());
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
  std::vector<double> present_;
  std::vector<double> series_;
  double total_ = 0;
  std::uint64_t events_ = 0;
};

class Queueing final : public JumpProcess {
 public:
  Queueing(const QueueNetwork& network, const ProcessSetup& setup) : JumpProcess(setup), network_(network) {
    if (network.warmup) {
      open(setup.span.start + *network.warmup);
    } else {
      pilot_run_ = std::make_unique<WarmupPilotRun>(network, setup);
    }
  }

  bool advance(std::size_t max_steps) override {
    if (!pilot_run_)
      return take_events(
          max_steps, [&] { return simulator_->next_event_time(); },
          [&] { simulator_->handle_next_event(state_.data()); });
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
  void open(double measured_from) {
    measured_from_ = measured_from;
    simulator_ = std::make_unique<NetworkSimulator>(network_, setup_.span, measured_from, setup_.key, setup_.event_log);
  }

  void warn_of_overload(FinalizeContext& context) const {
    const auto is_bounded = [](const Station& station) { return std::isfinite(station.capacity) || station.patience; };
    const bool some_are_lost = std::ranges::any_of(network_.stations, is_bounded);
    const std::vector<double> loads = offered_loads(network_, setup_.span);
    for (std::size_t i = 0; i < loads.size(); ++i) {
      const Station& station = network_.stations[i];
      // Losses upstream may relieve it, and then it is seen to have time to spare.
      if (is_bounded(station) || !(loads[i] >= 1 - 1e-9) ||
          (some_are_lost && context[station.name + ".utilization"] < 0.97))
        continue;
      context.report.warnings.push_back(
          {"unstable",
           fmt::format("{} is sent {} times the work that its servers can do, so nothing holds its queue down, and its "
                       "means depend on the length of the run; add servers, or give it a capacity or patience",
                       quote(station.name), rounded_text(loads[i], 3))});
    }
  }

  const QueueNetwork& network_;
  std::unique_ptr<WarmupPilotRun> pilot_run_;
  std::unique_ptr<NetworkSimulator> simulator_;
  double measured_from_ = 0;
};

/// The first station from which no chain of routes leads out, or null.
const Station* station_without_exit(const QueueNetwork& network) {
  std::vector<bool> leads_out(network.stations.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t i = 0; i < leads_out.size(); ++i) {
      const Station& station = network.stations[i];
      bool found = station.route_probabilities.back() > 0;
      for (std::size_t k = 0; k < station.next_stations.size(); ++k)
        found = found || (station.route_probabilities[k] > 0 && leads_out[station.next_stations[k]]);
      changed = changed || found != leads_out[i];
      leads_out[i] = found;
    }
  }
  const auto trap = std::ranges::find(leads_out, false);
  return trap == leads_out.end() ? nullptr : &network.stations[static_cast<std::size_t>(trap - leads_out.begin())];
}

void check_end(const QueueNetwork& network, const ConfigNode& scenario) {
  if (scenario["time"].has("stop")) return;
  if (std::ranges::any_of(network.sources, [](const Source& source) { return std::isinf(source.until); })) {
    scenario["time"]["stop"].fail("is required, unless every stream of arrivals has an 'until'");
  }
  if (const Station* trap = station_without_exit(network))
    scenario["time"]["stop"].fail("is required, because customers at " + quote(trap->name) + " never leave");
}

void declare_figures(const QueueNetwork& network, plot::FigureSet& figure_set) {
  constexpr std::size_t max_stations = 6;
  figure_set.figures.clear();
  plot::Figure opening{.title = "The first arrivals and departures", .y = {"number present"}};
  for (const Station& station : std::span(network.stations).first(std::min(network.stations.size(), max_stations))) {
    figure_set.figures.push_back({.title = "Customers at " + station.name,
                                  .layers = {{.mark = plot::Mark::steps, .x = "t", .y = station.name}},
                                  .y = {"number present"}});
    figure_set.figures.push_back(
        {.title = "Waits at " + station.name,
         .layers = {{.mark = plot::Mark::histogram, .x = "wait", .y = "customers", .source = station.name + ".waits"}},
         .y = {"customers"}});
    opening.layers.push_back({.mark = plot::Mark::steps, .x = "t", .y = station.name, .opening_rows = 150});
  }
  figure_set.figures.push_back(opening);
}

std::unique_ptr<Model> read(BuildContext& reader, const ConfigNode& scenario) {
  GraphModelBuilder model(reader, scenario, GraphModelBuilder::Time::ends_by_itself);
  reader.diagnostics.attempt([&] { refuse_integrator(scenario["integrator"], "queue", {"events"}); });
  const auto network = std::make_shared<const QueueNetwork>(read_network(reader, scenario["model"], model.span));
  if (reader.diagnostics.empty()) reader.diagnostics.attempt([&] { check_end(*network, scenario); });

  for (const Station& station : network->stations) {
    model.add_column(station.name, {model.system.add_state(station.name, reader.graph().constant(0))});
    add_group_results(model, station.name + ".");
    for (const std::string& name : network->classes) add_group_results(model, station.name + "." + name + ".");
    for (const ObservationWindow& window : network->windows)
      add_group_results(model, station.name + "." + window.name + ".");
  }
  model.add_result("warmup", dimensions::time);
  model.end_default_columns();
  ColumnInfo classes{"class", network->classes};
  classes.labels.emplace_back();
  model.event_log = {{"t"},
                     {"event", {log_events.begin(), log_events.end()}},
                     {"customer"},
                     {"station", names_of(network->stations)},
                     classes};
  model.process = [network](const ProcessSetup& setup) { return std::make_unique<Queueing>(*network, setup); };
  model.declare_figures = [network](plot::FigureSet& figure_set) { declare_figures(*network, figure_set); };
  return model.build();
}

}  // namespace
}  // namespace queue

ModelType queue_model() {
  return {field::object("queue", queue::network_fields, "Customers who wait for servers, in a network of stations."),
          queue::read, R"("100 h")"};
}

}  // namespace simrun::models
