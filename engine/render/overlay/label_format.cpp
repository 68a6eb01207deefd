#include "engine/render/overlay/label_format.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "engine/core/error.hpp"
#include "engine/core/text.hpp"
#include "engine/core/utf8.hpp"

namespace gsttorch {
namespace {

long in_hundredths(float confidence) {
  return std::lround(clamped(confidence, 0, 1) * 100);
}

std::string two_decimals(float confidence) {
  const long hundredths = in_hundredths(confidence);
  return std::to_string(hundredths / 100) + (hundredths % 100 < 10 ? ".0" : ".") + std::to_string(hundredths % 100);
}

// "yes" and "3" say nothing without the attribute's name.
bool needs_its_name(const Attribute& attribute) {
  constexpr auto kBare = std::to_array<std::string_view>({"yes", "no", "true", "false"});
  return attribute.kind == Attribute::Kind::label && !attribute.name.empty() &&
         (parse_natural(attribute.label) || std::ranges::count(kBare, lower_case(attribute.label)) > 0);
}

std::string attributes_text(const Detection& object, const std::string& only) {
  std::string all;
  for (const Attribute& attribute : object.attributes) {
    const std::string text = attribute_text(attribute);
    if (text.empty() || (!only.empty() && attribute.name != only)) continue;
    if (!all.empty()) all += " · ";
    if (only.empty() && needs_its_name(attribute)) all += attribute.name + ": ";
    all += text;
  }
  return all;
}

}  // namespace

std::string attribute_text(const Attribute& attribute) {
  return attribute.kind == Attribute::Kind::label || attribute.kind == Attribute::Kind::text ? attribute.label : "";
}

LabelFormat::LabelFormat(std::string_view format) : words_(1) {
  constexpr std::size_t kMaxBytes = 1000;
  if (format.size() > kMaxBytes) {
    throw Error(Error::Kind::bad_setting, concat("label-format is longer than ", kMaxBytes, " bytes. Shorten it."));
  }
  while (!format.empty()) {
    const char letter = format.front();
    const bool is_doubled = format.starts_with("{{") || format.starts_with("}}");
    Word& word = words_.back();
    std::size_t length = is_doubled ? 2 : 1;
    if (letter == '{' && !is_doubled) {
      const std::size_t end = format.find('}');
      if (end == std::string_view::npos) {
        throw Error(Error::Kind::bad_setting, "label-format has a { with no }. Close it, or write {{ for a brace.");
      }
      word.push_back(field_named(trim(format.substr(1, end - 1))));
      length = end + 1;
    } else if (trim(format.substr(0, 1)).empty()) {
      words_.emplace_back();
    } else {
      if (word.empty() || word.back().field != Field::none) word.emplace_back();
      word.back().text += letter;
    }
    format.remove_prefix(length);
  }
  std::erase_if(words_, [](const Word& word) { return word.empty(); });
}

LabelFormat::Piece LabelFormat::field_named(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Field>, 6> kFields{{{"label", Field::label},
                                                                       {"class_id", Field::class_id},
                                                                       {"track_id", Field::track_id},
                                                                       {"confidence", Field::confidence},
                                                                       {"percent", Field::percent},
                                                                       {"attributes", Field::attributes}}};
  constexpr std::string_view kOneAttribute = "attributes.";
  std::string plain = lower_case(name);
  std::ranges::replace(plain, '-', '_');
  for (const auto& [known, field] : kFields) {
    if (plain == known) return {field};
  }
  if (plain.starts_with(kOneAttribute) && plain != kOneAttribute) {
    return {Field::attributes, std::string(name.substr(kOneAttribute.size()))};
  }
  throw Error(Error::Kind::bad_setting,
              concat("label-format has no field {", as_utf8(name),
                     "}. Use {label}, {class_id}, {track_id}, {confidence}, {percent}, {attributes} or "
                     "{attributes.NAME}, or write {{ for a brace."));
}

std::string LabelFormat::value_of(const Piece& piece, const Detection& object) {
  switch (piece.field) {
    case Field::label:
      return object.label;
    case Field::class_id:
      return object.class_id ? std::to_string(*object.class_id) : "";
    case Field::track_id:
      return object.track && object.track->id ? std::to_string(*object.track->id) : "";
    case Field::confidence:
      return two_decimals(object.confidence);
    case Field::percent:
      return std::to_string(in_hundredths(object.confidence)) + '%';
    case Field::attributes:
      return attributes_text(object, piece.text);
    case Field::none:
      break;
  }
  return piece.text;
}

bool LabelFormat::has(const Word& word, Field field) {
  return std::ranges::count(word, field, &Piece::field) > 0;
}

bool LabelFormat::shows_at(const Word& word, LabelDetail detail) {
  if (detail == LabelDetail::full || has(word, Field::track_id) || has(word, Field::attributes)) return true;
  return detail == LabelDetail::brief &&
         (has(word, Field::label) || !(has(word, Field::confidence) || has(word, Field::percent)));
}

std::vector<LabelWord> LabelFormat::words_for(const Detection& object, LabelDetail detail, bool with_attributes) const {
  std::vector<LabelWord> shown;
  bool says_something = false;
  for (const Word& word : words_) {
    if (!shows_at(word, detail)) continue;
    std::string text;
    bool has_field = false;
    bool has_value = false;
    for (const Piece& piece : word) {
      const std::string value = with_attributes || piece.field != Field::attributes ? value_of(piece, object) : "";
      has_field = has_field || piece.field != Field::none;
      has_value = has_value || (piece.field != Field::none && !value.empty());
      text += value;
    }
    says_something = says_something || has_value;
    if (has_value || !has_field)
      shown.push_back({std::move(text), has(word, Field::attributes) && !has(word, Field::label)});
  }
  if (says_something || detail == LabelDetail::full) return shown;
  return words_for(object, detail == LabelDetail::least ? LabelDetail::brief : LabelDetail::full, with_attributes);
}

}  // namespace gsttorch
