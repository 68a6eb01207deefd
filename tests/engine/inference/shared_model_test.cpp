// The engine with real LibTorch and the toy models, on each device.
#include "engine/core/text.hpp"
#include "engine/tasks/detect/options.hpp"
#include "tests/support/streams.hpp"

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
std::vector<JobResult> run_scenes(Stream& stream, int count) {
  std::vector<Picture> pictures;
  pictures.reserve(count);
  std::vector<Stream::Ticket> tickets;
  tickets.reserve(count);
  for (int i = 0; i < count; ++i) tickets.push_back(submit_whole(stream, pictures.emplace_back(scene(i))));
  stream.queue().mark_idle();
  std::vector<JobResult> results;
  results.reserve(count);
  for (const Stream::Ticket& ticket : tickets) results.push_back(result_of(stream, ticket));
  return results;
}

void expect_right(const std::vector<JobResult>& results) {
  for (int i = 0; i < std::ssize(results); ++i) {
    EXPECT_THAT(results[i].regions.at(0).objects, ElementsAre(is_object("red", square(i), kTolerance)))
        << "frame " << i;
  }
}

class SharedModels : public OnEachDevice {};

INSTANTIATE_TEST_SUITE_P(Engine, SharedModels, OnEachDevice::all(), OnEachDevice::name_of_test);

TEST_P(SharedModels, RunsEachFamilyInBatches) {
  for (const char* toy :
       {"v8", "v5", "detr", "end2end", "in-a-dict", "views-its-input", "names-no-device", "writes-a-buffer"}) {
    SCOPED_TRACE(toy);
    Stream stream = open(toy);
    EXPECT_THAT(stream.lease().readiness.warnings, IsEmpty());
    EXPECT_EQ(stream.lease().readiness.graphs, GetParam() == Where::gpu);
    const std::vector<JobResult> results = run_scenes(stream, 15);
    expect_right(results);
    EXPECT_EQ(results.front().timing.batch, 8);
    EXPECT_EQ(results.back().timing.batch, 7);
  }
}

TEST_P(SharedModels, RunsAtEachPrecisionHoweverItWasTraced) {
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

TEST_P(SharedModels, RunsEveryFormOfConvolutionAtFullPrecision) {
  for (const bool optimize : {true, false}) {
    Stream stream = open("convolves-every-way", {.precision = Precision::fp32, .optimize = optimize});
    expect_right(run_scenes(stream, 3));
  }
}

TEST_P(SharedModels, RunsATraceInTheBatchesThatItHoldsFor) {
  for (const auto& [toy, right] : {std::pair{"first-slot-only", 1},
                                   {"batch-one-only", 1},
                                   {"empty-or-first-slot", 1},
                                   {"first-two-slots-only", 2},
                                   {"batch-four-only", 4}}) {
    SCOPED_TRACE(toy);
    Stream stream = open(toy);
    const SharedModel::Readiness& readiness = stream.lease().readiness;
    // On the CPU each thread takes one picture anyway.
    const int batch = GetParam() == Where::gpu || right == 4 ? right : 8;
    EXPECT_EQ(readiness.batch, batch);
    EXPECT_EQ(readiness.warnings.size(), batch < 8 ? 1 : 0);
    for (const int count : {1, 7}) expect_right(run_scenes(stream, count));
  }
}

TEST_P(SharedModels, SuppliesTorchvisionsNms) {
  Stream stream = open("calls-nms");
  EXPECT_EQ(stream.lease().readiness.batch, 8);
  expect_right(run_scenes(stream, 8));
}

TEST_P(SharedModels, GivesTheBoxesOfASegmentationModel) {
  Stream stream = open("segment");
  EXPECT_THAT(stream.lease().readiness.warnings, ElementsAre());
  expect_right(run_scenes(stream, 2));
}

TEST_P(SharedModels, GivesAGreyModelTheLuma) {
  Stream stream = open("grey");
  stream.configure(DetectOptions{{.threshold = 0.1F}});
  Picture picture(sample_format("RGB"), kFrame, 0, 0);
  picture.fill(whole(kFrame).area, {255, 0, 0});
  picture.fill(square(9), {0, 255, 0});  // Of the two, only green is bright.
  const std::vector<Detection> objects = analyse(stream, picture).objects;
  ASSERT_THAT(objects, ElementsAre(is_object("red", square(9), kTolerance)));
  EXPECT_NEAR(objects[0].confidence, 0.9 * 2 * (0.587 - 0.5), 0.01);
}

TEST_P(SharedModels, GivesTheSameBoxesFirstLastAndWithoutGraphs) {
  Stream with = open("v8");
  Stream without = open("v8", {}, false);
  EXPECT_FALSE(without.lease().readiness.graphs);
  const std::vector<JobResult> first = run_scenes(with, 11);
  const auto objects_of = [](const JobResult& result) {
    std::vector<Detection> objects = result.regions.at(0).objects;
    for (Detection& object : objects) object.vocabulary.reset();  // Each stream has its own.
    return objects;
  };
  for (const auto& again : {run_scenes(with, 11), run_scenes(without, 11)}) {
    for (std::size_t i = 0; i < first.size(); ++i) EXPECT_EQ(objects_of(again[i]), objects_of(first[i]));
  }
}

TEST_P(SharedModels, RunsAModelThatCannotBeRecordedAndSaysSo) {
  Stream stream = open("reads-back");
  EXPECT_FALSE(stream.lease().readiness.graphs);
  if (GetParam() == Where::gpu) {
    EXPECT_THAT(stream.lease().readiness.warnings, ElementsAre(HasSubstr("without CUDA graphs")));
    EXPECT_TRUE(open("v8").lease().readiness.graphs) << "the failed capture left something behind";
  }
  expect_right(run_scenes(stream, 8));
}

TEST_P(SharedModels, LeavesFp16ThatOverflowsUnlessItWasAskedFor) {
  Stream stream = open("overflows-fp16");
  EXPECT_EQ(stream.model().network->precision(), Precision::fp32);
  expect_right(run_scenes(stream, 1));
  EXPECT_THAT([] { open("overflows-fp16", {.precision = Precision::fp16}); }, refuses_with("precision=fp32"));
}

TEST_P(SharedModels, AFailedBatchIsReportedAndTheNextOneRuns) {
  for (const auto& [toy, message] :
       {std::pair{"throws-on-black", "too dark"}, {"nan-on-black", "NaN"}, {"nms-after-nan-on-black", "NaN"}}) {
    Stream stream = open(toy);
    Picture black(sample_format("RGB"), {8, 8}, 0, 0);
    black.fill({0, 0, 8, 8}, {0, 0, 0});
    EXPECT_THAT([&] { analyse(stream, black); }, refuses_with(message));
    expect_right(run_scenes(stream, 2));
  }
}

TEST_P(SharedModels, AFileWaitsLessWhereSmallBatchesAreCheap) {
  const Stream given = open("v8");
  const auto automatic = [](const Stream& like, bool live) { return Stream(like.lease(), {}, {}).timeout(live); };
  EXPECT_EQ(given.timeout(false), 1h);
  EXPECT_EQ(automatic(given, true), 2ms);
  EXPECT_EQ(automatic(given, false), GetParam() == Where::gpu ? 1ms : 10ms);
  EXPECT_EQ(automatic(open("v8", {}, false), false), 10ms);
  EXPECT_EQ(automatic(open("batch-four-only"), false), 10ms);
}

TEST_P(SharedModels, StreamsInOneBatchKeepTheirOwnOptions) {
  Stream all = open("v8");
  Stream blue_only(all.lease(), {}, 1h);
  blue_only.configure(DetectOptions{.classes = ClassChoice("blue")});
  Picture picture = scene(0);
  picture.fill({150, 100, 80, 60}, {0, 0, 255});
  const Stream::Ticket first = submit_whole(all, picture);
  const Stream::Ticket second = submit_whole(blue_only, picture);
  all.queue().mark_idle();
  blue_only.queue().mark_idle();
  const auto blue = is_object("blue", {150, 100, 80, 60}, kTolerance);
  const auto is_complete_with = [](const auto& objects) {
    const auto region = testing::AllOf(testing::Field(&FrameAnalysis::objects, objects),
                                       testing::Field(&FrameAnalysis::unreported, IsEmpty()),
                                       testing::Property(&FrameAnalysis::is_truncated, false));
    return testing::FieldsAre(ElementsAre(region), false, testing::Field(&JobTiming::batch, 2), std::nullopt);
  };
  EXPECT_THAT(result_of(all, first), is_complete_with(ElementsAre(is_object("red", square(0), kTolerance), blue)));
  EXPECT_THAT(result_of(blue_only, second), is_complete_with(ElementsAre(blue)));
}

#if GSTTORCH_CUDA
TEST_P(SharedModels, StopsAllocating) {
  Stream stream = open("v8");
  run_scenes(stream, 16);
  const std::uint64_t allocations = cuda::allocation_count();
  for (int count = 1; count <= 16; ++count) run_scenes(stream, count);
  EXPECT_EQ(cuda::allocation_count(), allocations);
}
#endif

ModelRequest on_cpu(const std::string& file, const ModelOptions& options = {}, int batch = 0) {
  return {file, Device{}, options, true, batch};
}

TEST(Registry, SharesWhatComesToTheSameModel) {
  const TempFolder folder;
  std::filesystem::create_symlink(std::filesystem::absolute(toy_model("v8")), folder / "link");
  const auto first = acquire_model(on_cpu(toy_model("v8"))).shared;
  EXPECT_EQ(acquire_model(on_cpu(folder / "link")).shared, first);
  EXPECT_EQ(acquire_model(on_cpu(toy_model("v8"), {Precision::fp32, "yolov8", Size{128, 128}})).shared, first);
  EXPECT_NE(acquire_model(on_cpu(toy_model("v8"), {Precision::bf16})).shared, first);
  EXPECT_NE(acquire_model(on_cpu(toy_model("v5"))).shared, first);
}

TEST(Registry, LoadsARewrittenFileAndFreesAnUnusedOne) {
  const TempFolder folder;
  ModelLease old = acquire_model(on_cpu(folder.write("model", read_file(toy_model("v8")))));
  EXPECT_EQ(
      acquire_model(on_cpu(folder.write("model", read_file(toy_model("v5"))))).shared->model().task->info().layout,
      "yolov5");
  const std::weak_ptr<SharedModel> watched = old.shared;
  old = {};
  EXPECT_TRUE(watched.expired());
}

TEST(Registry, GrowsItsBatchForALaterStream) {
  Stream small(acquire_model(on_cpu(toy_model("v8"), {}, 1)), {}, 1h);
  Stream large(acquire_model(on_cpu(toy_model("v8"), {}, 8)), {}, 1h);
  EXPECT_EQ(small.lease().shared, large.lease().shared);
  EXPECT_EQ(run_scenes(large, 8).front().timing.batch, 8);
  EXPECT_EQ(run_scenes(small, 8).front().timing.batch, 1);
}

TEST(Registry, TakesEverySpellingOfAGpuForOne) {
  SKIP_WITHOUT_GPU();
  const auto on = [](const char* name) { return acquire_model({toy_model("v8"), parse_device(name)}).shared; };
  const auto first = on("cuda");
  for (const char* name : {"CUDA:0", "0", "auto"}) EXPECT_EQ(on(name), first) << name;
}

}  // namespace
}  // namespace gsttorch::test
