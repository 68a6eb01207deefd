#include "apps/survey/report/html.hpp"

#include <glib.h>

#include <cmath>

#include "apps/common/console.hpp"
#include "engine/core/text.hpp"
#include "gst/base/owned.hpp"

namespace gsttorch::app::survey {
namespace {

std::string coordinate(const char* name, double value) {
  return concat(' ', name, "=\"", std::round(value * 10) / 10, '"');
}

}  // namespace

std::string escaped(std::string_view text, long most_characters) {
  std::string shown = printable(text);
  if (const long length = g_utf8_strlen(shown.c_str(), -1); length > most_characters) {
    const TextPtr start(g_utf8_substring(shown.c_str(), 0, most_characters / 2));
    const TextPtr end(g_utf8_substring(shown.c_str(), length - most_characters / 2 + 1, length));
    shown = concat(start.get(), "…", end.get());
  }
  return TextPtr(g_markup_escape_text(shown.c_str(), -1)).get();
}

std::string html_name(std::string_view text) {
  return "<bdi>" + escaped(text) + "</bdi>";
}

std::string grouped(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string data_uri(const char* type, std::string_view bytes) {
  const std::vector<guchar> data(bytes.begin(), bytes.end());
  return concat("data:", type, ";base64,", TextPtr(g_base64_encode(data.data(), data.size())).get());
}

std::string table_row(const std::vector<std::string>& cells, const char* cell_tag, const char* row_class) {
  std::string row = *row_class == '\0' ? "<tr>" : concat("<tr class=\"", row_class, "\">");
  for (const std::string& cell : cells) row += concat('<', cell_tag, '>', cell, "</", cell_tag, '>');
  return row + "</tr>\n";
}

std::string table(const std::vector<std::string>& header, const std::string& rows) {
  return "<table><thead>" + table_row(header, "th") + "</thead><tbody>\n" + rows + "</tbody></table>\n";
}

std::string svg_line(double x1, double y1, double x2, double y2, std::string_view attributes) {
  return concat("<line", coordinate("x1", x1), coordinate("y1", y1), coordinate("x2", x2), coordinate("y2", y2), ' ',
                attributes, "/>");
}

std::string svg_text(double x, double y, std::string_view html, std::string_view attributes) {
  return concat("<text", coordinate("x", x), coordinate("y", y), ' ', attributes, '>', html, "</text>");
}

std::string svg_rect(double x, double y, double width, double height, std::string_view attributes,
                     std::string_view tooltip) {
  return concat("<rect", coordinate("x", x), coordinate("y", y), coordinate("width", width),
                coordinate("height", height), ' ', attributes,
                tooltip.empty() ? "/>" : concat("><title>", tooltip, "</title></rect>"));
}

}  // namespace gsttorch::app::survey
