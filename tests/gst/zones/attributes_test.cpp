// Attributes through torchtrack and torchzones. The test stands in for the detector and the classifiers.
#include <nlohmann/json.hpp>
#include <optional>

#include "engine/core/text.hpp"
#include "gst/classify/attribute_query.hpp"
#include "gst/detect/class_query.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test {
namespace {

class FilteredZone : public testing::Test {
 protected:
  static constexpr Size kFrame{256, 192};

  const Pipeline& start(const std::string& filter) {
    const std::string zones = folder.write("zones.json", concat(R"({"version": 1, "zones": [
        {"name": "door", "line": [[0.5, 1], [0.5, 0]], "attributes": )",
                                                                filter, "}]}"));
    Pipeline& started = pipeline_.emplace(concat(kSource, "torchtrack ! torchzones config=", zones,
                                                 " ! torchpublish content=events location=", folder / "events", kSink));
    const ObjectPtr<GstPad> source(gst_element_get_static_pad(started.element("in"), "src"));
    gst_pad_add_probe(source.get(), GST_PAD_PROBE_TYPE_QUERY_UPSTREAM, answer, this, nullptr);
    started.play();
    return started;
  }

  // Someone walks over the line, with these attributes in each frame.
  static void walk(const Pipeline& pipeline, const std::vector<std::vector<Attribute>>& frames) {
    GstAppSrc* source = GST_APP_SRC(pipeline.element("in"));
    gst_app_src_set_caps(source, CapsPtr(gst_caps_from_string(kNv12)).get());
    for (std::size_t i = 0; i < frames.size(); ++i) {
      BufferPtr buffer = draw_frame(kNv12, {});
      GST_BUFFER_PTS(buffer.get()) = i * 100 * GST_MSECOND;
      Detection object = object_at("person", 0, 0.9F, 90 + 12 * static_cast<float>(i), 50, 40, 80);
      object.attributes = frames[i];
      attach_detections(buffer.get(), {.source = ObjectSource::inferred, .objects = {object}}, kFrame);
      gst_app_src_push_buffer(source, buffer.release());
    }
    pipeline.end();
  }

  std::string error_for(const std::string& filter) {
    const Pipeline& pipeline = start(filter);
    walk(pipeline, {{}});
    return pipeline.wait_for(GST_MESSAGE_ERROR);
  }

  TempFolder folder;
  bool has_own_detector = true;
  const std::vector<AttributeOffer> offers{{"helmet", Attribute::Kind::label, {"Helmet", "No helmet"}, "person"},
                                           {"plate", Attribute::Kind::text, {}, "plate"},
                                           {"look", Attribute::Kind::embedding, {}, "person"},
                                           {"weather", Attribute::Kind::label, {"rain"}, ""}};
  const Attribute bare{"helmet", "No helmet", 0.75F, Attribute::Kind::label, 1};
  const Attribute skipped{.name = "helmet", .kind = Attribute::Kind::skipped};

 private:
  static GstPadProbeReturn answer(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer data) {
    const auto* test = static_cast<const FilteredZone*>(data);
    GstQuery* query = gst_pad_probe_info_get_query(info);
    if (is_class_query(query) && test->has_own_detector) {
      answer_class_query(query, {{"person"}, {1}});
    } else if (is_attribute_query(query)) {
      for (const AttributeOffer& offer : test->offers) answer_attribute_query(query, offer);
    } else {
      return GST_PAD_PROBE_OK;
    }
    return GST_PAD_PROBE_HANDLED;
  }

  std::optional<Pipeline> pipeline_;
};

TEST_F(FilteredZone, HasTheAnswerInItsJsonAndOnTheBus) {
  const Pipeline& pipeline = start(R"({"helmet": "no helmet", "plate": {"not": "ANY TEXT"}})");
  walk(pipeline, {{bare, {"plate", "AB 1", 0.5F, Attribute::Kind::text}}, {skipped}, {}, {}, {skipped}});
  EXPECT_THAT(pipeline.pull_all().at(4).analysis().objects.at(0).attributes, testing::Contains(bare));
  EXPECT_EQ(nlohmann::json::parse(read_file(folder / "events"))["attributes"], nlohmann::json::parse(R"({
      "helmet": {"label": "No helmet", "class_id": 1, "confidence": 0.75}, "plate": {"text": "AB 1", "confidence": 0.5}})"));

  const MiniPtr<GstMessage> message(gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline.get()), GST_MESSAGE_ELEMENT));
  ASSERT_TRUE(message);
  const auto inner = [](const GstStructure* outer, const char* field) {
    return gst_value_get_structure(gst_structure_get_value(outer, field));
  };
  const GstStructure* attributes = inner(gst_message_get_structure(message.get()), "attributes");
  EXPECT_STREQ(gst_structure_get_string(inner(attributes, "helmet"), "label"), "No helmet");
  EXPECT_STREQ(gst_structure_get_string(inner(attributes, "plate"), "text"), "AB 1");
}

TEST_F(FilteredZone, RefusesWhatNothingUpstreamReports) {
  using testing::HasSubstr;
  EXPECT_THAT(
      error_for(R"({"vest": "no"})"),
      HasSubstr(
          R"(The zone "door" filters on the attribute "vest", which nothing upstream reports. The attributes are "helmet", )"));
  EXPECT_THAT(error_for(R"({"helmet": {"not": "no_helmet"}})"),
              HasSubstr(R"(never "no_helmet". Did you mean "No helmet"?)"));
  EXPECT_THAT(error_for(R"({"helmet": 2})"), HasSubstr("labels: Helmet, No helmet."));
  EXPECT_THAT(error_for(R"({"look": "a"})"), HasSubstr("which is an embedding"));
  EXPECT_THAT(error_for(R"({"weather": "rain"})"), HasSubstr("Set within="));
}

TEST_F(FilteredZone, WarnsIfAnotherVendorsObjectsNeverGetTheAttribute) {
  has_own_detector = false;
  const Pipeline& pipeline = start(R"({"vest": "no"})");
  walk(pipeline, {{}, {}, {}, {}, {}});
  pipeline.pull_all();
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::ElementsAre(testing::HasSubstr("was not counted")));
  EXPECT_EQ(read_file(folder / "events"), "");
}

}  // namespace
}  // namespace gsttorch::test
