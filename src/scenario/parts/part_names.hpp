#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "expr/parse/syntax.hpp"
#include "scenario/schema/config_node.hpp"

namespace simrun::scenario {

/// Rewrites what a part has written, so that each of its names is qualified by the part's: y becomes first.y.
/// Only the time, pi, and the functions and tables of the models around it are left to mean what they do outside.
class PartNames {
 public:
  /// An entry that must be fixed, and a qualified name that it reads.
  struct FixedUse {
    std::string name;
    Diagnostic diagnostic;
  };

  /// `prefix` ends in a dot, or is empty for the outermost model, which has no `outer`.
  PartNames(const ConfigNode& scenario, std::string prefix, const PartNames* outer);

  const std::string& prefix() const { return prefix_; }
  std::string qualified_name(const std::string& name) const;
  /// Makes one of the part's arrays stand for another, whose name is qualified.
  void add_alias(const std::string& name, std::string other) { aliases_[name] = std::move(other); }

  /// A member of a map, whose key starts with a name that is to have `prefix`.
  std::pair<std::string, Json> qualified_member(const ConfigNode& entry, const std::string& prefix);
  /// An item of a list, or the value of a key. `bound` are the index variables around it.
  Json qualified(const ConfigNode& entry, const std::vector<std::string>& bound = {}, bool is_name = false);

  /// Those that the functions above have met. The caller clears it.
  std::vector<FixedUse> fixed_uses;

 private:
  std::string qualified_function(const std::string& name) const;
  std::string qualified_key(const ConfigNode& entry, const std::string& text, const std::string& prefix,
                            std::vector<std::string>& bound);
  std::string qualified_text(const ConfigNode& entry, const std::vector<std::string>& bound);
  Json qualified_object(const ConfigNode& entry, std::vector<std::string> bound);
  std::pair<std::string, Json> member(const ConfigNode& entry, const std::string& prefix,
                                      std::vector<std::string> bound);
  std::string with_names_qualified(const std::string& text, std::vector<const PostfixOp*> items,
                                   const ConfigNode* fixed_entry);

  std::string prefix_;
  const PartNames* outer_;
  std::set<std::string> parameters_;
  std::set<std::string> declared_;  ///< the parameters, and the names in the model
  std::set<std::string> functions_;
  std::map<std::string, std::string> aliases_;
};

}  // namespace simrun::scenario
