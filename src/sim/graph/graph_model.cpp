#include "sim/graph/graph_model.hpp"

#include <algorithm>
#include <set>

#include "observe/output_evaluator.hpp"
#include "ode/delays/delay_lines.hpp"
#include "ode/diagnosis.hpp"
#include "ode/solver.hpp"
#include "sim/graph/domain_enforcement.hpp"
#include "sim/graph/element_reader.hpp"
#include "sim/graph/event_output.hpp"
#include "sim/trajectory.hpp"

namespace simrun::sim {
namespace {

class GraphFrameReader final : public FrameReader {
 public:
  GraphFrameReader(const Exprs& columns, std::span<const double> parameters)
      : evaluator_(columns, parameters, Backend::fastest) {}

  std::span<double> read(const StateView& at, std::size_t /*row*/) override { return evaluator_.read(at); }

 private:
  OutputEvaluator evaluator_;
};

/// The trajectory of a process, whose columns are expressions in its state. It also writes the event log.
class GraphTrajectory final : public GraphRun, private SolverObserver {
 public:
  GraphTrajectory(const GraphModel& model, const RunSetup& setup, TrajectoryObserver* trajectory_observer)
      : GraphRun(model.schema, setup.report, model.span_under(setup.parameters)),
        model_(model),
        trajectory_observer_(trajectory_observer),
        delays_(model.system, setup.parameters),
        parameters_(delays_.parameters()),
        event_log_(setup.sinks.events),
        datasets_(setup.sinks.datasets),
        columns_(model.all_columns, parameters_, Backend::tiered),
        logged_before_(model.logged_before, parameters_, Backend::interpreter),
        logged_after_(model.logged_after, parameters_, Backend::interpreter),
        checks_columns_(model.system.states.empty() && model.system.events.empty() && !model.allows_non_finite),
        was_not_finite_(model.all_columns.size()) {
    if (!model.schema.whole_arrays.empty()) {
      elements_ = std::make_unique<ElementReader>(
          model, parameters_,
          [this](const StateView& at, std::span<double> state) { process_->fill_large_state(at, state); });
      table_ranges_ = ranges_in(model.table.headings);
    }
    if (setup.sinks.table != nullptr) {
      tables_.add_table(model.table, frame_reader(model.table_columns, table_ranges_), *setup.sinks.table,
                        [this](std::size_t cell, const StateView& at) { note_empty_table_cell(cell, at); });
    }
    if (setup.sinks.trace != nullptr)
      tables_.add_trace(every_row_, frame_reader(model.trace_columns, trace_ranges()), *setup.sinks.trace);
    measures_.add(model.measures, model.system.states.size(), parameters_, "; set integrator.max_step");
    update_interest();
    process_ = model.process(
        {model.system, model.plain_view, span_, parameters_, *this, setup.key, event_log_, setup.sinks.customers});
  }

  bool advance(std::size_t max_steps) override {
    const bool more = process_->advance(max_steps);
    measures_.drop_hints();
    if (!more && checks_columns_) check_columns(process_->now());
    for (std::size_t m = 0; !more && m < model_.domain_measure_count; ++m) fail_if_broken(measures_[m], model_.system);
    return more;
  }

  Solver* solver() override { return process_->solver(); }

  void reinitialize(RandomKey key) override {
    columns_.reload_parameters();
    was_not_finite_.assign(was_not_finite_.size(), false);
    measures_.reinitialize();
    update_interest();
    solver()->reinitialize(key);
  }

  std::size_t slot_count() const override { return measures_.slot_count(); }
  void save(double now, LaneView slots) const override { measures_.save(now, slots); }
  void restore(LaneView slots) override { measures_.restore(slots); }
  void take_hints(LaneView slots, double end_time) override { measures_.take_hints(slots, end_time); }

  Expr trace_step(const ExprContext& view, const TracedStep& step, std::span<Expr> slots) const override {
    return measures_.trace_step(view, step, slots);
  }

  double next_fixed_time(double now) const override {
    return span_.earlier(tables_.next_time_of_interest(), measures_.next_fixed_time(now));
  }

  double time() override { return process_->now().time; }

  std::vector<double> values() override {
    const std::span<const double> now = columns_.read(process_->now());
    return {now.begin(), now.end()};
  }

  std::span<const double> element_values() override {
    return elements_ ? elements_->read(process_->now()) : std::span<const double>();
  }

 private:
  std::unique_ptr<FrameReader> frame_reader(const Exprs& columns, RangePositions ranges) {
    auto named = std::make_unique<GraphFrameReader>(columns, parameters_);
    if (ranges.empty()) return named;
    return elements_->widened(std::move(named), std::move(ranges));
  }

  RangePositions trace_ranges() const {
    RangePositions ranges;
    std::size_t position = model_.trace_columns.size() - model_.schema.whole_arrays.size();
    for (const WholeArray& array : model_.schema.whole_arrays) ranges.emplace_back(position++, array.elements.get());
    return ranges;
  }

  StateView now() override { return process_->now(); }
  Stats stats() const override { return process_->stats(); }

  double next_time_of_interest() const override { return interest_; }

  void update_interest() {
    const bool is_observed =
        trajectory_observer_ != nullptr && trajectory_observer_->next_time_of_interest() < infinity;
    interest_ = checks_columns_ || is_observed ? span_.start : next_output_time();
  }

  void on_span(const StepSegment& span) override {
    if (trajectory_observer_ != nullptr) trajectory_observer_->on_span(span);
    if (span.is_extrapolated && elements_) elements_->follow_extrapolation(span);
    tables_.on_span(span);
    // With no states, the columns are all the equations that there are, so they are checked even without a table.
    if (checks_columns_ && tables_.table() == nullptr) check_columns(span.first);
    measures_.on_span(span);
    update_interest();
  }

  bool wants_only_rows() const override {
    return trajectory_observer_ == nullptr && !checks_columns_ && measures_.size() == 0 && tables_.wants_only_rows();
  }
  void on_row(const StateView& start) override { tables_.on_row(start); }

  void on_instant(const StateView& before, const std::vector<Crossing>& crossings) override {
    if (trajectory_observer_ != nullptr) {
      trajectory_observer_->on_instant(before, crossings);
      update_interest();
    }
    // A delayed jump gives two rows, as the event that caused it did.
    if (delays_.jumps_at(before.time)) tables_.on_jump(before);
  }

  void on_trigger(const DelayedTrigger& trigger) override {
    if (trajectory_observer_ != nullptr) trajectory_observer_->on_trigger(trigger);
  }

  void on_reset(const Reset& reset, const StateView& before, std::span<const double> inputs) override {
    if (trajectory_observer_ != nullptr) trajectory_observer_->on_reset(reset, before, inputs);
  }

  void on_firing(const EventOccurrence& firing) override {
    if (trajectory_observer_ != nullptr) trajectory_observer_->on_firing(firing);
    if (elements_) elements_->note_firing(firing);
    tables_.on_jump(firing.before);
    measures_.on_jump(firing.before);
    if (event_log_ == nullptr) return;
    if (model_.logs_changes && model_.system.events.empty()) return;  // the process has the events, and writes these
    if (model_.logs_changes) return log_changes(model_.system, firing, *event_log_);
    log_row_.assign(
        {firing.before.time, static_cast<double>(firing.event + (firing.at_limit ? model_.system.events.size() : 0))});
    log_states(logged_before_, firing.before);
    log_states(logged_after_, firing.after);
    event_log_->row(log_row_);
  }

  void log_states(OutputEvaluator& logged, const StateView& at) {
    const std::span<const double> cells = logged.read(at);
    if (elements_)
      return elements_->widen(cells, ranges_in(std::span(model_.schema.event_log).subspan(2, cells.size())), at,
                              log_row_);
    log_row_.insert(log_row_.end(), cells.begin(), cells.end());
  }

  void on_warning(const std::string& code, const std::string& message) override {
    report_.warnings.push_back({code, message});
  }

  std::string explain_column(std::size_t column, const StateView& at) const {
    return explain_value({model_.schema.columns[column].name, model_.all_columns[column]}, model_.system, parameters_,
                         at);
  }

  void warn_of_element(const ElementRange& range, std::size_t offset, const StateView& at) {
    if (warned_elements_.insert(range.start + offset).second)
      on_warning("not_finite", elements_->explain(range, offset, at));
  }

  void warn_of_column(std::size_t column, const StateView& at) {
    if (const WholeArray* const array = model_.schema.whole_array_of(column)) {
      const ElementRange& range = *array->elements;
      const std::size_t offset = range.box.offset_of(split_element_name(model_.schema.columns[column].name).second);
      if (!warned_elements_.insert(range.start + offset).second) return;
    }
    if (!was_not_finite_[column]) on_warning("not_finite", explain_column(column, at));
    was_not_finite_[column] = true;
  }

  /// For a model with no states: true if a column has a value a little before or after, as sin(t)/t has at 0.
  bool is_isolated(std::size_t column, StateView at) {
    const double reach = model_.system.is_recurrence() ? 1 : 1e-3 * std::abs(span_.stop - span_.start);
    for (const double time : {at.time - reach, at.time + reach}) {
      at.time = time;
      const bool is_in_run = !span_.before(time, span_.start) && !span_.before(span_.stop, time);
      if (is_in_run && std::isfinite(columns_.read(at)[column])) return true;
    }
    return false;
  }

  void note_empty_cell(std::size_t column, const StateView& at) {
    if (checks_columns_ && !is_isolated(column, at)) fail_run(explain_column(column, at));
    warn_of_column(column, at);
  }

  void note_empty_table_cell(std::size_t cell, const StateView& at) {
    for (const auto& [position, range] : table_ranges_) {
      if (cell < position) break;
      if (cell - position < range->size()) return warn_of_element(*range, cell - position, at);
      cell -= range->size() - 1;
    }
    note_empty_cell(model_.table.columns[cell], at);
  }

  void warn_of_final_values(const StateView& last) {
    const std::span<const double> elements = element_values();
    for (std::size_t column = 0; column < report_.results.size(); ++column) {
      const WholeArray* const array = model_.schema.whole_array_of(column);
      if (array != nullptr && column == array->first_column) {
        const ElementRange& range = *array->elements;
        for (std::size_t k = 0, size = range.size(); k < size; ++k) {
          if (!std::isfinite(elements[range.start + k])) warn_of_element(range, k, last);
        }
      }
      if (array == nullptr && !std::isfinite(report_.results[column])) warn_of_column(column, last);
    }
  }

  void check_columns(const StateView& at) {
    std::span<const double> now = columns_.read(at);
    for (const std::size_t column : model_.table.columns) {
      if (std::isfinite(now[column])) continue;
      note_empty_cell(column, at);
      now = columns_.read(at);
    }
  }

  void finalize(const StateView& last) override {
    checks_columns_ = false;  // it is too late to fail
    std::vector<double>& results = report_.results;
    warn_of_final_values(last);
    report_.stop_reason = process_->stop_reason();
    if (model_.reports_events) EventValues(model_.system, span_).append(process_->records(), results);
    FinalizeContext ending{report_, last, {}, {}, datasets_};
    for (const OutputVariable& result : model_.own_results) ending.own[result.name] = not_a_number;
    for (std::size_t m = model_.domain_measure_count; m < model_.own_measure_count; ++m) {
      const std::string& name = model_.measures[m].result.name;
      ending[name] = measures_.result(m);
      ending.moments[name] = measures_[m].moment();
    }
    process_->finalize(ending);
    if (model_.finalize) model_.finalize(ending);
    for (const OutputVariable& result : model_.own_results) results.push_back(ending[result.name]);
    if (trajectory_observer_ != nullptr) notify_observer(last);
  }

  void notify_observer(const StateView& last) const {
    std::vector<double> measured;
    std::vector<double> times;
    for (std::size_t m = 0; m < measures_.size(); ++m) {
      measured.push_back(measures_[m].result());
      times.push_back(measures_[m].moment().time);
    }
    trajectory_observer_->on_end(last, measured, times);
  }

  const GraphModel& model_;
  TrajectoryObserver* trajectory_observer_;
  DelayLines delays_;
  std::span<const double> parameters_;
  Sink* event_log_;
  std::vector<Dataset>* datasets_;
  OutputEvaluator columns_;
  OutputEvaluator logged_before_;
  OutputEvaluator logged_after_;
  bool checks_columns_;
  std::vector<bool> was_not_finite_;         ///< of each column
  std::unique_ptr<ElementReader> elements_;  ///< null unless the model has whole arrays
  RangePositions table_ranges_;
  std::set<std::size_t> warned_elements_;
  OutputSpec every_row_;
  std::vector<double> log_row_;
  double interest_ = 0;
  std::unique_ptr<Process> process_;
};

}  // namespace

std::unique_ptr<GraphRun> GraphModel::start(const RunSetup& setup, TrajectoryObserver* trajectory_observer) const {
  return std::make_unique<GraphTrajectory>(*this, setup, trajectory_observer);
}

}  // namespace simrun::sim
