#pragma once

#include <array>

#include "engine/render/overlay/style.hpp"
#include "engine/render/redaction/hold.hpp"
#include "engine/render/redaction/margin.hpp"
#include "engine/render/redaction/patches.hpp"
#include "gst/base/settings.hpp"

namespace gsttorch {

inline GType overlay_mode_type() {
  // After the first, in the order of RedactionStyle.
  static constexpr std::array<GEnumValue, 5> kModes{{{0, "Draw each object and its label", "boxes"},
                                                     {1, "Hide each object in a blur", "blur"},
                                                     {2, "Hide each object behind a few large tiles", "pixelate"},
                                                     {3, "Hide each object in black", "fill"},
                                                     {}}};
  static const GType type = g_enum_register_static("GstTorchOverlayMode", kModes.data());
  return type;
}

inline GType mask_shape_type() {
  static constexpr std::array<GEnumValue, 3> kShapes{
      {{0, "Hide each object's box", "box"},
       {1, "Hide each object's segmentation mask or rotated box, where the model gives one", "outline"},
       {}}};
  static const GType type = g_enum_register_static("GstTorchMaskShape", kShapes.data());
  return type;
}

struct OverlaySettings {
  int mode = 0;
  std::string classes;
  float padding = 0;
  int hold_ms = 0;
  int wait_ms = 0;
  int shape = 0;
  float margin = 0;
  float size = 0;
  std::string colours;
  std::string label_format;
  int trail_ms = 0;
  std::string parts;

  bool hides() const { return mode != 0; }
  RedactionStyle style() const { return static_cast<RedactionStyle>(mode - 1); }
  RedactionRules rules() const { return {padding, std::chrono::milliseconds(hold_ms), margin}; }
  bool follows_outlines() const { return shape != 0; }
  // Throws Error.
  OverlayStyle overlay_style() const {
    return {size, Palette(colours), LabelFormat(label_format), static_cast<float>(trail_ms) / 1000, parse_parts(parts)};
  }

  static const std::vector<Property<OverlaySettings>>& properties() {
    static const std::vector<Property<OverlaySettings>> all{
        {g_param_spec_enum("mode", "Mode", "What to do to each object", overlay_mode_type(), 0, kWhilePlaying),
         &OverlaySettings::mode},
        {g_param_spec_string("classes", "Classes",
                             "Names or ids of the classes to draw or hide, comma-separated; all if unset", nullptr,
                             kWhilePlaying),
         &OverlaySettings::classes},
        {g_param_spec_float("mask-padding", "Mask padding",
                            "The share of a box's width and height that its mask adds on each side", 0, 2, 0.2F,
                            kWhilePlaying),
         &OverlaySettings::padding},
        {g_param_spec_int("mask-hold", "Mask hold", "The milliseconds for which a missed object stays hidden", 0,
                          60'000, 1000, kWhilePlaying),
         &OverlaySettings::hold_ms},
        {g_param_spec_int(
             "mask-wait", "Mask wait",
             "The most milliseconds between two inferred frames for the skipped ones to wait and get masks", 0, 10'000,
             2000, kWhilePlaying),
         &OverlaySettings::wait_ms},
        {g_param_spec_enum("mask-shape", "Mask shape", "What is hidden of each object", mask_shape_type(), 0,
                           kWhilePlaying),
         &OverlaySettings::shape},
        {g_param_spec_float("mask-margin", "Mask margin",
                            "The share of an object's size by which its segmentation mask is grown to hide it", 0, 1,
                            kDefaultOutlineMargin, kWhilePlaying),
         &OverlaySettings::margin},
        {g_param_spec_float("size", "Size", "The size of lines and text, relative to what suits the frame", 0.25F, 8, 1,
                            kWhilePlaying),
         &OverlaySettings::size},
        {g_param_spec_string("colors", "Colors",
                             "How to colour objects: class, track, a list of colours, or a list of CLASS=COLOUR",
                             "class", kWhilePlaying),
         &OverlaySettings::colours},
        {g_param_spec_string("label-format", "Label format",
                             "The text of a label, with {label}, {class_id}, {track_id}, {confidence}, {percent}, "
                             "{attributes} and {attributes.NAME}; empty for none",
                             kDefaultLabelFormat, kWhilePlaying),
         &OverlaySettings::label_format},
        {g_param_spec_int("trail-length", "Trail length", "The milliseconds of a track's path that its trail shows", 0,
                          60'000, kDefaultTrailMs, kWhilePlaying),
         &OverlaySettings::trail_ms},
        {g_param_spec_string("draw", "Draw",
                             "The parts to draw, comma-separated: boxes, masks, keypoints, labels, attributes, trails "
                             "and zones; all if unset",
                             nullptr, kWhilePlaying),
         &OverlaySettings::parts},
    };
    return all;
  }
};

}  // namespace gsttorch
