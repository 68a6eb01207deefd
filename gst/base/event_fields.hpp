// Writes and reads the strings in our custom events.
#pragma once

#include <string>

#include "gst/base/owned.hpp"

namespace gsttorch {

// A structure's strings must be UTF-8, but paths need not be.
inline void set_text_field(GstStructure* fields, const char* name, const std::string& text) {
  const TextPtr valid(g_utf8_make_valid(text.c_str(), -1));
  gst_structure_set(fields, name, G_TYPE_STRING, valid.get(), nullptr);
}

// Returns an empty string if the field is missing.
inline std::string text_field(GstEvent* event, const char* name) {
  const char* text = gst_structure_get_string(gst_event_get_structure(event), name);
  return text != nullptr ? text : "";
}

}  // namespace gsttorch
