// Redaction after filters that move the picture, or put several together.
#include "engine/core/text.hpp"
#include "gst/meta/filter_geometry.hpp"
#include "tests/gst/overlay/redaction_checks.hpp"

namespace gsttorch::test {
namespace {

// Before that, all of these filters but the scaler drop the metadata, and frames are hidden whole.
bool filters_move_metadata() {
  guint major = 0;
  guint minor = 0;
  guint micro = 0;
  guint nano = 0;
  gst_version(&major, &minor, &micro, &nano);
  return minor >= 28;
}

std::string cpu_detector(const std::string& properties = "") {
  return concat("torchdetect device=cpu model=", toy_model("v8"), ' ', properties);
}

double clear_share(const Received& frame) {
  const std::vector<std::uint8_t> rgb = frame.rgb();
  int clear = 0;
  for (std::size_t i = 0; i < rgb.size(); i += 4) clear += rgb[i + 1] > 70 ? 4 : 0;
  return clear / static_cast<double>(rgb.size());
}

constexpr std::array kMovingFilters{
    "videoscale ! video/x-raw,width=512,height=300",
    "videoscale ! video/x-raw,width=640,height=192,pixel-aspect-ratio=1/1",
    "videoscale ! video/x-raw,width=128,height=300,pixel-aspect-ratio=1/1",
    "videoscale add-borders=false ! video/x-raw,width=640,height=192,pixel-aspect-ratio=1/1",
    "videoconvert ! video/x-raw,format=BGRx",
    "videocrop left=70 top=30",
    "videoconvert ! videobox left=-40 top=50",
    "videoflip video-direction=90r",
    "videoflip video-direction=90l",
    "videoflip video-direction=horiz",
    "videoflip video-direction=ur-ll",
    "videocrop left=20 ! videoflip video-direction=90r ! videoscale ! video/x-raw,width=300,height=300",
    "compositor sink_0::xpos=-70 sink_0::ypos=20 sink_0::width=300 ! video/x-raw,format=I420",
};

TEST(RedactionAfterFilters, FollowsThePicture) {
  for (const std::string filter : kMovingFilters) {
    Pipeline pipeline(
        concat(kSource, cpu_detector(), " ! ", filter, " ! torchoverlay mode=fill mask-padding=0.1", kSink));
    const Received frame = std::move(play_scenes(pipeline, {{{kRed}}}).at(0));
    EXPECT_EQ(red_pixels(frame), 0) << filter;
    const bool moves_it = filters_move_metadata() || filter.starts_with("videoscale") || filter.ends_with("BGRx");
    EXPECT_EQ(clear_share(frame) > 0.2, moves_it) << filter;
  }
}

TEST(RedactionAfterFilters, FollowsAnotherVendorsObjectsToo) {
  for (const std::string filter : kMovingFilters) {
    Pipeline pipeline(concat(kSource, filter, " ! torchoverlay mode=fill", kSink));
    pipeline.play();
    pipeline.push(with_region(draw_frame(kNv12, {{kRed}}), "face", kRed), kNv12);
    pipeline.end();
    EXPECT_EQ(red_pixels(pipeline.pull()), 0) << filter;
  }
}

TEST(RedactionAfterFilters, HidesARegionThatIsAddedAfterACropHasDroppedAnother) {
  Pipeline pipeline(concat(kSource, "videocrop right=100 ! identity name=second ! torchoverlay mode=fill", kSink));
  const auto detect_red = [](GstElement* /*identity*/, GstBuffer* frame, gpointer /*data*/) {
    gst_buffer_add_video_region_of_interest_meta(frame, "face", kRed.x, kRed.y, kRed.width, kRed.height);
  };
  g_signal_connect(pipeline.element("second"), "handoff", G_CALLBACK(+detect_red), nullptr);
  pipeline.play();
  pipeline.push(with_region(draw_frame(kNv12, both()), "face", kBlue), kNv12);
  const Received frame = pipeline.pull();
  EXPECT_EQ(red_pixels(frame), 0);
  EXPECT_TRUE(is_clear(frame, kBackground) || !filters_move_metadata());
}

TEST(RedactionAfterFilters, FollowsAFlipFromTheFrameAtWhichItChanges) {
  Pipeline pipeline(concat(kSource, "taginject tags=image-orientation=rotate-180 ! ", cpu_detector(),
                           " ! videoflip name=flip video-direction=auto ! torchoverlay mode=fill mask-hold=0", kSink));
  pipeline.play();
  for (const char* direction : {"auto", "vert", "horiz", "identity", "180"}) {
    pipeline.set("flip", "video-direction", direction);
    pipeline.push(draw_frame(kNv12, {{kRed}}), kNv12);
    const Received frame = pipeline.pull();
    EXPECT_EQ(red_pixels(frame), 0) << direction;
    EXPECT_TRUE(clear_share(frame) > 0.8 || !filters_move_metadata()) << direction;
  }
}

TEST(RedactionAfterFilters, FollowsACropFromTheFrameAtWhichItPans) {
  Pipeline pipeline(
      concat(kSource, cpu_detector(), " ! videocrop name=crop left=50 ! torchoverlay mode=fill mask-hold=0", kSink));
  pipeline.play();
  for (int i = 0; i < 2; ++i) {
    pipeline.push(draw_frame(kNv12, {{kRed}}), kNv12);
    const Received frame = pipeline.pull();
    EXPECT_EQ(red_pixels(frame), 0) << i;
    EXPECT_TRUE(clear_share(frame) > 0.7 || !filters_move_metadata()) << i;
    g_object_set(pipeline.element("crop"), "left", 0, "right", 50, nullptr);
  }
}

TEST(RedactionAfterFilters, HidesEverythingAfterAConverterThatIsConfiguredToCrop) {
  Pipeline pipeline(concat(kSource, cpu_detector(),
                           " ! compositor sink_0::converter-config=\"c,GstVideoConverter.src-x=50\"",
                           " ! video/x-raw,format=I420 ! torchoverlay mode=fill", kSink));
  EXPECT_EQ(clear_share(play_scenes(pipeline, {{{kRed}}}).at(0)), 0);
}

TEST(RedactionAfterFilters, HidesEverythingAfterOneThatDoesNotSayWhatItDid) {
  // The second detector does not make up for what the first one found.
  for (const std::string& after : {std::string("identity"), cpu_detector("classes=blue")}) {
    Pipeline pipeline(concat(kSource, "videoconvert ! ", cpu_detector("classes=red"), " ! rotate angle=1 ! ", after,
                             " ! torchoverlay mode=fill", kSink));
    EXPECT_EQ(clear_share(play_scenes(pipeline, {both()}).at(0)), 0);
  }
}

TEST(ObjectsAfterFilters, LieBetweenAScalersBorders) {
  Pipeline pipeline(concat(kSource, cpu_detector(),
                           " ! videoscale ! video/x-raw,width=640,height=192,pixel-aspect-ratio=1/1 ! torchtrack",
                           kSink));
  EXPECT_THAT(play_scenes(pipeline, {{{kRed}}}).at(0).detections(),
              testing::Optional(
                  testing::ElementsAre(is_object("red", {kRed.x + 192, kRed.y, kRed.width, kRed.height}, kTolerance))));
}

// As GStreamer 1.24 and 1.26 tell of it.
TEST(ObjectsAfterFilters, AreLostIfAnOldScalerMayOrMayNotHaveAddedBorders) {
  gst_init(nullptr, nullptr);
  GstVideoInfo from;
  GstVideoInfo to;
  gst_video_info_set_format(&from, GST_VIDEO_FORMAT_I420, 320, 240);
  gst_video_info_set_format(&to, GST_VIDEO_FORMAT_I420, 640, 240);
  GstVideoMetaTransform scaling{&from, &to};
  const auto after = [&](std::optional<bool> adds_borders) {
    return filter_transform(gst_video_meta_transform_scale_get_quark(), &scaling, adds_borders)
        .value_or(FrameTransform());
  };
  EXPECT_THAT(after(true).map(Box{40, 30, 60, 40}), testing::FieldsAre(200, 30, 220, 40));
  EXPECT_THAT(after(false).map(Box{40, 30, 60, 40}), testing::FieldsAre(80, 30, 120, 40));
  EXPECT_TRUE(after(true).known && after(false).known);
  EXPECT_FALSE(after(std::nullopt).known);
}

class Wall : public testing::Test {
 protected:
  void SetUp() override {
    gst_init(nullptr, nullptr);
    if (!filters_move_metadata()) GTEST_SKIP() << "This compositor drops the metadata";
  }

  // Both cameras show the same. The second lies on top.
  static std::vector<Received> show(const std::string& lower, const std::string& upper, const std::string& places,
                                    const std::string& after = "torchoverlay mode=fill") {
    Pipeline pipeline(concat(kSource, "videorate ! video/x-raw,framerate=1000/1 ! tee name=t ! queue ! ", lower,
                             " ! wall.sink_0 t. ! queue ! ", upper, " ! wall.sink_1 compositor name=wall ", places,
                             " ! video/x-raw,format=I420 ! ", after, kSink));
    std::vector<Received> frames = play_scenes(pipeline, std::vector<std::vector<Blob>>(6, {{kRed}}));
    frames.erase(frames.begin() + std::min<std::ptrdiff_t>(5, std::ssize(frames)), frames.end());
    EXPECT_EQ(frames.size(), 5);
    for (const Received& frame : frames) EXPECT_EQ(red_pixels(frame), 0);
    return frames;
  }

  static constexpr const char* kSideBySide = "sink_1::xpos=256";
  static constexpr const char* kInset = "sink_1::xpos=128 sink_1::ypos=96 sink_1::width=128 sink_1::height=96";
  static constexpr Rect kRight{256, 0, 256, 192};
  static constexpr Rect kRightBackground{256, 170, 20, 20};
};

TEST_F(Wall, HidesJustTheCameraWhoseFrameWasSkipped) {
  const std::vector<Received> frames = show(cpu_detector(), cpu_detector("inference-interval=4"), kSideBySide);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    EXPECT_TRUE(is_clear(frames[i], kBackground));
    EXPECT_TRUE(i % 4 == 0 ? is_clear(frames[i], kRightBackground) : is_black(frames[i], kRight)) << i;
  }
}

TEST_F(Wall, BridgesATrackedCamerasSkippedFrames) {
  for (const Received& frame : show(cpu_detector(), cpu_detector("inference-interval=4 ! torchtrack"), kSideBySide)) {
    EXPECT_TRUE(is_clear(frame, kBackground) && is_clear(frame, kRightBackground));
    EXPECT_THAT(frame.detections(), testing::Optional(testing::Each(testing::Field(&Detection::class_id, 0))));
  }
}

TEST_F(Wall, HidesACameraThatLooksForOtherClasses) {
  for (const Received& frame :
       show(cpu_detector(), cpu_detector("classes=blue"), kSideBySide, "torchoverlay mode=fill classes=red")) {
    EXPECT_TRUE(is_clear(frame, kBackground) && is_black(frame, kRight));
  }
}

TEST_F(Wall, HidesAnInsetThatHasNoDetector) {
  for (const Received& frame : show(cpu_detector(), "identity", kInset)) {
    EXPECT_TRUE(is_clear(frame, kBackground) && is_black(frame, {128, 96, 128, 96}));
  }
}

TEST_F(Wall, HidesABackgroundThatHasNoDetectorWhereItShows) {
  constexpr Rect kInsetBackground{230, 170, 20, 20};
  for (const Received& frame : show("identity", cpu_detector(), kInset)) {
    EXPECT_TRUE(is_black(frame, kBackground) && is_clear(frame, kInsetBackground));
  }
  for (const Received& frame : show("identity", cpu_detector(), concat(kInset, " sink_1::alpha=0.5"))) {
    EXPECT_TRUE(is_black(frame, kWhole));
  }
}

TEST_F(Wall, NeedsOnlyADetectorAfterIt) {
  for (const Received& frame : show("identity", "identity", "", cpu_detector() + " ! torchoverlay mode=fill")) {
    EXPECT_TRUE(is_clear(frame, kBackground));
  }
}

}  // namespace
}  // namespace gsttorch::test
