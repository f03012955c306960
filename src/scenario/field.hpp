#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/clock.hpp"
#include "core/dimension.hpp"
#include "scenario/json.hpp"

namespace simrun {

struct Field;
using Fields = std::vector<Field>;

/// A list that never changes, so its copies share it. Declarations are copied a good deal, at every start.
class FieldList {
 public:
  FieldList() = default;
  explicit FieldList(Fields fields);
  /// A long list can wait until it is first looked at, so that a run does not pay for the models that it does not use.
  explicit FieldList(Fields (*make)());

  const Field* begin() const;
  const Field* end() const;
  const Field& front() const { return *begin(); }
  std::size_t size() const;
  bool empty() const { return size() == 0; }

 private:
  struct Shared;
  const Fields& fields() const;

  std::shared_ptr<Shared> shared_;
};

/// The one declaration of a key of a scenario. Validation, defaults, paths, `describe`, `new` and `schema` all read it.
struct Field {
  enum class Kind : std::uint8_t {
    value,       ///< a number, a quantity, or an expression in the parameters
    whole,       ///< a value that is a whole number
    expression,  ///< may also read the model's states and the time
    anything,    ///< any JSON, which is checked where it is used
    boolean,
    text,
    choice,
    object,  ///< `children` are its keys
    list,    ///< the one child is its element
    map,     ///< the user's own names, each for the one child
    one_of,  ///< `children` are the forms that it may take, told apart by JSON type and by `marker`
    tagged,  ///< `children` are objects, chosen by name through the key `shorthand`
  };

  Kind kind = Kind::value;
  std::string name{};
  std::string help{};
  FieldList children{};
  std::vector<std::string> words{};  ///< the choices, or the other names of a tagged object
  std::string shorthand{};           ///< the key that plain text stands for, in place of an object
  std::string marker{};              ///< the key whose presence picks this form of a `one_of`
  std::optional<Dimension> dimension{};
  bool is_angle = false;
  bool is_file_name = false;
  bool is_required = false;
  double least = -infinity;  ///< of a value, or of a list's length
  double most = infinity;
  bool excludes_least = false;
  Json fallback{};
  /// Of a `one_of` that many fields share. It is described once, under this name.
  std::string common_name{};
  std::string sample{};  ///< JSON text, for `new`

  Field required() &&;
  Field with_default(double value) &&;
  Field with_default(const char* text) &&;
  Field with_default(Json value) &&;
  Field with_sample(std::string json) &&;
  Field positive() &&;
  Field between(double low, double high = infinity) &&;
  Field with_shorthand(std::string key) &&;
  Field marked_by(std::string key) &&;
  Field also_named(std::vector<std::string> names) &&;

  const Field* child(const std::string& key) const;
  /// True if `json` is of a type that this field takes. What is inside it is not looked at.
  bool accepts_type(const Json& json) const;
  /// The form that `json` takes of a `one_of` or `tagged` field, or null. Any other field is its own form.
  const Field* form_of(const Json& json) const;
  /// The choice that `text` names, in any letter case, or null.
  const std::string* choice_named(const std::string& text) const;
  /// "a list of 2", "a time (s)", for messages and for the reference.
  std::string expectation() const;
  /// "above 0", "from 0 to 1", or nothing.
  std::string range_text() const;
};

Fields operator+(Fields a, Fields b);

namespace field {
Field value(std::string name, std::optional<Dimension> dimension, std::string help);
Field angle(std::string name, std::string help);
Field whole(std::string name, std::string help);
Field expression(std::string name, std::string help);
Field anything(std::string name, std::string help);
Field boolean(std::string name, std::string help);
Field text(std::string name, std::string help);
Field file(std::string name, std::string help);
Field choice(std::string name, std::vector<std::string> choices, std::string help);
Field object(std::string name, Fields keys, std::string help);
Field object(std::string name, Fields (*make_keys)(), std::string help);
Field list(std::string name, Field element, std::string help);
/// A list of `shortest` to `longest` values.
Field vector(std::string name, std::optional<Dimension> dimension, double shortest, double longest, std::string help);
Field map(std::string name, Field element, std::string help);
Field one_of(std::string name, Fields forms, std::string help);
Field tagged(std::string name, std::string tag, Fields forms, std::string help);
}  // namespace field

}  // namespace simrun
