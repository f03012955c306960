#include "cli/output_files.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "core/text.hpp"
#include "output/plot/svg/svg.hpp"
#include "output/report/report.hpp"
#include "output/tables/table_writer.hpp"

namespace simrun::cli {
namespace {

/// A name without an extension may be a pipe or a device.
void check_extension(const std::string& option, const std::string& path, const std::vector<std::string>& allowed,
                     const std::string& advice) {
  const std::string extension = lowercase(std::filesystem::path(path).extension().string());
  if (extension.empty() || std::ranges::count(allowed, extension) > 0) return;
  refuse(option + " needs a name that ends in " + allowed.front() + ", but found " + quote(path) + "; " + advice);
}

bool same_destination(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  if (a == "-" && b == "-") return true;
  if (a == "-" || b == "-") return same_destination("/dev/stdout", a == "-" ? b : a);
  std::error_code error;
  if (fs::exists(a, error)) return fs::is_regular_file(a, error) && fs::equivalent(a, b, error);
  return fs::weakly_canonical(fs::absolute(a, error), error) == fs::weakly_canonical(fs::absolute(b, error), error);
}

void refuse_clashes(const std::vector<std::pair<std::string, std::string>>& outputs,
                    const std::vector<std::string>& inputs) {
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    const auto& [what, path] = *output;
    if (path.empty()) continue;
    for (const std::string& input : inputs) {
      if (same_destination(path, input == "-" ? "/dev/stdin" : input))
        refuse("the " + what + " would replace " + (input == "-" ? "standard input" : quote(input)) +
               ", which the run reads; choose another name");
    }
    for (auto other = outputs.begin(); other != output; ++other) {
      if (other->second.empty() || !same_destination(path, other->second)) continue;
      refuse("the " + other->first + " and the " + what + " would both go to " +
             (path == "-" ? "standard output" : quote(path)) + "; give each its own file");
    }
  }
}

}  // namespace

OutputFiles::OutputFiles(const Arguments& arguments, const CompiledScenario& compiled, bool may_shorten) {
  const auto either = [](const std::string& first, const std::string& second) {
    return first.empty() ? second : first;
  };
  const std::string summary_path = either(arguments.summary_file, compiled.summary_file);
  const std::string events_path = either(arguments.events_file, compiled.events_file);
  const std::string named_table_path = either(arguments.table_file, compiled.table_file);
  const bool output_is_taken = summary_path == "-" || events_path == "-" || arguments.plot_file == "-" ||
                               arguments.report_file == "-" || arguments.best_file == "-" ||
                               arguments.customers_file == "-";
  const std::string table_path = either(named_table_path, output_is_taken ? "" : "-");
  check_extension("--plot", arguments.plot_file, {".svg"},
                  "use --report for HTML, and convert the SVG for other formats, as rsvg-convert does");
  check_extension("--report", arguments.report_file, {".html", ".htm"}, "use --plot for SVG, and --summary for JSON");
  std::vector<std::string> inputs = compiled.input_files;
  if (std::ranges::count(arguments.files, "-") > 0) inputs.emplace_back("-");
  refuse_clashes({{"table", table_path},
                  {"summary", summary_path},
                  {"event log", events_path},
                  {"customer log", arguments.customers_file},
                  {"plot", arguments.plot_file},
                  {"report", arguments.report_file},
                  {"best scenario", arguments.best_file}},
                 inputs);
  if (arguments.pace > 0) {
    if (table_path.empty() && events_path.empty())
      refuse("--pace paces the rows of a table, and none is written; add -o");
    throttle = std::make_unique<RealTimeThrottle>(arguments.pace, compiled.model->output_schema());
  }

  const auto open = [](const std::string& path) { return path.empty() ? nullptr : std::make_unique<OutputFile>(path); };
  summary_file = open(summary_path);
  plot_file = open(arguments.plot_file);
  report_file = open(arguments.report_file);
  events_file = open(events_path);
  check_format(events_path);
  if (events_file) events = table_format(events_path == "-" ? arguments.format : "", events_path).make(*events_file);
  if (events && throttle) events = throttle->paced(std::move(events), *events_file);
  if (!arguments.customers_file.empty()) open_customers(arguments);
  best_file = open(arguments.best_file);
  if (arguments.shards > 0) {
    if (table_path.empty()) refuse("a shard needs a place to go; add -o FILE");
    shard_file = open(table_path);
    return;
  }
  if (!table_path.empty()) open_table(arguments, table_path, !named_table_path.empty() || !may_shorten);
  Sinks others = sinks();
  others.is_played = report_file != nullptr;
  if (plot_file || report_file) recorder = std::make_unique<plot::Recorder>(compiled, others);
}

void OutputFiles::check_format(const std::string& path) {
  const std::string extension = lowercase(std::filesystem::path(path).extension().string());
  const std::vector<std::string> for_any_text{"", ".txt", ".dat", ".out", ".log", ".tmp"};
  const bool is_numbered = extension.find_first_not_of(".0123456789") == std::string::npos;
  if (is_numbered ||
      std::ranges::count(for_any_text, extension) + std::ranges::count(table_format("", path).extensions, extension) >
          0)
    return;
  warnings.push_back(
      {"unknown_format", quote(path) + " is written as CSV, since its extension names no format; the formats are " +
                             listed(names_of(table_formats()))});
}

void OutputFiles::open_table(const Arguments& arguments, const std::string& path, bool shows_all) {
  if (arguments.format.empty()) check_format(path);
  table_file = std::make_unique<OutputFile>(path);
  table = table_format(arguments.format, path).make(*table_file);
  const bool to_terminal = path == "-" && isatty(STDOUT_FILENO) != 0;
  streams_to_terminal = to_terminal && (shows_all || throttle);
  if (to_terminal && !streams_to_terminal) table = make_preview(std::move(table), *table_file);
  if (throttle) table = throttle->paced(std::move(table), *table_file);
}

void OutputFiles::open_customers(const Arguments& arguments) {
  const std::string& path = arguments.customers_file;
  check_format(path);
  customers_file = std::make_unique<OutputFile>(path);
  customers = table_format(path == "-" ? arguments.format : "", path).make(*customers_file);
}

std::vector<OutputFile*> OutputFiles::files() const {
  std::vector<OutputFile*> open{table_file.get(),   events_file.get(), customers_file.get(),
                                summary_file.get(), plot_file.get(),   report_file.get()};
  std::erase(open, nullptr);
  return open;
}

void OutputFiles::write_pictures(const Execution& execution, const Json& scenario) const {
  if (!recorder) return;
  const std::vector<plot::Chart> charts = recorder->finish(execution.results(), execution.element_values());
  if (plot_file) plot_file->write(plot::svg_sheet(execution.compiled().title, charts));
  if (report_file) report_file->write(plot::report_html(execution, scenario, charts, recorder->members()));
}

}  // namespace simrun::cli
