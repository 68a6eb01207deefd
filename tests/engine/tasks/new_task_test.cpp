// A task that the engine has never heard of: it names a region's dominant colour. This file is all that it takes.
#include <algorithm>
#include <any>
#include <array>

#include "engine/model/batch_check.hpp"
#include "engine/tasks/task_registry.hpp"
#include "tests/support/streams.hpp"

namespace gsttorch::test::new_task {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct ColourOptions {
  float threshold = 0.5F;
};

struct ColourConfig : TaskConfig {
  ColourOptions options;
};

// The first output is [batch, colours]. The result is one label for the region.
class ColourDecoder final : public Decoder<Space::host> {
 public:
  void decode(const Outputs<Space::host>& outputs, BatchSlots slots) override {
    const float* scores = outputs.front().get();
    for (BatchSlot* slot : slots) {
      const auto& config = static_cast<const ColourConfig&>(*slot->config);
      const std::vector<std::string>& labels = config.vocabulary->labels;
      const float* best = std::max_element(scores, scores + labels.size());
      if (*best > config.options.threshold)
        slot->analysis.objects.push_back({.label = labels[best - scores], .confidence = *best});
      scores += labels.size();
    }
  }
};

class ColourTask final : public Task {
 public:
  // It also asks for the second output, of rank 4, so that the checks must compare that.
  explicit ColourTask(const Description& description)
      : info_{.layout = "colour", .preprocessing = {Resize::stretch}, .outputs = 2, .labels = description.labels} {}

  const TaskInfo& info() const override { return info_; }

  std::shared_ptr<const TaskConfig> configure(const std::any& options,
                                              const std::vector<std::string>& labels) const override {
    auto config = std::make_shared<ColourConfig>();
    config->vocabulary = std::make_shared<const Vocabulary>(Vocabulary{labels, ClassChoice().mask(labels)});
    if (options.has_value()) config->options = std::any_cast<ColourOptions>(options);
    return config;
  }

  std::unique_ptr<Decoder<Space::host>> make_cpu_decoder() const override { return std::make_unique<ColourDecoder>(); }

 private:
  TaskInfo info_;
};

constexpr TaskType kColourTask{"colour",
                               [](const TaskRequest& request) { return request.description.task == "colour"; },
                               [](const TaskRequest& /*request*/) { return InputHints{{Resize::stretch}}; },
                               [](const TaskRequest& request, const ProbeRun& /*run*/) -> std::shared_ptr<const Task> {
                                 return std::make_shared<ColourTask>(request.description);
                               }};

class NewTask : public OnEachDevice {
 protected:
  static void SetUpTestSuite() { register_task(kColourTask); }
};

INSTANTIATE_TEST_SUITE_P(Engine, NewTask, OnEachDevice::all(), OnEachDevice::name_of_test);

// The label of each region, or "" if it has none.
std::vector<std::string> labels_in(const JobResult& result) {
  std::vector<std::string> labels;
  labels.reserve(result.regions.size());
  for (const FrameAnalysis& region : result.regions)
    labels.push_back(region.objects.empty() ? "" : region.objects.front().label);
  return labels;
}

TEST_P(NewTask, IsLoadedPlannedBatchedAndConfiguredForEachStream) {
  Stream stream = open("colour-task");
  EXPECT_EQ(stream.model().task->info().layout, "colour");
  EXPECT_GT(stream.model().network->coverage().planned, 0);
  EXPECT_THAT(stream.lease().readiness.warnings, IsEmpty());
  EXPECT_EQ(stream.lease().readiness.batch, 8);

  // The toy model scores red 0.9, green 0.8 and blue 0.7.
  Stream strict(stream.lease(), {}, std::chrono::hours(1));
  strict.configure(ColourOptions{0.75F});
  const std::array stripes{View{{0, 0, 32, 64}}, View{{32, 0, 32, 64}}, View{{64, 0, 32, 64}}, View{{96, 0, 32, 64}}};
  Picture picture(sample_format("RGB"), {128, 64}, 0, 0);
  picture.fill(stripes[0].area, {0, 0, 255});
  picture.fill(stripes[1].area, {255, 0, 0});
  picture.fill(stripes[2].area, {90, 90, 90});
  picture.fill(stripes[3].area, {0, 255, 0});
  const Stream::Ticket first = stream.submit(picture.frame(), stripes);
  const Stream::Ticket second = strict.submit(picture.frame(), stripes);
  const JobResult result = result_of(stream, first);
  EXPECT_THAT(labels_in(result), ElementsAre("blue", "red", "", "green"));
  EXPECT_EQ(result.timing.batch, 8);
  EXPECT_THAT(labels_in(result_of(strict, second)), ElementsAre("", "red", "", "green"));
}

TEST(NewTaskOnTheCpu, HasEveryOutputOfItsPlanChecked) {
  register_task(kColourTask);
  const Model model = load_model(toy_model("colour-task-rolls-dice"), {}, {});
  EXPECT_EQ(model.network->coverage().planned, 0);
  EXPECT_THAT(model.warnings, ElementsAre(HasSubstr("plan failed its check: its results differ")));
}

TEST_P(NewTask, HasEveryOutputOfItsBatchesChecked) {
  // The CPU runs these models on whole batches only because they were traced for batches of 4.
  const Device device = GetParam() == Where::gpu ? Device{0} : Device{};
  EXPECT_TRUE(is_right_in_batches_of(load_model(toy_model("colour-task-batch-four"), device, {}), 4));
  EXPECT_FALSE(is_right_in_batches_of(load_model(toy_model("colour-task-first-mask-only"), device, {}), 4));
}

TEST_P(NewTask, DoesNotPassItsOptionsToADetector) {
  Stream stream = open("v8");
  EXPECT_THAT([&] { stream.configure(ColourOptions{}); }, refuses_with("is a detector"));
}

}  // namespace
}  // namespace gsttorch::test::new_task
