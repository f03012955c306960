#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "scenario/arrays/array_declaration.hpp"
#include "sim/graph/graph_model_builder.hpp"

/// Reading of the states, equations, inputs and definitions that several models have.
namespace simrun::models {

constexpr std::array<const char*, 3> axis_names{"x", "y", "z"};

FieldSchema gravity_field();
FieldSchema steps_field();
FieldSchema define_field();
/// `time_name` is "t" or "n".
FieldSchema inputs_field(const std::string& time_name);

TypedExpr read_input(BuildContext& reader, const ConfigNode& entry, const OutputVariable& time);

/// What a variable other than the time was, a lag ago.
using EarlierVariable = std::function<Expr(Expr, double)>;
/// An earlier value of any expression is that expression in the earlier values of its variables. The time stops at
/// `start`.
Expr shifted_back(Expr subject, double lag, Expr start, const EarlierVariable& earlier);
/// The meaning of x[n-1] or x[i][n-1] in a recurrence.
TypedExpr read_earlier_value(Scope& scope, Expr n, const std::string& name, std::span<const TypedExpr> indices,
                             const EarlierVariable& earlier);
/// Gives `delay` its meaning in the model's scope.
void allow_delays(GraphModelBuilder& model);

/// Adds each element of `map` as a state and a column, with its value at the start. Returns them in that order.
std::vector<ArrayDeclaration> read_states(BuildContext& reader, const ConfigNode& map, GraphModelBuilder& model);
/// The positions of the states that an entry's key, or else its text, names: a state, an array, or a key's elements.
std::vector<std::uint32_t> states_named_by(BuildContext& reader, const ConfigNode& entry,
                                           const GraphModelBuilder& model);

/// One expression of a map such as `derivatives`, and the state that it is for.
struct StateEquation {
  /// Reads it. It must have the state's dimension times `factor`. `what` is followed by the state's name.
  Expr read(GraphModelBuilder& model, const char* what, const Dimension& factor = dimensions::none) const;

  ArrayDeclaration& elements;
  std::size_t element;
  std::uint32_t state;
  TypedExpr meaning;  ///< of the state
};

/// Passes each equation of `map` to `use`, and records diagnostics. Returns which states have one, or nothing if a key
/// is invalid, since a state may then only seem to have none.
std::optional<std::vector<bool>> read_equations(BuildContext& reader, const ConfigNode& map, GraphModelBuilder& model,
                                                const std::function<void(const StateEquation&)>& use);
/// A state that nothing changes is most likely a forgotten equation. `states` is from `read_states`.
void check_all_driven(BuildContext& reader, const std::vector<ArrayDeclaration>& states,
                      const std::vector<bool>& is_driven, const std::string& advice);

/// Reads `inputs` and `define`, and adds them as columns. With no states, they are the table.
void read_inputs_and_definitions(BuildContext& reader, const ConfigNode& section, GraphModelBuilder& model);

}  // namespace simrun::models
