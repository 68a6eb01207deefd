// A line of words on a plate with round corners.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/render/overlay/canvas.hpp"
#include "engine/render/overlay/label_format.hpp"

namespace gsttorch {

class Label {
 public:
  Label(std::span<const LabelWord> words, int letter_pixels);

  // Its sides are even. It has no size if it has no words.
  Size size() const { return size_; }
  // Attributes get a dark plate, and the other words one of `colour`. The place is upright and even.
  void draw(Canvas& canvas, int x, int y, const Triple& colour) const;

 private:
  // Words that share a plate.
  struct Section {
    bool is_dark = false;
    int width = 0;
    std::vector<std::shared_ptr<const TextBitmap>> words;
  };

  int padding_;
  Size size_;
  std::vector<Section> sections_;
};

}  // namespace gsttorch
