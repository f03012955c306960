#pragma once

#include <map>
#include <utility>
#include <vector>

#include "models/sbml/given_values.hpp"
#include "models/sbml/operations.hpp"
#include "sim/graph/graph_model_builder.hpp"

namespace simrun::models::sbml {

/// Gives the ids and formulas of an SBML model their expressions in the graph.
///
/// What is stored for a species is its amount, which neither a change of its compartment nor a reaction between
/// compartments complicates. The exception is a concentration that a rule decides, in a compartment that no event
/// resizes. A formula is read at a `Moment`: now, a time ago, or at or before the start, where initial assignments
/// hold.
class SbmlLowering {
 public:
  SbmlLowering(const SymbolTable& table, GivenValues& given, GraphModelBuilder& model);

  /// Says what holds a symbol that varies: a state, or an expression in states and unknowns.
  void store(const Symbol& symbol, Expr stored) { stored_[&symbol] = stored; }
  /// Adds the state of a symbol, which is stored there unless `store` then says otherwise.
  Expr add_state(const Symbol& symbol);
  /// Gives those states their initial values and derivatives.
  void complete_states();

  Expr value(const Formula& formula) { return lower(formula.math, {formula.line}, now_); }
  Expr condition(const Formula& formula) { return operations_.truth(value(formula)); }
  /// As formulas mean it.
  Expr value(const Symbol& symbol) { return value(symbol, now_); }
  Expr amount(const Symbol& species) { return converted(species, now_, false); }
  Expr concentration(const Symbol& species) { return converted(species, now_, true); }
  /// For an unknown, its first guess.
  Expr initial(const Symbol& symbol, bool as_concentration);
  /// False if nothing gives it a value, which is no error until something reads it.
  bool has_value(const Symbol& symbol);

  bool stores_concentration(const Symbol& symbol) const;
  /// How much a unit of a reaction's extent adds to the amount of a species.
  Expr yield(const ReactionDefinition& reaction, const Symbol& species);

 private:
  struct Moment {
    Expr time;
    bool is_initial = false;
    double lag = 0;  ///< behind the run's time; NaN if it varies
    std::map<const Symbol*, Expr> values{};
  };

  /// The line being read, and the call that it is the body of. Arguments are read where they are used, since `delay`
  /// reads them at another moment.
  struct Frame {
    int line = 0;
    const FunctionBody* function = nullptr;
    const Math* call = nullptr;
    const Frame* caller = nullptr;
    mutable std::map<std::pair<std::size_t, const Moment*>, Expr> arguments{};
  };

  Moment& moment_at(Expr time, bool is_initial, double lag);
  Expr lower(const Math& math, const Frame& frame, Moment& moment);
  Expr lower_node(const Math& math, const Frame& frame, Moment& moment);
  Expr named(const std::string& id, const Frame& frame, Moment& moment);
  Expr called(const Math& call, const Frame& frame, Moment& moment);
  Expr delayed(const Math& math, const Frame& frame, Moment& moment);
  Expr rate_of(const Math& math, const Frame& frame, Moment& moment);

  Expr value(const Symbol& symbol, Moment& moment);
  Expr converted(const Symbol& symbol, Moment& moment, bool to_concentration);
  Expr convert(const GivenValue& given, const Symbol& symbol, Moment& moment, bool to_concentration);
  GivenValue given(const Symbol& symbol, Moment& moment);
  Expr stored(const Symbol& symbol, Moment& moment);
  Expr past_of(Expr subject, const Moment& moment, int line);
  Expr derivative(std::uint32_t state, int line);
  Expr time_derivative(Expr subject, int line);
  Expr at_start(Expr subject, int line);
  const Symbol& symbol_of(std::uint32_t state, int line) const;

  const SymbolTable& table_;
  GivenValues& given_;
  GraphModelBuilder& model_;
  Graph& graph_;
  MathOperations operations_;
  std::map<std::pair<NodeId, bool>, Moment> moments_;
  Moment& now_;
  Moment& start_;
  std::map<const Symbol*, Expr> stored_;
  std::map<std::uint32_t, const Symbol*> states_;
  std::map<std::uint32_t, Expr> derivatives_;
  std::size_t depth_ = 0;
  std::size_t nodes_ = 0;
};

}  // namespace simrun::models::sbml
