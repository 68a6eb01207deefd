// How standard entries find their objects after an application or a filter has changed them.
#include <gst/analytics/analytics.h>

#include "engine/core/text.hpp"
#include "engine/labels/class_choice.hpp"
#include "gst/meta/standard_metas.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test::edits {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr Size kFrame{256, 192};

// Two objects with the same label and score, and boxes that are not in whole pixels.
class Twins : public testing::Test {
 protected:
  void SetUp() override {
    gst_init(nullptr, nullptr);
    buffer = draw_frame(kNv12, {});
    FrameAnalysis found{.source = ObjectSource::inferred};
    const auto vocabulary = std::make_shared<const Vocabulary>(Vocabulary{{"cat", "dog"}, {1, 1}});
    for (const float x : {10.25F, 150.75F}) found.add(object_at("cat", 0, 0.5F, x, 20, 30, 40)).vocabulary = vocabulary;
    found.coverage.push_back(
        {.kind = CoverageEntry::Kind::inferred, .region = whole_box(kFrame), .vocabulary = vocabulary});
    first = found.objects[0];
    second = found.objects[1];
    attach_detections(buffer.get(), std::move(found), kFrame);
    entries = read_standard_entries(buffer.get()).objects;
  }

  // GStreamer cannot change or remove an entry, so an application writes a new relation meta.
  FrameAnalysis rewritten(const std::vector<StandardObject>& wanted) const {
    gst_buffer_remove_meta(buffer.get(), gst_buffer_get_meta(buffer.get(), GST_ANALYTICS_RELATION_META_API_TYPE));
    GstAnalyticsRelationMeta* relations = gst_buffer_add_analytics_relation_meta(buffer.get());
    for (const StandardObject& each : wanted) {
      GstAnalyticsODMtd entry{};
      const auto [x, y, width, height] = each.rect;
      gst_analytics_relation_meta_add_od_mtd(relations, each.label, x, y, width, height, each.confidence, &entry);
    }
    return read_analysis(buffer.get(), kFrame);
  }

  FrameAnalysis after(const std::string& filters) {
    Pipeline pipeline(kSource + filters + kSink);
    pipeline.play();
    pipeline.push(std::move(buffer), kNv12);
    pipeline.end();
    return pipeline.pull().analysis();
  }

  static Detection at(Detection object, const Box& box) {
    object.box = box;
    return object;
  }

  BufferPtr buffer;
  Detection first;
  Detection second;
  std::vector<StandardObject> entries;
};

TEST_F(Twins, KeepTheirIdsAndFractions) {
  const FrameAnalysis analysis = read_analysis(buffer.get(), kFrame);
  EXPECT_THAT(analysis.objects, ElementsAre(first, second));
  EXPECT_NE(first.id, second.id);
  EXPECT_THAT(analysis.unreported, IsEmpty());
}

TEST_F(Twins, AreToldApartWhenTheFirstIsRemoved) {
  const FrameAnalysis analysis = rewritten({entries[1]});
  EXPECT_THAT(analysis.objects, ElementsAre(second));
  EXPECT_THAT(analysis.unreported, ElementsAre(first));
}

TEST_F(Twins, KeepTheirIdsWhenBothAreMoved) {
  entries[0].rect.x = 160;
  entries[1].rect.x = 20;
  const FrameAnalysis analysis = rewritten(entries);
  EXPECT_THAT(analysis.objects, ElementsAre(at(first, {160, 20, 190, 60}), at(second, {20, 20, 50, 60})));
  EXPECT_THAT(analysis.unreported, ElementsAre(first, second));
}

TEST_F(Twins, TakeANewLabelAndItsClassId) {
  entries[0].label = g_quark_from_string("dog");
  entries[1].label = g_quark_from_string("fox");
  const FrameAnalysis analysis = rewritten(entries);
  const auto is = [](const Detection& old, const char* label, std::optional<int> class_id) {
    return testing::FieldsAre(old.id, label, class_id, 0.5F, old.box, std::nullopt, IsEmpty(), testing::_, std::nullopt,
                              std::nullopt, IsEmpty(), std::nullopt, false);
  };
  EXPECT_THAT(analysis.objects, ElementsAre(is(first, "dog", 1), is(second, "fox", std::nullopt)));
  EXPECT_THAT(analysis.unreported, ElementsAre(first, second));
}

TEST_F(Twins, LendNoIdToAnAddedObject) {
  const FrameAnalysis analysis = rewritten({entries[0], {0, {90, 90, 9, 9}, g_quark_from_string("dog")}});
  ASSERT_THAT(analysis.objects, ElementsAre(first, is_object("dog", {90, 90, 9, 9}, 0)));
  EXPECT_EQ(analysis.objects[1].id, 2);
}

TEST_F(Twins, AreRedactedAlsoWhereARegionIsMovedTo) {
  gst_buffer_get_video_region_of_interest_meta_id(buffer.get(), 0)->y = 120;
  update_analysis(buffer.get(), kFrame, [](FrameAnalysis&) {});
  const FrameAnalysis analysis = read_analysis(buffer.get(), kFrame);
  EXPECT_THAT(analysis.objects, ElementsAre(first, second));
  EXPECT_THAT(analysis.unreported, ElementsAre(is_object("cat", {10, 120, 30, 40}, 0)));
}

TEST_F(Twins, GetTheAttributesOfTheirOwnRegionWhereverItIsMoved) {
  GstVideoRegionOfInterestMeta* region = gst_buffer_get_video_region_of_interest_meta_id(buffer.get(), 0);
  gst_video_region_of_interest_meta_add_param(region, gst_structure_from_string("mood, label=glad", nullptr));
  region->x = entries[1].rect.x;
  first.attributes = {{"mood", "glad", 1}};
  EXPECT_THAT(read_analysis(buffer.get(), kFrame).objects, ElementsAre(first, second));
}

TEST_F(Twins, AreJoinedByARegionThatReplacesOneOfTheirs) {
  gst_buffer_remove_meta(buffer.get(), &gst_buffer_get_video_region_of_interest_meta_id(buffer.get(), 0)->meta);
  gst_buffer_add_video_region_of_interest_meta(buffer.get(), "cat", 90, 100, 20, 20)->id = 7;
  update_analysis(buffer.get(), kFrame, [](FrameAnalysis&) {});
  const FrameAnalysis analysis = read_analysis(buffer.get(), kFrame);
  EXPECT_THAT(analysis.objects, ElementsAre(first, second, is_object("cat", {90, 100, 20, 20}, 0)));
  EXPECT_THAT(analysis.unreported, IsEmpty());
}

TEST_F(Twins, AreRepeatedOnlyByARegionOfTheirPlaceAndLabel) {
  for (const char* label : {"cat", "dog"}) {
    gst_buffer_add_video_region_of_interest_meta(buffer.get(), label, 152, 21, 30, 40);
  }
  EXPECT_THAT(read_analysis(buffer.get(), kFrame).objects,
              ElementsAre(first, second, is_object("dog", {152, 21, 30, 40}, 0)));
}

TEST_F(Twins, AreRedactedAlsoWhereALargerRegionRepeatsOne) {
  gst_buffer_add_video_region_of_interest_meta(buffer.get(), "cat", 150, 8, 30, 52);
  const FrameAnalysis analysis = read_analysis(buffer.get(), kFrame);
  EXPECT_THAT(analysis.objects, ElementsAre(first, second));
  EXPECT_THAT(analysis.unreported, ElementsAre(is_object("cat", {150, 8, 30, 52}, 0)));
}

TEST_F(Twins, KeepTheirRegionsThroughScalersThatRoundThem) {
  const FrameAnalysis analysis =
      after("videoscale ! video/x-raw,width=36,height=27 ! videoscale ! video/x-raw,width=1024,height=768");
  EXPECT_EQ(analysis.objects.size(), 2);
  EXPECT_THAT(analysis.unreported, IsEmpty());
}

TEST_F(Twins, DoNotChangeOnACopyOfTheBuffer) {
  const BufferPtr copy(gst_buffer_copy(buffer.get()));
  update_analysis(copy.get(), kFrame, [](FrameAnalysis& analysis) {
    analysis.objects[1].track = TrackInfo{7};
    analysis.add(object_at("dog", 1, 1, 0, 0, 5, 5));
  });
  EXPECT_THAT(read_analysis(buffer.get(), kFrame).objects, ElementsAre(first, second));
  const std::vector<StandardObject> exported = read_standard_entries(copy.get()).objects;
  ASSERT_EQ(exported.size(), 3);
  EXPECT_EQ(exported[1].track, TrackInfo{7});
}

TEST_F(Twins, StayRemovedThroughAScaler) {
  rewritten({entries[1]});
  const FrameAnalysis analysis = after("videoscale ! video/x-raw,width=512,height=384");
  EXPECT_THAT(analysis.objects, ElementsAre(at(second, {301.5F, 40, 361.5F, 120})));
  EXPECT_THAT(analysis.unreported, ElementsAre(at(first, {20.5F, 40, 80.5F, 120})));
}

TEST_F(Twins, AreToldApartWhenACropDropsTheFirst) {
  if (GST_VERSION_MINOR < 28) GTEST_SKIP() << "This videocrop drops the metadata";
  EXPECT_THAT(after("videocrop left=100").objects, ElementsAre(at(second, second.box.shifted(-100, 0))));
}

TEST_F(Twins, GetIdsOfTheirOwnInACompositor) {
  if (GST_VERSION_MINOR < 28) GTEST_SKIP() << "This compositor drops the metadata";
  const FrameAnalysis analysis = after(
      "tee name=t ! queue ! wall.sink_0 t. ! queue ! wall.sink_1 compositor name=wall sink_1::xpos=256 ! "
      "video/x-raw,format=I420");
  std::vector<Detection> expected{first, second, at(first, first.box.shifted(256, 0)),
                                  at(second, second.box.shifted(256, 0))};
  expected[2].id = 2;
  expected[3].id = 3;
  EXPECT_EQ(analysis.objects, expected);
  EXPECT_THAT(analysis.unreported, IsEmpty());
}

TEST_F(Twins, LeaveTheirZonesBehindAFilterThatDropsMetadata) {
  const TempFolder folder;
  const std::string zones =
      concat("torchtrack ! torchzones config=",
             folder.write("zones.json", R"({"version": 1, "zones": [{"name": "a", "line": [[0, 0], [1, 1]]}]})"));
  const FrameAnalysis analysis = after(zones + " ! videoconvert ! rotate angle=1");
  EXPECT_EQ(analysis.zones.size(), 1);
  EXPECT_THAT(analysis.objects, IsEmpty());
  EXPECT_TRUE(analysis.has(CoverageEntry::Kind::lost));
}

}  // namespace
}  // namespace gsttorch::test::edits
