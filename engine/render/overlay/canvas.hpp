// Collects the figures of a drawing. Objects are drawn where they are stored, and text as the viewer will see it.
#pragma once

#include <memory>
#include <unordered_map>
#include <utility>

#include "engine/core/view.hpp"
#include "engine/render/drawing.hpp"
#include "engine/render/lettering.hpp"

namespace gsttorch {

struct Brush {
  Triple colour{};  // RGB, to 255.
  float fill = 1;   // The opacity of the inside.
  float edge_width = 0;
  float edge = 1;  // The opacity of the edge, which lies inside the outline.
};

inline constexpr Triple kWhite{255, 255, 255};
inline constexpr Triple kNearBlack{16, 18, 24};

Triple mixed(const Triple& from, const Triple& to, float share);

// "Upright" coordinates are those of the view as it is shown. That picture has even sides.
class Canvas {
 public:
  Canvas(Size frame, const View& view, const PixelFormat& format);

  Size upright_size() const { return view_.orientation.turn(view_.area.size()); }
  bool is_grey() const { return distinct_components(format_) == 1; }

  // The whole cells of the view that a box touches.
  Rect snapped(const Box& stored) const;
  Rect to_upright(const Rect& stored) const;
  Position to_upright(Position stored) const;
  Position to_stored(Position upright) const;

  // The cells of the view that lie wholly in a box.
  Rect cells_within(const Box& stored) const;
  // Keeps what add() and add_mask() draw from now on within these cells.
  void clip_to(const Rect& cells) { clip_ = cells; }
  void end_clip() { clip_ = limit_; }

  // These two take stored coordinates.
  void add(const RoundedRect& rect, const Brush& brush);
  void add_mask(const Mask& mask, const Box& box, const Brush& brush);

  // These two take upright coordinates, which must be even. Only `part` of the plate is drawn.
  void add_plate(const Rect& plate, const Rect& part, float radius, const Brush& brush);
  void add_text(const std::shared_ptr<const TextBitmap>& text, int x, int y, const Triple& colour);

  Drawing finish() { return std::move(drawing_); }

 private:
  Rect to_stored(const Rect& upright) const;
  Samples samples_for(const Triple& rgb) const;
  void add_figure(const Contour& contour, const Rect& area, const Brush& brush);

  View view_;   // Its area is grown to even corners, so it may pass the frame's edge.
  Rect limit_;  // The part of that which lies in the frame.
  Rect clip_;
  PixelFormat format_;
  std::unordered_map<std::shared_ptr<const TextBitmap>, int> letter_offsets_;
  Drawing drawing_;
};

}  // namespace gsttorch
