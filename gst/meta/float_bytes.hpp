// Floats as GBytes, which C and Python can both read.
#pragma once

#include <glib.h>

#include <memory>
#include <vector>

namespace gsttorch {

struct BytesUnref {
  void operator()(GBytes* bytes) const { g_bytes_unref(bytes); }
};
using BytesPtr = std::unique_ptr<GBytes, BytesUnref>;

// The bytes keep the values alive, and do not copy them.
inline BytesPtr shared_bytes(const std::shared_ptr<const std::vector<float>>& values) {
  using Holder = std::shared_ptr<const std::vector<float>>;
  const auto release = [](gpointer holder) { std::default_delete<Holder>()(static_cast<Holder*>(holder)); };
  return BytesPtr(g_bytes_new_with_free_func(values->data(), values->size() * sizeof(float), release,
                                             std::make_unique<Holder>(values).release()));
}

}  // namespace gsttorch
