#include "engine/tasks/classify/input_habits.hpp"

#include <algorithm>

#include "engine/backends/libtorch/graph_traits.hpp"

namespace gsttorch {
namespace {

constexpr Normalisation kImageNetPixels{{123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}};
constexpr Normalisation kCentredPixels{{127.5F, 127.5F, 127.5F}, {127.5F, 127.5F, 127.5F}, 0};

// The whole crop is stretched, since taking its middle would cut off a person's head.
constexpr InputHabit kImageNetHabit{"imagenet",
                                    {Resize::stretch, kImageNetPixels, false, Interpolation::bilinear_antialiased}};
constexpr InputHabit kUltralyticsHabit{"ultralytics-cls",
                                       {Resize::crop, {}, false, Interpolation::bilinear_antialiased}};
constexpr InputHabit kReidHabit{"reid", {Resize::stretch, kImageNetPixels}};
constexpr InputHabit kFaceHabit{"arcface", {Resize::stretch, kCentredPixels}};
constexpr InputHabit kGreyHabit{"grey", {Resize::stretch, kCentredPixels}};
constexpr Normalisation kPaddlePixels{kCentredPixels.mean, kCentredPixels.deviation, 127.5F, true};
constexpr InputHabit kPaddleHabit{"paddleocr", {Resize::letterbox_top_left, kPaddlePixels}};
constexpr InputHabit kCrnnHabit{"crnn", {Resize::stretch, kPaddlePixels}};

constexpr Size kImageNetSize{224, 224};
constexpr Size kFaceSize{112, 112};
constexpr Size kPersonSize{128, 256};
// PaddleOCR's lines have been 48 pixels high since PP-OCRv3.
constexpr Size kLineSize{320, 48};
constexpr Size kOlderLineSize{320, 32};

InputHabit habit_by_shape(const Description& description, Size input, OutputKind output) {
  // A reader with room for long lines expects short ones to be padded.
  if (output == OutputKind::text) return input.width >= 6 * input.height ? kPaddleHabit : kCrnnHabit;
  if (description.channels == 1) return kGreyHabit;
  if (output != OutputKind::embedding) return kImageNetHabit;
  if (input.height >= 2 * input.width) return kReidHabit;
  // FaceNet's pictures have 160 pixels a side, and the same scale.
  return input.height == kFaceSize.height || input == Size{160, 160} ? kFaceHabit : kImageNetHabit;
}

}  // namespace

InputHabit first_input_habit(const Description& description) {
  const bool is_yolo = description.exporter == Exporter::ultralytics;
  return is_yolo ? kUltralyticsHabit : kImageNetHabit;
}

InputHabit input_habit_of(const Description& description, const ProbeRun& run, OutputKind output) {
  if (description.exporter == Exporter::ultralytics) return kUltralyticsHabit;
  InputHabit habit = habit_by_shape(description, run.input, output);
  if (description.exporter == Exporter::yolov5) habit.preprocessing = {Resize::crop, kImageNetPixels};
  const GraphTraits traits = traits_of(run.program);
  if (traits.normalises_bytes || traits.normalises_unit_pixels) {
    Normalisation& values = habit.preprocessing.normalisation;
    values.mean.fill(0);
    values.deviation.fill(traits.normalises_bytes ? 1 : 255);
  }
  return habit;
}

std::vector<Size> usual_classifier_sizes(OutputKind wanted, Size fixed) {
  std::vector<Size> sizes{kImageNetSize, kLineSize, kOlderLineSize, kFaceSize, kPersonSize};
  if (wanted == OutputKind::text) sizes = {kLineSize, kOlderLineSize};
  if (fixed == Size{}) return sizes;
  constexpr int kHighestLine = 64;
  if (fixed.height > 0 && fixed.height <= kHighestLine) return {{kLineSize.width, fixed.height}};
  const int side = std::max(fixed.width, fixed.height);
  return {{side, side}};
}

// PaddleOCR's older readers take a step for every 4 pixels, and the newer ones for every 8.
bool has_usual_classifier_size(const Model& model) {
  const Size input = model.network->input_size();
  if (model.task->info().output != OutputKind::text || input == kOlderLineSize) return true;
  return input == kLineSize && model.network->info().outputs.back().shape.at(1) <= input.width / 6;
}

}  // namespace gsttorch
