#include "apps/usage/command_line.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <map>

#include "apps/common/client.hpp"
#include "apps/common/console.hpp"
#include "apps/common/exit_status.hpp"
#include "apps/usage/mistakes.hpp"
#include "apps/usage/pages.hpp"
#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "gst/base/credentials.hpp"
#include "gst/base/owned.hpp"

namespace gsttorch::app {
namespace {

// CLI11 follows a type's name with its checks, as in "MODE:{blur,fill}".
void describe_value(const CLI::Option& option, Parameter& parameter) {
  const std::string type = option.get_type_name();
  parameter.value = option.nonpositional() ? type.substr(0, type.find(':')) : option.get_name(true);
  if (!option.get_option_text().empty()) parameter.value = option.get_option_text();
  if (parameter.value.empty() || parameter.value == "TEXT") {
    parameter.value = TextPtr(g_ascii_strup(option.get_single_name().c_str(), -1)).get();
  }
  if (const std::size_t start = type.find('{'); start != std::string::npos) {
    for (const std::string& choice : split(type.substr(start + 1, type.find('}', start) - start - 1), ',')) {
      parameter.choices.push_back(choice.substr(0, choice.find("->")));
    }
  }
  if (parameter.value == "FOLDER") {
    parameter.completion = Parameter::Completion::folder;
  } else if (parameter.value == "FILE" || parameter.value == "MODEL" || parameter.is_positional()) {
    parameter.completion = Parameter::Completion::file;
  }
  parameter.default_value = option.get_default_str();
}

Parameter describe_option(const CLI::Option& option) {
  Parameter parameter{
      .text = option.get_description(),
      .group = option.get_group() == "OPTIONS" ? "Options" : option.get_group(),
      .is_required = option.get_required(),
      .repeats = option.get_expected_max() > 1 || option.get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll};
  for (const std::string& name : option.get_snames()) parameter.flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) parameter.flags.push_back("--" + name);
  if (option.get_items_expected_max() > 0) describe_value(option, parameter);
  return parameter;
}

// An option or a subcommand with no group is hidden.
Command describe_parser(const CLI::App& parser) {
  Command command{.name = parser.get_name(), .text = parser.get_description(), .footer = parser.get_footer()};
  if (!command.text.ends_with('.')) command.text += '.';
  for (const CLI::Option* option : parser.get_options()) {
    if (!option->get_group().empty()) command.parameters.push_back(describe_option(*option));
  }
  for (const CLI::App* child : parser.get_subcommands([](const CLI::App* app) { return !app->get_group().empty(); })) {
    command.subcommands.push_back(describe_parser(*child));
  }
  return command;
}

Command describe_chosen(const CLI::App& parser) {
  const std::vector<CLI::App*> parsed = parser.get_subcommands();
  return describe_parser(parsed.empty() ? parser : *parsed.front());
}

// A subcommand adds some of its options only when it is chosen, since it has to load the plugin for them.
Command describe_all(CLI::App& parser) {
  Command whole = describe_parser(parser);
  for (Command& subcommand : whole.subcommands) {
    try {
      parser.parse(std::vector<std::string>{"--help", subcommand.name});
    } catch (const CLI::CallForHelp&) {
      subcommand = describe_chosen(parser);
    }
  }
  return whole;
}

std::size_t help_columns() {
  winsize terminal{};
  const bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col > 0;
  return is_known ? std::clamp<std::size_t>(terminal.ws_col, 60, 120) : 100;
}

int print_page(const std::string& page) {
  if (std::fputs(page.c_str(), stdout) != EOF && std::fflush(stdout) == 0) return kSuccess;
  throw Error(Error::Kind::output, "Standard output cannot be written.");
}

// An unknown word is the likely cause of any other complaint, such as a missing argument.
std::string explain_refusal(const CLI::App& parser, const std::vector<std::string>& words, std::string complaint) {
  std::vector<std::string> unknown = parser.remaining(true);
  std::erase(unknown, "--");
  if (!unknown.empty()) return explain_unknown_word(unknown.front(), describe_chosen(parser), describe_parser(parser));
  // An option whose value was left out may have taken a camera's address for it.
  for (const std::string& word : words) {
    const std::size_t start = mentions(word, "://") ? complaint.find(word) : std::string::npos;
    if (start != std::string::npos) complaint.replace(start, word.size(), redact(word));
  }
  return complaint;
}

int report_mistake(const CLI::App& parser, std::string mistake) {
  const Command chosen = describe_chosen(parser);
  if (!mistake.ends_with('.') && !mistake.ends_with('?')) mistake += '.';
  tell_client_of_error(Error(Error::Kind::bad_setting, mistake));
  report_error(mistake);
  say("Usage: " + synopsis_of(chosen));
  say(concat("gst-torch ", chosen.subcommands.empty() ? chosen.name + " " : "",
             "--help has the options and examples."));
  return kBadUsage;
}

// A switch such as --tiles takes no value, but people who know the property write --tiles true.
void join_truth_values(std::vector<std::string>& words) {
  for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
    const auto next = word + 1;
    if (next == words.end() || !word->starts_with("--") || mentions(*word, "=")) continue;
    if (const std::string value = lower_case(*next);
        (value != "true" && value != "false") || access(next->c_str(), F_OK) == 0) {
      continue;
    }
    *word += '=' + *next;
    word = words.erase(next) - 1;
  }
}

}  // namespace

std::optional<int> parse_command_line(CLI::App& parser, int argc, char** argv) {
  const std::map<std::string, std::string (*)(const Command&)> generators{
      {"bash", bash_completion}, {"fish", fish_completion}, {"man", man_page}, {"zsh", zsh_completion}};
  std::string generated;
  parser.set_version_flag("--version", "gst-torch " GSTTORCH_VERSION, "Print the version");
  parser.add_option("--generate", generated, "Print the man page, or the completions for bash, zsh or fish")
      ->type_name("WHAT")
      ->check(CLI::IsMember(generators));
  parser.require_subcommand(0, 1);

  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  for (std::string& word : words) {
    // CLI11 would take a folder named "[2024]" for a list.
    if (word.starts_with('[') && word.ends_with(']') && access(word.c_str(), F_OK) == 0) word.insert(0, "./");
  }
  join_truth_values(words);
  std::string refusal;
  try {
    parser.parse(std::vector<std::string>(words.rbegin(), words.rend()));  // CLI11 takes them in reverse.
  } catch (const CLI::CallForHelp&) {
    return print_page(help_text(describe_chosen(parser), help_columns()));
  } catch (const CLI::CallForVersion& version) {
    return print_page(concat(version.what(), '\n'));
  } catch (const CLI::ParseError& error) {
    refusal = explain_refusal(parser, words, error.what());
  }
  for (const std::string& mistake : {explain_single_dash(words, describe_chosen(parser)), refusal}) {
    if (!mistake.empty()) return report_mistake(parser, mistake);
  }
  if (const auto generator = generators.find(generated); generator != generators.end()) {
    return print_page(generator->second(describe_all(parser)));
  }
  if (!parser.get_subcommands().empty()) return std::nullopt;
  std::fputs(help_text(describe_parser(parser), help_columns()).c_str(), stderr);
  return kBadUsage;
}

}  // namespace gsttorch::app
