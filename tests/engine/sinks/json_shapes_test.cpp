// Masks, keypoints, rotation, parents and attributes as JSON.
#include <nlohmann/json.hpp>

#include "engine/core/run_length.hpp"
#include "engine/sinks/json_line.hpp"
#include "tests/support/common.hpp"
#include "tests/support/shapes.hpp"

namespace gsttorch::test::json_shapes {
namespace {

using Json = nlohmann::json;

Json written(const Detection& object, JsonOptions options = {}) {
  return Json::parse(json_line({.analysis = {.frame = {30, 40}, .objects = {object}}}, options)).at("objects").at(0);
}

TEST(JsonShapes, HaveTheDocumentedKeys) {
  Detection object = object_at("plate", 0, 0.5F, 10, 5, 3, 30);
  object.parent = 4;
  object.crop_skipped = true;
  object.keypoints = {{{1.234F, -2}, 0.5F}, {{3, 4}, 1}};
  object.rotated = {{11.5F, 20}, 30, 3, 1.570796F};
  object.mask = mask_of({{30, 40}, {405, 30, 765}});
  EXPECT_EQ(written(object), Json::parse(R"({"id":0,"parent":4,"label":"plate","class_id":0,"confidence":0.5,
      "x":10,"y":5,"width":3,"height":30,"skipped":true,"keypoints":[[1.23,-2,0.5],[3,4,1]],
      "rotated":{"cx":11.5,"cy":20,"width":30,"height":3,"angle":1.5708},"mask":{"size":[40,30],"counts":"e<n0mg0"}})"));
  EXPECT_FALSE(written(object, {.masks = false}).contains("mask"));
}

TEST(JsonShapes, ListSkippedTilesAsFarAsTheyShow) {
  const CoverageEntry tiled{.kind = CoverageEntry::Kind::inferred,
                            .skipped_areas = {{20, 10, 50, 30}, {40, 0, 70, 20}},
                            .visible = {0, 0, 30, 40}};
  EXPECT_EQ(Json::parse(json_line({.analysis = {.coverage = {tiled}}})).at("skipped_areas"),
            Json::parse(R"([{"x":20,"y":10,"width":10,"height":20}])"));
  EXPECT_FALSE(Json::parse(json_line({.analysis = FrameAnalysis::blank({30, 40})})).contains("skipped_areas"));
}

TEST(JsonShapes, AttributesAreAlikeOnObjectsLinesAndEvents) {
  const std::vector<Attribute> attributes{class_attribute("colour", "red", 3), text_attribute("plate", "AB 123"),
                                          Attribute{.name = "helmet", .kind = Attribute::Kind::skipped},
                                          embedding_attribute("looks", {0.1F, -3e-9F})};
  const ZoneEvent event{.zone = std::make_shared<const Zone>(), .attributes = attributes};
  const FrameRecord record{.analysis = {.objects = {{.attributes = attributes}}, .attributes = attributes},
                           .counted = ZoneReport{.events = {event}}};
  Json expected = Json::parse(R"({"colour":{"label":"red","class_id":3,"confidence":0.75},
      "plate":{"text":"AB 123","confidence":0.5},"helmet":{"skipped":true}})");
  for (const bool embeddings : {false, true}) {
    if (embeddings) expected["looks"] = {{"embedding", {0.1, -3e-9}}};
    const Json line = Json::parse(json_line(record, {.embeddings = embeddings}));
    const Json alone = Json::parse(json_line(record, event, {.embeddings = embeddings}));
    for (const Json& holder : {line, line.at("objects").at(0), line.at("events").at(0), alone}) {
      EXPECT_EQ(holder.at("attributes"), expected);
    }
  }
  EXPECT_FALSE(written({.attributes = {attributes.back()}}).contains("attributes"));
}

TEST(JsonShapes, NumbersThatAreNotFiniteAreNull) {
  const Detection object{.attributes = {embedding_attribute("looks", {NAN, -INFINITY, 1})},
                         .keypoints = {{{NAN, INFINITY}, NAN}},
                         .rotated = RotatedBox{{1, 2}, 3, INFINITY, NAN}};
  const Json json = written(object, {.embeddings = true});
  EXPECT_EQ(json.at("keypoints").dump(), "[[null,null,null]]");
  EXPECT_EQ(json.at("rotated"), Json::parse(R"({"cx":1,"cy":2,"width":3,"height":null,"angle":null})"));
  EXPECT_EQ(json.at("attributes").dump(), R"({"looks":{"embedding":[null,null,1.0]}})");
}

}  // namespace
}  // namespace gsttorch::test::json_shapes
