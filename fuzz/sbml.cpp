#include "running.hpp"

/// The text is an SBML file. libSBML itself is not instrumented, so only simrun's own code guides the fuzzer.
void simrun::fuzz::try_input(const std::string& text) {
  if (may_name_outside_file(text)) return;
  const InputFolder folder;
  folder.write("model.xml", text);
  const std::string scenario = R"({"model": {"type": "sbml", "file": "model.xml"}, "time": {"stop": 2}})";
  run_briefly([&] { return PreparedRun(Document::parse(scenario, folder.path_of("sbml.json"), registry().schema)); });
}
