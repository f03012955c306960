#include "sim/analysis.hpp"

namespace simrun::sim {
namespace {

FieldSchemas frequency_response_keys() {
  return {
      field::text("input", "The parameter or input that is varied.").required(),
      field::text("output", "The column that responds.").required(),
      field::value("from", dimensions::frequency, "The first angular frequency. One in Hz is multiplied by 2 pi.")
          .positive()
          .required(),
      field::value("to", dimensions::frequency, "The last angular frequency.").positive().required(),
      field::whole("count", "How many rows, at equal ratios of the frequency.").between(1, 1e6).with_default(200),
  };
}

}  // namespace

FieldSchema analysis_field() {
  const FieldSchema response = field::object("frequency_response", frequency_response_keys,
                                             "The response to a small sine, about the steady state.")
                                   .required();
  return field::one_of("analysis", {field::choice("", {"steady"}, ""), field::object("", FieldSchemas{response}, "")},
                       "What to find in place of the run in time.");
}

void prepare_analysis(BuildContext& reader, const ConfigNode& scenario) {
  const Json* input = &scenario.json();
  for (const char* key : {"analysis", "frequency_response", "input"})
    input = input != nullptr && input->is(Json::Type::object) ? input->find(key) : nullptr;
  if (input == nullptr || !input->is(Json::Type::string)) return;
  reader.needs_parameter_slot = [own = "parameters." + input->text(), others = std::move(reader.needs_parameter_slot)](
                                    const std::string& path) { return path == own || (others && others(path)); };
}

void check_analysis(const ConfigNode& scenario, const Model& model) {
  if (scenario["analysis"].given() && dynamic_cast<const Analysis*>(&model) == nullptr)
    scenario["analysis"].fail("is for 'equations' and 'sbml', and " + scenario["model"].form().name +
                              " would ignore it; remove it, or write the model as equations");
}

std::vector<double> direction_of(const Exprs& handles, std::size_t parameter_count) {
  std::vector<double> direction(parameter_count);
  for (const Expr handle : handles) direction[handle.node().tag] = 1;
  return direction;
}

}  // namespace simrun::sim
