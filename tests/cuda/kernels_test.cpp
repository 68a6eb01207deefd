// Compares each CUDA kernel with its CPU implementation. Run it under compute-sanitizer too: every array has its exact
// size, so an overrun shows.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/bias_activation.hpp"
#include "cuda/letterbox.hpp"
#include "cuda/memory.hpp"
#include "cuda/runtime.hpp"
#include "engine/render/gpu_painter.hpp"
#include "engine/render/redaction/patches.hpp"
#include "engine/tasks/detect/gpu_select.hpp"
#include "tests/engine/render/scenes.hpp"
#include "tests/support/common.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test {
namespace {

class Kernel : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_GPU();
    context_ = std::make_unique<cuda::ContextScope>(cuda::primary_context(0));
    stream_ = std::make_unique<cuda::Stream>();
  }

  StreamHandle stream() const { return stream_->get(); }

  template <class T>
  cuda::DeviceArray<T> upload(const std::vector<T>& values) const {
    cuda::DeviceArray<T> array(values.size());
    cuda::copy(array.data(), HostPointer<const T>(values.data()), values.size(), stream());
    return array;
  }

  template <class T>
  std::vector<T> download(const cuda::DeviceArray<T>& array) const {
    std::vector<T> values(array.size());
    cuda::copy(HostPointer<T>(values.data()), array.data(), values.size(), stream());
    cuda::Event().drain(stream());
    return values;
  }

  // Every format and size goes into one batch.
  template <class Value>
  void check_letterbox(Precision precision, float tolerance) {
    const Size input{101, 67};
    const Normalisation normalisation{{10, 20, 30}, {255, 250, 245}, 114, precision == Precision::fp16};
    std::vector<cuda::DeviceArray<std::uint8_t>> frames;
    std::vector<cuda::LetterboxRegion> regions;
    std::vector<float> expected;
    for (const NamedFormat& format : sample_formats()) {
      for (const Size size : sample_sizes()) {
        const int index = static_cast<int>(regions.size());
        Picture picture(format.pixels, size, index % 4 * 5, index);
        const int inset = index % 2 * std::min(size.width, size.height) / 3;
        const Letterbox box =
            fit({{inset, inset, size.width - 2 * inset, size.height - 2 * inset}, 1, sample_orientation(index / 2)},
                input, static_cast<Resize>(index % 3));
        regions.push_back({picture.frame_at(frames.emplace_back(upload(picture.bytes())).data()), box});
        std::ranges::copy(plain_letterbox(picture.frame(), box, normalisation, input), std::back_inserter(expected));
      }
    }
    const auto on_device = upload(regions);
    const auto batch = upload(std::vector<Value>(expected.size(), Value(NAN)));
    cuda::letterbox(on_device.data(), regions, normalisation, {batch.data(), input, precision}, stream());
    const std::vector<Value> got = download(batch);
    EXPECT_LT(largest_difference(std::vector<float>(got.begin(), got.end()), expected), tolerance)
        << name_of(precision);
  }

  std::vector<SelectedBoxes> select(const SampleOutput& output, const std::vector<BoxFilter>& filters) const {
    std::vector<cuda::DeviceArray<float>> tensors;
    Outputs<Space::device> outputs;
    for (const std::vector<float>& tensor : output.tensors)
      outputs.emplace_back(tensors.emplace_back(upload(tensor)).data());
    GpuBoxSelector selector(output.mapping.format, filters.size(), stream());
    const auto run = [&](const std::vector<BoxFilter>& batch) {
      for (std::size_t i = 0; i < batch.size(); ++i) selector.set_filter(i, batch[i]);
      selector.start(output.mapping.bind(outputs), batch.size());
      return selector.finish(batch.size());
    };
    // No state may carry over from a smaller batch, from one with other filters, or from the same one.
    run({filters.front()});
    run(std::vector(filters.size(), filters.front()));
    run(filters);
    return run(filters);
  }

 private:
  std::unique_ptr<cuda::ContextScope> context_;
  std::unique_ptr<cuda::Stream> stream_;
};

static_assert(!std::is_convertible_v<HostPointer<float>, DevicePointer<float>> &&
              !std::is_convertible_v<float*, DevicePointer<float>> && !std::is_convertible_v<HostFrame, DeviceFrame>);

TEST_F(Kernel, LetterboxMatchesTheCpu) {
  check_letterbox<float>(Precision::fp32, 1e-5F);
  check_letterbox<__half>(Precision::fp16, 6e-4F);
  check_letterbox<__nv_bfloat16>(Precision::bf16, 2.3e-3F);
}

MATCHER(is_same_box, "") {
  const auto& [a, b] = arg;
  // Only exp differs between the two, by a bit or so.
  const float apart = std::max({std::abs(a.box.left - b.box.left), std::abs(a.box.top - b.box.top),
                                std::abs(a.box.right - b.box.right), std::abs(a.box.bottom - b.box.bottom)});
  return a.row == b.row && a.class_id == b.class_id && std::abs(a.score - b.score) < 1e-6 && apart < 1e-4;
}

TEST_F(Kernel, SelectionMatchesTheCpu) {
  const std::vector<BoxFilter> filters{{{}, {1, 1, 1}},
                                       {{0, 0.45F, 300}, {1, 1, 1}},
                                       {{0.9F, 0, 1000}, {0, 1, 1}},
                                       {{0.5F, 1, 7}, {1, 0, 0}},
                                       {{1, 0.7F, 300}, {1, 1, 1}}};
  for (const auto& [layout, candidates] : {std::pair{"yolov8", 1},
                                           {"yolov8", 513},
                                           {"yolov8", 8400},
                                           {"yolov5", 127},
                                           {"yolov5", 25200},
                                           {"detr", 101},
                                           {"rtdetr", 300},
                                           {"end2end", 300},
                                           {"yolox", 126}}) {
    const SampleOutput output(layout, static_cast<int>(filters.size()), candidates, 3, 1);
    const std::vector<SelectedBoxes> selected = select(output, filters);
    for (int i = 0; i < std::ssize(selected); ++i) {
      EXPECT_THAT(selected[i].boxes,
                  testing::Pointwise(is_same_box(), select_on_cpu(output.tables(), i, filters[i]).boxes))
          << layout << ' ' << candidates << " image " << i;
      EXPECT_FALSE(selected[i].not_a_number);
    }
    EXPECT_FALSE(selected[1].boxes.empty());
  }
}

// The counts fall on both sides of the number of scores that a thread loads at once.
TEST_F(Kernel, SelectionFindsTheBestOfAnyNumberOfClasses) {
  for (const char* layout : {"yolov8", "yolov5"}) {
    for (const int classes : {15, 16, 17, 80}) {
      const BoxFilter filter{{0, 1, 3000}, std::vector<std::uint8_t>(classes, 1)};
      const SampleOutput output(layout, 1, 3000, classes, 1);
      const std::vector<Candidate> boxes = select(output, {filter})[0].boxes;
      EXPECT_THAT(boxes, testing::Pointwise(is_same_box(), select_on_cpu(output.tables(), 0, filter).boxes))
          << layout << ' ' << classes;
      EXPECT_THAT(boxes, testing::Contains(testing::Field(&Candidate::class_id, classes - 1))) << layout;
    }
  }
}

// The limits fall within a warp's boxes, between two warps, between two rounds of a block, and past all the boxes.
TEST_F(Kernel, SelectionOfACrowdWithTiedScoresMatchesTheCpu) {
  std::vector<BoxFilter> filters;
  for (const float iou_threshold : {0.1F, 0.7F, 1.0F}) {
    for (const int most : {1, 31, 32, 33, 512, 513, kMaxSelected}) {
      filters.push_back({{0, iou_threshold, most}, {1, 1, 1}});
    }
  }
  const SampleOutput output("yolov8", static_cast<int>(filters.size()), 3000, 3, 1);
  const std::vector<SelectedBoxes> selected = select(output, filters);
  for (int i = 0; i < std::ssize(selected); ++i) {
    EXPECT_THAT(selected[i].boxes,
                testing::Pointwise(is_same_box(), select_on_cpu(output.tables(), i, filters[i]).boxes))
        << "image " << i;
  }
  EXPECT_GT(selected.back().boxes.size(), 2900);
}

TEST_F(Kernel, SelectionTellsWhetherEveryRowIsOverTheThreshold) {
  SampleOutput output("end2end", 3, 300, 3, 1);
  std::vector<float>& rows = output.tensors[0];
  for (std::size_t score = 4; score < rows.size(); score += 6) rows[score] = 0.5F;
  rows[rows.size() - 2] = 0.25F;
  const std::vector<SelectedBoxes> selected = select(output, {{{}, {1, 1, 1}}, {{}, {0, 0, 0}}, {{}, {1, 1, 1}}});
  EXPECT_TRUE(selected[0].all_rows_pass);
  EXPECT_TRUE(selected[1].all_rows_pass);
  EXPECT_FALSE(selected[2].all_rows_pass);
}

TEST_F(Kernel, SelectionHasRoomForOneBoxMoreThanIsEverReported) {
  const SampleOutput output("yolov8", 1, 12000, 3, 1);
  EXPECT_EQ(select(output, {{{0, 1, kMaxSelected}, {1, 1, 1}}})[0].boxes.size(), kMaxDetections + 1);
}

TEST_F(Kernel, SelectionReportsNanForItsImageAlone) {
  SampleOutput output("yolov8", 2, 300, 3, 1);
  output.tensors[0].back() = NAN;
  const std::vector<SelectedBoxes> selected = select(output, {2, {{}, {1, 1, 1}}});
  EXPECT_FALSE(selected[0].not_a_number);
  EXPECT_TRUE(selected[1].not_a_number);
}

TEST_F(Kernel, PaintingMatchesTheCpuByteForByte) {
  GpuPainter painter;
  for (const auto& [name, format] : sample_formats()) {
    for (const Size size : sample_sizes()) {
      Picture picture(format, size, 3, 1);
      // The large crowd outgrows the painter's first arrays.
      const Drawing drawing =
          overlay_of(sample_crowd(size, size.width > 600 ? 600 : 9), size, format, sample_orientation(size.width));
      const auto bytes = upload(picture.bytes());
      const DeviceFrame frame = picture.frame_at(bytes.data());
      painter.paint(frame, stream(), frame, drawing);
      paint_on_cpu(picture.frame(), drawing);
      EXPECT_TRUE(download(bytes) == picture.bytes()) << name << ' ' << to_string(size);
    }
  }
}

TEST_F(Kernel, PaintingACopyLeavesTheSource) {
  GpuPainter painter;
  for (const auto& [name, format] : sample_formats()) {
    Picture picture(format, {161, 97}, 0, 1);
    const Drawing drawing = overlay_of(sample_crowd({161, 97}, 4), {161, 97}, format);
    const auto source = upload(picture.bytes());
    const auto target = upload(std::vector<std::uint8_t>(source.size()));
    painter.paint(picture.frame_at(source.data()), stream(), picture.frame_at(target.data()), drawing);
    EXPECT_TRUE(download(source) == picture.bytes()) << name;
    paint_on_cpu(picture.frame(), drawing);
    EXPECT_TRUE(download(target) == picture.bytes()) << name;
  }
}

TEST_F(Kernel, MaskingMatchesTheCpuByteForByte) {
  GpuPainter painter;
  for (const auto& [name, format] : sample_formats()) {
    for (const Size size : sample_sizes()) {
      // The large crowd outgrows the painter's first array of colours.
      const HiddenAreas areas = hidden_areas_of(sample_crowd(size, size.width > 600 ? 300 : 9), size);
      for (const HiddenAreas& hidden : {areas, HiddenAreas{{whole(size).area}}}) {
        for (const RedactionStyle style : {RedactionStyle::blur, RedactionStyle::pixelate, RedactionStyle::fill}) {
          Picture picture(format, size, 3, 1);
          const Drawing drawing = redaction_drawing(hidden, style, size, format);
          const auto bytes = upload(picture.bytes());
          const DeviceFrame frame = picture.frame_at(bytes.data());
          painter.paint(frame, stream(), frame, drawing);
          paint_on_cpu(picture.frame(), drawing);
          EXPECT_TRUE(download(bytes) == picture.bytes())
              << name << ' ' << to_string(size) << " style " << static_cast<int>(style) << ", " << hidden.rects.size();
        }
      }
    }
  }
}

TEST_F(Kernel, MaskingACopyOfALargeFrameLeavesTheSource) {
  // Each tile's sum needs more than 32 bits.
  const Size size{3840, 2160};
  Picture picture(sample_format("P010"), size, 0, 1);
  const Drawing drawing = redaction_drawing({{whole(size).area}}, RedactionStyle::blur, size, sample_format("P010"));
  const auto source = upload(picture.bytes());
  const auto target = upload(std::vector<std::uint8_t>(source.size()));
  GpuPainter().paint(picture.frame_at(source.data()), stream(), picture.frame_at(target.data()), drawing);
  EXPECT_TRUE(download(source) == picture.bytes());
  paint_on_cpu(picture.frame(), drawing);
  EXPECT_TRUE(download(target) == picture.bytes());
}

float activated(float value, Activation activation) {
  if (activation == Activation::silu) return value / (1 + std::exp(-value));
  return activation == Activation::relu ? std::max(value, 0.0F) : value;
}

TEST_F(Kernel, BiasAndActivationMatchTheCpu) {
  std::mt19937 random(1);
  const auto noise = [&](int count) {
    std::vector<__half> values(count);
    for (__half& value : values) value = std::normal_distribution<float>(0, 30)(random);
    return values;
  };
  const auto bits = [](const auto& array) {
    return DevicePointer<HalfBits>(reinterpret_cast<HalfBits*>(array.data().get()));
  };
  for (const auto activation : {Activation::none, Activation::relu, Activation::silu}) {
    for (const auto& [pixels, channels] : {std::pair{1, 8}, {333, 24}, {1001, 80}}) {
      const std::vector<__half> values = noise(pixels * channels);
      const std::vector<__half> bias = noise(channels);
      const auto values_there = upload(values);
      const auto bias_there = upload(bias);
      cuda::bias_activation(bits(values_there), pixels, channels, bits(bias_there), activation, stream());
      const std::vector<__half> got = download(values_there);
      for (std::size_t i = 0; i < got.size(); ++i) {
        const float expected =
            activated(static_cast<float>(values[i]) + static_cast<float>(bias[i % channels]), activation);
        ASSERT_NEAR(static_cast<float>(got[i]), expected, 1e-6 + 1e-3 * std::abs(expected)) << i;
      }
    }
  }
}

}  // namespace
}  // namespace gsttorch::test
