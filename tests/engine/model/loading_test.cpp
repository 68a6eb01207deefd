// What is said about files that cannot be run as they are.
#include "engine/core/text.hpp"
#include "engine/model/model.hpp"
#include "engine/model/package.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;

Model load(const char* toy, const ModelOptions& options = {}) {
  return load_model(toy_model(toy), {}, options);
}

TEST(Loading, NeedsToBeToldWhatABareFileIs) {
  EXPECT_THAT([] { load("bare"); }, refuses_with("Set input-size="));
  EXPECT_THAT([] { load("bare", {.input_size = Size{128, 128}}); },
              AllOf(refuses_with("[1,7,3]"), refuses_with("layout=yolov8")));
  EXPECT_THAT(load("bare", {.layout = "yolov8", .input_size = Size{128, 128}}).task->info().labels,
              ElementsAre("0", "1", "2"));
  EXPECT_FALSE(load("bare-end2end", {.layout = "end2end", .input_size = Size{128, 128}}).task->info().counts_classes);
}

TEST(Loading, FindsOutWhatAFileDoesNotTell) {
  EXPECT_EQ(load("bare-batch-four", {.layout = "yolov8", .input_size = Size{128, 128}}).network->info().batch.min, 4);
  EXPECT_TRUE(load("writes-a-buffer").network->has_state());
  EXPECT_FALSE(load("v8").network->has_state());
}

TEST(Loading, NamesTheInputAndTheOutputsThatAreRead) {
  const Model model = load("segment");
  EXPECT_THAT(model.network->info().input, FieldsAre("images", ElementsAre(1, 3, 128, 128)));
  EXPECT_THAT(model.network->info().outputs,
              ElementsAre(FieldsAre("output0", ElementsAre(1, 10, 3)), FieldsAre("output1", testing::SizeIs(4))));
}

TEST(Loading, PlansForTheCpuWhereThatGains) {
  for (const char* toy : {"v8", "grey", "batch-four-only", "in-a-dict"}) {
    const Model model = load(toy);
    EXPECT_GT(model.network->coverage().planned, 0) << toy;
    EXPECT_THAT(model.warnings, ElementsAre()) << toy;
  }
  for (const Model& model : {load("v8", {.optimize = false}), load("writes-a-buffer"), load("convolves-a-selection")}) {
    EXPECT_EQ(model.network->coverage().planned, 0);
    EXPECT_THAT(model.warnings, ElementsAre());
  }
}

TEST(Loading, APlanThatDiffersFromLibTorchIsNotUsed) {
  for (const char* toy : {"rolls-dice", "segment-rolls-dice"}) {
    const Model model = load(toy);
    EXPECT_EQ(model.network->coverage().planned, 0);
    ASSERT_EQ(model.warnings.size(), 1) << toy;
    EXPECT_THAT(model.warnings.back(), testing::HasSubstr("plan failed its check: its results differ"));
  }
}

TEST(Loading, RefusesModelsThatCannotDetectHere) {
  EXPECT_THAT([] { load("classifier", {.input_size = Size{128, 128}}); },
              AllOf(refuses_with("classifier"), refuses_with("torchclassify")));
  EXPECT_THAT([] { load("needs-an-operator"); },
              AllOf(refuses_with("operator acme::warp"), refuses_with("LD_PRELOAD=")));
  EXPECT_THAT([] { load("v8", {.input_size = Size{64, 32}}); },
              AllOf(refuses_with("for 128x128"), refuses_with("--size 64x32")));
}

TEST(Loading, TellsWhatAFileIsAndTheCommandThatFixesIt) {
  const TempFolder folder;
  const std::string whole = read_file(toy_model("v8"));
  const std::vector<std::array<std::string, 3>> files{
      {"", "is empty", "format=onnx"},
      {"hello", "is not ONNX, a .pt2 file or TorchScript", "format=onnx"},
      {whole.substr(0, whole.size() / 2), "is truncated", "download it again"},
      {whole.substr(0, 99) + whole.substr(199), "damaged", "format=onnx"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer", "git lfs pull"},
      {"\n<!DOCTYPE html>", "web page", "curl -L"},
      {"\x40\0\0\0\0\0\0\0{\"weight\":{\"dtype\":\"F32\""s, "safetensors", "gst-torch-export-model FOLDER"},
      {"\x08\x09\x12\x07pytorch", "ONNX model", "download it again"},
      {"\x1C\0\0\0TFL3\0\0"s, "TensorFlow Lite", "tf2onnx.convert --tflite"},
      {"\x14\0\0\0ORTM\0\0"s, "ONNX Runtime's own format", "Use the ONNX file"},
      {"<?xml version=\"1.0\"?>\n<net name=\"a\">", "OpenVINO", "Use the ONNX file"},
      {"ftrt\0\0\0\0"s, "TensorRT", "format=onnx"},
      {"\x10\x09\0\0{\"description\": \"YOLO\"}ftrt"s, "TensorRT", "format=onnx"},
      {"\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20", "torch.save", "--weights '" + folder / "my model" + "'"},
  };
  for (const auto& [bytes, what, command] : files) {
    const std::string file = folder.write("my model", bytes);
    EXPECT_THAT([&] { load_model(file, {}, {}); }, AllOf(refuses_with(what), refuses_with(command)));
  }
  EXPECT_THAT([&] { load_model(folder / "none", {}, {}); },
              AllOf(refuses_with("does not exist"), refuses_with("export-model")));
  EXPECT_THAT([&] { load_model(folder / "", {}, {}); },
              AllOf(refuses_with("is a folder"), refuses_with("export-model " + folder / "")));
}

TEST(Loading, LetsEachPartOfThePreprocessingBeReplaced) {
  const auto with = [](const ModelOptions& options) { return load("v8", options).preprocessing; };
  EXPECT_THAT(with({.resize = Resize::stretch, .mean = Triple{1, 2, 3}}),
              FieldsAre(Resize::stretch, FieldsAre(ElementsAre(1, 2, 3), ElementsAre(255, 255, 255), 114, false), false,
                        Interpolation::bilinear, 1));
  EXPECT_THAT(with({.channels = Channels::bgr,
                    .deviation = Triple{4, 5, 6},
                    .padding = 0,
                    .interpolation = Interpolation::bicubic}),
              FieldsAre(Resize::letterbox, FieldsAre(ElementsAre(0, 0, 0), ElementsAre(4, 5, 6), 0, true), false,
                        Interpolation::bicubic, 1));
}

// The conditions of a package's checks, without their bodies.
std::optional<PackageInput> input_checked_by(const std::string& type, const std::vector<std::string>& conditions) {
  return read_package_input(concat("static void check_input_0(\n) {\n  int32_t type = aoti_torch_dtype_", type,
                                   "();\n  if (", join(conditions, ") {}\n  if ("), ") {}\n}\nif (9 != x_size[1]) {}"));
}

TEST(Packages, StateTheInputThatTheyTake) {
  const auto fixed = [](int side) { return FieldsAre(side, side); };
  EXPECT_THAT(input_checked_by("float16",
                               {"x_size[0] < 2", "x_size[0] > 16", "3 != x_size[1]", "4 != x_size[2]", "5 != x_size[3]",
                                "60 != x_stride[0]", "1 != x_stride[1]", "15 != x_stride[2]", "3 != x_stride[3]"}),
              testing::Optional(FieldsAre(Precision::fp16, FieldsAre(1, 16), fixed(4), fixed(5), 3, true)));
  EXPECT_THAT(input_checked_by("float32", {"2 != x_size[0]", "1 != x_size[1]", "4 != x_size[2]", "5 != x_size[3]",
                                           "1 != x_stride[3]"}),
              testing::Optional(FieldsAre(Precision::fp32, fixed(2), fixed(4), fixed(5), 1, false)));
  EXPECT_THAT(input_checked_by("float32", {"1 != x_size[1]", "1 != x_stride[1]", "1 != x_stride[3]"}),
              testing::Optional(testing::Field(&PackageInput::channels_last, true)));
  EXPECT_FALSE(input_checked_by("uint8", {"3 != x_size[1]"}));
  EXPECT_FALSE(input_checked_by("float32", {"640 != x_size[1]", "3 != x_size[3]"}));
  EXPECT_FALSE(input_checked_by("float32", {"3 != x_size[1]", "2 != x_stride[3]"}));
  EXPECT_FALSE(read_package_input(""));
}

}  // namespace
}  // namespace gsttorch::test
