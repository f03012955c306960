#include "sim/graph/graph_model_builder.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "ode/methods.hpp"
#include "ode/solver.hpp"
#include "sim/graph/domain_enforcement.hpp"
#include "sim/graph/event_output.hpp"
#include "sim/graph/graph_model.hpp"
#include "sim/integrator_options.hpp"

namespace simrun::sim {
namespace {

class IntegratedProcess final : public Process {
 public:
  IntegratedProcess(const Integration& integration, const ProcessSetup& setup)
      : own_settings_(integration.run_time.under(setup.parameters).applied_to(integration.settings)),
        solver_(integration.dynamics, own_settings_ ? *own_settings_ : integration.settings, setup.span,
                setup.parameters, setup.key, setup.observer) {}

  bool advance(std::size_t max_steps) override { return solver_.advance(max_steps); }
  StateView now() override { return solver_.now(); }
  std::string stop_reason() const override { return solver_.stop_reason(); }
  Stats stats() const override { return solver_.stats(); }
  std::vector<EventRecord> records() const override { return solver_.records(); }
  Solver* solver() override { return &solver_; }

 private:
  std::optional<IntegratorSettings> own_settings_;
  Solver solver_;
};

void declare_event_log(const GraphModelBuilder& draft, GraphModel& model) {
  std::vector<NamedExpr> before = draft.logged_before;
  std::vector<NamedExpr> after = draft.logged_after;
  for (std::size_t i = 0; draft.logged_before.empty() && i < draft.system.states.size() && !draft.system.events.empty();
       ++i) {
    before.push_back({draft.system.states[i].name + ".before", draft.system.state(i)});
    after.push_back({draft.system.states[i].name + ".after", draft.system.state(i)});
  }
  ColumnInfo event{"event", names_of(draft.system.events)};
  for (const Event& each : draft.system.events) event.labels.push_back(each.name + ".on_zeno");
  model.schema.event_log = {{draft.time().name}, event};
  for (const auto& [columns, expressions] : {std::pair{&before, &model.logged_before}, {&after, &model.logged_after}}) {
    for (const NamedExpr& column : *columns) {
      model.schema.event_log.push_back({column.name});
      expressions->push_back(column.expr);
    }
  }
}

void list_results(GraphModel& model) {
  std::vector<OutputVariable>& results = model.schema.results;
  for (const OutputVariable& column : model.schema.columns) results.push_back({"final." + column.name, column.term});
  if (model.reports_events) add_event_results(model.system, model.schema.columns.front().term, results);
  results.insert(results.end(), model.own_results.begin(), model.own_results.end());
  for (std::size_t m = model.own_measure_count; m < model.measures.size(); ++m)
    results.push_back(model.measures[m].result);
}

}  // namespace

ProcessMaker integrated(std::shared_ptr<const Integration> integration) {
  return [shared = std::move(integration)](const ProcessSetup& setup) {
    return std::make_unique<IntegratedProcess>(*shared, setup);
  };
}

GraphModelBuilder::GraphModelBuilder(BuildContext& reader, const ConfigNode& scenario, Time time)
    : system{reader.shared_graph},
      scope(&reader.parameters),
      start_time(reader.graph().constant(0)),
      reader_(reader),
      scenario_(scenario),
      time_(time) {
  if (time != Time::discrete) {
    add_column("t", {.expr = system.time(), .dimension = dimensions::time});
    if (!reader.diagnostics.attempt([&] { read_span(); })) span = {0, infinity};
    return;
  }
  system.time_name = "n";
  add_column("n", {.expr = system.time()});
  scope.reserve("n", "the step number");
  reader.diagnostics.attempt([&] {
    if (scenario["parameters"].has("n"))
      scenario["parameters"]["n"].fail("'n' is the step number; choose another name");
    if (scenario["time"].given()) scenario["time"].fail("this model counts steps and has no time; remove this");
    refuse_integrator(scenario["integrator"], scenario["model"].form().name);
  });
}

void GraphModelBuilder::read_span() {
  const ConfigNode time = scenario_["time"];
  start_time = time["start"] ? reader_.value(time["start"]).expr : start_time;
  span.start = start_time.specialize();
  if (!time["stop"]) return;
  const TypedExpr stop = reader_.value(time["stop"]);
  span.stop = stop.expr.specialize();
  columns_.front().term.non_si = stop.non_si;
  if (time_ == Time::ends_by_itself && span.stop < span.start)
    time["stop"].fail("is before time.start, and this model runs only forward");
}

void GraphModelBuilder::check_end() const {
  if (time_ != Time::needs_stop || scenario_["time"].has("stop") || std::ranges::any_of(system.events, &Event::stops))
    return;
  const bool may_be_misspelt =
      !scenario_["time"].keys_are_known() || (!scenario_["time"] && !scenario_.keys_are_known());
  if (may_be_misspelt || !scenario_["model"].keys_are_known()) return;
  scenario_["time"]["stop"].fail(R"(is required, because nothing else ends this run; add "time": {"stop": 10})");
}

void GraphModelBuilder::add_column(const std::string& name, const TypedExpr& term) {
  columns_.push_back({name, term});
  scope.add(name, term);
}

void GraphModelBuilder::add_result(const std::string& name, Measure::Kind kind, Expr subject,
                                   std::optional<Dimension> dimension) {
  measures_.push_back({.result = {name}, .kind = kind, .subject = subject, .keeps_moment = true});
  add_result(name, dimension);
}

void GraphModelBuilder::add_result(const std::string& name, std::optional<Dimension> dimension) {
  results_.push_back({name, {.dimension = dimension, .has_units = true}});
}

std::unique_ptr<Model> GraphModelBuilder::build() {
  DiagnosticList& diagnostics = reader_.diagnostics;
  const std::size_t own_measure_count = measures_.size();
  // These come first, because a measure may add states, as x[n-1] does.
  diagnostics.attempt([&] {
    std::ranges::move(read_measures(reader_, scenario_["measure"], scope, time(), span), std::back_inserter(measures_));
  });

  const bool has_derivatives = !system.states.empty() && (!process || system.is_recurrence());
  enforce_domain_checks(system, has_derivatives);
  const std::vector<Measure> checks = domain_measures(system, measures_, !has_derivatives && time_ != Time::discrete);
  measures_.insert(measures_.begin(), checks.begin(), checks.end());

  auto model = std::make_unique<GraphModel>(system);
  model->schema.columns = columns_;
  model->schema.span = span;
  model->own_results = results_;
  model->reports_events = reports_events_;
  model->finalize = finalize;
  model->own_figures = declare_figures;
  model->drawn_columns = drawn_columns_;
  model->process = process;
  model->measures = measures_;
  model->own_measure_count = own_measure_count + checks.size();
  model->domain_measure_count = checks.size();

  std::shared_ptr<Integration> integration;
  diagnostics.attempt([&] {
    if (process) return;
    const IntegratorSettings settings = read_integrator(reader_, scenario_["integrator"], system, span);
    integration = std::make_shared<Integration>(Integration{{system, settings.locate_events}, settings});
    model->integration = integration;
    model->process = integrated(model->integration);
  });
  diagnostics.attempt([&] { check_end(); });
  const std::size_t shown = default_count_.value_or(columns_.size());
  diagnostics.attempt([&] { model->table = read_output_spec(reader_, scenario_["output"], model->schema, shown); });
  if (integration && diagnostics.empty())
    integration->run_time = RunTimeSettings(reader_, system, span, integration->settings, model->table);

  model->schema.table = model->table.headings;
  for (const OutputVariable& column : columns_) model->all_columns.push_back(column.term.expr);
  for (const std::size_t column : model->table.columns) model->table_columns.push_back(model->all_columns[column]);
  model->trace_columns = model->all_columns;
  for (const OutputVariable& column : drawn_columns_) model->trace_columns.push_back(column.term.expr);
  model->schema.event_log = event_log;
  if (event_log.empty()) declare_event_log(*this, *model);
  for (std::size_t k = 0; !event_log.empty() && k < logged_after.size(); ++k)
    model->logged_after.push_back(logged_after[k].expr);
  diagnostics.attempt([&] { model->logs_changes = asks_for_changes(scenario_["output"]); });
  if (model->logs_changes && !reports_events_)
    diagnostics.add(scenario_["output"]["log"].diagnostic("this model's log has one layout only; remove this"));
  if (model->logs_changes) model->schema.event_log = headings_of_changes(system, model->schema.event_log);
  list_results(*model);
  return model;
}

}  // namespace simrun::sim
