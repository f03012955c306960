#include "output/report/report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "output/plot/svg/markup.hpp"
#include "output/report/assets.hpp"
#include "output/report/chart_json.hpp"
#include "output/summary.hpp"
#include "sim/listed_results.hpp"

namespace simrun::plot {
namespace {

constexpr std::size_t max_entries = 400;
constexpr std::size_t longest_scenario = 100'000;

std::string words(std::string_view text, std::size_t max_length = 400) { return escaped(shortened(text, max_length)); }

/// Each thing as markup, and a line that counts those left out.
template <class Things, class Write>
std::string each_of(const Things& things, const char* open, const char* close, const Write& write,
                    std::size_t unlisted = 0) {
  std::string html = open;
  for (std::size_t i = 0; i < std::min(things.size(), max_entries); ++i) html += write(things[i]) + "\n";
  html += close;
  if (const std::size_t all = things.size() + unlisted; all > max_entries)
    html += fmt::format(R"(<p class="note">{} more are in the summary.</p>)", all - max_entries);
  return html;
}

std::string section(const char* id, const char* heading, const std::string& body) {
  return fmt::format("<section id=\"{}\">\n<h2>{}</h2>\n{}\n</section>\n", id, heading, body);
}

std::string verdicts(const Execution& execution) {
  const Results& results = execution.results();
  const auto badge = [](const char* kind, const std::string& text) {
    return fmt::format(R"(<li class="{}">{}</li>)", kind, words(text));
  };
  std::string html = R"(<ul class="verdicts">)";
  if (execution.state() == Execution::State::complete) {
    html += badge("good", "Complete" + (results.stop_reason.empty() ? "" : " (" + results.stop_reason + ")"));
  } else {
    html += badge("bad", execution.state() == Execution::State::failed ? "Failed" : "Interrupted");
  }
  if (!results.checks.empty()) {
    html += badge(results.checks_passed() ? "good" : "bad",
                  fmt::format("{} of {} checks passed", std::ranges::count(results.checks, true, &Check::passed),
                              results.checks.size()));
  }
  if (const std::size_t count = results.warnings.size(); count > 0)
    html += badge("doubtful", fmt::format("{} warning{}", count, count == 1 ? "" : "s"));
  html += "</ul>\n";
  return results.error.empty() ? html : html + R"(<p class="error">)" + words(results.error, 4000) + "</p>\n";
}

std::string warnings(const Results& results) {
  if (results.warnings.empty()) return "";
  return section("warnings", "Warnings", each_of(results.warnings, "<ul>", "</ul>", [](const Warning& warning) {
                   return fmt::format(R"(<li><b class="doubtful">{}</b> {}</li>)", words(warning.code),
                                      words(warning.message, 1000));
                 }));
}

std::string check_line(const Check& check) {
  return fmt::format(R"(<li><b class="{}">{}</b> {}</li>)", check.passed ? "good" : "bad",
                     check.passed ? "passed" : "failed", words(check.message));
}

std::string checks(const Results& results) {
  if (results.checks.empty()) return "";
  std::vector<Check> failed_first = results.checks;
  std::ranges::stable_sort(failed_first, {}, &Check::passed);
  return section("checks", "Checks", each_of(failed_first, "<ul>", "</ul>", check_line));
}

std::string results_list(const std::vector<ResultLine>& lines, const char* open, std::size_t unlisted = 0) {
  const auto entry = [](const ResultLine& line) {
    return fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", words(line.name), words(typeset(line.value)));
  };
  return each_of(lines, open, "</dl>", entry, unlisted);
}

/// What was asked for by name comes first, and the final values last, since there can be very many.
std::vector<ResultLine> ranked_results(const Execution& execution, const Json& scenario, int last_rank) {
  const Results& results = execution.results();
  const Json* measures = scenario.find("measure");
  const auto rank = [&](const ResultLine& line) {
    if (line.name.starts_with("best.")) return 0;
    if (measures != nullptr && measures->find(line.name) != nullptr) return 1;
    if (std::ranges::count(results.checks, line.name, &Check::name) > 0) return 1;
    return line.name.starts_with("final.") ? 3 : 2;
  };
  std::vector<ResultLine> lines =
      result_lines(execution.compiled(), listed_results(execution, ResultChoice::all, max_entries).values);
  std::erase_if(lines, [&](const ResultLine& line) { return rank(line) > last_rank; });
  std::ranges::stable_sort(lines, {}, rank);
  return lines;
}

std::string values(const Execution& execution, const Json& scenario) {
  const std::string notes = each_of(execution.results().notes, R"(<ul class="note">)", "</ul>",
                                    [](const std::string& note) { return "<li>" + words(note, 1000) + "</li>"; });
  const std::size_t unlisted = listed_results(execution, ResultChoice::all, max_entries).left_out;
  return section("results", "Results", notes + results_list(ranked_results(execution, scenario, 3), "<dl>", unlisted));
}

/// The failed checks, and then a study's comparison or the main results.
std::string outcome(const Execution& execution, const Json& scenario) {
  constexpr std::size_t max_main_results = 8;
  std::vector<Check> failed = execution.results().checks;
  std::erase_if(failed, [](const Check& check) { return check.passed; });
  std::string html = failed.empty() ? "" : each_of(failed, R"(<ul id="failures">)", "</ul>", check_line);
  if (execution.state() == Execution::State::interrupted) return html;
  const std::string comparison = explanation(execution);
  const bool is_search = !ranked_results(execution, scenario, 0).empty();
  if (!comparison.empty() && !is_search)
    return html + R"(<pre id="comparison" tabindex="0">)" + words(comparison.substr(1), 20'000) + "</pre>\n";
  std::vector<ResultLine> lines = ranked_results(execution, scenario, 3);
  std::erase_if(lines, [](const ResultLine& line) { return line.value == "none"; });
  lines.resize(std::min(lines.size(), max_main_results));
  return html + results_list(lines, R"(<dl id="main">)") + "\n";
}

std::string member_table(const MemberList& members) {
  if (members.rows.empty()) return "";
  std::string html = R"(<div class="scrolls" tabindex="0"><table>)"
                     "\n<thead><tr>";
  for (const std::string& heading : members.headings) html += "<th>" + words(heading) + "</th>";
  html += "<th>remark</th></tr></thead>\n";
  for (const MemberList::Row& row : members.rows) {
    const char* kind = row.is_failing ? "bad" : "good";
    html += row.remark.empty() ? "<tr>" : fmt::format(R"(<tr class="{}">)", kind);
    for (const std::string& cell : row.cells) html += "<td>" + words(cell) + "</td>";
    html += "<td>" + words(row.remark) + "</td></tr>\n";
  }
  html += "</table></div>";
  if (members.count > members.rows.size())
    html += fmt::format(R"(<p class="note">{} more are in the table.</p>)", members.count - members.rows.size());
  return section("members", "Members", html);
}

std::string description(const Json& scenario) {
  const Json* text = scenario.find("description");
  return text == nullptr ? "" : R"(<p class="description">)" + words(text->text(), 10'000) + "</p>\n";
}

constexpr const char* page = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<header>
<h1>{title}</h1>
{summary}</header>
<main>
{sections}</main>
<footer>simrun {version}, seed {seed}</footer>
<script type="application/json" id="data">{data}</script>
<script>
{script}</script>
</body>
</html>
)";

constexpr const char* plots = R"(<div id="charts"></div>
<noscript><p>The plots need JavaScript. <code>--plot FILE.svg</code> draws them without it.</p></noscript>
<p class="note" id="help">Point at a plot for its values. Drag a box, or level for x alone, pinch, or scroll with
Ctrl to zoom; click a legend to hide its series; drag with Shift
to move; double-click to see all. By keyboard: ← → read values, ↑ ↓ choose a series, + − zoom, Shift with an arrow moves,
0 shows all, and Space plays.</p>)";

}  // namespace

std::string report_html(const Execution& execution, const Json& scenario, const std::vector<Chart>& charts,
                        const MemberList& members) {
  const CompiledScenario& compiled = execution.compiled();
  const Results& results = execution.results();
  const std::string sections =
      warnings(results) + (charts.empty() ? "" : section("plots", "Plots", plots)) + member_table(members) +
      checks(results) + values(execution, scenario) +
      section("scenario", "Scenario", R"(<pre tabindex="0">)" + words(to_text(scenario), longest_scenario) + "</pre>");
  return fmt::format(page, fmt::arg("title", compiled.title.empty() ? "Simulation report" : words(compiled.title)),
                     fmt::arg("style", report_style()),
                     fmt::arg("summary", verdicts(execution) + outcome(execution, scenario) + description(scenario)),
                     fmt::arg("sections", sections), fmt::arg("version", version()),
                     fmt::arg("seed", exact_text(compiled.seed)), fmt::arg("data", charts_json(charts)),
                     fmt::arg("script", report_script()));
}

}  // namespace simrun::plot
