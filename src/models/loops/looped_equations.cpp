#include "models/loops/looped_equations.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "models/loops/loop_reader.hpp"
#include "models/loops/range_declaration.hpp"
#include "models/loops/total_planning.hpp"
#include "ode/methods.hpp"
#include "ode/methods/steppers.hpp"
#include "sim/graph/sensitivity/loop_derivatives.hpp"

namespace simrun::models {
namespace {

using loops::Unsupported;

const char* equations_key(const ConfigNode& section) {
  return section.form().name == "recurrence" ? "update" : "derivatives";
}

/// With long sums, fewer elements can be worth loops. This spares other models a trial reading.
bool may_be_large(const ConfigNode& section, double elements) {
  constexpr double min_with_sums = 300;
  if (elements >= loops::min_elements || elements < min_with_sums) return elements >= min_with_sums;
  return std::ranges::any_of(section[equations_key(section)].items(), loops::has_sum) ||
         std::ranges::any_of(section["define"].items(), loops::has_sum);
}

/// How many elements a key stands for, as far as can be told without listing them.
double count_in_key(BuildContext& reader, const ConfigNode& entry, const std::string& key) {
  try {
    return key.find("..") != std::string::npos ? loops::RangeKey(reader, entry, key).box.size() : 0;
  } catch (const Unsupported&) {
    return 0;
  } catch (const InputError&) {
    return 0;
  }
}

double count_elements(BuildContext& reader, const ConfigNode& map) {
  double count = 0;
  if (!map.is(Json::Type::object)) return count;
  for (const ConfigNode& entry : map.items()) count += count_in_key(reader, entry, entry.key());
  return count;
}

double count_events(BuildContext& reader, const ConfigNode& section) {
  double count = 0;
  if (!reader.diagnostics.empty() || !section.has("events")) return count;
  for (const ConfigNode& event : section["events"].items())
    count += count_in_key(reader, event["name"], event["name"].text());
  return count;
}

void check_keys(const ConfigNode& scenario) {
  const auto known = std::to_array<std::string_view>({"type", "states", "derivatives", "define", "inputs", "events",
                                                      "ranges", "noise", "nonnegative", "update", "steps"});
  for (const std::string& key : scenario["model"].json().keys()) {
    if (std::ranges::count(known, key) == 0) throw Unsupported(quote(key));
  }
  if (scenario.has("analysis")) throw Unsupported("an analysis");
}

void check_integrator(const ConfigNode& integrator) {
  const Method& method = *std::ranges::find(methods(), integrator.form().name, &Method::name);
  const auto others = std::to_array<std::string_view>(
      {"auto", "bdf", "rodas5p", "radau5", "backward_euler", "adams_bashforth", "euler_maruyama", "milstein"});
  if (method.tableau == nullptr && std::ranges::count(others, method.name) == 0)
    throw Unsupported("the method " + method.name);
  if (method.name == "auto" && !has_bdf()) throw Unsupported("auto, in a build without SUNDIALS");
  if (integrator["atol"].is(Json::Type::object) || integrator["atol"].is(Json::Type::array))
    throw Unsupported("an atol for each state; give one for all");
  if (integrator["check_defect"] && integrator["check_defect"].boolean())
    throw Unsupported("check_defect, which --verify sets");
}

/// What reading adds to the context, so that it can be taken back.
struct ReaderMark {
  explicit ReaderMark(const BuildContext& reader)
      : warnings(reader.warnings.size()),
        files(reader.data_files.size()),
        values(reader.values_read.size()),
        notes(reader.notes.size()) {}

  void restore(BuildContext& reader) const {
    reader.diagnostics = {};
    reader.warnings.resize(warnings);
    reader.data_files.resize(files);
    reader.values_read.resize(values);
    reader.notes.resize(notes);
  }

  std::size_t warnings;
  std::size_t files;
  std::size_t values;
  std::size_t notes;
};

}  // namespace

FieldSchema ranges_field() {
  return field::choice("ranges", {"auto", "loops", "unrolled", "differentiable"},
                       "How ranges are compiled. By default, large ones are loops where the model allows it; with "
                       "differentiable, only where that keeps exact derivatives.");
}

std::unique_ptr<Model> read_looped_equations(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode section = scenario["model"];
  const std::string choice = section["ranges"] ? section["ranges"].text() : "auto";
  const double declared = count_elements(reader, section["states"]);
  const double elements = std::max(declared, count_elements(reader, section[equations_key(section)]));
  const ConfigNode cause = section[declared == elements ? "states" : equations_key(section)];
  if (elements > limits::loop_elements) {
    cause.fail(fmt::format("these ranges have {} elements, and the limit is {}", rounded_text(elements, 9),
                           rounded_text(limits::loop_elements)));
  }
  const bool is_too_large = elements > limits::array_elements;
  const loops::LoopPolicy policy{elements, choice == "loops" || is_too_large, choice == "differentiable",
                                 count_events(reader, section)};
  if (choice == "unrolled" ||
      (!policy.is_required && (!reader.diagnostics.empty() || !may_be_large(section, elements + policy.events))))
    return nullptr;
  if (!reader.diagnostics.empty()) throw InputError();

  const ReaderMark mark(reader);
  try {
    check_keys(scenario);
    const bool is_recurrence = section.form().name == "recurrence";
    if (!is_recurrence) check_integrator(scenario["integrator"]);
    std::unique_ptr<Model> model =
        (is_recurrence ? loops::read_recurrence_as_loops : loops::read_as_loops)(reader, scenario, policy);
    if (policy.is_required) return model;
    if (reader.diagnostics.empty() &&
        (!policy.wants_derivatives || are_loops_differentiable(dynamic_cast<GraphModel&>(*model))))
      return model;
  } catch (const Unsupported& reason) {
    if (is_too_large) {
      cause.fail(fmt::format("{} elements are past the limit of {} for unrolling, and loops do not take {}",
                             rounded_text(elements, 9), rounded_text(limits::array_elements), reason.what()));
    }
    if (policy.is_required) section["ranges"].fail(std::string("loops do not take ") + reason.what());
  } catch (const InputError& error) {
    if (policy.is_required && (!error.diagnostics().empty() || !reader.diagnostics.empty())) throw;
    if (policy.is_required) cause.fail("a single value is given an index somewhere in this model");
  }
  mark.restore(reader);
  return nullptr;
}

}  // namespace simrun::models
