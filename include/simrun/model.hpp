#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "simrun/expression.hpp"

namespace simrun {

/// The values that a parameter may have, in SI.
struct ParameterRange {
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();
  bool excludes_min = false;

  static ParameterRange positive() { return {.min = 0, .excludes_min = true}; }
};

/// What an event does, as in a scenario's `events`.
struct EventAction {
  /// States and their new values, which all read the state from before.
  std::vector<std::pair<Expression, Expression>> set{};
  /// The same for the limit, if the times of a `when` or a `crosses` pile up. Without it, the run ends there.
  std::vector<std::pair<Expression, Expression>> on_zeno{};
  bool stop = false;
};

/// How a result is taken from an expression over the whole run.
enum class Statistic : std::uint8_t { final_value, max, min, time_of_max, time_of_min, integral, mean, rms };

/// Differential equations with events, written in C++. They are recorded once, and compiled for each scenario that
/// names the model. Every function throws `Error` if it is misused. Use each definition from one thread at a time.
class ModelDefinition {
 public:
  /// `name` is the scenario's `model.type`: lower-case letters, digits and '_'. `help` is for `list` and `describe`.
  ModelDefinition(const std::string& name, const std::string& help);
  ModelDefinition(ModelDefinition&& other) noexcept;
  ModelDefinition& operator=(ModelDefinition&& other) noexcept;
  ~ModelDefinition();

  /// A key of the scenario's `model`. A default such as "2 kg" also gives its dimension; a plain number fits any.
  Expression parameter(const std::string& key, const std::string& fallback, const std::string& help,
                       const ParameterRange& range = {});
  Expression parameter(const std::string& key, double fallback, const std::string& help,
                       const ParameterRange& range = {});
  /// A fixed number with a unit, such as "0 m/s".
  Expression constant(const std::string& quantity);
  Expression time();

  /// A state, which is also a column. It has the dimension of `initial`, which may use only parameters.
  Expression state(const std::string& name, const Expression& initial);
  /// Each state needs this once, unless only events change it.
  void derivative(const Expression& state, const Expression& rate);
  /// A further column of the table.
  void column(const std::string& name, const Expression& value);
  void result(const std::string& name, Statistic statistic, const Expression& value);

  /// Events, with the triggers of a scenario's `events`. Those at one instant run in the order of these calls.
  void when(const std::string& name, const Expression& condition, const EventAction& action);
  void crosses(const std::string& name, const Expression& value, const EventAction& action);
  void at(const std::string& name, const Expression& time, const EventAction& action);
  void every(const std::string& name, const Expression& period, const EventAction& action);

 private:
  friend void register_model(const ModelDefinition& definition);
  struct State;
  State& get() const;

  std::unique_ptr<State> state_;
};

/// Lets the scenarios that are loaded from now on name the model, as it now stands. Any thread may call it. Throws
/// `Error` if the name is taken, or if nothing changes one of the states.
void register_model(const ModelDefinition& definition);

}  // namespace simrun
