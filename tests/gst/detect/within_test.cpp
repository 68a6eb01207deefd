// torchdetect on the crops of earlier objects. A blue body has a red face, which has a green eye.
#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/text.hpp"
#include "tests/gst/overlay/redaction_checks.hpp"

namespace gsttorch::test::within_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr Rect kBody{30, 20, 100, 130};
constexpr Rect kFace{64, 40, 32, 32};
constexpr Rect kEye{76, 52, 8, 8};
constexpr Rect kChest{50, 110, 60, 30};
constexpr Rect kBall{200, 130, 30, 30};  // It is red too, and in no body.

std::vector<Blob> scene() {
  return {{kBody, {0, 0, 255}}, {kFace}, {kEye, {0, 255, 0}}, {kBall}};
}

auto is_child(const char* label, Rect box, int parent) {
  return testing::AllOf(is_object(label, box, kTolerance), testing::Field("parent", &Detection::parent, parent));
}

auto is_body(bool skipped = false) {
  return testing::AllOf(testing::Field(&Detection::label, "blue"), testing::Field(&Detection::crop_skipped, skipped));
}

class Within : public EverySetting {
 protected:
  static std::string bodies(const std::string& more = "") { return detect("classes=blue " + more, "bodies") + " ! "; }
  static std::string faces(const std::string& more = "") { return bare_detect("classes=red within=blue " + more); }

  static std::vector<Received> play(const std::string& middle, int frames = 1) {
    Pipeline pipeline(kSource + middle + kSink);
    return play_scenes(pipeline, std::vector(frames, scene()));
  }

  // As another vendor's detector would give them.
  static Received with_people(Pipeline& pipeline, const std::vector<Blob>& blobs, const std::vector<Rect>& people) {
    BufferPtr frame = draw_frame(kNv12, blobs);
    for (const Rect& person : people) frame = with_region(std::move(frame), "person", person);
    pipeline.play();
    pipeline.push(std::move(frame), kNv12);
    return pipeline.pull();
  }
};
RUN_IN_EVERY_SETTING(Within);

constexpr const char* kHideFaces = " ! torchoverlay mode=fill classes=red mask-hold=0";

TEST_P(Within, FindsChildrenAndGrandchildrenInTurnedFramesToo) {
  for (const char* tag : {"rotate-0", "rotate-90"}) {
    const FrameAnalysis analysis = play(concat("taginject tags=image-orientation=", tag, " ! ", bodies(), faces(),
                                               " ! ", bare_detect("classes=green within=RED", "eyes")))
                                       .at(0)
                                       .analysis();
    EXPECT_THAT(analysis.objects, ElementsAre(is_body(), is_child("red", kFace, 0), is_child("green", kEye, 1)));
    EXPECT_EQ(analysis.source, ObjectSource::inferred);
  }
}

TEST_P(Within, CombinesWithTilesAndTheRegion) {
  EXPECT_THAT(play(bodies() + faces("tiles=true crop-margin=0.3")).at(0).analysis().objects,
              ElementsAre(is_body(), is_child("red", kFace, 0)));
  const Received frame = std::move(play(bodies() + faces("region=0,0.5,1,0.5") + kHideFaces).at(0));
  EXPECT_THAT(frame.analysis().objects, ElementsAre(is_body()));
  EXPECT_TRUE(is_black(frame, {0, 0, 256, 94}));
  EXPECT_TRUE(is_clear(frame, kChest));
}

TEST_P(Within, GivesAFaceInTwoCropsOnceAndTakesAnotherVendorsParents) {
  VendorPipeline pipeline(kSource + detect("classes=red within=person") + " ! torchoverlay mode=fill classes=red" +
                          kSink);
  const Received frame = with_people(pipeline, {{kFace}}, {{70, 10, 100, 150}, kBody, {180, 100, 60, 80}});
  const std::vector<Detection> objects = frame.analysis().objects;
  ASSERT_THAT(objects, SizeIs(4));
  EXPECT_THAT(objects[3], is_child("red", kFace, objects[1].id));
  EXPECT_EQ(red_pixels(frame), 0);
  EXPECT_TRUE(is_clear(frame, kChest));
  EXPECT_TRUE(is_black(with_people(pipeline, {{kFace}}, {}), kWhole)) << "that detector may not have run";
}

TEST_P(Within, MarksAndHidesTheCropsPastItsCapWhichTakeTurns) {
  VendorPipeline pipeline(kSource + detect("classes=red within=person max-crops=1") + kHideFaces + kSink);
  const std::vector<Rect> people{kBody, {180, 100, 60, 80}};
  for (const int skipped : {1, 0}) {
    const Received frame = with_people(pipeline, {{kFace}, {kBall}}, people);
    const std::vector<Detection> objects = frame.analysis().objects;
    ASSERT_THAT(objects, SizeIs(3));
    EXPECT_TRUE(objects[skipped].crop_skipped);
    EXPECT_FALSE(objects[1 - skipped].crop_skipped);
    EXPECT_TRUE(is_black(frame, people[skipped]));
    EXPECT_EQ(red_pixels(frame), 0);
  }
}

TEST_P(Within, HidesWholeParentsInTheFramesThatItSkips) {
  const std::vector<Received> frames = play(bodies() + faces("inference-interval=2") + kHideFaces, 2);
  EXPECT_TRUE(is_clear(frames.at(0), kChest));
  EXPECT_THAT(frames.at(1).analysis().objects, ElementsAre(is_body(true)));
  EXPECT_EQ(frames.at(1).analysis().source, ObjectSource::inferred);
  EXPECT_TRUE(is_black(frames.at(1), kBody));
  EXPECT_TRUE(is_clear(frames.at(1), {190, 0, 60, 60}));
}

TEST_P(Within, WaitsForTheNextFrameThatHasParentsAndFailsClosedUntilThen) {
  Pipeline pipeline(kSource + bodies("inference-interval=3") + faces("inference-interval=2") + kHideFaces + kSink);
  const std::vector<Received> frames = play_scenes(pipeline, std::vector(7, scene()));
  for (std::size_t i = 0; i < 7; ++i) {
    EXPECT_EQ(frames.at(i).detections().has_value(), i % 3 == 0) << i;
    EXPECT_THAT(frames.at(i).analysis().objects, SizeIs(i % 3 == 0 ? 2 : 0)) << i;
    EXPECT_EQ(is_black(frames.at(i), kWhole), i % 3 != 0) << i;
  }
  EXPECT_EQ(pipeline.stat("inferred"), "3");
  EXPECT_EQ(pipeline.stat("skipped"), "4");
}

TEST_P(Within, LooksInPredictedParentsWithoutCallingTheFrameInferred) {
  const std::vector<Received> frames = play(bodies("inference-interval=2") + "torchtrack ! " + faces() + kHideFaces, 7);
  const FrameAnalysis predicted = frames.at(5).analysis();
  EXPECT_EQ(predicted.source, ObjectSource::predicted);
  EXPECT_THAT(predicted.objects, ElementsAre(is_body(), is_child("red", kFace, 0)));
  EXPECT_TRUE(is_black(frames.at(5), kBody)) << "no model has seen where the parents really are";
  EXPECT_TRUE(is_clear(frames.at(6), kChest));
}

TEST_P(Within, ChildrenAreTrackedAndHiddenAcrossSkippedFrames) {
  const std::vector<Received> frames = play(bodies("inference-interval=2") + faces() + " ! torchtrack" + kHideFaces, 7);
  const FrameAnalysis predicted = frames.at(5).analysis();
  EXPECT_EQ(predicted.source, ObjectSource::predicted);
  EXPECT_THAT(predicted.objects,
              testing::AllOf(SizeIs(2), testing::Each(testing::Property(&Detection::is_predicted, true))));
  for (const Received& frame : frames) EXPECT_TRUE(is_black(frame, kFace));
  EXPECT_FALSE(is_black(frames.at(5), kWhole));
}

TEST_P(Within, CostsNoBatchWithoutParentsAndCanChangeWhilePlaying) {
  Pipeline pipeline(kSource + bodies() + faces("overlay=true") + kSink);
  pipeline.play();
  const auto objects_in = [&](const std::vector<Blob>& blobs) {
    pipeline.push(draw_frame(kNv12, blobs), kNv12);
    return pipeline.pull().analysis().objects;
  };
  EXPECT_THAT(objects_in({{kBall}}), IsEmpty());
  EXPECT_EQ(std::stod(pipeline.stat("mean-batch")), 0);
  pipeline.set("detect", "within", "");
  EXPECT_THAT(objects_in({{kBall}}), ElementsAre(is_object("red", kBall, kTolerance)));
  for (const char* classes : {"2", "bleu"}) {
    pipeline.set("detect", "within", classes);
    EXPECT_THAT(objects_in(scene()), ElementsAre(is_body(), is_child("red", kFace, 0)));
  }
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), ElementsAre(HasSubstr("stay as they were")));
}

TEST_P(Within, RefusesToCutOffTheEdgesOfItsCrops) {
  Pipeline pipeline(kSource + bodies() + faces("resize=crop") + kSink);
  pipeline.play();
  pipeline.push(draw_frame(kNv12, scene()), kNv12);
  EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), HasSubstr("Set resize=letterbox"));
}

TEST_P(Within, ThatNothingUpstreamReportsIsOneError) {
  for (const auto& [middle, advice] :
       {std::pair{bodies() + bare_detect("within=bleu"), "Set within= to any of \"blue\""},
        {bodies() + bare_detect("within=green"), "classes="},
        {detect("within=blue"), "Put torchdetect before"}}) {
    Pipeline pipeline(kSource + middle + kSink);
    pipeline.play();
    for (int i = 0; i < 3; ++i) pipeline.push(draw_frame(kNv12, scene()), kNv12);
    pipeline.end();
    EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), HasSubstr(advice));
  }
}

TEST_P(Within, ThatHasNoSourceOfObjectsIsAnErrorAtOnce) {
  for (const char* filters : {"", "videoscale ! videoflip method=clockwise ! queue ! "}) {
    const Pipeline pipeline(concat("videotestsrc is-live=true ! ", filters, bare_detect("within=blue"), " ! fakesink"));
    pipeline.play();
    EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), HasSubstr("Put torchdetect before"));
  }
}

TEST_P(Within, WaitsForTheObjectsOfAnApplicationsProbe) {
  int frames = 0;
  const Pipeline pipeline(concat("videotestsrc num-buffers=4 pattern=red ! ", kNv12, " ! queue name=app ! ",
                                 bare_detect("within=person"), kSink));
  const auto add_person = [](GstPad* /*pad*/, GstPadProbeInfo* info, gpointer count) {
    if (++*static_cast<int*>(count) == 4)
      info->data = with_region(writable(BufferPtr(GST_PAD_PROBE_INFO_BUFFER(info))), "person", kBody).release();
    return GST_PAD_PROBE_OK;
  };
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(pipeline.element("app"), "sink"));
  gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, add_person, &frames, nullptr);
  pipeline.play();
  EXPECT_THAT(pipeline.pull_all().at(3).analysis().objects, SizeIs(2));
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_ERROR), IsEmpty());
}

TEST_P(Within, IsRefusedWhilePlayingUntilAFrameHasHadObjects) {
  VendorPipeline pipeline(kSource + detect("classes=red") + kSink);
  const auto objects_with = [&](const char* within, const std::vector<Rect>& people) {
    pipeline.set("detect", "within", within);
    return with_people(pipeline, {{kBall}}, people).analysis().objects;
  };
  for (const char* within : {"", "person", "person"}) EXPECT_THAT(objects_with(within, {}), SizeIs(1));
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), ElementsAre(HasSubstr("no detector is upstream")));
  EXPECT_THAT(objects_with("", {kBody}), SizeIs(2));
  EXPECT_THAT(objects_with("person", {}), IsEmpty());
}

TEST_P(Within, WarnsOnceWhenTheDetectorUpstreamDropsItsClass) {
  Pipeline pipeline(kSource + bodies() + "torchtrack ! " + faces() + kSink);
  const auto warnings_with = [&](const char* classes) {
    pipeline.set("bodies", "classes", classes);
    with_people(pipeline, scene(), {});
    return pipeline.posted(GST_MESSAGE_WARNING);
  };
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(warnings_with("blue"), IsEmpty());
    EXPECT_THAT(warnings_with("blue,green"), IsEmpty());
    EXPECT_THAT(warnings_with("green"), ElementsAre(HasSubstr("Now within= has \"blue\", which no detector")));
    EXPECT_THAT(warnings_with("green,red"), IsEmpty());
  }
}

TEST_P(Within, RefusesAnIdThatIsAnotherClassInEachDetector) {
  const TempFolder folder;
  const auto after_two_detectors = [&](const char* labels) {
    return concat(detect("", "first"), " ! ",
                  bare_detect(concat("labels=\"", folder.write("labels.txt", labels), '"'), "second"), " ! ",
                  bare_detect("within=0"));
  };
  EXPECT_THAT(play(after_two_detectors("Red\nleaf\nsky\n")), SizeIs(1));
  Pipeline pipeline(kSource + after_two_detectors("face\nleaf\nsky\n") + kSink);
  pipeline.play();
  pipeline.push(draw_frame(kNv12, scene()), kNv12);
  EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR),
              testing::AllOf(HasSubstr("\"face\" and \"red\""), HasSubstr("labels=")));
}

void start_stream(const Pipeline& pipeline, const char* id) {
  gst_pad_push_event(GST_BASE_SRC_PAD(pipeline.element("in")), gst_event_new_stream_start(id));
}

void flush_stream(const Pipeline& pipeline) {
  gst_element_send_event(pipeline.element("in"), gst_event_new_flush_start());
  gst_element_send_event(pipeline.element("in"), gst_event_new_flush_stop(TRUE));
}

TEST_P(Within, BeginsEachStreamWithTheLargestCrop) {
  VendorPipeline pipeline(kSource + detect("within=person max-crops=1") + kSink);
  const auto skips_largest = [&] {
    return with_people(pipeline, {}, {kBody, kBall}).analysis().objects.at(0).crop_skipped;
  };
  EXPECT_FALSE(skips_largest());
  start_stream(pipeline, "next");
  EXPECT_FALSE(skips_largest());
  flush_stream(pipeline);
  EXPECT_FALSE(skips_largest());
  EXPECT_TRUE(skips_largest());
}

TEST_P(Within, DrawsAStreamAsIfNoneHadComeBefore) {
  VendorPipeline pipeline(kSource + detect("overlay=true") + kSink);
  // Of two objects in one place, the second has its label elsewhere, and keeps it there for a while.
  const auto draw = [&](const std::vector<Rect>& people) { return with_people(pipeline, {}, people).rgb(); };
  const Rect second{62, 62, 90, 90};
  const std::vector<std::uint8_t> alone = draw({second});
  const auto drawn_after = [&](const char* stream, const auto& between) {
    start_stream(pipeline, stream);
    draw({{60, 60, 100, 100}, second});
    between();
    return draw({second});
  };
  ASSERT_FALSE(drawn_after("a", [] {}) == alone);
  EXPECT_TRUE(drawn_after("b", [&] { start_stream(pipeline, "c"); }) == alone);
  EXPECT_TRUE(drawn_after("d", [&] { flush_stream(pipeline); }) == alone);
}

}  // namespace
}  // namespace gsttorch::test::within_test
