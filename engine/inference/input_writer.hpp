#pragma once

#include <array>
#include <span>
#include <vector>

#include "engine/core/letterbox.hpp"

namespace gsttorch {

// Puts the rows of a resized picture into a model's input: converted, normalised and upright.
class InputWriter {
 public:
  // It writes the padding at once. The references must outlive it.
  InputWriter(const Letterbox& letterbox, const ColourMatrix& to_rgb, const Normalisation& normalisation, Size size,
              HostPointer<float> input);

  // The part of the resized picture that the input shows, before it is turned upright.
  const Rect& shown() const { return shown_; }

  // The caller fills these with the shown part of a row, and then calls write(). They are padded to whole vectors.
  std::span<float> component(int index) { return components_[index]; }
  void write(int row);

 private:
  const Letterbox& letterbox_;
  const ColourMatrix& to_rgb_;
  const Normalisation& normalisation_;
  Size size_;
  float* input_;
  Rect shown_;
  std::array<std::vector<float>, 3> components_;
  std::vector<float> line_;
};

}  // namespace gsttorch
