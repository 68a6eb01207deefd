// A C++ value that rides on a buffer from one of our elements to another.
#pragma once

#include <gst/gst.h>

#include <array>
#include <memory>
#include <vector>

#include "engine/core/text.hpp"
#include "gst/meta/pooled_relations.hpp"

namespace gsttorch {

// `Value::kMetaName` names the meta. Copies of a buffer share the value, and it is never serialised.
template <class Value>
class PrivateMeta {
 public:
  // These two need a writable buffer.
  static void add(GstBuffer* buffer, Value value) {
    auto shared = std::make_shared<const Value>(std::move(value));
    value_of(gst_buffer_add_meta(buffer, info(), nullptr)) = std::move(shared);
  }

  static void remove(GstBuffer* buffer) {
    while (GstMeta* meta = gst_buffer_get_meta(buffer, info()->api)) {
      if (gst_buffer_remove_meta(buffer, meta) == FALSE) return;
    }
  }

  // Oldest first.
  static std::vector<const Value*> all(GstBuffer* buffer) {
    std::vector<const Value*> values;
    gpointer state = nullptr;
    while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer, &state, info()->api)) {
      values.push_back(value_of(meta).get());
    }
    return values;
  }

 private:
  struct Meta {
    GstMeta parent;
    std::shared_ptr<const Value> value;
  };

  static std::shared_ptr<const Value>& value_of(GstMeta* meta) { return reinterpret_cast<Meta*>(meta)->value; }

  static const GstMetaInfo* info() {
    static const GstMetaInfo* const registered = register_meta();
    return registered;
  }

  static const GstMetaInfo* register_meta() {
    // The tests link a second copy of this code.
    if (const GstMetaInfo* known = gst_meta_get_info(Value::kMetaName)) return known;
    const auto init = [](GstMeta* meta, gpointer /*params*/, GstBuffer* /*buffer*/) -> gboolean {
      std::construct_at(&value_of(meta));
      return TRUE;
    };
    const auto release = [](GstMeta* meta, GstBuffer* /*buffer*/) { std::destroy_at(&value_of(meta)); };
    const auto transform = [](GstBuffer* to, GstMeta* meta, GstBuffer* /*from*/, GQuark type,
                              gpointer /*data*/) -> gboolean {
      // A filter has just copied the relation meta, which is older than this one, to a buffer of its own pool.
      keep_relations_out_of_pool(to);
      if (!GST_META_TRANSFORM_IS_COPY(type)) return FALSE;
      GstMeta* copy = gst_buffer_add_meta(to, meta->info, nullptr);
      if (copy != nullptr) value_of(copy) = value_of(meta);
      return copy != nullptr ? TRUE : FALSE;
    };
    // With no tags, filters copy it whatever they do to the picture.
    std::array<const gchar*, 1> tags{};
    const GType api = gst_meta_api_type_register(concat(Value::kMetaName, "API").c_str(), tags.data());
    return gst_meta_register(api, Value::kMetaName, sizeof(Meta), init, release, transform);
  }
};

}  // namespace gsttorch
