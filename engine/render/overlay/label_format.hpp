// The text of an object's label.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch {

inline constexpr const char* kDefaultLabelFormat = "{label} #{track_id} {confidence} {attributes}";

// How much of its text a label shows.
enum class LabelDetail : std::uint8_t {
  full,
  brief,  // It has no confidence, unless it would then be empty.
  least,  // It has only the track's id and the attributes, if there are any.
};

// Labels are set word by word, so that a cache holds a few of each word and not every combination.
struct LabelWord {
  std::string text;
  bool is_attribute = false;
  bool operator==(const LabelWord&) const = default;
};

// A class or a text as a label shows it. It is empty for an embedding, and if the classifier has not looked.
std::string attribute_text(const Attribute& attribute);

class LabelFormat {
 public:
  // The value of `label-format`: text with fields in braces. Throws Error.
  explicit LabelFormat(std::string_view format);
  LabelFormat() : LabelFormat(kDefaultLabelFormat) {}

  bool is_empty() const { return words_.empty(); }
  // Plain text is left out with its field, if that is empty or too detailed.
  std::vector<LabelWord> words_for(const Detection& object, LabelDetail detail, bool with_attributes = true) const;

 private:
  enum class Field : std::uint8_t { none, label, class_id, track_id, confidence, percent, attributes };

  struct Piece {
    Field field = Field::none;
    std::string text;       // With Field::attributes, the name of the only one to show.
    std::size_t owner = 0;  // The number of the field that it is, or that it belongs to.
  };
  using Word = std::vector<Piece>;

  static Piece field_named(std::string_view name);
  void assign_owners();
  static std::string value_of(const Piece& piece, const Detection& object);
  static bool has(const Word& word, Field field);
  static bool shows_at(const Word& word, LabelDetail detail);

  std::vector<Word> words_;
};

}  // namespace gsttorch
