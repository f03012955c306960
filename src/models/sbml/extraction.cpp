#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numbers>
#include <set>
#include <utility>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "models/sbml/libsbml.hpp"

namespace simrun::models::sbml {
namespace {

/// The value that the specification fixes.
constexpr double avogadro = 6.02214179e23;

/// The name in MathML of an operation, or nothing.
std::string operation_name(const ASTNode_t* node, ASTNodeType_t type) {
  switch (type) {
    case AST_PLUS: return "plus";
    case AST_MINUS: return "minus";
    case AST_TIMES: return "times";
    case AST_DIVIDE: return "divide";
    case AST_POWER:
    case AST_FUNCTION_POWER: return "power";
    // These keep the text of their csymbol, or the spelling of Level 1.
    case AST_FUNCTION_DELAY: return "delay";
    case AST_FUNCTION_RATE_OF: return "rateOf";
    case AST_FUNCTION_ARCCOS: return "arccos";
    case AST_FUNCTION_ARCSIN: return "arcsin";
    case AST_FUNCTION_ARCTAN: return "arctan";
    case AST_FUNCTION_CEILING: return "ceiling";
    case AST_FUNCTION_LN: return "ln";
    case AST_FUNCTION_LOG: return "log";
    case AST_FUNCTION_ROOT: return "root";
    default: return lowercase(text_of(SIMRUN_SBML(ASTNode_getName)(node)));
  }
}

void qualify_names(Math& math, const std::set<std::string>& locals, const std::string& prefix) {
  if (math.kind == Math::Kind::name && locals.contains(math.word)) math.word = prefix + math.word;
  for (Math& operand : math.operands) qualify_names(operand, locals, prefix);
}

int line_of(const SBase_t* element) { return static_cast<int>(SIMRUN_SBML(SBase_getLine)(element)); }

std::optional<double> number_if(int is_set, double value) { return is_set != 0 ? std::optional(value) : std::nullopt; }

template <class Element>
std::vector<Element*> elements_in(ListOf_t* list) {
  std::vector<Element*> elements(SIMRUN_SBML(ListOf_size)(list));
  for (unsigned k = 0; k < elements.size(); ++k) elements[k] = static_cast<Element*>(SIMRUN_SBML(ListOf_get)(list, k));
  return elements;
}

class Extraction {
 public:
  Extraction(Model_t* model, SbmlDocument& document) : model_(model), document_(document) {}

  void run() {
    document_.title = text_of(SIMRUN_SBML(Model_getName)(model_));
    if (document_.title.empty()) document_.title = text_of(SIMRUN_SBML(Model_getId)(model_));
    for (auto* each : elements_in<Species_t>(SIMRUN_SBML(Model_getListOfSpecies)(model_))) add_species(each);
    for (auto* each : elements_in<Compartment_t>(SIMRUN_SBML(Model_getListOfCompartments)(model_)))
      add_compartment(each);
    for (auto* each : elements_in<Parameter_t>(SIMRUN_SBML(Model_getListOfParameters)(model_))) add_parameter(each);
    for (auto* each : elements_in<FunctionDefinition_t>(SIMRUN_SBML(Model_getListOfFunctionDefinitions)(model_)))
      add_function(each);
    for (auto* each : elements_in<Reaction_t>(SIMRUN_SBML(Model_getListOfReactions)(model_))) add_reaction(each);
    for (auto* each : elements_in<Rule_t>(SIMRUN_SBML(Model_getListOfRules)(model_))) add_rule(each);
    for (auto* each : elements_in<Event_t>(SIMRUN_SBML(Model_getListOfEvents)(model_))) add_event(each);
    for (auto* each : elements_in<InitialAssignment_t>(SIMRUN_SBML(Model_getListOfInitialAssignments)(model_))) {
      if (auto formula = formula_of(SIMRUN_SBML(InitialAssignment_getMath)(each), each))
        document_.initial_assignments.push_back(
            {text_of(SIMRUN_SBML(InitialAssignment_getSymbol)(each)), std::move(*formula)});
    }
    for (auto* each : elements_in<Constraint_t>(SIMRUN_SBML(Model_getListOfConstraints)(model_))) {
      if (auto formula = formula_of(SIMRUN_SBML(Constraint_getMath)(each), each))
        document_.constraints.push_back(std::move(*formula));
    }
  }

 private:
  Math math_of(const ASTNode_t* node, int line, std::size_t depth) const {
    if (depth > 5 * limits::expression_depth)
      document_.fail(line, "this formula is nested too deep; split it among rules");
    const ASTNodeType_t type = SIMRUN_SBML(ASTNode_getType)(node);
    const std::string name = text_of(SIMRUN_SBML(ASTNode_getName)(node));
    switch (type) {
      case AST_INTEGER: return Math::constant(static_cast<double>(SIMRUN_SBML(ASTNode_getInteger)(node)));
      case AST_REAL:
      case AST_RATIONAL: return Math::constant(SIMRUN_SBML(ASTNode_getReal)(node));
      case AST_REAL_E: {
        // libSBML would multiply, and so round twice.
        const std::string digits =
            fmt::format("{}e{}", SIMRUN_SBML(ASTNode_getMantissa)(node), SIMRUN_SBML(ASTNode_getExponent)(node));
        return Math::constant(parse_number(digits).value_or(SIMRUN_SBML(ASTNode_getReal)(node)));
      }
      case AST_NAME_AVOGADRO: return Math::constant(avogadro);
      case AST_CONSTANT_E: return Math::constant(std::numbers::e);
      case AST_CONSTANT_PI: return Math::constant(std::numbers::pi);
      case AST_CONSTANT_TRUE: return Math::constant(1);
      case AST_CONSTANT_FALSE: return Math::constant(0);
      case AST_NAME_TIME: return {Math::Kind::time};
      case AST_NAME: return Math::named(name);
      default: break;
    }
    Math math = type == AST_FUNCTION ? Math{Math::Kind::call, 0, name} : Math::apply(operation_name(node, type), {});
    // libSBML nests a long sum or product to the left. The operands are gathered from the last.
    while (node != nullptr) {
      const ASTNode_t* const whole = std::exchange(node, nullptr);
      for (unsigned k = SIMRUN_SBML(ASTNode_getNumChildren)(whole); k-- > 0;) {
        const ASTNode_t* child = SIMRUN_SBML(ASTNode_getChild)(whole, k);
        if (k == 0 && (type == AST_PLUS || type == AST_TIMES) && SIMRUN_SBML(ASTNode_getType)(child) == type) {
          node = child;
        } else {
          math.operands.push_back(math_of(child, line, depth + 1));
        }
      }
    }
    std::ranges::reverse(math.operands);
    return math;
  }

  std::optional<Formula> formula_of(const ASTNode_t* node, const SBase_t* owner) const {
    if (node == nullptr) return std::nullopt;
    return Formula{math_of(node, line_of(owner), 0), line_of(owner)};
  }

  SbmlVariable& add_variable(SbmlVariable::Kind kind, const char* id, const SBase_t* element, int is_constant) {
    SbmlVariable& variable = document_.variables.emplace_back(
        SbmlVariable{kind, text_of(id), text_of(SIMRUN_SBML(SBase_getName)(element)), line_of(element)});
    if (document_.level > 1) variable.is_constant = is_constant != 0;
    return variable;
  }

  void add_species(const Species_t* element) {
    SbmlVariable& species = add_variable(SbmlVariable::Kind::species, SIMRUN_SBML(Species_getId)(element), element,
                                         SIMRUN_SBML(Species_getConstant)(element));
    species.value_is_amount = SIMRUN_SBML(Species_isSetInitialAmount)(element) != 0;
    species.value = species.value_is_amount ? SIMRUN_SBML(Species_getInitialAmount)(element)
                                            : number_if(SIMRUN_SBML(Species_isSetInitialConcentration)(element),
                                                        SIMRUN_SBML(Species_getInitialConcentration)(element));
    species.compartment = text_of(SIMRUN_SBML(Species_getCompartment)(element));
    species.conversion_factor = text_of(SIMRUN_SBML(Species_getConversionFactor)(element));
    if (species.conversion_factor.empty())
      species.conversion_factor = text_of(SIMRUN_SBML(Model_getConversionFactor)(model_));
    species.has_only_substance_units = SIMRUN_SBML(Species_getHasOnlySubstanceUnits)(element) != 0;
    species.is_boundary = SIMRUN_SBML(Species_getBoundaryCondition)(element) != 0;
  }

  void add_compartment(const Compartment_t* element) {
    SbmlVariable& compartment = add_variable(SbmlVariable::Kind::compartment, SIMRUN_SBML(Compartment_getId)(element),
                                             element, SIMRUN_SBML(Compartment_getConstant)(element));
    compartment.value =
        number_if(SIMRUN_SBML(Compartment_isSetVolume)(element), SIMRUN_SBML(Compartment_getSize)(element));
    compartment.has_no_dimensions = SIMRUN_SBML(Compartment_getSpatialDimensionsAsDouble)(element) == 0;
  }

  SbmlVariable& add_parameter(const Parameter_t* element) {
    SbmlVariable& parameter = add_variable(SbmlVariable::Kind::parameter, SIMRUN_SBML(Parameter_getId)(element),
                                           element, SIMRUN_SBML(Parameter_getConstant)(element));
    parameter.value = number_if(SIMRUN_SBML(Parameter_isSetValue)(element), SIMRUN_SBML(Parameter_getValue)(element));
    return parameter;
  }

  void add_function(const FunctionDefinition_t* element) {
    std::optional<Formula> body = formula_of(SIMRUN_SBML(FunctionDefinition_getBody)(element), element);
    if (!body) return;
    std::vector<std::string> arguments(SIMRUN_SBML(FunctionDefinition_getNumArguments)(element));
    for (unsigned k = 0; k < arguments.size(); ++k)
      arguments[k] = text_of(SIMRUN_SBML(ASTNode_getName)(SIMRUN_SBML(FunctionDefinition_getArgument)(element, k)));
    document_.functions.push_back(
        {text_of(SIMRUN_SBML(FunctionDefinition_getId)(element)), std::move(arguments), std::move(*body)});
  }

  Formula stoichiometry_of(SpeciesReference_t* element) {
    if (const StoichiometryMath_t* math = SIMRUN_SBML(SpeciesReference_getStoichiometryMath)(element)) {
      if (auto formula = formula_of(SIMRUN_SBML(StoichiometryMath_getMath)(math), math)) return std::move(*formula);
    }
    const double value =
        SIMRUN_SBML(SpeciesReference_getStoichiometry)(element) / SIMRUN_SBML(SpeciesReference_getDenominator)(element);
    const char* id = SIMRUN_SBML(SpeciesReference_getId)(element);
    if (id == nullptr && std::isnan(value))
      document_.fail(line_of(element), "this species reference has no stoichiometry; give it one");
    if (id == nullptr) return {Math::constant(value), line_of(element)};
    SbmlVariable& variable = add_variable(SbmlVariable::Kind::stoichiometry, id, element,
                                          document_.level < 3 ? 1 : SIMRUN_SBML(SpeciesReference_getConstant)(element));
    if (!std::isnan(value)) variable.value = value;
    return {Math::named(id), line_of(element)};
  }

  void add_rate_law(KineticLaw_t* law, ReactionDefinition& reaction) {
    std::set<std::string> locals;
    for (unsigned k = 0; k < SIMRUN_SBML(KineticLaw_getNumParameters)(law); ++k) {
      SbmlVariable& local = add_parameter(SIMRUN_SBML(KineticLaw_getParameter)(law, k));
      locals.insert(local.id);
      local.id = reaction.id + "." + local.id;
      local.is_constant = true;
    }
    if (locals.contains("FLUX_VALUE") && locals.contains("UPPER_BOUND"))
      document_.fail(line_of(law), "this is a flux balance model, which has no course in time to simulate");
    reaction.rate = formula_of(SIMRUN_SBML(KineticLaw_getMath)(law), law);
    if (reaction.rate) qualify_names(reaction.rate->math, locals, reaction.id + ".");
  }

  void add_reaction(Reaction_t* element) {
    ReactionDefinition reaction{
        text_of(SIMRUN_SBML(Reaction_getId)(element)), text_of(SIMRUN_SBML(SBase_getName)(element)), line_of(element),
        SIMRUN_SBML(Reaction_getReversible)(element) != 0, SIMRUN_SBML(Reaction_getFast)(element) != 0};
    for (const bool is_product : {false, true}) {
      ListOf_t* side = is_product ? SIMRUN_SBML(Reaction_getListOfProducts)(element)
                                  : SIMRUN_SBML(Reaction_getListOfReactants)(element);
      for (auto* each : elements_in<SpeciesReference_t>(side))
        reaction.participants.push_back(
            {text_of(SIMRUN_SBML(SpeciesReference_getSpecies)(each)), stoichiometry_of(each), is_product});
    }
    if (KineticLaw_t* law = SIMRUN_SBML(Reaction_getKineticLaw)(element)) add_rate_law(law, reaction);
    document_.reactions.push_back(std::move(reaction));
  }

  void add_rule(const Rule_t* element) {
    std::optional<Formula> formula = formula_of(SIMRUN_SBML(Rule_getMath)(element), element);
    if (!formula && document_.level == 1) document_.fail(line_of(element), "this formula cannot be read");
    if (!formula) return;
    if (SIMRUN_SBML(Rule_isAlgebraic)(element) != 0) return document_.algebraic_rules.push_back(std::move(*formula));
    std::vector<Equation>& rules =
        SIMRUN_SBML(Rule_isRate)(element) != 0 ? document_.rate_rules : document_.assignment_rules;
    rules.push_back({text_of(SIMRUN_SBML(Rule_getVariable)(element)), std::move(*formula)});
  }

  void add_event(Event_t* element) {
    const Trigger_t* trigger = SIMRUN_SBML(Event_getTrigger)(element);
    std::optional<Formula> condition =
        trigger != nullptr ? formula_of(SIMRUN_SBML(Trigger_getMath)(trigger), trigger) : std::nullopt;
    if (!condition) return;
    EventDefinition event{text_of(SIMRUN_SBML(Event_getId)(element)), std::move(*condition)};
    if (document_.level > 2) {
      event.is_true_before_start = SIMRUN_SBML(Trigger_getInitialValue)(trigger) != 0;
      event.is_persistent = SIMRUN_SBML(Trigger_getPersistent)(trigger) != 0;
    }
    event.uses_values_from_trigger = SIMRUN_SBML(Event_getUseValuesFromTriggerTime)(element) != 0;
    if (const Delay_t* delay = SIMRUN_SBML(Event_getDelay)(element))
      event.delay = formula_of(SIMRUN_SBML(Delay_getMath)(delay), delay);
    if (const Priority_t* priority = SIMRUN_SBML(Event_getPriority)(element))
      event.priority = formula_of(SIMRUN_SBML(Priority_getMath)(priority), priority);
    for (auto* each : elements_in<EventAssignment_t>(SIMRUN_SBML(Event_getListOfEventAssignments)(element))) {
      if (auto formula = formula_of(SIMRUN_SBML(EventAssignment_getMath)(each), each))
        event.assignments.push_back({text_of(SIMRUN_SBML(EventAssignment_getVariable)(each)), std::move(*formula)});
    }
    document_.events.push_back(std::move(event));
  }

  Model_t* model_;
  SbmlDocument& document_;
};

}  // namespace

void extract(Model_t* model, SbmlDocument& document) { Extraction(model, document).run(); }

}  // namespace simrun::models::sbml
