#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "scenario/arrays/array_key.hpp"

namespace simrun::scenario {

/// The members of a map, gathered by the name that their keys start with, in the order in which the names first appear.
std::vector<std::vector<ConfigNode>> grouped_by_name(const std::vector<ConfigNode>& entries);

/// Whether the key of one element takes it from another key of the same map.
bool single_key_overrides(const ConfigNode& single, const ConfigNode& other, bool other_is_many, bool is_later);

/// The declaration of a value, a list, a matrix, or a data file that holds one of the last two.
FieldSchema values_field();

/// From this size, an array of parameters is kept whole where it can be, and its elements have no names of their own.
constexpr std::size_t min_unlisted_elements = 20'000;

/// The elements that the keys of one name stand for in a map, in order, each with what is written for it.
/// A name that is not an array has one element.
///
/// No two keys may stand for one element, except that a key for a single element overrides another key if these are
/// values and not equations, or if it was added by `extends`, `--set` or a study.
/// An array is unrolled into ordinary states and nodes, so events, measures and derivatives need no case for it, at the
/// price of compiling in proportion to its elements.
class ArrayDeclaration {
 public:
  /// `entries` is one of `grouped_by_name`. Throws `InputError`.
  ArrayDeclaration(BuildContext& reader, const std::vector<ConfigNode>& entries);

  const std::string& name() const { return sources_.front().key.name; }
  std::size_t size() const { return subscripts_.size(); }
  const std::vector<Subscripts>& subscripts() const { return subscripts_; }
  std::string name_of(std::size_t k) const { return element_name(name(), subscripts_[k]); }
  const ConfigNode& entry(std::size_t k) const { return sources_[origins_[k].source].entry; }
  /// Refuses an array with no elements. An equation's range may be empty, but that of a declaration may not.
  void require_some() const;
  /// If one large file gives all the elements, and no study may vary them, gives them to `scope` in bulk and returns
  /// true.
  bool declare_file_in_bulk(Scope& scope);

  /// As the functions of `BuildContext` are, for element k. `what` is followed by the element's name.
  TypedExpr value(std::size_t k);
  TypedExpr expression(std::size_t k, Scope& scope);
  TypedExpr expression_like(std::size_t k, Scope& scope, const TypedExpr& like, const char* what);
  /// For an entry that is an object: one of the expressions in it, and whether that reads the key's indices.
  TypedExpr expression_in(std::size_t k, const ConfigNode& part, Scope& scope);
  bool uses_indices(std::size_t k, const ConfigNode& part) const;

  /// As `DiagnosticList::attempt`, but a key that has had an error is passed over, so that its range does not repeat
  /// it.
  template <class Action>
  bool attempt(std::size_t k, const Action& action) {
    bool& has_error = sources_[origins_[k].source].has_error;
    if (!has_error && !reader_->diagnostics.attempt(action)) has_error = true;
    return !has_error;
  }

 private:
  /// A key, or an item of a list.
  struct Source {
    ConfigNode entry;
    ArrayKey key;
    bool is_whole_array = false;         ///< a list or a file
    std::optional<ParsedExpr> syntax{};  ///< parsed once for all its elements
    std::vector<TypedExpr> values{};     ///< of a file's elements, or the one that all the elements of a range share
    bool has_error = false;
  };
  struct Origin {
    std::uint32_t source = 0;
    std::uint32_t index = 0;  ///< among the elements of its key
  };

  void add_source(const ConfigNode& entry);
  void add_list(const ConfigNode& list, ArrayKey key);
  void add_file(const ConfigNode& entry, ArrayKey key);
  void check_ranks() const;
  void order_elements();
  static bool overrides(const Source& single, const Source& other);
  static bool reads_indices(Source& source);
  std::string path_of(std::size_t k) const;
  TypedExpr written_value(std::size_t k);
  TypedExpr build(std::size_t k, Scope& scope);

  BuildContext* reader_;
  std::vector<Source> sources_;
  std::vector<Subscripts> subscripts_;
  std::vector<Origin> origins_;
};

}  // namespace simrun::scenario
