#include "sim/execution.hpp"

namespace simrun::sim {
namespace {

void begin_table(Sink* sink, const std::vector<ColumnInfo>& headings, std::optional<double> origin) {
  if (sink == nullptr) return;
  if (!origin) return sink->begin(headings);
  std::vector<ColumnInfo> dated = headings;
  for (ColumnInfo& heading : dated) {
    if (heading.name == "t") heading.origin = origin;
  }
  sink->begin(dated);
}

Sinks through(Sink* comparison, Sinks sinks) {
  if (comparison != nullptr) sinks.table = comparison;
  return sinks;
}

}  // namespace

Execution::Execution(const CompiledScenario& compiled, const Sinks& sinks, RunOptions options)
    : compiled_(compiled),
      options_(std::move(options)),
      parameters_(options_.parameters.empty() ? compiled.graph->parameters() : options_.parameters),
      comparison_(compiled.baseline ? std::make_unique<BaselineComparison>(*compiled.baseline, sinks.table) : nullptr),
      sinks_(through(comparison_.get(), sinks)),
      run_(compiled.model->start({{static_cast<std::uint64_t>(compiled.seed), compiled.replication},
                                  parameters_,
                                  sinks_,
                                  report_,
                                  &options_})) {
  report_.warnings.assign(compiled.warnings.begin(), compiled.warnings.end());
  report_.notes.insert(report_.notes.begin(), compiled.notes.begin(), compiled.notes.end());
  begin_table(sinks.table, compiled.model->output_schema().table, compiled.origin);
  begin_table(sinks.events, compiled.model->output_schema().event_log, compiled.origin);
  begin_table(sinks.customers, compiled.model->output_schema().customer_log, compiled.origin);
}

bool Execution::advance(std::size_t max_steps) {
  if (state_ != State::running) return false;
  try {
    if (run_->advance(max_steps)) {
      if (options_.stop && options_.stop()) interrupt();
      return state_ == State::running;
    }
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::failed) throw;
    results_.error = error.what();
  }
  end(results_.error.empty() ? State::complete : State::failed);
  return false;
}

void Execution::interrupt() {
  if (state_ == State::running) end(State::interrupted);
}

void Execution::add_warning(const Warning& warning) {
  report_.warnings.push_back(warning);
  results_.warnings.push_back(warning);
}

void Execution::end(State state) {
  state_ = state;
  const bool complete = state == State::complete;
  run_->finish(complete);
  for (Sink* sink : {sinks_.table, sinks_.events, sinks_.customers}) {
    if (sink != nullptr) sink->end();
  }

  element_values_ = run_->element_values();
  compiled_.add_formulas(report_, parameters_, complete);
  for (std::size_t i = 0; i < report_.results.size(); ++i)
    results_.values.push_back(result_of(compiled_.results[i], report_.results[i]));
  results_.checks = report_.checks;
  for (std::size_t i = 0; complete && i < compiled_.expectations.size(); ++i) {
    results_.checks.push_back(compiled_.expectations[i].check(results_.values[compiled_.expectations[i].result]));
  }
  if (complete && comparison_) comparison_->add_checks(results_.checks);
  results_.stop_reason = report_.stop_reason;
  results_.warnings = report_.warnings;
  results_.notes = report_.notes;
  if (complete && !report_.error.empty()) {
    state_ = State::failed;
    results_.error = report_.error;
  }
}

}  // namespace simrun::sim
