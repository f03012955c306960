#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <span>

#include "api/registry.hpp"
#include "cli/man_and_completion.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "output/summary.hpp"
#include "output/tables/table_writer.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::cli {
namespace {

using Command = Arguments::Command;

/// The first '=' outside brackets, since a path may hold a range such as T[i=0..9].
std::size_t end_of_path(const std::string& setting) {
  int depth = 0;
  for (std::size_t i = 0; i < setting.size(); ++i) {
    if (setting[i] == '=' && depth <= 0) return i;
    depth += static_cast<int>(setting[i] == '[') - static_cast<int>(setting[i] == ']');
  }
  return setting.find('=');
}

void add_manners(CLI::App& app, Arguments& arguments) {
  app.add_flag("--strict", arguments.strict, "Exit with 1 if there is a warning");
  app.add_flag("-q,--quiet", arguments.quiet, "Print only errors, warnings and failed checks");
}

void add_overrides(CLI::App& app, Arguments& arguments) {
  app.add_option("--set", arguments.settings, "Override a parameter or a field, such as k=3 or \"car.mass=4.9 oz\"")
      ->type_name("PATH=VALUE")
      ->allow_extra_args(false);
  const auto read_seed = [&](const std::string& text) {
    if (trimmed(text).empty()) refuse("--seed needs a whole number, such as 7, but found empty text");
    arguments.seed = text;
  };
  app.add_option_function<std::string>("--seed", read_seed, "Override the seed")->type_name("N")->take_last();
  app.add_option("--threads", arguments.threads, "How many threads to use; the results do not depend on it")
      ->type_name("N")
      ->check(CLI::Range(1, static_cast<int>(limits::threads)).description(""))
      ->take_last();
  add_manners(app, arguments);
}

void add_output_options(CLI::App& app, Arguments& arguments) {
  app.add_option("-o,--output", arguments.table_file,
                 "Write the table here: .csv, .tsv, .json, .jsonl, .geojson, .gpx or .xyz")
      ->type_name("FILE");
  app.add_option("--format", arguments.format, "The table's format, whatever its extension")
      ->check(CLI::IsMember(names_of(table_formats()), CLI::ignore_case));
  app.add_option("--summary", arguments.summary_file, "Write the results as JSON; - puts them in place of the table")
      ->type_name("FILE");
  app.add_option("--plot", arguments.plot_file, "Draw the run as a picture")->type_name("FILE.svg");
  app.add_option("--report", arguments.report_file, "Write a page with the results, the plots and an animation")
      ->type_name("FILE.html");
}

/// Whole numbers, with `separator` between them. None if the text is anything else.
std::vector<std::uint64_t> whole_numbers(std::string_view text, char separator) {
  std::vector<std::uint64_t> numbers;
  for (std::size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = text.find(separator, start);
    const double number = parse_number(trimmed(text.substr(start, end - start))).value_or(-1);
    if (number < 0 || number > limits::members || number != std::floor(number)) return {};
    numbers.push_back(static_cast<std::uint64_t>(number));
  }
  return numbers;
}

void add_study_options(CLI::App& app, Arguments& arguments) {
  const auto read_member = [&](const std::string& text) {
    arguments.member = whole_numbers(text, ',');
    if (arguments.member.empty()) refuse("--member needs a number from 0, such as 3, but found " + quote(text));
  };
  const auto read_shard = [&](const std::string& text) {
    const std::vector<std::uint64_t> numbers = whole_numbers(text, '/');
    if (numbers.size() != 2 || numbers[0] < 1 || numbers[0] > numbers[1])
      refuse("--shard needs I/N with I from 1 to N, such as 2/8, but found " + quote(text));
    arguments.shard = numbers[0];
    arguments.shards = numbers[1];
  };
  app.add_option_function<std::string>("--member", read_member,
                                       "Run one member of the study alone; K,R for its replication R")
      ->type_name("K");
  app.add_option_function<std::string>("--shard", read_shard, "Run part I of N of the study, for 'simrun merge'")
      ->type_name("I/N");
  app.add_flag("--resume", arguments.resume, "Go on with a study that was interrupted or killed");
  app.add_option("--best", arguments.best_file, "Write the best scenario that optimize or fit finds")
      ->type_name("FILE");
}

void add_merge_options(CLI::App& app, Arguments& arguments) {
  app.add_option("shard", arguments.files, "What each --shard wrote")->type_name("FILE")->required();
  add_output_options(app, arguments);
  add_manners(app, arguments);
}

void add_run_options(CLI::App& app, Arguments& arguments) {
  app.add_option("scenario", arguments.files, "The scenario to run, or - for standard input")->type_name("FILE");
  add_output_options(app, arguments);
  app.add_option("--events", arguments.events_file, "Write the event log here")->type_name("FILE");
  app.add_option("--customers", arguments.customers_file, "Write a row here for each visit to a queue's station")
      ->type_name("FILE");
  app.add_option_function<std::string>(
         "--pace",
         [&](const std::string& text) {
           arguments.pace = parse_number(text).value_or(0);
           if (arguments.pace <= 0) refuse("--pace needs a number above 0, such as 1 or 0.5, but found " + quote(text));
         },
         "Write each row when it is due, at this many times the wall clock's speed")
      ->type_name("FACTOR");
  app.add_flag("--verify", arguments.verify, "Run again more tightly, and estimate the error of each result");
  add_study_options(app, arguments);
  add_overrides(app, arguments);
  app.add_flag("-v,--verbose", arguments.verbose, "Also print the work done and the time taken");
}

void add_test_options(CLI::App& app, Arguments& arguments) {
  app.add_option("path", arguments.files, "Scenarios, or folders to search")->type_name("PATH")->required();
  app.add_option("--junit", arguments.junit_file, "Write a JUnit XML report here")->type_name("FILE");
  app.add_flag("--update-baselines", arguments.update_baselines, "First write each baseline afresh from its run");
  app.add_flag("--verify", arguments.verify, "Also warn of checks that the error of their result could overturn");
  app.add_option("--timeout", arguments.timeout, "Fail a scenario that takes longer than this")
      ->type_name("SECONDS")
      ->check(CLI::Range(1e-3, 1e9).description(""));
  add_overrides(app, arguments);
}

void add_check_options(CLI::App& app, Arguments& arguments) {
  app.add_option("scenario", arguments.files, "The scenarios to check")->type_name("FILE")->required();
  app.add_flag("--resolved", arguments.resolved, "Print each scenario with every default filled in");
  add_overrides(app, arguments);
}

struct Subcommand {
  Command command;
  const char* name;
  const char* help;
  void (*add_options)(CLI::App&, Arguments&) = nullptr;
};

constexpr auto subcommands = std::to_array<Subcommand>({
    {Command::check, "check", "Find the faults in scenarios, without running them", add_check_options},
    {Command::test, "test", "Run scenarios, and report on their checks", add_test_options},
    {Command::merge, "merge", "Put the shards of a study together", add_merge_options},
    {Command::list, "list", "List the models and the integrators"},
    {Command::describe, "describe", "Explain a model, an integrator, a top-level key or an SBML file",
     [](CLI::App& app, Arguments& arguments) { app.add_option("name", arguments.name)->required(); }},
    {Command::new_scenario, "new", "Print a scenario to start from",
     [](CLI::App& app, Arguments& arguments) { app.add_option("model", arguments.name)->required(); }},
    {Command::schema, "schema", "Print the JSON Schema of scenarios, for editors"},
});

/// Declaring a command takes long enough to show in a small run, so only those that may be needed are declared.
void add_commands(CLI::App& app, Arguments& arguments, std::span<const char* const> words) {
  for (const Subcommand& each : subcommands) {
    const auto needs_it = [&](std::string_view word) {
      const bool has_short_help =
          word.starts_with('-') && !word.starts_with("--") && word.find('h') != std::string_view::npos;
      return word == each.name || has_short_help || word.starts_with("--help") || word.starts_with("--generate");
    };
    if (std::ranges::none_of(words, needs_it)) continue;
    CLI::App* added = app.add_subcommand(each.name, each.help);
    added->callback([&arguments, command = each.command] { arguments.command = command; });
    if (each.add_options != nullptr) each.add_options(*added, arguments);
  }
}

void refuse_extras(const CLI::App& app) {
  const std::vector<std::string> extras = app.remaining(true);
  if (extras.empty()) return;
  std::vector<std::string> options;
  for (const CLI::Option* option :
       (app.get_subcommands().empty() ? &app : app.get_subcommands().front())->get_options()) {
    for (const std::string& name : option->get_lnames()) options.push_back("--" + name);
  }
  const std::string word = extras.front().substr(0, extras.front().find('='));
  refuse(word.starts_with('-') ? "unknown option " + quote(word) + suggestion(word, options)
                               : "unexpected argument " + quote(extras.front()));
}

/// The words with the command moved to the front, where it takes the options that stood before it. None if it need not
/// move.
std::vector<const char*> with_command_first(const CLI::App& app, std::span<const char* const> words) {
  if (app.get_subcommands().empty()) return {};
  const CLI::App& command = *app.get_subcommands().front();
  const auto matters = [&](const CLI::Option* option) {
    const bool is_manner =
        option->check_lname("quiet") || option->check_lname("verbose") || option->check_lname("strict");
    return option->count() > 0 && (!is_manner || command.get_option_no_throw(option->get_name()) != nullptr);
  };
  if (app.get_options(matters).empty()) return {};
  std::vector<const char*> moved(words.begin(), words.end());
  for (auto word = moved.begin() + 1; word != moved.end(); ++word) {
    const CLI::Option* before = word[-1][0] == '-' ? app.get_option_no_throw(word[-1]) : nullptr;
    if (*word != command.get_name() || (before != nullptr && before->get_expected_min() > 0)) continue;
    if (word == moved.begin() + 1) break;
    std::rotate(moved.begin() + 1, word, word + 1);
    return moved;
  }
  return {};
}

void check_scenario_argument(const Arguments& arguments, const std::vector<std::string>& commands) {
  if (arguments.files.empty())
    refuse(
        "no scenario was given; try 'simrun new equations > spring.json', then 'simrun spring.json', or 'simrun "
        "--help'");
  const std::string& first = arguments.files.front();
  std::error_code ignored;
  if (const auto command = nearest_name(first, commands); command && !std::filesystem::exists(first, ignored)) {
    refuse("there is no file or command " + quote(first) + "; did you mean " + quote(*command) + "?");
  }
  if (arguments.files.size() > 1)
    refuse("one scenario runs at a time, but found " + listed(arguments.files) +
           "; put a --set value with spaces in quotes");
}

}  // namespace

void refuse(const std::string& message) { throw Error(Error::Kind::invalid_input, message); }

Arguments parse_arguments(int count, const char* const* words) {
  Arguments arguments;
  CLI::App app("Simulates the system that a scenario file describes, and writes a table to standard output.", "simrun");
  app.allow_extras();
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", std::string("simrun ") + version());
  add_run_options(app, arguments);
  std::string generated;
  app.add_option("--generate", generated, "Print the man page, or a shell's completion script")
      ->check(CLI::IsMember(generated_kinds()));

  add_commands(app, arguments, std::span(words, static_cast<std::size_t>(count)));
  app.footer("Exit codes: 0 done, 1 a check failed, 2 bad input, 3 the run failed, 4 cannot write, 130 interrupted.");

  try {
    app.parse(count, words);
  } catch (const CLI::Success& request) {
    arguments.command = Command::print;
    arguments.name = request.get_name() == "CallForVersion" ? app.version() + "\n" : app.help();
    return arguments;
  } catch (const CLI::ParseError& error) {
    refuse(std::string(error.what()) + "; see 'simrun --help'");
  }
  if (const auto moved = with_command_first(app, {words, static_cast<std::size_t>(count)}); !moved.empty())
    return parse_arguments(count, moved.data());
  refuse_extras(app);
  if (!generated.empty()) {
    arguments.command = Command::print;
    arguments.name = generate(generated, app);
  }
  if (arguments.command == Command::run) check_scenario_argument(arguments, names_of(subcommands));
  return arguments;
}

Document load_with_overrides(const std::string& file, const Arguments& arguments) {
  Document document = Document::load(file, registry().schema);
  DiagnosticList diagnostics;
  for (const std::string& setting : arguments.settings) {
    const std::size_t equals = end_of_path(setting);
    if (equals == std::string::npos) refuse("--set needs PATH=VALUE, such as k=3, but found " + quote(setting));
    const std::string_view text = setting;
    diagnostics.attempt([&] {
      document.set(decode_text(trimmed(text.substr(0, equals))), decode_text(trimmed(text.substr(equals + 1))));
    });
  }
  diagnostics.throw_if_any();
  if (!arguments.seed.empty()) document.set("seed", arguments.seed);
  return document;
}

}  // namespace simrun::cli
