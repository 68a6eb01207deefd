// How events reach the bus and torchpublish.
#include <gst/analytics/analytics.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "engine/core/text.hpp"
#include "gst/base/stream_origin.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test {
namespace {

// Frames go straight into the first element, so that all has happened when a call returns.
class ZoneEvents : public testing::Test {
 protected:
  static constexpr GstClockTime kTenth = 100 * GST_MSECOND;
  static constexpr const char* kCaps = "video/x-raw,format=GRAY8,width=256,height=192,framerate=10/1";
  static constexpr int kNobody = -1;

  void start(const std::string& tracker = "", const std::string& between = "", bool live = false) {
    const std::string zones = folder.write("zones.json", R"({"version": 1, "zones": [
        {"name": "door", "line": [[0.5, 1], [0.5, 0]]}, {"name": "room", "polygon": [[0.5,0], [1,0], [1,1], [0.5,1]]}]})");
    pipeline.emplace(concat("torchtrack name=track ", tracker, " ! torchzones name=zones config=", zones, between,
                            " ! torchpublish stream-name=a location=", folder / "frames",
                            " ! torchpublish stream-name=a content=events location=", folder / "events",
                            " ! fakesink async=false"));
    live_ = live;
    gst_pad_set_element_private(pad_.get(), this);
    gst_pad_set_query_function(pad_.get(), [](GstPad* pad, GstObject* /*parent*/, GstQuery* query) -> gboolean {
      if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY) return FALSE;
      const bool is_live = static_cast<ZoneEvents*>(gst_pad_get_element_private(pad))->live_;
      gst_query_set_latency(query, is_live ? TRUE : FALSE, 0, GST_CLOCK_TIME_NONE);
      return TRUE;
    });
    gst_pad_set_active(pad_.get(), TRUE);
    const ObjectPtr<GstPad> first(gst_element_get_static_pad(playing().element("track"), "sink"));
    gst_pad_link_full(pad_.get(), first.get(), GST_PAD_LINK_CHECK_NOTHING);
    playing().play();
    begin_file("a.mp4");
  }

  const Pipeline& playing() const {
    if (!pipeline) throw std::runtime_error("There is no pipeline");
    return *pipeline;
  }

  void send(GstEvent* event) const { gst_pad_push_event(pad_.get(), event); }

  void begin_file(const std::string& name) {
    send(gst_event_new_stream_start(name.c_str()));
    send(gst_event_new_caps(CapsPtr(gst_caps_from_string(kCaps)).get()));
    begin_segment();
    send(make_origin_event({"", name, true}, name).release());
  }

  // Its timestamps start at an hour, as a transport stream's may.
  void begin_segment() {
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    pts = segment.start = 3600 * GST_SECOND;
    send(gst_event_new_segment(&segment));
  }

  // The middle of someone's box in each frame. The line is at 128, and their margin is 5.7 pixels.
  void show(const std::vector<int>& places, bool marks_empty_frames = true) {
    for (const int x : places) {
      GstBuffer* buffer = gst_buffer_new_allocate(nullptr, gsize{256} * 192, nullptr);
      buffer->pts = std::exchange(pts, pts + step);
      buffer->duration = step;
      if (x != kNobody || marks_empty_frames) gst_buffer_add_analytics_relation_meta(buffer);
      if (GstAnalyticsODMtd entry{}; x != kNobody) {
        gst_analytics_relation_meta_add_od_mtd(gst_buffer_get_analytics_relation_meta(buffer),
                                               g_quark_from_string("person"), x - 20, 50, 40, 80, 0.9F, &entry);
      }
      ASSERT_EQ(gst_pad_push(pad_.get(), buffer), GST_FLOW_OK);
    }
  }

  void end() const {
    send(gst_event_new_eos());
    ASSERT_NE(playing().wait_for(GST_MESSAGE_EOS), "");
  }

  std::vector<nlohmann::json> lines(const char* file = "frames") const {
    std::vector<nlohmann::json> all;
    for (const std::string& text : split(read_file(folder / file), '\n')) {
      if (!text.empty()) all.push_back(nlohmann::json::parse(text));
    }
    return all;
  }

  // Both kinds of content must agree.
  std::vector<std::string> told() const {
    std::vector<nlohmann::json> in_frames;
    for (const auto& line : lines()) in_frames.insert(in_frames.end(), line["events"].begin(), line["events"].end());
    EXPECT_EQ(in_frames, lines("events"));
    std::vector<std::string> texts;
    texts.reserve(in_frames.size());
    for (const auto& event : in_frames) {
      texts.push_back(concat(event.value("source", ""), ' ', event.value("type", ""), ' ',
                             std::llround(event["pts"].get<double>() / GST_MSECOND)));
    }
    return texts;
  }

  GstClockTime pts = 0;
  GstClockTime step = kTenth;
  TempFolder folder;

 private:
  bool live_ = false;
  ObjectPtr<GstPad> pad_{GST_PAD(gst_object_ref_sink(gst_pad_new("source", GST_PAD_SRC)))};

 protected:
  std::optional<Pipeline> pipeline;
};

TEST_F(ZoneEvents, AtTheEndOfAFileAreOnTheBusAndInItsLastLine) {
  start();
  show({116, 124, 132});
  send(gst_event_new_eos());
  EXPECT_EQ(playing().posted(GST_MESSAGE_ELEMENT).size(), 2);
  EXPECT_THAT(told(), testing::ElementsAre("a.mp4 enter 150", "a.mp4 cross 150"));
  ASSERT_EQ(lines().size(), 3);
  EXPECT_EQ(lines().back()["zones"][0]["in"], 1);
  EXPECT_EQ(lines().back()["zones"][1]["occupancy"], 1);
}

TEST_F(ZoneEvents, KeepTheirOwnFileInASeries) {
  start();
  show({116, 124, 132});
  begin_file("b.mp4");
  EXPECT_EQ(lines().at(2)["zones"][0]["in"], 1);
  show({40, 40});
  end();
  EXPECT_THAT(told(), testing::ElementsAre("a.mp4 enter 150", "a.mp4 cross 150", "a.mp4 leave 200"));
  EXPECT_EQ(lines().size(), 5);
}

TEST_F(ZoneEvents, OutlastASeekAndAStopLosesNoLine) {
  start();
  show({116, 124, 132});
  send(gst_event_new_flush_start());
  send(gst_event_new_flush_stop(TRUE));
  begin_segment();
  show({116, 124, 132});
  pipeline.reset();
  EXPECT_THAT(told(), testing::ElementsAre("a.mp4 enter 150", "a.mp4 cross 150", "a.mp4 leave 200", "a.mp4 enter 150"));
  EXPECT_EQ(lines().size(), 6);
}

TEST_F(ZoneEvents, HoldNoLineOfALiveSourceBack) {
  start("", "", true);
  show({116, 124, 132});
  EXPECT_EQ(lines().size(), 3);
  end();
  EXPECT_THAT(told(), testing::ElementsAre("a.mp4 enter 150", "a.mp4 cross 150"));
  ASSERT_EQ(lines().size(), 4);
  EXPECT_EQ(lines().back()["closing"], true);
  EXPECT_EQ(lines().back()["objects"].size(), 0);
  EXPECT_EQ(lines().back()["zones"][0]["in"], 1);
}

TEST_F(ZoneEvents, NeedNoClosingLineIfTheEndDecidesNothing) {
  start("", "", true);
  show({116, 124, 132, 140});
  end();
  pipeline.reset();
  EXPECT_EQ(lines().size(), 4);
}

TEST_F(ZoneEvents, KeepAProgramThatAwaitsEachLineWaitingOnlyOnce) {
  start();
  send(gst_event_new_stream_start("not a file"));
  begin_segment();
  show({116, 124, 132});
  const auto written = [&] { return std::ranges::count(read_file(folder / "frames"), '\n'); };
  for (int tries = 0; written() < 3 && tries < 6000; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  ASSERT_EQ(written(), 3);
  show({132});
  EXPECT_EQ(written(), 4);
  end();
  EXPECT_THAT(told(), testing::ElementsAre(" enter 150", " cross 150"));
}

TEST_F(ZoneEvents, OutlastALastFileWhoseFramesAreAllDropped) {
  start("", " ! identity name=gate");
  show({40, 40});
  g_object_set(playing().element("gate"), "drop-probability", 1.0, nullptr);
  begin_file("b.mp4");
  show({116, 124, 132});
  end();
  EXPECT_THAT(told(), testing::ElementsAre("b.mp4 enter 150", "b.mp4 cross 150"));
  EXPECT_EQ(lines().back()["zones"][0]["in"], 1);
}

TEST_F(ZoneEvents, OfDroppedFramesOutlastAStop) {
  start("", " ! identity name=gate", true);
  show({108, 116});
  g_object_set(playing().element("gate"), "drop-probability", 1.0, nullptr);
  show({124, 132, 140});
  pipeline.reset();
  EXPECT_THAT(told(), testing::ElementsAre("a.mp4 enter 250", "a.mp4 cross 250"));
}

TEST_F(ZoneEvents, OfALiveSourceHaveTheTimeOfTheSceneHoweverLateItsFramesAre) {
  start("", "", true);
  // All the frames come at once, a day late.
  const ObjectPtr<GstClock> clock(
      GST_CLOCK(g_object_new(GST_TYPE_SYSTEM_CLOCK, "clock-type", GST_CLOCK_TYPE_REALTIME, nullptr)));
  gst_object_ref_sink(clock.get());
  ASSERT_TRUE(playing().reach(GST_STATE_PLAYING));
  const GstClockTime began = gst_clock_get_time(clock.get()) - 86400 * GST_SECOND;
  gst_element_set_clock(playing().element("zones"), clock.get());
  gst_element_set_base_time(playing().element("zones"), began);
  step = 100 * GST_SECOND;
  show({116, 124, 132, 140});
  const std::unique_ptr<GDateTime, decltype(&g_date_time_unref)> time(
      g_date_time_new_from_iso8601(lines("events").at(1).value("time", "").c_str(), nullptr), g_date_time_unref);
  EXPECT_NEAR(g_date_time_to_unix(time.get()) - static_cast<gint64>(began / GST_SECOND), 150, 10);
}

class ZoneEventsAfter : public ZoneEvents, public testing::WithParamInterface<const char*> {};

TEST_P(ZoneEventsAfter, ComeOnceEach) {
  start("", GetParam());
  show({108, 116, 124, 132, 140, 148, 148, 140, 132, 124, 116, 108, 108, 116, 124, 132});
  end();
  EXPECT_THAT(told(), testing::ElementsAre("a.mp4 enter 250", "a.mp4 cross 250", "a.mp4 cross 850", "a.mp4 leave 850",
                                           "a.mp4 enter 1450", "a.mp4 cross 1450"));
  EXPECT_EQ(lines().back()["zones"][0]["in"], 2);
}

INSTANTIATE_TEST_SUITE_P(, ZoneEventsAfter,
                         testing::Values(" ! videorate ! video/x-raw,framerate=1/1",
                                         " ! videorate drop-only=true ! video/x-raw,framerate=1/1",
                                         " ! videorate ! video/x-raw,framerate=30/1", " ! queue"));

TEST_F(ZoneEvents, OutlastALeakyQueue) {
  start("", " ! queue leaky=downstream max-size-buffers=1 ! identity name=slow");
  // The queue gets rid of nothing until all the frames have gone in.
  const ObjectPtr<GstPad> slow(gst_element_get_static_pad(playing().element("slow"), "sink"));
  const gulong block =
      gst_pad_add_probe(slow.get(), static_cast<GstPadProbeType>(GST_PAD_PROBE_TYPE_BLOCK | GST_PAD_PROBE_TYPE_BUFFER),
                        nullptr, nullptr, nullptr);
  show({108, 116, 124, 132, 140, 148, 156});
  gst_pad_remove_probe(slow.get(), block);
  end();
  EXPECT_LT(lines().size(), 4);
  EXPECT_THAT(told(), testing::ElementsAre("a.mp4 enter 250", "a.mp4 cross 250"));
}

TEST_F(ZoneEvents, ComeFromFramesFurtherApartThanMaxAge) {
  start();
  step = 3 * GST_SECOND;
  show({116, 124, 132, kNobody, 148, 156});
  end();
  EXPECT_THAT(told(), testing::ElementsAre("a.mp4 enter 4500", "a.mp4 cross 4500"));
}

TEST_F(ZoneEvents, FollowTheLongerMaxAgeOfTheTracker) {
  start("max-age=5000");
  show({100, 101, 102, 103, 104, 105, 106, 107, 108});
  show(std::vector(39, kNobody));
  show({148, 149});
  show(std::vector(39, kNobody));
  show({189});
  end();
  EXPECT_THAT(told(), testing::ElementsAre("a.mp4 cross 2800", "a.mp4 enter 2800"));
}

TEST_F(ZoneEvents, TellOfLeavingAfterADetectorThatMarksNoEmptyFrames) {
  start();
  show({200, 200});
  show(std::vector(22, kNobody), false);
  EXPECT_EQ(lines("events").size(), 2);
}

TEST_F(ZoneEvents, TellOfNoLeavingWhileFramesAreSkipped) {
  start();
  show({kNobody, 200, 200});
  show(std::vector(50, kNobody), false);
  show({200});
  end();
  EXPECT_THAT(told(), testing::ElementsAre("a.mp4 enter 100"));
}

}  // namespace
}  // namespace gsttorch::test
