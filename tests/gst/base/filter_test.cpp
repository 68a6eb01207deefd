// What every filter does about the elements around it: their QoS events, and what they know of the stream's name.
#include "gst/base/stream_origin.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test::filter_base {
namespace {

using testing::StartsWith;

constexpr const char* kPictures = "video/x-raw,format=I420,width=64,height=48,framerate=30/1";

std::string detector(const std::string& toy = "v8") {
  return "torchdetect name=detect device=cpu model=" + toy_model(toy);
}

// Has the sink say that it is an hour late, then plays frames. Returns how many of those reach `out`.
std::size_t frames_despite_late_sink(const std::string& middle, const std::string& late_sink) {
  constexpr int kFrames = 5;
  Pipeline pipeline(std::string(kSource) + "jpegenc ! jpegdec ! videoconvert ! video/x-raw,format=NV12 ! " + middle);
  pipeline.play();
  pipeline.push(draw_frame(kPictures, {}), kPictures);
  pipeline.pull();
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(pipeline.element(late_sink), "sink"));
  gst_pad_push_event(pad.get(), gst_event_new_qos(GST_QOS_TYPE_UNDERFLOW, 9, 3600 * GST_SECOND, 0));
  for (int i = 0; i < kFrames; ++i) pipeline.push(draw_frame(kPictures, {}), kPictures);
  pipeline.end();
  return pipeline.pull_all().size();
}

TEST(LateSink, MakesOtherPipelinesDropFrames) {
  EXPECT_EQ(frames_despite_late_sink(std::string("identity") + kSink, "out"), 0);
}

TEST(LateSink, DropsNoFrameBeforeAFilter) {
  EXPECT_EQ(frames_despite_late_sink(detector() + kSink, "out"), 5);
  EXPECT_EQ(
      frames_despite_late_sink(
          detector() + " ! videoconvert ! video/x-raw,format=RGB ! torchpublish location=/dev/null" + kSink, "out"),
      5);
}

TEST(LateSink, OnAnotherBranchDropsNoFrameEither) {
  const std::string fork = "tee name=fork ! queue ! fakesink name=display fork. ! queue ! ";
  EXPECT_EQ(frames_despite_late_sink(fork + "identity" + kSink, "display"), 0);
  EXPECT_EQ(frames_despite_late_sink(fork + detector() + kSink, "display"), 5);
  EXPECT_EQ(frames_despite_late_sink(fork + "( identity ! " + detector() + kSink + " )", "display"), 5);
}

TEST(LateSink, IsHeardAgainOnceTheFilterHasStopped) {
  Pipeline pipeline(std::string(kSource) + "tee name=fork ! " + detector() + kSink);
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(pipeline.element("fork"), "sink"));
  pipeline.play();
  pipeline.push(draw_frame(kPictures, {}), kPictures);
  pipeline.pull();
  EXPECT_EQ(pad->num_probes, 1);
  ASSERT_TRUE(pipeline.reach(GST_STATE_READY));
  EXPECT_EQ(pad->num_probes, 0);
}

std::string first_error(const std::string& description) {
  const Pipeline pipeline(description);
  pipeline.play();
  return pipeline.wait_for(GST_MESSAGE_ERROR);
}

TEST(StreamLabel, IsTheNameGivenDownstreamElseTheSourcesLocation) {
  const std::string broken = " ! queue ! torchdetect model=absent ! ";
  const std::string publish = "torchpublish location=/dev/null";
  EXPECT_THAT(
      first_error("filesrc location=a.raw" + broken + publish + " ! " + publish + " stream-name=door ! fakesink"),
      StartsWith("door: The model"));
  EXPECT_THAT(first_error("filesrc location=a.raw" + broken + publish + " ! fakesink"), StartsWith("a.raw: The model"));
  EXPECT_THAT(first_error("videotestsrc" + broken + publish + " ! fakesink"), StartsWith("The model"));
  EXPECT_THAT(
      first_error("filesrc location=a.raw ! funnel name=both" + broken + "fakesink filesrc location=b.raw ! both."),
      StartsWith("The model"));
  EXPECT_THAT(first_error("videotestsrc ! torchpublish location=/absent/a stream-name=door ! fakesink"),
              StartsWith("door: "));
}

// The model fails first, so the source never opens its location.
TEST(StreamLabel, HoldsNoPassword) {
  for (const auto& [location, shown] :
       {std::pair{"rtsp://ann:s/e@c:ret@127.0.0.1/cam", "rtsp://127.0.0.1/cam: The model"},
        {"http://127.0.0.1/a.mp4?token=secret", "http://127.0.0.1/a.mp4: The model"},
        {"rtsp://127.0.0.1/user=ann&password=secret", "rtsp://127.0.0.1/user: The model"},
        {"rtsp://127.0.0.1/cam?password=a@secret", "The model"}}) {
    EXPECT_THAT(first_error(std::string("filesrc location=\"") + location + "\" ! torchdetect model=absent ! fakesink"),
                StartsWith(shown));
  }
}

TEST(StreamLabel, IsThatOfTheFrameAtFault) {
  const Pipeline pipeline(detector("throws-on-black") + " batch-size=1 ! appsink name=out sync=false");
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(pipeline.element("detect"), "sink"));
  const char* black = "video/x-raw,format=GRAY8,width=128,height=128,framerate=1/1,colorimetry=1:4:0:0";
  const auto begin = [&](const std::string& file) {
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_pad_send_event(pad.get(), gst_event_new_stream_start(file.c_str()));
    gst_pad_send_event(pad.get(), gst_event_new_caps(CapsPtr(gst_caps_from_string(black)).get()));
    gst_pad_send_event(pad.get(), gst_event_new_segment(&segment));
    gst_pad_send_event(pad.get(), make_origin_event({"", file, true}, file).release());
  };
  pipeline.play();
  begin("black.png");
  EXPECT_EQ(pipeline.stat("stream"), "black.png");
  GstBuffer* frame = gst_buffer_new_allocate(nullptr, gsize{128} * 128, nullptr);
  gst_buffer_memset(frame, 0, 0, gst_buffer_get_size(frame));
  gst_pad_chain(pad.get(), frame);
  begin("next.png");
  EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), StartsWith("black.png: The model failed"));
  EXPECT_EQ(pipeline.stat("stream"), "next.png");
}

}  // namespace
}  // namespace gsttorch::test::filter_base
