#include "engine/regions/region.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"

namespace gsttorch {
namespace {

constexpr float kRegionSlack = 0.011F;  // People round, as in 0.67 and 0.34 for the last third.

std::string_view without_enclosure(std::string_view text) {
  for (const std::string_view ends : {"\"\"", "''", "()", "[]", "{}", "<>"}) {
    if (text.size() >= 2 && text.front() == ends.front() && text.back() == ends.back())
      return without_enclosure(trim(text.substr(1, text.size() - 2)));
  }
  return text;
}

// Where semicolons or spaces separate four numbers, a comma inside one is its decimal mark.
std::vector<std::string> region_fields(std::string_view text) {
  for (const char separator : {',', ';', ':', '\t', ' '}) {
    std::vector<std::string> fields = split(text, separator);
    if (separator == ' ') std::erase(fields, "");
    if (fields.size() == 5 && fields.back().empty()) fields.pop_back();
    if (fields.size() == 4 && (separator == ';' || !mentions(text, ";"))) return fields;
  }
  return {};
}

std::optional<float> parse_share(std::string field) {
  const bool is_percent = field.ends_with('%');
  if (is_percent) field.pop_back();
  std::ranges::replace(field, ',', '.');
  const std::optional<float> number = field.ends_with('.') ? std::nullopt : parse_number(trim(field));
  return number && is_percent ? std::optional(*number / 100) : number;
}

}  // namespace

Region::Region(std::string_view text) {
  const std::string trimmed = trim_spaces(text);
  if (trimmed.empty()) return;
  const auto refusal = [&](std::string_view problem) {
    return Error(Error::Kind::bad_setting,
                 concat("region=\"", trimmed, "\" ", problem,
                        " Give X,Y,WIDTH,HEIGHT, each from 0 to 1, as in region=0.5,0,0.5,1 for the right half."));
  };
  std::vector<float> numbers;
  for (const std::string& field : region_fields(without_enclosure(trimmed))) {
    if (const std::optional<float> number = parse_share(field)) numbers.push_back(*number);
  }
  if (numbers.size() != 4) throw refusal("is not four numbers.");
  if (std::ranges::min(numbers) < 0) throw refusal("has a negative number.");
  if (std::ranges::max(numbers) > 1) throw refusal("seems to be in pixels. Divide by the picture's width and height.");
  const Box box = Box::from_xywh(numbers[0], numbers[1], numbers[2], numbers[3]);
  if (std::max(box.right, box.bottom) > 1 + kRegionSlack)
    throw refusal("reaches out of the picture. Its last two numbers are a size, not a corner.");
  shares_ = overlap_of(box, shares_);
  if (shares_.width() <= 0 || shares_.height() <= 0) throw refusal("is empty.");
}

View Region::part_of(View picture) const {
  const Size stored = picture.area.size();
  const Size upright = picture.orientation.turn(stored);
  const Box pixels = Homography::between({0, 0, 1, 1}, whole_box(upright))(shares_);
  Rect part = picture.orientation.to_stored(rounded({.box = pixels}, upright), stored);
  part.x += picture.area.x;
  part.y += picture.area.y;
  picture.area = part;
  return picture;
}

}  // namespace gsttorch
