// An owning pointer for GIO's objects, which are not GstObjects.
#pragma once

#include <gio/gio.h>

#include <memory>

namespace gsttorch::camera {

struct GioUnref {
  void operator()(void* object) const { g_object_unref(object); }
};

template <class T>
using GioPtr = std::unique_ptr<T, GioUnref>;

}  // namespace gsttorch::camera
