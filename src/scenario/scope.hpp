#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "expr/parse/typed_expr.hpp"
#include "scenario/input_warning.hpp"
#include "scenario/schema/config_node.hpp"

namespace simrun::scenario {

class ArrayLookup;

/// The names that expressions can use at some place in a scenario.
class Scope : public NameResolver {
 public:
  /// Gives nothing for an element that the array does not have.
  using ElementMaker = std::function<std::optional<TypedExpr>(Subscripts)>;

  explicit Scope(Scope* outer = nullptr) : outer_(outer) {}

  /// A name of the model's own. It hides a name of an outer scope. One such as "T[3]" is an element of the array T.
  void add(const std::string& name, const TypedExpr& term);
  void add(const std::string& name, Subscripts subscripts, const TypedExpr& term);
  /// Claims the user's name `name`, written at `entry`. Refuses one that is taken, reserved or no identifier.
  /// Until it is given a meaning by `add`, using it counts as the consequence of an error.
  void declare(const std::string& name, const ConfigNode& entry);
  /// Makes a declared name an array with these elements, which are yet to be added.
  void declare_elements(const std::string& name, std::span<const Subscripts> elements);
  /// Makes a declared name an array, or a single value, that costs nothing until an element is asked for.
  void declare_on_demand(const std::string& name, Subscripts lowest, Subscripts highest, ElementMaker make);
  /// Keeps a name from users, with the reason to give them.
  void reserve(const std::string& name, std::string reason) { reserved_[name] = std::move(reason); }

  /// Says that the definition of `name` reads these names of the same scope, which are therefore used if it is.
  void note_uses(const std::string& name, std::vector<std::string> uses);

  /// Counts a name as used, as if an expression had read it.
  void mark_used(const std::string& name);

  std::optional<TypedExpr> find(const std::string& name) override;
  TypedExpr element(const std::string& name, std::span<const TypedExpr> indices) override;
  std::optional<TypedExpr> call(const std::string& name, std::span<const TypedExpr> x) override;
  std::vector<std::string> known_functions() const override;
  Expr draw(RandomVariateKind kind) override { return on_random ? on_random(kind) : NameResolver::draw(kind); }
  Expr delayed(Expr subject, double lag) override {
    return on_delay ? on_delay(subject, lag) : NameResolver::delayed(subject, lag);
  }
  std::vector<std::string> known() const override;
  void warn(const std::string& code, const std::string& message) override;

  /// Of a name as the user declared it. Throws a silent `InputError` if its definition had an error.
  TypedExpr meaning_of(const std::string& name) const;
  /// Nothing if there is no such element.
  std::optional<TypedExpr> meaning_of(const std::string& name, Subscripts subscripts) const;
  /// How many indices a name takes. Looks in the outer scopes too.
  std::size_t rank_of(const std::string& name) const;
  /// In order. A name that is not an array has the one element with no subscripts.
  std::vector<Subscripts> elements_of(const std::string& name) const;
  /// "there is no T[4]; T has T[0] to T[3]".
  std::string describe_missing(const std::string& name, Subscripts subscripts) const;
  bool owns(const std::string& name) const;
  /// Looks in the outer scopes too.
  bool has(const std::string& name) const;
  /// True if something other than an unused definition in this scope reads the name, which may be an element's.
  bool is_used(const std::string& name) const;

  /// Asked first about any name. If it gives a term, that is the meaning.
  std::function<std::optional<TypedExpr>(const std::string&)> on_name;
  /// Gives `name(x)` a meaning, or nothing. The outer scopes are asked first, so the user's functions come before any.
  std::function<std::optional<TypedExpr>(const std::string&, std::span<const TypedExpr>)> on_call;
  std::vector<std::string> function_names;  ///< that `on_call` knows
  /// Gives `name[index]` a meaning, where that is not an element of an array.
  std::function<TypedExpr(const std::string&, std::span<const TypedExpr>)> on_index;
  /// Set while expressions may draw random numbers.
  std::function<Expr(RandomVariateKind)> on_random;
  /// Set while expressions may use `delay`.
  std::function<Expr(Expr, double)> on_delay;
  /// Set while this scope's definitions are read. It is told of a use of one that is not built yet, and may throw.
  std::function<void(const std::string&, Subscripts)> on_undefined;
  /// The path of the expression being read, which names the streams of its draws.
  std::string reading;
  /// About expressions. The outermost scope gathers those of all.
  std::vector<InputWarning> warnings;

 private:
  struct Slot {
    std::optional<TypedExpr> term;
    bool used = false;
  };

  struct Meaning {
    Slot whole;  ///< of an array, this only says that a used definition may read any element
    std::unordered_map<Subscripts, Slot, SubscriptsHash> elements;
    ElementMaker make_element;
    std::size_t rank = 0;
    Subscripts lowest;
    Subscripts highest;
    bool has_used_element = false;
    std::string path;
    std::vector<std::string> uses;
    std::unordered_map<std::string, std::shared_ptr<const ArrayLookup>> lookups;  ///< by the indices that are fixed
  };

  Meaning& meaning_for(const std::string& name);
  static Slot& slot_for(Meaning& meaning, Subscripts subscripts);
  static const Slot* find_slot(const Meaning& meaning, Subscripts subscripts);
  TypedExpr own_element(const std::string& name, Meaning& meaning, std::span<const TypedExpr> indices);
  TypedExpr own_element(const std::string& name, Meaning& meaning, Subscripts subscripts);
  TypedExpr varying_element(const std::string& name, Meaning& meaning, std::span<const TypedExpr> indices);
  [[noreturn]] void refuse_undefined(const std::string& name, Subscripts subscripts) const;
  void mark_uses(const Meaning& meaning);

  Scope* outer_;
  std::unordered_map<std::string, Meaning> meanings_;
  std::unordered_map<std::string, std::string> reserved_;
  std::vector<std::string> order_;
};

/// Refuses a name that is reserved everywhere, or is no identifier.
void check_user_name(const std::string& name, const ConfigNode& entry);

}  // namespace simrun::scenario
