// Masks, keypoints and angles: how they are found in a model's outputs, read, and placed in the frame.
#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "cuda/portable/rotated_overlap.hpp"
#include "engine/tasks/detect/decoders.hpp"
#include "engine/tasks/detect/difference.hpp"
#include "engine/tasks/detect/gather_extras.hpp"
#include "engine/tasks/detect/placing.hpp"
#include "tests/support/common.hpp"
#include "tests/support/sample_extras.hpp"

namespace gsttorch::test::extras_test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::FloatNear;
using Tensors = std::vector<PlainTensor>;
using Row = std::vector<float>;

constexpr Size kInput{64, 32};
constexpr int kCells = 42;  // In its three grids.

PlainTensor repeated(const Row& row, int rows) {
  PlainTensor table{{1, rows, std::ssize(row)}};
  for (int i = 0; i < rows; ++i) table.values.insert(table.values.end(), row.begin(), row.end());
  return table;
}

// As YOLOv8 has it, with a box and two classes before the extras.
PlainTensor dense(Row extras) {
  extras.insert(extras.begin(), {30, 20, 8, 8, 0.1F, 0.2F});
  PlainTensor table{{1, std::ssize(extras), kCells}};
  for (const float value : extras) table.values.insert(table.values.end(), kCells, value);
  return table;
}

// What is read, in words.
std::string reading_of(const Tensors& outputs, const std::vector<std::string>& layouts = {}, StatedExtras stated = {},
                       int classes = 0) {
  const OutputMapping mapping = match_layout(layouts, {outputs, kInput, classes, stated}).second;
  const ExtrasFormat& format = mapping.extras.format;
  constexpr std::array kForms{"", " prototypes", " masks", " masks in boxes"};
  std::string text = mapping.format.scoring == Scoring::given ? "ids" : std::to_string(mapping.format.classes);
  text += kForms.at(static_cast<std::size_t>(format.mask_form));
  if (format.keypoints > 0)
    text += ' ' + std::to_string(format.keypoints) + 'x' + std::to_string(format.keypoint_values);
  return text + (mapping.format.is_rotated ? " rotated" : "") + (mapping.has_unread_values ? " unread" : "");
}

TEST(FindingExtras, TheValuesOfARawHeadShowItsTask) {
  EXPECT_EQ(reading_of({dense({})}), "2");
  EXPECT_EQ(reading_of({dense({-0.3F})}), "2 rotated");
  EXPECT_EQ(reading_of({dense({28, 18, 0.5F, 33, 22, 0.9F})}), "2 2x3");
  EXPECT_EQ(reading_of({dense({28, 18, 31, 21, 33, 22})}), "2 3x2");
  EXPECT_EQ(reading_of({dense({28, 18, -4, 33, 22, 3})}), "2 unread") << "logits are neither confidences nor places";
  EXPECT_EQ(reading_of({dense({-1, 2, 0}), filled({{1, 3, 8, 16}})[0]}), "2 prototypes");
  EXPECT_EQ(reading_of({dense({-1, 2, 0}), filled({{1, 8, 16, 3}})[0]}), "2 prototypes");
}

TEST(FindingExtras, FeaturesThatWereTracedAlongAreNoPrototypes) {
  EXPECT_EQ(reading_of({dense({0.1F, 0.1F}), filled({{1, 2, 8, 16}})[0], filled({{1, 2, 4, 8}})[0]}), "4");
}

TEST(FindingExtras, MetadataDecidesWhereValuesCannot) {
  using enum StatedExtras::Kind;
  EXPECT_EQ(reading_of({dense({0.7F})}, {"yolov8"}, {angle}, 2), "2 rotated");
  const Tensors empty{repeated(Row(12), 9)};
  EXPECT_EQ(reading_of(empty, {"end2end"}, {keypoints, 3, 2}), "ids 3x2");
  EXPECT_EQ(reading_of(empty, {"end2end"}, {keypoints, 2, 3}), "ids 2x3");
  EXPECT_EQ(reading_of(empty, {"end2end"}), "ids unread");
  EXPECT_EQ(reading_of(empty, {"end2end"}, {keypoints, 17, 3}), "ids unread");
  EXPECT_EQ(reading_of({dense({})}, {"yolov8"}, {masks}, 2), "2") << "the exporter once left masks out";
}

TEST(FindingExtras, SelectedRowsMayHaveAnAngleOrOutputsOfTheirOwn) {
  EXPECT_EQ(reading_of({repeated({30, 20, 8, 4, 0.5F, 1, 0.3F}, 9)}, {"end2end"}), "ids rotated");
  const PlainTensor rows = repeated({2, 2, 8, 8, 0.5F, 1}, 9);
  const auto with = [&](const Shape& shape) { return reading_of({rows, filled({shape})[0]}, {"end2end"}); };
  EXPECT_EQ(reading_of({repeated({2, 2, 8, 8, 0.5F, 1, 0.3F}, 9)}, {"end2end"}), "ids unread");
  EXPECT_EQ(with({1, 9, 17, 3}), "ids 17x3");
  EXPECT_EQ(with({1, 9, 8, 16}), "ids masks");
  EXPECT_EQ(with({1, 9, 1, 32, 64}), "ids masks");
  EXPECT_EQ(with({1, 9, 28, 28}), "ids masks in boxes");
  EXPECT_EQ(with({1, 9, 1, 8, 16}), "ids masks in boxes");
}

TEST(FindingExtras, ADetrHasAMaskForEachQuery) {
  const auto with = [](const Shape& shape) {
    return reading_of({repeated({0.5F, 0.5F, 0.1F, 0.1F}, 9), repeated({-3, 2}, 9), filled({shape})[0]}, {"rfdetr"});
  };
  EXPECT_EQ(with({1, 9, 8, 16}), "2 masks");
  EXPECT_EQ(with({1, 9, 9, 9}), "2");
}

// These are Ultralytics' figures for the same boxes.
TEST(RotatedNms, OverlapIsProbIou) {
  const auto overlap = [](const Box& other, float angle) {
    return probiou(gaussian_of({0, 0, 40, 10}, 0.3F, 0), gaussian_of(other, angle, 0));
  };
  EXPECT_NEAR(overlap({0, 0, 40, 10}, 0.3F), 1, 1e-3);
  EXPECT_NEAR(overlap({0, 0, 40, 10}, 0.6F), 0.64602, 1e-4);
  EXPECT_NEAR(overlap({5, 3, 35, 17}, -0.2F), 0.44468, 1e-4);
}

TEST(RotatedNms, ABoxIsDroppedByAnyBetterOneEvenIfThatIsDroppedToo) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const SampleOutput output = sample_with_angles(1, 1 + static_cast<int>(seed) * 9, seed);
    const float max_iou = 0.05F + 0.1F * static_cast<float>(seed % 10);
    const std::vector<Candidate> all = select_on_cpu(output.tables(), 0, {{0, 1, 1000}, {1, 1, 1}}).boxes;
    std::vector<int> expected;
    for (const Candidate& box : all) {
      const auto drops_it = [&](const Candidate& other) {
        return other.class_id == box.class_id && outranks(other, box) &&
               probiou(gaussian_of(other.box, other.angle, 0), gaussian_of(box.box, box.angle, 0)) >= max_iou;
      };
      if (std::ranges::none_of(all, drops_it)) expected.push_back(box.row);
    }
    const std::vector<Candidate> kept = select_on_cpu(output.tables(), 0, {{0, max_iou, 1000}, {1, 1, 1}}).boxes;
    EXPECT_TRUE(std::ranges::equal(kept, expected, {}, &Candidate::row)) << seed;
  }
}

// One object, whose mask is the side of a line, with a keypoint on that line.
struct Scene {
  static constexpr Size kSize{64, 64};
  static float side_of(Position point) { return (point.x - 30) + (point.y - 34) / 2; }

  explicit Scene(float scale = 1) {
    Row prototypes;
    for (int prototype = 0; prototype < 2; ++prototype) {
      for (int cell = 0; cell < 256; ++cell) {
        const int line = cell / 16;
        const Position centre{4 * static_cast<float>(cell % 16) + 2, 4 * static_cast<float>(line) + 2};
        prototypes.push_back(prototype == 0 ? side_of(centre) : 1);
      }
    }
    tensors = {
        repeated({20, 24, 44, 42, 0.9F, 0, scale, 0}, 1), {{1, 2, 16, 16}, prototypes}, {{1, 1, 1, 2}, {30, 34}}};
    mapping = match_layout(std::array{std::string("end2end")}, {tensors, kSize, 1, {StatedExtras::Kind::masks}}).second;
  }

  SelectedBoxes selected() const {
    Outputs<Space::host> outputs;
    outputs.reserve(tensors.size());
    for (const PlainTensor& tensor : tensors) outputs.emplace_back(tensor.values.data());
    SelectedBoxes boxes = select_on_cpu(mapping.bind(outputs), 0, {{}, {1}});
    gather_extras_on_cpu(mapping.bind_extras(outputs), 0, 1, boxes);
    return boxes;
  }

  void expect_in_place(const Letterbox& letterbox, float tolerance) const {
    const SelectedBoxes boxes = selected();
    const Detection object =
        ObjectPlacer(mapping, letterbox).place(boxes.boxes.at(0), boxes.records).value_or(Detection());
    if (!object.mask) FAIL() << "No mask";
    const Homography to_frame = input_to_frame(letterbox);
    const Position point = to_frame(Position{30, 34});
    EXPECT_THAT(object.keypoints, ElementsAre(FieldsAre(point, 1)));
    for (int i = 0; i < 24 * 18; ++i) {
      const int line = i / 24;
      const Position in_input{20.5F + static_cast<float>(i % 24), 24.5F + static_cast<float>(line)};
      const auto [x, y] = to_frame(in_input);
      if (std::abs(side_of(in_input)) < tolerance) continue;
      ASSERT_EQ(object.mask->at(x, y) > 0, side_of(in_input) > 0) << in_input.x << ',' << in_input.y;
    }
  }

  Tensors tensors;
  OutputMapping mapping;
};

TEST(PlacingExtras, TheyFollowTheLetterboxInEveryOrientation) {
  for (unsigned i = 0; i < 8; ++i) {
    for (const Resize resize : {Resize::letterbox, Resize::stretch}) {
      SCOPED_TRACE(i);
      Scene().expect_in_place(fit({{100, 50, 333, 250}, 1.1, sample_orientation(i)}, Scene::kSize, resize), 0.2F);
    }
  }
}

TEST(PlacingExtras, TheyFollowAWarp) {
  const Warp warp{{{0.8F, -0.6F, 200, 0.6F, 0.8F, 30, 0.0002F, 0, 1}}, {150, 120}};
  Scene().expect_in_place(fit({.area = {0, 0, 500, 500}, .warp = warp}, Scene::kSize, Resize::letterbox), 0.3F);
}

TEST(PlacingExtras, AMaskKeepsItsOutlineAtAnyScale) {
  for (const float scale : {1e-6F, 1e6F})
    Scene(scale).expect_in_place(fit(whole(Scene::kSize), Scene::kSize, Resize::stretch), 0.2F);
}

TEST(PlacingExtras, AMaskHasOnlyTheCellsAroundItsBoxHoweverLargeTheFrameIs) {
  const Scene scene;
  const SelectedBoxes boxes = scene.selected();
  const Letterbox letterbox = fit(whole({8000, 8000}), Scene::kSize, Resize::letterbox);
  const Detection object =
      ObjectPlacer(scene.mapping, letterbox).place(boxes.boxes.at(0), boxes.records).value_or(Detection());
  EXPECT_EQ(object.mask ? object.mask->grid->size : Size(), (Size{10, 8}));
}

TEST(PlacingExtras, ARotatedBoxTurnsWithThePictureAndIsNotCut) {
  OutputMapping mapping;
  mapping.format.is_rotated = true;
  const Candidate candidate{.box = {-10, 27, 30, 37}, .angle = 0.5F};
  const Letterbox mirrored = fit({{0, 0, 128, 64}, 1, {.mirror_x = true}}, Scene::kSize, Resize::letterbox);
  const Detection object = ObjectPlacer(mapping, mirrored).place(candidate, {}).value_or(Detection());
  const auto near = [](float value) { return FloatNear(value, 1e-3F); };
  EXPECT_THAT(object.rotated,
              testing::Optional(FieldsAre(FieldsAre(near(108), near(32)), near(80), near(20), near(-0.5F))));
  EXPECT_EQ(object.box.right, 128);
  EXPECT_FALSE(ObjectPlacer(mapping, mirrored).place({.box = {10, 2, 30, 8}}, {})) << "it lies in the padding";
}

TEST(DecodingExtras, OnlyReportedObjectsHaveThem) {
  const SampleOutput output = sample_with_extras(2, 60, MaskForm::prototypes, 3);
  DetectConfig config;
  config.vocabulary = std::make_shared<const Vocabulary>(Vocabulary{{"a", "b", "c"}, {1, 1, 1}});
  config.filter = {{0, 1, kMaxSelected}, {1, 1, 1}};
  config.reported = 20;
  const Size input = output.mapping.extras.input;
  BatchSlot slot{.letterbox = fit(whole(input), input, Resize::stretch), .config = &config};
  make_cpu_box_decoder(output.mapping)->decode(pointers_of(output), std::array{&slot});
  write_objects(output.mapping, slot);
  EXPECT_EQ(slot.analysis.objects.size(), 20);
  EXPECT_GT(slot.analysis.unreported.size(), 30);
  for (const Detection& object : slot.analysis.objects) EXPECT_TRUE(object.mask && object.keypoints.size() == 3);
  for (const Detection& object : slot.analysis.unreported) EXPECT_TRUE(!object.mask && object.keypoints.empty());
}

TEST(DecodingExtras, NanInAnyOfThemIsReported) {
  for (const auto& [tensor, index] : {std::pair{0, 6}, {1, 8 * 16 + 8}, {2, 1}}) {
    Scene scene;
    EXPECT_FALSE(scene.selected().not_a_number);
    scene.tensors[tensor].values[index] = NAN;
    EXPECT_TRUE(scene.selected().not_a_number) << tensor;
  }
}

TEST(DetectionDifference, SeesAnErrorInAnyOutputOfExtras) {
  for (const SampleOutput& output :
       {sample_with_extras(1, 40, MaskForm::prototypes, 2), sample_with_extras(1, 40, MaskForm::whole_input, 0)}) {
    Tensors expected(output.tensors.size());
    std::ranges::transform(output.tensors, expected.begin(), [](const Row& values) { return PlainTensor{{}, values}; });
    EXPECT_EQ(detection_difference(output.mapping, expected, expected), 0);
    for (std::size_t i = 1; i < expected.size(); ++i) {
      Tensors found = expected;
      std::ranges::reverse(found[i].values);
      EXPECT_GT(detection_difference(output.mapping, found, expected), 0.5) << i;
    }
  }
}

}  // namespace
}  // namespace gsttorch::test::extras_test
