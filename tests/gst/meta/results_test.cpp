// What leaves the elements: metadata, pixels and JSON.
#include <gst/analytics/analytics.h>

#include <nlohmann/json.hpp>

#include "engine/core/text.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

// An L, whose box is not in whole pixels.
std::vector<Blob> uneven() {
  return {{{50, 30, 60, 70}}, {{110, 30, 20, 30}}};
}

class Results : public EverySetting {
 protected:
  static Received through(const std::string& elements, const std::vector<Blob>& blobs = {{square(25)}}) {
    Pipeline pipeline(kSource + elements + kSink);
    pipeline.play();
    pipeline.push(draw_frame(kNv12, blobs), kNv12);
    return pipeline.pull();
  }

  static std::string within_setting(const std::string& elements) { return GetParam().upload + elements; }
};
RUN_IN_EVERY_SETTING(Results);

TEST_P(Results, AreStandardEntriesAndRegions) {
  const Received frame = through(detect());
  GstAnalyticsRelationMeta* relations = gst_buffer_get_analytics_relation_meta(frame.buffer());
  ASSERT_NE(relations, nullptr);
  ASSERT_EQ(gst_analytics_relation_get_length(relations), 1);
  GstAnalyticsODMtd entry{};
  ASSERT_TRUE(gst_analytics_relation_meta_get_od_mtd(relations, 0, &entry));
  Rect box;
  float confidence = 0;
  gst_analytics_od_mtd_get_location(&entry, &box.x, &box.y, &box.width, &box.height, &confidence);
  EXPECT_STREQ(g_quark_to_string(gst_analytics_od_mtd_get_obj_type(&entry)), "red");
  EXPECT_NEAR(confidence, 0.9, 0.02);
  EXPECT_NEAR(box.x, square(25).x, 2);
  EXPECT_NEAR(box.bottom(), square(25).bottom(), 2);

  const GstVideoRegionOfInterestMeta* region = gst_buffer_get_video_region_of_interest_meta_id(frame.buffer(), 0);
  ASSERT_NE(region, nullptr);
  EXPECT_STREQ(g_quark_to_string(region->roi_type), "red");
  EXPECT_THAT((std::array{region->x, region->y, region->w, region->h}),
              ElementsAre(box.x, box.y, box.width, box.height));
}

TEST_P(Results, DoNotLingerOnAPoolsBuffers) {
  const TempFolder folder;
  for (const std::string filter : {"identity", "videoconvert ! video/x-raw,format=BGRx", "videoflip method=1",
                                   "videocrop left=10", "videoscale ! video/x-raw,width=128"}) {
    if (*GetParam().upload != '\0' && filter != "identity") continue;
    const Pipeline pipeline(concat("videotestsrc num-buffers=100 ! ", kNv12, " ! ", detect("inference-interval=10"),
                                   " ! ", filter, " ! torchpublish location=", folder / "out", " ! fakesink"));
    pipeline.play();
    ASSERT_EQ(pipeline.wait_for(GST_MESSAGE_EOS), "eos");
    const auto is_inferred = [](const std::string& line) { return mentions(line, "\"inferred\":true"); };
    // In older releases these two drop all the metadata, so no frame may pass for inferred.
    const bool drops = GST_VERSION_MINOR < 28 && (filter.starts_with("videoflip") || filter.starts_with("videocrop"));
    EXPECT_EQ(std::ranges::count_if(split(read_file(folder / "out"), '\n'), is_inferred), drops ? 0 : 10) << filter;
  }
}

TEST_P(Results, SurviveACopyEvenWhenEmpty) {
  for (const std::vector<Blob>& blobs : {std::vector<Blob>{{square(25)}}, std::vector<Blob>{}}) {
    const Received frame = through(detect(), blobs);
    ASSERT_THAT(frame.detections(), Optional(testing::SizeIs(blobs.size())));
    for (const auto copy : {gst_buffer_copy, gst_buffer_copy_deep}) {
      EXPECT_EQ(read_detections(BufferPtr(copy(frame.buffer())).get(), {256, 192}), frame.detections());
    }
  }
}

TEST_P(Results, SurviveScalingWithTheirFractionsAndClass) {
  if (*GetParam().upload != 0) GTEST_SKIP() << "videoscale takes system memory";
  const Detection before = through(detect(), uneven()).detections().value_or(std::vector<Detection>()).at(0);
  const std::string scale = " ! videoscale ! video/x-raw,width=768,height=576";
  const auto tripled = [](float value) { return testing::FloatNear(3 * value, 0.01F); };
  const auto box = testing::FieldsAre(tripled(before.box.left), tripled(before.box.top), tripled(before.box.right),
                                      tripled(before.box.bottom));
  EXPECT_THAT(through(detect() + scale, uneven()).detections(),
              Optional(ElementsAre(testing::FieldsAre(before.id, "red", 0, before.confidence, box, std::nullopt,
                                                      IsEmpty(), testing::_, std::nullopt, std::nullopt, IsEmpty(),
                                                      std::nullopt, false))));
  EXPECT_THAT(through(detect() + scale, {}).detections(), Optional(IsEmpty()));
}

TEST_P(Results, SurviveCudadownload) {
  if (*GetParam().upload == 0) GTEST_SKIP() << "there is nothing to download";
  for (const std::vector<Blob>& blobs : {uneven(), std::vector<Blob>{}}) {
    Pipeline pipeline(concat(kSource, detect(), " ! tee name=t ! queue ! cudadownload ! video/x-raw", kSink,
                             " t. ! queue ! appsink name=before sync=false"));
    pipeline.play();
    pipeline.push(draw_frame(kNv12, blobs), kNv12);
    const auto expected = pipeline.pull("before").detections();
    ASSERT_THAT(expected, Optional(testing::SizeIs(blobs.empty() ? 0 : 1)));
    const Received downloaded = pipeline.pull();
    EXPECT_EQ(downloaded.detections(), expected);
    EXPECT_NE(gst_buffer_get_analytics_relation_meta(downloaded.buffer()), nullptr);
  }
}

TEST_P(Results, StayRemovedOnceAnApplicationHasRemovedThem) {
  const BufferPtr buffer(gst_buffer_copy(through(detect()).buffer()));
  for (const GType api : {GST_ANALYTICS_RELATION_META_API_TYPE, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE}) {
    ASSERT_TRUE(gst_buffer_remove_meta(buffer.get(), gst_buffer_get_meta(buffer.get(), api)));
  }
  EXPECT_EQ(read_detections(buffer.get(), {256, 192}), std::nullopt);
}

TEST_P(Results, FollowACrop) {
  if (*GetParam().upload != 0) GTEST_SKIP() << "videocrop takes system memory";
  if (GST_VERSION_MINOR < 28) GTEST_SKIP() << "This videocrop drops the metadata";
  const Rect box = square(25);
  EXPECT_THAT(through(detect() + " ! videocrop left=30 top=20").detections(),
              Optional(ElementsAre(is_object("red", {box.x - 30, box.y - 20, box.width, box.height}, kTolerance))));
  EXPECT_THAT(through(detect() + " ! videocrop left=76 bottom=112").detections(),
              Optional(ElementsAre(is_object("red", {0, box.y, 40, 52}, kTolerance))));
  EXPECT_THAT(through(detect() + " ! videocrop right=210").detections(), Optional(IsEmpty()));
}

TEST_P(Results, OfTwoDetectorsAddUp) {
  const Rect blue{150, 100, 80, 60};
  const Received frame =
      through(within_setting(bare_detect("classes=red") + " ! " + bare_detect("classes=2", "second")),
              {{square(0)}, {blue, {0, 0, 255}}});
  EXPECT_THAT(frame.detections(),
              Optional(ElementsAre(is_object("red", square(0), kTolerance), is_object("blue", blue, kTolerance))));
  EXPECT_EQ(gst_buffer_get_n_meta(frame.buffer(), GST_ANALYTICS_RELATION_META_API_TYPE), 1);
}

TEST_P(Results, ChangeNoPixelUnlessDrawn) {
  const std::vector<std::uint8_t> untouched = through("identity").rgb();
  EXPECT_TRUE(through(detect()).rgb() == untouched);
  EXPECT_TRUE(through(within_setting(bare_detect() + " ! torchoverlay classes=blue")).rgb() == untouched);
  const std::vector<std::uint8_t> drawn = through(detect("overlay=true")).rgb();
  EXPECT_FALSE(drawn == untouched);
  EXPECT_TRUE(through(within_setting(bare_detect() + " ! torchoverlay mode=boxes")).rgb() == drawn);
}

TEST_P(Results, AreNeverDrawnOnAnotherBranchOfATee) {
  // The other branch's frames wait in its queue until the drawing is done.
  const std::string other =
      " t. ! queue name=gate min-threshold-buffers=99 ! appsink name=other async=false sync=false";
  for (const std::string& drawing :
       {"tee name=t ! " + bare_detect("overlay=true"), bare_detect() + " ! tee name=t ! queue ! torchoverlay"}) {
    Pipeline pipeline(concat(kSource, GetParam().upload, drawing, kSink, other));
    pipeline.play();
    for (int i = 0; i < 5; ++i) pipeline.push(draw_frame(kNv12, {{square(25)}}), kNv12);
    pipeline.end();
    const std::vector<Received> drawn = pipeline.pull_all();
    const std::vector<Received> clean = pipeline.pull_all("other");
    ASSERT_EQ(drawn.size(), 5);
    ASSERT_EQ(clean.size(), 5);
    for (int i = 0; i < 5; ++i) {
      EXPECT_THAT(drawn[i].detections(), finds_square(25));
      EXPECT_FALSE(drawn[i].rgb() == clean[i].rgb());
      EXPECT_TRUE(clean[i].rgb() == through("identity").rgb());
    }
  }
}

TEST_P(Results, ArePublishedLineByLine) {
  const TempFolder folder;
  Pipeline pipeline(concat(kSource,
                           within_setting(bare_detect("inference-interval=2") +
                                          " ! torchpublish stream-name=door location=" + folder / "out"),
                           kSink));
  pipeline.play();
  for (int i = 0; i < 2; ++i) pipeline.push(draw_frame(kNv12, uneven()), kNv12);
  const Detection found = pipeline.pull().detections().value_or(std::vector<Detection>()).at(0);
  pipeline.pull();
  const std::vector<std::string> lines = split(read_file(folder / "out"), '\n');
  ASSERT_EQ(lines.size(), 3);
  const nlohmann::json object = nlohmann::json::parse(lines[0]).at("objects").at(0);
  EXPECT_EQ(object.at("class_id"), 0);
  EXPECT_NEAR(object.at("width").get<double>(), found.box.width(), 0.006);
  EXPECT_GT(std::abs(found.box.width() - std::round(found.box.width())), 0.01) << "this test needs a fraction";
  EXPECT_EQ(lines[1],
            R"({"stream":"door","frame":1,"pts":1000000,"width":256,"height":192,"inferred":false,"objects":[]})");
}

TEST(OtherVendors, MetadataIsPublishedAndDrawn) {
  const TempFolder folder;
  Pipeline pipeline(concat(kSource, "torchoverlay ! torchpublish location=", folder / "out", kSink));
  pipeline.play();
  BufferPtr entries = draw_frame(kNv12, {});
  GstAnalyticsODMtd entry{};
  gst_analytics_relation_meta_add_od_mtd(gst_buffer_add_analytics_relation_meta(entries.get()),
                                         g_quark_from_string("cat"), 10, 20, 30, 40, 0.5, &entry);
  BufferPtr regions = draw_frame(kNv12, {});
  gst_buffer_add_video_region_of_interest_meta(regions.get(), "face", 1, 2, 3, 4);
  pipeline.push(draw_frame(kNv12, {}), kNv12);
  pipeline.push(std::move(entries), kNv12);
  pipeline.push(std::move(regions), kNv12);
  const std::vector<std::uint8_t> blank = pipeline.pull().rgb();
  EXPECT_FALSE(pipeline.pull().rgb() == blank);
  EXPECT_FALSE(pipeline.pull().rgb() == blank);
  EXPECT_THAT(
      split(read_file(folder / "out"), '\n'),
      ElementsAre(
          HasSubstr(R"("inferred":false)"),
          HasSubstr(R"({"id":0,"label":"cat","class_id":null,"confidence":0.5,"x":10.0,"y":20.0,"width":30.0,)"),
          HasSubstr(R"({"id":0,"label":"face","class_id":null,"confidence":1.0,"x":1.0,)"), ""));
}

TEST(OtherVendors, ClassesArePublishedAsAttributes) {
  const TempFolder folder;
  Pipeline pipeline(concat(kSource, "torchtrack ! torchpublish location=", folder / "out", kSink));
  pipeline.play();
  BufferPtr entries = draw_frame(kNv12, {});
  GstAnalyticsRelationMeta* relations = gst_buffer_add_analytics_relation_meta(entries.get());
  GstAnalyticsODMtd car{};
  gst_analytics_relation_meta_add_od_mtd(relations, g_quark_from_string("car"), 10, 20, 30, 40, 1, &car);
  const auto classify = [&](const char* worse, const char* better) {
    std::array levels{0.25F, 0.75F};
    std::array classes{g_quark_from_string(worse), g_quark_from_string(better)};
    GstAnalyticsClsMtd entry{};
    gst_analytics_relation_meta_add_cls_mtd(relations, 2, levels.data(), classes.data(), &entry);
    return entry.id;
  };
  gst_analytics_relation_meta_set_relation(relations, GST_ANALYTICS_REL_TYPE_RELATE_TO, classify("red", "blue"),
                                           car.id);
  gst_analytics_relation_meta_set_relation(relations, GST_ANALYTICS_REL_TYPE_CONTAIN, car.id, classify("van", "taxi"));
  classify("day", "night");
  BufferPtr regions = draw_frame(kNv12, {});
  gst_video_region_of_interest_meta_add_param(
      gst_buffer_add_video_region_of_interest_meta(regions.get(), "face", 1, 2, 3, 4),
      gst_structure_from_string("mood, label=glad, confidence=0.5", nullptr));
  pipeline.push(std::move(entries), kNv12);
  pipeline.push(std::move(regions), kNv12);
  pipeline.end();
  pipeline.pull_all();

  const std::vector<std::string> lines = split(read_file(folder / "out"), '\n');
  const auto answer = [](const char* label, double confidence) {
    return nlohmann::json{{"label", label}, {"class_id", nullptr}, {"confidence", confidence}};
  };
  nlohmann::json first = nlohmann::json::parse(lines.at(0));
  EXPECT_EQ(first["attributes"], (nlohmann::json{{"class", answer("night", 0.75)}}));
  EXPECT_EQ(first["objects"][0]["attributes"],
            (nlohmann::json{{"class", answer("blue", 0.75)}, {"class_2", answer("taxi", 0.75)}}));
  EXPECT_EQ(nlohmann::json::parse(lines.at(1))["objects"][0]["attributes"]["mood"], answer("glad", 0.5));
}

// The relation meta is then replaced by a larger one.
TEST(OtherVendors, EntriesOutlastACrowdThatIsAddedToThem) {
  const Size size{256, 192};
  for (const int present : {0, 1}) {
    const BufferPtr buffer(gst_buffer_new());
    GstAnalyticsRelationMeta* relations = gst_buffer_add_analytics_relation_meta(buffer.get());
    if (present > 0) {
      GstAnalyticsODMtd cat{};
      GstAnalyticsTrackingMtd track{};
      gst_analytics_relation_meta_add_od_mtd(relations, g_quark_from_string("cat"), 10, 20, 30, 40, 1, &cat);
      gst_analytics_relation_meta_add_tracking_mtd(relations, 7, 0, &track);
      gst_analytics_relation_meta_set_relation(relations, GST_ANALYTICS_REL_TYPE_RELATE_TO, cat.id, track.id);
    }
    FrameAnalysis crowd{.source = ObjectSource::inferred, .next_id = present};
    for (int i = 0; i < 200; ++i) crowd.add(object_at("person", 0, 0.5F, static_cast<float>(i) + 0.25F, 1, 2, 3));
    attach_detections(buffer.get(), crowd, size);

    const std::vector<Detection> found = read_analysis(buffer.get(), size).objects;
    ASSERT_EQ(found.size(), present + 200);
    EXPECT_TRUE(present == 0 || (found[0].label == "cat" && found[0].track_id() == 7));
    EXPECT_EQ(std::vector(found.begin() + present, found.end()), crowd.objects);
  }
}

}  // namespace
}  // namespace gsttorch::test
