#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "models/constraints/constraint_builder.hpp"
#include "models/sbml/fast_reactions.hpp"
#include "models/sbml/reactions.hpp"
#include "ode/delays/delay_builder.hpp"
#include "scenario/tables/text_file.hpp"
#include "sim/graph/graph_model.hpp"
#include "sim/integrator_options.hpp"

namespace simrun::models {
namespace sbml {
namespace {

std::shared_ptr<const SbmlDocument> document_of(BuildContext& reader, const ConfigNode& section) {
  const ConfigNode file = section["file"];
  const ConfigNode xml = section["xml"];
  if (!section.keys_are_known()) throw InputError();
  if (file && xml) xml.fail("does not go with 'file'; remove one of them");
  if (!file && !xml) section.fail("needs 'file', the name of an SBML file");
  const std::string name = path_relative_to((file ? file : xml).location(), file ? file.text() : "<model.xml>");
  std::shared_ptr<const SbmlDocument> document;
  try {
    document = read_document(file ? read_text_file(name) : xml.text(), name);
  } catch (const TextError& error) {
    file.fail(error.what());
  }
  if (file) reader.data_files.push_back(name);
  std::ranges::copy(document->external_files, std::back_inserter(reader.data_files));
  return document;
}

/// Fills in a `GraphModelBuilder` from the symbols of a model.
class SbmlModelReader {
 public:
  SbmlModelReader(BuildContext& reader, const ConfigNode& scenario, const SymbolTable& table, GraphModelBuilder& model)
      : reader_(reader),
        scenario_(scenario),
        table_(table),
        model_(model),
        given_(reader, scenario["model"]["values"], table),
        lowering_(table, given_, model) {}

  std::unique_ptr<Model> read(bool is_stochastic) {
    for (const Symbol& symbol : table_.symbols) {
      if (symbol.is_state()) states_[&symbol] = lowering_.add_state(symbol);
    }
    if (!is_stochastic && model_.span.direction() > 0)
      model_.scope.on_delay = DelayBuilder(model_.system, model_.start_time);
    ConstraintBuilder constraints(reader_, scenario_, model_);
    add_unknowns(constraints);
    FastReactions fast(table_, lowering_, states_, model_);
    for (const Expr extent : fast.extents()) constraints.mark_unknown(extent);
    lowering_.complete_states();
    for (const NamedExpr& equilibrium : fast.equilibria())
      constraints.add_constraint(equilibrium.name, equilibrium.expr);
    for (const Formula* rule : table_.implicit_rules)
      constraints.add_constraint(fmt::format("the algebraic rule on line {}", rule->line), lowering_.value(*rule));
    for (const EventDefinition& event : table_.document.events) add_event(event, fast);
    add_columns();
    add_paths();
    watch_constraints();
    model_.report_events();
    if (is_stochastic)
      simulate_exactly(reader_, scenario_, countable_reactions(table_, lowering_, states_, model_.system), model_);
    return constraints.build();
  }

 private:
  void add_unknowns(ConstraintBuilder& constraints) {
    std::map<std::size_t, const Symbol*> unknowns;
    for (const Symbol& symbol : table_.symbols) {
      if (!symbol.is_unknown) continue;
      unknowns[model_.system.states.size()] = &symbol;
      const Expr unknown = model_.system.add_state(
          symbol.means_concentration ? concentration_name(symbol.id) : symbol.id, reader_.graph().constant(0));
      lowering_.store(symbol, unknown);
      constraints.mark_unknown(unknown);
    }
    for (const auto& [i, symbol] : unknowns) {
      const Expr guess = lowering_.initial(*symbol, symbol->means_concentration);
      model_.system.states[i].initial = guess;
    }
  }

  /// Lengthens a name of ours until it is no id of the model.
  std::string unused_name(std::string name) const {
    const auto is_taken = [&] {
      return table_.find(name) != nullptr || std::ranges::count(table_.document.events, name, &EventDefinition::id) > 0;
    };
    while (is_taken()) name += '_';
    return name;
  }

  /// A concentration is made an amount by the size that its compartment has just before the action.
  Reset reset_of(const EventDefinition& definition) {
    Reset reset;
    for (const auto& [target, formula] : definition.assignments) {
      const Symbol& symbol = table_.at(target, formula.line);
      const std::uint32_t state = states_.at(&symbol).node().address().index;
      if (std::ranges::count(reset.states, state) > 0)
        table_.document.fail(formula.line, "this event sets " + quote(target) + " twice");
      const bool converts = symbol.means_concentration && !lowering_.stores_concentration(symbol);
      const Expr size = converts ? lowering_.value(*symbol.compartment) : reader_.graph().constant(1);
      reset.states.push_back(state);
      reset.values.push_back(lowering_.value(formula) * size);
      reset.late_factors.push_back(size);
    }
    if (std::ranges::all_of(reset.late_factors, &Expr::is_run_constant)) reset.late_factors.clear();
    return reset;
  }

  void add_event(const EventDefinition& definition, const FastReactions& fast) {
    Event event{definition.id.empty() ? unused_name(fmt::format("event{}", model_.system.events.size() + 1))
                                      : definition.id};
    if (!event_names_.insert(event.name).second || table_.find(event.name) != nullptr)
      table_.document.fail(definition.trigger.line, "the id " + quote(event.name) + " of this event is used twice");
    event.guard = lowering_.condition(definition.trigger);
    event.fires_at_start = !definition.is_true_before_start;
    event.is_persistent = definition.is_persistent;
    event.follows_pile_up = true;
    if (definition.priority) event.priority = lowering_.value(*definition.priority);
    if (const Expr delay = definition.delay ? lowering_.value(*definition.delay) : Expr{}; delay && !delay.is(0))
      event.after = delay;
    if (!definition.assignments.empty()) {
      event.resets.push_back(reset_of(definition));
      event.holds_values =
          definition.uses_values_from_trigger && !std::ranges::all_of(event.resets[0].values, &Expr::is_run_constant);
      // The new start of the fast reactions cannot be held for long.
      if (fast.restart_after(event.resets) && event.holds_values && event.after) {
        table_.document.fail(definition.trigger.line,
                             "simrun cannot simulate a delayed event that disturbs a fast reaction with values from "
                             "the time of its trigger");
      }
    }
    model_.system.events.push_back(std::move(event));
  }

  void add_column(const std::string& name, Expr value) {
    model_.add_column(name, {value});
    model_.system.definitions.push_back({name, value});
  }

  /// The table has the species' amounts, and the other variables that change.
  void add_columns() {
    if (table_.find("t") != nullptr) model_.rename_time(unused_name("time"));
    std::vector<const Symbol*> shown;
    std::vector<const Symbol*> others;
    for (const Symbol& symbol : table_.symbols) {
      if (!symbol.is_species() && !lowering_.has_value(symbol)) continue;
      const bool changes = symbol.variable != nullptr && (symbol.is_state() || symbol.is_unknown || symbol.assignment);
      (symbol.is_species() || changes ? shown : others).push_back(&symbol);
    }
    for (const Symbol* symbol : shown)
      add_column(symbol->id, symbol->is_species() ? lowering_.amount(*symbol) : lowering_.value(*symbol));
    if (!shown.empty()) model_.end_default_columns();
    for (const Symbol* symbol : shown) {
      if (symbol->is_species()) add_column(concentration_name(symbol->id), lowering_.concentration(*symbol));
    }
    for (const Symbol* symbol : others) add_column(symbol->id, lowering_.value(*symbol));
  }

  void add_paths() {
    for (const Symbol& symbol : table_.symbols) {
      if (symbol.assignment || symbol.is_unknown || !lowering_.has_value(symbol)) continue;
      const Expr first = lowering_.initial(symbol, false);
      given_.add_path(symbol.id, first);
      if (symbol.variable->kind == SbmlVariable::Kind::compartment && holds(first < 0))
        reader_.warn("negative_size", scenario_["model"],
                     "the compartment " + quote(symbol.id) + " has a negative size");
      if (symbol.is_species() && !symbol.compartment->is_unknown)
        given_.add_path(concentration_name(symbol.id), lowering_.initial(symbol, true));
    }
  }

  /// A constraint of SBML changes nothing, but says when the results stop being valid.
  void watch_constraints() {
    std::vector<std::pair<std::string, int>> watched;
    for (const Formula& constraint : table_.document.constraints) {
      watched.emplace_back(unused_name(fmt::format("constraint{}", watched.size() + 1)) + ".violated", constraint.line);
      model_.add_result(watched.back().first, Measure::Kind::first_time, opposite(lowering_.condition(constraint)),
                        dimensions::time);
    }
    if (watched.empty()) return;
    model_.finalize = [watched](FinalizeContext& ending) {
      for (const auto& [result, line] : watched) {
        if (std::isnan(ending[result])) continue;
        ending.report.warnings.push_back(
            {"constraint", fmt::format("from t = {} the model breaks its constraint on line {}, so it may not be valid",
                                       rounded_text(ending[result]), line)});
      }
    };
  }

  BuildContext& reader_;
  ConfigNode scenario_;
  const SymbolTable& table_;
  GraphModelBuilder& model_;
  GivenValues given_;
  SbmlLowering lowering_;
  std::map<const Symbol*, Expr> states_;
  std::set<std::string> event_names_;
};

/// In SBML, infinity and NaN are values.
void allow_non_finite_values(Model& built) {
  auto* model = dynamic_cast<GraphModel*>(&built);
  if (model == nullptr) return;
  model->allows_non_finite = true;
  for (std::size_t k = 1; k < model->schema.table.size(); ++k)
    model->schema.table[k].extent = Extent{-infinity, infinity};
}

std::unique_ptr<Model> read_sbml(BuildContext& reader, const ConfigNode& scenario) {
  const std::shared_ptr<const SbmlDocument> document = document_of(reader, scenario["model"]);
  const SymbolTable table(*document);
  const bool is_stochastic = scenario["integrator"].form().name == "events";
  GraphModelBuilder model(
      reader, scenario, is_stochastic ? GraphModelBuilder::Time::ends_by_itself : GraphModelBuilder::Time::needs_stop);
  std::unique_ptr<Model> built = SbmlModelReader(reader, scenario, table, model).read(is_stochastic);
  if (built) allow_non_finite_values(*built);
  return built;
}

FieldSchemas sbml_keys() {
  return {
      field::file("file", "An SBML file, of any level and version."),
      field::text("xml", "The text of one, in place of 'file'.")
          .with_sample("\"<sbml xmlns='http://www.sbml.org/sbml/level1' level='1' version='2'><model>"
                       "<listOfCompartments><compartment name='cell'/></listOfCompartments>"
                       "<listOfSpecies><species name='A' compartment='cell' initialAmount='100'/></listOfSpecies>"
                       "<listOfReactions><reaction name='decay'><listOfReactants><speciesReference "
                       "species='A'/></listOfReactants>"
                       "<kineticLaw formula='0.3*A'/></reaction></listOfReactions></model></sbml>\""),
      field::map(
          "values", field::value("", std::nullopt, ""),
          "An id, or [ID] for a concentration, to the value that replaces the file's. Each is also a path by itself."),
  };
}

}  // namespace
}  // namespace sbml

ModelType sbml_model() {
  return {field::object("sbml", sbml::sbml_keys, "A model in the Systems Biology Markup Language."), sbml::read_sbml,
          "10"};
}

}  // namespace simrun::models
