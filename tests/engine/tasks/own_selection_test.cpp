// Thresholds, suppression and caps, of the model's and ours together. The toys score red 0.9, green 0.8 and blue 0.7.
#include "engine/inference/stream.hpp"
#include "tests/support/common.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test::own_selection {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr Size kSquare{128, 128};

// On a GPU if there is one.
Stream open_toy(const std::string& toy, ModelOptions options = {}) {
  options.input_size = kSquare;
  return {acquire_detector({toy_model(toy), std::nullopt, options, true, 1}), {}, {}};
}

Stream open_rows(const std::string& toy) {
  return open_toy(toy, {.layout = "end2end"});
}

FrameResult find_colours(Stream& stream, int colours = 3) {
  Picture picture(sample_format("RGB"), kSquare, 0, 0);
  picture.fill(whole(kSquare).area, {90, 90, 90});
  picture.fill({10, 10, 30, 30}, {255, 0, 0});
  if (colours > 1) picture.fill({50, 50, 30, 30}, {0, 255, 0});
  if (colours > 2) picture.fill({90, 90, 30, 30}, {0, 0, 255});
  const Stream::Ticket ticket = stream.submit(picture.frame(), whole(kSquare));
  stream.queue().hurry();
  return stream.collect(ticket).value_or(FrameResult());
}

std::vector<int> ids(const std::vector<Detection>& objects) {
  std::vector<int> all;
  all.reserve(objects.size());
  for (const Detection& object : objects) all.push_back(object.class_id.value_or(-1));
  return all;
}

TEST(Truncation, IsExactForMaxDetections) {
  Stream stream = open_toy("v8");
  for (const int most : {1, 2, 3, 4}) {
    stream.set_limits({.max_detections = most});
    const FrameResult result = find_colours(stream);
    EXPECT_THAT(result.objects, SizeIs(std::min(most, 3)));
    EXPECT_THAT(result.surplus, IsEmpty());
    EXPECT_EQ(result.truncated, most < 3) << most;
  }
}

TEST(Truncation, KeepsTheSurplusOnlyWhenAsked) {
  Stream stream = open_toy("v8");
  stream.set_keep_surplus(true);
  stream.set_limits({.max_detections = 1});
  const FrameResult result = find_colours(stream);
  EXPECT_THAT(ids(result.objects), ElementsAre(0));
  EXPECT_THAT(ids(result.surplus), ElementsAre(1, 2));
  EXPECT_FALSE(result.truncated);
  stream.set_keep_surplus(false);
  const FrameResult without = find_colours(stream);
  EXPECT_EQ(without.objects, result.objects);
  EXPECT_THAT(without.surplus, IsEmpty());
  EXPECT_TRUE(without.truncated);
}

TEST(Truncation, TellsWhenEvenTheSurplusIsIncomplete) {
  Stream stream = open_toy("v8-4000-times");
  stream.set_limits({.iou_threshold = 1});
  stream.set_keep_surplus(true);
  const FrameResult result = find_colours(stream);
  EXPECT_THAT(result.objects, SizeIs(300));
  EXPECT_EQ(result.surplus.size(), kMostDetections - 300);
  EXPECT_TRUE(result.truncated);
}

TEST(Truncation, TellsWhenAModelHasReachedItsOwnCap) {
  Stream stream = open_rows("best-two");
  stream.set_filter({}, ClassChoice("2"));
  EXPECT_TRUE(find_colours(stream).truncated) << "unwanted classes have crowded out the wanted one";
  EXPECT_FALSE(find_colours(stream, 1).truncated);
  stream.set_limits({.threshold = 0.85F});
  EXPECT_FALSE(find_colours(stream).truncated);

  Stream uncapped = open_rows("bare-end2end");
  EXPECT_FALSE(find_colours(uncapped).truncated);
}

TEST(InnerThreshold, FollowsTheOneThatIsAskedFor) {
  for (const char* toy : {"nms-at-0.75", "zeroes-below-0.75", "strikes-out-below-0.75", "v8-from-0.75"}) {
    for (const bool optimize : {true, false}) {
      SCOPED_TRACE(toy);
      Stream stream = open_toy(toy, {.optimize = optimize});
      stream.set_limits({.threshold = 0.75F});
      Stream neighbour(stream.grant(), {}, {});
      neighbour.set_limits({.threshold = 0.75F});
      neighbour.queue().hurry();
      EXPECT_THAT(ids(find_colours(stream).objects), ElementsAre(0, 1));
      stream.set_limits({.threshold = 0.1F});
      EXPECT_THAT(ids(find_colours(stream).objects), ElementsAre(0, 1, 2));
      EXPECT_THAT(ids(find_colours(neighbour).objects), ElementsAre(0, 1));
    }
  }
}

TEST(InnerThreshold, IsNotTakenForAnotherComparison) {
  Stream stream = open_rows("compares-its-boxes");
  stream.set_limits({.threshold = 0.1F});
  EXPECT_THAT(find_colours(stream).objects, IsEmpty());
}

TEST(InnerThreshold, ThatCannotBeLoweredRefusesALowerOne) {
  Stream stream = open_toy("nms-at-unreadable-0.75");
  stream.set_limits({.threshold = 0.75F});
  EXPECT_THAT([&] { stream.set_limits({.threshold = 0.5F}); },
              AllOf(refuses_with("without NMS"), refuses_with("threshold=0.75 or more")));
  EXPECT_THAT(ids(find_colours(stream).objects), ElementsAre(0, 1));
}

TEST(InnerThreshold, ThatCannotBeReadIsToldOf) {
  Stream stream = open_toy("nms-at-unknown");
  EXPECT_THAT(stream.grant().readiness.warnings, testing::Contains(HasSubstr("cannot be read")));
  stream.set_limits({});
  EXPECT_THAT([&] { stream.set_limits({.threshold = 0.1F}); }, refuses_with("threshold=0.25 or more"));
}

TEST(UnsuppressedRows, GiveEachObjectOnce) {
  for (const char* toy : {"rows-for-each-cell", "rows-400-times"}) {
    Stream stream = open_rows(toy);
    stream.set_limits({});
    const FrameResult result = find_colours(stream);
    EXPECT_THAT(ids(result.objects), ElementsAre(0, 1, 2)) << toy;
    EXPECT_FALSE(result.truncated) << toy;
  }
}

TEST(UnsuppressedRows, ThatCouldBeEndToEndAreSuppressedOnRequest) {
  for (const auto& [toy, rows] : {std::pair{"rows-twice", 6}, {"ranks-400-times", 300}}) {
    Stream stream = open_rows(toy);
    stream.set_limits({});
    EXPECT_THAT(find_colours(stream).objects, SizeIs(rows)) << toy;
    stream.set_limits({.iou_threshold = 0.45F});
    EXPECT_THAT(ids(find_colours(stream).objects), ElementsAre(0, 1, 2)) << toy;
  }
}

TEST(UnsuppressedRows, AreNotWhatAnEndToEndModelGives) {
  Stream stream = open_rows("end2end-twice");
  stream.set_limits({.iou_threshold = 0.45F});
  EXPECT_THAT(ids(find_colours(stream).objects), ElementsAre(0, 0, 1, 1, 2, 2));
}

}  // namespace
}  // namespace gsttorch::test::own_selection
