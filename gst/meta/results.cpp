#include "gst/meta/results.hpp"

#include "gst/base/owned.hpp"
#include "gst/meta/metadata.hpp"
#include "gst/meta/private_meta.hpp"

namespace gsttorch {
namespace {

constexpr const char* kStreamNameQuery = "GstTorchStreamName";

struct Counted {
  static constexpr const char* kMetaName = "GstTorchZoneReport";
  ZoneReport report;
};

}  // namespace

void attach_zone_report(GstBuffer* buffer, ZoneReport report) {
  PrivateMeta<Counted>::add(buffer, {std::move(report)});
}

std::optional<ZoneReport> read_zone_report(GstBuffer* buffer) {
  const std::vector<const Counted*> parts = PrivateMeta<Counted>::all(buffer);
  if (parts.empty()) return std::nullopt;
  ZoneReport all;
  for (const Counted* part : parts) {
    all.zones.insert(all.zones.end(), part->report.zones.begin(), part->report.zones.end());
    all.events.insert(all.events.end(), part->report.events.begin(), part->report.events.end());
  }
  return all;
}

FrameRecord read_record(GstBuffer* buffer, Size frame) {
  FrameObjects found = read_objects(buffer, frame);
  FrameRecord record;
  record.size = frame;
  record.inferred = found.analysis == Analysis::inferred;
  record.objects = std::move(found.objects);
  record.attributes = std::move(found.attributes);
  record.tracked = found.tracked;
  record.counted = read_zone_report(buffer);
  return record;
}

std::optional<std::string> query_stream_name(GstPad* source_pad) {
  const QueryPtr query(gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(kStreamNameQuery)));
  if (gst_pad_peer_query(source_pad, query.get()) == FALSE) return std::nullopt;
  const char* name = gst_structure_get_string(gst_query_get_structure(query.get()), "name");
  return name != nullptr ? std::optional<std::string>(name) : std::nullopt;
}

bool answer_stream_name_query(GstQuery* query, const std::string& name) {
  const GstStructure* asked = GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM ? gst_query_get_structure(query) : nullptr;
  if (asked == nullptr || gst_structure_has_name(asked, kStreamNameQuery) == FALSE) return false;
  const TextPtr valid(g_utf8_make_valid(name.c_str(), -1));
  gst_structure_set(gst_query_writable_structure(query), "name", G_TYPE_STRING, valid.get(), nullptr);
  return true;
}

}  // namespace gsttorch
