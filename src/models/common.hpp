#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "run/graph_model.hpp"
#include "scenario/keyed_elements.hpp"

/// The parts that several models have.
namespace simrun {

constexpr std::array<const char*, 3> axis_names{"x", "y", "z"};

Field gravity_field();
Field steps_field();
Field define_field();
/// `time_name` is "t" or "n".
Field inputs_field(const std::string& time_name);

/// Adds each element of `map` as a state and a column, with its value at the start. Returns them in that order.
std::vector<KeyedElements> read_states(Reader& reader, const Entry& map, GraphModel& model);
/// The positions of the states that an entry's key, or else its text, names: a state, an array, or a key's elements.
std::vector<std::uint32_t> states_named_by(Reader& reader, const Entry& entry, const GraphModel& model);

/// One expression of a map such as `derivatives`, and the state that it is for.
struct StateEquation {
  /// Reads it. It must have the state's dimension times `factor`. `what` is followed by the state's name.
  Expr read(GraphModel& model, const char* what, const Dimension& factor = dimensions::none) const;

  KeyedElements& elements;
  std::size_t element;
  std::uint32_t state;
  Term meaning;  ///< of the state
};

/// Passes each equation of `map` to `use`, and records faults. Returns which states have one, or nothing if a key has
/// a fault, so that a state may only seem to have none.
std::optional<std::vector<bool>> read_equations(Reader& reader, const Entry& map, GraphModel& model,
                                                const std::function<void(const StateEquation&)>& use);
/// A state that nothing changes is most likely a forgotten equation. `states` is from `read_states`.
void check_all_driven(Reader& reader, const std::vector<KeyedElements>& states, const std::vector<bool>& is_driven,
                      const std::string& advice);

/// Reads `inputs` and `define`, and adds them as columns. With no states, they are the table.
void read_inputs_and_definitions(Reader& reader, const Entry& section, GraphModel& model);

}  // namespace simrun
