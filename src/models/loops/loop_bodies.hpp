#pragma once

#include <deque>
#include <map>

#include "models/loops/range_declaration.hpp"

namespace simrun::models::loops {

/// A body is an expression of the model's graph, read once for a whole range. It has two kinds of variable of its own.
constexpr std::uint32_t axis_buffer = 2;     ///< the index on an axis
constexpr std::uint32_t operand_buffer = 3;  ///< a `BodyOperand`

/// A name that bodies can index. A single value is an array of rank 0.
struct NamedArray {
  enum class Kind : std::uint8_t { state, parameter, definition };

  Kind kind = Kind::state;
  std::string name{};
  std::size_t rank = 0;
  IndexBox box{};
  TypedExpr type{};                        ///< all but its expression
  std::int64_t start = 0;                  ///< in the state or the table buffer
  bool moves = true;                       ///< false for a state that only events change
  std::optional<RangeDeclaration> keys{};  ///< unless it is listed
  Exprs listed{};                          ///< the elements of parameters, or the initial values from a list or a file
  bool is_nonnegative = false;
  bool is_formula_range = false;  ///< a parameter that is read as a definition
};

class DerivedArrays;

/// An element of an array, or a long sum. An element of a definition stands for one that is missing.
struct BodyOperand {
  const NamedArray* array = nullptr;  ///< null for a sum
  Exprs indices{};
  Expr term{};  ///< of a sum, whose index runs from 0 on `axis`
  std::size_t axis = 0;
  std::int64_t length = 0;
  Expr lag{};  ///< of an earlier value of a state, where that depends on an index
};

/// What an expression reads.
struct Dependence {
  bool is_fixed() const { return !on_time && !on_state; }
  bool has_axis(std::size_t axis) const { return (axes >> axis & 1U) != 0; }

  std::uint8_t axes = 0;  ///< a bit for each
  bool on_time = false;
  bool on_state = false;
  bool on_moving_state = false;
  bool on_operand = false;
};

/// Reads bodies, with the parser and the dimension check of every other expression. Definitions are written into the
/// bodies that use them, and so are short sums.
class LoopBodies {
 public:
  /// `outer` has the names that are no array of states or definitions. `start` is the time at which the run starts.
  LoopBodies(BuildContext& reader, Scope& outer, DerivedArrays& derived, Expr start, bool is_recurrence)
      : reader_(reader), outer_(outer), derived_(derived), start_(start), is_recurrence_(is_recurrence) {}

  NamedArray& add(NamedArray array);
  /// Of the states and definitions. Null if there is none.
  NamedArray* find(const std::string& name);
  const std::deque<NamedArray>& arrays() const { return arrays_; }

  /// The key's expression, whose index is a constant on any axis where `box` has just one. Throws `InputError`.
  /// A `value` can name only parameters.
  TypedExpr read(const RangeKey& key, const IndexBox& box, bool is_value = false);
  /// The element that a key of an event's `set` names. The last axes of `key` are the ranges of `target`.
  TypedExpr read_target(const RangeKey& key, const ParsedKey& target);
  /// For each axis below `rank`, the index variable or that constant.
  Exprs indices_in(const IndexBox& box, std::size_t rank) const;

  Expr element(const NamedArray& array, Exprs indices, Expr lag = {});
  const BodyOperand& operand(Expr variable) const { return operands_[variable.node().address().index]; }
  Dependence dependence(Expr expr);
  Graph& graph() const { return reader_.graph(); }
  bool is_recurrence() const { return is_recurrence_; }

  /// The keys of each parameter.
  std::map<std::string, std::vector<ConfigNode>> parameter_keys;
  /// Set while a body of an event's `set` is read: gives its next random number.
  std::function<Expr(RandomVariateKind)> on_random;

 private:
  class BodyScope;

  TypedExpr read_at(const RangeKey& key, const Exprs& indices, std::size_t depth, bool is_value);
  TypedExpr definition_at(const NamedArray& array, const Exprs& indices, std::size_t depth);
  TypedExpr formula_at(const NamedArray& array, const RangeKey& key, const Exprs& indices, std::size_t depth);
  // These two are in derived_arrays.cpp.
  Expr earlier(Expr variable, double lag);
  Expr earlier_by_index(Expr subject, Expr lag);
  /// The longest of the sums whose lengths depend on the indices. It is in peeling.cpp.
  std::int64_t max_in_box(Expr count);
  NamedArray& parameter_array(const std::string& name);
  Expr intern(BodyOperand operand, std::vector<NodeId> identity);
  Dependence dependence_of_leaf(const Node& node) const;

  BuildContext& reader_;
  Scope& outer_;
  DerivedArrays& derived_;
  Expr start_;
  bool is_recurrence_;
  IndexBox box_;  ///< of the body that is being read, with the long sums that are open
  bool has_ragged_sums_ = false;
  std::deque<NamedArray> arrays_;
  std::map<std::string, NamedArray*> by_name_;
  std::deque<BodyOperand> operands_;
  std::map<std::pair<const NamedArray*, std::vector<NodeId>>, Expr> interned_;
  std::map<std::pair<const NamedArray*, std::vector<NodeId>>, TypedExpr> definitions_;
  std::vector<const NamedArray*> open_definitions_;
  std::vector<Dependence> dependences_;  ///< by node
};

/// The one type of an array's elements. Throws `Unsupported` if there is none.
void merge_type(NamedArray& array, const TypedExpr& element);

}  // namespace simrun::models::loops
