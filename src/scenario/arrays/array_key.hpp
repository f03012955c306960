#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "scenario/build_context.hpp"

namespace simrun::scenario {

/// What comes before the first bracket of a key.
std::string array_name_in(const std::string& key);

/// A key with its indices worked out: a plain name, one element such as T[N-1], or ranges such as T[i=1..N-2].
struct ArrayKey {
  /// The ends of ranges can use the parameters. Errors are reported at `entry`.
  ArrayKey(BuildContext& reader, const ConfigNode& entry, const std::string& text);

  /// The values of the index variables at one element. They refer to this key.
  std::array<IndexValue, Subscripts::max> indices_at(Subscripts subscripts) const;

  std::string name;
  std::size_t rank = 0;
  bool has_range = false;
  std::array<std::string, Subscripts::max> variables;  ///< empty where an index has none
  std::vector<Subscripts> elements;                    ///< in order
};

/// The names of the parameters that a key's indices use.
std::vector<std::string> names_in_key(const std::string& key);

/// Picks from a list of names, some of which may be elements of arrays.
class NameSelector {
 public:
  /// `noun` is what the names are, such as "column".
  NameSelector(BuildContext& reader, std::vector<std::string> names, std::string noun);

  /// The positions of what `text` stands for: a name, a whole array, or a key's elements. Never none.
  std::vector<std::size_t> pick(const ConfigNode& entry, const std::string& text);

 private:
  using Array = std::map<Subscripts, std::size_t>;

  const Array& array_called(const ConfigNode& entry, const std::string& name, const std::string& text);

  BuildContext& reader_;
  std::vector<std::string> names_;
  std::string noun_;
  std::map<std::string, Array> arrays_;  ///< made at the first pick
};

}  // namespace simrun::scenario
