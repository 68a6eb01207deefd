// A GPU that runs out of memory, or fails for good, under a playing pipeline.
#include "cuda/health.hpp"
#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"
#include "engine/core/text.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::size_t kMegabyte = 1 << 20;

// Takes all the GPU's memory that it can, but for `left` bytes.
class Hog {
 public:
  explicit Hog(std::size_t left) {
    const cuda::ContextScope scope(cuda::primary_context(0));
    const cuda::DeviceArray<char> spared(left);
    for (std::size_t size = 1024 * kMegabyte; size >= kMegabyte;) {
      try {
        blocks_.emplace_back(size);
      } catch (const cuda::OutOfMemory&) {
        size /= 2;
      }
    }
  }

 private:
  std::vector<cuda::DeviceArray<char>> blocks_;
};

class GpuFaults : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override { SKIP_WITHOUT_GPU(); }

  static std::string line(const char* toy, const std::string& properties, const std::string& id = "") {
    return concat("appsrc format=time max-bytes=0 name=in", id, " ! ", GetParam(), "torchdetect name=detect", id,
                  " model=", toy_model(toy), ' ', properties, " ! appsink sync=false name=out", id, ' ');
  }

  static void warm_up(Pipeline& pipeline, const std::vector<std::string>& ids = {""}) {
    pipeline.play();
    for (const std::string& id : ids) push(pipeline, 1, false, id);
    for (const std::string& id : ids) EXPECT_THAT(pipeline.pull("out" + id).detections(), finds_square(0));
    pipeline.posted(GST_MESSAGE_WARNING);
  }

  static void push(Pipeline& pipeline, int frames, bool white, const std::string& id = "") {
    for (int i = 0; i < frames; ++i) {
      pipeline.push(draw_frame(kNv12, {{{0, 0, 256, white ? 192 : 0}, {255, 255, 255}}, {square(i)}}), kNv12,
                    "in" + id);
    }
  }

  static void expect_frames(const Pipeline& pipeline, int frames) {
    for (int i = 0; i < frames; ++i) EXPECT_THAT(pipeline.pull().detections(), finds_square(i)) << i;
  }
};

INSTANTIATE_TEST_SUITE_P(, GpuFaults, testing::Values("", "cudaupload ! video/x-raw(memory:CUDAMemory) ! "),
                         [](const auto& test) { return test.index == 0 ? "FromSystemMemory" : "FromCudaMemory"; });

constexpr const char* kBytes = "[0-9]+ more bytes are needed, and [0-9]+ bytes are free";

// The toy takes 256 MB more for each picture of a batch that has a white one.
TEST_P(GpuFaults, BatchesShrinkFirst) {
  Pipeline pipeline(line("greedy-on-white", "batch-size=8 batch-timeout=500"));
  warm_up(pipeline);
  const Hog hog(1200 * kMegabyte);
  push(pipeline, 24, true);
  expect_frames(pipeline, 24);
  EXPECT_EQ(pipeline.stat("model-device"), "cuda:0");
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING),
              ElementsAre(AllOf(HasSubstr("smaller batches"), ContainsRegex(kBytes))));
}

TEST_P(GpuFaults, AutoMovesToTheCpuWithoutLosingAFrameAndCanReturn) {
  Pipeline pipeline(line("greedy-on-white", "batch-size=4"));
  warm_up(pipeline);
  std::optional<Hog> hog(100 * kMegabyte);
  push(pipeline, 10, true);
  expect_frames(pipeline, 10);
  EXPECT_EQ(pipeline.stat("device"), "cpu");
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING),
              Contains(AllOf(HasSubstr("Moving to the CPU"), ContainsRegex(kBytes))).Times(1));

  hog.reset();
  pipeline.posted(GST_MESSAGE_INFO);
  pipeline.set("detect", "model", toy_model("greedy-on-white"));
  EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_INFO), HasSubstr("on cuda:0"));
}

TEST_P(GpuFaults, AGpuThatWasAskedForGivesAnError) {
  Pipeline pipeline(line("greedy-on-white", "batch-size=4 device=cuda"));
  warm_up(pipeline);
  const Hog hog(100 * kMegabyte);
  push(pipeline, 10, true);
  EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), AllOf(ContainsRegex(kBytes), HasSubstr("device=cpu")));
}

TEST(GpuMemory, AFullGpuStillTakesLargerFramesFromSystemMemory) {
  SKIP_WITHOUT_GPU();
  Pipeline pipeline(concat(kSource, "torchdetect device=cuda model=", toy_model("v8"), kSink));
  pipeline.play();
  pipeline.push(draw_frame(kNv12, {{square(0)}}), kNv12);
  pipeline.pull();
  const Hog hog(0);
  const char* large = "video/x-raw,format=NV12,width=2560,height=1920,framerate=30/1";
  const Rect place{400, 600, 500, 300};
  pipeline.push(draw_frame(large, {{place}}), large);
  EXPECT_THAT(pipeline.pull().detections(), testing::Optional(ElementsAre(is_object("red", place, 10 * kTolerance))));
}

// It spoils the GPU for its process, so it has one of its own.
TEST_P(GpuFaults, ALastingFaultFailsEachElementOnceAndShutdownCompletes) {
  const auto scenario = [] {
    {
      Pipeline pipeline(line("faults-on-white", "", "0") + line("v8", "", "1"));
      warm_up(pipeline, {"0", "1"});
      push(pipeline, 5, true, "0");
      for (int i = 0; i < 6000 && cuda::sticky_error(0) == nullptr; ++i) g_usleep(10000);
      push(pipeline, 5, false, "1");
      g_usleep(1000000);
      std::map<std::string, std::vector<std::string>> errors;
      while (
          const MiniPtr<GstMessage> message{gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline.get()), GST_MESSAGE_ERROR)}) {
        GError* error = nullptr;
        gst_message_parse_error(message.get(), &error, nullptr);
        errors[GST_MESSAGE_SRC_NAME(message.get())].emplace_back(error->message);
        g_error_free(error);
      }
      const auto once = ElementsAre(AllOf(HasSubstr("failed for this whole process"), HasSubstr("Restart")));
      EXPECT_THAT(errors["detect0"], once);
      // With cudaupload before it, no frame reaches the second.
      if (*GetParam() == '\0') {
        EXPECT_THAT(errors["detect1"], once);
      }
      EXPECT_TRUE(pipeline.reach(GST_STATE_NULL));
    }
    {
      Pipeline later(kSource + concat("torchdetect model=", toy_model("v8"), kSink));
      later.play();
      EXPECT_THAT(later.wait_for(GST_MESSAGE_WARNING), HasSubstr("failed for this whole process"));
      push(later, 2, false);
      expect_frames(later, 2);
    }
    const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
    std::exit(HasFailure() ? 1 : 0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(scenario(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace gsttorch::test
