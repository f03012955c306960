#include "cli/man_and_completion.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/App.hpp>
#include <algorithm>

#include "api/registry.hpp"
#include "core/text.hpp"
#include "output/summary.hpp"

namespace simrun::cli {
namespace {

using Words = std::vector<std::string>;

/// An option, or with no spellings a positional argument.
struct UsageItem {
  Words spellings;
  std::string value;  ///< such as FILE; empty for a flag
  Words choices;
  std::string help;
  bool repeats = false;

  bool takes_file() const {
    return value.starts_with("FILE") || value == "PATH" || value == "FOLDER" || value == "DIR";
  }
};

struct Usage {
  std::string command;  ///< empty for a run
  std::string help;
  std::vector<UsageItem> options{};
  UsageItem argument{};
};

std::string escaped(std::string_view text, std::string_view characters, std::string_view prefix) {
  std::string result;
  for (const char c : text) {
    if (characters.find(c) != std::string_view::npos) result += prefix;
    result += c;
  }
  return result;
}

std::string spaced(const Words& words) { return fmt::format("{}", fmt::join(words, " ")); }

/// CLI11 gives the choices of an option only as part of the name of its type, as in "TEXT:{csv,tsv}".
Words choices_in(const std::string& type) {
  const std::size_t open = type.find('{');
  if (open == std::string::npos) return {};
  Words choices;
  const std::size_t close = type.find('}', open);
  for (std::size_t at = open + 1; at < close;) {
    const std::size_t end = std::min(type.find(',', at), close);
    choices.push_back(type.substr(at, end - at));
    at = end + 1;
  }
  return choices;
}

Words model_names() {
  Words names;
  for (const ModelType& model : registry().models) names.push_back(model.declaration.name);
  return names;
}

UsageItem item_of(const CLI::Option& option) {
  UsageItem item{{}, "", choices_in(option.get_type_name()), option.get_description()};
  for (const std::string& name : option.get_snames()) item.spellings.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) item.spellings.push_back("--" + name);
  if (option.get_items_expected_max() == 0) return item;
  item.value = option.get_type_name().substr(0, option.get_type_name().find(':'));
  item.repeats = option.get_items_expected_max() > 1;
  if (!item.choices.empty()) item.value = fmt::format("{}", fmt::join(item.choices, "|"));
  if (item.spellings.empty() && item.value == "TEXT") {
    item.value = "NAME";
    item.choices = model_names();
  }
  return item;
}

Usage usage_of(const CLI::App& app, const std::string& command) {
  Usage usage{command, app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;
    (option->get_positional() ? usage.argument : usage.options.emplace_back()) = item_of(*option);
  }
  return usage;
}

Words command_names(const std::vector<Usage>& usages) {
  Words names;
  for (const Usage& usage : usages) {
    if (!usage.command.empty()) names.push_back(usage.command);
  }
  return names;
}

std::string roff(std::string_view text) { return "\\&" + escaped(text, "-\\", "\\"); }

std::string man_options(const Usage& usage) {
  std::string text;
  for (const UsageItem& option : usage.options) {
    if (!usage.command.empty() && option.spellings.back() == "--help") continue;
    text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}.\n", roff(fmt::format("{}", fmt::join(option.spellings, ", "))),
                        roff(option.value), roff(option.help));
  }
  return text;
}

std::string man_page(const std::vector<Usage>& usages, const std::string& exit_codes) {
  std::string text = fmt::format(
      ".TH SIMRUN 1 \"\" \"simrun {}\"\n.SH NAME\nsimrun \\- simulate the system that a JSON file describes\n"
      ".SH SYNOPSIS\n.nf\n",
      version());
  for (const Usage& usage : usages) {
    const bool is_run = usage.command.empty();
    text += fmt::format("\\fBsimrun{}{}\\fR{} \\fI{}\\fR{}\n", is_run ? "" : " ", usage.command,
                        usage.options.size() > 1 ? " [\\fIOPTION\\fR]..." : "", usage.argument.value,
                        usage.argument.repeats && !is_run ? "..." : "");
  }
  text +=
      fmt::format(".fi\n.SH DESCRIPTION\n{}\nMessages and the results go to standard error.\n.PP\nThe models are {}.\n",
                  roff(usages.front().help), roff(listed(model_names())));
  text += ".SH OPTIONS\n" + man_options(usages.front()) + ".SH COMMANDS\n";
  for (const Usage& usage : usages) {
    if (!usage.command.empty())
      text += fmt::format(".SS {}\n{}.\n{}", usage.command, roff(usage.help), man_options(usage));
  }
  return text + ".SH EXIT STATUS\n" + roff(exit_codes) + R"(
.SH EXAMPLES
.nf
simrun new equations > spring.json
simrun spring.json \-o spring.csv \-\-summary \-
simrun describe queue
.fi
.SH FILES
Under the prefix that simrun is installed in, such as /usr:
.TP
.I share/simrun/scenarios
Examples.
.TP
.I share/simrun/schema.json
The JSON Schema of scenarios, for editors.
.TP
.I share/doc/simrun
The full manual.
)";
}

std::string bash_values(const UsageItem& item) {
  return item.takes_file() ? "files=yes" : fmt::format("words='{}'", spaced(item.choices));
}

std::string bash_script(const std::vector<Usage>& usages) {
  std::string cases;
  for (const Usage& usage : usages) {
    Words spellings;
    for (const UsageItem& option : usage.options) {
      for (const std::string& spelling : option.spellings) {
        spellings.push_back(spelling);
        if (!option.value.empty())
          cases += fmt::format("    '{} {} '*) {} ;;\n", usage.command, spelling, bash_values(option));
      }
    }
    cases += fmt::format("    '{0} '*' -'*) words='{1}' ;;\n    '{0} '*) {2} ;;\n", usage.command, spaced(spellings),
                         bash_values(usage.argument));
  }
  const Words commands = command_names(usages);
  return fmt::format(R"(# shellcheck shell=bash
_simrun() {{
  local word=$2 previous=$3 command='' words='' files=no
  if ((COMP_CWORD > 1)); then
    case ${{COMP_WORDS[1]}} in {}) command=${{COMP_WORDS[1]}} ;; esac
  fi
  case "$command $previous $word" in
{}  esac
  if ((COMP_CWORD == 1)); then words+=' {}'; fi
  mapfile -t COMPREPLY < <(
    compgen -W "$words" -- "$word"
    if [[ $files == yes ]]; then compgen -f -- "$word"; fi
  )
}}
complete -o filenames -F _simrun simrun
)",
                     fmt::join(commands, "|"), cases, spaced(commands));
}

std::string zsh_action(const UsageItem& item) {
  if (item.takes_file()) return "_files";
  return item.choices.empty() ? " " : "(" + spaced(item.choices) + ")";
}

std::string zsh_arguments(const Usage& usage, const std::string& first_argument) {
  std::string text = "_arguments";
  for (const UsageItem& option : usage.options) {
    const std::string help = escaped(escaped(option.help, "[]:\\", "\\"), "\"$`\\", "\\");
    const std::string value = option.value.empty() ? "" : ":" + option.value + ":" + zsh_action(option);
    for (const std::string& spelling : option.spellings)
      text += fmt::format(" \\\n      \"{}{}[{}]{}\"", option.repeats ? "*" : "", spelling, help, value);
  }
  return text + " \\\n      " + first_argument;
}

std::string zsh_script(const std::vector<Usage>& usages) {
  std::string text = "#compdef simrun\ncase $((CURRENT > 2))$words[2] in\n";
  for (const Usage& usage : usages) {
    if (usage.command.empty()) continue;
    const std::string rest = fmt::format("'1: :' '*:argument:{}'", zsh_action(usage.argument));
    text += fmt::format("  1{}) {} ;;\n", usage.command, zsh_arguments(usage, rest));
  }
  const std::string first = fmt::format(R"-('1: :{{_alternative "commands:command:({})" files:scenario:_files}}')-",
                                        spaced(command_names(usages)));
  return text + "  *) " + zsh_arguments(usages.front(), first) + " ;;\nesac\n";
}

std::string fish_values(const UsageItem& item) {
  return item.takes_file() ? " -F" : fmt::format(" -f -a '{}'", spaced(item.choices));
}

std::string fish_script(const std::vector<Usage>& usages) {
  const auto described = [](const std::string& help) { return " -d '" + escaped(help, "'\\", "\\") + "'\n"; };
  std::string text;
  for (const Usage& usage : usages) {
    const bool is_run = usage.command.empty();
    const std::string start = fmt::format("complete -c simrun -n '{}__fish_seen_subcommand_from {}'",
                                          is_run ? "not " : "", is_run ? spaced(command_names(usages)) : usage.command);
    if (!is_run) text += "complete -c simrun -n __fish_use_subcommand -a " + usage.command + described(usage.help);
    if (!usage.argument.takes_file()) text += start + fish_values(usage.argument) + "\n";
    for (const UsageItem& option : usage.options) {
      text += start;
      for (const std::string& spelling : option.spellings)
        text += spelling.starts_with("--") ? " -l " + spelling.substr(2) : " -s " + spelling.substr(1);
      text += (option.value.empty() ? "" : " -r" + fish_values(option)) + described(option.help);
    }
  }
  return text;
}

}  // namespace

std::vector<std::string> generated_kinds() { return {"man", "bash", "zsh", "fish"}; }

std::string generate(const std::string& kind, const CLI::App& app) {
  std::vector<Usage> usages{usage_of(app, "")};
  for (const CLI::App* command : app.get_subcommands({})) usages.push_back(usage_of(*command, command->get_name()));
  if (kind == "man") return man_page(usages, app.get_footer());
  if (kind == "bash") return bash_script(usages);
  return kind == "zsh" ? zsh_script(usages) : fish_script(usages);
}

}  // namespace simrun::cli
