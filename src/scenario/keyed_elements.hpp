#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "scenario/array_key.hpp"

namespace simrun {

/// The members of a map, gathered by the name that their keys start with, in the order in which the names first appear.
std::vector<std::vector<Entry>> grouped_by_name(const std::vector<Entry>& entries);

/// The declaration of a value, a list, a matrix, or a data file that holds one of the last two.
Field values_field();

/// The elements that the keys of one name stand for in a map, in order, each with what is written for it.
/// A name that is not an array has one element.
///
/// No two keys may stand for one element, except that a key for a single element overrides another key if these are
/// values and not equations, or if it was added by `extends`, `--set` or a study.
class KeyedElements {
 public:
  /// `entries` is one of `grouped_by_name`. Throws `InputError`.
  KeyedElements(Reader& reader, const std::vector<Entry>& entries);

  const std::string& name() const { return sources_.front().key.name; }
  std::size_t size() const { return subscripts_.size(); }
  const std::vector<Subscripts>& subscripts() const { return subscripts_; }
  std::string name_of(std::size_t k) const { return element_name(name(), subscripts_[k]); }
  const Entry& entry(std::size_t k) const { return sources_[origins_[k].source].entry; }
  /// Refuses an array with no elements. An equation's range may be empty, but that of a declaration may not.
  void require_some() const;

  /// As the functions of `Reader` are, for element k. `what` is followed by the element's name.
  Term value(std::size_t k);
  Term expression(std::size_t k, Scope& scope);
  Term expression_like(std::size_t k, Scope& scope, const Term& like, const char* what);

  /// As `Faults::attempt`, but a key that has had a fault is passed over, so that its range does not repeat it.
  template <class Action>
  bool attempt(std::size_t k, const Action& action) {
    bool& has_fault = sources_[origins_[k].source].has_fault;
    if (!has_fault && !reader_->faults.attempt(action)) has_fault = true;
    return !has_fault;
  }

 private:
  /// A key, or an item of a list.
  struct Source {
    Entry entry;
    ArrayKey key;
    bool is_whole_array = false;     ///< a list or a file
    std::optional<Syntax> syntax{};  ///< parsed once for all its elements
    std::vector<Term> values{};      ///< of a file's elements, or the one that all the elements of a range share
    bool has_fault = false;
  };
  struct Origin {
    std::uint32_t source = 0;
    std::uint32_t place = 0;  ///< among the elements of its key
  };

  void add_source(const Entry& entry);
  void add_list(const Entry& list, ArrayKey key);
  void add_file(const Entry& entry, ArrayKey key);
  void check_ranks() const;
  void order_elements();
  static bool overrides(const Source& single, const Source& other);
  static bool reads_indices(Source& source);
  std::string path_of(std::size_t k) const;
  Term written_value(std::size_t k);
  Term build(std::size_t k, Scope& scope);

  Reader* reader_;
  std::vector<Source> sources_;
  std::vector<Subscripts> subscripts_;
  std::vector<Origin> origins_;
};

}  // namespace simrun
