#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "expr/term.hpp"
#include "scenario/entry.hpp"

namespace simrun {

/// The names that expressions can use at some place in a scenario.
class Scope : public Names {
 public:
  explicit Scope(Scope* outer = nullptr) : outer_(outer) {}

  /// A name of the model's own. It hides a name of an outer scope.
  void add(const std::string& name, const Term& term);
  /// Claims the user's name `name`, written at `entry`. Refuses one that is taken, reserved or no identifier.
  /// Until it is given a meaning by `add`, using it counts as the consequence of a fault.
  void declare(const std::string& name, const Entry& entry);
  /// Keeps a name from users, with the reason to give them.
  void reserve(const std::string& name, std::string reason) { reserved_[name] = std::move(reason); }

  /// Declares and builds entries that may refer to each other in any order. `uses` gives the names that one needs.
  void define_in_any_order(const std::vector<Entry>& entries, Faults& faults,
                           const std::function<std::vector<std::string>(const Entry&)>& uses,
                           const std::function<Term(const Entry&)>& build);

  std::optional<Term> find(const std::string& name) override;
  Term element(const std::string& name, std::span<const Term> indices) override;
  Expr draw(Draw kind) override { return drawer ? drawer(kind) : Names::draw(kind); }
  std::vector<std::string> known() const override;

  /// Of a name as the user declared it. Throws a silent `InputError` if its definition had a fault.
  Term meaning_of(const std::string& name) const;
  bool owns(const std::string& name) const;
  /// Looks in the outer scopes too.
  bool has(const std::string& name) const;
  /// True if something other than an unused definition in this scope reads the name.
  bool is_used(const std::string& name) const;

  /// Gives `name[index]` a meaning.
  std::function<Term(const std::string&, std::span<const Term>)> indexer;
  /// Set while expressions may draw random numbers.
  std::function<Expr(Draw)> drawer;
  /// The path of the expression being read, which names the streams of its draws.
  std::string reading;

 private:
  struct Meaning {
    std::optional<Term> term;
    std::string path;
    std::vector<std::string> uses;
    bool used = false;
  };

  void mark_used(Meaning& meaning);

  Scope* outer_;
  std::unordered_map<std::string, Meaning> meanings_;
  std::unordered_map<std::string, std::string> reserved_;
  std::vector<std::string> order_;
  bool defining_ = false;
};

/// Refuses a name that is reserved everywhere, or is no identifier.
void check_user_name(const std::string& name, const Entry& entry);

}  // namespace simrun
