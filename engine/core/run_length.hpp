// Masks as COCO's run lengths, which pycocotools reads.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/mask.hpp"

namespace gsttorch {

// A frame's pixels, column by column from the left. The runs are outside and inside the mask in turn, and add up to the
// frame. Only the first, which is outside, may be empty.
struct RunLengths {
  Size frame;
  std::vector<std::uint32_t> counts;
  bool operator==(const RunLengths&) const = default;
};

// The pixels of an object with this mask and box. The time grows with the length of its outline, not with its area.
RunLengths run_lengths_of(const Mask& mask, const Box& box, Size frame);

// The "counts" of COCO's compressed form.
std::string compress_runs(const RunLengths& runs);
// Empty if the text is not such a form, or its runs do not add up to the frame.
std::optional<RunLengths> decompress_runs(std::string_view text, Size frame);

// The runs inside the mask, each cut at the frame's lower edge to a rectangle that is one pixel wide.
std::vector<Rect> strips_of(const RunLengths& runs);
// A mask with a cell for each pixel of the smallest rectangle around the runs, and a margin of one.
Mask mask_of(const RunLengths& runs);

}  // namespace gsttorch
