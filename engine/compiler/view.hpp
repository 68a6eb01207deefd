// Where a tensor's values lie in a buffer.
#pragma once

#include <optional>

#include "engine/compiler/plan_graph.hpp"

namespace gsttorch::plan {

std::int64_t count_of(const Shape& shape);

constexpr std::int64_t bytes_of(Type type) {
  return type == Type::f16 ? 2 : 4;
}

// Offsets and strides count values, not bytes.
struct View {
  int buffer = -1;
  Type type = Type::f16;
  std::int64_t offset = 0;
  Shape shape;
  Shape strides;

  // The distance from the buffer's start to just past the last value.
  std::int64_t reach() const;
  // Whether it is [B,C,H,W] in fp16, with each pixel's channels side by side from a multiple of that many values.
  bool is_image(int channel_multiple) const;

  // Whether it is in fp16, with the last dimension's values side by side from a multiple of that many values.
  bool has_rows(int multiple) const;
  // The rows along the last dimension as the pixels of [B,C,1,W]. Nothing if they would have to move.
  std::optional<View> rows_as_pixels() const;

  View sliced(const Slice& slice, std::int64_t length) const;
  View permuted(const std::vector<int>& order) const;
  View broadcast(const Shape& wanted) const;
  // Nothing if the values would have to move.
  std::optional<View> reshaped(const Shape& wanted) const;
};

View contiguous(int buffer, Type type, const Shape& shape);
// In fp16, and contiguous but that each row has room for a multiple of `multiple` values.
View padded_rows(int buffer, Shape shape, int multiple);
// Dimension 1 is the innermost, and has room for a multiple of `multiple` values.
View channels_last(int buffer, Type type, const Shape& shape, int multiple);

}  // namespace gsttorch::plan
