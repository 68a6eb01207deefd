// torchdetect's tiles and region. The toy model finds one rectangle of each colour in each of its 128x128 views.
#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/text.hpp"
#include "gst/detect/truncation_meta.hpp"
#include "tests/gst/overlay/redaction_checks.hpp"

namespace gsttorch::test::tiles_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;

constexpr const char* kLarge = "video/x-raw,format=NV12,width=640,height=384,framerate=30/1";
constexpr Triple kBlueColour{0, 0, 255};
constexpr Rect kTopLeft{20, 20, 40, 40};
constexpr Rect kBottomRight{190, 130, 40, 40};

class Tiles : public EverySetting {};
RUN_IN_EVERY_SETTING(Tiles);

Received result_of(Pipeline& pipeline, const char* caps, const std::vector<Blob>& blobs) {
  pipeline.play();
  pipeline.push(draw_frame(caps, blobs), caps);
  return pipeline.pull();
}

TEST_P(Tiles, FindWhatIsTooSmallForTheWholeFrameAndGiveALargeObjectOnce) {
  // The whole frame's samples lie five pixels apart, and all miss this one.
  const Rect speck{598, 18, 4, 4};
  const Rect wall{90, 70, 400, 280};
  const char* rgb = "video/x-raw,format=RGBx,width=640,height=384,framerate=30/1";
  Pipeline pipeline(kSource + detect() + kSink);
  const std::vector<Blob> scene{{speck}, {wall, kBlueColour}};
  EXPECT_THAT(result_of(pipeline, rgb, scene).detections(), Optional(ElementsAre(is_object("blue", wall, 5))));
  pipeline.set("detect", "tiles", "true");
  for (const char* overlap : {"0.2", "0", "0.5"}) {
    pipeline.set("detect", "tile-overlap", overlap);
    EXPECT_THAT(result_of(pipeline, rgb, scene).detections(),
                Optional(ElementsAre(is_object("red", speck, 1), is_object("blue", wall, 5))))
        << overlap;
  }
  EXPECT_EQ(pipeline.stat("inferred"), "4");
}

TEST_P(Tiles, OfAFrameThatFitsTheModelCostNothing) {
  Pipeline pipeline(kSource + detect("tiles=true batch-size=4") + kSink);
  EXPECT_THAT(
      result_of(pipeline, "video/x-raw,format=NV12,width=128,height=96,framerate=30/1", {{kTopLeft}}).detections(),
      Optional(ElementsAre(is_object("red", kTopLeft, 1.5F))));
  EXPECT_EQ(std::stod(pipeline.stat("mean-batch")), 1);
}

TEST_P(Tiles, KeepToMaxDetectionsAndRedactionHidesTheRest) {
  Pipeline pipeline(kSource + detect("tiles=true max-detections=1") + " ! torchoverlay mode=fill" + kSink);
  const Rect far{560, 310, 40, 40};
  const Received frame = result_of(pipeline, kLarge, {{kTopLeft}, {far, kBlueColour}});
  EXPECT_THAT(frame.detections(), Optional(ElementsAre(is_object("red", kTopLeft, 5))));
  EXPECT_TRUE(is_marked_truncated(frame.buffer()));
  EXPECT_TRUE(is_black(frame, far));
  EXPECT_TRUE(is_clear(frame, {200, 100, 200, 200}));
}

TEST_P(Tiles, AndTheRegionLieInThePictureAsAViewerSeesIt) {
  const std::vector<Blob> scene{{kTopLeft}, {kBottomRight, kBlueColour}};
  for (const char* tiles : {"false", "true"}) {
    const auto found = [&](const char* tag) {
      Pipeline pipeline(concat(kSource, "taginject tags=image-orientation=", tag, " ! ",
                               detect(concat("region=0,0,0.6,1 tiles=", tiles)), kSink));
      return result_of(pipeline, kNv12, scene).detections();
    };
    const auto blue = Optional(ElementsAre(is_object("blue", kBottomRight, kTolerance)));
    EXPECT_THAT(found("rotate-0"), Optional(ElementsAre(is_object("red", kTopLeft, kTolerance))));
    EXPECT_THAT(found("rotate-90"), blue);
    EXPECT_THAT(found("rotate-180"), blue);
  }
}

TEST_P(Tiles, RedactionHidesWhatLiesOutsideTheRegion) {
  Pipeline pipeline(kSource + detect("region=0,0,0.5,1") + " ! torchoverlay mode=fill classes=red" + kSink);
  const Received frame = result_of(pipeline, kNv12, {{kTopLeft}, {kBottomRight}});
  EXPECT_TRUE(is_black(frame, {128, 0, 128, 192}));
  EXPECT_TRUE(is_clear(frame, {0, 100, 126, 92}));
  EXPECT_EQ(red_pixels(frame), 0);
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), ElementsAre(HasSubstr("outside torchdetect's region")));
}

TEST(RegionProperty, ThatIsWrongIsAnErrorAtTheStartAndAWarningLater) {
  const std::string detector = "torchdetect name=detect device=cpu model=" + toy_model("v8");
  const Pipeline wrong(kSource + detector + " region=0,0,640,480" + kSink);
  wrong.play();
  EXPECT_THAT(wrong.wait_for(GST_MESSAGE_ERROR), HasSubstr("in pixels"));

  Pipeline pipeline(kSource + detector + kSink);
  const std::vector<Blob> scene{{kTopLeft}, {kBottomRight, kBlueColour}};
  EXPECT_THAT(result_of(pipeline, kNv12, scene).detections(), Optional(testing::SizeIs(2)));
  for (const char* region : {"0.5,0,0.5,1", "left"}) {
    pipeline.set("detect", "region", region);
    EXPECT_THAT(result_of(pipeline, kNv12, scene).detections(),
                Optional(ElementsAre(is_object("blue", kBottomRight, kTolerance))));
  }
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), ElementsAre(HasSubstr("stays as it was")));
}

TEST(TileLimit, RefusesAChangeWhilePlayingWithOneWarning) {
  Pipeline pipeline(concat(kSource, "torchdetect name=detect device=cpu model=", toy_model("v8"), kSink));
  // Only a tile shows the speck.
  const auto specks = [&] {
    const char* caps = "video/x-raw,format=RGBx,width=1024,height=1024,framerate=30/1";
    return result_of(pipeline, caps, {{{70, 70, 4, 4}}}).analysis().objects.size();
  };
  const auto specks_with = [&](const char* property, const char* value) {
    pipeline.set("detect", property, value);
    return specks();
  };
  EXPECT_EQ(specks(), 0);
  EXPECT_EQ(specks_with("tile-overlap", "0.9"), 0);
  EXPECT_EQ(specks_with("tiles", "true"), 0);
  EXPECT_EQ(specks_with("threshold", "0.3"), 0);
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), ElementsAre(HasSubstr("The tiles and the region stay")));
  EXPECT_EQ(specks_with("tile-overlap", "0"), 1);
  EXPECT_EQ(specks_with("tile-overlap", "0.9"), 1);
}

// No processor runs the model on its 379 views within the bound.
TEST(TileOverload, KeepsWhatWasFoundHidesTheOtherTilesAndMovesOnToThem) {
  Pipeline pipeline(concat("appsrc name=in format=time is-live=true ! torchdetect name=detect device=cpu tiles=true ",
                           "tile-overlap=0.84 batch-size=1 max-latency=40 model=", toy_model("v8"),
                           " ! torchoverlay mode=fill mask-hold=0", kSink));
  constexpr Rect kFar{590, 330, 30, 30};
  constexpr Box kFirstTile{0, 0, 128, 128};
  const BufferPtr picture = draw_frame(kLarge, {{kFar}});
  pipeline.play();
  int partial = 0;
  for (int frames = 0;; ++frames) {
    ASSERT_LT(frames, 2000);
    pipeline.push(BufferPtr(gst_buffer_copy_deep(picture.get())), kLarge);
    const Received frame = pipeline.pull();
    const FrameAnalysis analysis = frame.analysis();
    const std::vector<Box>& skipped = analysis.coverage.back().skipped_areas;
    if (skipped.empty()) continue;
    EXPECT_TRUE(is_marked_truncated(frame.buffer()));
    if (++partial == 1) {
      EXPECT_THAT(analysis.objects, ElementsAre(is_object("red", kFar, 5)));
      EXPECT_TRUE(is_black(frame, {516, 260, 124, 124}));
    }
    // The tiles that earlier frames saw now come last.
    if (std::ranges::count(std::span(skipped).subspan(std::min<std::size_t>(2, skipped.size())), kFirstTile) == 1)
      break;
  }
  EXPECT_EQ(pipeline.stat("partial"), concat(partial));
}

}  // namespace
}  // namespace gsttorch::test::tiles_test
