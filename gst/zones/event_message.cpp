#include "gst/zones/event_message.hpp"

#include "gst/base/owned.hpp"

namespace gsttorch {
namespace {

GstStructure* describe_attribute(const Attribute& attribute) {
  if (attribute.kind == Attribute::Kind::skipped) {
    return gst_structure_new("attribute", "skipped", G_TYPE_BOOLEAN, TRUE, nullptr);
  }
  const bool is_text = attribute.kind == Attribute::Kind::text;
  const TextPtr answer(g_utf8_make_valid(attribute.label.c_str(), -1));
  GstStructure* fields = gst_structure_new("attribute", is_text ? "text" : "label", G_TYPE_STRING, answer.get(),
                                           "confidence", G_TYPE_DOUBLE, double{attribute.confidence}, nullptr);
  if (!is_text) gst_structure_set(fields, "class-id", G_TYPE_INT, attribute.class_id.value_or(-1), nullptr);
  return fields;
}

// It takes `inner` over.
void add_structure(GstStructure* outer, const std::string& name, GstStructure* inner) {
  GValue value = G_VALUE_INIT;
  g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), inner);
  gst_structure_take_value(outer, TextPtr(g_utf8_make_valid(name.c_str(), -1)).get(), &value);
}

}  // namespace

GstStructure* describe_event(const ZoneEvent& event, const std::string& stream) {
  const TextPtr label(g_utf8_make_valid(event.label.c_str(), -1));
  // clang-format off
  GstStructure* fields = gst_structure_new("torchzones-event",
      "id", G_TYPE_STRING, event.id.c_str(),
      "stream", G_TYPE_STRING, stream.c_str(),
      "time", G_TYPE_STRING, event.time.c_str(),
      "pts", G_TYPE_UINT64, guint64{event.pts.value_or(GST_CLOCK_TIME_NONE)},
      "type", G_TYPE_STRING, event.type(),
      "zone", G_TYPE_STRING, event.zone->name.c_str(),
      "direction", G_TYPE_STRING, event.direction(),
      "track-id", G_TYPE_UINT64, guint64{event.track_id},
      "label", G_TYPE_STRING, label.get(),
      "class-id", G_TYPE_INT, event.class_id.value_or(-1),
      "in", G_TYPE_UINT64, guint64{event.totals.in},
      "out", G_TYPE_UINT64, guint64{event.totals.out},
      nullptr);
  // clang-format on
  if (!event.zone->is_line()) {
    gst_structure_set(fields, "occupancy", G_TYPE_UINT64, guint64{event.totals.occupancy()}, nullptr);
  }
  if (!event.source.empty()) gst_structure_set(fields, "source", G_TYPE_STRING, event.source.c_str(), nullptr);
  if (event.dwell_seconds) gst_structure_set(fields, "dwell-seconds", G_TYPE_DOUBLE, *event.dwell_seconds, nullptr);
  if (event.speed_kmh) gst_structure_set(fields, "speed-kmh", G_TYPE_DOUBLE, *event.speed_kmh, nullptr);
  if (!event.attributes.empty()) {
    GstStructure* attributes = gst_structure_new_empty("attributes");
    for (const Attribute& each : event.attributes) add_structure(attributes, each.name, describe_attribute(each));
    add_structure(fields, "attributes", attributes);
  }
  return fields;
}

}  // namespace gsttorch
