// Pieces of HTML and SVG.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gsttorch::app::survey {

// A user's text, safe between tags and in attributes. A longer text loses its middle.
std::string escaped(std::string_view text, long most_characters = 100);
// The same, and kept from changing the direction of the text around it.
std::string html_name(std::string_view text);
// With commas between the thousands.
std::string grouped(std::uint64_t number);
std::string data_uri(const char* type, std::string_view bytes);

// Each cell is HTML already.
std::string table_row(const std::vector<std::string>& cells, const char* cell_tag = "td", const char* row_class = "");
std::string table(const std::vector<std::string>& header, const std::string& rows);

// These round their coordinates, and take further attributes as text.
std::string svg_line(double x1, double y1, double x2, double y2, std::string_view attributes);
std::string svg_text(double x, double y, std::string_view html, std::string_view attributes);
std::string svg_rect(double x, double y, double width, double height, std::string_view attributes,
                     std::string_view tooltip = {});

}  // namespace gsttorch::app::survey
