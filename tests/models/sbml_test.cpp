#include "ode/checks.hpp"
#include "scenario/json/json.hpp"
#include "support/temp_folder.hpp"

namespace simrun::tests {
namespace {

namespace xml {

std::string id(const std::string& name) { return "<ci>" + name + "</ci>"; }
std::string number(double value) { return fmt::format("<cn>{}</cn>", value); }
std::string symbol(const std::string& name) {
  return fmt::format("<csymbol encoding='text' definitionURL='http://www.sbml.org/sbml/symbols/{0}'>{0}</csymbol>",
                     name);
}
std::string now() { return symbol("time"); }

/// `head` is the name of an operation, or else an element.
template <class... Operands>
std::string of(const std::string& head, const Operands&... operands) {
  return "<apply>" + ((head.starts_with('<') ? head : "<" + head + "/>") + ... + operands) + "</apply>";
}

std::string with_math(const std::string& element, const std::string& attributes, const std::string& math) {
  return fmt::format("<{0} {1}><math xmlns='http://www.w3.org/1998/Math/MathML'>{2}</math></{0}>", element, attributes,
                     math);
}
std::string list(const std::string& of, const std::string& items) {
  return fmt::format("\n<listOf{0}>{1}</listOf{0}>", of, items);
}
std::string rule(const std::string& kind, const std::string& variable, const std::string& math) {
  return with_math(kind + "Rule", variable.empty() ? "" : "variable='" + variable + "'", math);
}
std::string parameter(const std::string& name, double value, bool is_constant = false) {
  return fmt::format("<parameter id='{}' value='{}' constant='{}'/>", name, value, is_constant);
}
std::string cell(double size) {
  return list("Compartments", fmt::format("<compartment id='V' size='{}' constant='false'/>", size));
}
std::string species(const std::string& name, double amount, const std::string& more = "") {
  return fmt::format(
      "<species id='{}' compartment='V' initialAmount='{}' hasOnlySubstanceUnits='false' boundaryCondition='false' "
      "constant='false' {}/>",
      name, amount, more);
}
std::string reaction(const std::string& name, const std::string& from, const std::string& to, const std::string& law,
                     const std::string& more = "") {
  const auto side = [](const char* kind, const std::string& one) {
    return one.empty() ? "" : list(kind, "<speciesReference species='" + one + "' stoichiometry='1' constant='true'/>");
  };
  return fmt::format("<reaction id='{}' reversible='false' {}>{}{}{}</reaction>", name, more, side("Reactants", from),
                     side("Products", to), with_math("kineticLaw", "", law));
}
std::string assigns(const std::string& variable, const std::string& math) {
  return with_math("eventAssignment", "variable='" + variable + "'", math);
}
std::string event(const std::string& trigger, const std::string& assignments, const std::string& more = "",
                  bool holds = true) {
  return fmt::format("<event useValuesFromTriggerTime='{}'>{}{}{}</event>", holds,
                     with_math("trigger", "initialValue='false' persistent='true'", trigger), more,
                     list("EventAssignments", assignments));
}

std::string document(const std::string& model, int version = 2, const std::string& attributes = "",
                     const std::string& rest = "") {
  return fmt::format(
      "<sbml xmlns='http://www.sbml.org/sbml/level3/version{0}/core' level='3' version='{0}' {1}><model "
      "id='m'>{2}</model>{3}</sbml>",
      version, attributes, model, rest);
}
std::string scenario(const std::string& text, double stop = 1) {
  return fmt::format(R"({{"model": {{"type": "sbml", "xml": {}}}, "time": {{"stop": {}}}}})", json_string(text), stop);
}
Outcome simulate(const std::string& model, double stop = 1, const Settings& settings = {}) {
  return solved(scenario(document(model), stop), settings);
}

/// 10 of A, in a volume of 2, turn into B at the rate k*[A]*V.
std::string decay() {
  return cell(2) + list("Species", species("A", 10) + species("B", 0)) + list("Parameters", parameter("k", 0.5, true)) +
         list("Reactions", reaction("R", "A", "B", of("times", id("k"), id("A"), id("V"))));
}

constexpr const char* comp = "xmlns:comp='http://www.sbml.org/sbml/level3/version1/comp/version1' comp:required='true'";

TEST(Sbml, ReactionsChangeAmountsAndReadConcentrations) {
  const Outcome outcome = simulate(decay());
  EXPECT_THAT(outcome.table.header(), ElementsAre("t", "A", "B"));
  EXPECT_NEAR(outcome["final.A"], 10 * std::exp(-0.5), 1e-7);
  EXPECT_NEAR(outcome["final.[B]"], 5 - 5 * std::exp(-0.5), 1e-7);
  EXPECT_NEAR(outcome["final.R"], 5 * std::exp(-0.5), 1e-7);
}

TEST(Sbml, EveryIdIsAPathWithExactDerivatives) {
  EXPECT_NEAR(simulate(decay(), 1, {"k=2", "[A]=3"})["final.A"], 6 * std::exp(-2), 1e-7);
  const Outcome found = simulate(decay(), 1, {R"(study={"sensitivity": {"of": "final.A", "to": ["k", "[A]"]}})"});
  EXPECT_NEAR(found["d(final.A)/d(k)"], -10 * std::exp(-0.5), 1e-6);
  EXPECT_NEAR(found["d(final.A)/d([A])"], 2 * std::exp(-0.5), 1e-6);
  EXPECT_THAT(found.results.notes, ElementsAre(HasSubstr("exact")));
  const Outcome swept = simulate(decay(), 1, {R"(study={"sweep": {"k": [1, 2]}})"});
  EXPECT_THAT(swept.table.column("k"), ElementsAre(1, 2));
  EXPECT_THAT(swept.table.column("final.A"), all_near({10 * std::exp(-1), 10 * std::exp(-2)}, 1e-6));
  EXPECT_THAT(refusal(scenario(document(decay())), {"kk=1"}), HasSubstr("did you mean 'k'"));
}

TEST(Sbml, IdsDoNotCollideWithOurNames) {
  const Outcome outcome = simulate(
      list("Parameters", parameter("t", 5) + parameter("time", 2, true) + parameter("final", 0)) +
          list("Rules", rule("rate", "t", id("time")) + rule("assignment", "final", of("plus", id("t"), now()))),
      1, {"values.time=3"});
  EXPECT_THAT(outcome.table.header(), ElementsAre("time_", "t", "final"));
  EXPECT_NEAR(outcome["final.final"], 9, 1e-12);
}

TEST(Sbml, LevelOneHasFormulasAndLocalParameters) {
  const std::string text =
      "<sbml xmlns='http://www.sbml.org/sbml/level1' level='1' version='2'><model>" +
      list("Compartments", "<compartment name='V'/>") +
      list("Species", "<species name='A' compartment='V' initialAmount='1'/>") +
      list("Parameters", "<parameter name='k' value='9'/>") +
      list("Reactions", "<reaction name='R'>" +
                            list("Reactants", "<speciesReference species='A' stoichiometry='3' denominator='2'/>") +
                            "<kineticLaw formula='k*sqr(A)*log(exp(1))'>" +
                            list("Parameters", "<parameter name='k' value='2'/>") + "</kineticLaw></reaction>") +
      "</model></sbml>";
  EXPECT_NEAR(solved(scenario(text))["final.A"], 0.25, 1e-7);
  EXPECT_NEAR(solved(scenario(text), {"R.k=6"})["final.A"], 0.1, 1e-7);
}

TEST(Sbml, MathMLHasItsValues) {
  const std::vector<std::pair<std::string, double>> cases{
      {of("root", "<degree>" + number(3) + "</degree>", number(-27)), -3},
      {of("log", "<logbase>" + number(2) + "</logbase>", number(32)), 5},
      {of("factorial", number(5)), 120},
      {of("rem", number(-7), number(2)), -1},
      {of("quotient", number(-7), number(2)), -3},
      {of("arcsech", number(0.5)), std::acosh(2)},
      {of("cot", number(1)), 1 / std::tan(1)},
      {of("gt", number(3), number(2), number(2)), 0},
      {of("xor", "<true/>", "<true/>", number(7)), 1},
      {of("implies", "<false/>", "<false/>"), 1},
      {of("times"), 1},
      {of("max", number(1), now(), number(4)), 4},
      {"<piecewise><piece>" + number(2) + of("lt", now(), number(0.5)) +
           "</piece><otherwise><pi/></otherwise></piecewise>",
       half_turn},
      {"<cn type='e-notation'>3<sep/>-1</cn>", 0.3},
  };
  for (const auto& [math, value] : cases)
    EXPECT_NEAR(
        simulate(list("Parameters", parameter("y", 0)) + list("Rules", rule("assignment", "y", math)))["final.y"],
        value, 1e-12)
        << math;
}

TEST(Sbml, FunctionsAndInitialAssignmentsComeInAnyOrder) {
  const std::string square =
      with_math("functionDefinition", "id='f'",
                "<lambda><bvar>" + id("a") + "</bvar>" + of("times", id("a"), id("a")) + "</lambda>");
  const std::string model =
      list("FunctionDefinitions", square) +
      list("Parameters", parameter("a", 0, true) + parameter("b", 0, true) + parameter("c", 3, true)) +
      list("InitialAssignments", with_math("initialAssignment", "symbol='a'", of(id("f"), id("b"))) +
                                     with_math("initialAssignment", "symbol='b'", of(id("f"), id("c"))));
  EXPECT_EQ(simulate(model)["final.a"], 81);
  EXPECT_EQ(simulate(model, 1, {"b=2"})["final.a"], 4);
}

TEST(Sbml, ACompartmentThatGrowsDilutesItsSpecies) {
  const Outcome outcome =
      simulate(cell(1) + list("Species", species("A", 6) + species("C", 1)) + list("Parameters", parameter("r", 0)) +
               list("Rules", rule("rate", "V", number(1)) + rule("rate", "C", number(2)) +
                                 rule("assignment", "r", of(symbol("rateOf"), id("A")))));
  EXPECT_NEAR(outcome["final.[A]"], 3, 1e-9);
  EXPECT_NEAR(outcome["final.C"], 6, 1e-9);
  EXPECT_NEAR(outcome["final.r"], -1.5, 1e-9);
}

TEST(Sbml, StoichiometryVariesAndIsConverted) {
  const std::string made = "<reaction id='R' reversible='false'>" +
                           list("Products", "<speciesReference id='n' species='A' constant='false'/>") +
                           with_math("kineticLaw", "", number(1)) + "</reaction>";
  EXPECT_NEAR(simulate(cell(1) + list("Species", species("A", 0, "conversionFactor='f'")) +
                           list("Parameters", parameter("f", 3, true)) + list("Rules", rule("assignment", "n", now())) +
                           list("Reactions", made),
                       2)["final.A"],
              6, 1e-9);
}

TEST(Sbml, AlgebraicRulesAreRearrangedOrSolved) {
  const Outcome outcome =
      simulate(list("Parameters", parameter("x", 1) + parameter("y", 1) + parameter("z", 1)) +
               list("Rules", rule("rate", "x", number(9)) +
                                 rule("algebraic", "", of("minus", id("y"), of("divide", number(8), id("z")))) +
                                 rule("algebraic", "",
                                      of("minus", of("plus", of("power", id("y"), number(3)), id("y")), id("x")))));
  EXPECT_NEAR(outcome["final.y"], 2, 1e-7);
  EXPECT_NEAR(outcome["final.z"], 4, 1e-6);
}

TEST(Sbml, AFastReactionIsAtEquilibrium) {
  // B = 3A at all times, and their total falls at the rate B.
  const Outcome outcome = solved(scenario(
      document(cell(1) + list("Species", species("A", 8) + species("B", 0)) +
                   list("Reactions",
                        reaction("F", "A", "B", of("minus", of("times", number(3), id("A")), id("B")), "fast='true'") +
                            reaction("S", "B", "", id("B"), "fast='false'")),
               1)));
  EXPECT_NEAR(outcome.table.column("A").front(), 2, 1e-9);
  EXPECT_NEAR(outcome["final.B"], 6 * std::exp(-0.75), 1e-6);
}

TEST(Sbml, AFastReactionRunsTheWayOfItsRateWhileItIsOn) {
  const auto sets_k = [](double time, double k) {
    return event(of("geq", now(), number(time)), assigns("k", number(k)));
  };
  const std::string model =
      cell(1) + list("Species", species("A", 5) + species("B", 1)) + list("Parameters", parameter("k", 0)) +
      list("Reactions", reaction("F", "A", "B", of("times", id("k"), id("A"), id("B")), "fast='true'")) +
      list("Events", sets_k(1, 2) + sets_k(2, 0));
  EXPECT_THAT(solved(scenario(document(model, 1), 3), {"output.at=[0.5, 1.5, 3]"}).table.column("B"),
              all_near({1, 6, 6}, 1e-9));
  EXPECT_NEAR(solved(scenario(document(model, 1), 0.5), {"k=-1"})["final.A"], 6, 1e-9);
}

TEST(Sbml, ADelayedEventKeepsItsValuesAndConvertsThemLate) {
  const auto amount = [](bool holds) {
    return simulate(cell(1) + list("Species", species("A", 0)) + list("Rules", rule("rate", "V", number(1))) +
                        list("Events", event(of("geq", now(), number(1)), assigns("A", now()),
                                             with_math("delay", "", number(2)), holds)),
                    4)["final.A"];
  };
  EXPECT_NEAR(amount(true), 1 * 4, 1e-9);
  EXPECT_NEAR(amount(false), 3 * 4, 1e-9);
}

TEST(Sbml, EventsAtTheStartFollowTheirPriorities) {
  const auto appends = [](double digit) {
    return event("<true/>", assigns("x", of("plus", of("times", number(10), id("x")), number(digit))),
                 with_math("priority", "", number(digit)), false);
  };
  EXPECT_EQ(
      simulate(list("Parameters", parameter("x", 0)) + list("Events", appends(1) + appends(3) + appends(2)))["final.x"],
      321);
}

TEST(Sbml, DelayReadsAnInitialAssignmentAsHistory) {
  const auto model = [](const std::string& lag) {
    return list("Parameters", parameter("x", 0) + parameter("y", 0)) +
           list("InitialAssignments", with_math("initialAssignment", "symbol='x'", of("times", number(5), now()))) +
           list("Rules", rule("rate", "x", number(1)) + rule("assignment", "y", of(symbol("delay"), id("x"), lag)));
  };
  EXPECT_NEAR(simulate(model(number(2)), 1)["final.y"], -5, 1e-9);
  EXPECT_NEAR(simulate(model(number(2)), 3)["final.y"], 1, 1e-9);
  EXPECT_THAT(refusal(scenario(document(model(now())))), HasSubstr("varying delay"));
}

TEST(Sbml, ASteadyStateKeepsTheTotal) {
  const std::string model =
      cell(1) + list("Species", species("A", 8) + species("B", 0)) +
      list("Reactions", reaction("R", "A", "B", of("minus", of("times", number(3), id("A")), id("B"))));
  EXPECT_NEAR(simulate(model, 1, {"time=null", "analysis=steady"})["final.B"], 6, 1e-9);
}

TEST(Sbml, ABrokenConstraintIsAWarning) {
  const Outcome outcome = simulate(list("Constraints", with_math("constraint", "", of("lt", now(), number(0.25)))));
  EXPECT_NEAR(outcome["constraint1.violated"], 0.25, 1e-12);
  EXPECT_THAT(outcome.warning_codes(), ElementsAre("constraint"));
}

TEST(Sbml, GillespiesMethodHasTheBinomialMean) {
  const double kept = std::exp(-0.5);
  EXPECT_NEAR(simulate(decay(), 1, {"integrator=events", "study.replications=400"})["final.A.mean"], 10 * kept,
              4 * std::sqrt(10 * kept * (1 - kept) / 400));
  EXPECT_THAT(refusal(scenario(document(decay())), {"integrator=events", "A=2.5"}), HasSubstr("whole amounts"));
}

TEST(Sbml, AnExternalSubmodelIsReadBesideTheModel) {
  const TempFolder folder;
  const auto outer = [](const std::string& source) {
    return document("<comp:listOfSubmodels><comp:submodel comp:id='s' comp:modelRef='e'/></comp:listOfSubmodels>", 2,
                    comp,
                    "<comp:listOfExternalModelDefinitions><comp:externalModelDefinition comp:id='e' comp:source='" +
                        source + "' comp:modelRef='m'/></comp:listOfExternalModelDefinitions>");
  };
  const std::string text =
      fmt::format(R"({{"model": {{"type": "sbml", "file": "{}"}}, "time": {{"stop": 1}}}})", folder.path("outer.xml"));
  folder.write("my parts/inner.xml", document(decay()));
  folder.write("outer.xml", outer("my%20parts/inner.xml"));
  EXPECT_NEAR(solved(text)["final.s__A"], 10 * std::exp(-0.5), 1e-7);
  folder.write("my parts/inner.xml", "<!DOCTYPE sbml [<!ENTITY k 'text'>]>" + document(decay()));
  EXPECT_THAT(refusal(text), HasSubstr("DOCTYPE"));
  folder.write("outer.xml", outer("urn:example:model"));
  EXPECT_THAT(refusal(text), HasSubstr("nothing is fetched"));
  folder.write("outer.xml", outer("outer.xml"));
  EXPECT_THAT(refusal(text), HasSubstr("contains itself"));
}

TEST(Sbml, WhatCannotBeSimulatedIsRefusedByName) {
  const auto refused = [](const std::string& model, const std::string& attributes = "") {
    return refusal(scenario(document(model, 2, attributes)));
  };
  EXPECT_THAT(refused("", "xmlns:q='http://www.sbml.org/sbml/level3/version1/qual/version1' q:required='true'"),
              HasSubstr("'qual'"));
  EXPECT_THAT(refused("<fbc:listOfObjectives/>",
                      "xmlns:fbc='http://www.sbml.org/sbml/level3/version1/fbc/version2' fbc:required='false'"),
              HasSubstr("flux balance"));
  const std::string x = list("Parameters", parameter("x", 0));
  EXPECT_THAT(refused(x + list("Rules", rule("rate", "x", id("y")))), HasSubstr(":3: unknown id 'y'"));
  EXPECT_THAT(refused(x + list("Rules", rule("assignment", "x", id("x")))), HasSubstr("depends on itself"));
  EXPECT_THAT(refused(x + list("Rules", rule("rate", "x", number(1)) + rule("algebraic", "", id("x")))),
              HasSubstr("overdetermined"));
  EXPECT_THAT(refused(list("Parameters", "<parameter id='x'/>")), HasSubstr(":2: invalid SBML"));
  std::string deep = id("x");
  for (int k = 0; k < 300; ++k) deep = of("sin", deep);
  EXPECT_THAT(refused(x + list("Rules", rule("rate", "x", deep))), HasSubstr("nested too deep"));
}

}  // namespace xml
}  // namespace
}  // namespace simrun::tests
