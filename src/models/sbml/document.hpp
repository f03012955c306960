#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/diagnostic.hpp"

/// An SBML model as plain data, with its submodels merged in and the differences between levels taken out.
namespace simrun::models::sbml {

struct Math {
  enum class Kind : std::uint8_t { number, name, time, call, operation };

  static Math constant(double value) { return {Kind::number, value}; }
  static Math named(std::string id) { return {Kind::name, 0, std::move(id)}; }
  static Math apply(std::string word, std::vector<Math> operands) {
    return {Kind::operation, 0, std::move(word), std::move(operands)};
  }

  Kind kind = Kind::number;
  double number = 0;
  std::string word{};  ///< an id, or the name of an operation in MathML
  std::vector<Math> operands{};
};

struct Formula {
  Math math;
  int line = 0;
};

struct SbmlVariable {
  enum class Kind : std::uint8_t { species, parameter, compartment, stoichiometry };

  Kind kind = Kind::parameter;
  std::string id;  ///< REACTION.ID for a local parameter
  std::string name;
  int line = 0;
  std::optional<double> value{};
  std::optional<bool> is_constant{};  ///< Level 1 does not say
  bool has_no_dimensions = false;     ///< of a compartment
  // Of a species:
  std::string compartment{};
  std::string conversion_factor{};
  bool value_is_amount = false;
  bool has_only_substance_units = false;
  bool is_boundary = false;
};

struct Participant {
  std::string species;
  Formula stoichiometry;
  bool is_product = false;
};

struct ReactionDefinition {
  std::string id;
  std::string name;
  int line = 0;
  bool is_reversible = false;
  bool is_fast = false;
  std::vector<Participant> participants{};
  std::optional<Formula> rate{};
};

/// An initial assignment, a rule or an event's assignment.
struct Equation {
  std::string target;
  Formula formula;
};

struct FunctionBody {
  std::string id;
  std::vector<std::string> arguments;
  Formula formula;
};

struct EventDefinition {
  std::string id;  ///< may be empty
  Formula trigger;
  bool is_true_before_start = true;
  bool is_persistent = true;
  bool uses_values_from_trigger = true;
  std::optional<Formula> delay{};
  std::optional<Formula> priority{};
  std::vector<Equation> assignments{};
};

/// Elements that have no mathematics are left out, since they mean nothing.
struct SbmlDocument {
  [[noreturn]] void fail(int line, const std::string& message) const {
    throw InputError(Diagnostic{{file, line}, "", message});
  }

  std::shared_ptr<const std::string> file;
  std::vector<std::string> external_files{};
  std::string title{};
  int level = 0;
  int version = 0;
  std::vector<SbmlVariable> variables{};
  std::vector<ReactionDefinition> reactions{};
  std::vector<FunctionBody> functions{};
  std::vector<Equation> initial_assignments{};
  std::vector<Equation> assignment_rules{};
  std::vector<Equation> rate_rules{};
  std::vector<Formula> algebraic_rules{};
  std::vector<Formula> constraints{};
  std::vector<EventDefinition> events{};
};

/// Reads the text of the file `name`, through libSBML. External models are looked for relative to `name`.
/// Throws `InputError`. Any thread may call it.
std::shared_ptr<const SbmlDocument> read_document(const std::string& text, const std::string& name);

}  // namespace simrun::models::sbml
