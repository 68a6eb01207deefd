// Lets an element downstream learn what the detectors can find. Each torchdetect adds its answer and passes it on.
#pragma once

#include "engine/labels/class_choice.hpp"
#include "gst/base/owned.hpp"

namespace gsttorch {

inline constexpr const char* kClassQuery = "torchdetect-classes";

inline bool is_class_query(GstQuery* query) {
  const GstStructure* fields = GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM ? gst_query_get_structure(query) : nullptr;
  return fields != nullptr && gst_structure_has_name(fields, kClassQuery) != FALSE;
}

// Each detector adds a field that lists the labels, each after + if it is reported and - if not.
inline void answer_class_query(GstQuery* query, const Vocabulary& vocabulary) {
  gchar** entries = g_new0(gchar*, vocabulary.labels.size() + 1);
  for (std::size_t i = 0; i < vocabulary.labels.size(); ++i) {
    entries[i] = g_strconcat(vocabulary.wanted[i] != 0 ? "+" : "-", vocabulary.labels[i].c_str(), nullptr);
  }
  GValue value = G_VALUE_INIT;
  g_value_take_boxed(g_value_init(&value, G_TYPE_STRV), static_cast<void*>(entries));
  GstStructure* fields = gst_query_writable_structure(query);
  const TextPtr name(g_strdup_printf("detector-%d", gst_structure_n_fields(fields)));
  gst_structure_take_value(fields, name.get(), &value);
}

// The nearest detector comes first. The list is empty if the objects come from another vendor's element.
inline std::vector<Vocabulary> query_classes(GstPad* sink_pad) {
  const QueryPtr query(gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(kClassQuery)));
  gst_pad_peer_query(sink_pad, query.get());
  const GstStructure* fields = gst_query_get_structure(query.get());
  std::vector<Vocabulary> detectors(gst_structure_n_fields(fields));
  for (guint i = 0; i < detectors.size(); ++i) {
    const GValue* value = gst_structure_get_value(fields, gst_structure_nth_field_name(fields, i));
    for (auto* const* entry = static_cast<gchar**>(g_value_get_boxed(value)); *entry != nullptr; ++entry) {
      detectors[i].wanted.push_back(**entry == '+' ? 1 : 0);
      detectors[i].labels.emplace_back(*entry + 1);
    }
  }
  return detectors;
}

}  // namespace gsttorch
