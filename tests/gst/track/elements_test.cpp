// torchtrack and torchzones in pipelines.
#include <gst/analytics/analytics.h>

#include <nlohmann/json.hpp>

#include "engine/analytics/zones/zone_result.hpp"
#include "engine/core/text.hpp"
#include "gst/base/stream_clock.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr GstClockTime kStep = 100 * GST_MSECOND;
constexpr Size kSize{256, 192};
constexpr const char* kZones = R"({"version": 1, "zones": [{"name": "door", "line": [[0.5, 1], [0.5, 0]]},
    {"name": "right", "polygon": [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]}]})";

Rect place(int frame) {
  return {20 + 10 * frame, 60, 60, 70};
}

void push_at(const Pipeline& pipeline, BufferPtr buffer, int frame) {
  GstAppSrc* source = GST_APP_SRC(pipeline.element("in"));
  gst_app_src_set_caps(source, CapsPtr(gst_caps_from_string(kNv12)).get());
  GST_BUFFER_PTS(buffer.get()) = frame * kStep;
  gst_app_src_push_buffer(source, buffer.release());
}

// A red square walks to the right, over the middle between frames 7 and 8.
std::vector<Received> walk(const Pipeline& pipeline, int frames) {
  pipeline.play();
  for (int frame = 0; frame < frames; ++frame) push_at(pipeline, draw_frame(kNv12, {{place(frame)}}), frame);
  pipeline.end();
  return pipeline.pull_all();
}

// As another vendor's detector would leave it.
BufferPtr detected(const std::vector<Rect>& boxes) {
  BufferPtr buffer = draw_frame(kNv12, {});
  GstAnalyticsRelationMeta* relations = gst_buffer_add_analytics_relation_meta(buffer.get());
  for (const auto& [x, y, width, height] : boxes) {
    GstAnalyticsODMtd entry{};  // GStreamer 1.24 does not take a null one.
    gst_analytics_relation_meta_add_od_mtd(relations, g_quark_from_string("cat"), x, y, width, height, 1, &entry);
  }
  return buffer;
}

// 0 stands for no id.
std::vector<std::uint64_t> ids_of(const Received& frame) {
  std::vector<std::uint64_t> ids;
  for (const Detection& object : frame.analysis().objects) ids.push_back(object.track_id().value_or(0));
  return ids;
}

// The id, first and last sighting, and loss in the standard entry that is related to the first one.
std::tuple<guint64, GstClockTime, GstClockTime, bool> standard_tracking(const Received& frame) {
  GstAnalyticsTrackingMtd entry{};
  if (gst_analytics_relation_meta_get_direct_related(
          gst_buffer_get_analytics_relation_meta(frame.buffer()), 0, GST_ANALYTICS_REL_TYPE_RELATE_TO,
          gst_analytics_tracking_mtd_get_mtd_type(), nullptr, &entry) == FALSE) {
    return {};
  }
  guint64 id = 0;
  GstClockTime first = 0;
  GstClockTime last = 0;
  gboolean lost = FALSE;
  gst_analytics_tracking_mtd_get_info(&entry, &id, &first, &last, &lost);
  return {id, first, last, lost != FALSE};
}

guint regions_of(const Received& frame) {
  return gst_buffer_get_n_meta(frame.buffer(), GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE);
}

class Answers : public EverySetting {
 protected:
  std::string zones() const { return concat(" ! torchzones config=", folder.write("zones.json", kZones)); }

  TempFolder folder;
};
RUN_IN_EVERY_SETTING(Answers);

TEST_P(Answers, FillTheFramesBetweenInferences) {
  const std::vector<Received> frames =
      walk(Pipeline(kSource + detect("inference-interval=3") + " ! torchtrack" + kSink), 12);
  ASSERT_EQ(frames.size(), 12);
  for (int i = 0; i < 12; ++i) {
    const FrameAnalysis found = frames[i].analysis();
    const bool predicted = i % 3 != 0;
    EXPECT_EQ(found.source, predicted ? ObjectSource::predicted : ObjectSource::inferred);
    ASSERT_THAT(found.objects, ElementsAre(is_object("red", place(i < 3 ? 0 : i), kTolerance))) << i;
    EXPECT_EQ(found.objects[0].is_predicted(), predicted);
    EXPECT_EQ(found.objects[0].class_id, 0);
    EXPECT_EQ(standard_tracking(frames[i]), std::tuple(1, 0, (i - i % 3) * kStep, predicted));
    EXPECT_EQ(regions_of(frames[i]), 1);
  }
}

TEST_P(Answers, AreNotSeenOnAnotherBranchOfATee) {
  const Pipeline pipeline(concat(kSource, detect("inference-interval=2"),
                                 " ! tee name=t ! queue ! appsink name=plain sync=false ", "t. ! queue ! torchtrack",
                                 zones(), kSink));
  EXPECT_THAT(ids_of(walk(pipeline, 2).at(1)), ElementsAre(1));
  const std::vector<Received> plain = pipeline.pull_all("plain");
  EXPECT_THAT(ids_of(plain.at(0)), ElementsAre(0));
  EXPECT_FALSE(zone_report(plain.at(0).analysis()));
  EXPECT_EQ(plain.at(1).analysis().source, ObjectSource::none);
}

TEST_P(Answers, AgreeOnTheBusAndInTheJson) {
  const std::string file = folder / "out.jsonl";
  const Pipeline pipeline(concat(kSource, detect("inference-interval=2"), " ! torchtrack", zones(),
                                 " ! queue ! torchpublish stream-name=front location=", file, kSink));
  walk(pipeline, 14);
  std::vector<nlohmann::json> events;
  nlohmann::json line;
  for (const std::string& text : split(trim(read_file(file)), '\n')) {
    line = nlohmann::json::parse(text);
    EXPECT_EQ(line["objects"][0]["track_id"], 1);
    EXPECT_NE(line["objects"][0]["predicted"], line["inferred"]);
    events.insert(events.end(), line["events"].begin(), line["events"].end());
  }
  EXPECT_EQ(line["zones"][0]["in"], 1);
  EXPECT_EQ(line["zones"][1]["occupancy"], 1);
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0]["type"], "enter");
  EXPECT_EQ(events[1]["type"], "cross");
  for (nlohmann::json& event : events) {
    const MiniPtr<GstMessage> message(gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline.get()), GST_MESSAGE_ELEMENT));
    ASSERT_TRUE(message && gst_message_has_name(message.get(), "torchzones-event"));
    const GstStructure* fields = gst_message_get_structure(message.get());
    EXPECT_EQ(event["stream"], "front");
    event.erase("frame");
    EXPECT_EQ(gst_structure_n_fields(fields), event.size());
    for (const auto& entry : event.items()) {
      std::string key = entry.key();
      std::ranges::replace(key, '_', '-');
      const GValue* value = gst_structure_get_value(fields, key.c_str());
      ASSERT_NE(value, nullptr) << key;
      EXPECT_EQ(entry.value(), G_VALUE_HOLDS_STRING(value)
                                   ? nlohmann::json(g_value_get_string(value))
                                   : nlohmann::json::parse(TextPtr(gst_value_serialize(value)).get()));
    }
  }
}

TEST_P(Answers, WarnOfAMisspeltClass) {
  const std::string file = folder.write(
      "a.json", R"({"version": 1, "zones": [{"name": "a", "line": [[0, 0], [1, 1]], "classes": ["red", "gren"]}]})");
  const Pipeline pipeline(concat(kSource, detect(), " ! torchtrack ! torchzones config=", file, kSink));
  walk(pipeline, 2);
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::Contains(HasSubstr("Did you mean \"green\"")).Times(1));
}

TEST_P(Answers, AreDrawn) {
  const auto picture = [&](const std::string& elements) {
    return walk(Pipeline(kSource + detect() + elements + " ! torchoverlay" + kSink), 1).at(0).rgb();
  };
  const std::vector<std::uint8_t> tracked = picture(" ! torchtrack");
  EXPECT_NE(tracked, picture("")) << "the id";
  const std::size_t on_the_line = 4 * (170 * kSize.width + kSize.width / 2);
  EXPECT_LT(tracked[on_the_line], 100);
  EXPECT_GT(picture(" ! torchtrack" + zones())[on_the_line], 230);
}

TEST_P(Answers, SurviveScalingAndDownloading) {
  const std::string after =
      *GetParam().upload != '\0' ? " ! cudadownload ! video/x-raw" : " ! videoscale ! video/x-raw,width=512,height=384";
  const std::vector<Received> frames =
      walk(Pipeline(kSource + detect("inference-interval=2") + " ! torchtrack" + zones() + after + kSink), 2);
  for (const Received& frame : frames) {
    EXPECT_THAT(ids_of(frame), ElementsAre(1));
    EXPECT_TRUE(zone_report(frame.analysis()));
  }
  EXPECT_EQ(frames.at(0).analysis().source, ObjectSource::inferred);
  EXPECT_EQ(frames.at(1).analysis().source, ObjectSource::predicted);
}

TEST(Track, ReadsOtherVendorsEntriesAndRegions) {
  const Pipeline pipeline(concat(kSource, "torchtrack", kSink));
  pipeline.play();
  push_at(pipeline, detected({{900, 0, 9, 9}, place(0), {200, 10, 30, 30}}), 0);
  BufferPtr regions = draw_frame(kNv12, {});
  gst_buffer_add_video_region_of_interest_meta(regions.get(), "cat", 202, 10, 30, 30);
  push_at(pipeline, std::move(regions), 1);
  const Received first = pipeline.pull();
  EXPECT_THAT(ids_of(first), ElementsAre(1, 2));
  EXPECT_EQ(std::get<0>(standard_tracking(first)), 0) << "the first entry is off the picture";
  const Received second = pipeline.pull();
  EXPECT_EQ(standard_tracking(second), std::tuple(2, 0, kStep, false));
  EXPECT_EQ(second.analysis().objects.at(0).class_id, std::nullopt);
  EXPECT_EQ(regions_of(second), 1);
}

TEST(Track, PredictsOnlyFramesSoonAfterAnInference) {
  const Pipeline pipeline(concat(kSource, "torchtrack max-age=250", kSink));
  pipeline.play();
  std::vector<ObjectSource> analyses;
  for (int frame = 0; frame < 5; ++frame) {
    push_at(pipeline, frame == 1 ? detected({}) : draw_frame(kNv12, {}), frame);
    analyses.push_back(pipeline.pull().analysis().source);
  }
  using enum ObjectSource;
  EXPECT_THAT(analyses, ElementsAre(none, inferred, predicted, predicted, none));
}

TEST(Track, StartsAfreshOnASeekAndZonesAreLeft) {
  const TempFolder folder;
  const Pipeline pipeline(
      concat("videotestsrc pattern=red ! ", kNv12, " ! torchdetect device=cpu model=", toy_model("v8"),
             " ! torchtrack ! torchzones config=",
             folder.write("all.json",
                          R"({"version": 1, "zones": [{"name": "all", "polygon": [[0,0], [1,0], [1,1], [0,1]]}]})"),
             kSink, " max-buffers=1"));
  pipeline.play();
  EXPECT_THAT(ids_of(pipeline.pull()), ElementsAre(1));
  ASSERT_TRUE(gst_element_seek_simple(pipeline.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, GST_SECOND / 2));
  const Received after = pipeline.pull();
  EXPECT_THAT(ids_of(after), ElementsAre(2));
  EXPECT_THAT(zone_report(after.analysis()).value_or(ZoneReport()).zones.at(0).totals, testing::FieldsAre(2, 1));
}

TEST(Zones, WarnOfAMissingTracker) {
  const TempFolder folder;
  const Pipeline pipeline(concat(kSource, "torchzones config=", folder.write("zones.json", kZones), kSink));
  pipeline.play();
  for (int frame = 0; frame < 25; ++frame) push_at(pipeline, detected({place(0)}), frame);
  pipeline.end();
  pipeline.pull_all();
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), ElementsAre(HasSubstr("Put torchtrack before torchzones")));
}

TEST(Zones, RefuseToStartWithoutAGoodFile) {
  const TempFolder folder;
  for (const std::string& config :
       {std::string(), "config=" + folder / "absent", "config=" + folder.write("bad", "{")}) {
    const Pipeline pipeline(concat(kSource, "torchzones ", config, kSink));
    EXPECT_FALSE(pipeline.reach(GST_STATE_PAUSED));
    EXPECT_THAT(pipeline.posted(GST_MESSAGE_ERROR), ElementsAre(HasSubstr("zones")));
  }
}

class SceneTime : public testing::Test {
 protected:
  // The milliseconds since the frame before, or -1 after a restart.
  std::vector<long> steps(const std::vector<int>& milliseconds) {
    std::vector<long> found;
    for (const int time : milliseconds) {
      const BufferPtr buffer(gst_buffer_new());
      if (time >= 0) GST_BUFFER_PTS(buffer.get()) = time * GST_MSECOND;
      const StreamClock::Tick tick = clock_.tick(buffer.get(), format_.info);
      found.push_back(tick.restarted ? -1 : std::lround(1000 * (tick.seconds - last_)));
      last_ = tick.seconds;
    }
    return found;
  }

  void send(GstEvent* event) { clock_.follow(EventPtr(event).get()); }

 private:
  StreamClock clock_;
  VideoFormat format_{CapsPtr(gst_caps_from_string(kNv12)).get()};
  double last_ = 0;
};

TEST_F(SceneTime, FollowsTimestampsOrElseTheFrameRate) {
  EXPECT_THAT(steps({5000, 5010, 5900, 5900, 5890, -1, -1, 6000, 0}), ElementsAre(-1, 10, 890, 33, 33, 33, 33, 33, -1));
}

TEST_F(SceneTime, RestartsWithANewStreamOrSegmentButNotARepeatedOne) {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  send(gst_event_new_stream_start("a"));
  EXPECT_THAT(steps({0}), Each(-1));
  send(gst_event_new_stream_start("a"));
  send(gst_event_new_segment(&segment));
  EXPECT_THAT(steps({10}), Each(10));
  send(gst_event_new_stream_start("b"));
  EXPECT_THAT(steps({20}), Each(-1));
  segment.rate = -1;
  send(gst_event_new_segment(&segment));
  EXPECT_THAT(steps({2000, 1000}), ElementsAre(-1, 1000));
}

}  // namespace
}  // namespace gsttorch::test
