// The families whose outputs need a head, and those that are told by their names.
#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/backends/libtorch/operators.hpp"
#include "engine/model/tail.hpp"
#include "engine/tasks/detect/gather_extras.hpp"
#include "engine/tasks/detect/layout.hpp"
#include "engine/tasks/detect/select.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::FloatNear;

// An output whose rows are all the same, until one is set.
struct Rows : NamedOutput {
  Rows(int rows, const std::vector<float>& row, std::string called = "") {
    shape = {1, rows, std::ssize(row)};
    name = std::move(called);
    for (int i = 0; i < rows; ++i) values.insert(values.end(), row.begin(), row.end());
  }

  Rows with(std::ptrdiff_t index, const std::vector<float>& row) const {
    Rows changed = *this;
    std::ranges::copy(row, changed.values.begin() + index * shape[2]);
    return changed;
  }
};

Rows zeros(int rows, int columns) {
  return {rows, std::vector<float>(columns)};
}

struct Reading {
  std::string_view layout;
  std::vector<Candidate> boxes;
  std::vector<float> keypoints;  // Of the first box.
};

Reading read_outputs(const std::vector<NamedOutput>& named, Size input, const std::vector<std::string>& layouts = {},
                     const std::vector<std::string>& inputs = {}, const GraphTraits& traits = {}) {
  std::vector<PlainTensor> tensors(named.begin(), named.end());
  const ProbeOutputs probe{
      .outputs = tensors, .input = input, .in_file_order = named, .input_names = inputs, .traits = traits};
  std::pair<const Layout*, OutputMapping> match;
  if (const auto head = match_head(layouts, probe)) {
    std::vector<ir::Constant> examples(named.size());
    std::ranges::transform(named, examples.begin(), example_of);
    tensors.clear();
    for (const ir::Constant& result : run_graph(trace_tail(head->second.function, named).graph, examples))
      tensors.push_back(values_of(std::get<ir::TensorConstant>(result)));
    match = {head->first, read_head_results(*head->first, head->second.read, {tensors, input})};
  } else {
    match = match_layout(layouts, probe);
  }
  Outputs<Space::host> pointers;
  for (const PlainTensor& tensor : tensors) pointers.emplace_back(tensor.values.data());
  const BoxFilter all{{}, std::vector<std::uint8_t>(match.second.format.classes, 1)};
  SelectedBoxes selected = select_on_cpu(match.second.bind(pointers), 0, all);
  if (match.second.extras.format.has_any()) gather_extras_on_cpu(match.second.bind_extras(pointers), 0, 1, selected);
  std::vector<float> keypoints(selected.records.size());
  std::ranges::transform(selected.records, keypoints.begin(),
                         [](std::uint32_t word) { return std::bit_cast<float>(word); });
  return {match.first->name, selected.boxes, keypoints};
}

auto finds(std::string_view layout, const Box& box, float score, int class_id = 0) {
  const auto near = [](float value) { return FloatNear(value, 1e-3F); };
  const auto corners = FieldsAre(near(box.left), near(box.top), near(box.right), near(box.bottom));
  return FieldsAre(layout, ElementsAre(FieldsAre(corners, near(score), class_id, testing::_, 0)), testing::_);
}

auto has_keypoints(const std::vector<float>& values) {
  return testing::Field(&Reading::keypoints, testing::Pointwise(FloatNear(1e-3F), values));
}

// It has 16x8, 8x4, 4x2 and 2x1 cells of 8, 16, 32 and 64 pixels.
constexpr Size kWide{128, 64};
constexpr float kLogOfTwo = 0.693147F;

TEST(Heads, YuNetCountsCellsFromTheirCorner) {
  // Row 10 of the second grid is its third cell on the second line.
  const std::vector<NamedOutput> outputs{zeros(128, 1),
                                         zeros(32, 1).with(10, {0.9F}),
                                         zeros(8, 1),
                                         zeros(128, 1),
                                         zeros(32, 1).with(10, {0.4F}),
                                         zeros(8, 1),
                                         zeros(128, 4),
                                         zeros(32, 4).with(10, {0.5F, 0.25F, kLogOfTwo, 0}),
                                         zeros(8, 4),
                                         zeros(128, 10),
                                         zeros(32, 10).with(10, {1, 0.5F}),
                                         zeros(8, 10)};
  EXPECT_THAT(read_outputs(outputs, kWide), finds("yunet", {24, 12, 56, 28}, 0.6F));
  EXPECT_THAT(read_outputs(outputs, kWide), has_keypoints({48, 24, 32, 16, 32, 16, 32, 16, 32, 16}));
}

TEST(Heads, TheFirstYuNetRoundsItsGridsDown) {
  // 160x120 has 20x15, 10x7, 5x3 and 2x1 cells. Row 923 is the larger anchor of the second grid's cell 1,1.
  const std::vector<NamedOutput> outputs{zeros(1076, 14).with(923, {1, 0, -10 * kLogOfTwo, -5 * kLogOfTwo, 1, -1}),
                                         Rows(1076, {1, 0}).with(923, {0.36F, 0.64F}), Rows(1076, {1.2F})};
  EXPECT_THAT(read_outputs(outputs, {160, 120}), finds("yunet", {16.8F, 12, 40.8F, 36}, 0.8F));
  EXPECT_THAT(read_outputs(outputs, {160, 120}), has_keypoints({28.8F, 19.2F, 24, 24, 24, 24, 24, 24, 24, 24}));
}

TEST(Heads, LpdYuNetsBoxLiesAroundItsCorners) {
  // 320x240 has 40x30, 20x15, 10x7 and 5x3 cells. Row 123 is the smallest anchor of the first grid's cell 1,1.
  const std::vector<NamedOutput> outputs{zeros(4385, 14).with(123, {0, 0, 0, 0, -8, -3, 9, -2, 50, 50, 8, 4, -7, 3}),
                                         Rows(4385, {1, 0}).with(123, {0.36F, 0.64F}), Rows(4385, {1.2F})};
  EXPECT_THAT([&] { read_outputs(outputs, {320, 240}); }, refuses_with("layout=yunet or layout=lpd-yunet"));
  EXPECT_THAT(read_outputs(outputs, {320, 240}, {"lpd-yunet"}), finds("lpd-yunet", {4, 9, 21, 16}, 0.8F));
  EXPECT_THAT(read_outputs(outputs, {320, 240}, {"lpd-yunet"}), has_keypoints({4, 9, 21, 10, 20, 16, 5, 15}));
}

TEST(Heads, ScrfdMeasuresFromTheCellsCorner) {
  std::vector<NamedOutput> outputs{zeros(256, 1), zeros(64, 1).with(21, {0.8F}),          zeros(16, 1),
                                   zeros(256, 4), zeros(64, 4).with(21, {1, 0.5F, 2, 1}), zeros(16, 4)};
  EXPECT_THAT(read_outputs(outputs, kWide), finds("scrfd", {16, 8, 64, 32}, 0.8F));
  outputs.insert(outputs.end(), {zeros(256, 10), zeros(64, 10).with(21, {1, -0.5F}), zeros(16, 10)});
  EXPECT_THAT(read_outputs(outputs, kWide), has_keypoints({48, 8, 32, 16, 32, 16, 32, 16, 32, 16}));
  EXPECT_THAT(read_outputs(outputs, kWide), finds("scrfd", {16, 8, 64, 32}, 0.8F));
}

// Row 276 is the smaller anchor of the second grid's cell 2,1.
std::vector<NamedOutput> retina_outputs(int landmarks) {
  std::vector<NamedOutput> outputs{Rows(336, {0.1F, 0.1F, 0, 0}).with(276, {1, 0, -5 * kLogOfTwo, -10 * kLogOfTwo}),
                                   Rows(336, {1, 0}).with(276, {0.1F, 0.9F})};
  if (landmarks > 0) outputs.push_back(zeros(336, 2 * landmarks).with(276, {1, -1}));
  return outputs;
}

TEST(Heads, LandmarksTellWhoseAnchorsTheOffsetsAreFrom) {
  EXPECT_THAT(read_outputs(retina_outputs(5), kWide), finds("retinaface", {30.4F, 16, 62.4F, 32}, 0.9F));
  EXPECT_THAT(read_outputs(retina_outputs(4), kWide), finds("retinaplate", {25.6F, 12, 73.6F, 36}, 0.9F));
  EXPECT_THAT(read_outputs(retina_outputs(4), kWide), has_keypoints({49.6F, 14.4F, 40, 24, 40, 24, 40, 24}));
  for (const int landmarks : {0, 6}) {
    EXPECT_THAT([&] { read_outputs(retina_outputs(landmarks), kWide); },
                AllOf(refuses_with("layout=retinaface or layout=retinaplate"), refuses_with("decoder=")));
  }
  EXPECT_EQ(read_outputs(retina_outputs(0), kWide, {"retinaplate"}).boxes.size(), 1);
}

TEST(Heads, TensorFlowsKeypointsAreFractionsWithYFirst) {
  Rows points(2, {0.25F, 0.5F, 0.5F, 0.75F}, "detection_keypoints");
  points.shape = {1, 2, 2, 2};
  const std::vector<NamedOutput> outputs{
      Rows(2, {0.25F, 0.25F, 1, 1}, "detection_boxes"), Rows(2, {1}, "detection_classes"),
      Rows(2, {0.3F, 0.6F}, "detection_keypoint_scores"), points, Rows(2, {0.9F}, "detection_scores")};
  EXPECT_THAT(read_outputs(outputs, kWide, {"tensorflow"}), has_keypoints({64, 16, 0.3F, 96, 32, 0.6F}));
}

TEST(Heads, PaddlesModelsGetNoGuessedNormalisation) {
  const auto read = [](int rows, Size input, const GraphTraits& traits = {}) {
    return read_outputs({Rows(rows, {0, 0.5F, 10, 10, 20, 20})}, input, {}, {"im_shape", "image", "scale_factor"},
                        traits)
        .layout;
  };
  EXPECT_EQ(read(300, {640, 640}), "rtdetr");
  EXPECT_EQ(read(300, {640, 640}, {.has_group_norm = true}), "paddle") << "DINO";
  EXPECT_EQ(read(200, {320, 320}), "paddle") << "SSDLite";
  EXPECT_THAT([&] { read(200, {300, 300}); }, AllOf(refuses_with("layout=paddle"), refuses_with("mean=104,117,123")));
}

TEST(Heads, AMobileNetThatTwoExportersWriteNeedsALayout) {
  const auto read = [](const std::vector<std::string>& layouts, const std::string& input) {
    return read_outputs(retina_outputs(5), kWide, layouts, {input}, {.has_depthwise_layers = true});
  };
  EXPECT_THAT([&] { read({}, "input0"); }, refuses_with("layout=retinaface or layout=retinaface-1mb"));
  EXPECT_THAT(read({"retinaface-1mb"}, "input0"), finds("retinaface-1mb", {35.2F, 20, 51.2F, 28}, 0.9F));
  EXPECT_THAT(read({}, "input"), finds("retinaface", {30.4F, 16, 62.4F, 32}, 0.9F));
}

TEST(Heads, RetinaFaceMayGiveLogits) {
  std::vector<NamedOutput> outputs = retina_outputs(5);
  outputs[1] = Rows(336, {5, -5}).with(276, {-kLogOfTwo, kLogOfTwo});
  EXPECT_THAT(read_outputs(outputs, kWide), finds("retinaface", {30.4F, 16, 62.4F, 32}, 0.8F));
}

TEST(Heads, UltraFaceSpreadsItsGridsOverTheInput) {
  // The last of 4420 anchors lies in the cell 4,3 of 5x4, and its 256 pixels are more than the input's height.
  const Rows scores = Rows(4420, {1, 0}).with(4419, {0.1F, 0.9F});
  EXPECT_THAT(read_outputs({scores, Rows(4420, {0, 0, -0.1F, 0.1F}).with(4419, {0, 0, 0, 0})}, {320, 240}),
              finds("ultraface", {160, 90, 416, 330}, 0.9F));
  EXPECT_THAT(read_outputs({scores, Rows(4420, {0.25F, 0.5F, 0.5F, 1})}, {320, 240}),
              finds("ultraface", {80, 120, 160, 240}, 0.9F));
}

TEST(Heads, ADecodedSsdKeepsItsClassIdsAndNeverFindsTheBackground) {
  const auto outputs = [](const char* first_name) -> std::vector<NamedOutput> {
    return {Rows(3000, {1, 0, 0}, first_name).with(7, {0.6F, 0.1F, 0.3F}),
            Rows(3000, {0.1F, 0.2F, 0.3F, 0.5F}, "boxes")};
  };
  EXPECT_THAT(read_outputs(outputs("scores"), {300, 300}), finds("ssd", {30, 60, 90, 150}, 0.3F, 2));
  EXPECT_THAT([&] { read_outputs(outputs("other"), {300, 300}); }, refuses_with(": layout=ssd."));
}

TEST(Heads, OffsetsFromUnknownAnchorsNeedADecoder) {
  EXPECT_THAT([] { read_outputs({Rows(3000, {1, 0, 0}), Rows(3000, {0.1F, 0.1F, 0, 0})}, {300, 300}); },
              refuses_with("docs/decoders.md"));
}

TEST(Names, TellTheFamiliesOfBoxesAndScores) {
  const auto boxes = [](const char* name) { return Rows(168, {110, 10, 125, 30}, name); };
  const auto scores = [](const char* name) { return Rows(168, {0, 0, 0}, name).with(3, {0, 0.9F, 0}); };
  const Box box{110, 10, 125, 30};
  EXPECT_THAT(read_outputs({boxes("913"), scores("904")}, kWide, {}, {"input.1"}), finds("xyxy", box, 0.9F, 1));
  EXPECT_THAT(read_outputs({scores("output"), boxes("846")}, kWide, {}, {"images"}), finds("damo-yolo", box, 0.9F, 1));
  EXPECT_THAT([&] { read_outputs({boxes("boxes"), scores("scores")}, kWide, {}, {"images"}); },
              refuses_with(": layout=xyxy."));

  const std::vector<NamedOutput> transposed{boxes(""), zeros(3, 168).with(2, {0.9F})};
  EXPECT_THAT([&] { read_outputs(transposed, kWide); }, refuses_with("layout=pp-yoloe"));
  EXPECT_THAT(read_outputs(transposed, kWide, {"pp-yoloe"}), finds("pp-yoloe", box, 0.9F, 2));
}

TEST(Families, ABoxIsReportedWithItsBestFourClasses) {
  const Rows scores = zeros(3, 6).with(1, {0.3F, 0.5F, 0.9F, 0.5F, 0.1F, 0.4F}).with(2, {0, 0, 0, 0, 0.35F, 0});
  const auto of_class = [](int id) { return testing::Field(&Candidate::class_id, id); };
  EXPECT_THAT(read_outputs({Rows(3, {110, 10, 125, 30}), scores}, kWide, {"xyxy"}).boxes,
              ElementsAre(of_class(2), of_class(1), of_class(3), of_class(5), of_class(4)));
}

TEST(Names, TellDetrFromItsHeirs) {
  const auto layout = [](const Rows& first, const Rows& second) {
    return read_outputs({first, second}, kWide, {}, {"pixel_values"}).layout;
  };
  const std::vector<float> box{0.5F, 0.5F, 0.2F, 0.2F};
  EXPECT_EQ(layout(Rows(100, {-3, -2, 8}, "logits"), Rows(100, box, "pred_boxes")), "detr");
  EXPECT_EQ(layout(Rows(300, box, "dets"), Rows(300, {-5, -4, -3}, "labels")), "rfdetr");
  EXPECT_THAT([&] { layout(Rows(300, {-5, -4, -3}, "logits"), Rows(300, box, "pred_boxes")); },
              refuses_with("layout=rtdetr or layout=rfdetr"));
}

TEST(Names, TellYoloV10) {
  const Rows rows = Rows(300, {10, 10, 20, 20, 0.01F, 7}, "output0").with(0, {1, 2, 30, 40, 0.9F, 3});
  EXPECT_THAT(read_outputs({rows}, kWide, {}, {"images"}), finds("end2end", {1, 2, 30, 40}, 0.9F, 3));
  EXPECT_THAT([&] { read_outputs({rows}, kWide, {}, {"input"}); }, refuses_with("layout=end2end"));
}

TEST(Values, TellYoloV6FromADecodedYoloX) {
  EXPECT_EQ(read_outputs({Rows(168, {64, 32, 8, 8, 1, 0, 0})}, kWide).layout, "yolov5");
  EXPECT_THAT([] { read_outputs({Rows(168, {64, 32, 8, 8, 0.1F, 0, 0})}, kWide); }, refuses_with("layout=yolox"));
}

TEST(Values, KeepCornersFromBeingReadAsYolo) {
  EXPECT_THAT([] { read_outputs({Rows(504, {110, 10, 125, 30, 0.1F, 0.2F})}, kWide); }, refuses_with("layout=xyxy"));
}

TEST(Values, TellWhatElseAModelIs) {
  const auto refusal_of = [](const Shape& shape, float value, const char* name = "") {
    NamedOutput output{{shape, {}}, name};
    output.values.assign(shape[1] * (shape.size() > 2 ? shape[2] : 1) * (shape.size() > 3 ? shape[3] : 1), value);
    return [output] { read_outputs({output}, kWide); };
  };
  EXPECT_THAT(refusal_of({1, 8}, 0.125F), refuses_with("is a classifier, and"));
  EXPECT_THAT(refusal_of({1, 512}, 3), refuses_with("or an embedding model"));
  EXPECT_THAT(refusal_of({1, 257, 384}, 3, "last_hidden_state"), refuses_with("is an embedding model"));
  EXPECT_THAT(refusal_of({1, 32, 100}, 0.01F), refuses_with("reader of text"));
  EXPECT_THAT(refusal_of({1, 21, 64, 128}, 3), refuses_with("for each pixel"));
}

}  // namespace
}  // namespace gsttorch::test
