#pragma once

#include <array>
#include <string>

#include "run/graph_model.hpp"

/// The parts that several models have.
namespace simrun {

constexpr std::array<const char*, 3> axis_names{"x", "y", "z"};

Field gravity_field();
Field steps_field();
Field define_field();
/// `time_name` is "t" or "n".
Field inputs_field(const std::string& time_name);

/// Adds each member of `map` as a state and a column, with its value at the start.
void read_states(Reader& reader, const Entry& map, GraphModel& model);
/// The position of the state that an entry's key names. Refuses any other key.
std::uint32_t state_named_by(const Entry& entry, const GraphModel& model);

/// Reads `inputs` and `define`, and adds them as columns. With no states, they are the table.
void read_inputs_and_definitions(Reader& reader, const Entry& section, GraphModel& model);

}  // namespace simrun
