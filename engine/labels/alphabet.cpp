#include "engine/labels/alphabet.hpp"

#include <glib.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>

#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

bool names_the_blank(const std::string& symbol) {
  constexpr std::array<std::string_view, 8> kNames{"blank",      "<blank>",     "[blank]", "<blk>",
                                                   "[ctcblank]", "<ctc_blank>", "<pad>",   "[pad]"};
  return symbol.empty() || std::ranges::count(kNames, lower_case(trim(symbol))) > 0;
}

std::vector<std::string> characters_of(const std::string& text) {
  if (g_utf8_validate_len(text.data(), text.size(), nullptr) == FALSE) return {text};
  std::vector<std::string> characters;
  for (const char* at = text.c_str(); *at != '\0'; at = g_utf8_next_char(at))
    characters.emplace_back(at, g_utf8_next_char(at));
  return characters;
}

}  // namespace

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines(1);
  for (const char letter : text) {
    if (letter == '\n') {
      lines.emplace_back();
    } else if (letter != '\r') {
      lines.back() += letter;
    }
  }
  return lines;
}

std::optional<std::vector<std::string>> complete_alphabet(std::vector<std::string> listed, int count) {
  const std::ptrdiff_t lines = std::ssize(listed);
  while (!listed.empty() && listed.back().empty()) listed.pop_back();
  if (listed.empty()) return std::nullopt;
  // An editor that trims lines leaves an empty one for a space. The last one only follows the final line feed.
  const std::ptrdiff_t trimmed_spaces = std::max<std::ptrdiff_t>(0, lines - std::ssize(listed) - 1);
  if (listed.size() == 1) listed = characters_of(listed.front());

  const bool starts_with_blank = names_the_blank(listed.front());
  const bool ends_with_blank = !starts_with_blank && names_the_blank(listed.back());
  if (!starts_with_blank && !ends_with_blank && std::ssize(listed) < count) listed.emplace(listed.begin());
  const std::ptrdiff_t missing = count - std::ssize(listed);
  if (missing < 0 || missing > (ends_with_blank ? 0 : 1 + std::min<std::ptrdiff_t>(trimmed_spaces, 1)))
    return std::nullopt;
  listed.resize(count);
  for (std::string& symbol : listed) {
    if (symbol.empty() || symbol == "<space>") {
      symbol = " ";
    } else if (!trim(symbol).empty()) {
      symbol = trim(symbol);
    }
  }
  (ends_with_blank ? listed.back() : listed.front()).clear();
  return listed;
}

}  // namespace gsttorch
