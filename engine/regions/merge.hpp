// Makes one list of the objects that a model found in several overlapping views of a frame.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/core/detection.hpp"

namespace gsttorch {

struct ViewObjects {
  Box window;  // What the model saw.
  std::vector<Detection> objects;
};

struct MergedObject {
  Detection object;
  std::vector<int> views;  // Those that saw it, by their index, in rising order.
};

struct MergedViews {
  std::vector<MergedObject> objects;
  // The pieces that were taken for parts of another object. They may be objects of their own, so redaction hides them.
  std::vector<Detection> fragments;
};

enum class ViewKind : std::uint8_t {
  tile,  // Its edges lie anywhere, so two pieces that meet at an edge are one object.
  crop,  // Its edges follow its parent, so two objects that fill neighbouring crops are still two.
};

// An object that some view saw whole keeps that view's geometry, and any other is joined from its pieces. Objects that
// one view tells apart stay apart. `picture` holds all the windows, and its edges cut nothing. The most confident
// objects come first. If there are more than `wanted`, so are the results, but the faintest may be missing.
MergedViews merge_views(std::span<const ViewObjects> views, const Box& picture, ViewKind kind, std::size_t wanted);

}  // namespace gsttorch
