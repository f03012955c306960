#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "models/equation_reading.hpp"
#include "models/event_reading.hpp"
#include "models/reactions/gillespie.hpp"
#include "sim/integrator_options.hpp"
#include "sim/model.hpp"

namespace simrun::models {
namespace {

Reaction read_reaction(BuildContext& reader, const ConfigNode& entry, GraphModelBuilder& model) {
  Reaction reaction{entry.path().substr(entry.path().find('.') + 1), reader.graph().constant(0), {}};
  reader.diagnostics.attempt([&] { reaction.name = entry["name"] ? entry["name"].text() : reaction.name; });
  reader.diagnostics.attempt([&] {
    const TypedExpr rate = reader.expression(entry["rate"], model.scope);
    // Counts are bare numbers, so only a rate that holds none has a dimension to check.
    reaction.rate =
        reader.expression_like(entry["rate"], model.scope, {.dimension = dimensions::frequency}, "a rate").expr;
    if (rate.expr.is_run_constant() && holds(rate.expr < 0))
      entry["rate"].fail("must not be negative, but is " + rounded_text(rate.expr.declared_value()));
  });
  reader.diagnostics.attempt([&] {
    for (const ConfigNode& change : entry["change"].items()) {
      for (const std::uint32_t species : states_named_by(reader, change, model))
        reaction.changes.emplace_back(species, reader.number(change));
    }
  });
  return reaction;
}

std::unique_ptr<Model> read_reactions(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode section = scenario["model"];
  GraphModelBuilder model(reader, scenario, GraphModelBuilder::Time::ends_by_itself);
  reader.diagnostics.attempt([&] { refuse_integrator(scenario["integrator"], "reactions", {"events"}); });
  if (!section["species"]) throw InputError();
  read_states(reader, section["species"], model);
  read_inputs_and_definitions(reader, section, model);
  std::vector<Reaction> reactions;
  for (const ConfigNode& entry : section["reactions"].items()) reactions.push_back(read_reaction(reader, entry, model));
  read_events(reader, section["events"], model);
  simulate_exactly(reader, scenario, std::move(reactions), model);
  return model.build();
}

FieldSchemas reactions_keys() {
  FieldSchema count = field::whole("", "");
  count.dimension = std::nullopt;
  FieldSchemas reaction{
      field::text("name", "For messages and the event log."),
      field::map("change", FieldSchema(count).between(-1e15, 1e15), "How much it adds to each species.").required(),
      field::expression("rate", "How often it happens, for each unit of time.").required(),
  };
  return {
      field::map("species", FieldSchema(count).between(0, 1e15), "Each species, and how many there are at the start.")
          .required()
          .with_sample(R"({"X": 100})"),
      field::list("reactions", field::object("", std::move(reaction), ""), "What can happen.")
          .between(1)
          .required()
          .with_sample(R"([{"change": {"X": 1}, "rate": "0.1*X"}, {"change": {"X": -1}, "rate": "0.11*X"}])"),
      define_field(),
      inputs_field("t"),
      events_field(false),
  };
}

}  // namespace

ModelType reactions_model() {
  return {field::object("reactions", reactions_keys,
                        "Births, deaths and reactions, one random event at a time (Gillespie)."),
          read_reactions, "50"};
}

}  // namespace simrun::models
