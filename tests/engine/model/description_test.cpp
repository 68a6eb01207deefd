#include "engine/model/description.hpp"
#include "engine/tasks/detect/metadata.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::Optional;

// Users keep files with this in them. Every later release must read it the same way.
constexpr const char* kVersionOne = R"({"version":1,"layout":"detr","input":{"width":800,"height":448,
    "resize":"stretch","channels":"rgb","pad":114,"mean":[1,2,3],"std":[4,5,6]},"labels":["N/A","person"]})";

ArchiveMetadata changed(const std::string& from, const std::string& to) {
  std::string text = kVersionOne;
  return {text.replace(text.find(from), from.size(), to), ""};
}

TEST(Description, ReadsVersionOne) {
  const Description description = describe({kVersionOne, ""});
  const DetectMetadata detection = read_detect_metadata(description);
  EXPECT_THAT(detection.layouts, ElementsAre("detr"));
  EXPECT_EQ(description.input, (Size{800, 448}));
  const auto normalisation = FieldsAre(ElementsAre(1, 2, 3), ElementsAre(4, 5, 6), 114, false);
  EXPECT_THAT(description.preprocessing,
              Optional(FieldsAre(Resize::stretch, normalisation, false, Interpolation::bilinear_antialiased, 1)));
  EXPECT_THAT(description.labels, ElementsAre("N/A", "person"));
  EXPECT_FALSE(description.any_size);
  EXPECT_EQ(detection.max_iou, 1);
}

TEST(Description, ReadsTheOptionalKeysOfVersionOne) {
  const Description description =
      describe(changed("\"labels\"", R"("nms_iou":0.5,"task":"pose","pytorch":"2.9","labels")"));
  const DetectMetadata detection = read_detect_metadata(description);
  EXPECT_THAT(std::tie(detection.max_iou, detection.extras.kind, description.pytorch),
              FieldsAre(0.5, StatedExtras::Kind::keypoints, "2.9"));
  EXPECT_THAT(describe(changed("rgb", "grey")).preprocessing, Optional(testing::Field(&Preprocessing::grey, true)));
}

TEST(Description, GivesAFileWithoutAFilterThatOfItsFamily) {
  const auto has_filter = [](Interpolation wanted) {
    return Optional(testing::Field(&Preprocessing::interpolation, wanted));
  };
  EXPECT_THAT(describe(changed("detr", "rtdetr")).preprocessing, has_filter(Interpolation::bilinear_antialiased));
  EXPECT_THAT(describe(changed("detr", "yolov8")).preprocessing, has_filter(Interpolation::bilinear));
  EXPECT_THAT(describe(changed("\"pad", R"("interpolation":"bilinear","pad)")).preprocessing,
              has_filter(Interpolation::bilinear));
}

TEST(Description, NeedsNoLayoutOrLabelsForAModelWithoutBoxes) {
  const Description description = describe({R"({"version":1,"task":"embed","input":{"width":224,"height":224,
      "resize":"crop","crop_share":0.875,"channels":"rgb","pad":0,"mean":[1,2,3],"std":[4,5,6]}})",
                                            ""});
  EXPECT_EQ(description.task, "embed");
  EXPECT_THAT(description.preprocessing,
              Optional(FieldsAre(Resize::crop, testing::_, false, Interpolation::bilinear, 0.875F)));
}

TEST(Description, RefusesNewerAndDamagedMetadata) {
  EXPECT_THAT([] { describe(changed("\"version\":1", "\"version\":2")); }, refuses_with("Update gst-torch"));
  for (const ArchiveMetadata& metadata :
       {changed("800", "-8"), changed("800", "\"800\""), changed("stretch", "zoom"),
        changed("\"pad", "\"crop_share\":0,\"pad"), changed("rgb", "yuv"), changed("[4,", "[0,"),
        changed("[1,2,3]", "[1]"), changed("labels", "names"), ArchiveMetadata{"{", ""}}) {
    EXPECT_THAT([&] { describe(metadata); }, refuses_with("Export the model again")) << metadata.gst_torch_json;
  }
}

auto facts(const std::string& config) {
  const Description description = describe({"", config});
  return std::tuple(read_detect_metadata(description).layouts.at(0), description.input, description.labels,
                    description.any_size, description.traced_batch);
}

TEST(Description, ReadsUltralyticsSizesHeightFirst) {
  EXPECT_THAT(facts(R"({"imgsz":[384,640],"batch":4,"names":{"1":"b","0":"a"},"args":{"dynamic":true}})"),
              FieldsAre("yolov8", Size{640, 384}, ElementsAre("a", "b"), true, 4));
  EXPECT_THAT(facts(R"({"shape":[1,3,384,640],"stride":32,"names":["a",7]})"),
              FieldsAre("yolov5", Size{640, 384}, ElementsAre("a", "7"), false, 1));
}

TEST(Description, KnowsUltralyticsHeadsAndTasks) {
  const auto with = [](const std::string& field) {
    return read_detect_metadata(describe({"", R"({"imgsz":[1,1],"names":{},)" + field + "}"}));
  };
  EXPECT_THAT([&] { with(R"("task":"classify")"); }, refuses_with("classifier"));
  EXPECT_THAT([&] { with(R"("task":"depth")"); }, refuses_with("\"depth\""));
  EXPECT_THAT([&] { with(R"("task":"pose","kpt_shape":[17,4])"); }, refuses_with("kpt_shape"));
  EXPECT_THAT([&] { with(R"("task":"pose","kpt_shape":[17])"); }, refuses_with("damaged"));
  EXPECT_THAT(with(R"("task":"pose","kpt_shape":[4,2])").extras, FieldsAre(StatedExtras::Kind::keypoints, 4, 2));
  EXPECT_THAT(with(R"("head":"RTDETRDecoder")").layouts, ElementsAre("rtdetr-ultralytics"));
  for (const char* field : {R"("end2end":true)", R"("args":{"nms":true})"}) {
    EXPECT_THAT(with(field).layouts, ElementsAre("rtdetr-ultralytics", "end2end"));
  }
}

TEST(Description, TakesTheShapeOfATracesExample) {
  using namespace std::string_literals;
  const std::string pickle = "cpuq\x06J\x00\xEC\x07\x00tQq\x07K\x00(K\x04K\x01K\x60M\xA0\x01t(K\x01"s;
  const Description description = describe({"", "", pickle});
  EXPECT_THAT(std::tie(description.traced_batch, description.channels, description.input),
              FieldsAre(4, 1, Size{416, 96}));
  for (std::size_t length = 0; length < pickle.rfind("t("); ++length) {
    EXPECT_EQ(describe({"", "", pickle.substr(0, length)}).input, std::nullopt) << length;
  }
}

TEST(Description, IgnoresAnotherExportersConfig) {
  for (const char* text : {"", "lr=0.1", "[1]", R"({"names":["a"]})"})
    EXPECT_TRUE(read_detect_metadata(describe({"", text})).layouts.empty());
}

}  // namespace
}  // namespace gsttorch::test
