#pragma once

#include <array>

#include "engine/render/redaction/hold.hpp"
#include "engine/render/redaction/patches.hpp"
#include "gst/base/settings.hpp"

namespace gsttorch {

inline GType overlay_mode_type() {
  // After the first, in the order of RedactionStyle.
  static constexpr std::array<GEnumValue, 5> kModes{{{0, "Draw a box and a label for each object", "boxes"},
                                                     {1, "Hide each object in a blur", "blur"},
                                                     {2, "Hide each object behind a few large tiles", "pixelate"},
                                                     {3, "Hide each object in black", "fill"},
                                                     {}}};
  static const GType type = g_enum_register_static("GstTorchOverlayMode", kModes.data());
  return type;
}

struct OverlaySettings {
  int mode = 0;
  std::string classes;
  float padding = 0;
  int hold_ms = 0;
  int wait_ms = 0;

  bool hides() const { return mode != 0; }
  RedactionStyle style() const { return static_cast<RedactionStyle>(mode - 1); }
  RedactionRules rules() const { return {padding, std::chrono::milliseconds(hold_ms)}; }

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
    };
    return all;
  }
};

}  // namespace gsttorch
