// torchdetect keeps every frame and event, in order, through all that a pipeline can do.
#include <random>
#include <thread>

#include "engine/core/text.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class Flow : public EverySetting {};
RUN_IN_EVERY_SETTING(Flow);

// A seekable stream with a red ball in every frame.
std::string seekable(int frames, const std::string& more = "") {
  return concat("videotestsrc pattern=ball foreground-color=0xffff0000 num-buffers=", frames, ' ', more, " ! ", kNv12,
                " ! ");
}

void push_squares(Pipeline& pipeline, int count, const std::string& source = "in", int first = 0) {
  for (int i = 0; i < count; ++i) pipeline.push(draw_frame(kNv12, {{square(first + i)}}), kNv12, source);
}

void expect_squares(const std::vector<Received>& frames, int count, int first = 0) {
  ASSERT_THAT(frames, SizeIs(count));
  for (int i = 0; i < count; ++i) {
    EXPECT_EQ(GST_BUFFER_PTS(frames[i].buffer()), i * GST_MSECOND);
    EXPECT_THAT(frames[i].detections(), finds_square(first + i)) << "frame " << i;
  }
}

TEST_P(Flow, StreamsThatShareABatchLoseNothing) {
  constexpr std::array kLengths{0, 1, 7, 101};
  for (const char* queue : {"", "queue ! "}) {
    std::string line;
    for (const int length : kLengths) {
      line += concat("appsrc name=in", length, " format=time max-bytes=0 ! ", queue,
                     detect("batch-size=8 batch-timeout=50", concat("detect", length)), " ! ", queue,
                     "appsink name=out", length, " sync=false ");
    }
    Pipeline pipeline(line);
    pipeline.play();
    for (const int length : kLengths) {
      push_squares(pipeline, length, concat("in", length), length);
      pipeline.end(concat("in", length));
    }
    for (const int length : kLengths) expect_squares(pipeline.pull_all(concat("out", length)), length, length);
    EXPECT_GT(std::stod(pipeline.stat("mean-batch", "detect101")), 1);
    EXPECT_LE(std::stod(pipeline.stat("mean-batch", "detect101")), 8);
  }
}

TEST_P(Flow, BranchesOfATeeNeedNoQueues) {
  Pipeline pipeline(concat(kSource, "tee name=t ! ", detect("batch-size=8"), kSink, " t. ! ",
                           detect("batch-size=8", "other"), " ! appsink name=second sync=false"));
  pipeline.play();
  push_squares(pipeline, 101);
  pipeline.end();
  expect_squares(pipeline.pull_all(), 101);
  expect_squares(pipeline.pull_all("second"), 101);
}

TEST_P(Flow, AFrameLeavesThoughNoOtherFollows) {
  Pipeline pipeline(kSource + detect("batch-size=8") + kSink);
  pipeline.play();
  push_squares(pipeline, 1);
  EXPECT_THAT(pipeline.pull().detections(), finds_square(0));
}

TEST_P(Flow, NeitherTheEndNorALoneCameraWaitsForTheTimeout) {
  // Longer than the tests' patience, were it waited out for each frame.
  Pipeline camera(seekable(-1, "is-live=true") + detect("batch-size=8 batch-timeout=60000") + kSink);
  camera.play();
  camera.pull();
  EXPECT_EQ(camera.stat("mean-batch"), "1");
  ASSERT_TRUE(camera.reach(GST_STATE_NULL));

  Pipeline file(seekable(3) + detect("batch-size=8 batch-timeout=60000") + kSink);
  file.play();
  EXPECT_THAT(file.pull_all(), SizeIs(3));
}

TEST_P(Flow, PrerollsPausesAndIsReused) {
  Pipeline pipeline(seekable(60) + detect("batch-size=8") + kSink + " max-buffers=2");
  for (int round = 0; round < 3; ++round) {
    ASSERT_TRUE(pipeline.reach(GST_STATE_PAUSED));
    const Received preroll{MiniPtr<GstSample>(gst_app_sink_pull_preroll(GST_APP_SINK(pipeline.element("out"))))};
    EXPECT_THAT(preroll.detections(), testing::Optional(SizeIs(1)));
    pipeline.play();
    for (guint64 i = 0; i < 60; ++i) {
      SCOPED_TRACE(concat("round ", round, ", frame ", i));
      EXPECT_EQ(GST_BUFFER_OFFSET(pipeline.pull().buffer()), i);
      if (i != 20) continue;
      ASSERT_TRUE(pipeline.reach(GST_STATE_PAUSED));
      pipeline.play();
    }
    EXPECT_THAT(pipeline.pull_all(), IsEmpty());
    ASSERT_TRUE(pipeline.reach(GST_STATE_NULL));
    EXPECT_EQ(pipeline.stat("frames"), "60");
  }
}

TEST_P(Flow, IsReusedFromReady) {
  const Pipeline pipeline(seekable(20) + detect("batch-size=8") + " ! fakesink");
  for (int round = 0; round < 2; ++round) {
    pipeline.play();
    ASSERT_EQ(pipeline.wait_for(GST_MESSAGE_EOS), "eos");
    ASSERT_TRUE(pipeline.reach(GST_STATE_READY));
    EXPECT_EQ(pipeline.stat("inferred"), "20");
  }
}

TEST_P(Flow, NoOldFrameComesAfterASeek) {
  Pipeline pipeline(seekable(-1) + detect("batch-size=8 overlay=true") + kSink + " max-buffers=2");
  ASSERT_TRUE(pipeline.reach(GST_STATE_PLAYING));
  std::mt19937 random(1);
  for (int seek = 0; seek < 40; ++seek) {
    const GstClockTime target = random() % 100 * GST_SECOND;
    ASSERT_TRUE(pipeline.reach(seek % 4 == 0 ? GST_STATE_PAUSED : GST_STATE_PLAYING));
    ASSERT_TRUE(gst_element_seek_simple(pipeline.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, target));
    ASSERT_TRUE(pipeline.reach(GST_STATE_PLAYING));
    for (int i = 0; i < seek % 3; ++i) {
      const Received frame = pipeline.pull();
      EXPECT_EQ(GST_BUFFER_PTS(frame.buffer()), target + i * GST_SECOND / 30);
      EXPECT_THAT(frame.detections(), testing::Optional(SizeIs(1)));
    }
  }
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_ERROR), IsEmpty());
}

TEST_P(Flow, StopsAtAnyMoment) {
  Pipeline keeper(seekable(1) + detect("batch-size=8") + kSink);
  ASSERT_TRUE(keeper.reach(GST_STATE_PAUSED));
  Pipeline pipeline(seekable(-1) + detect("batch-size=8 overlay=true") + " ! fakesink");
  for (int i = 0; i < 30; ++i) {
    pipeline.play();
    std::this_thread::sleep_for(i * 1ms);
    ASSERT_TRUE(pipeline.reach(GST_STATE_NULL));
  }
}

TEST_P(Flow, FollowsAChangeOfSizeAndFormat) {
  const std::string larger = "video/x-raw,format=BGRx,width=512,height=384,framerate=30/1";
  Pipeline pipeline(kSource + detect("batch-size=8") + kSink);
  pipeline.play();
  for (int round = 0; round < 3; ++round) {
    push_squares(pipeline, 3);
    pipeline.push(draw_frame(larger, {{{300, 200, 120, 140}}}), larger);
  }
  pipeline.end();
  const std::vector<Received> frames = pipeline.pull_all();
  ASSERT_THAT(frames, SizeIs(12));
  for (int i = 0; i < 12; ++i) {
    EXPECT_EQ(frames[i].format().info.width, i % 4 == 3 ? 512 : 256);
    const Rect expected = i % 4 == 3 ? Rect{300, 200, 120, 140} : square(i % 4);
    EXPECT_THAT(frames[i].detections(), testing::Optional(ElementsAre(is_object("red", expected, 2 * kTolerance))));
  }
}

TEST_P(Flow, InfersEveryNthFrameAndMarksTheRest) {
  Pipeline pipeline(kSource + detect("inference-interval=3") + kSink);
  pipeline.play();
  for (int i = 0; i < 7; ++i) pipeline.push(draw_frame(kNv12, {}), kNv12);
  pipeline.end();
  const std::vector<Received> frames = pipeline.pull_all();
  ASSERT_THAT(frames, SizeIs(7));
  for (int i = 0; i < 7; ++i)
    EXPECT_EQ(frames[i].detections(), i % 3 == 0 ? std::optional(std::vector<Detection>()) : std::nullopt);
  EXPECT_EQ(pipeline.stat("inferred"), "3");
  EXPECT_EQ(pipeline.stat("skipped"), "4");
}

TEST_P(Flow, ABlockedSinkHoldsUpOnlyItsOwnStream) {
  Pipeline blocked(seekable(-1) + detect("batch-size=8") + kSink + " max-buffers=1");
  ASSERT_TRUE(blocked.reach(GST_STATE_PLAYING));
  Pipeline free(seekable(50) + detect("batch-size=8") + kSink);
  free.play();
  EXPECT_THAT(free.pull_all(), SizeIs(50));
  EXPECT_LT(std::stoi(blocked.stat("frames")), 5);
}

// Stands in for upstream, so that a test can send what no source would.
class FlowByHand : public testing::Test {
 protected:
  void SetUp() override {
    gst_element_set_state(pipeline_.get(), GST_STATE_PAUSED);
    ASSERT_TRUE(send(gst_event_new_stream_start("test")));
    send_caps(kNv12);
    send_segment();
  }

  GstPad* pad() const { return GST_PAD(pipeline_.element("detect")->sinkpads->data); }
  bool send(GstEvent* event) const { return gst_pad_send_event(pad(), event) != FALSE; }
  void send_caps(const char* caps) const { send(gst_event_new_caps(CapsPtr(gst_caps_from_string(caps)).get())); }
  GstFlowReturn send_frame(const char* caps, int index) const {
    return gst_pad_chain(pad(), draw_frame(caps, {{square(index)}}).release());
  }
  void send_segment() const {
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    send(gst_event_new_segment(&segment));
  }

  Pipeline pipeline_{concat("torchdetect name=detect device=cpu batch-size=8 model=", toy_model("v8"), kSink)};
};

TEST_F(FlowByHand, CapsThatWereQueuedOutlastAFlush) {
  const char* other = "video/x-raw,format=RGB,width=256,height=192,framerate=30/1";
  send_frame(kNv12, 0);
  send_frame(kNv12, 1);
  ASSERT_TRUE(pipeline_.reach(GST_STATE_PAUSED));
  send_caps(other);
  send(gst_event_new_flush_start());
  EXPECT_EQ(send_frame(other, 2), GST_FLOW_FLUSHING);
  send(gst_event_new_flush_stop(TRUE));
  send_segment();
  EXPECT_EQ(send_frame(other, 3), GST_FLOW_OK);
  pipeline_.play();
  const Received frame = pipeline_.pull();
  EXPECT_STREQ(frame.format().info.finfo->name, "RGB");
  EXPECT_THAT(frame.detections(), finds_square(3));
}

TEST_F(FlowByHand, EventsAndQueriesKeepTheirPlaceAmongFrames) {
  std::string order;
  const auto note = [](GstPad* /*pad*/, GstPadProbeInfo* info, gpointer data) {
    auto& seen = *static_cast<std::string*>(data);
    if (GST_IS_BUFFER(info->data)) seen += 'f';
    if (GST_IS_EVENT(info->data) && GST_EVENT_TYPE(info->data) == GST_EVENT_CUSTOM_DOWNSTREAM) seen += 'e';
    if (!GST_IS_QUERY(info->data) || GST_QUERY_TYPE(info->data) != GST_QUERY_DRAIN) return GST_PAD_PROBE_OK;
    seen += 'q';
    return GST_PAD_PROBE_HANDLED;  // The sink would wait for its frames to be pulled.
  };
  gst_pad_add_probe(GST_PAD(pipeline_.element("detect")->srcpads->data),
                    static_cast<GstPadProbeType>(GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM |
                                                 GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PUSH),
                    note, &order, nullptr);
  pipeline_.play();
  send_frame(kNv12, 0);
  send(gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, gst_structure_new_empty("mark")));
  send_frame(kNv12, 1);
  send_frame(kNv12, 2);
  gst_pad_query(pad(), QueryPtr(gst_query_new_drain()).get());
  EXPECT_EQ(order, "feffq");
  pipeline_.reach(GST_STATE_NULL);
}

TEST_F(FlowByHand, AsksUpstreamForTheFramesThatItHolds) {
  const QueryPtr query(gst_query_new_allocation(CapsPtr(gst_caps_from_string(kNv12)).get(), TRUE));
  ASSERT_TRUE(gst_pad_query(pad(), query.get()));
  guint least = 0;
  gst_query_parse_nth_allocation_pool(query.get(), 0, nullptr, nullptr, &least, nullptr);
  EXPECT_EQ(least, 17) << "two batches, and one frame on its way out";
}

TEST_F(FlowByHand, AShortBufferIsAnError) {
  EXPECT_EQ(gst_pad_chain(pad(), gst_buffer_new_allocate(nullptr, 100, nullptr)), GST_FLOW_ERROR);
  EXPECT_THAT(pipeline_.posted(GST_MESSAGE_ERROR), ElementsAre(HasSubstr("100 bytes as 256x192 NV12")));
}

TEST_F(FlowByHand, StridesThatLeaveTheBufferAreAnError) {
  BufferPtr frame = draw_frame(kNv12, {});
  gst_buffer_add_video_meta(frame.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_NV12, 256, 192)->stride[1] = 512;
  EXPECT_EQ(gst_pad_chain(pad(), frame.release()), GST_FLOW_ERROR);
  EXPECT_THAT(pipeline_.posted(GST_MESSAGE_ERROR), ElementsAre(HasSubstr("video meta")));
}

TEST(FlowFailure, AnUnlinkedOutputIsReportedHoweverShortTheStream) {
  for (const int frames : {1, 100}) {
    const Pipeline pipeline(seekable(frames) + "torchdetect device=cpu model=" + toy_model("v8"));
    pipeline.play();
    EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), HasSubstr("Internal data stream error")) << frames;
  }
}

TEST(FlowFailure, AModelThatThrowsOnOneStreamSparesTheOthers) {
  const std::string line = concat(kSource, "torchdetect device=cpu model=", toy_model("throws-on-black"), kSink);
  const char* unpadded = "video/x-raw,format=RGB,width=64,height=64,framerate=30/1";
  Pipeline sound(line);
  Pipeline dark(line);
  sound.play();
  dark.play();
  dark.push(draw_frame(unpadded, {{{0, 0, 64, 64}, {0, 0, 0}}}), unpadded);
  EXPECT_THAT(dark.wait_for(GST_MESSAGE_ERROR), HasSubstr("too dark"));
  EXPECT_TRUE(dark.reach(GST_STATE_NULL));
  push_squares(sound, 3);
  sound.end();
  expect_squares(sound.pull_all(), 3);
}

TEST(FlowLatency, IncludesTheWaitForABatch) {
  const Pipeline pipeline(seekable(-1, "is-live=true") +
                          "torchdetect name=detect device=cpu batch-timeout=70 model=" + toy_model("v8") + kSink);
  pipeline.play();
  pipeline.pull();
  const QueryPtr query(gst_query_new_latency());
  ASSERT_TRUE(gst_element_query(pipeline.element("detect"), query.get()));
  GstClockTime least = 0;
  gst_query_parse_latency(query.get(), nullptr, &least, nullptr);
  EXPECT_GE(least, 70 * GST_MSECOND + GST_SECOND / 30);
}

}  // namespace
}  // namespace gsttorch::test
