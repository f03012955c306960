#include "simrun/simulation.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "api/reusable_scenario.hpp"
#include "api/scenario_data.hpp"
#include "api/table_recorder.hpp"
#include "core/text.hpp"
#include "observe/element_range.hpp"
#include "output/summary.hpp"
#include "sim/listed_results.hpp"
#include "sim/run_loop.hpp"

namespace simrun {

using namespace api;

struct Simulation::State {
  explicit State(Scenario given) : scenario(std::move(given)) {}

  Execution& ready() {
    require_between_steps();
    if (execution) return *execution;
    if (compiled && !compiled->update()) compiled.reset();
    if (!compiled) {
      compiled = std::make_unique<ReusableScenario>(scenario.data_->document);
      column_positions.clear();
    }
    RunOptions options{.parameters = compiled->parameters(), .stop = [this] { return must_stop(); }};
    execution =
        std::make_unique<Execution>(compiled->compiled(), Sinks{table.sink(), events.sink()}, std::move(options));
    return *execution;
  }

  bool must_stop() const { return is_cancelled || table.thrown || events.thrown; }

  /// Moves the run on by `action`, and then passes on what a row callback threw.
  template <class Action>
  void step(const Action& action) {
    Execution& current = ready();
    started = stepping = true;
    values.clear();
    element_values.clear();
    try {
      is_cancelled ? current.interrupt() : action(current);
    } catch (...) {
      stepping = false;
      throw;
    }
    stepping = false;
    const std::exception_ptr from_table = std::exchange(table.thrown, nullptr);
    const std::exception_ptr from_events = std::exchange(events.thrown, nullptr);
    if (from_table || from_events) std::rethrow_exception(from_table ? from_table : from_events);
  }

  void discard_run() {
    execution.reset();
    values.clear();
    element_values.clear();
    full_results.reset();
  }

  /// The scenario's document, shared with no copy.
  Document& own_document() {
    if (scenario.data_.use_count() > 1) scenario = Scenario(*scenario.data_);
    std::atomic_thread_fence(std::memory_order_acquire);  // another thread may just have let go of its copy
    return scenario.data_->document;
  }

  /// For a change to what the run writes.
  TableRecorder& edit(TableRecorder& recorder, const std::string& call) {
    if (started)
      throw Error(Error::Kind::misuse, "cannot call " + call + " after the run has started; call restart() first");
    discard_run();
    return recorder;
  }

  const OutputTable& recorded(const TableRecorder& recorder, const std::string& call) {
    if (!recorder.keeps_rows)
      throw Error(Error::Kind::misuse, "these rows are not kept; call " + call + " before the run");
    ready();
    return recorder.table();
  }

  const Execution& ended(Status status) const {
    if (status == Status::not_started || status == Status::running) {
      throw Error(Error::Kind::misuse,
                  "there are no results until the run has ended; call run(), or advance() until it is false");
    }
    return *execution;
  }

  void require_between_steps() const {
    if (stepping) throw Error(Error::Kind::misuse, "a row callback runs inside a step, and cannot use the simulation");
  }

  void require_not_observing(const char* call) const {
    require_between_steps();
    if (observing) throw Error(Error::Kind::misuse, std::string("an observer cannot call ") + call);
  }

  void tell_observers(const Simulation& simulation) {
    const ObserverId end{observers_made};
    observing = true;
    try {
      for (auto next = observers.begin(); next != observers.end() && next->first < end;) {
        const auto [id, observer] = *next;  // a copy, since it may detach itself
        (*observer)(simulation);
        next = observers.upper_bound(id);
      }
    } catch (...) {
      observing = false;
      throw;
    }
    observing = false;
  }

  Scenario scenario;
  std::unique_ptr<ReusableScenario> compiled;
  TableRecorder table;
  TableRecorder events;
  std::atomic<bool> is_cancelled = false;
  std::unique_ptr<Execution> execution;
  bool started = false;
  bool stepping = false;
  /// These three are filled when `value` first needs them, so that reading each of many columns takes linear time.
  std::unordered_map<std::string, std::size_t> column_positions;
  std::vector<double> values;
  std::vector<double> element_values;
  std::optional<Results> full_results;  ///< with each element of the whole arrays, once they are asked for
  std::map<ObserverId, std::shared_ptr<Observer>> observers;
  std::uint64_t observers_made = 0;
  bool observing = false;
};

Simulation::Simulation(Scenario scenario) : state_(std::make_unique<State>(std::move(scenario))) { state_->ready(); }
Simulation::Simulation(Simulation&& other) noexcept = default;
Simulation& Simulation::operator=(Simulation&& other) noexcept = default;
Simulation::~Simulation() = default;

bool Simulation::advance() {
  state_->require_not_observing("advance()");
  if (status() != Status::not_started && status() != Status::running) return false;
  state_->step([](Execution& execution) { execution.advance(1); });
  const bool more = status() == Status::running;
  if (more || status() == Status::complete) state_->tell_observers(*this);
  return more;
}

bool Simulation::advance_to(double target) {
  state_->require_not_observing("advance_to()");
  if (std::isnan(target)) throw Error(Error::Kind::misuse, "advance_to() needs a time, and was given NaN");
  const TimeSpan span = state_->ready().compiled().model->output_schema().span;
  while (span.before(time(), target) && !same_instant(time(), target)) {
    if (!advance()) return false;
  }
  return status() == Status::not_started || status() == Status::running;
}

const Results& Simulation::run() {
  state_->require_not_observing("run()");
  while (!state_->observers.empty() && advance()) {
  }
  state_->step([](Execution& execution) { run_to_end(execution, execution.options().stop); });
  return results();
}

void Simulation::restart() {
  state_->require_not_observing("restart()");
  state_->discard_run();
  state_->started = false;
  state_->is_cancelled = false;
}

void Simulation::cancel() noexcept { state_->is_cancelled = true; }

Simulation::ObserverId Simulation::attach(Observer observer) {
  state_->require_between_steps();
  if (!observer) throw Error(Error::Kind::misuse, "cannot attach an empty observer");
  const ObserverId id{state_->observers_made++};
  state_->observers.emplace(id, std::make_shared<Observer>(std::move(observer)));
  return id;
}

bool Simulation::detach(ObserverId id) { return state_->observers.erase(id) > 0; }

void Simulation::on_row(RowCallback callback) {
  state_->edit(state_->table, "on_row()").callback = std::move(callback);
}

void Simulation::on_event(RowCallback callback) {
  state_->edit(state_->events, "on_event()").callback = std::move(callback);
}

void Simulation::record_table() { state_->edit(state_->table, "record_table()").keeps_rows = true; }
void Simulation::record_events() { state_->edit(state_->events, "record_events()").keeps_rows = true; }
const OutputTable& Simulation::table() const { return state_->recorded(state_->table, "record_table()"); }
const OutputTable& Simulation::events() const { return state_->recorded(state_->events, "record_events()"); }

Status Simulation::status() const {
  if (!state_->started) return Status::not_started;
  if (state_->observing || state_->stepping || state_->execution->state() == Execution::State::running)
    return Status::running;
  if (state_->execution->state() == Execution::State::interrupted) return Status::cancelled;
  return state_->execution->state() == Execution::State::complete ? Status::complete : Status::failed;
}

double Simulation::time() const { return state_->ready().run().time(); }

std::vector<std::string> Simulation::columns() const {
  const OutputSchema& schema = state_->ready().compiled().model->output_schema();
  std::vector<std::string> names;
  for (std::size_t k = 0; k < schema.columns.size(); ++k) {
    const WholeArray* const array = schema.whole_array_of(k);
    if (array == nullptr) names.push_back(schema.columns[k].name);
    for (std::size_t e = 0; array != nullptr && k == array->first_column && e < array->elements->size(); ++e)
      names.push_back(array->elements->name_of(e));
  }
  return names;
}

std::vector<double> Simulation::values() const {
  Execution& execution = state_->ready();
  const OutputSchema& schema = execution.compiled().model->output_schema();
  std::vector<double> named = execution.run().values();
  if (schema.whole_arrays.empty()) return named;
  const std::span<const double> elements = execution.run().element_values();
  std::vector<double> all;
  for (std::size_t k = 0; k < named.size(); ++k) {
    const WholeArray* const array = schema.whole_array_of(k);
    if (array == nullptr) all.push_back(named[k]);
    if (array != nullptr && k == array->first_column)
      std::ranges::copy(elements.subspan(array->elements->start, array->elements->size()), std::back_inserter(all));
  }
  return all;
}

double Simulation::value(std::string_view column) const {
  const std::vector<OutputVariable>& all = state_->ready().compiled().model->output_schema().columns;
  auto& positions = state_->column_positions;
  if (positions.empty()) {
    for (std::size_t k = 0; k < all.size(); ++k) positions.emplace(all[k].name, k);
  }
  Run& run = state_->execution->run();
  if (const auto found = positions.find(std::string(column)); found != positions.end()) {
    if (state_->values.empty()) state_->values = run.values();
    return state_->values[found->second];
  }
  const auto [name, subscripts] = split_element_name(column);
  for (const WholeArray& array : state_->execution->compiled().model->output_schema().whole_arrays) {
    const ElementRange& range = *array.elements;
    if (range.array != name || !range.box.contains(subscripts)) continue;
    if (state_->element_values.empty())
      std::ranges::copy(run.element_values(), std::back_inserter(state_->element_values));
    return state_->element_values[range.start + range.box.offset_of(subscripts)];
  }
  throw Error(Error::Kind::misuse, "there is no column " + quote(column) + suggestion(column, columns()));
}

const Results& Simulation::results() const {
  const Execution& execution = state_->ended(status());
  if (execution.element_values().empty()) return execution.results();
  std::optional<Results>& full = state_->full_results;
  if (!full) full.emplace(execution.results()).values = listed_results(execution, ResultChoice::all).values;
  return *full;
}

std::string Simulation::summary_json() const { return output::summary_json(state_->ended(status())); }

const Scenario& Simulation::scenario() const { return state_->scenario; }

void Simulation::set(const std::string& path, const std::string& value) {
  if (state_->started)
    throw Error(Error::Kind::misuse, "cannot set " + quote(path) + " after the run has started; call restart() first");
  const bool keeps_compiled = state_->compiled && state_->compiled->try_set(state_->own_document(), path, value);
  if (!keeps_compiled) state_->scenario.set(path, value);
  state_->discard_run();
  if (!keeps_compiled) state_->compiled.reset();
}

void Simulation::set(const std::string& path, double value) { set(path, exact_text(value)); }

}  // namespace simrun
