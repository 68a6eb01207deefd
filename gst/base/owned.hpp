// Owning pointers for GStreamer's reference-counted types. Each holds one reference.
#pragma once

#include <gst/gst.h>

#include <memory>

namespace gsttorch {

struct MiniObjectUnref {
  void operator()(void* object) const { gst_mini_object_unref(static_cast<GstMiniObject*>(object)); }
};

struct ObjectUnref {
  void operator()(void* object) const { gst_object_unref(object); }
};

struct TextFree {
  void operator()(gchar* text) const { g_free(text); }
};

template <class T>
using MiniPtr = std::unique_ptr<T, MiniObjectUnref>;
template <class T>
using ObjectPtr = std::unique_ptr<T, ObjectUnref>;

using BufferPtr = MiniPtr<GstBuffer>;
using CapsPtr = MiniPtr<GstCaps>;
using EventPtr = MiniPtr<GstEvent>;
using QueryPtr = MiniPtr<GstQuery>;
using TextPtr = std::unique_ptr<gchar, TextFree>;

// GStreamer has no constant for empty memory flags.
inline constexpr auto kPlainMemory = static_cast<GstMemoryFlags>(0);

// Returns a buffer whose metadata may be changed. Its pixels may still be shared.
inline BufferPtr writable(BufferPtr buffer) {
  if (gst_buffer_is_writable(buffer.get()) != FALSE) return buffer;
  BufferPtr copy(gst_buffer_copy(buffer.get()));
  // A pool throws away a buffer that comes back while its memory is in use, and allocates another.
  if (buffer->pool != nullptr) gst_buffer_add_parent_buffer_meta(copy.get(), buffer.get());
  return copy;
}

}  // namespace gsttorch
