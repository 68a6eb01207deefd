// torchclassify in pipelines. The toy classifier names the colour of a blob in its crop.
#include <gst/analytics/analytics.h>

#include <string>
#include <vector>

#include "engine/core/text.hpp"
#include "gst/classify/attribute_query.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test::classify {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Triple kRed{255, 0, 0};
constexpr Triple kGreen{0, 255, 0};
constexpr Triple kBlue{0, 0, 255};
constexpr Rect kLeft{20, 40, 50, 60};
constexpr Rect kMiddle{100, 40, 50, 70};
constexpr Rect kRight{180, 40, 50, 80};

// Each blob is a cat, as another vendor's detector would leave it.
BufferPtr cats(const std::vector<Blob>& blobs) {
  BufferPtr buffer = draw_frame(kNv12, blobs);
  GstAnalyticsRelationMeta* relations = gst_buffer_add_analytics_relation_meta(buffer.get());
  for (const Blob& blob : blobs) {
    const auto [x, y, width, height] = blob.area;
    GstAnalyticsODMtd entry{};
    gst_analytics_relation_meta_add_od_mtd(relations, g_quark_from_string("cat"), x, y, width, height, 1, &entry);
  }
  return buffer;
}

// Frames are a tenth of a second apart.
void send(const Pipeline& pipeline, BufferPtr buffer, int frame) {
  GstAppSrc* source = GST_APP_SRC(pipeline.element("in"));
  gst_app_src_set_caps(source, CapsPtr(gst_caps_from_string(kNv12)).get());
  GST_BUFFER_PTS(buffer.get()) = frame * (100 * GST_MSECOND);
  gst_app_src_push_buffer(source, buffer.release());
}

std::string answer_in(const std::vector<Attribute>& attributes) {
  if (attributes.empty()) return "none";
  return attributes.back().kind == Attribute::Kind::skipped ? "skipped" : attributes.back().label;
}

std::vector<std::string> answers_of(const Received& frame) {
  std::vector<std::string> answers;
  for (const Detection& object : frame.analysis().objects) answers.push_back(answer_in(object.attributes));
  return answers;
}

class Classify : public EverySetting {
 protected:
  std::string classify(const std::string& properties, const std::string& name = "classify") const {
    const std::string labels = mentions(properties, "embedding")
                                   ? ""
                                   : concat("labels=\"", folder_.write("colours.txt", "red\ngreen\nblue\n"), "\" ");
    return concat("torchclassify name=", name, " device=", GetParam().device, " model=\"", toy_model("classifier"),
                  "\" input-size=128 mean=0 std=255 batch-size=2 ", labels, properties);
  }
  static std::string source() { return concat(kSource, GetParam().upload); }

  static std::string error_of(const std::string& description) {
    const Pipeline pipeline(description + kSink);
    pipeline.play();
    send(pipeline, draw_frame(kNv12, {{kLeft}}), 0);
    pipeline.end();
    return pipeline.wait_for(GST_MESSAGE_ERROR);
  }

 private:
  TempFolder folder_;
};

RUN_IN_EVERY_SETTING(Classify);

TEST_P(Classify, AnswersForTheChosenObjectsAndForTheFrame) {
  const Pipeline pipeline(concat(kSource, detect(), " ! ", classify("within=green,blue attribute=colour"), " ! ",
                                 classify("", "whole"), kSink));
  pipeline.play();
  send(pipeline, draw_frame(kNv12, {{kLeft, kRed}, {kMiddle, kGreen}, {kRight, kBlue}}), 0);
  send(pipeline, draw_frame(kNv12, {}), 1);
  const Received frame = pipeline.pull();
  EXPECT_THAT(answers_of(frame), ElementsAre("none", "green", "blue"));
  const Attribute green = frame.analysis().objects.at(1).attributes.at(0);
  EXPECT_EQ(green.name, "colour");
  EXPECT_EQ(green.class_id, 1);
  EXPECT_NEAR(green.confidence, 0.527, 0.01);  // The softmax of 0, 0.8 and 0.
  EXPECT_EQ(answer_in(frame.analysis().attributes), "red");
  EXPECT_THAT(answers_of(pipeline.pull()), ElementsAre());

  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(pipeline.element("out"), "sink"));
  const auto colours = ElementsAre("red", "green", "blue");
  EXPECT_THAT(query_attributes(pad.get()),
              ElementsAre(testing::FieldsAre("class", Attribute::Kind::label, colours, ""),
                          testing::FieldsAre("colour", Attribute::Kind::label, colours, "green,blue")));
}

TEST_P(Classify, GivesEveryObjectAnEmbeddingBeforeATracker) {
  const VendorPipeline pipeline(concat(source(), classify("within=cat output=embedding"), kSink));
  pipeline.play();
  for (int frame = 0; frame < 3; ++frame) {
    send(pipeline, cats({{kLeft, kBlue}, {kRight, frame == 1 ? kRed : kGreen}}), frame);
    const std::vector<Detection> objects = pipeline.pull().analysis().objects;
    EXPECT_NEAR(objects.at(0).attributes.at(0).embedding->at(2), 0.7, 0.02);
    EXPECT_NEAR(objects.at(1).attributes.at(0).embedding->at(0), frame == 1 ? 0.9 : 0, 0.02);
  }
}

TEST_P(Classify, VotesThroughAMistakeAndShowsALastingChange) {
  // The model looks at frames 0, 1, 2, 12, 22 and so on, however many frames are in flight.
  const VendorPipeline pipeline(concat(source(), "torchtrack ! ", classify("within=cat"), kSink));
  pipeline.play();
  for (int frame = 0; frame < 46; ++frame)
    send(pipeline, cats({{kLeft, frame == 12 || frame >= 30 ? kGreen : kRed}}), frame);
  pipeline.end();
  std::string answers;
  for (const Received& frame : pipeline.pull_all()) answers += answers_of(frame).at(0).front();
  EXPECT_EQ(answers, std::string(42, 'r') + "gggg");  // Three of the last five looks are then green.
}

TEST_P(Classify, KeepsTheAnswerOnPredictedAndSkippedFrames) {
  const Pipeline pipeline(concat(kSource, detect("inference-interval=3"), " ! torchtrack ! ",
                                 classify("within=green inference-interval=2"), kSink));
  pipeline.play();
  for (int frame = 0; frame < 7; ++frame) send(pipeline, draw_frame(kNv12, {{kLeft, kGreen}}), frame);
  for (int frame = 0; frame < 7; ++frame) EXPECT_THAT(answers_of(pipeline.pull()), ElementsAre("green")) << frame;
}

TEST_P(Classify, ForgetsItsVotesWhenTheStreamRestarts) {
  const VendorPipeline pipeline(concat(source(), classify("within=cat"), kSink));
  pipeline.play();
  const auto answer_to = [&](Triple colour, int frame) {
    BufferPtr buffer = cats({{kLeft, colour}});
    update_analysis(buffer.get(), {256, 192}, [](FrameAnalysis& all) { all.objects.at(0).track = TrackInfo{1}; });
    send(pipeline, std::move(buffer), frame);
    return answers_of(pipeline.pull()).at(0);
  };
  for (int frame = 0; frame < 4; ++frame) EXPECT_EQ(answer_to(kRed, frame), "red");
  EXPECT_EQ(answer_to(kBlue, 4), "red");
  gst_element_send_event(pipeline.element("in"), gst_event_new_flush_start());
  gst_element_send_event(pipeline.element("in"), gst_event_new_flush_stop(TRUE));
  EXPECT_EQ(answer_to(kBlue, 20), "blue");
  EXPECT_EQ(answer_to(kGreen, 0), "green");  // A file that loops.
}

TEST_P(Classify, MarksTheObjectsThatItDidNotLookAt) {
  const VendorPipeline pipeline(concat(source(), classify("within=cat max-crops=2 inference-interval=2"), kSink));
  pipeline.play();
  for (int frame = 0; frame < 3; ++frame)
    send(pipeline, cats({{kLeft, kRed}, {kMiddle, kGreen}, {kRight, kBlue}}), frame);
  EXPECT_THAT(answers_of(pipeline.pull()), ElementsAre("skipped", "green", "blue"));
  EXPECT_THAT(answers_of(pipeline.pull()), Each("skipped"));
  EXPECT_THAT(answers_of(pipeline.pull()), ElementsAre("red", "skipped", "blue"));
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::Contains(HasSubstr("max-crops")).Times(1));
}

TEST_P(Classify, SaysWhatToUseForAWithinThatNothingReports) {
  const auto after = [&](const std::string& detector, const std::string& within) {
    return error_of(concat(kSource, detect(detector), " ! ", classify("within=" + within)));
  };
  EXPECT_THAT(after("", "red,gren"), AllOf(HasSubstr("\"gren\""), HasSubstr("Did you mean \"green\"?")));
  EXPECT_THAT(after("classes=red", "blue"), HasSubstr("Add it to that element's classes="));
  EXPECT_THAT(error_of(source() + classify("within=red")), HasSubstr("Put torchdetect before"));
}

TEST_P(Classify, PassesTheEndOfTheStreamAfterItsError) {
  const Pipeline pipeline(concat(source(), classify("within=red"), kSink));
  pipeline.play();
  send(pipeline, draw_frame(kNv12, {}), 0);
  pipeline.pull();
  pipeline.end();
  EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_ERROR), HasSubstr("Put torchdetect before"));
  EXPECT_THAT(pipeline.pull_all(), testing::IsEmpty());
  EXPECT_TRUE(gst_app_sink_is_eos(GST_APP_SINK(pipeline.element("out"))));
}

TEST_P(Classify, AnswersForEveryObjectOfACrowd) {
  std::vector<Blob> crowd(144);
  for (int i = 0; i < 144; ++i) crowd[i] = {{i % 12 * 20, i / 12 * 16, 16, 12}, kGreen};
  const VendorPipeline pipeline(concat(source(), classify("within=cat"), kSink));
  pipeline.play();
  send(pipeline, cats(crowd), 0);
  EXPECT_THAT(answers_of(pipeline.pull()), AllOf(testing::SizeIs(144), Each("green")));
}

TEST_P(Classify, TakesAnotherWithinWhilePlayingUnlessItIsWrong) {
  const Pipeline pipeline(concat(kSource, detect(), " ! ", classify("within=red"), kSink));
  pipeline.play();
  int frame = 0;
  const auto answers_with = [&](const char* within) {
    pipeline.set("classify", "within", within);
    send(pipeline, draw_frame(kNv12, {{kLeft, kRed}, {kRight, kBlue}}), frame++);
    return answers_of(pipeline.pull());
  };
  EXPECT_THAT(answers_with("red"), ElementsAre("red", "none"));
  EXPECT_THAT(answers_with("blue"), ElementsAre("none", "blue"));
  EXPECT_THAT(answers_with("cow"), ElementsAre("none", "blue"));
  EXPECT_THAT(pipeline.posted(GST_MESSAGE_WARNING), testing::Contains(HasSubstr("The classes stay")));
}

TEST_P(Classify, RefusesToOverwriteAnotherClassifiersAnswer) {
  EXPECT_THAT(error_of(concat(kSource, detect(), " ! ", classify("within=red"), " ! ", classify("within=red", "next"))),
              HasSubstr("Set attribute="));
}

TEST_P(Classify, NamesTheElementThatAModelIsFor) {
  const auto with = [&](const char* element, const char* model) {
    return error_of(concat(source(), element, " input-size=128 model=\"", toy_model(model), '"'));
  };
  EXPECT_THAT(with("torchclassify", "v8"), HasSubstr("Use it with torchdetect"));
  EXPECT_THAT(with("torchclassify", "bare"), HasSubstr("Use it with torchdetect"));
  EXPECT_THAT(with("torchdetect", "classifier"), HasSubstr("Use it with torchclassify"));
}

}  // namespace
}  // namespace gsttorch::test::classify
