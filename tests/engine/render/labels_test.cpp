// The text, the colour and the place of labels.
#include <map>
#include <random>

#include "engine/render/overlay/label_layout.hpp"
#include "engine/render/overlay/style.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test {
namespace {

std::string label_text(const std::string& format, const Detection& object, LabelDetail detail = LabelDetail::full) {
  std::string text;
  for (const LabelWord& word : LabelFormat(format).words_for(object, detail)) {
    text += (text.empty() ? "" : " ") + (word.is_attribute ? '[' + word.text + ']' : word.text);
  }
  return text;
}

TEST(LabelText, FillsInFieldsAndLeavesOutTheEmptyOnes) {
  Detection object = object_at("car", 2, 0.876F, 0, 0, 9, 9);
  EXPECT_EQ(label_text(kDefaultLabelFormat, object), "car 0.88");
  object.track = TrackInfo{12};
  object.attributes = {{"plate", "AB 123", 1, Attribute::Kind::text},
                       {"look", "", 1, Attribute::Kind::embedding},
                       {"make", "", 0, Attribute::Kind::skipped},
                       {"taxi", "no"}};
  EXPECT_EQ(label_text(kDefaultLabelFormat, object), "car #12 0.88 [AB 123 · taxi: no]");
  EXPECT_EQ(label_text(kDefaultLabelFormat, object, LabelDetail::brief), "car #12 [AB 123 · taxi: no]");
  EXPECT_EQ(label_text("{label} #{track_id} {confidence}", object, LabelDetail::least), "#12");
  EXPECT_EQ(label_text("{percent}", object, LabelDetail::least), "88%");
  EXPECT_EQ(label_text(" { Class-Id }/{LABEL}\t({attributes.plate}) make={attributes.make}", object),
            "2/car [(AB 123)]");
  EXPECT_TRUE(LabelFormat(" ").is_empty());
}

TEST(LabelText, LeavesNoStrayTextWhereAFieldIsLeftOut) {
  const Detection untracked = object_at("person", 0, 0.79F, 0, 0, 9, 9);
  const Detection tracked = object_at("person", 0, 0.79F, 0, 0, 9, 9, 7);
  // In full and in brief with no track, and then in full, in brief and at the least with one.
  const std::map<std::string, std::array<std::string, 5>> cases{
      {"{label}: {percent}", {"person: 79%", "person", "person: 79%", "person", "person"}},
      {"{label} ({confidence}, #{track_id})", {"person (0.79)", "person", "person (0.79, #7)", "person (#7)", "(#7)"}},
      {"{label} id {track_id} score {percent}",
       {"person score 79%", "person", "person id 7 score 79%", "person id 7", "id 7"}},
      {"{track_id} · {label} · {percent} sure",
       {"person · 79% sure", "person", "7 · person · 79% sure", "7 · person", "7"}},
      {"[{track_id}]{label}", {"person", "person", "[7]person", "[7]person", "[7]person"}},
      {"{label}#{track_id}", {"person", "person", "person#7", "person#7", "person#7"}},
      {"- {label}:", {"- person:", "- person:", "- person:", "- person:", "- person:"}},
      {"look :)", {"look :)", "look :)", "look :)", "look :)", "look :)"}}};
  for (const auto& [format, texts] : cases) {
    EXPECT_EQ((std::array{label_text(format, untracked), label_text(format, untracked, LabelDetail::brief),
                          label_text(format, tracked), label_text(format, tracked, LabelDetail::brief),
                          label_text(format, tracked, LabelDetail::least)}),
              texts);
  }
  EXPECT_EQ(label_text("{label} {percent}", object_at("C-", 0, 1, 0, 0, 9, 9), LabelDetail::brief), "C-");
}

TEST(LabelText, StaysText) {
  const Detection object = object_at("{track_id} %s <b>", 0, 1, 0, 0, 9, 9, 5);
  EXPECT_EQ(label_text("%n {{label}} {label} }", object), "%n {label} {track_id} %s <b> }");
}

TEST(LabelText, NamesAMistake) {
  EXPECT_THAT([] { LabelFormat("{lable}"); }, refuses_with("no field {lable}. Use {label},"));
  EXPECT_THAT([] { LabelFormat("{attributes.}"); }, refuses_with("no field"));
  EXPECT_THAT([] { LabelFormat("{label"); }, refuses_with("has a { with no }"));
  EXPECT_THAT([] { LabelFormat(std::string(5000, 'a')); }, refuses_with("longer than 1000"));
}

TEST(OverlayColours, AreReadAsPeopleTypeThem) {
  for (const char* orange :
       {"#ff8800", "#F80", " FF8800 ", "0xff8800", "0xFFFF8800", "rgb(255, 136, 0)", "RGB(255 136 0)"}) {
    EXPECT_EQ(parse_colour(orange), (Triple{255, 136, 0})) << orange;
  }
  for (const char* name : {"skyblue", "Sky Blue", "sky-blue"}) EXPECT_EQ(parse_colour(name), (Triple{135, 206, 235}));
  for (const char* bad : {"", "bleu", "#ff88", "rgb(256,0,0)", "rgb(1,2)", "0x80ff8800", "255"}) {
    EXPECT_THAT([&] { parse_colour(bad); }, refuses_with("is not a colour")) << bad;
  }
  EXPECT_THAT([] { Palette("=red"); }, refuses_with("names no class"));
}

TEST(OverlayColours, GoByClassByTrackOrByName) {
  const Detection person = object_at("person", 0, 1, 0, 0, 9, 9, 1);
  const Detection other = object_at("person", 0, 1, 0, 0, 9, 9, 2);
  const Detection light = object_at("traffic light", 9, 1, 0, 0, 9, 9, 3);
  Detection face = object_at("face", 0, 1, 0, 0, 9, 9);
  face.parent = 0;
  const auto colour = [](const char* list, const Detection& object, const Detection* parent = nullptr) {
    return Palette(list).colour_of(object, parent);
  };
  EXPECT_EQ(colour("class", person), colour("", other));
  EXPECT_NE(colour("class", person), colour("class", light));
  EXPECT_NE(colour("class", person), colour("class", face, &person));
  EXPECT_NE(colour("track", person), colour("track", other));
  EXPECT_EQ(colour("Track", other), colour("track", face, &other));
  EXPECT_EQ(colour("track; Traffic Light: rgb(1,2,3),", light), (Triple{1, 2, 3}));
  EXPECT_EQ(colour("9=blue", light), (Triple{0, 0, 255}));
  EXPECT_EQ(colour("9=blue", person), colour("", person));
  EXPECT_EQ(colour("red,blue", light), (Triple{0, 0, 255}));
  EXPECT_EQ(colour("track,red,blue", other), (Triple{255, 0, 0}));
}

TEST(OverlayPartList, IsReadAsPeopleTypeIt) {
  EXPECT_EQ(parse_parts(""), OverlayParts());
  EXPECT_EQ(parse_parts("all"), OverlayParts());
  for (const char* list : {"masks,keypoints", " Mask + skeleton,", "keypoints masks"}) {
    EXPECT_EQ(parse_parts(list), (OverlayParts{false, true, true, false, false, false, false})) << list;
  }
  EXPECT_THAT([] { parse_parts("boxes,maks"); }, refuses_with("no part \"maks\""));
}

class LabelPlaces : public testing::Test {
 protected:
  static constexpr Size kPicture{1280, 720};

  // By the index of the request. It checks that labels lie apart, in the picture, and at their boxes.
  std::map<std::size_t, PlacedLabel> place(const std::vector<LabelRequest>& requests) {
    layout.begin_frame(kPicture, 16, 0.14F, now += 0.04);
    const std::vector<PlacedLabel> placed = layout.place(requests, [&](std::size_t, LabelDetail detail) {
      ++measured;
      return detail == LabelDetail::full ? Size{120, 22} : Size{detail == LabelDetail::brief ? 70 : 30, 18};
    });
    std::map<std::size_t, PlacedLabel> by_request;
    for (const PlacedLabel& label : placed) {
      EXPECT_EQ(intersection(label.area, whole(kPicture).area), label.area);
      EXPECT_GT(box_around(requests[label.request].box).grown(4, 4).intersection_area(box_around(label.area)), 0);
      EXPECT_TRUE(
          std::ranges::none_of(by_request, [&](const auto& other) { return other.second.area.overlaps(label.area); }));
      by_request[label.request] = label;
    }
    return by_request;
  }

  std::vector<LabelRequest> scattered(int count, Size size) {
    const auto even_below = [&](int limit) { return static_cast<int>(random() % limit) & ~1; };
    std::vector<LabelRequest> requests(count);
    for (LabelRequest& request : requests) {
      request.box = {even_below(kPicture.width - size.width), even_below(kPicture.height - size.height), size.width,
                     size.height};
      request.priority = static_cast<float>(random() % 100);
    }
    return requests;
  }

  LabelLayout layout;
  std::mt19937 random{1};
  double now = 0;
  int measured = 0;
};

TEST_F(LabelPlaces, GoToTheSurestFirstAndAvoidEachOther) {
  const auto placed = place({{.box = {100, 100, 200, 300}, .priority = 0.5F},
                             {.box = {104, 102, 200, 300}, .priority = 0.9F},
                             {.box = {1260, 0, 20, 20}}});
  ASSERT_EQ(placed.size(), 3);
  EXPECT_EQ(placed.at(1).area, (Rect{104, 78, 120, 22}));
  EXPECT_EQ(placed.at(0).detail, LabelDetail::full);
  EXPECT_FALSE(placed.at(2).area.overlaps({1260, 0, 20, 20})) << "a label does not hide a small object";
}

TEST_F(LabelPlaces, StayOffFacesWhereAnotherPlaceIsFree) {
  const LabelRequest behind{.box = {300, 100, 140, 400}};
  const auto placed = place({behind, {.box = {300, 160, 140, 400}}, {.box = {800, 0, 200, 400}}});
  EXPECT_EQ(placed.at(0).area, (Rect{300, 76, 120, 22}));
  EXPECT_EQ(placed.at(1).area, (Rect{300, 562, 120, 22}));
  EXPECT_EQ(placed.at(2).area, (Rect{800, 0, 120, 22}));

  layout = {};
  EXPECT_EQ(place({{.box = {0, 100, 1280, 600}}, {.box = {300, 150, 200, 60}}}).at(1).area, (Rect{300, 126, 120, 22}));
}

TEST_F(LabelPlaces, ShrinkAndGiveWayInACrowd) {
  const auto placed = place(scattered(300, {24, 40}));
  EXPECT_GT(placed.size(), 80);
  int area = 0;
  for (const auto& [index, label] : placed) {
    EXPECT_NE(label.detail, LabelDetail::full);
    area += label.area.width * label.area.height;
  }
  EXPECT_LT(area, 0.15 * kPicture.width * kPicture.height);
  measured = 0;
  place(scattered(3000, {24, 40}));
  EXPECT_LT(measured, 8 * 3000);
}

TEST_F(LabelPlaces, StayPutWhileBoxesJitterAndScoresAndOrderChange) {
  for (const bool is_tracked : {false, true}) {
    layout = {};
    const std::vector<LabelRequest> still = scattered(40, {60, 140});
    std::map<std::size_t, Rect> last;
    int jumps = 0;
    for (int frame = 0; frame < 50; ++frame) {
      std::vector<LabelRequest> requests;
      for (std::size_t i = 0; i < still.size(); ++i) {
        const std::size_t object = (i + frame) % still.size();
        LabelRequest& request = requests.emplace_back(still[object]);
        request.box.x += random() % 2 == 0 ? 2 : 0;
        request.box.y += random() % 2 == 0 ? 2 : 0;
        request.priority = static_cast<float>(random() % 100);
        if (is_tracked) request.track = object;
      }
      const auto placed = place(requests);
      ASSERT_GE(placed.size(), 38);
      for (const auto& [index, label] : placed) {
        Rect& before = last.try_emplace((index + frame) % still.size(), label.area).first->second;
        jumps += std::abs(label.area.x - before.x) + std::abs(label.area.y - before.y) > 4 ? 1 : 0;
        before = label.area;
      }
    }
    EXPECT_LE(jumps, 2);
  }
}

TEST_F(LabelPlaces, YieldToAnOlderLabelAndReturnAfterAWhile) {
  const LabelRequest standing{.box = {300, 100, 200, 300}, .track = 1, .priority = 0.3F};
  place({standing});
  std::vector<int> rows;
  for (int x = 100; x < 800; x += 4) {
    const auto placed = place({standing, {.box = {x, 100, 140, 300}, .track = 2, .priority = 1}});
    ASSERT_EQ(placed.at(0).area, (Rect{300, 76, 120, 22}));
    if (rows.empty() || rows.back() != placed.at(1).area.y) rows.push_back(placed.at(1).area.y);
  }
  EXPECT_THAT(rows, testing::ElementsAre(76, 100, 76));
}

TEST_F(LabelPlaces, AppearAtOnceAfterACut) {
  const std::vector<LabelRequest> stacked(30, {.box = {300, 100, 200, 300}});
  ASSERT_LT(place(stacked).size(), 20);
  std::vector<LabelRequest> numbered = stacked;
  for (std::size_t i = 0; i < numbered.size(); ++i) numbered[i].track = i;
  ASSERT_FALSE(place(numbered).contains(29));
  EXPECT_EQ(place({numbered.back()}).size(), 1);
}

TEST(LabelRecords, AreBounded) {
  LabelMemory memory;
  const std::vector<LabelRecord> records(500);
  for (int frame = 0; frame < 10; ++frame) memory.store(records, 0);
  EXPECT_EQ(memory.size(), 1500);
  memory.store({}, 2);
  EXPECT_EQ(memory.size(), 0);
}

}  // namespace
}  // namespace gsttorch::test
