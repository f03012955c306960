#pragma once

#include <map>
#include <optional>
#include <string>

#include "models/sbml/symbols.hpp"
#include "scenario/build_context.hpp"

namespace simrun::models::sbml {

/// "[S1]".
inline std::string concentration_name(const std::string& id) { return "[" + id + "]"; }

/// A value at the start. For a species it may be either the amount or the concentration.
struct GivenValue {
  /// What it is called in `values` and in paths.
  std::string name_for(const Symbol& symbol) const {
    return is_concentration ? concentration_name(symbol.id) : symbol.id;
  }

  Expr expr;
  bool is_concentration = false;
};

/// The numbers that a model starts from, as parameters of the graph and as paths of the scenario. The model's `values`
/// come first, then the scenario's `parameters` that have an id's name, and then the SBML file.
class GivenValues {
 public:
  GivenValues(BuildContext& reader, const ConfigNode& values, const SymbolTable& table);

  /// Nothing if an initial assignment gives it, or if nothing does.
  std::optional<GivenValue> of(const Symbol& symbol);
  /// A parameter of 0 to add to a value that is worked out, if a study needs one for this name.
  Expr offset_of(const std::string& name);
  /// Makes a value that is worked out a path too, unless the name is one already.
  void add_path(const std::string& name, Expr value);

 private:
  void read_override(const ConfigNode& entry, const SymbolTable& table);
  std::string path_of(const std::string& name) const { return values_.path() + "." + name; }

  BuildContext& reader_;
  ConfigNode values_;
  std::map<const Symbol*, GivenValue> given_;
  std::map<std::string, Expr> handles_;
  std::map<std::string, Expr> offsets_;
};

}  // namespace simrun::models::sbml
