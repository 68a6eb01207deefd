#include <nlohmann/json.hpp>

#include "engine/labels/class_choice.hpp"
#include "engine/labels/labels_file.hpp"
#include "tests/engine/labels/labels_cases.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test {
namespace {

using testing::ElementsAre;

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    for (const bool high : {big_endian, !big_endian}) bytes += static_cast<char>(high ? unit >> 8U : unit & 0xFFU);
  }
  return bytes;
}

TEST(Labels, ReadsFilesAsEditorsSaveThem) {
  const TempFolder folder;
  const std::vector<std::string> texts{"猫\ncafé au lait",
                                       "\uFEFF猫 \r\ncafé au lait\r\n\r\n",
                                       "猫\rcafé au lait\r",
                                       "猫\u3000\n\tcafé au lait\u00A0\n \n",
                                       utf16(u"\uFEFF猫\r\ncafé au lait\r\n", false),
                                       utf16(u"\uFEFF猫\ncafé au lait", true)};
  for (const std::string& text : texts) {
    EXPECT_THAT(LabelsFile(folder.write("labels.txt", text)).names(2), ElementsAre("猫", "café au lait")) << text;
  }
  EXPECT_THAT(LabelsFile(folder.write("gap.txt", "a\n\nc\n")).names(3), ElementsAre("a", "1", "c"));
}

TEST(Labels, TellsIdsFromNamesThatBeginWithDigits) {
  const TempFolder folder;
  for (const nlohmann::json& each : nlohmann::json::parse(kLabelsCases)) {
    const LabelsFile file(folder.write("labels.txt", each[0].get<std::string>()));
    const std::optional<int> classes = each[1].is_null() ? std::nullopt : std::optional(each[1].get<int>());
    SCOPED_TRACE(each.dump());
    if (each[2].is_string()) {
      EXPECT_THAT([&] { file.names(classes); }, refuses_with(each[2].get<std::string>()));
    } else {
      EXPECT_EQ(file.names(classes), each[2].get<std::vector<std::string>>());
    }
  }
}

TEST(Labels, ReadsEachFormOfDataYaml) {
  const TempFolder folder;
  EXPECT_THAT(LabelsFile(folder.write("ids.json", R"({"1": "b", "0": "a"})")).names(2), ElementsAre("a", "b"));
  for (const char* text :
       {"path: x\nnc: 3\nnames: ['no', \"a, b\",\n  7]  # classes\ndownload: |\n  names: 1\n",
        "names:\r\n  - no\r\n  - a, b\r\n  - 7\r\n", "\uFEFFnames:\n  2: 7\n  0: no # first\n  1: 'a, b'\n"}) {
    for (const char* name : {"data.yaml", "data.txt"}) {
      EXPECT_THAT(LabelsFile(folder.write(name, text)).names(3), ElementsAre("no", "a, b", "7")) << text;
    }
  }
  EXPECT_THAT(LabelsFile(folder.write("gap.yml", "names: {0: a, 2: c}")).names(3), ElementsAre("a", "1", "c"));
  EXPECT_THAT(LabelsFile(folder.write("list.json", R"(["a", "b"])")).names(2), ElementsAre("a", "b"));
}

TEST(Labels, NamesWhatIsWrong) {
  const TempFolder folder;
  const std::vector<std::array<std::string, 3>> mistakes{
      {"a", "a\nb\n", "2 names, but the model has 80"},      {"a", "", "0 names, but the model has 80"},
      {"a", std::string("a\0", 2), "Save it as UTF-8"},      {"a", "caf\xE9", "Save it as UTF-8"},
      {"a.yaml", "nc: 80\n", "no list under \"names:\""},    {"a.yaml", "names:\n  0: a\n  0: b\n", "\"0\" on line 3"},
      {"a.yaml", "names:\n  cat: 0\n", "\"cat\" on line 2"}, {"a.yaml", "nc: 1\nnames: [a, [b]]\n", "on line 2"},
      {"a.yaml", "names: [a\n", "not a YAML list"},
  };
  for (const auto& [name, text, message] : mistakes) {
    const std::string file = folder.write(name, text);
    EXPECT_THAT([&] { LabelsFile(file).names(80); }, refuses_with(message)) << text;
  }
  for (const std::string& path : {folder / "none", folder / ".", std::string("/dev/zero")}) {
    EXPECT_THAT([&] { LabelsFile(path).names(1); }, refuses_with("Check labels="));
  }
}

TEST(Classes, AreChosenByNameOrId) {
  const std::vector<std::string> labels{"ЧЕЛОВЕК", "Traffic Light", "caf\u00E9"};
  EXPECT_THAT(ClassChoice().mask(labels), ElementsAre(1, 1, 1));
  EXPECT_THAT(ClassChoice(" traffic light, 2,").mask(labels), ElementsAre(0, 1, 1));
  EXPECT_THAT(ClassChoice("человек,CAFE\u0301").mask(labels), ElementsAre(1, 0, 1));
  EXPECT_THAT([&] { ClassChoice("3").mask(labels); }, refuses_with("from 0 to 2"));
  EXPECT_THAT(ClassChoice("1").mask(std::vector<std::string>{"1", "0"}), ElementsAre(1, 0));
  EXPECT_TRUE(ClassChoice("car").includes({.label = "Car"}));
  EXPECT_FALSE(ClassChoice("bus").includes({.label = "car"}));
}

TEST(Classes, AnUnknownNameGetsTheNearest) {
  const std::vector<std::string> labels{"0",   "tv",         "horse",         "person",
                                        "car", "cell phone", "Traffic Light", "motorcycle"};
  for (const auto& [typed, meant] : {std::pair{"persons", "person"},
                                     {"cars", "car"},
                                     {"phone", "cell phone"},
                                     {"traffic_light", "Traffic Light"},
                                     {"motorbike", "motorcycle"}}) {
    const ClassChoice choice(typed);
    EXPECT_THAT([&] { choice.mask(labels); }, refuses_with(std::string("Did you mean \"") + meant + '"'));
  }
  EXPECT_THAT([] { ClassChoice("car").mask(std::vector<std::string>{"0", "1"}); }, refuses_with("labels="));
}

}  // namespace
}  // namespace gsttorch::test
