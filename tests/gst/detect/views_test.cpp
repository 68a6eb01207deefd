// Frames that are shown otherwise than they are stored: cropped, stretched, turned or as fields.
#include "engine/core/text.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test {
namespace {

using testing::ElementsAre;
using testing::Optional;

class Views : public EverySetting {};
RUN_IN_EVERY_SETTING(Views);

// cudaupload copies only the rows of the caps, and drops the crop.
class StoredViews : public EverySetting {};
INSTANTIATE_TEST_SUITE_P(, StoredViews, testing::Values(kSettings[0], kSettings[1]),
                         [](const auto& test) { return test.param.name; });

// A frame of 256x192, with a blue blob along its bottom, under the caps of a smaller one.
BufferPtr larger_than_its_caps() {
  BufferPtr frame = draw_frame(kNv12, {{square(25)}, {{0, 160, 256, 32}, {0, 0, 255}}});
  gst_buffer_add_video_meta(frame.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_NV12, 256, 192);
  return frame;
}

void crop(GstBuffer* frame, Rect area) {
  GstVideoCropMeta* meta = gst_buffer_add_video_crop_meta(frame);
  std::tie(meta->x, meta->y, meta->width, meta->height) = std::tuple(area.x, area.y, area.width, area.height);
}

TEST_P(StoredViews, ACropHidesTheRestAndBoxesStayInStoredPixels) {
  Pipeline pipeline(kSource + detect() + kSink);
  pipeline.play();
  const std::string caps = "video/x-raw,format=NV12,width=151,height=120,framerate=30/1";
  BufferPtr frame = larger_than_its_caps();
  crop(frame.get(), {41, 21, 151, 120});
  pipeline.push(std::move(frame), caps);
  EXPECT_THAT(pipeline.pull().detections(), finds_square(25));

  frame = larger_than_its_caps();
  crop(frame.get(), {300, 0, 151, 120});
  pipeline.push(std::move(frame), caps);
  EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), testing::HasSubstr("crop meta lies outside"));
}

TEST_P(StoredViews, CodedRowsBelowThePictureAreNotSeen) {
  Pipeline pipeline(kSource + detect() + kSink);
  pipeline.play();
  pipeline.push(larger_than_its_caps(), "video/x-raw,format=NV12,width=256,height=156,framerate=30/1");
  EXPECT_THAT(pipeline.pull().detections(), finds_square(25));
}

TEST_P(StoredViews, AFieldIsAPictureOfItsOwn) {
  Pipeline pipeline(kSource + detect("overlay=true") + kSink);
  pipeline.play();
  pipeline.push(
      draw_frame(kNv12, {{square(25)}}),
      "video/x-raw(format:Interlaced),format=NV12,width=256,height=384,interlace-mode=alternate,framerate=30/1");
  EXPECT_THAT(pipeline.pull().detections(), Optional(ElementsAre(is_object("red", square(25), 1.5F * kTolerance))));
}

TEST_P(Views, BoxesAreInStoredPixelsWhateverTheirShape) {
  Pipeline pipeline(kSource + detect() + kSink);
  pipeline.play();
  for (const char* more : {",pixel-aspect-ratio=4/3", ",pixel-aspect-ratio=3/4", ",interlace-mode=interleaved"}) {
    const std::string caps = concat(kNv12, more);
    pipeline.push(draw_frame(caps, {{square(25)}}), caps);
    EXPECT_THAT(pipeline.pull().detections(), finds_square(25)) << more;
  }
}

// GStreamer's own videoflip stores the scene as a phone would, and then shows it as a player would.
TEST_P(Views, ATurnedClipLooksOnPlaybackAsAnUprightOneDoes) {
  const std::string caps = "video/x-raw,format=RGBx,width=256,height=192,framerate=30/1";
  const auto played = [&](const std::string& storing, const std::string& tag) {
    Pipeline pipeline(concat(kSource, "videoflip video-direction=", storing,
                             " ! taginject tags=image-orientation=", tag, " ! ", detect("overlay=true"),
                             *GetParam().upload != 0 ? " ! cudadownload ! video/x-raw" : "",
                             " ! videoflip video-direction=auto", kSink));
    pipeline.play();
    pipeline.push(draw_frame(caps, {{square(25)}}), caps);
    return pipeline.pull().rgb();
  };
  const std::vector<std::uint8_t> upright = played("identity", "rotate-0");
  for (const auto& [storing, tag] : {std::pair{"90l", "rotate-90"},
                                     {"180", "rotate-180"},
                                     {"90r", "rotate-270"},
                                     {"horiz", "flip-rotate-0"},
                                     {"vert", "flip-rotate-180"},
                                     {"ul-lr", "flip-rotate-270"},
                                     {"ur-ll", "flip-rotate-90"}}) {
    EXPECT_TRUE(played(storing, tag) == upright) << tag;
  }
}

TEST_P(Views, ATurnedClipIsInferredUprightAndKeepsStoredPixels) {
  // This toy finds what is in the top half of its input, and nothing else.
  const auto found = [&](const char* tag) {
    Pipeline pipeline(concat(kSource, "taginject tags=image-orientation=", tag, " ! ",
                             detect("model=" + toy_model("top-half")), kSink));
    pipeline.play();
    pipeline.push(draw_frame(kNv12, {{{20, 110, 60, 70}}, {{170, 10, 60, 70}, {0, 0, 255}}}), kNv12);
    return pipeline.pull().detections();
  };
  const auto blue = Optional(ElementsAre(is_object("blue", {170, 10, 60, 70}, kTolerance)));
  EXPECT_THAT(found("rotate-0"), blue);
  EXPECT_THAT(found("rotate-270"), blue);
  EXPECT_THAT(found("rotate-90"), Optional(ElementsAre(is_object("red", {20, 110, 60, 70}, kTolerance))));
}

}  // namespace
}  // namespace gsttorch::test
