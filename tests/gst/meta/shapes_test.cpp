// Masks, keypoints, rotation, parents and attributes in the standard metas, through filters and edits.
#include "tests/support/shapes.hpp"

#include <gst/analytics/analytics.h>
#include <gst/base/gstbasesink.h>

#include "engine/core/object_geometry.hpp"
#include "engine/core/text.hpp"
#include "gst/meta/filter_watch.hpp"
#include "gst/meta/newer_analytics.hpp"
#include "gst/meta/relation_meta.hpp"
#include "gst/meta/standard_regions.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test::meta_shapes {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr Size kFrame{256, 192};

GstAnalyticsRelationMeta* relations_of(const BufferPtr& buffer) {
  return gst_buffer_get_analytics_relation_meta(buffer.get());
}

GstStructure* parameter_of(const BufferPtr& buffer, int id, const char* name) {
  GstVideoRegionOfInterestMeta* region = gst_buffer_get_video_region_of_interest_meta_id(buffer.get(), id);
  return region != nullptr ? gst_video_region_of_interest_meta_get_param(region, name) : nullptr;
}

// What another vendor's element can learn from one kind of standard meta alone.
FrameAnalysis seen_in(GType api, const BufferPtr& buffer, Size frame) {
  const BufferPtr bare(gst_buffer_new());
  GstMetaTransformCopy all{FALSE, 0, static_cast<gsize>(-1)};
  gpointer state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer.get(), &state, api)) {
    meta->info->transform_func(bare.get(), meta, buffer.get(), _gst_meta_transform_copy, &all);
  }
  return read_analysis(bare.get(), frame);
}

double mask_iou(const Detection& a, const Detection& b, Size frame) {
  return pixel_iou(frame, [&](Position at) { return covers(a, at); }, [&](Position at) { return covers(b, at); });
}

// The farthest that a corner of one box lies from the other's corners.
float corner_distance(const std::optional<RotatedBox>& a, const std::optional<RotatedBox>& b) {
  if (!a || !b) return INFINITY;
  float farthest = 0;
  for (const Position one : a->corners()) {
    float nearest = INFINITY;
    for (const Position other : b->corners()) nearest = std::min(nearest, std::hypot(one.x - other.x, one.y - other.y));
    farthest = std::max(farthest, nearest);
  }
  return farthest;
}

// A person and a car with masks, a rotated plate that a second detector has found on the car, and their attributes.
class Shapes : public testing::Test {
 protected:
  void SetUp() override {
    gst_init(nullptr, nullptr);
    buffer = draw_frame(kNv12, {});
    person.mask = triangle_mask(person.box.grown(2, 2));
    person.keypoints = {{{20.25F, 30.5F}, 0.5F}, {{-3, 60}, 0.125F}};
    car.mask = triangle_mask(car.box);
    plate.rotated = RotatedBox{{180, 140}, 60, 20, 0.5F};
    plate.box = plate.rotated->enclosing();
    car.id = 1;
    plate.id = 2;
    plate.parent = car.id;
    attach_detections(buffer.get(), {.source = ObjectSource::inferred, .objects = {person, car}}, kFrame);
    attach_detections(buffer.get(), {.source = ObjectSource::inferred, .objects = {plate}}, kFrame);
    person.attributes = {class_attribute("helmet", "worn", 1), embedding_attribute("looks", {0.5F, -2, 3})};
    car.attributes = {class_attribute("the colour", "red", 7), {.name = "make", .kind = Attribute::Kind::skipped}};
    plate.attributes = {text_attribute("number", "KX 4711")};
    update_analysis(buffer.get(), kFrame, [&](FrameAnalysis& analysis) {
      for (const Detection* each : {&person, &car, &plate}) analysis.objects.at(each->id).attributes = each->attributes;
      analysis.attributes = {weather};
    });
  }

  FrameAnalysis analysis() const { return read_analysis(buffer.get(), size); }

  void filter(const std::string& filters) {
    Pipeline pipeline(kSource + filters + kSink);
    if (is_watched) watch_filters(GST_BASE_SINK_PAD(pipeline.element("out")));
    pipeline.play();
    pipeline.push(std::move(buffer), kNv12);
    pipeline.end();
    const Received frame = pipeline.pull();
    size = frame.format().size_of(frame.buffer());
    buffer.reset(gst_buffer_copy(frame.buffer()));
  }

  // As an application does that knows only boxes.
  void rewrite(const std::function<void(std::vector<StandardObject>&)>& edit) const {
    std::vector<StandardObject> entries = read_standard_entries(buffer.get()).objects;
    edit(entries);
    gst_buffer_remove_meta(buffer.get(), reinterpret_cast<GstMeta*>(relations_of(buffer)));
    GstAnalyticsRelationMeta* relations = gst_buffer_add_analytics_relation_meta(buffer.get());
    for (const StandardObject& each : entries) {
      const auto [x, y, width, height] = each.rect;
      GstAnalyticsODMtd entry{};
      gst_analytics_relation_meta_add_od_mtd(relations, each.label, x, y, width, height, each.confidence, &entry);
    }
  }

  void expect_entry(const Detection& entry, const Detection& object) const {
    EXPECT_EQ(entry.label, object.label);
    if (object.mask && has_mask_entries()) {
      EXPECT_GT(mask_iou(entry, object, size), 0.88) << object.label;
    }
    if (object.rotated && has_mask_entries()) {
      EXPECT_LT(corner_distance(entry.rotated, object.rotated), 1.5F);
    }
    EXPECT_THAT(entry.attributes, SizeIs(std::ranges::count_if(object.attributes, has_entry_type))) << object.label;
  }

  // Both standard metas tell what our own record does.
  void expect_standard_metas(const std::vector<Detection>& objects, std::size_t frame_classes = 1) const {
    const FrameAnalysis entries = seen_in(GST_ANALYTICS_RELATION_META_API_TYPE, buffer, size);
    const FrameAnalysis regions = seen_in(GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE, buffer, size);
    const std::vector<StandardObject> listed = read_standard_entries(buffer.get()).objects;
    ASSERT_THAT(entries.objects, SizeIs(objects.size()));
    ASSERT_THAT(regions.objects, SizeIs(objects.size()));
    EXPECT_THAT(entries.attributes, SizeIs(frame_classes));
    for (std::size_t i = 0; i < objects.size(); ++i) {
      const Detection& object = objects[i];
      expect_entry(entries.objects[i], object);
      EXPECT_EQ(regions.objects[i].keypoints, object.keypoints);
      EXPECT_EQ(regions.objects[i].rotated, object.rotated);
      EXPECT_THAT(regions.objects[i].attributes, SizeIs(object.attributes.size()));

      const auto parent = std::ranges::find(objects, object.parent.value_or(-1), &Detection::id) - objects.begin();
      EXPECT_EQ(entries.objects[i].parent, object.parent ? std::optional<int>(parent) : std::nullopt);
      const auto* region =
          gst_buffer_get_video_region_of_interest_meta_id(buffer.get(), static_cast<int>(listed[i].id));
      ASSERT_NE(region, nullptr);
      EXPECT_EQ(region->roi_type, listed[i].label);
      EXPECT_EQ(region->parent_id, object.parent ? static_cast<int>(listed[parent].id) : -1);
    }
  }

  void expect_moved(const Homography& mapping) const {
    std::vector<Detection> expected;
    for (const Detection& object : {person, car, plate}) expected.push_back(moved(object, mapping));
    const FrameAnalysis now = analysis();
    EXPECT_EQ(now.objects, expected);
    EXPECT_THAT(now.unreported, IsEmpty());
    EXPECT_THAT(now.attributes, ElementsAre(weather));
    expect_standard_metas(expected);
  }

  BufferPtr buffer;
  Size size = kFrame;
  bool is_watched = false;  // As the filters before any of our elements are.
  Detection person = object_at("person", 0, 0.9F, 10.25F, 20, 60, 100);
  Detection car = object_at("car", 2, 0.8F, 110, 80, 120, 90);
  Detection plate = object_at("plate", 0, 0.7F, 0, 0, 0, 0);
  Attribute weather = class_attribute("weather", "rain", 2);
};

class ShapesIn128 : public Shapes {
 protected:
  void SetUp() override {
    if (GST_VERSION_MINOR < 28) GTEST_SKIP() << "These filters drop the metadata";
    Shapes::SetUp();
  }
};

TEST_F(Shapes, OutlastTheirExportAndImport) {
  const std::size_t entries = entry_count(buffer.get());
  for (int i = 0; i < 2; ++i) update_analysis(buffer.get(), kFrame, [](FrameAnalysis&) {});
  EXPECT_EQ(entry_count(buffer.get()), entries);
  buffer.reset(gst_buffer_copy(buffer.get()));
  expect_moved({});
}

TEST_F(Shapes, FollowUpstreamsConventions) {
  const auto related = [&](int from, GstAnalyticsRelTypes how, GstAnalyticsMtdType type) {
    GstAnalyticsMtd found{};
    gpointer state = nullptr;
    gst_analytics_relation_meta_get_direct_related(relations_of(buffer), from, how, type, &state, &found);
    return found;
  };
  for (const auto how : {GST_ANALYTICS_REL_TYPE_RELATE_TO, GST_ANALYTICS_REL_TYPE_CONTAIN}) {
    GstAnalyticsClsMtd helmet = related(0, how, gst_analytics_cls_mtd_get_mtd_type());
    EXPECT_STREQ(g_quark_to_string(gst_analytics_cls_mtd_get_quark(&helmet, 0)), "worn");
  }
  // A second detector's entries come behind the first one's masks.
  const auto plate_id = static_cast<int>(read_standard_entries(buffer.get()).objects.at(2).id);
  EXPECT_EQ(related(1, GST_ANALYTICS_REL_TYPE_CONTAIN, gst_analytics_od_mtd_get_mtd_type()).id, plate_id);
  EXPECT_EQ(related(plate_id, GST_ANALYTICS_REL_TYPE_IS_PART_OF, gst_analytics_od_mtd_get_mtd_type()).id, 1);
  EXPECT_STREQ(gst_structure_get_string(parameter_of(buffer, plate_id, "number"), "text"), "KX 4711");
  EXPECT_EQ(g_quark_try_string("KX 4711"), 0) << "GLib never frees a quark";
  if (!has_mask_entries()) return;

  const GstAnalyticsMtd mask = related(1, GST_ANALYTICS_REL_TYPE_RELATE_TO, newer_analytics().mask_type());
  EXPECT_EQ(
      related(static_cast<int>(mask.id), GST_ANALYTICS_REL_TYPE_RELATE_TO, gst_analytics_od_mtd_get_mtd_type()).id, 1);
  const MaskEntry read = read_mask_entry(mask);
  EXPECT_EQ(read.place, (Rect{110, 80, 120, 90}));
  const BufferPtr copy(gst_buffer_copy_deep(read.pixels));
  const GstVideoMeta* video = gst_buffer_get_video_meta(copy.get());
  EXPECT_THAT((std::array<gsize, 4>{video->format, video->width, video->height, gst_buffer_get_size(copy.get())}),
              ElementsAre(GST_VIDEO_FORMAT_GRAY8, video->stride[0], 64, 64 * 64));
  EXPECT_EQ(gst_buffer_memcmp(copy.get(), 0, "\2", 1), 0);
}

TEST_F(Shapes, KeepNamesAndKindsInTheirRegions) {
  const std::vector<Detection> seen = seen_in(GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE, buffer, size).objects;
  EXPECT_EQ(seen.at(1).attributes, car.attributes);
  EXPECT_EQ(seen.at(2).attributes, plate.attributes);
  EXPECT_EQ(*seen.at(0).attributes.at(1).embedding, *person.attributes[1].embedding);
  const GstStructure* of_frame =
      gst_custom_meta_get_structure(gst_buffer_get_custom_meta(buffer.get(), "GstTorchAttributesMeta"));
  EXPECT_STREQ(gst_structure_get_string(gst_value_get_structure(gst_structure_get_value(of_frame, "weather")), "label"),
               "rain");
}

TEST_F(Shapes, TakeALaterAnswer) {
  car.attributes = {class_attribute("the colour", "blue", 1), class_attribute("make", "van", 0)};
  car.crop_skipped = true;
  update_analysis(buffer.get(), kFrame, [&](FrameAnalysis& analysis) { analysis.objects[1] = car; });
  EXPECT_THAT(analysis().objects, ElementsAre(person, car, plate));
  EXPECT_EQ(seen_in(GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE, buffer, size).objects.at(1).attributes, car.attributes);
  EXPECT_TRUE(gst_structure_has_field(parameter_of(buffer, 1, "detection"), "skipped"));
}

TEST_F(Shapes, OfTheFrameDoNotMakeItInferred) {
  for (const Attribute& attribute : {weather, text_attribute("sign", "STOP"), embedding_attribute("scene", {1, 2})}) {
    buffer.reset(gst_buffer_new());
    update_analysis(buffer.get(), kFrame, [&](FrameAnalysis& analysis) { analysis.attributes = {attribute}; });
    EXPECT_THAT(analysis().attributes, ElementsAre(attribute));
    EXPECT_EQ(analysis().source, ObjectSource::none);
  }
}

TEST_F(Shapes, OfTheFrameOutlastAFilterThatDropsMetadata) {
  filter("videoconvert ! rotate angle=1");
  EXPECT_THAT(analysis().attributes, ElementsAre(weather));
}

TEST_F(Shapes, FollowAScaler) {
  filter("videoscale ! video/x-raw,width=512,height=384");
  expect_moved(Homography::scaling(2, 2));
}

TEST_F(Shapes, FollowAStretch) {
  filter("videoscale add-borders=false ! video/x-raw,width=512,height=192");
  expect_moved(Homography::scaling(2, 1));
}

TEST_F(ShapesIn128, FollowEveryFlipAndTurn) {
  const BufferPtr original = std::move(buffer);
  for (const auto& [method, mapping] :
       std::map<std::string, Homography>{{"clockwise", {{0, -1, 192, 1, 0, 0, 0, 0, 1}}},
                                         {"rotate-180", Homography::scaling(-1, -1, 256, 192)},
                                         {"counterclockwise", {{0, 1, 0, -1, 0, 256, 0, 0, 1}}},
                                         {"horizontal-flip", Homography::scaling(-1, 1, 256, 0)},
                                         {"vertical-flip", Homography::scaling(1, -1, 0, 192)},
                                         {"upper-left-diagonal", {{0, 1, 0, 1, 0, 0, 0, 0, 1}}},
                                         {"upper-right-diagonal", {{0, -1, 192, -1, 0, 256, 0, 0, 1}}}}) {
    SCOPED_TRACE(method);
    buffer.reset(gst_buffer_copy(original.get()));
    filter("videoflip method=" + method);
    expect_moved(mapping);
  }
}

TEST_F(ShapesIn128, LeakNoMaskThatAFilterDrops) {
  const BufferPtr original = std::move(buffer);
  GstBuffer* pixels = read_standard_entries(original.get()).objects.at(0).mask.value_or(MaskEntry()).pixels;
  for (const char* filters : {"videoflip method=clockwise", "videocrop left=100", "videocrop right=2"}) {
    buffer.reset(gst_buffer_copy(original.get()));
    filter(filters);
    buffer.reset();
    EXPECT_EQ(GST_MINI_OBJECT_REFCOUNT_VALUE(pixels), 1) << filters;
  }
}

TEST_F(ShapesIn128, OfACroppedObjectDoNotPassToTheFrame) {
  filter("videocrop left=100");
  const Homography shift = Homography::scaling(1, 1, -100, 0);
  const std::vector<Detection> expected{moved(car, shift), moved(plate, shift)};
  EXPECT_EQ(analysis().objects, expected);
  EXPECT_THAT(analysis().attributes, ElementsAre(weather));
  expect_standard_metas(expected);
}

TEST_F(ShapesIn128, AChildOutlastsACroppedParent) {
  Detection helmet = object_at("helmet", 0, 0.6F, 110, 10, 10, 10);
  helmet.parent = person.id;
  attach_detections(buffer.get(), {.source = ObjectSource::inferred, .objects = {helmet}}, kFrame);
  filter("videocrop left=100");
  const std::vector<Detection> objects = analysis().objects;
  ASSERT_THAT(objects, SizeIs(3));
  EXPECT_EQ(objects[2].parent, std::nullopt);
  expect_standard_metas(objects);
}

TEST_F(ShapesIn128, KeepTheirOwnParentsInACompositor) {
  filter(
      "tee name=t ! queue ! wall.sink_0 t. ! queue ! videocrop left=100 ! wall.sink_1 "
      "compositor name=wall sink_1::xpos=256 ! video/x-raw,format=I420");
  const Homography shift = Homography::scaling(1, 1, 156, 0);
  std::vector<Detection> expected{person, car, plate, moved(car, shift), moved(plate, shift)};
  expected[3].id = 3;
  expected[4].id = 4;
  expected[4].parent = 3;
  EXPECT_EQ(analysis().objects, expected);
  EXPECT_THAT(analysis().attributes, ElementsAre(weather, class_attribute("weather_2", "rain", 2)));
  expect_standard_metas(expected, 2);
}

// GStreamer's matrix refuses a region on an edge. Scalers then move it as if they added no borders, and others drop it.
class ShapesAtEdges : public ShapesIn128, public testing::WithParamInterface<const char*> {
 protected:
  static constexpr std::array<Rect, 5> kPlaces{
      {{0, 60, 50, 60}, {100, 0, 50, 60}, {206, 60, 50, 60}, {100, 132, 50, 60}, {0, 0, 256, 192}}};

  void detect() {
    FrameAnalysis found{.source = ObjectSource::inferred};
    for (const Rect& place : kPlaces) {
      Detection& object = found.add({.label = "person", .class_id = 0, .confidence = 0.5F, .box = box_around(place)});
      object.keypoints = {{{object.box.left + 25, object.box.top + 30}, 1}};
      object.attributes = {text_attribute("name", concat("number ", object.id))};
    }
    buffer = draw_frame(kNv12, {});
    attach_detections(buffer.get(), std::move(found), kFrame);
  }

  // Each of the last `count` objects has one region, which tells all about it.
  void expect_regions(std::size_t objects, std::size_t count) const {
    const FrameAnalysis now = analysis();
    ASSERT_THAT(now.objects, SizeIs(objects));
    const std::vector<StandardObject> regions = read_standard_regions(buffer.get());
    EXPECT_THAT(regions, SizeIs(count));
    for (std::size_t i = objects - count; i < objects; ++i) {
      const Detection& object = now.objects[i];
      const StandardObject* region = &regions.at(i + count - objects);
      EXPECT_EQ(region->id, i);
      EXPECT_THAT(object, is_object("person", region->rect, 1));
      EXPECT_EQ(region->confidence, 0.5F) << i;
      EXPECT_EQ(region->keypoints, object.keypoints);
      EXPECT_THAT(region->attributes, ElementsAre(object.attributes.at(0)));
    }
  }
};

INSTANTIATE_TEST_SUITE_P(, ShapesAtEdges,
                         testing::Values("videoconvert ! video/x-raw,format=RGB",
                                         "videoscale ! video/x-raw,width=512,height=384",
                                         "videoscale ! video/x-raw,width=640,height=192,pixel-aspect-ratio=1/1",
                                         "videoscale ! video/x-raw,width=128,height=400,pixel-aspect-ratio=1/1",
                                         "videoflip method=clockwise", "videoflip method=rotate-180",
                                         "videocrop left=20 top=20 right=20 bottom=20",
                                         "videoconvert ! video/x-raw,format=I420 ! videobox left=-100 top=20",
                                         "compositor sink_0::xpos=50 ! video/x-raw,format=I420",
                                         "videocrop bottom=20 ! videoflip method=horizontal-flip ! videoscale ! "
                                         "video/x-raw,width=640,height=172,pixel-aspect-ratio=1/1"));

TEST_P(ShapesAtEdges, KeepTheirRegions) {
  detect();
  filter(GetParam());
  expect_regions(5, 5);
  EXPECT_THAT(analysis().unreported, IsEmpty());
}

TEST_P(ShapesAtEdges, KeepTheirRegionsIfAnApplicationHasReplacedTheEntries) {
  detect();
  rewrite([](auto& /*entries*/) {});
  filter(GetParam());
  expect_regions(5, 5);
}

TEST_P(ShapesAtEdges, KeepTheirRegionsIfAnApplicationHasRemovedTheEntries) {
  detect();
  gst_buffer_remove_meta(buffer.get(), reinterpret_cast<GstMeta*>(relations_of(buffer)));
  filter(GetParam());
  expect_regions(5, 5);
  EXPECT_THAT(analysis().unreported, IsEmpty());
}

TEST_P(ShapesAtEdges, DoNotGetBackRegionsThatAnApplicationHasRemoved) {
  detect();
  for (const int id : {0, 1, 2}) {
    gst_buffer_remove_meta(buffer.get(), &gst_buffer_get_video_region_of_interest_meta_id(buffer.get(), id)->meta);
  }
  filter(GetParam());
  expect_regions(5, 2);
}

TEST_P(ShapesAtEdges, OfAnotherVendorGoWhereOursDo) {
  detect();
  filter(GetParam());
  const std::vector<Detection> ours = analysis().objects;
  buffer = draw_frame(kNv12, {});
  for (const auto& [x, y, width, height] : kPlaces) {
    gst_buffer_add_video_region_of_interest_meta(buffer.get(), "person", x, y, width, height);
  }
  // Only a redactor watches compositors.
  if (std::string_view(GetParam()).starts_with("compositor")) update_analysis(buffer.get(), kFrame, [](auto&) {});
  is_watched = true;
  filter(GetParam());
  const FrameAnalysis theirs = analysis();
  ASSERT_THAT(theirs.objects, SizeIs(ours.size()));
  for (std::size_t i = 0; i < ours.size(); ++i) EXPECT_EQ(theirs.objects[i].box, ours[i].box);
  EXPECT_THAT(theirs.unreported, IsEmpty());
}

TEST_F(ShapesAtEdges, KeepTheirRegionsInEachInputOfACompositor) {
  for (const char* place : {"0 sink_1::alpha=0.5", "256"}) {
    detect();
    filter(concat("tee name=t ! queue ! wall.sink_0 t. ! queue ! wall.sink_1 compositor name=wall sink_1::xpos=", place,
                  " ! video/x-raw,format=I420"));
    expect_regions(10, 10);
  }
}

TEST_F(Shapes, OutlastAnApplicationThatCopiesOnlyBoxes) {
  rewrite([](auto& entries) { entries.erase(entries.begin()); });
  EXPECT_THAT(analysis().objects, ElementsAre(car, plate));
  EXPECT_THAT(analysis().unreported, ElementsAre(person));
  update_analysis(buffer.get(), kFrame, [](FrameAnalysis&) {});
  const FrameAnalysis entries = seen_in(GST_ANALYTICS_RELATION_META_API_TYPE, buffer, size);
  expect_entry(entries.objects.at(0), car);
  EXPECT_EQ(entries.objects.at(1).parent, 0);
  EXPECT_NE(parameter_of(buffer, 1, "number"), nullptr) << "The plate's region has its entry's new id";
}

TEST_F(Shapes, OutlastTheRemovalOfTheRelationMeta) {
  gst_buffer_remove_meta(buffer.get(), reinterpret_cast<GstMeta*>(relations_of(buffer)));
  const std::vector<Detection> objects = analysis().objects;
  ASSERT_THAT(objects, ElementsAre(person, car, is_object("plate", rounded(plate, kFrame), 1)));
  EXPECT_LT(corner_distance(objects[2].rotated, plate.rotated), 1);
  EXPECT_EQ(objects[2].parent, car.id);
  EXPECT_EQ(objects[2].attributes, plate.attributes);
}

TEST_F(Shapes, ARemovedParentLeavesItsChild) {
  rewrite([](auto& entries) { entries.erase(entries.begin() + 1); });
  plate.parent.reset();
  EXPECT_THAT(analysis().objects, ElementsAre(person, plate));
}

TEST_F(Shapes, ARemovedChildIsStillRedacted) {
  rewrite([](auto& entries) { entries.pop_back(); });
  filter("videoscale ! video/x-raw,width=512,height=384");
  EXPECT_THAT(analysis().unreported, ElementsAre(moved(plate, Homography::scaling(2, 2))));
}

TEST_F(Shapes, MoveWithAnEditedBox) {
  rewrite([](auto& entries) {
    entries[0].rect.y += 30;
    entries[1].label = g_quark_from_string("van");
    entries[2].rect.x -= 20;
  });
  const std::vector<Detection> objects = analysis().objects;
  ASSERT_THAT(objects, SizeIs(3));
  const Detection lower = moved(person, Homography::scaling(1, 1, 0, 30));
  EXPECT_EQ(objects[0].mask, lower.mask);
  EXPECT_EQ(objects[0].keypoints, lower.keypoints);
  EXPECT_EQ(objects[1].mask, car.mask);
  EXPECT_EQ(objects[2].rotated, (RotatedBox{{160, 140}, 60, 20, 0.5F}));
  EXPECT_EQ(objects[2].parent, car.id);
  EXPECT_THAT(analysis().unreported, ElementsAre(person, car, plate));
}

TEST_F(Shapes, StayWithAMovedObjectThatTakesTheIdOfARemovedOne) {
  rewrite([](auto& entries) { entries[1].label = entries[0].label; });
  update_analysis(buffer.get(), kFrame, [](FrameAnalysis&) {});
  rewrite([](auto& entries) {
    entries.erase(entries.begin());
    entries[0].rect.x += 5;
  });
  EXPECT_EQ(analysis().objects.at(0).attributes, car.attributes);
}

TEST_F(Shapes, AreJoinedByAnotherVendorsClassAndChild) {
  GstAnalyticsRelationMeta* relations = relations_of(buffer);
  GstAnalyticsMtd added{};
  gst_analytics_relation_meta_add_one_cls_mtd(relations, 0.5F, g_quark_from_string("parked"), &added);
  gst_analytics_relation_meta_set_relation(relations, GST_ANALYTICS_REL_TYPE_RELATE_TO, 1, added.id);
  gst_analytics_relation_meta_add_od_mtd(relations, g_quark_from_string("wheel"), 120, 150, 10, 10, 1, &added);
  gst_analytics_relation_meta_set_relation(relations, GST_ANALYTICS_REL_TYPE_CONTAIN, 1, added.id);
  gst_video_region_of_interest_meta_add_param(gst_buffer_get_video_region_of_interest_meta_id(buffer.get(), 0),
                                              gst_structure_from_string("mood, label=glad, label_id=4", nullptr));
  update_analysis(buffer.get(), kFrame, [](FrameAnalysis&) {});
  filter("videoscale ! video/x-raw,width=512,height=384");
  const std::vector<Detection> objects = analysis().objects;
  ASSERT_THAT(objects, SizeIs(4));
  person.attributes.push_back({.name = "mood", .label = "glad", .confidence = 1, .class_id = 4});
  car.attributes.push_back({"class", "parked", 0.5F});
  EXPECT_EQ(objects[0].attributes, person.attributes);
  EXPECT_EQ(objects[1].attributes, car.attributes);
  EXPECT_EQ(objects[3].parent, car.id);
}

TEST_F(Shapes, AnotherVendorsRegionsMayBeParents) {
  buffer.reset(gst_buffer_new());
  gst_buffer_add_video_region_of_interest_meta(buffer.get(), "dog", 0, 0, 9, 9);
  gst_buffer_add_video_region_of_interest_meta(buffer.get(), "car", 100, 80, 120, 90)->id = 5;
  gst_buffer_add_video_region_of_interest_meta(buffer.get(), "wheel", 110, 150, 9, 9)->parent_id = 5;
  plate.parent = analysis().objects.at(1).id;
  attach_detections(buffer.get(), {.source = ObjectSource::inferred, .objects = {plate}}, kFrame);
  const auto is = [](const char* label, std::optional<int> parent) {
    return testing::AllOf(testing::Field(&Detection::label, label), testing::Field(&Detection::parent, parent));
  };
  EXPECT_THAT(analysis().objects, ElementsAre(is("dog", {}), is("car", {}), is("wheel", 1), is("plate", 1)));
}

// One mask of 16 bits with padded rows, at half the size, whose two regions both reach into the first box.
TEST_F(Shapes, AnotherVendorsMaskOfTheFrameIsSharedOut) {
  if (!has_mask_entries()) GTEST_SKIP() << "This GStreamer has no masks";
  constexpr std::size_t kStride = 130;
  std::vector<std::uint16_t> ids(kStride * 96);
  for (std::size_t y = 10; y < 20; ++y) {
    for (std::size_t x = 10; x < 40; ++x) ids[y * kStride + x] = x < 25 ? 256 : 7;
  }
  for (const std::size_t bytes : {2 * ids.size(), std::size_t{100}}) {
    buffer.reset(gst_buffer_new());
    GstAnalyticsRelationMeta* relations = gst_buffer_add_analytics_relation_meta(buffer.get());
    GstBuffer* pixels = gst_buffer_new_memdup(ids.data(), bytes);
    gst_buffer_add_video_meta(pixels, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_GRAY16_LE, 128, 96)->stride[0] =
        2 * kStride;
    std::array<guint, 3> regions{0, 7, 256};
    GstAnalyticsMtd mask{};
    newer_analytics().add_mask(relations, pixels, NewerAnalytics::kInstanceSegmentation, 3, regions.data(), 0, 0, 256,
                               192, &mask);
    for (const int x : {10, 44}) {
      GstAnalyticsODMtd entry{};
      gst_analytics_relation_meta_add_od_mtd(relations, g_quark_from_string("cat"), x, 10, 50, 40, 1, &entry);
      gst_analytics_relation_meta_set_relation(relations, GST_ANALYTICS_REL_TYPE_RELATE_TO, entry.id, mask.id);
    }
    const std::vector<Detection> objects = analysis().objects;
    for (int i = 0; i < 2; ++i) {
      const Detection expected{.box = box_around({20 + 30 * i, 20, 30, 20}), .mask = triangle_mask({0, 0, 1e4F, 1e4F})};
      EXPECT_EQ(mask_iou(objects.at(i), expected, kFrame), bytes > 100 ? 1 : 0);
    }
  }
}

}  // namespace
}  // namespace gsttorch::test::meta_shapes
