#include "engine/inference/input_writer.hpp"

#include <algorithm>
#include <cstddef>

#include "engine/backends/cpu/pixel_rows.hpp"
#include "engine/core/view.hpp"

namespace gsttorch {
namespace {

void write_padding(const Rect& picture, const Normalisation& normalisation, Size size, float* input) {
  if (picture.size() == size) return;
  std::vector<float> line(std::size_t{3} * size.width);
  for (std::size_t i = 0; i < line.size(); ++i) line[i] = normalisation(static_cast<int>(i % 3), normalisation.padding);
  for (int y = 0; y < size.height; ++y) {
    float* row = input + y * line.size();
    const bool beside_picture = y >= picture.y && y < picture.bottom();
    std::copy_n(line.data(), 3 * (beside_picture ? picture.x : size.width), row);
    if (beside_picture)
      std::copy_n(line.data(), 3 * (size.width - picture.right()), row + std::ptrdiff_t{3} * picture.right());
  }
}

}  // namespace

InputWriter::InputWriter(const Letterbox& letterbox, const ColourMatrix& to_rgb, const Normalisation& normalisation,
                         Size size, HostPointer<float> input)
    : letterbox_(letterbox), to_rgb_(to_rgb), normalisation_(normalisation), size_(size), input_(input.get()) {
  const Rect& target = letterbox.target;
  const Rect picture = intersection(target, whole(size).area);
  write_padding(picture, normalisation, size, input_);
  shown_ = letterbox.orientation.to_stored({picture.x - target.x, picture.y - target.y, picture.width, picture.height},
                                           letterbox.resized());
  for (std::vector<float>& row : components_) row.resize(rows::padded(shown_.width));
  line_.resize(3 * rows::padded(shown_.width));
}

void InputWriter::write(int row) {
  const auto place_of = [&](int column) {
    const Rect pixel = letterbox_.orientation.to_upright({column, row, 1, 1}, letterbox_.resized());
    return (std::ptrdiff_t{letterbox_.target.y + pixel.y} * size_.width + letterbox_.target.x + pixel.x) * 3;
  };
  float* first = input_ + place_of(shown_.x);
  const std::ptrdiff_t step = place_of(shown_.x + 1) - place_of(shown_.x);
  const bool fits_as_it_is = step == 3 && rows::padded(shown_.width) == static_cast<std::size_t>(shown_.width);
  rows::to_channels(components_, to_rgb_, normalisation_, fits_as_it_is ? first : line_.data());
  if (fits_as_it_is) return;
  if (step == 3) {
    std::copy_n(line_.data(), shown_.width * 3, first);
    return;
  }
  for (std::ptrdiff_t i = 0; i < shown_.width; ++i) std::copy_n(&line_[i * 3], 3, first + i * step);
}

}  // namespace gsttorch
