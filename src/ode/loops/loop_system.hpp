#pragma once

#include <string>

#include "expr/parse/subscripts.hpp"
#include "ode/code_cache.hpp"
#include "ode/loops/loop.hpp"

namespace simrun::ode {

/// Differential equations on large arrays, as loops over one body for each range.
///
/// The loops have a graph of their own. Its parameters stand for the run-constant expressions of the model's graph,
/// for its signals, which are the expressions that depend on the time alone, and for the length of a step.
struct LoopSystem {
  /// The states of one name, row by row.
  struct Array {
    std::string name;
    Subscripts lowest;
    AxisNumbers counts{};
    std::size_t start = 0;
  };
  /// Run-constant expressions of the model's graph.
  struct List {
    std::size_t start = 0;
    Exprs values;
  };
  struct Signal {
    Expr source;  ///< in the model's graph
    Expr value;
    Expr rate;
  };

  std::string name_of(std::size_t state) const;

  std::size_t size = 0;
  std::vector<Array> arrays;

  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  CodeCache cache{*graph};
  Expr step = graph->parameter(0);
  Exprs constants;         ///< parameters of `graph`
  Exprs constant_sources;  ///< what they stand for
  std::vector<Signal> signals;

  std::vector<List> lists;  ///< these and `tables` fill the table buffer
  std::size_t table_size = 0;
  std::size_t sum_size = 0;
  std::vector<Loop> tables;   ///< in order
  std::vector<Loop> initial;  ///< these and the derivatives write the result buffer
  std::vector<Loop> sums;     ///< in order, before the derivatives
  std::vector<Loop> derivatives;
};

}  // namespace simrun::ode
