// Small string helpers that ignore the locale.
#pragma once

#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace gsttorch {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

template <class Range>
std::string join(const Range& parts, std::string_view separator) {
  std::string out;
  std::string_view before;
  for (const auto& part : parts) {
    out += concat(before, part);
    before = separator;
  }
  return out;
}

bool mentions(std::string_view text, std::string_view words);

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

// These two know all of Unicode. The first gives texts that differ only in case or composition the same bytes.
std::string fold_case(std::string_view text);
std::string trim_spaces(std::string_view text);

// The trimmed pieces between separators, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);

// Digits alone, within the range of int.
std::optional<int> parse_natural(std::string_view text);
// A finite number, with a point for its decimals.
std::optional<float> parse_number(std::string_view text);

// As it would be typed to a shell.
std::string shell_word(const std::string& text);

}  // namespace gsttorch
