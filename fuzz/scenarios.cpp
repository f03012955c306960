#include <algorithm>
#include <cctype>

#include "running.hpp"

namespace simrun::fuzz {
namespace {

constexpr std::string_view separator = "\n--- ";

bool is_plain_name(std::string_view name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; };
  return !name.empty() && name.front() != '.' && std::ranges::all_of(name, is_plain);
}

}  // namespace

/// The text is a scenario, and then the files that it names, each after a line such as `--- doses.csv`.
void try_input(const std::string& text) {
  if (may_name_outside_file(text)) return;
  const InputFolder folder;
  for (std::size_t at = text.find(separator); at != std::string::npos;) {
    const std::size_t first = at + separator.size();
    at = text.find(separator, first);
    const std::string_view file = std::string_view(text).substr(first, at - first);
    const std::size_t name_end = file.find('\n');
    if (name_end != std::string_view::npos && is_plain_name(file.substr(0, name_end)))
      folder.write(std::string(file.substr(0, name_end)), file.substr(name_end + 1));
  }
  const std::string path = folder.path_of("scenario.json");
  const Document document = Document::parse(text.substr(0, text.find(separator)), path, registry().schema);
  const std::string saved = to_text(document.root);
  require(to_text(Document::parse(saved, path, registry().schema).root) == saved);
  run_briefly([&] { return PreparedRun(document); });
}

}  // namespace simrun::fuzz
