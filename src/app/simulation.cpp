#include "simrun/simulation.hpp"

#include <algorithm>
#include <optional>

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
    return current.advance(most);
  }

  Scenario scenario;
  std::unique_ptr<Plan> plan;
  std::unique_ptr<Execution> execution;
  bool started = false;
};

Simulation::Simulation(Scenario scenario) : state_(std::make_unique<State>(std::move(scenario))) { state_->ready(); }
Simulation::Simulation(Simulation&& other) noexcept = default;
Simulation& Simulation::operator=(Simulation&& other) noexcept = default;
Simulation::~Simulation() = default;

bool Simulation::advance() { return state_->advance(1); }

const Results& Simulation::run() {
  while (state_->advance(std::size_t{1} << 16U)) {
  }
  return results();
}

void Simulation::restart() {
  state_->execution.reset();
  state_->started = false;
}

Status Simulation::status() const {
  if (!state_->started) return Status::not_started;
  if (state_->execution->state() == Execution::State::running) return Status::running;
  return state_->execution->state() == Execution::State::complete ? Status::complete : Status::failed;
}

double Simulation::time() const { return state_->ready().run().time(); }

std::vector<std::string> Simulation::columns() const {
  return names_of(state_->ready().plan().model->outline().columns);
}

std::vector<double> Simulation::values() const { return state_->ready().run().values(); }

double Simulation::value(std::string_view column) const {
  const std::vector<Named>& all = state_->ready().plan().model->outline().columns;
  const auto found = std::ranges::find(all, column, &Named::name);
  if (found == all.end())
    throw Error(Error::Kind::misuse, "there is no column " + quote(column) + suggestion(column, columns()));
  return values()[static_cast<std::size_t>(found - all.begin())];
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
}

void Simulation::set(const std::string& path, double value) { set(path, exact_text(value)); }

}  // namespace simrun
