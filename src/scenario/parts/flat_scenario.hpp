#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "scenario/build_context.hpp"
#include "scenario/json/document.hpp"

namespace simrun::scenario {

/// A scenario with its parts merged into the one model, under qualified names. Whatever `equations` can do then works
/// inside a part with no code of its own. Every value keeps its file and line.
///
/// A part's parameter stays a parameter unless `with` makes it vary, and then it becomes a definition.
class FlatScenario {
 public:
  /// False for a study, whose members have the parts.
  static bool has_parts(const Document& document);
  /// Throws `InputError`.
  explicit FlatScenario(const Document& document);

  const Document& document() const { return flat_; }
  /// A path of the flat document, as the user would write it.
  std::string written_path(const std::string& path) const;
  InputError as_written(const InputError& error) const;
  InputWarning as_written(InputWarning warning) const;

  /// Refuses a binding whose dimension is not that of the value it replaces. `terms` has the values that were read, by
  /// their written paths, and the columns.
  void check_bindings(const std::unordered_map<std::string, TypedExpr>& terms) const;

 private:
  class Flattener;

  struct Binding {
    std::string name;
    Dimension wanted;
    Diagnostic diagnostic;
  };

  Document flat_;
  std::unordered_map<std::string, std::string> written_paths_;
  std::vector<Binding> bindings_;
};

}  // namespace simrun::scenario
