// torchoverlay's properties for drawing, and its redaction of outlines.
#include "engine/core/text.hpp"
#include "tests/engine/render/scenes.hpp"
#include "tests/gst/overlay/redaction_checks.hpp"

namespace gsttorch::test {
namespace {

class OverlayOptions : public EverySetting {
 protected:
  static constexpr Rect kBall{70, 40, 120, 120};
  static constexpr Rect kMiddle{110, 80, 40, 40};
  static constexpr Rect kCorner{70, 40, 4, 4};

  static std::string overlay(const std::string& properties) {
    return concat(kSource, GetParam().upload, "torchoverlay name=overlay ", properties, kSink);
  }

  static Detection ball() {
    return {
        .label = "ball", .class_id = 0, .confidence = 1, .box = box_around(kBall), .mask = oval_in(box_around(kBall))};
  }

  static Received show(Pipeline& pipeline, const std::vector<Detection>& objects,
                       const std::vector<Detection>& unreported = {}) {
    FrameAnalysis found{.frame = kWhole.size(), .source = ObjectSource::inferred, .unreported = unreported};
    found.coverage.push_back({.kind = CoverageEntry::Kind::inferred, .region = box_around(kWhole)});
    for (const Detection& object : objects) found.add(object);
    BufferPtr frame = draw_frame(kNv12, {});
    attach_detections(frame.get(), std::move(found), kWhole.size());
    pipeline.play();
    pipeline.push(std::move(frame), kNv12);
    return pipeline.pull();
  }
};
RUN_IN_EVERY_SETTING(OverlayOptions);

TEST_P(OverlayOptions, EachChangesTheNextFrame) {
  Pipeline pipeline(overlay(""));
  const Received first = show(pipeline, {ball()});
  EXPECT_EQ(gst_memory_is_type(gst_buffer_peek_memory(first.buffer(), 0), "gst.cuda.memory") != FALSE,
            *GetParam().upload != 0);
  EXPECT_EQ(red_pixels(first), 0);
  pipeline.set("overlay", "colors", "ball=red");
  int red = red_pixels(show(pipeline, {ball()}));
  for (const auto& [property, value] : {std::pair{"size", "2"}, {"label-format", "{label}, a round thing"}}) {
    pipeline.set("overlay", property, value);
    const int before = std::exchange(red, red_pixels(show(pipeline, {ball()})));
    EXPECT_GT(red, before) << property;
  }
  const Rect above{0, 0, 256, 38};
  pipeline.set("overlay", "label-format", "");
  const auto [darkest, lightest] = brightness(show(pipeline, {ball()}), above);
  EXPECT_EQ(darkest, lightest);
  pipeline.set("overlay", "draw", "keypoints");
  EXPECT_EQ(brightness(show(pipeline, {ball()}), kWhole), std::pair(darkest, lightest));
}

TEST_P(OverlayOptions, AMistakeIsAnErrorAtTheStartAndAWarningLater) {
  for (const auto& [property, value, words] : {std::tuple{"label-format", "{name}", "no field {name}"},
                                               {"colors", "ball=rouge", "\"rouge\" in colors="},
                                               {"draw", "circles", "no part \"circles\""}}) {
    const Pipeline wrong(overlay(""));
    wrong.set("overlay", property, value);
    wrong.play();
    EXPECT_THAT(wrong.posted(GST_MESSAGE_ERROR), testing::ElementsAre(testing::HasSubstr(words)));

    Pipeline playing(overlay(""));
    const std::vector<std::uint8_t> before = show(playing, {ball()}).rgb();
    playing.set("overlay", property, value);
    EXPECT_TRUE(show(playing, {ball()}).rgb() == before);
    EXPECT_THAT(playing.posted(GST_MESSAGE_WARNING), testing::ElementsAre(testing::HasSubstr(words)));
  }
}

TEST_P(OverlayOptions, WarnOfAColourForAClassThatNoDetectorHas) {
  Pipeline pipeline(concat(kSource, detect(), " ! torchoverlay colors=\"redd=white\"", kSink));
  play_scenes(pipeline, {both(), both()});
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::Contains(testing::HasSubstr("colors=")).Times(1));
}

TEST_P(OverlayOptions, HideTheBoxUnlessTheOutlineIsAskedForAndFresh) {
  Pipeline pipeline(overlay("mode=fill mask-hold=0"));
  EXPECT_TRUE(is_black(show(pipeline, {ball()}), kBall));
  pipeline.set("overlay", "mask-shape", "outline");
  const Received outlined = show(pipeline, {ball()});
  EXPECT_TRUE(is_black(outlined, kMiddle) && is_clear(outlined, kCorner));

  Detection predicted = ball();
  predicted.track = TrackInfo{.id = 1, .predicted = true};
  EXPECT_TRUE(is_black(show(pipeline, {predicted}), kBall));
  EXPECT_TRUE(is_black(show(pipeline, {}, {ball()}), kBall)) << "unreported";
  pipeline.set("overlay", "mask-hold", "1000");
  show(pipeline, {});
  show(pipeline, {ball()});
  EXPECT_TRUE(is_black(show(pipeline, {}), kBall)) << "held";
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::IsEmpty());

  Detection plain = ball();
  plain.mask.reset();
  for (int frame = 0; frame < 2; ++frame) EXPECT_TRUE(is_black(show(pipeline, {plain}), kBall));
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::ElementsAre(testing::HasSubstr("has no outline")));
}

}  // namespace
}  // namespace gsttorch::test
