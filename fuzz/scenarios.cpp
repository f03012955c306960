#include "api/registry.hpp"
#include "target.hpp"

/// Reads and checks a scenario, as `simrun check` does. Nothing runs, and nothing is written.
void simrun::fuzz::try_input(const std::string& text) {
  // A scenario can name files, and those outside the working folder are none of the fuzzer's business.
  for (const char* way_out : {"\"/", "..\\/", "../", "\"\\/", "\\u002", "\"-\""}) {
    if (text.find(way_out) != std::string::npos) return;
  }
  const Document document = Document::parse(text, "scenario.json", registry().schema);
  const std::string saved = to_text(document.root);
  require(to_text(Document::parse(saved, "scenario.json", registry().schema).root) == saved);
  const CompiledScenario compiled(document, registry());
}
