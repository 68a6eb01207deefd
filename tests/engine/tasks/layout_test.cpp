#include "engine/tasks/detect/select.hpp"
#include "tests/support/common.hpp"
#include "tests/support/samples.hpp"

namespace gsttorch::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::FloatEq;
using Names = std::vector<std::string>;
using PlainTensors = std::vector<PlainTensor>;

constexpr Size kSquare{640, 640};

SelectedBoxes select(const std::string& layout, const PlainTensors& tensors, Size input = {800, 400}, int classes = 0) {
  const OutputMapping mapping = match_layout(Names{layout}, {tensors, input, classes}).second;
  Outputs<Space::host> outputs;
  for (const PlainTensor& tensor : tensors) outputs.emplace_back(tensor.values.data());
  return select_on_cpu(mapping.bind(outputs), 0, {{}, std::vector<std::uint8_t>(mapping.format.classes, 1)});
}

auto is_middle(float score, int class_id) {
  return FieldsAre(Box{200, 150, 600, 250}, FloatEq(score), class_id, testing::_, 0);
}

TEST(Families, DetrIsSoftmaxWithoutSuppression) {
  const float three = std::log(3.0F);
  const PlainTensors outputs{{{1, 3, 3}, {0, three, 0, 0, three, 0, 0, 0, 9}},
                             {{1, 3, 4}, {0.5F, 0.5F, 0.5F, 0.25F, 0.5F, 0.5F, 0.5F, 0.25F, 0, 0, 1, 1}}};
  EXPECT_THAT(select("detr", outputs).boxes, ElementsAre(is_middle(0.6F, 1), is_middle(0.6F, 1)));
}

TEST(Families, ASigmoidQueryCanGiveSeveralClassesInEitherOrderOfOutputs) {
  const PlainTensor logits{{1, 2, 4}, {-9, -9, -9, -9, 0, -9, std::log(3.0F), -9}};
  const PlainTensor boxes{{1, 2, 4}, {0, 0, 1, 1, 0.5F, 0.5F, 0.5F, 0.25F}};
  for (const char* layout : {"rtdetr", "rfdetr"}) {
    for (const PlainTensors& outputs : {PlainTensors{logits, boxes}, PlainTensors{boxes, logits}}) {
      EXPECT_THAT(select(layout, outputs).boxes, ElementsAre(is_middle(0.75F, 2), is_middle(0.5F, 0))) << layout;
    }
  }
}

TEST(Families, SelectedRowsNameTheirClass) {
  const PlainTensors outputs{
      {{1, 3, 6}, {200, 150, 600, 250, 0.9F, 7, 200, 150, 600, 250, 0.8F, 7, 0, 0, 0, 0, 0, -1}}};
  EXPECT_THAT(select("end2end", outputs).boxes, ElementsAre(is_middle(0.9F, 7), is_middle(0.8F, 7)));
  EXPECT_FALSE(select("end2end", outputs).not_a_number);
  EXPECT_TRUE(select("end2end", outputs, kSquare, 7).not_a_number) << "an id past the classes is no empty scene";
}

TEST(Families, UltralyticsRtDetrHasTwoFormsThatTwoClassesDoNotConfuse) {
  const auto with = [](float fifth, float sixth) {
    return select("rtdetr-ultralytics", {{{1, 1, 6}, {0.5F, 0.5F, 0.5F, 0.25F, fifth, sixth}}}, {800, 400}, 2).boxes;
  };
  EXPECT_THAT(with(0.4F, 0.7F), ElementsAre(is_middle(0.7F, 1)));
  EXPECT_THAT(with(0.4F, 1), ElementsAre(is_middle(0.4F, 1)));
}

TEST(Families, YoloxIsRelativeToItsGridUnlessDecoded) {
  // 64x32 has 32 cells of 8 pixels, 8 of 16 and 2 of 32. Row 38 is the third in the second line of the second grid.
  PlainTensors outputs = filled({{1, 42, 6}}, 0);
  std::ranges::copy(std::array{0.5F, 0.25F, 0.0F, 0.0F, 0.5F, 0.8F}, outputs[0].values.begin() + 38L * 6);
  EXPECT_THAT(select("yolox", outputs, {64, 32}).boxes,
              ElementsAre(FieldsAre(Box{32, 12, 48, 28}, FloatEq(0.4F), 0, 38, 0)));
  for (std::size_t row = 0; row < 42; ++row) std::fill_n(&outputs[0].values[row * 6], 4, 20);
  EXPECT_THAT(select("yolox", outputs, {64, 32}).boxes,
              ElementsAre(FieldsAre(Box{10, 10, 30, 30}, FloatEq(0.4F), 0, 38, 0)));
}

// Rows that begin with a box in pixels.
PlainTensors in_pixels(const Shape& shape, float rest = 0.5F) {
  PlainTensors outputs = filled({shape}, rest);
  for (std::size_t i = 0; i < outputs[0].values.size(); i += shape[2]) std::fill_n(&outputs[0].values[i], 4, 300);
  return outputs;
}

auto guess(const PlainTensors& outputs, Size input = kSquare) {
  const auto [layout, mapping] = match_layout({}, {outputs, input});
  return std::tuple(layout->name, mapping.format.classes, mapping.extras.format.has_any());
}

TEST(Layout, IsGuessedFromTypicalShapes) {
  EXPECT_THAT(guess(filled({{1, 84, 8400}})), FieldsAre("yolov8", 80, false));
  EXPECT_THAT(guess(filled({{1, 5, 5040}}), {640, 384}), FieldsAre("yolov8", 1, false));
  EXPECT_THAT(guess(filled({{1, 6, 8500}})), FieldsAre("yolov8", 2, false));
  EXPECT_THAT(guess(filled({{1, 116, 8400}, {1, 32, 160, 160}})), FieldsAre("yolov8", 80, true));
  EXPECT_THAT(guess(in_pixels({1, 25200, 85})), FieldsAre("yolov5", 80, false));
  EXPECT_THAT(guess(in_pixels({1, 25200, 6})), FieldsAre("yolov5", 1, false));
  EXPECT_THAT(guess(filled({{1, 8400, 85}})), FieldsAre("yolox", 80, false));
}

TEST(Families, YoloV8MayBeTransposedOrInFractionsOfTheInput) {
  EXPECT_THAT(select("yolov8-transposed", {{{1, 1, 6}, {400, 200, 400, 100, 0, 0.5F}}}).boxes,
              ElementsAre(is_middle(0.5F, 1)));
  EXPECT_THAT(select("yolov8", filled({{1, 5, 42}}), {64, 32}).boxes,
              ElementsAre(FieldsAre(Box{16, 8, 48, 24}, 0.5F, 0, 0, 0)));
}

TEST(Families, DetrIsFoundBehindHiddenStatesAndReportsOverflow) {
  PlainTensors outputs{{{1, 1, 3}, {0, 9, 0}}, {{1, 1, 2}, {0, 0}}, {{1, 1, 4}, {0.5F, 0.5F, 0.5F, 0.25F}}};
  EXPECT_THAT(select("detr", outputs).boxes, ElementsAre(is_middle(0.5F, 0)));
  outputs[1].values[1] = INFINITY;
  EXPECT_TRUE(select("detr", outputs).not_a_number);
}

TEST(Layout, WhereItIsAmbiguousTheErrorListsThoseThatFit) {
  EXPECT_THAT(
      [] { guess(in_pixels({1, 8400, 85})); },
      AllOf(refuses_with("[1,8400,85]"), refuses_with(": layout=yolov5 or layout=yolov8-transposed or layout=yolox.")));
  EXPECT_THAT([] { guess(in_pixels({1, 300, 6}, 1)); }, refuses_with(": layout=yolov5 or layout=end2end."));
  EXPECT_THAT([] { guess(filled({{1, 300, 80}, {1, 300, 4}}, -0.05F)); },
              AllOf(refuses_with("[1,300,80] and [1,300,4]"),
                    refuses_with(": layout=detr or layout=rtdetr or layout=rfdetr.")));
}

TEST(Layout, RefusesWhatItWouldMisread) {
  EXPECT_THAT([] { guess(filled({{1, 1000}})); }, refuses_with("classifier"));
  EXPECT_THAT([] { guess({}); }, refuses_with("no tensor"));
  EXPECT_THAT([] { guess(filled({{1, 0, 6}})); }, refuses_with("number of boxes varies"));
  EXPECT_THAT([] { select("end2end", filled({{1, 6}})); }, refuses_with("number of boxes varies"));
  EXPECT_THAT([] { guess(filled({{1, 1000, 1, 1}})); }, refuses_with("classifier"));
  EXPECT_THAT([] { guess(filled({{1, 56, 8400}}, 300)); }, refuses_with("No layout fits")) << "pixels are no scores";
  EXPECT_THAT([] { select("yolov5", filled({{1, 8400, 85}}), kSquare); }, refuses_with("layout=yolox"));
  EXPECT_THAT([] { select("yolov8", filled({{1, 84, 8400}}), kSquare, 3); },
              refuses_with("names 3 classes, but its output holds 80"));
  EXPECT_THAT([] { layout_named("yolov7"); }, refuses_with("yolov5, yolov8, "));
}

TEST(Layout, IsTheFirstOfAFilesCandidatesThatFits) {
  const auto settled = [](const PlainTensors& outputs) {
    return match_layout(Names{"yolov8", "rtdetr-ultralytics", "end2end"}, {outputs, kSquare, 80}).first->name;
  };
  EXPECT_EQ(settled(filled({{1, 84, 8400}})), "yolov8");
  EXPECT_EQ(settled(filled({{1, 300, 84}})), "rtdetr-ultralytics");
  EXPECT_EQ(settled(in_pixels({1, 300, 6}, 1)), "end2end");
  EXPECT_EQ(settled(filled({{1, 300, 6}}, 0)), "end2end");
}

}  // namespace
}  // namespace gsttorch::test
