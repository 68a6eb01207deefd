#include "engine/render/overlay/label_format.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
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

// Joins what is left of a format. Brackets stay in pairs, and no separator is left with nothing to separate.
class LabelWriter {
 public:
  void begin_word(bool is_attribute) { next_word_ = LabelWord{"", is_attribute}; }

  void add_value(std::string_view value) {
    if (value.empty()) {
      follows_gap_ = true;
    } else {
      put(value);
    }
  }

  void add_plain(std::string_view text, bool shows) {
    follows_gap_ = follows_gap_ || !shows;
    while (!text.empty()) {
      const std::size_t separator = separator_length(text);
      const std::string_view letter = text.substr(0, std::max<std::size_t>(separator, 1));
      text.remove_prefix(letter.size());
      if (letter == ")" || letter == "]" || letter == "}") {
        close(letter, shows);
      } else if (letter == "(" || letter == "[" || letter == "{") {
        unwritten_ += letter;
        if (shows) put("");
      } else if (shows && separator == 0) {
        put(letter);
      } else if (shows && (!follows_gap_ || (!words_.empty() && unwritten_.empty()))) {
        const std::size_t loose = next_word_ ? 0 : loose_bytes_;
        put(letter);
        loose_bytes_ = loose + separator;
      }
    }
  }

  std::vector<LabelWord> finish() {
    drop_loose_separators();
    return std::move(words_);
  }

 private:
  static std::size_t separator_length(std::string_view text) {
    for (const std::string_view separator : {",", ":", ";", "|", "/", "-", "=", "·", "•", "–", "—"}) {
      if (text.starts_with(separator)) return separator.size();
    }
    return 0;
  }

  void put(std::string_view text) {
    if (next_word_) words_.push_back(*next_word_);
    next_word_.reset();
    open_brackets_ += unwritten_.size();
    words_.back().text.append(std::exchange(unwritten_, {})).append(text);
    loose_bytes_ = 0;
    follows_gap_ = false;
  }

  void close(std::string_view bracket, bool shows) {
    if (!unwritten_.empty()) {
      unwritten_.pop_back();
    } else if (open_brackets_ > 0 && follows_gap_) {
      drop_loose_separators();
      words_.back().text += bracket;
      --open_brackets_;
    } else if (shows) {
      put(bracket);
      open_brackets_ -= std::min<std::size_t>(open_brackets_, 1);
    }
  }

  void drop_loose_separators() {
    if (!follows_gap_ || loose_bytes_ == 0) return;
    std::string& text = words_.back().text;
    text.resize(text.size() - std::exchange(loose_bytes_, 0));
    if (text.empty()) words_.pop_back();
  }

  std::vector<LabelWord> words_;
  std::optional<LabelWord> next_word_;  // It is added with its first text.
  std::string unwritten_;               // Opening brackets that wait for something to enclose.
  std::size_t open_brackets_ = 0;
  std::size_t loose_bytes_ = 0;  // Of the separators that end the last word.
  bool follows_gap_ = false;     // Something has been left out since the last text.
};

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
  assign_owners();
}

// Plain text belongs to the next field, unless it ends a field's word or the format.
void LabelFormat::assign_owners() {
  std::size_t fields = 0;
  for (Word& word : words_) {
    for (Piece& piece : word) piece.owner = piece.field != Field::none ? fields++ : fields;
    if (word.size() > 1 && word.back().field == Field::none) --word.back().owner;
  }
  for (Word& word : words_) {
    if (fields > 0 && word.front().owner == fields) --word.front().owner;
  }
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
  std::vector<std::string> values;
  for (const Word& word : words_) {
    for (const Piece& piece : word) {
      if (piece.field == Field::none) continue;
      const bool shows = shows_at(word, detail) && (with_attributes || piece.field != Field::attributes);
      values.push_back(shows ? value_of(piece, object) : "");
    }
  }
  if (detail != LabelDetail::full && std::ranges::all_of(values, &std::string::empty)) {
    return words_for(object, detail == LabelDetail::least ? LabelDetail::brief : LabelDetail::full, with_attributes);
  }
  LabelWriter writer;
  for (const Word& word : words_) {
    writer.begin_word(has(word, Field::attributes) && !has(word, Field::label));
    for (const Piece& piece : word) {
      if (piece.field != Field::none) {
        writer.add_value(values[piece.owner]);
      } else {
        writer.add_plain(piece.text, values.empty() || !values[piece.owner].empty());
      }
    }
  }
  return writer.finish();
}

}  // namespace gsttorch
