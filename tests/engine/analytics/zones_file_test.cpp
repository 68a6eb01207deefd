#include "tests/engine/analytics/zone_scene.hpp"

namespace gsttorch::test::zone_scene {
namespace {

TEST(ZonesFile, NamesEachMistakeAndItsPlace) {
  const auto second = [](const std::string& keys) { return file_of(concat(kDoor, R"(, {"name": "b", )", keys, '}')); };
  const std::string line = R"("line": [[0, 0], [1, 1]], )";
  const std::vector<std::pair<std::string, std::string>> cases{
      {" \n", "there is nothing"},
      {"{\"version\": 1,\n\"zones\": [,]}", "line 2, column 11"},
      {std::string("{\0}\0", 4), "not UTF-8"},
      {std::string(100000, '['), "nested too deeply"},
      {"[]", "the top level is []"},
      {R"({"zones": []})", "has no version"},
      {R"({"version": 2, "areas": 0})", "version is 2, and this release reads only version 1"},
      {R"({"version": "1"})", R"(version is "1". It must be the number 1)"},
      {R"({"version": 1})", "has no zones"},
      {R"({"version": 1, "lines": []})", R"(unknown key "lines")"},
      {file_of(""), "zones is []"},
      {file_of("{}"), "zones[0] has no name"},
      {file_of(R"({"name": 3})"), "zones[0].name is 3"},
      {file_of(concat(kDoor, ',', kDoor)), R"(zones[1] repeats the name "door")"},
      {second(R"("margin": 1)"), R"(zones[1] ("b") has no shape)"},
      {second(line + R"("class": ["car"])"), R"(zones[1] ("b") has the unknown key "class")"},
      {second(line + R"("line": [])"), R"(zones[1] has the key "line" twice)"},
      {second(line + R"("polygon": [])"), "has both"},
      {second(line + R"("classes": "car")"), R"(zones[1].classes ("b") is "car")"},
      {second(line + R"("classes": ["car", -1])"), "zones[1].classes[1]"},
      {second(line + R"("attributes": ["helmet"])"),
       R"(zones[1].attributes ("b") is ["helmet"]. It must be an object)"},
      {second(line + R"("attributes": {})"), "Leave it out"},
      {second(line + R"("attributes": {" ": "no"})"), "has an empty key"},
      {second(line + R"("attributes": {"helmet": false})"), R"(attributes.helmet ("b") is false. It must be one of)"},
      {second(line + R"("attributes": {"helmet": []})"), "a list of labels"},
      {second(line + R"("attributes": {"helmet": ["no", ""]})"), "attributes.helmet[1]"},
      {second(line + R"("attributes": {"helmet": {"is": "no"}})"), R"(or {"not": labels})"},
      {second(line + R"("attributes": {"helmet": {"not": {"not": "no"}}})"), "attributes.helmet.not"},
      {second(line + R"("attributes": {"helmet": "no", "helmet": "yes"})"), R"(the key "helmet" twice)"},
      {second(line + R"("anchor": "feet")"), "zones[1].anchor"},
      {second(line + R"("margin": 20)"), "zones[1].margin"},
      {second(R"("line": [[0, 0], [1, 480]])"), R"(zones[1].line[1][1] ("b") is 480. It must be from 0 to 1: divide)"},
      {second(R"("line": [[0, 0], ["1", 1]])"), "without quotes"},
      {second(R"("line": [[0, 0], [1]])"), "zones[1].line[1] "},
      {second(R"("line": [0, 0, 1, 1])"), "two points"},
      {second(R"("line": [[1, 1], [1, 1]])"), "both ends at one point"},
      {second(R"("polygon": [[0, 0], [1, 1]])"), "3 to 1000 points"},
      {second(R"("polygon": [[0, 0], [0.5, 0.5], [1, 1]])"), "has no area"},
      {second(R"("polygon": [[0, 0], [0, 0], [0, 0]])"), "has no area"},
      {second(R"("polygon": [[0, 0], [1, 0], [0, 1], [1, 1]])"), "crosses itself, on the edge from [1, 0]"},
  };
  for (const auto& each : cases) EXPECT_THAT([&] { parse_zones(each.first); }, refuses_with(each.second));
}

TEST(ZonesFile, RefusesWhatIsPastALimitInAShortMessage) {
  const auto zone = [](const std::string& name, const std::string& more = "") {
    return concat(R"({"line": [[0, 0], [1, 1]], "name": ")", name, '"', more, '}');
  };
  const auto times = [](int count, const std::string& text, const char* between) {
    return join(std::vector(count, text), between);
  };
  EXPECT_EQ(parse_zones(file_of(zone(times(10000, "é", "")))).size(), 1);
  std::vector<std::string> many(1500);
  for (std::size_t i = 0; i < many.size(); ++i) many[i] = zone(concat("cell ", i));
  EXPECT_EQ(parse_zones(file_of(join(many, ","))).size(), many.size());
  const std::string letters(50000, 'a');
  const std::vector<std::pair<std::string, std::string>> cases{
      {zone(letters), "zones[0].name has 50000 characters, and the limit is 10000"},
      {zone("a", concat(R"(, "classes": [")", letters, "\"]")), "classes[0] (\"a\") has 50000 characters"},
      {zone("a", concat(R"(, "classes": [)", times(40000, "[{}]", ","), ']')), "too many objects"},
      {zone("a", concat(", \"", letters, "\": 1")), "unknown key"},
      {zone("a", concat(", \"", letters, "\": 1, \"", letters, "\": 1")), "twice"},
      {'"' + letters, "strict JSON"},
  };
  for (const auto& each : cases) {
    const auto parse = [&] { parse_zones(file_of(each.first)); };
    EXPECT_THAT(parse, refuses_with(each.second));
    EXPECT_THAT(parse, testing::Not(refuses_with(std::string(300, 'a'))));
  }
}

TEST(ZonesFile, IsNamedInItsErrorsAndMayComeFromWindows) {
  const TempFolder folder;
  EXPECT_EQ(read_zones_file(folder.write("a.json", "\xEF\xBB\xBF" + file_of(kDoor) + "\r\n")).at(0).name, "door");
  EXPECT_THAT([&] { read_zones_file(folder.write("b.json", "{}")); }, refuses_with("b.json\", the top level has no"));
  EXPECT_THAT([&] { read_zones_file(folder / "c.json"); }, refuses_with("c.json\": No such file"));
  EXPECT_THAT([&] { read_zones_file(folder / ""); }, refuses_with("Is a directory"));
  EXPECT_THAT([&] { read_zones_file(folder.write("d.json", std::string(2000000, ' '))); }, refuses_with("over 1 MB"));
}

}  // namespace
}  // namespace gsttorch::test::zone_scene
