#include "tests/support/samples.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "cuda/portable/filtering.hpp"
#include "engine/core/colour.hpp"

namespace gsttorch::test {
namespace {

constexpr Subsampling kCentred{1, false};
constexpr Subsampling kCosited{1, true};
constexpr Colourimetry kBt709{Colourimetry::Model::yuv, 0.2126, 0.0722, {16, 128, 128}, {219, 224, 224}};
constexpr Colourimetry kJpeg{Colourimetry::Model::yuv, 0.299, 0.114, {0, 128, 128}, {255, 255, 255}};
constexpr Colourimetry kTenBit{Colourimetry::Model::yuv, 0.2627, 0.0593, {64, 512, 512}, {876, 896, 896}};

NamedFormat make(const char* name, std::array<Component, 3> components, const Colourimetry& colours, int depth = 8) {
  PixelFormat format{components, depth > 8 ? 2 : 1, depth, depth > 8 ? 16 - depth : 0};
  set_colourimetry(format, colours);
  return {name, format};
}

std::vector<Shape> shapes_for(const std::string& layout, int candidates, int classes) {
  if (layout == "yolov8") return {{1, 4 + classes, candidates}};
  if (layout == "end2end") return {{1, candidates, 6}};
  if (layout == "detr") return {{1, candidates, classes + 1}, {1, candidates, 4}};
  if (layout == "rtdetr") return {{1, candidates, classes}, {1, candidates, 4}};
  return {{1, candidates, 5 + classes}};
}

}  // namespace

const std::vector<NamedFormat>& sample_formats() {
  static const std::vector<NamedFormat> formats{
      make("NV12", {{{0, 0, 1}, {1, 0, 2, kCosited, kCentred}, {1, 1, 2, kCosited, kCentred}}}, kBt709),
      make("I420", {{{0, 0, 1}, {1, 0, 1, kCentred, kCentred}, {2, 0, 1, kCentred, kCentred}}}, kJpeg),
      make("YUY2", {{{0, 0, 2}, {0, 1, 4, kCosited}, {0, 3, 4, kCosited}}}, kBt709),
      make("P010", {{{0, 0, 2}, {1, 0, 4, kCosited, kCosited}, {1, 2, 4, kCosited, kCosited}}}, kTenBit, 10),
      make("RGB", {{{0, 0, 3}, {0, 1, 3}, {0, 2, 3}}}, {}),
      make("xBGR", {{{0, 3, 4}, {0, 2, 4}, {0, 1, 4}}}, {}),
      make("GRAY8", {}, {.model = Colourimetry::Model::grey}),
  };
  return formats;
}

const PixelFormat& sample_format(const std::string& name) {
  return std::ranges::find(sample_formats(), name, &NamedFormat::name)->pixels;
}

const std::vector<Size>& sample_sizes() {
  static const std::vector<Size> sizes{{1, 1}, {2, 3}, {3, 301}, {317, 1}, {96, 64}, {161, 97}, {643, 363}};
  return sizes;
}

Picture::Picture(const PixelFormat& format, Size size, int row_padding, unsigned seed) : format_(format), size_(size) {
  for (int i = 0; i < kMaxPlanes; ++i) {
    const Size extent = plane_extent(format, size, i);
    if (extent.height == 0) continue;
    offsets_[i] = std::ssize(bytes_) + row_padding;
    strides_[i] = extent.width + row_padding;
    bytes_.resize(offsets_[i] + strides_[i] * (extent.height - 1) + extent.width);
  }
  bytes_.shrink_to_fit();
  std::mt19937 random(seed);
  for (std::uint8_t& byte : bytes_) byte = static_cast<std::uint8_t>(random());
}

void Picture::fill(Rect area, const Triple& rgb) {
  const HostFrame view = frame();
  const Triple samples = format_.from_rgb(rgb);
  for (int i = 0; i < 3; ++i) {
    const Component& component = format_.components[i];
    const int value = std::clamp(static_cast<int>(std::lround(samples[i])), 0, (1 << format_.depth) - 1);
    for (int y = area.y; y < area.bottom(); ++y) {
      for (int x = area.x; x < area.right(); ++x) {
        view.store(component, x >> component.across.shift, y >> component.down.shift, value << format_.unused_low_bits);
      }
    }
  }
}

std::vector<float> plain_letterbox(const HostFrame& frame, const Letterbox& letterbox,
                                   const Normalisation& normalisation, Size input, Interpolation interpolation) {
  std::vector<float> values;
  for (int y = 0; y < input.height; ++y) {
    for (int x = 0; x < input.width; ++x) {
      const Triple pixel = is_filtered(letterbox, interpolation)
                               ? filtered_pixel(frame, letterbox, interpolation, normalisation, x, y)
                               : input_pixel(frame, letterbox, normalisation, x, y);
      values.insert(values.end(), pixel.begin(), pixel.end());
    }
  }
  return values;
}

float largest_difference(std::span<const float> a, std::span<const float> b) {
  float largest = a.size() == b.size() ? 0 : INFINITY;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    largest = std::isnan(a[i] - b[i]) ? INFINITY : std::max(largest, std::abs(a[i] - b[i]));
  }
  return largest;
}

Orientation sample_orientation(unsigned index) {
  return {(index & 1U) != 0, (index & 2U) != 0, (index & 4U) != 0};
}

std::vector<PlainTensor> filled(const std::vector<Shape>& shapes, float value) {
  std::vector<PlainTensor> outputs;
  outputs.reserve(shapes.size());
  for (const Shape& shape : shapes) {
    outputs.push_back({shape, std::vector(std::accumulate(shape.begin(), shape.end(), 1L, std::multiplies()), value)});
  }
  return outputs;
}

SampleOutput::SampleOutput(const std::string& layout, int images, int candidates, int classes, unsigned seed) {
  const bool has_logits = layout == "detr" || layout == "rtdetr";
  const std::vector<Shape> shapes = shapes_for(layout, candidates, classes);
  const Size input = has_logits ? Size{1, 1} : Size{96, 64};
  mapping = match_layout(std::array{layout}, {filled(shapes, 0), input, classes}).second;
  std::mt19937 random(seed);
  const auto step = [&](unsigned steps) { return static_cast<float>(random() % steps); };
  // Scores in sixty-fourths and boxes in whole pixels, which every device computes with exactly.
  for (const Shape& shape : shapes) {
    std::vector<float>& tensor = tensors.emplace_back(images * shape[1] * shape[2]);
    for (float& value : tensor) value = layout == "detr" ? step(1U << 20) / 65536 : step(64) / 64;
  }
  if (layout == "yolox") return;
  for (std::size_t i = 5; layout == "end2end" && i < tensors[0].size(); i += 6) tensors[0][i] = step(classes);
  const TableLocation& boxes = mapping.boxes;
  for (int image = 0; image < images; ++image) {
    for (int row = 0; row < candidates; ++row) {
      for (int column = 0; column < 4; ++column) {
        tensors[boxes.output][image * boxes.image_stride + row * boxes.row_stride + column * boxes.column_stride] =
            column < 2 ? step(200) : 40 + step(40);
      }
    }
  }
}

DetectionTables<Space::host> SampleOutput::tables() const {
  Outputs<Space::host> outputs;
  for (const std::vector<float>& tensor : tensors) outputs.emplace_back(tensor.data());
  return mapping.bind(outputs);
}

}  // namespace gsttorch::test
