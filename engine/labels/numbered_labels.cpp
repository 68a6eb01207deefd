#include "engine/labels/numbered_labels.hpp"

#include <glib.h>

#include <algorithm>
#include <memory>
#include <set>

#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

// A list of this many numbered lines is taken to hold ids, because plain names rarely count up so far.
constexpr int kLongList = 10;
constexpr const char* kNumberingAdvice =
    "Write each line as \"ID: NAME\", with the model's own ids from 0, also where a name begins with a number.";

class LinePattern {
 public:
  explicit LinePattern(const char* pattern)
      : regex_(g_regex_new(pattern, G_REGEX_CASELESS, GRegexMatchFlags{}, nullptr), g_regex_unref) {}

  // Returns the whole match and three capture groups, or an empty list if the line does not match.
  std::vector<std::string> match(const std::string& line) const {
    GMatchInfo* found = nullptr;
    const bool matches = g_regex_match(regex_.get(), line.c_str(), GRegexMatchFlags{}, &found) != FALSE;
    const std::unique_ptr<GMatchInfo, decltype(&g_match_info_free)> owned(found, g_match_info_free);
    std::vector<std::string> groups;
    for (int i = 0; matches && i < 4; ++i) {
      const std::unique_ptr<char, decltype(&g_free)> group(g_match_info_fetch(found, i), g_free);
      groups.emplace_back(group ? group.get() : "");
    }
    return groups;
  }

 private:
  std::unique_ptr<GRegex, decltype(&g_regex_unref)> regex_;
};

struct NumberedLine {
  int id = 0;
  std::string name;
  bool has_delimiter = false;  // The id is set off by more than a single space, so it is not part of a name.
  int line = 0;
  bool has_more_cells = false;
};

struct LabelLines {
  std::vector<NumberedLine> numbered;
  std::vector<int> unnumbered;  // Line numbers. Blank lines, comments and a header are left out.
};

std::string without_quotes(std::string_view text) {
  const std::string name = trim_spaces(text);
  const bool quoted = name.size() >= 2 && name.front() == name.back() && mentions("\"'", name.substr(0, 1));
  return quoted ? trim_spaces(name.substr(1, name.size() - 2)) : name;
}

// A spreadsheet ends its rows with separators for the columns that are empty.
std::string without_empty_cells(const std::string& text) {
  return text.substr(0, text.find_last_not_of(",; \t") + 1);
}

NumberedLine parse_id_first(const std::vector<std::string>& parts, int line) {
  const std::string separator = parts[2] == "\u00A0" ? " " : parts[2];  // A no-break space, as in "50 km/h".
  const std::string rest = without_empty_cells(parts[3]);
  const bool within_number = separator.size() == 1 && separator != "\t" && g_ascii_isdigit(parts[3][0]);
  const bool in_cells = separator == "," || separator == ";" || separator == "\t";
  const std::string name = without_quotes(rest);
  return {std::stoi(parts[1]), name, !separator.empty() && separator != " " && !within_number, line,
          in_cells && name == rest && mentions(name, separator)};
}

LabelLines classify_lines(const std::vector<std::string>& lines) {
  const LinePattern id_first(R"re(^"?([0-9]{1,9})"?(?:(\s*+[:,;=|)：，]\s*|\.(?![0-9])\s*|\s++-\s+|\s+)(.*))?$)re");
  const LinePattern id_last(R"(^([^0-9].*[:=]|(?:[^0-9]|[0-9]+ \w).*[\t,;]) *([0-9]{1,9})$)");
  const LinePattern header(
      R"re(^"?(?:\w*id|index|class|label|name|number)"?[\s:,;|]+"?(?:\w*name|label|class|\w*id|index)"?$)re");
  LabelLines classified;
  for (int line = 1; line <= std::ssize(lines); ++line) {
    const std::string text = without_empty_cells(lines[line - 1]);
    if (text.empty() || text.starts_with('#') || (line == 1 && !header.match(text).empty())) continue;
    const std::vector<std::string> parts = id_first.match(lines[line - 1]);
    const std::vector<std::string> id_last_parts = id_last.match(text);
    if (!parts.empty() && (id_last_parts.empty() || parts[2] != " ")) {
      classified.numbered.push_back(parse_id_first(parts, line));
    } else if (!id_last_parts.empty()) {
      const std::string name = without_quotes(id_last_parts[1].substr(0, id_last_parts[1].size() - 1));
      classified.numbered.push_back({std::stoi(id_last_parts[2]), name, true, line});
    } else {
      classified.unnumbered.push_back(line);
    }
  }
  return classified;
}

// Statistics of the numbered lines. The list must not be empty.
struct Numbering {
  explicit Numbering(const std::vector<NumberedLine>& lines) : count(static_cast<int>(lines.size())) {
    std::set<int> ids;
    std::set<std::string_view> distinct;
    for (const NumberedLine& line : lines) {
      if (!ids.insert(line.id).second && repeating_line == 0) repeating_line = line.line;
      if (!line.name.empty()) distinct.insert(line.name);
    }
    lowest = *ids.begin();
    highest = *ids.rbegin();
    distinct_names = static_cast<int>(distinct.size());
    has_delimiter = 2 * std::ranges::count_if(lines, &NumberedLine::has_delimiter) > count;
  }

  bool counts_up() const { return lowest <= 1 && repeating_line == 0 && highest - lowest + 1 == count; }
  // Names that repeat are probably units, as in "1 euro" and "2 euro".
  bool has_units() const { return 2 * distinct_names <= count; }

  int count;
  int lowest = 0;
  int highest = 0;
  int distinct_names = 0;
  int repeating_line = 0;
  bool has_delimiter = false;
};

// Tells ids ("0 person") from numbers that begin a name ("7 up") by the numbers alone. `one_line_per_class` is true if
// the line count can be the model's class count.
bool numbers_are_ids(const Numbering& numbers, bool one_line_per_class) {
  if (numbers.has_units()) return false;
  if (numbers.repeating_line != 0) return numbers.lowest == 0 && numbers.highest < 2 * numbers.count;
  if (!one_line_per_class) return numbers.lowest <= 1;
  if (numbers.lowest > 1 || (numbers.lowest == 1 && numbers.highest > 2 * numbers.count)) return false;
  const bool usual = numbers.distinct_names == numbers.count && (numbers.counts_up() || numbers.lowest == 0);
  if (usual || numbers.count >= kLongList) return true;
  throw AmbiguousLabels(
      concat("has a number at the start of each line, which may be an id or a part of the name. ", kNumberingAdvice));
}

// Returns the file's id for the model's class 0.
int first_id(const Numbering& numbers, std::optional<int> classes) {
  if (!classes && numbers.lowest == 0 && numbers.highest < kMaxLabels) return 0;
  if (classes && numbers.highest == *classes - 1) return 0;
  if (classes && numbers.highest == *classes && numbers.lowest == 1) return 1;
  const std::string model =
      classes ? concat("has ", *classes, " classes") : "does not say how many classes it has, or which is the first";
  throw AmbiguousLabels(concat("numbers its names from ", numbers.lowest, " to ", numbers.highest, ", but the model ",
                               model, ". ", kNumberingAdvice));
}

}  // namespace

std::optional<std::vector<std::string>> read_numbered_labels(const std::vector<std::string>& lines,
                                                             std::optional<int> classes) {
  const auto [numbered, unnumbered] = classify_lines(lines);
  if (numbered.size() <= unnumbered.size()) return std::nullopt;
  const Numbering numbers(numbered);
  if (const auto wide = std::ranges::find_if(numbered, &NumberedLine::has_more_cells);
      numbers.has_delimiter && wide != numbered.end()) {
    throw AmbiguousLabels(concat("has more than an id and a name on line ", wide->line, ". ", kNumberingAdvice));
  }
  if (!unnumbered.empty()) {
    if (!numbers.has_delimiter && (numbers.lowest != 0 || numbers.has_units())) return std::nullopt;
    throw AmbiguousLabels(
        concat("has an id on most lines, but none on line ", unnumbered.front(), ". ", kNumberingAdvice));
  }
  if (!numbers.has_delimiter && !numbers_are_ids(numbers, !classes || std::ssize(lines) == *classes))
    return std::nullopt;
  if (numbers.repeating_line != 0) {
    throw AmbiguousLabels(concat("repeats an id on line ", numbers.repeating_line, ". ", kNumberingAdvice));
  }
  const int first = first_id(numbers, classes);
  std::vector<std::string> names(numbers.highest - first + 1);
  for (const NumberedLine& line : numbered) names[line.id - first] = line.name;
  return names;
}

}  // namespace gsttorch
