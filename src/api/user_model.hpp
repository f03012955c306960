#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "api/expression_tape.hpp"
#include "observe/measure.hpp"
#include "ode/system.hpp"
#include "sim/model.hpp"

namespace simrun::api {

/// What a `ModelDefinition` has recorded. Each expression is a position in `ops`.
struct UserModel {
  struct State {
    std::string name;
    std::size_t initial;
    std::optional<std::size_t> derivative{};
    bool is_reset = false;
  };
  struct Column {
    std::string name;
    std::size_t value;
  };
  struct Statistic {
    std::string name;
    Measure::Kind kind;
    std::size_t value;
  };
  struct Assignments {
    std::vector<std::uint32_t> states;
    std::vector<std::size_t> values;
  };
  struct Trigger {
    std::string name;
    Event::Trigger kind;
    std::size_t value;  ///< the guard, the time or the period
    Assignments set;
    Assignments on_zeno;
    bool stops;
  };

  std::string name;
  std::string help;
  FieldSchemas parameters{};
  std::vector<RecordedOp> ops{};
  std::vector<State> states{};
  std::vector<Column> columns{};
  std::vector<Statistic> results{};
  std::vector<Trigger> events{};
};

/// Its entry for the registry.
ModelType model_type(UserModel user);

}  // namespace simrun::api
