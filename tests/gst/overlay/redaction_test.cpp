// torchoverlay's masks, and each way by which a clear pixel might get past them.
#include <gst/analytics/analytics.h>

#include "engine/core/text.hpp"
#include "engine/render/redaction/patches.hpp"
#include "gst/base/mapped_frame.hpp"
#include "tests/gst/overlay/redaction_checks.hpp"

namespace gsttorch::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Redaction : public EverySetting {
 protected:
  static std::string hiding(const std::string& overlay = "", const std::string& detector = "") {
    return concat(kSource, detect(detector), " ! torchoverlay name=hide mode=fill ", overlay, kSink);
  }

  static Received next(Pipeline& pipeline, const std::vector<Blob>& blobs, const std::string& caps = kNv12) {
    pipeline.play();
    pipeline.push(draw_frame(caps, blobs), caps);
    return pipeline.pull();
  }
};
RUN_IN_EVERY_SETTING(Redaction);

TEST_P(Redaction, HidesTheChosenClassWithAMarginAndKeepsTheRest) {
  Pipeline pipeline(hiding("classes=red"));
  const Received frame = next(pipeline, both());
  EXPECT_TRUE(is_black(frame, {kRed.x - 8, kRed.y - 8, kRed.width + 16, kRed.height + 16}));
  EXPECT_TRUE(is_clear(frame, {140, 0, 116, 192}));
  EXPECT_THAT(frame.detections(), testing::Optional(testing::SizeIs(2)));
  EXPECT_EQ(GST_BUFFER_PTS(next(pipeline, both()).buffer()), GST_MSECOND);
  const bool in_cuda_memory = gst_memory_is_type(gst_buffer_peek_memory(frame.buffer(), 0), "gst.cuda.memory") != FALSE;
  EXPECT_EQ(in_cuda_memory, *GetParam().upload != 0);
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::Not(testing::Contains(HasSubstr("hidden"))));
}

TEST_P(Redaction, GivesTheCpusPixelsInEachMode) {
  for (const auto& [mode, style] : {std::pair{"blur", RedactionStyle::blur}, {"pixelate", RedactionStyle::pixelate}}) {
    Pipeline pipeline(hiding("classes=red mask-padding=2"));
    pipeline.set("hide", "mode", mode);
    // So much padding makes the mask the whole frame.
    const std::vector<Blob> blobs{{{90, 60, 70, 70}}, {kBlue, {0, 0, 255}}};
    const Received frame = next(pipeline, blobs);
    const VideoFormat format = frame.format();
    const BufferPtr expected = draw_frame(kNv12, blobs);
    paint_on_cpu(MappedFrame<Space::host>(expected.get(), format, Access::modify).frame(),
                 redaction_drawing({{kWhole}}, style, kWhole.size(), format.pixels));
    const CapsPtr caps(gst_caps_from_string(kNv12));
    const Received twin{MiniPtr<GstSample>(gst_sample_new(expected.get(), caps.get(), nullptr, nullptr))};
    EXPECT_TRUE(frame.rgb() == twin.rgb()) << mode;
  }
}

TEST_P(Redaction, IsHeldAcrossMissesAndAChangeOfSize) {
  // Frames are a millisecond apart.
  Pipeline pipeline(hiding("mask-hold=3"));
  next(pipeline, {{kRed}});
  for (int i = 0; i < 2; ++i) {
    const Received missed = next(pipeline, {});
    EXPECT_TRUE(is_black(missed, kRed) && is_clear(missed, kBackground));
  }
  pipeline.set("hide", "mask-hold", "1000");
  const Received larger = next(pipeline, {}, "video/x-raw,format=NV12,width=512,height=384,framerate=30/1");
  EXPECT_TRUE(is_black(larger, {2 * kRed.x, 2 * kRed.y, 2 * kRed.width, 2 * kRed.height}));
  pipeline.set("hide", "mask-hold", "3");
  EXPECT_TRUE(is_clear(next(pipeline, {}), kWhole));
}

TEST_P(Redaction, HidesAllOfAFrameThatWasSkippedAndSaysSoOnce) {
  Pipeline pipeline(hiding("", "inference-interval=2"));
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(is_clear(next(pipeline, {}), kWhole));
    EXPECT_TRUE(is_black(next(pipeline, {{kRed}}), kWhole));
  }
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::Contains(HasSubstr("hidden whole")).Times(1));
}

TEST_P(Redaction, HidesEverythingWithoutADetector) {
  Pipeline pipeline(concat(kSource, GetParam().upload, "torchoverlay mode=fill classes=red", kSink));
  EXPECT_TRUE(is_black(next(pipeline, both()), kWhole));
}

TEST_P(Redaction, RefusesAClassThatTheDetectorNeverReports) {
  for (const auto& [overlay, detector, words] : {std::tuple{"classes=redd", "", "Did you mean \"red\"?"},
                                                 {"classes=red", "classes=blue", "leaves out the class \"red\""}}) {
    Pipeline pipeline(hiding(overlay, detector));
    pipeline.play();
    pipeline.push(draw_frame(kNv12, both()), kNv12);
    EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), HasSubstr(words));
    const MiniPtr<GstSample> leaked(gst_app_sink_try_pull_preroll(GST_APP_SINK(pipeline.element("out")), 0));
    EXPECT_FALSE(leaked);
  }
}

TEST_P(Redaction, HidesEverythingWhileASettingThatChangedIsWrong) {
  Pipeline pipeline(hiding("classes=red"));
  EXPECT_TRUE(is_clear(next(pipeline, both()), kBlue));
  for (const auto& [element, wrong] : {std::pair{"hide", "redd"}, {"detect", "blue"}}) {
    pipeline.set(element, "classes", wrong);
    EXPECT_TRUE(is_black(next(pipeline, both()), kWhole));
    EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::Contains(HasSubstr("whole frames are hidden")));
    pipeline.set(element, "classes", "red");
    EXPECT_TRUE(is_clear(next(pipeline, both()), kBlue));
  }
}

TEST_P(Redaction, TakesTheClassesOfTwoDetectors) {
  Pipeline pipeline(concat(kSource, detect("classes=red"), " ! ", bare_detect("classes=blue", "second"),
                           " ! queue ! torchoverlay mode=fill classes=red,2", kSink));
  const Received frame = next(pipeline, both());
  EXPECT_TRUE(is_black(frame, kRed) && is_black(frame, kBlue) && is_clear(frame, kBackground));
}

TEST_P(Redaction, HidesEverythingThatOnlyTheOtherDetectorSaw) {
  for (const char* classes : {"classes=red", ""}) {
    Pipeline pipeline(concat(kSource, detect("classes=red inference-interval=4"), " ! ",
                             bare_detect("classes=blue inference-interval=2", "second"),
                             " ! torchtrack ! torchoverlay mode=fill mask-wait=2 ", classes, kSink));
    // Frames are a millisecond apart, so only the second detector's are near enough for those between to be bridged.
    const std::vector<Received> frames = play_scenes(pipeline, std::vector(5, both()));
    ASSERT_EQ(frames.size(), 5);
    for (int i = 0; i < 5; ++i) {
      EXPECT_TRUE(is_black(frames[i], kRed));
      EXPECT_EQ(is_black(frames[i], kBackground), i % 4 != 0) << classes << i;
    }
  }
}

TEST_P(Redaction, HidesWhatLiesPastMaxDetectionsAndStillReportsNoMore) {
  for (const auto& [classes, area] : {std::pair{"classes=red", kRed}, {"classes=blue", kBlue}}) {
    Pipeline pipeline(hiding(classes, "max-detections=1"));
    const Received frame = next(pipeline, both());
    EXPECT_TRUE(is_black(frame, area) && is_clear(frame, kBackground)) << classes;
    EXPECT_THAT(frame.detections(), testing::Optional(testing::SizeIs(1)));
    EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::Contains(HasSubstr("max-detections")).Times(1));
  }
}

TEST_P(Redaction, HidesEverythingIfObjectsPastTheCapWereNotKept) {
  Pipeline earlier(concat(kSource, detect("max-detections=1"), kSink));
  const Received capped = next(earlier, both());
  Pipeline later(concat(kSource, "torchoverlay mode=fill", kSink));
  later.play();
  later.push(BufferPtr(gst_buffer_copy(capped.buffer())), kNv12);
  EXPECT_TRUE(is_black(later.pull(), kWhole));
  EXPECT_THAT(later.posted(GST_MESSAGE_WARNING), ElementsAre(HasSubstr("more objects than")));
}

TEST_P(Redaction, HidesWhatAnApplicationTookOutOfTheStandardMetas) {
  Pipeline earlier(concat(kSource, detect(), kSink));
  BufferPtr edited(gst_buffer_copy(next(earlier, {{kRed}}).buffer()));
  gst_buffer_remove_meta(edited.get(), gst_buffer_get_meta(edited.get(), GST_ANALYTICS_RELATION_META_API_TYPE));
  gst_buffer_add_analytics_relation_meta(edited.get());
  Pipeline later(concat(kSource, "torchoverlay mode=fill", kSink));
  later.play();
  later.push(std::move(edited), kNv12);
  const Received frame = later.pull();
  EXPECT_TRUE(is_black(frame, kRed) && is_clear(frame, kBackground));
  EXPECT_THAT(frame.detections(), testing::Optional(IsEmpty()));
}

TEST_P(Redaction, HidesAnotherVendorsRegionsBesideOurOwnObjects) {
  VendorPipeline pipeline(hiding("", "classes=red"));
  pipeline.play();
  pipeline.push(with_region(draw_frame(kNv12, both()), "face", kBlue), kNv12);
  const Received frame = pipeline.pull();
  EXPECT_TRUE(is_black(frame, kRed) && is_black(frame, kBlue));
}

TEST_P(Redaction, TakesANumberForANameWhereClassesAreNamedByDigits) {
  const TempFolder folder;
  // Red has the id 0 and the name "2", and blue has the id 2.
  Pipeline pipeline(hiding("classes=2", "labels=" + folder.write("digits.txt", "2\n3\n4\n")));
  const Received frame = next(pipeline, both());
  EXPECT_TRUE(is_black(frame, kRed) && is_clear(frame, kBlue));
}

TEST_P(Redaction, GoesByTheClassesThatAFrameWasInferredWith) {
  Pipeline earlier(concat(kSource, detect("classes=blue"), kSink));
  const Received waiting = next(earlier, both());
  // It reaches the overlay as if from a queue, when no detector leaves out the class any more.
  Pipeline later(concat(kSource, "torchoverlay mode=fill classes=red", kSink));
  later.play();
  later.push(BufferPtr(gst_buffer_copy(waiting.buffer())), kNv12);
  EXPECT_TRUE(is_black(later.pull(), kWhole));
}

TEST_P(Redaction, LeavesAnotherBranchOfATeeAlone) {
  Pipeline pipeline(concat(kSource, detect(), " ! tee name=t ! queue ! torchoverlay mode=fill", kSink,
                           " t. ! queue ! appsink name=other async=false sync=false"));
  EXPECT_TRUE(is_black(next(pipeline, both()), kRed));
  EXPECT_TRUE(is_clear(pipeline.pull("other"), kWhole));
}

// The frames that come out clear. Each is let go at once, so that the pools use their buffers again.
int clear_frames(const Pipeline& pipeline, int frames) {
  pipeline.play();
  int clear = 0;
  for (int i = 0; i < frames; ++i) clear += is_clear(pipeline.pull(), {0, 0, 16, 16}) ? 1 : 0;
  return clear;
}

constexpr const char* kPooledSource = "videotestsrc pattern=white ! video/x-raw,format=NV12,width=32,height=32 ! ";
constexpr const char* kHideAtOnce = " ! torchoverlay mode=fill ! appsink name=out sync=false max-buffers=1";

TEST(ReusedBuffers, DoNotMakeASkippedFramePassForAnEmptyOne) {
  for (const char* filter : {"identity", "videoconvert ! video/x-raw,format=BGRx", "videoflip video-direction=90r"}) {
    if (GST_VERSION_MINOR < 28 && mentions(filter, "videoflip")) continue;  // It drops the metadata.
    const Pipeline pipeline(concat(kPooledSource, "torchdetect device=cpu inference-interval=10 model=\"",
                                   toy_model("v8"), "\" ! ", filter, kHideAtOnce));
    EXPECT_EQ(clear_frames(pipeline, 60), 6) << filter;
  }
}

TEST(ReusedBuffers, DoNotDoSoAfterAnotherVendorsDetectorEither) {
  const auto infer_every_tenth = [](GstPad* /*pad*/, GstPadProbeInfo* info, gpointer /*data*/) {
    GstBuffer* buffer = GST_PAD_PROBE_INFO_BUFFER(info);
    if (GST_BUFFER_OFFSET(buffer) % 10 == 0) gst_buffer_add_analytics_relation_meta(buffer);
    return GST_PAD_PROBE_OK;
  };
  // Behind a tee, torchzones passes on a copy, and the pool's own buffer never reaches the overlay.
  const TempFolder folder;
  const auto zones =
      folder.write("zones.json", R"({"version": 1, "zones": [{"name": "a", "line": [[0, 0], [1, 1]]}]})");
  for (const std::string& between :
       {std::string(), concat(" ! tee name=t t. ! queue ! fakesink t. ! torchzones config=", zones)}) {
    const Pipeline pipeline(concat(kPooledSource, "identity name=theirs", between, kHideAtOnce));
    gst_pad_add_probe(GST_PAD(pipeline.element("theirs")->sinkpads->data), GST_PAD_PROBE_TYPE_BUFFER, infer_every_tenth,
                      nullptr, nullptr);
    EXPECT_EQ(clear_frames(pipeline, 60), 6) << between;
  }
}

class OtherMetadata : public testing::Test {
 protected:
  Received through(BufferPtr frame, const std::string& caps = kNv12) {
    pipeline.play();
    pipeline.push(std::move(frame), caps);
    return pipeline.pull();
  }

  static BufferPtr empty_but_inferred() {
    BufferPtr frame = draw_frame(kNv12, {});
    gst_buffer_add_analytics_relation_meta(frame.get());
    return frame;
  }

  Pipeline pipeline{concat(kSource, "torchoverlay name=hide mode=fill", kSink)};
};

TEST_F(OtherMetadata, IsRedactedInEveryFormat) {
  const CapsPtr supported = supported_caps();
  const GValue* formats = gst_structure_get_value(gst_caps_get_structure(supported.get(), 0), "format");
  const Rect corner{41, 21, 22, 26};
  pipeline.set("hide", "mask-padding", "0");
  for (guint i = 0; i < gst_value_list_get_size(formats); ++i) {
    const std::string caps = concat("video/x-raw,width=63,height=47,framerate=30/1,format=",
                                    g_value_get_string(gst_value_list_get_value(formats, i)));
    std::vector<Blob> stripes;
    for (int x = 40; x < 63; ++x) stripes.push_back({{x, 20, 1, 27}, x % 2 == 0 ? Triple{} : Triple{250, 250, 250}});
    for (const auto& [mode, level] : {std::pair{"fill", 0}, {"blur", 120}, {"pixelate", 120}}) {
      pipeline.set("hide", "mode", mode);
      const Received frame = through(with_region(draw_frame(caps, stripes), "face", corner), caps);
      const auto near = testing::AllOf(testing::Ge(level - 20), testing::Le(level + 20));
      EXPECT_THAT(brightness(frame, corner), testing::Pair(near, near)) << caps << ' ' << mode;
      EXPECT_TRUE(is_clear(frame, {0, 0, 36, 47})) << caps << ' ' << mode;
    }
  }
}

TEST_F(OtherMetadata, IsRedactedOnACopyOfReadOnlyMemory) {
  BufferPtr frame = with_region(draw_frame(kNv12, both()), "face", kRed);
  const MiniPtr<GstMemory> original(gst_buffer_get_memory(frame.get(), 0));
  GST_MINI_OBJECT_FLAG_SET(original.get(), GST_MEMORY_FLAG_READONLY);
  const Received redacted = through(std::move(frame));
  EXPECT_TRUE(is_black(redacted, kRed));
  EXPECT_NE(gst_buffer_peek_memory(redacted.buffer(), 0), original.get());
}

TEST_F(OtherMetadata, HasWhatLiesOutsideItsCropHidden) {
  BufferPtr frame = empty_but_inferred();
  GstVideoCropMeta* crop = gst_buffer_add_video_crop_meta(frame.get());
  std::tie(crop->x, crop->y, crop->width, crop->height) = std::tuple(20, 30, 100, 80);
  const Received redacted = through(std::move(frame));
  EXPECT_TRUE(is_clear(redacted, {24, 34, 92, 72}));
  for (const Rect part : {Rect{0, 0, 256, 30}, {0, 110, 256, 82}, {0, 0, 20, 192}, {120, 0, 136, 192}}) {
    EXPECT_TRUE(is_black(redacted, part));
  }
}

TEST_F(OtherMetadata, IsHeldAcrossAFlushToANearbyPlace) {
  through(with_region(draw_frame(kNv12, {}), "face", kRed));
  gst_element_send_event(pipeline.element("in"), gst_event_new_flush_start());
  gst_element_send_event(pipeline.element("in"), gst_event_new_flush_stop(TRUE));
  EXPECT_TRUE(is_black(through(empty_but_inferred()), kRed));
}

TEST_F(OtherMetadata, ThatNeverMatchesTheClassesIsReported) {
  pipeline.set("hide", "classes", "head");
  for (int i = 0; i < 30; ++i) through(with_region(draw_frame(kNv12, {}), "face", kRed));
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING),
              ElementsAre(HasSubstr("matches none of the objects, such as \"face\"")));
}

TEST_F(OtherMetadata, IsHiddenUnderAMisspeltClass) {
  pipeline.set("hide", "classes", "faces");
  const Received frame = through(with_region(with_region(draw_frame(kNv12, both()), "face", kRed), "car", kBlue));
  EXPECT_TRUE(is_black(frame, kRed) && is_clear(frame, kBlue));
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), ElementsAre(HasSubstr("Check its spelling")));
}

TEST_F(OtherMetadata, ThatOnlyClassifiesTheFrameLeavesItHidden) {
  BufferPtr frame = draw_frame(kNv12, both());
  GstAnalyticsClsMtd entry{};
  gst_analytics_relation_meta_add_one_cls_mtd(gst_buffer_add_analytics_relation_meta(frame.get()), 1,
                                              g_quark_from_string("indoors"), &entry);
  EXPECT_TRUE(is_black(through(std::move(frame)), kWhole));
}

TEST_F(OtherMetadata, OnAFrameThatCannotBeMappedStopsTheStream) {
  BufferPtr frame = with_region(draw_frame(kNv12, {}), "face", kRed);
  gst_buffer_add_video_meta(frame.get(), GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_NV12, 256, 192)->stride[0] = 4000;
  pipeline.play();
  pipeline.push(std::move(frame), kNv12);
  EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), HasSubstr("Cannot map a buffer"));
  EXPECT_FALSE(MiniPtr<GstSample>(gst_app_sink_try_pull_preroll(GST_APP_SINK(pipeline.element("out")), 0)));
}

TEST_F(OtherMetadata, IsNotNeededOnAGapWithNoPixels) {
  BufferPtr gap(gst_buffer_new());
  GST_BUFFER_FLAG_SET(gap.get(), GST_BUFFER_FLAG_GAP);
  EXPECT_EQ(gst_buffer_get_size(through(std::move(gap)).buffer()), 0);
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_ERROR), IsEmpty());
}

}  // namespace
}  // namespace gsttorch::test
