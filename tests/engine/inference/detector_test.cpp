// The engine with real LibTorch and the toy models, in each placement.
#include "engine/core/text.hpp"
#include "engine/inference/stream.hpp"
#include "tests/support/common.hpp"
#include "tests/support/samples.hpp"

#if GSTTORCH_CUDA
#include "cuda/memory.hpp"
#endif

namespace gsttorch::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Size kFrame{256, 192};
constexpr float kTolerance = 2.5F;

Rect square(int index) {
  return {20 + 8 * index, 40, 60, 80};
}

Picture scene(int index) {
  Picture picture(sample_format("NV12"), kFrame, 5, 0);
  picture.fill({0, 0, kFrame.width, kFrame.height}, {90, 90, 90});
  picture.fill(square(index), {255, 0, 0});
  return picture;
}

// The results of scenes 0 to count - 1, all submitted before any is collected.
std::vector<FrameResult> run_scenes(Stream& stream, int count) {
  std::vector<Picture> pictures;
  pictures.reserve(count);
  std::vector<Stream::Ticket> tickets;
  tickets.reserve(count);
  for (int i = 0; i < count; ++i)
    tickets.push_back(stream.submit(pictures.emplace_back(scene(i)).frame(), whole(kFrame)));
  stream.queue().hurry();
  std::vector<FrameResult> results;
  results.reserve(count);
  for (const Stream::Ticket& ticket : tickets) results.push_back(stream.collect(ticket).value_or(FrameResult()));
  return results;
}

void expect_right(const std::vector<FrameResult>& results) {
  for (int i = 0; i < std::ssize(results); ++i) {
    EXPECT_THAT(results[i].objects, ElementsAre(is_object("red", square(i), kTolerance))) << "frame " << i;
  }
}

enum class Where : std::uint8_t { cpu, gpu, model_on_cpu };
constexpr std::array kPlaceNames{"Cpu", "Gpu", "ModelOnCpu"};

class Placed : public testing::TestWithParam<Where> {
 protected:
  void SetUp() override {
    if (GetParam() != Where::cpu) SKIP_WITHOUT_GPU();
    if (GetParam() == Where::gpu && !gpu_model_obstacle().empty()) GTEST_SKIP() << gpu_model_obstacle();
  }

  static Stream open(const std::string& toy, const ModelOptions& options = {}, bool graphs = true) {
    const Device device = GetParam() == Where::cpu ? Device{} : Device{0};
    const auto detector = std::make_shared<Detector>(
        load_model(toy_model(toy), GetParam() == Where::gpu ? device : Device{}, options), device, graphs);
    return {{detector, detector->prepare(8), {}}, {}, 1h};
  }
};

INSTANTIATE_TEST_SUITE_P(Detector, Placed, testing::Values(Where::cpu, Where::gpu, Where::model_on_cpu),
                         [](const auto& test) { return kPlaceNames.at(test.index); });

TEST_P(Placed, RunsEachFamilyInBatches) {
  for (const char* toy :
       {"v8", "v5", "detr", "end2end", "in-a-dict", "views-its-input", "names-no-device", "writes-a-buffer"}) {
    SCOPED_TRACE(toy);
    Stream stream = open(toy);
    EXPECT_THAT(stream.grant().readiness.warnings, IsEmpty());
    EXPECT_EQ(stream.grant().readiness.graphs, GetParam() == Where::gpu);
    const std::vector<FrameResult> results = run_scenes(stream, 15);
    expect_right(results);
    EXPECT_EQ(results.front().batch, 8);
    EXPECT_EQ(results.back().batch, 7);
  }
}

TEST_P(Placed, RunsAtEachPrecisionHoweverItWasTraced) {
  for (const char* toy : {"v8", "v8-half", "v8-from-gpu"}) {
    for (const Precision precision : {Precision::fp32, Precision::fp16, Precision::bf16}) {
      for (const bool optimize : {true, false}) {
        SCOPED_TRACE(concat(toy, ' ', name_of(precision)));
        Stream stream = open(toy, {.precision = precision, .optimize = optimize});
        expect_right(run_scenes(stream, 3));
      }
    }
  }
}

TEST_P(Placed, RunsEveryFormOfConvolutionAtFullPrecision) {
  for (const bool optimize : {true, false}) {
    Stream stream = open("convolves-every-way", {.precision = Precision::fp32, .optimize = optimize});
    expect_right(run_scenes(stream, 3));
  }
}

TEST_P(Placed, RunsATraceInTheBatchesThatItHoldsFor) {
  for (const auto& [toy, right] : {std::pair{"first-slot-only", 1},
                                   {"batch-one-only", 1},
                                   {"empty-or-first-slot", 1},
                                   {"first-two-slots-only", 2},
                                   {"batch-four-only", 4}}) {
    SCOPED_TRACE(toy);
    Stream stream = open(toy);
    const Detector::Readiness& readiness = stream.grant().readiness;
    // On the CPU each thread takes one picture anyway.
    const int batch = GetParam() == Where::gpu || right == 4 ? right : 8;
    EXPECT_EQ(readiness.batch, batch);
    EXPECT_EQ(readiness.warnings.size(), batch < 8 ? 1 : 0);
    for (const int count : {1, 7}) expect_right(run_scenes(stream, count));
  }
}

TEST_P(Placed, SuppliesTorchvisionsNms) {
  Stream stream = open("calls-nms");
  EXPECT_EQ(stream.grant().readiness.batch, 8);
  expect_right(run_scenes(stream, 8));
}

TEST_P(Placed, GivesTheBoxesOfASegmentationModel) {
  Stream stream = open("segment");
  EXPECT_THAT(stream.grant().readiness.warnings, ElementsAre(HasSubstr("unused")));
  expect_right(run_scenes(stream, 2));
}

TEST_P(Placed, GivesAGreyModelTheLuma) {
  Stream stream = open("grey");
  stream.set_limits({.threshold = 0.1F});
  Picture picture(sample_format("RGB"), kFrame, 0, 0);
  picture.fill(whole(kFrame).area, {255, 0, 0});
  picture.fill(square(9), {0, 255, 0});  // Of the two, only green is bright.
  const Stream::Ticket ticket = stream.submit(picture.frame(), whole(kFrame));
  stream.queue().hurry();
  const std::vector<Detection> objects = stream.collect(ticket).value_or(FrameResult()).objects;
  ASSERT_THAT(objects, ElementsAre(is_object("red", square(9), kTolerance)));
  EXPECT_NEAR(objects[0].confidence, 0.9 * 2 * (0.587 - 0.5), 0.01);
}

TEST_P(Placed, GivesTheSameBoxesFirstLastAndWithoutGraphs) {
  Stream with = open("v8");
  Stream without = open("v8", {}, false);
  EXPECT_FALSE(without.grant().readiness.graphs);
  const std::vector<FrameResult> first = run_scenes(with, 11);
  for (const auto& again : {run_scenes(with, 11), run_scenes(without, 11)}) {
    for (std::size_t i = 0; i < first.size(); ++i) EXPECT_EQ(again[i].objects, first[i].objects);
  }
}

TEST_P(Placed, RunsAModelThatCannotBeRecordedAndSaysSo) {
  Stream stream = open("reads-back");
  EXPECT_FALSE(stream.grant().readiness.graphs);
  if (GetParam() == Where::gpu) {
    EXPECT_THAT(stream.grant().readiness.warnings, ElementsAre(HasSubstr("without CUDA graphs")));
    EXPECT_TRUE(open("v8").grant().readiness.graphs) << "the failed capture left something behind";
  }
  expect_right(run_scenes(stream, 8));
}

TEST_P(Placed, LeavesFp16ThatOverflowsUnlessItWasAskedFor) {
  Stream stream = open("overflows-fp16");
  EXPECT_EQ(stream.grant().detector->model().precision, Precision::fp32);
  expect_right(run_scenes(stream, 1));
  EXPECT_THAT([] { open("overflows-fp16", {.precision = Precision::fp16}); }, refuses_with("precision=fp32"));
}

TEST_P(Placed, AFailedBatchIsReportedAndTheNextOneRuns) {
  for (const auto& [toy, message] :
       {std::pair{"throws-on-black", "too dark"}, {"nan-on-black", "NaN"}, {"nms-after-nan-on-black", "NaN"}}) {
    Stream stream = open(toy);
    Picture black(sample_format("RGB"), {8, 8}, 0, 0);
    black.fill({0, 0, 8, 8}, {0, 0, 0});
    const Stream::Ticket ticket = stream.submit(black.frame(), whole({8, 8}));
    stream.queue().hurry();
    EXPECT_THAT([&] { stream.collect(ticket); }, refuses_with(message));
    expect_right(run_scenes(stream, 2));
  }
}

TEST_P(Placed, AFileWaitsLessWhereSmallBatchesAreCheap) {
  const Stream given = open("v8");
  const auto automatic = [](const Stream& like, bool live) { return Stream(like.grant(), {}, {}).timeout(live); };
  EXPECT_EQ(given.timeout(false), 1h);
  EXPECT_EQ(automatic(given, true), 2ms);
  EXPECT_EQ(automatic(given, false), GetParam() == Where::gpu ? 1ms : 10ms);
  EXPECT_EQ(automatic(open("v8", {}, false), false), 10ms);
  EXPECT_EQ(automatic(open("batch-four-only"), false), 10ms);
}

TEST_P(Placed, StreamsInOneBatchKeepTheirOwnFilters) {
  Stream all = open("v8");
  Stream blue_only(all.grant(), {}, 1h);
  blue_only.set_filter({}, ClassChoice("blue"));
  Picture picture = scene(0);
  picture.fill({150, 100, 80, 60}, {0, 0, 255});
  const Stream::Ticket first = all.submit(picture.frame(), whole(kFrame));
  const Stream::Ticket second = blue_only.submit(picture.frame(), whole(kFrame));
  all.queue().hurry();
  blue_only.queue().hurry();
  const auto blue = is_object("blue", {150, 100, 80, 60}, kTolerance);
  EXPECT_THAT(all.collect(first),
              testing::Optional(testing::FieldsAre(ElementsAre(is_object("red", square(0), kTolerance), blue), 2,
                                                   testing::_, testing::_, false, "", IsEmpty(), false)));
  EXPECT_THAT(
      blue_only.collect(second),
      testing::Optional(testing::FieldsAre(ElementsAre(blue), 2, testing::_, testing::_, false, "", IsEmpty(), false)));
}

#if GSTTORCH_CUDA
TEST_P(Placed, StopsAllocating) {
  Stream stream = open("v8");
  run_scenes(stream, 16);
  const std::uint64_t allocations = cuda::allocation_count();
  for (int count = 1; count <= 16; ++count) run_scenes(stream, count);
  EXPECT_EQ(cuda::allocation_count(), allocations);
}
#endif

DetectorRequest on_cpu(const std::string& file, const ModelOptions& options = {}, int batch = 0) {
  return {file, Device{}, options, true, batch};
}

TEST(Registry, SharesWhatComesToTheSameModel) {
  const TempFolder folder;
  std::filesystem::create_symlink(std::filesystem::absolute(toy_model("v8")), folder / "link");
  const auto first = acquire_detector(on_cpu(toy_model("v8"))).detector;
  EXPECT_EQ(acquire_detector(on_cpu(folder / "link")).detector, first);
  EXPECT_EQ(acquire_detector(on_cpu(toy_model("v8"), {Precision::fp32, "yolov8", Size{128, 128}})).detector, first);
  EXPECT_NE(acquire_detector(on_cpu(toy_model("v8"), {Precision::bf16})).detector, first);
  EXPECT_NE(acquire_detector(on_cpu(toy_model("v5"))).detector, first);
}

TEST(Registry, LoadsARewrittenFileAndFreesAnUnusedOne) {
  const TempFolder folder;
  DetectorGrant old = acquire_detector(on_cpu(folder.write("model", read_file(toy_model("v8")))));
  EXPECT_EQ(acquire_detector(on_cpu(folder.write("model", read_file(toy_model("v5"))))).detector->model().layout,
            "yolov5");
  const std::weak_ptr<Detector> watched = old.detector;
  old = {};
  EXPECT_TRUE(watched.expired());
}

TEST(Registry, GrowsItsBatchForALaterStream) {
  Stream small(acquire_detector(on_cpu(toy_model("v8"), {}, 1)), {}, 1h);
  Stream large(acquire_detector(on_cpu(toy_model("v8"), {}, 8)), {}, 1h);
  EXPECT_EQ(small.grant().detector, large.grant().detector);
  EXPECT_EQ(run_scenes(large, 8).front().batch, 8);
  EXPECT_EQ(run_scenes(small, 8).front().batch, 1);
}

TEST(Registry, TakesEverySpellingOfAGpuForOne) {
  SKIP_WITHOUT_GPU();
  const auto on = [](const char* name) { return acquire_detector({toy_model("v8"), parse_device(name)}).detector; };
  const auto first = on("cuda");
  for (const char* name : {"CUDA:0", "0", "auto"}) EXPECT_EQ(on(name), first) << name;
}

}  // namespace
}  // namespace gsttorch::test
