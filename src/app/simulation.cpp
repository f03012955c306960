#include "simrun/simulation.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

#include "app/registry.hpp"
#include "core/text.hpp"
#include "run/execution.hpp"

namespace simrun {

struct Simulation::State {
  explicit State(Scenario given) : scenario(std::move(given)) {}

  Execution& ready() {
    if (!plan) plan = std::make_unique<Plan>(*scenario.document_, registry());
    if (!execution) execution = std::make_unique<Execution>(*plan, Sinks{});
    return *execution;
  }

  bool advance(std::size_t most) {
    Execution& current = ready();
    started = true;
    values.clear();
    return current.advance(most);
  }

  void require_not_observing(const std::string& call) const {
    if (observing) throw Error(Error::Kind::misuse, "an observer cannot call " + call);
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
  std::unique_ptr<Plan> plan;
  std::unique_ptr<Execution> execution;
  bool started = false;
  /// These two are filled when `value` first needs them, so that reading each of many columns takes linear time.
  std::unordered_map<std::string, std::size_t> column_positions;
  std::vector<double> values;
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
  if (status() == Status::complete || status() == Status::failed) return false;
  const bool more = state_->advance(1);
  if (status() != Status::failed) state_->tell_observers(*this);
  return more;
}

const Results& Simulation::run() {
  state_->require_not_observing("run()");
  while (state_->observers.empty() ? state_->advance(std::size_t{1} << 16U) : advance()) {
  }
  return results();
}

void Simulation::restart() {
  state_->require_not_observing("restart()");
  state_->execution.reset();
  state_->values.clear();
  state_->started = false;
}

Simulation::ObserverId Simulation::attach(Observer observer) {
  if (!observer) throw Error(Error::Kind::misuse, "cannot attach an empty observer");
  const ObserverId id{state_->observers_made++};
  state_->observers.emplace(id, std::make_shared<Observer>(std::move(observer)));
  return id;
}

bool Simulation::detach(ObserverId id) { return state_->observers.erase(id) > 0; }

Status Simulation::status() const {
  if (!state_->started) return Status::not_started;
  if (state_->observing || state_->execution->state() == Execution::State::running) return Status::running;
  return state_->execution->state() == Execution::State::complete ? Status::complete : Status::failed;
}

double Simulation::time() const { return state_->ready().run().time(); }

std::vector<std::string> Simulation::columns() const {
  return names_of(state_->ready().plan().model->outline().columns);
}

std::vector<double> Simulation::values() const { return state_->ready().run().values(); }

double Simulation::value(std::string_view column) const {
  const std::vector<Named>& all = state_->ready().plan().model->outline().columns;
  auto& positions = state_->column_positions;
  if (positions.empty()) {
    for (std::size_t k = 0; k < all.size(); ++k) positions.emplace(all[k].name, k);
  }
  const auto found = positions.find(std::string(column));
  if (found == positions.end())
    throw Error(Error::Kind::misuse, "there is no column " + quote(column) + suggestion(column, columns()));
  if (state_->values.empty()) state_->values = values();
  return state_->values[found->second];
}

const Results& Simulation::results() const {
  if (status() == Status::not_started || status() == Status::running) {
    throw Error(Error::Kind::misuse,
                "there are no results until the run has ended; call run(), or advance() until it is false");
  }
  return state_->execution->results();
}

const Scenario& Simulation::scenario() const { return state_->scenario; }

void Simulation::set(const std::string& path, const std::string& value) {
  if (state_->started)
    throw Error(Error::Kind::misuse, "cannot set " + quote(path) + " after the run has started; call restart() first");
  state_->scenario.set(path, value);
  state_->execution.reset();
  state_->plan.reset();
  state_->column_positions.clear();
  state_->values.clear();
}

void Simulation::set(const std::string& path, double value) { set(path, exact_text(value)); }

}  // namespace simrun
