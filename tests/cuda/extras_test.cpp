// The kernels for masks, keypoints and rotated boxes, against their twins on the CPU.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "engine/tasks/detect/gather_extras.hpp"
#include "engine/tasks/detect/gpu_extras.hpp"
#include "engine/tasks/detect/gpu_select.hpp"
#include "tests/support/common.hpp"
#include "tests/support/sample_extras.hpp"

namespace gsttorch::test::gpu_extras_test {
namespace {

class ExtrasKernel : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_GPU();
    context_ = std::make_unique<cuda::ContextScope>(cuda::primary_context(0));
    stream_ = std::make_unique<cuda::Stream>();
  }

  // Image i gets records for its first most[i] boxes.
  std::vector<SelectedBoxes> on_gpu(const SampleOutput& output, const BoxFilter& filter, const std::vector<int>& most,
                                    int capacity = GpuExtrasGatherer::kUsualCapacity) const {
    std::vector<cuda::DeviceArray<float>> tensors;
    Outputs<Space::device> outputs;
    for (const std::vector<float>& tensor : output.tensors) {
      const DevicePointer<float> copy = tensors.emplace_back(tensor.size()).data();
      cuda::copy(copy, HostPointer<const float>(tensor.data()), tensor.size(), stream_->get());
      outputs.emplace_back(copy);
    }
    const OutputMapping& mapping = output.mapping;
    GpuBoxSelector selector(mapping.format, most.size(), stream_->get());
    std::unique_ptr<GpuExtrasGatherer> extras;
    if (mapping.extras.format.has_any())
      extras = std::make_unique<GpuExtrasGatherer>(mapping.extras.format, most.size(), stream_->get(), capacity);
    const std::uint64_t allocations = cuda::allocation_count();
    std::vector<SelectedBoxes> selected;
    for (int run = 0; run < 2; ++run) {  // No state may carry over.
      for (std::size_t i = 0; i < most.size(); ++i) selector.set_filter(i, filter);
      selector.start(mapping.bind(outputs), most.size());
      if (extras) extras->start(mapping.bind_extras(outputs), selector.survivors(), most);
      selected = selector.finish(most.size());
      if (extras) extras->finish(selected);
    }
    EXPECT_EQ(cuda::allocation_count(), allocations);
    return selected;
  }

 private:
  std::unique_ptr<cuda::ContextScope> context_;
  std::unique_ptr<cuda::Stream> stream_;
};

// A fused multiply-add may round a mask's cell the other way.
void expect_same_records(const ExtrasFormat& format, const SelectedBoxes& found, const SelectedBoxes& expected) {
  ASSERT_EQ(found.records.size(), expected.records.size());
  const auto* ours = reinterpret_cast<const std::int8_t*>(found.records.data());
  const auto* theirs = reinterpret_cast<const std::int8_t*>(expected.records.data());
  int worst = 0;
  for (std::size_t i = 0; i < 4 * expected.records.size(); ++i) worst = std::max(worst, std::abs(ours[i] - theirs[i]));
  EXPECT_LE(worst, format.has_masks() ? 1 : 0);
}

TEST_F(ExtrasKernel, RecordsMatchTheCpuHoweverManyPassesTheyTake) {
  const std::vector<int> most{1000, 0, 1, 33, 70};
  const BoxFilter filter{{0.25F, 0.9F, kMaxSelected}, {1, 1, 1}};
  for (const auto& [form, keypoints] : {std::pair{MaskForm::prototypes, 0},
                                        {MaskForm::prototypes, 2},
                                        {MaskForm::whole_input, 0},
                                        {MaskForm::in_box, 0},
                                        {MaskForm::none, 133}}) {
    const SampleOutput output = sample_with_extras(static_cast<int>(most.size()), 150, form, keypoints);
    for (const int capacity : {1, 5000, GpuExtrasGatherer::kUsualCapacity}) {
      const std::vector<SelectedBoxes> found = on_gpu(output, filter, most, capacity);
      for (int i = 0; i < std::ssize(most); ++i) {
        SCOPED_TRACE(testing::Message() << "form " << static_cast<int>(form) << ", room " << capacity << ", image "
                                        << i);
        SelectedBoxes expected = select_on_cpu(output.tables(), i, filter);
        gather_extras_on_cpu(output.mapping.bind_extras(pointers_of(output)), i, most[i], expected);
        EXPECT_GT(expected.boxes.size(), 70);
        EXPECT_FALSE(found[i].not_a_number);
        expect_same_records(output.mapping.extras.format, found[i], expected);
      }
    }
  }
}

TEST_F(ExtrasKernel, AnEmptySceneHasNoRecords) {
  const SampleOutput output = sample_with_extras(1, 50, MaskForm::prototypes, 2);
  EXPECT_THAT(on_gpu(output, {{.threshold = 1}, {1, 1, 1}}, {300})[0].records, testing::IsEmpty());
}

TEST_F(ExtrasKernel, NanIsReportedForItsImageOnly) {
  for (const int table : {1, 2, 3}) {  // The keypoints, the prototypes and the coefficients.
    SampleOutput output = sample_with_extras(2, 50, MaskForm::prototypes, 2);
    std::vector<float>& values = output.tensors[table];
    std::fill(values.begin() + std::ssize(values) / 2, values.end(), NAN);
    const std::vector<SelectedBoxes> found = on_gpu(output, {{}, {1, 1, 1}}, {300, 300});
    EXPECT_FALSE(found[0].not_a_number) << table;
    EXPECT_TRUE(found[1].not_a_number) << table;
  }
}

TEST_F(ExtrasKernel, RotatedNmsMatchesTheCpu) {
  const auto rows_and_angles = [](const SelectedBoxes& selected) {
    std::vector<std::pair<int, float>> pairs(selected.boxes.size());
    std::ranges::transform(selected.boxes, pairs.begin(),
                           [](const Candidate& box) { return std::pair(box.row, box.angle); });
    return pairs;
  };
  for (const int rows : {1, 256, 257, 900}) {
    const SampleOutput output = sample_with_angles(3, rows, 1);
    for (const BoxLimits& limits : {BoxLimits{0, 0.7F, 1000}, {0.25F, 0.3F, 1000}, {0, 1, 1000}, {0, 0.8F, 33}}) {
      const BoxFilter filter{limits, {1, 1, 1}};
      const std::vector<SelectedBoxes> found = on_gpu(output, filter, {0, 0, 0});
      for (int i = 0; i < 3; ++i) {
        EXPECT_EQ(rows_and_angles(found[i]), rows_and_angles(select_on_cpu(output.tables(), i, filter)))
            << rows << " rows at " << limits.iou_threshold;
      }
    }
  }
}

}  // namespace
}  // namespace gsttorch::test::gpu_extras_test
