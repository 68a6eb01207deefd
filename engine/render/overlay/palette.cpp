#include "engine/render/overlay/palette.hpp"

#include <pango/pango.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/core/utf8.hpp"

namespace gsttorch {
namespace {

// All are bright enough to stand out from a photograph, and neighbours differ most.
constexpr auto kDefaultColours = std::to_array<std::uint32_t>(
    {0x19D3A2, 0xFF5C8A, 0x3DA5FF, 0xFFC233, 0xB07CFF, 0xFF8A3D, 0x35DDF0, 0xA6E22E, 0xF56BE0, 0xFF6B5E, 0x7F8CFF,
     0xF2E85C, 0xE87FA8, 0xC9D65A, 0x8FD3FF, 0xE0A96D, 0xD2B0FF, 0x6BB8D6, 0xFFB59E});

std::optional<Triple> from_rgb_function(std::string_view text) {
  constexpr std::string_view kStart = "rgb(";
  if (!text.starts_with(kStart) || !text.ends_with(')')) return std::nullopt;
  std::string inside(text.substr(kStart.size(), text.size() - kStart.size() - 1));
  std::ranges::replace(inside, ',', ' ');
  std::vector<std::string> numbers = split(inside, ' ');
  std::erase(numbers, "");
  Triple rgb{};
  if (numbers.size() != rgb.size()) return std::nullopt;
  for (std::size_t i = 0; i < rgb.size(); ++i) {
    const std::optional<int> value = parse_natural(numbers[i]);
    if (!value || *value > UINT8_MAX) return std::nullopt;
    rgb[i] = static_cast<float>(*value);
  }
  return rgb;
}

// A comma between brackets belongs to its colour.
std::vector<std::string> palette_entries(std::string_view list) {
  std::vector<std::string> entries(1);
  bool is_in_brackets = false;
  for (const char letter : list) {
    if (letter == '(' || letter == ')') is_in_brackets = letter == '(';
    if (!is_in_brackets && (letter == ',' || letter == ';' || letter == '\n')) {
      entries.emplace_back();
    } else {
      entries.back() += letter;
    }
  }
  std::ranges::transform(entries, entries.begin(), trim_spaces);
  std::erase(entries, "");
  return entries;
}

std::uint64_t class_number(const Detection& object) {
  if (object.class_id) return static_cast<std::uint32_t>(*object.class_id);
  std::uint64_t hash = 0;
  for (const char letter : object.label) hash = hash * 31 + static_cast<unsigned char>(letter);
  return hash;
}

}  // namespace

Triple parse_colour(std::string_view text) {
  std::string name = lower_case(trim_spaces(text));
  if (const std::optional<Triple> rgb = from_rgb_function(name)) return *rgb;
  // GStreamer's own elements take 0xAARRGGBB.
  if (name.starts_with("0xff") && name.size() == 10) name.erase(2, 2);
  if (name.starts_with("0x") && name.size() == 8) name.erase(0, 2);
  if (name.size() == 6 && name.find_first_not_of("0123456789abcdef") == std::string::npos) name.insert(0, "#");
  std::erase_if(name, [](char letter) { return letter == '-' || letter == '_'; });
  PangoColor colour{};
  if (pango_color_parse(&colour, name.c_str()) == FALSE) {
    throw Error(Error::Kind::bad_setting,
                concat('"', as_utf8(trim(text)),
                       "\" in colors= is not a colour. Write a name such as orange, #ff8800 or rgb(255,136,0), as in "
                       "colors=\"person=orange,car=#08f\", or use colors=class or colors=track."));
  }
  const auto byte = [](guint16 value) { return static_cast<float>(value >> 8); };
  return {byte(colour.red), byte(colour.green), byte(colour.blue)};
}

Palette::Palette(std::string_view list) {
  constexpr std::size_t kMaxEntries = 1000;
  const std::vector<std::string> entries = palette_entries(as_utf8(list));
  if (entries.size() > kMaxEntries) {
    throw Error(Error::Kind::bad_setting, concat("colors= has more than ", kMaxEntries, " entries. Give fewer."));
  }
  for (const std::string& entry : entries) {
    const std::string word = lower_case(entry);
    const std::size_t sign = entry.find_last_of("=:");
    if (word == "class" || word == "track") {
      by_track_ = word == "track";
    } else if (sign == std::string::npos) {
      in_turn_.push_back(parse_colour(entry));
    } else {
      ClassColour& named =
          by_name_.emplace_back(entry.substr(0, sign), ClassChoice(), parse_colour(entry.substr(sign + 1)));
      named.choice.add(named.name);
      if (named.choice.is_all()) {
        throw Error(Error::Kind::bad_setting,
                    concat('"', entry, "\" in colors= names no class. Write it as in person=orange."));
      }
    }
  }
}

Triple Palette::colour_of(const Detection& object, const Detection* parent) const {
  const auto named =
      std::ranges::find_if(by_name_, [&](const ClassColour& each) { return each.choice.includes(object); });
  if (named != by_name_.end()) return named->colour;
  // A second model numbers its classes from 0 again, and its objects should differ from their parents.
  constexpr std::uint64_t kChildShift = 3;
  std::uint64_t number = class_number(object) + (object.parent && in_turn_.empty() ? kChildShift : 0);
  if (by_track_) number = (parent != nullptr && parent->track_id() ? parent : &object)->track_id().value_or(number);
  if (!in_turn_.empty()) return in_turn_[number % in_turn_.size()];
  // Class 0 is people in most models, and they appear beside everything, so no other class repeats their colour.
  const std::uint32_t rgb = kDefaultColours.at(number == 0 ? 0 : 1 + (number - 1) % (kDefaultColours.size() - 1));
  return {static_cast<float>(rgb >> 16), static_cast<float>((rgb >> 8) & 0xFF), static_cast<float>(rgb & 0xFF)};
}

ClassChoice Palette::named_classes() const {
  ClassChoice all;
  for (const ClassColour& named : by_name_) all.add(named.name);
  return all;
}

}  // namespace gsttorch
