#include "apps/survey/csv_file.hpp"

#include <glib.h>

#include <algorithm>
#include <array>
#include <memory>

#include "engine/core/text.hpp"
#include "engine/core/utf8.hpp"

namespace gsttorch::app::survey {
namespace {

bool starts_like_formula(const std::string& text) {
  constexpr std::array kSigns{"=", "+", "-", "@", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};  // Also at full width.
  const std::string start = trim_spaces(text);
  return text.starts_with('\t') || text.starts_with('\r') ||
         std::ranges::any_of(kSigns, [&](const char* sign) { return start.starts_with(sign); });
}

// Quotes do not keep a spreadsheet from reading 007 as 7, 12E3 as 12000 or MAR 12 as a date. A short whole number looks
// the same afterwards.
bool would_be_converted(const std::string& text) {
  constexpr const char* kPattern = R"(^(?!(?:0|[1-9]\d{0,10})$)(?=.*\d)(?:[\d\s.,:/%$()+-]|(?<=\d)e(?=[+-]?\d)|[ap]m|)"
                                   R"((?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})*+$)";
  static const std::unique_ptr<GRegex, decltype(&g_regex_unref)> pattern(
      g_regex_new(kPattern, static_cast<GRegexCompileFlags>(G_REGEX_CASELESS | G_REGEX_RAW), {}, nullptr),
      g_regex_unref);
  return g_regex_match(pattern.get(), text.c_str(), {}, nullptr) != FALSE;
}

}  // namespace

std::string text_cell(std::string_view text) {
  const std::string valid = as_utf8(text);
  std::string cell = starts_like_formula(valid) ? "\"'" : "\"";
  for (const char letter : valid) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::string fixed(std::optional<double> number, int decimals) {
  if (!number) return {};
  std::array<char, G_ASCII_DTOSTR_BUF_SIZE> text{};
  const std::string format = "%." + std::to_string(decimals) + 'f';
  return g_ascii_formatd(text.data(), text.size(), format.c_str(), *number);
}

std::vector<std::string> answer_headings(const std::vector<std::string>& attributes) {
  std::vector<std::string> cells;
  for (const std::string& name : attributes) {
    cells.insert(cells.end(), {text_cell(name + "_answer"), text_cell(name + "_confidence")});
  }
  return cells;
}

std::vector<std::string> answer_cells(const std::vector<std::string>& attributes, const std::vector<Answer>& answers) {
  std::vector<std::string> cells;
  for (const std::string& name : attributes) {
    const auto answer = std::ranges::find(answers, name, &Answer::attribute);
    if (answer == answers.end()) {
      cells.resize(cells.size() + 2);
    } else {
      const char* mark = would_be_converted(answer->text) ? "'" : "";
      cells.insert(cells.end(), {text_cell(mark + answer->text), fixed(answer->confidence, 4)});
    }
  }
  return cells;
}

// Excel takes a file without the byte order mark to be in the system's own code page.
CsvFile::CsvFile(const std::filesystem::path& path, std::initializer_list<std::string_view> header,
                 const std::vector<std::string>& more)
    : file_(path) {
  file_.write("\xEF\xBB\xBF");
  add_row(header, more);
}

void CsvFile::add_row(std::initializer_list<std::string_view> cells, const std::vector<std::string>& more) {
  std::string_view separator;
  for (const std::string_view cell : cells) {
    file_.write(separator);
    file_.write(cell);
    separator = ",";
  }
  for (const std::string& cell : more) file_.write(',' + cell);
  file_.write("\r\n");
}

}  // namespace gsttorch::app::survey
