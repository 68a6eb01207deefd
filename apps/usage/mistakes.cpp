#include "apps/usage/mistakes.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <string_view>
#include <utility>

#include "engine/core/text.hpp"

namespace gsttorch::app {
namespace {

// Levenshtein's distance.
std::size_t edits_between(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t index = 1; index < row.size(); ++index) {
      const std::size_t replaced = diagonal + (letter == to[index - 1] ? 0 : 1);
      diagonal = std::exchange(row[index], std::min({replaced, row[index] + 1, row[index - 1] + 1}));
    }
  }
  return row.back();
}

// Words that people bring from other tools, with ours.
constexpr std::array<std::pair<std::string_view, std::string_view>, 21> kOtherWords{{
    {"anonymise", "redact"},
    {"anonymize", "redact"},
    {"blur", "redact"},
    {"classifier", "--then"},
    {"classify", "--then"},
    {"conf", "--threshold"},
    {"conf-thres", "--threshold"},
    {"confidence", "--threshold"},
    {"count", "detect"},
    {"hide", "redact"},
    {"imgsz", "--size"},
    {"info", "inspect"},
    {"ocr", "--then"},
    {"predict", "detect"},
    {"project", "--out"},
    {"roi", "--region"},
    {"sahi", "--tiles"},
    {"save", "--out"},
    {"slice", "--tiles"},
    {"track", "detect"},
    {"vid-stride", "--inference-interval"},
}};

// A question that names the closest of `names`, or nothing if none is close.
std::string suggestion(const std::string& word, const std::vector<std::string>& names) {
  constexpr std::size_t kShortestStart = 3;
  const std::string typed = lower_case(word.substr(std::min(word.find_first_not_of('-'), word.size())));
  for (const auto& [other, ours] : kOtherWords) {
    if (typed == other && std::ranges::count(names, ours) > 0) return concat(" Did you mean ", ours, '?');
  }
  std::size_t fewest = std::min<std::size_t>(typed.size() / 2, 3) + (typed.size() > 5 ? 0 : 1);
  std::string question;
  for (const std::string& name : names) {
    const std::string bare = name.substr(name.find_first_not_of('-'));
    const bool is_start = typed.size() >= kShortestStart && bare.starts_with(typed) && bare != typed;
    const std::size_t edits = is_start ? 1 : edits_between(typed, bare);
    if (edits >= fewest) continue;
    fewest = edits;
    question = concat(" Did you mean ", name, '?');
  }
  return question;
}

std::vector<std::string> flags_of(const Command& command) {
  std::vector<std::string> flags;
  for (const Parameter& parameter : command.parameters) {
    flags.insert(flags.end(), parameter.flags.begin(), parameter.flags.end());
  }
  return flags;
}

std::string explain_unknown_flag(const std::string& flag, const Command& chosen, const Command& whole) {
  const auto has_flag = [&](const Command& command) { return std::ranges::count(flags_of(command), flag) > 0; };
  if (has_flag(chosen)) return concat(flag, " is an option of gst-torch ", chosen.name, ", and comes after that word.");
  for (const Command& subcommand : whole.subcommands) {
    if (!has_flag(subcommand)) continue;
    return concat(flag, " is an option of gst-torch ", subcommand.name,
                  chosen.subcommands.empty() ? ", and not of " + chosen.name : ", and comes after that word", '.');
  }
  return concat("There is no option ", flag, '.', suggestion(flag, flags_of(chosen)));
}

}  // namespace

std::string explain_unknown_word(const std::string& word, const Command& chosen, const Command& whole) {
  if (word.starts_with('-')) return explain_unknown_flag(word.substr(0, word.find('=')), chosen, whole);
  // An address may hold a password.
  const std::string shown = word.find_first_of("@?") == std::string::npos ? concat('"', word, '"') : "The address";
  if (chosen.subcommands.empty()) {
    return concat(shown, " is one argument too many. Put quotes around a name that has spaces.");
  }
  std::vector<std::string> names;
  names.reserve(chosen.subcommands.size());
  for (const Command& subcommand : chosen.subcommands) names.push_back(subcommand.name);
  const std::string question = suggestion(word, names);
  return concat(shown, " is not a command.",
                question.empty() ? concat(" Start with one of: ", join(names, ", "), '.') : question);
}

std::string explain_single_dash(const std::vector<std::string>& words, const Command& chosen) {
  const std::vector<std::string> flags = flags_of(chosen);
  for (const std::string& word : words) {
    if (word == "--") break;
    const std::string flag = '-' + word.substr(0, word.find('='));
    if (word.starts_with('-') && std::ranges::count(flags, flag) > 0) {
      return concat("Write ", flag, " with two dashes.");
    }
  }
  return "";
}

}  // namespace gsttorch::app
