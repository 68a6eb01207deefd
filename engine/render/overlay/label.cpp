#include "engine/render/overlay/label.hpp"

#include <algorithm>

namespace gsttorch {

Label::Label(std::span<const LabelWord> words, int letter_pixels)
    : padding_(2 * std::max(1, (letter_pixels + 2) / 12)) {
  for (const LabelWord& word : words) {
    if (sections_.empty() || sections_.back().is_dark != word.is_attribute) {
      sections_.push_back({word.is_attribute, 2 * padding_});
    }
    Section& section = sections_.back();
    const Size size = section.words.emplace_back(render_text(word.text, letter_pixels))->size;
    section.width += size.width;
    size_.height = size.height;
  }
  for (const Section& section : sections_) size_.width += section.width;
}

void Label::draw(Canvas& canvas, int x, int y, const Triple& colour) const {
  constexpr float kRoundness = 0.24F;
  const Rect plate{x, y, size_.width, size_.height};
  const bool is_light = 0.299F * colour[0] + 0.587F * colour[1] + 0.114F * colour[2] > 120;
  for (const Section& section : sections_) {
    canvas.add_plate(plate, {x, y, section.width, size_.height}, kRoundness * static_cast<float>(size_.height),
                     section.is_dark ? Brush{mixed(kNearBlack, colour, 0.12F)} : Brush{colour});
    int pen = x + padding_;
    for (const auto& word : section.words) {
      canvas.add_text(word, pen, y, is_light && !section.is_dark ? kNearBlack : kWhite);
      pen += word->size.width;
    }
    x += section.width;
  }
}

}  // namespace gsttorch
