// Lets an element downstream learn which attributes will come. Each torchclassify adds its answer and passes it on.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "engine/core/detection.hpp"
#include "gst/base/owned.hpp"

namespace gsttorch {

inline constexpr const char* kAttributeQuery = "torchclassify-attributes";

struct AttributeOffer {
  std::string name;
  Attribute::Kind kind = Attribute::Kind::label;
  std::vector<std::string> labels;  // In the order of their ids. Empty for a text or an embedding.
  std::string within;               // The element's property. Empty if the attribute is the whole frame's.
};

inline bool is_attribute_query(GstQuery* query) {
  const GstStructure* fields = GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM ? gst_query_get_structure(query) : nullptr;
  return fields != nullptr && gst_structure_has_name(fields, kAttributeQuery) != FALSE;
}

// Each offer is a field that holds its name, its kind, its `within` and its labels.
inline void answer_attribute_query(GstQuery* query, const AttributeOffer& offer) {
  GVariantBuilder labels;
  g_variant_builder_init(&labels, G_VARIANT_TYPE_BYTESTRING_ARRAY);
  for (const std::string& label : offer.labels) g_variant_builder_add(&labels, "^ay", label.c_str());
  GVariant* value =
      g_variant_new("(^ayi^ayaay)", offer.name.c_str(), static_cast<int>(offer.kind), offer.within.c_str(), &labels);
  GstStructure* fields = gst_query_writable_structure(query);
  const TextPtr field(g_strdup_printf("attribute-%d", gst_structure_n_fields(fields)));
  gst_structure_set(fields, field.get(), G_TYPE_VARIANT, value, nullptr);
}

// The nearest element comes first. Another vendor's classifier is not in the list.
inline std::vector<AttributeOffer> query_attributes(GstPad* sink_pad) {
  const QueryPtr query(gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(kAttributeQuery)));
  gst_pad_peer_query(sink_pad, query.get());
  const GstStructure* fields = gst_query_get_structure(query.get());
  std::vector<AttributeOffer> offers(gst_structure_n_fields(fields));
  for (guint i = 0; i < offers.size(); ++i) {
    const gchar* name = nullptr;
    int kind = 0;
    const gchar* within = nullptr;
    const gchar** labels = nullptr;
    g_variant_get(g_value_get_variant(gst_structure_get_value(fields, gst_structure_nth_field_name(fields, i))),
                  "(^&ayi^&ay^a&ay)", &name, &kind, &within, &labels);
    offers[i] = {name, static_cast<Attribute::Kind>(kind), {}, within};
    for (const gchar** label = labels; *label != nullptr; ++label) offers[i].labels.emplace_back(*label);
    g_free(static_cast<void*>(labels));
  }
  return offers;
}

}  // namespace gsttorch
