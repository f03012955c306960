#include "output/report/report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "output/plot/svg/markup.hpp"
#include "output/report/assets.hpp"
#include "output/report/chart_json.hpp"
#include "output/summary.hpp"

namespace simrun::plot {
namespace {

constexpr std::size_t max_entries = 400;
constexpr std::size_t longest_scenario = 100'000;

std::string words(std::string_view text, std::size_t max_length = 400) { return escaped(shortened(text, max_length)); }

/// Each thing as markup, and a line that counts those left out.
template <class Things, class Write>
std::string each_of(const Things& things, const char* open, const char* close, const Write& write) {
  std::string html = open;
  for (std::size_t i = 0; i < std::min(things.size(), max_entries); ++i) html += write(things[i]) + "\n";
  html += close;
  if (things.size() > max_entries)
    html += fmt::format(R"(<p class="note">{} more are in the summary.</p>)", things.size() - max_entries);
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

std::string checks(const Results& results) {
  if (results.checks.empty()) return "";
  std::vector<Check> failed_first = results.checks;
  std::ranges::stable_sort(failed_first, {}, &Check::passed);
  return section("checks", "Checks", each_of(failed_first, "<ul>", "</ul>", [](const Check& check) {
                   return fmt::format(R"(<li><b class="{}">{}</b> {}</li>)", check.passed ? "good" : "bad",
                                      check.passed ? "passed" : "failed", words(check.message));
                 }));
}

/// The final values come last, since there can be very many.
std::string values(const Results& results) {
  std::vector<const Result*> ordered;
  for (const bool finals : {false, true}) {
    for (const Result& result : results.values) {
      if (result.name.starts_with("final.") == finals) ordered.push_back(&result);
    }
  }
  const std::string notes = each_of(results.notes, R"(<ul class="note">)", "</ul>",
                                    [](const std::string& note) { return "<li>" + words(note, 1000) + "</li>"; });
  return section("results", "Results",
                 notes + each_of(ordered, "<dl>", "</dl>", [](const Result* result) {
                   return fmt::format(
                       "<div><dt>{}</dt><dd>{}</dd></div>", words(result->name),
                       result->value ? words(rounded_text(*result->value, 8) + " " + result->unit) : "none");
                 }));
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
<p class="note" id="help">Point at a plot for its values. Drag a box, pinch, or scroll with Ctrl to zoom; drag with Shift
to move; double-click to see all. By keyboard: ← → read values, ↑ ↓ choose a series, + − zoom, Shift with an arrow moves,
0 shows all, and Space plays.</p>)";

}  // namespace

std::string report_html(const Execution& execution, const Json& scenario, const std::vector<Chart>& charts) {
  const CompiledScenario& plan = execution.plan();
  const Results& results = execution.results();
  const std::string sections =
      warnings(results) + (charts.empty() ? "" : section("plots", "Plots", plots)) + checks(results) + values(results) +
      section("scenario", "Scenario", R"(<pre tabindex="0">)" + words(to_text(scenario), longest_scenario) + "</pre>");
  return fmt::format(page, fmt::arg("title", plan.title.empty() ? "Simulation report" : words(plan.title)),
                     fmt::arg("style", report_style()),
                     fmt::arg("summary", description(scenario) + verdicts(execution)), fmt::arg("sections", sections),
                     fmt::arg("version", version()), fmt::arg("seed", exact_text(plan.seed)),
                     fmt::arg("data", charts_json(charts)), fmt::arg("script", report_script()));
}

}  // namespace simrun::plot
