#pragma once

#include <map>
#include <memory>
#include <typeindex>
#include <utility>

#include "expr/graph/graph.hpp"

namespace simrun::ode {

/// Code that is compiled on first use and then shared by all the runs of a model, on any threads.
class CodeCache {
 public:
  /// The object that the code is for, and a number to tell its parts apart. Code of another type is another entry.
  using Key = std::pair<const void*, std::size_t>;

  explicit CodeCache(Graph& graph) : graph_(graph) {}

  /// `make` runs with the graph locked. Look a thing up once for each run, not for each step.
  template <class Make>
  const auto& get(Key key, const Make& make) const {
    using Value = decltype(make());
    const auto lock = graph_.lock();
    std::shared_ptr<const void>& entry = entries_[{key, typeid(Value)}];
    if (!entry) entry = std::shared_ptr<const Value>(new Value(make()));
    return *static_cast<const Value*>(entry.get());
  }

  Graph& graph() const { return graph_; }

 private:
  Graph& graph_;
  mutable std::map<std::pair<Key, std::type_index>, std::shared_ptr<const void>> entries_;
};

}  // namespace simrun::ode
