// What a detector looks at, and what redaction makes of the rest.
#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/regions/results.hpp"
#include "engine/render/redaction/unseen.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test::plan_test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr Size kFrame{1000, 600};
constexpr Size kInput{400, 400};
constexpr Orientation kQuarterTurn{.mirror_y = true, .transpose = true};

std::vector<Rect> areas_of(const std::vector<View>& views) {
  std::vector<Rect> areas(views.size());
  std::ranges::transform(views, areas.begin(), &View::area);
  return areas;
}

TEST(RegionText, IsReadAsPeopleTypeIt) {
  for (const char* text :
       {"0.1,0.25,0.5,0.75", " 0.1, 0.25, 0.5, 0.75\n", ".1,.25,.5,.75,", "0.1 0.25  0.5 0.75", "0,1;0,25;0,5;0,75",
        "0,1 0,25 0,5 0,75", "(0.1, 0.25, 0.5, 0.75)", "\"[0.1,0.25,0.5,0.75]\"", "<0.1,0.25,0.5,0.75>",
        "10%,25%,50 %,75%", "0.1:0.25:0.5:0.76", "1e-1\t0.25\t0.5\t0.75"}) {
    EXPECT_EQ(Region(text).part_of(whole(kFrame)).area, (Rect{100, 150, 500, 450})) << text;
  }
  EXPECT_EQ(Region(" ").part_of(whole(kFrame)).area, whole(kFrame).area);
  EXPECT_EQ(Region("0.9999,0,0.0001,1").part_of(whole(kFrame)).area, (Rect{999, 0, 1, 600}));
}

TEST(RegionText, ThatIsWrongGetsItsCause) {
  for (const auto& [text, cause] : {std::pair{"0.1,0.2,0.3", "not four numbers"},
                                    {"0,1,0,2,0,3,0,4", "not four numbers"},
                                    {"0.1,0.2,,0.3", "not four numbers"},
                                    {"0,5, 0,5, 0,5, 0,5", "not four numbers"},
                                    {"0,0,nan,1", "not four numbers"},
                                    {"left", "not four numbers"},
                                    {"()", "not four numbers"},
                                    {"100,50,640,480", "in pixels"},
                                    {"-0.1,0,1,1", "negative"},
                                    {"0.5,0.5,1,1", "not a corner"},
                                    {"0.5,0.5,0,0.2", "is empty"},
                                    {"1,0,0.01,1", "is empty"}}) {
    const std::string typed = text;
    EXPECT_THAT([&] { return Region(typed); }, refuses_with(cause)) << text;
  }
}

TEST(RegionText, CountsInTheCroppedUprightPicture) {
  const View picture{{100, 50, 800, 400}, 1, kQuarterTurn};
  EXPECT_EQ(Region("0,0,0.25,0.5").part_of(picture).area, (Rect{100, 350, 400, 100}));
}

TEST(Tiling, SpreadsTilesOfTheModelsSizeEvenly) {
  EXPECT_THAT(areas_of(tiles_of({{10, 20, 1000, 300}}, kInput, 0.2F)),
              ElementsAre(Rect{10, 20, 400, 300}, Rect{310, 20, 400, 300}, Rect{610, 20, 400, 300}));
  EXPECT_THAT(tiles_of(whole({3840, 2160}), {640, 640}, 0.2F), SizeIs(32));
  EXPECT_THAT(tiles_of(whole({1280, 640}), {640, 640}, 0), SizeIs(2));
  EXPECT_THAT(tiles_of(whole({400, 380}), kInput, 0.2F), IsEmpty());
  EXPECT_THAT([] { tiles_of(whole({16384, 16384}), {128, 128}, 0.9F); }, refuses_with("Lower tile-overlap"));
}

TEST(Tiling, FillsTheInputOfATurnedOrAnamorphicPicture) {
  for (const View& picture : {View{{0, 0, 1000, 900}, 1, kQuarterTurn}, View{{0, 0, 1000, 900}, 2}}) {
    for (const View& tile : tiles_of(picture, {640, 384}, 0.2F))
      EXPECT_EQ(fit(tile, {640, 384}, Resize::letterbox).target, (Rect{0, 0, 640, 384}));
  }
}

TEST(RegionPlans, GiveEveryTileItsTurnUnderOverload) {
  for (const std::size_t passes : {1, 2, 3}) {
    RegionPlanner planner;
    std::set<std::pair<int, int>> seen;
    int whole_passes = 0;
    for (int frame = 0; frame < 12; ++frame) {
      const RegionPlan plan = planner.plan(whole(kFrame), {}, {.tiles = true}, kInput);
      for (std::size_t i = 0; i < passes; ++i) {
        if (plan.roles[i].is_tile) seen.emplace(plan.views[i].area.x, plan.views[i].area.y);
        whole_passes += plan.views[i].area == whole(kFrame).area ? 1 : 0;
      }
      planner.note_progress(plan, passes);
    }
    EXPECT_THAT(seen, SizeIs(6)) << passes;
    EXPECT_EQ(whole_passes, passes == 1 ? 6 : 12);
  }
}

std::shared_ptr<const Vocabulary> knows(const char* label) {
  return std::make_shared<const Vocabulary>(Vocabulary{{label}, {1}});
}

// A detector of one class that finds whatever lies wholly in a view.
struct Detector {
  const char* label;
  RegionRules rules;
  std::vector<Box> truth;
  std::size_t passes = 1000;
  int max_detections = 100;
  bool keeps_surplus = true;

  void run(FrameAnalysis& analysis) const {
    DetectorFrame frame{rules.region.part_of(whole(kFrame)), {}, knows(label), max_detections, keeps_surplus};
    frame.plan = RegionPlanner().plan(frame.area, analysis.objects, rules, kInput);
    std::vector<FrameAnalysis> results(frame.plan.views.size());
    for (std::size_t i = 0; i < std::min(passes, results.size()); ++i) {
      const Box window = box_around(frame.plan.views[i].area);
      results[i].source = ObjectSource::inferred;
      results[i].coverage = {{CoverageEntry::Kind::inferred, window, frame.vocabulary}};
      for (const Box& box : truth) {
        if (overlap_of(box, window) == box)
          results[i].objects.push_back({.label = label, .class_id = 0, .confidence = 1 - box.left / 2000, .box = box});
      }
    }
    if (rules.crops) {
      add_children(analysis, frame, *rules.crops, std::move(results));
      return;
    }
    analysis.append(merge_frame(frame, std::move(results)));
    analysis.coverage.back().visible = whole_box(kFrame);
  }
};

RegionRules within(const char* classes, int max_crops = 100) {
  return {.crops = CropPlanner::Rules{ClassChoice(classes), {}, max_crops}};
}

FrameAnalysis after(const std::vector<Detector>& detectors) {
  FrameAnalysis analysis = FrameAnalysis::blank(kFrame);
  for (const Detector& detector : detectors) detector.run(analysis);
  return analysis;
}

// The share of the box that counts as unseen.
float unseen_share(const FrameAnalysis& analysis, const char* classes, const Box& box) {
  const std::vector<Rect> areas = unseen_areas(analysis, ClassChoice(classes)).pictures;
  constexpr int kSteps = 20;
  int inside = 0;
  for (int point = 0; point < kSteps * kSteps; ++point) {
    const auto [row, column] = std::div(point, kSteps);
    const auto x = static_cast<int>(box.left + (box.width() - 1) * static_cast<float>(column) / (kSteps - 1));
    const auto y = static_cast<int>(box.top + (box.height() - 1) * static_cast<float>(row) / (kSteps - 1));
    inside += std::ranges::any_of(areas, [&](const Rect& area) { return area.contains(x, y); }) ? 1 : 0;
  }
  return static_cast<float>(inside) / (kSteps * kSteps);
}

constexpr Box kAll{0, 0, 1000, 600};
constexpr Box kTall{50, 50, 250, 550};
constexpr Box kShort{700, 200, 800, 400};
constexpr Box kTallFace{120, 60, 180, 120};
constexpr Box kShortFace{730, 210, 770, 250};

Detector people() {
  return {"person", {}, {kTall, kShort}};
}

Detector faces(RegionRules rules = within("person")) {
  return {"face", std::move(rules), {kTallFace, kShortFace}};
}

TEST(MergedFrames, KeepToMaxDetections) {
  Detector detector{"face", {.tiles = true}, {kShortFace, kTallFace}};
  detector.max_detections = 1;
  const FrameAnalysis redacted = after({detector});
  EXPECT_THAT(redacted.objects, ElementsAre(testing::Field(&Detection::box, kTallFace)));
  EXPECT_THAT(redacted.unreported, ElementsAre(testing::Field(&Detection::box, kShortFace)));
  EXPECT_FALSE(redacted.is_truncated());

  detector.keeps_surplus = false;
  EXPECT_THAT(after({detector}).unreported, IsEmpty());
  EXPECT_TRUE(after({detector}).is_truncated());
}

TEST(MergedFrames, ReportFragmentsOnlyIfAsked) {
  for (const bool asked : {false, true}) {
    DetectorFrame frame{.area = whole(kFrame), .max_detections = 100, .reports_fragments = asked};
    frame.plan = RegionPlanner().plan(frame.area, {}, {.tiles = true}, kInput);
    std::vector<FrameAnalysis> results;
    results.reserve(frame.plan.views.size());
    for (const View& view : frame.plan.views) {
      results.push_back({.source = ObjectSource::inferred, .coverage = {{.region = box_around(view.area)}}});
    }
    const Box tile = results[1].coverage.front().region;
    results[0].objects = {{.class_id = 0, .confidence = 0.9F, .box = {20, 20, 980, 580}}};
    results[1].objects = {{.class_id = 0, .confidence = 0.5F, .box = {tile.right - 40, 100, tile.right, 180}}};
    EXPECT_EQ(merge_frame(frame, std::move(results)).objects.size(), asked ? 2 : 1);
  }
}

TEST(UnseenRegions, IncludeSkippedTilesThoughTheWholeFrameWasInferred) {
  Detector detector{"face", {.tiles = true}, {kTallFace}};
  EXPECT_EQ(unseen_share(after({detector}), "face", kAll), 0);
  detector.passes = 6;
  const FrameAnalysis analysis = after({detector, people()});
  EXPECT_EQ(unseen_share(analysis, "face", {600, 200, 1000, 600}), 1);
  EXPECT_EQ(unseen_share(analysis, "face", {0, 0, 600, 600}), 0);
  EXPECT_EQ(unseen_share(analysis, "person", kAll), 0);
}

TEST(UnseenRegions, IncludeWhatLiesOutsideEveryRegionOfAClass) {
  const Detector left{"face", {.region = Region("0,0,0.5,1")}};
  const Detector right{"face", {.region = Region("0.5,0,0.5,1")}};
  for (const char* classes : {"face", ""}) {
    EXPECT_EQ(unseen_share(after({people(), left}), classes, {500, 0, 1000, 600}), 1);
    EXPECT_EQ(unseen_share(after({people(), left}), classes, {0, 0, 500, 600}), 0);
    EXPECT_EQ(unseen_share(after({people(), left, right}), classes, kAll), 0);
  }
}

TEST(UnseenRegions, IncludeTheParentsThatWereNotLookedAt) {
  EXPECT_EQ(unseen_share(after({people(), faces()}), "face", kAll), 0);
  Detector late = faces();
  late.passes = 1;
  Detector few_people = people();
  few_people.rules.tiles = true;
  few_people.max_detections = 1;
  for (const FrameAnalysis& analysis :
       {after({people(), late}), after({people(), faces(within("person", 1))}), after({few_people, faces()})}) {
    EXPECT_EQ(unseen_share(analysis, "face", kShort), 1);
    EXPECT_EQ(unseen_share(analysis, "face", kTall), 0);
    EXPECT_EQ(unseen_share(analysis, "person", kAll), 0);
    for (const Detection& object : analysis.objects) EXPECT_EQ(object.crop_skipped, object.box == kShort);
  }
}

TEST(UnseenRegions, PassFromTheParentsDetectorToAllDescendants) {
  const Detector eyes{"eye", within("face")};
  const auto with_children = [&](FrameAnalysis analysis) {
    faces().run(analysis);
    eyes.run(analysis);
    return analysis;
  };
  FrameAnalysis truncated = after({people()});
  truncated.coverage.back().truncated = true;
  FrameAnalysis skipped = after({{"person"}});
  skipped.coverage.back().kind = CoverageEntry::Kind::skipped;
  FrameAnalysis bridged = skipped;
  bridged.coverage.back().kind = CoverageEntry::Kind::bridged;
  bridged.coverage.back().possible_areas = {{{.label = "person", .box = kShort}, kShort.grown(50, 50)}};
  for (const char* classes : {"face", "eye", ""}) {
    EXPECT_EQ(unseen_share(with_children(after({people()})), classes, kAll), 0);
    EXPECT_EQ(unseen_share(with_children(truncated), classes, kAll), 1);
    EXPECT_EQ(unseen_share(with_children(skipped), classes, kAll), 1);
    EXPECT_EQ(unseen_share(with_children(bridged), classes, kShort.grown(50, 50)), 1);
    EXPECT_EQ(unseen_share(with_children(bridged), classes, kTall), 0);
  }
}

TEST(UnseenRegions, StaySoThoughAnotherModelHasSeenCropsOfThem) {
  FrameAnalysis analysis = after({people(), {"face"}});
  analysis.coverage.back().kind = CoverageEntry::Kind::skipped;
  faces().run(analysis);
  EXPECT_EQ(unseen_share(analysis, "face", kAll), 1);
}

}  // namespace
}  // namespace gsttorch::test::plan_test
