#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/constants.hpp"
#include "core/units/dimension.hpp"
#include "scenario/json/json.hpp"

namespace simrun::scenario {

struct FieldSchema;
using FieldSchemas = std::vector<FieldSchema>;

/// A list that never changes, so its copies share it. Declarations are copied a good deal, at every start.
class FieldList {
 public:
  FieldList() = default;
  explicit FieldList(FieldSchemas fields);
  /// A long list can wait until it is first looked at, so that a run does not pay for the keys that it does not use.
  explicit FieldList(std::function<FieldSchemas()> make);

  const FieldSchema* begin() const;
  const FieldSchema* end() const;
  const FieldSchema& front() const { return *begin(); }
  std::size_t size() const;
  bool empty() const { return size() == 0; }

 private:
  struct Shared;
  const FieldSchemas& fields() const;

  std::shared_ptr<Shared> shared_;
};

/// The one declaration of a key of a scenario. Validation, defaults, paths, `describe`, `new` and `schema` all read it.
struct FieldSchema {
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
  double min = -infinity;  ///< of a value, or of a list's length
  double max = infinity;
  bool excludes_min = false;
  Json fallback{};
  /// Of a `one_of` that many fields share. It is described once, under this name.
  std::string common_name{};
  std::string sample{};  ///< JSON text, for `new`

  FieldSchema required() &&;
  FieldSchema with_default(double value) &&;
  FieldSchema with_default(const char* text) &&;
  FieldSchema with_default(Json value) &&;
  FieldSchema with_sample(std::string json) &&;
  FieldSchema positive() &&;
  FieldSchema between(double low, double high = infinity) &&;
  FieldSchema with_shorthand(std::string key) &&;
  FieldSchema marked_by(std::string key) &&;
  FieldSchema also_named(std::vector<std::string> names) &&;

  const FieldSchema* child(const std::string& key) const;
  /// True if `json` is of a type that this field takes. What is inside it is not looked at.
  bool accepts_type(const Json& json) const;
  /// The form that `json` takes of a `one_of` or `tagged` field, or null. Any other field is its own form.
  const FieldSchema* form_of(const Json& json) const;
  /// The choice that `text` names, in any letter case, or null.
  const std::string* choice_named(const std::string& text) const;
  /// "a list of 2", "a time (s)", for messages and for the reference.
  std::string expectation() const;
  /// "above 0", "from 0 to 1", or nothing.
  std::string range_text() const;
};

FieldSchemas operator+(FieldSchemas a, FieldSchemas b);

namespace field {
FieldSchema value(std::string name, std::optional<Dimension> dimension, std::string help);
FieldSchema angle(std::string name, std::string help);
FieldSchema whole(std::string name, std::string help);
FieldSchema expression(std::string name, std::string help);
FieldSchema anything(std::string name, std::string help);
FieldSchema boolean(std::string name, std::string help);
FieldSchema text(std::string name, std::string help);
FieldSchema file(std::string name, std::string help);
FieldSchema choice(std::string name, std::vector<std::string> choices, std::string help);
FieldSchema object(std::string name, FieldSchemas keys, std::string help);
FieldSchema object(std::string name, std::function<FieldSchemas()> make_keys, std::string help);
FieldSchema list(std::string name, FieldSchema element, std::string help);
/// A list of `shortest` to `longest` values.
FieldSchema vector(std::string name, std::optional<Dimension> dimension, double shortest, double longest,
                   std::string help);
FieldSchema map(std::string name, FieldSchema element, std::string help);
FieldSchema one_of(std::string name, FieldSchemas forms, std::string help);
FieldSchema one_of(std::string name, std::function<FieldSchemas()> make_forms, std::string help);
FieldSchema tagged(std::string name, std::string tag, FieldSchemas forms, std::string help);
}  // namespace field

}  // namespace simrun::scenario
