// Redaction on the frames that torchdetect skips. Frames are a millisecond apart unless a test stamps them itself.
#include "engine/core/text.hpp"
#include "tests/gst/overlay/redaction_checks.hpp"

namespace gsttorch::test {
namespace {

class RedactionGaps : public EverySetting {
 protected:
  static std::string tracked(const std::string& detector, const std::string& overlay = "") {
    return concat(detect(detector), " ! torchtrack ! torchoverlay mode=fill ", overlay, kSink);
  }

  // At 25 frames a second.
  static std::vector<Received> play_in_time(const Pipeline& pipeline, const std::vector<std::vector<Blob>>& scenes) {
    pipeline.play();
    GstAppSrc* source = GST_APP_SRC(pipeline.element("in"));
    gst_app_src_set_caps(source, CapsPtr(gst_caps_from_string(kNv12)).get());
    for (std::size_t i = 0; i < scenes.size(); ++i) {
      BufferPtr frame = draw_frame(kNv12, scenes[i]);
      GST_BUFFER_PTS(frame.get()) = i * 40 * GST_MSECOND;
      gst_app_src_push_buffer(source, frame.release());
    }
    pipeline.end();
    return pipeline.pull_all();
  }
};
RUN_IN_EVERY_SETTING(RedactionGaps);

TEST_P(RedactionGaps, CoverSomeoneWhoComesInCrossesAndLeavesBetweenInferences) {
  for (const int speed : {5, 11}) {
    std::vector<std::vector<Blob>> scenes(71);
    for (int i = 0; i < std::ssize(scenes); ++i) {
      const Rect shown = intersection({speed * (i - 3) - 30, 20, 30, 50}, kWhole);
      if (shown.width > 0) scenes[i] = {{shown}};
    }
    const Pipeline pipeline(kSource + tracked("inference-interval=10"));
    const std::vector<Received> frames = play_in_time(pipeline, scenes);
    ASSERT_EQ(frames.size(), scenes.size());
    for (std::size_t i = 0; i < frames.size(); ++i) {
      EXPECT_EQ(GST_BUFFER_PTS(frames[i].buffer()), i * 40 * GST_MSECOND);
      EXPECT_EQ(red_pixels(frames[i]), 0) << speed << ' ' << i;
      EXPECT_TRUE(speed > 5 || is_clear(frames[i], {0, 184, 256, 8}) || is_clear(frames[i], {0, 184, 8, 8}) ||
                  is_clear(frames[i], {248, 184, 8, 8}))
          << i;
    }
    EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::Not(testing::Contains(testing::HasSubstr("hidden"))));
  }
}

TEST_P(RedactionGaps, AreHiddenWholePastTheWaitAndAtTheEnd) {
  for (const int wait : {3, 4}) {
    Pipeline pipeline(kSource + tracked("inference-interval=4", concat("mask-wait=", wait)));
    const std::vector<Received> frames = play_scenes(pipeline, std::vector<std::vector<Blob>>(7, {{kRed}}));
    ASSERT_EQ(frames.size(), 7);
    for (int i = 0; i < 7; ++i) {
      EXPECT_TRUE(is_black(frames[i], kRed));
      EXPECT_EQ(is_black(frames[i], kBackground), i % 4 != 0 && (wait < 4 || i > 4)) << wait << ' ' << i;
    }
    EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::Contains(testing::HasSubstr("mask-wait")).Times(1));
  }
}

TEST_P(RedactionGaps, DoNotKeepALiveFrameWaitingForACameraThatHasStopped) {
  Pipeline pipeline("appsrc name=in format=time is-live=true ! " +
                    tracked("inference-interval=4 max-latency=0", "mask-wait=50"));
  pipeline.play();
  for (int i = 0; i < 2; ++i) pipeline.push(draw_frame(kNv12, {{kRed}}), kNv12);
  EXPECT_TRUE(is_clear(pipeline.pull(), kBackground));
  EXPECT_TRUE(is_black(pipeline.pull(), kWhole));
}

TEST_P(RedactionGaps, AreInALiveStreamsLatencyFromItsFirstFrame) {
  Pipeline pipeline("appsrc name=in format=time is-live=true ! " + tracked("inference-interval=46 max-latency=0"));
  pipeline.play();
  pipeline.push(draw_frame(kNv12, {{kRed}}), kNv12);
  pipeline.pull();
  const QueryPtr query(gst_query_new_latency());
  const ObjectPtr<GstPad> output(gst_element_get_static_pad(pipeline.element("detect"), "src"));
  ASSERT_TRUE(gst_pad_query(output.get(), query.get()));
  GstClockTime latency = 0;
  gst_query_parse_latency(query.get(), nullptr, &latency, nullptr);
  EXPECT_GE(latency, 1500 * GST_MSECOND);
}

TEST(RedactionGapsBesideASmallQueue, AreHiddenWholeAndTheRemedyIsNamed) {
  const Pipeline pipeline(
      concat("videotestsrc pattern=white num-buffers=31 ! ", kNv12,
             " ! tee name=t ! queue ! torchdetect device=cpu inference-interval=10 model=", toy_model("v8"),
             " ! torchtrack ! torchoverlay mode=fill ! compositor name=wall",
             " sink_1::xpos=256 ! video/x-raw,format=I420", kSink, " t. ! queue max-size-buffers=1 ! wall."));
  pipeline.play();
  const std::vector<Received> frames = pipeline.pull_all();
  ASSERT_EQ(frames.size(), 31);
  for (int i = 0; i < 31; ++i) EXPECT_EQ(is_black(frames[i], kWhole), i % 10 != 0) << i;
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::Contains(testing::HasSubstr("more room")).Times(1));
}

TEST_P(RedactionGaps, DoNotReachAcrossASeek) {
  const Pipeline pipeline(
      concat("videotestsrc pattern=white ! ", kNv12, " ! ", tracked("inference-interval=5"), " max-buffers=1"));
  pipeline.play();
  for (int i = 0; i < 3; ++i) pipeline.pull();
  ASSERT_TRUE(gst_element_seek_simple(pipeline.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 10 * GST_SECOND));
  for (int i = 0; i < 7; ++i) {
    const Received frame = pipeline.pull();
    EXPECT_EQ(GST_BUFFER_OFFSET(frame.buffer()), 300 + i);
    EXPECT_TRUE(is_clear(frame, kWhole));
  }
}

TEST(RedactionGapsInAPool, DoNotUseUpItsFewBuffers) {
  const ObjectPtr<GstBufferPool> pool(gst_buffer_pool_new());
  const BufferPtr picture = draw_frame(kNv12, {});
  const gsize bytes = gst_buffer_get_size(picture.get());
  GstStructure* config = gst_buffer_pool_get_config(pool.get());
  gst_buffer_pool_config_set_params(config, nullptr, bytes, 0, 3);
  ASSERT_TRUE(gst_buffer_pool_set_config(pool.get(), config) && gst_buffer_pool_set_active(pool.get(), TRUE));
  {
    // The converter lets go of each buffer that reaches it.
    Pipeline pipeline(concat(kSource, "torchdetect device=cpu inference-interval=10 model=", toy_model("v8"),
                             " ! torchtrack ! torchoverlay mode=fill ! videoconvert ! video/x-raw,format=RGB", kSink));
    pipeline.play();
    for (int i = 0; i < 11; ++i) {
      GstBuffer* frame = nullptr;
      ASSERT_EQ(gst_buffer_pool_acquire_buffer(pool.get(), &frame, nullptr), GST_FLOW_OK);
      gst_buffer_memset(frame, 0, 128, bytes);
      pipeline.push(BufferPtr(frame), kNv12);
    }
    for (int i = 0; i < 11; ++i) EXPECT_TRUE(is_clear(pipeline.pull(), kWhole)) << i;
  }
  gst_buffer_pool_set_active(pool.get(), FALSE);
}

}  // namespace
}  // namespace gsttorch::test
