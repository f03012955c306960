#include "cli/destinations.hpp"

#include <unistd.h>

#include <filesystem>

#include "core/text.hpp"
#include "output/table_writer.hpp"

namespace simrun {
namespace {

bool same_place(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  if (a == "-" || b == "-") return a == b;
  std::error_code error;
  if (fs::exists(a, error)) return fs::is_regular_file(a, error) && fs::equivalent(a, b, error);
  return fs::weakly_canonical(fs::absolute(a, error), error) == fs::weakly_canonical(fs::absolute(b, error), error);
}

void refuse_clashes(const std::vector<std::pair<std::string, std::string>>& outputs,
                    const std::vector<std::string>& inputs) {
  const auto refuse = [](const std::string& message) { throw Error(Error::Kind::invalid_input, message); };
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    const auto& [what, path] = *output;
    if (path.empty()) continue;
    for (const std::string& input : inputs) {
      if (same_place(path, input))
        refuse("the " + what + " would replace " + quote(input) + ", which the run reads; choose another name");
    }
    for (auto other = outputs.begin(); other != output; ++other) {
      if (other->second.empty() || !same_place(path, other->second)) continue;
      refuse("the " + other->first + " and the " + what + " would both go to " +
             (path == "-" ? "standard output" : quote(path)) + "; give each its own file");
    }
  }
}

}  // namespace

Destinations::Destinations(const Arguments& arguments, const Plan& plan) {
  const auto either = [](const std::string& first, const std::string& second) {
    return first.empty() ? second : first;
  };
  const std::string summary_path = either(arguments.summary_file, plan.summary_file);
  const std::string events_path = either(arguments.events_file, plan.events_file);
  const std::string named_table_path = either(arguments.table_file, plan.table_file);
  const std::string table_path = either(named_table_path, summary_path == "-" || events_path == "-" ? "" : "-");
  refuse_clashes({{"table", table_path}, {"summary", summary_path}, {"event log", events_path}}, plan.input_files);

  if (!summary_path.empty()) summary_file = std::make_unique<OutputFile>(summary_path);
  if (!events_path.empty()) {
    events_file = std::make_unique<OutputFile>(events_path);
    events = table_format(events_path == "-" ? arguments.format : "", events_path).make(*events_file);
  }
  if (table_path.empty()) return;
  table_file = std::make_unique<OutputFile>(table_path);
  table = table_format(arguments.format, table_path).make(*table_file);
  const bool to_terminal = table_path == "-" && isatty(STDOUT_FILENO) != 0;
  if (to_terminal && named_table_path.empty()) table = make_preview(std::move(table), *table_file);
  streams_to_terminal = to_terminal && !named_table_path.empty();
}

std::vector<OutputFile*> Destinations::files() const {
  std::vector<OutputFile*> open{table_file.get(), events_file.get(), summary_file.get()};
  std::erase(open, nullptr);
  return open;
}

}  // namespace simrun
