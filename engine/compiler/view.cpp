#include "engine/compiler/view.hpp"

#include <functional>
#include <numeric>

namespace gsttorch::plan {

std::int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

std::int64_t View::reach() const {
  std::int64_t last = offset;
  for (std::size_t i = 0; i < shape.size(); ++i) last += (shape[i] - 1) * strides[i];
  return last + 1;
}

bool View::is_image(int channel_multiple) const {
  if (type != Type::f16 || shape.size() != 4 || offset % channel_multiple != 0) return false;
  const auto aligned = [&](int i) { return shape[i] == 1 || strides[i] % channel_multiple == 0; };
  return (shape[1] == 1 || strides[1] == 1) && aligned(0) && aligned(2) && aligned(3);
}

bool View::has_rows(int multiple) const {
  for (std::size_t i = 0; i + 1 < shape.size(); ++i) {
    if (shape[i] > 1 && strides[i] % multiple != 0) return false;
  }
  return type == Type::f16 && offset % multiple == 0 && (shape.back() == 1 || strides.back() == 1);
}

std::optional<View> View::rows_as_pixels() const {
  const std::int64_t channels = shape.back();
  const std::int64_t pictures = shape.size() > 1 ? shape[0] : 1;
  const std::int64_t width = count_of(shape) / channels / pictures;
  const std::optional<View> rows = reshaped({pictures, width, channels});
  if (!rows) return std::nullopt;
  // Kernels are fastest if pixels are evenly spaced, so a dimension of one gets the stride that says so.
  const std::int64_t pixel = rows->strides[width > 1 ? 1 : 0];
  return View{buffer,
              type,
              offset,
              {pictures, channels, 1, width},
              {pictures > 1 ? rows->strides[0] : width * pixel, 1, width * pixel, pixel}};
}

View View::sliced(const Slice& slice, std::int64_t length) const {
  View part = *this;
  part.offset += slice.start * strides[slice.dimension];
  part.shape[slice.dimension] = length;
  part.strides[slice.dimension] *= slice.step;
  return part;
}

View View::permuted(const std::vector<int>& order) const {
  View turned = *this;
  for (std::size_t i = 0; i < order.size(); ++i) {
    turned.shape[i] = shape[order[i]];
    turned.strides[i] = strides[order[i]];
  }
  return turned;
}

View View::broadcast(const Shape& wanted) const {
  View spread{buffer, type, offset, wanted, Shape(wanted.size())};
  const std::size_t added = wanted.size() - shape.size();
  for (std::size_t i = 0; i < shape.size(); ++i) spread.strides[added + i] = shape[i] == 1 ? 0 : strides[i];
  return spread;
}

std::optional<View> View::reshaped(const Shape& wanted) const {
  // Dimensions that follow on from one another form a run, which can be divided up in any way.
  struct Run {
    std::int64_t length;
    std::int64_t stride;
  };
  std::vector<Run> runs;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    if (runs.empty() || runs.back().stride != shape[i] * strides[i]) runs.push_back({1, 0});
    runs.back() = {runs.back().length * shape[i], strides[i]};
  }
  View result{buffer, type, offset, wanted, Shape(wanted.size())};
  for (std::size_t i = wanted.size(); i-- > 0;) {
    if (wanted[i] == 1) continue;
    if (runs.empty() || runs.back().length % wanted[i] != 0) return std::nullopt;
    Run& run = runs.back();
    result.strides[i] = run.stride;
    run = {run.length / wanted[i], run.stride * wanted[i]};
    if (run.length == 1) runs.pop_back();
  }
  return result;
}

View contiguous(int buffer, Type type, const Shape& shape) {
  View view{buffer, type, 0, shape, Shape(shape.size())};
  std::exclusive_scan(shape.rbegin(), shape.rend(), view.strides.rbegin(), std::int64_t{1}, std::multiplies());
  return view;
}

View padded_rows(int buffer, Shape shape, int multiple) {
  const std::int64_t length = shape.back();
  shape.back() = (length + multiple - 1) / multiple * multiple;
  return contiguous(buffer, Type::f16, shape).sliced({static_cast<int>(shape.size()) - 1}, length);
}

View channels_last(int buffer, Type type, const Shape& shape, int multiple) {
  View view{buffer, type, 0, shape, Shape(shape.size(), 1)};
  std::int64_t stride = (shape[1] + multiple - 1) / multiple * multiple;
  for (std::size_t i = shape.size() - 1; i > 1; --i) {
    view.strides[i] = stride;
    stride *= shape[i];
  }
  view.strides[0] = stride;
  return view;
}

}  // namespace gsttorch::plan
