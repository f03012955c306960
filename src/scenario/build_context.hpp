#pragma once

#include <functional>
#include <memory>
#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include "core/units/units.hpp"
#include "scenario/input_warning.hpp"
#include "scenario/scope.hpp"

namespace simrun::scenario {

/// An angle with no unit draws a warning if it is larger than this, since degrees were probably meant.
constexpr double largest_bare_angle = 2 * std::numbers::pi;

/// A field that was read as a value.
struct FieldValue {
  std::string path;
  TypedExpr term;
  const FieldSchema* field = nullptr;
  /// The parameter that moves this field alone: its own number, or an offset. Nothing for a plain expression.
  Expr handle{};
};

/// Turns the entries of one scenario into nodes of one graph, and gathers what is wrong with them.
/// Its functions throw `InputError`; `diagnostics.attempt` lets reading go on to the next independent part.
class BuildContext {
 public:
  /// `entry` is declared by `parameters_field`.
  void read_parameters(const ConfigNode& entry);

  /// A value, checked against its declaration's dimension and range. A number or a quantity becomes a parameter of
  /// the graph, so that it can change without compiling again.
  TypedExpr value(const ConfigNode& entry);
  double number(const ConfigNode& entry) { return value(entry).expr.specialize(); }
  double number_or(const ConfigNode& entry, double absent) { return entry ? number(entry) : absent; }
  Exprs vector(const ConfigNode& entry);
  /// `value`, for reading on after an error: it records the error and gives NaN, which fails no comparison.
  Expr value_or_nan(const ConfigNode& entry);
  /// A value that is compared with `subject`, and so must have its dimension.
  double bound(const ConfigNode& entry, const TypedExpr& subject, const std::string& subject_name);

  TypedExpr expression(const ConfigNode& entry, Scope& scope) const;
  /// An expression that must have the dimension of `like`, if both are known.
  TypedExpr expression_like(const ConfigNode& entry, Scope& scope, const TypedExpr& like, const std::string& what);
  /// The check that `expression_like` makes.
  void check_like(const ConfigNode& entry, const TypedExpr& term, const TypedExpr& like, const std::string& what);
  Expr condition(const ConfigNode& entry, Scope& scope) const;
  /// Expressions that may refer to each other, added to `scope`.
  void read_definitions(const ConfigNode& map, Scope& scope);

  void warn(const std::string& code, const ConfigNode& entry, const std::string& message);
  Graph& graph() const { return *shared_graph; }

  std::shared_ptr<Graph> shared_graph = std::make_shared<Graph>();
  Scope parameters;
  DiagnosticList diagnostics;
  std::vector<InputWarning> warnings;
  std::vector<std::string> notes;  ///< what the readers of data files had to guess
  std::vector<std::string> data_files;
  std::optional<double> first_date;  ///< that a data file has taken for t = 0, in seconds since 1970
  std::vector<FieldValue> values_read;
  /// True for a path whose expression is to have a parameter of 0 added, so that it too has a handle.
  std::function<bool(const std::string&)> needs_parameter_slot;
  /// If true, the output schema may have `whole_arrays`.
  bool may_keep_arrays_whole = false;
  std::vector<std::string> varied_elements;  ///< see `Document`
  std::optional<std::vector<std::string>> studied_elements;

 private:
  TypedExpr unchecked_value(const ConfigNode& entry);
  void check_dimension(const ConfigNode& entry, const TypedExpr& term, const Dimension& wanted,
                       const std::string& what);
  std::optional<Quantity> as_quantity(const std::string& text) const;
};

/// The declaration of a scenario's `parameters`.
FieldSchema parameters_field();

Unit read_unit(const ConfigNode& entry);
/// The names in an entry's expression. None if it has an error, which reading it will report.
std::vector<std::string> names_in(const ConfigNode& entry);

}  // namespace simrun::scenario
