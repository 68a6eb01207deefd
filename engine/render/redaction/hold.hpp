// Chooses the areas to redact: around each object, and where one was seen recently and has been missed since.
#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "engine/core/box.hpp"
#include "engine/core/detection.hpp"
#include "engine/core/frame.hpp"

namespace gsttorch {

using Seconds = std::chrono::duration<float>;

struct RedactionRules {
  float padding = 0;  // The share of a box's width and height that is added on each side.
  Seconds hold{};     // For how long a missed object stays hidden. Any hold at all outlasts one frame.
  float margin = 0;   // The share of an object's size by which its mask is grown, if its outline is hidden.
};

// An object that is hidden by its outline, in pixels.
struct OutlinedObject {
  Box box;
  Box reach;  // Around what is hidden.
};

// Needs no tracker. Its memory is bounded. One thread at a time.
class RedactionHold {
 public:
  // Call it for each frame, analysed or not, with the time since the one before.
  void advance(Seconds elapsed);
  // The areas to hide in an analysed frame. An outlined object gets none until it is missed.
  std::vector<Rect> update(std::span<const Detection> objects, Size frame, const RedactionRules& rules,
                           std::span<const OutlinedObject> outlined = {});
  // After a seek, only what is within the hold of the new place is kept.
  void note_seek();

 private:
  struct HeldBox {
    Box box;            // In fractions of the frame, so that it follows a change of size.
    float speed_x = 0;  // Frames' widths a second.
    float speed_y = 0;
    Seconds age{};
    bool missed_before = false;
  };

  static Box expected(const HeldBox& held);
  // Removes the held box that each fresh one most likely follows, if the fresh one's reach covers it.
  void replace_predecessors(std::span<HeldBox> fresh, std::span<const Box> reaches);
  // Gives `fresh` its speed, and returns whether `old` can go.
  static bool takes_over(HeldBox& fresh, const Box& reach, const HeldBox& old);
  void merge_surplus();

  std::vector<HeldBox> held_;  // Newest first.
};

}  // namespace gsttorch
