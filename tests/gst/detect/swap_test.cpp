// Changing the model of a playing torchdetect.
#include "engine/core/text.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;

class Swap : public EverySetting {
 protected:
  static void start(Pipeline& pipeline) {
    pipeline.play();
    EXPECT_THAT(next(pipeline), finds_square(0));
    pipeline.posted(GST_MESSAGE_INFO);
  }

  static std::optional<std::vector<Detection>> next(Pipeline& pipeline) {
    pipeline.push(draw_frame(kNv12, {{square(0)}}), kNv12);
    return pipeline.pull().detections();
  }
};
RUN_IN_EVERY_SETTING(Swap);

TEST_P(Swap, LosesNoFrame) {
  Pipeline pipeline(kSource + detect("batch-size=8") + kSink);
  start(pipeline);
  int frames = 0;
  for (const char* toy : {"v5", "detr", "end2end", "v8"}) {
    pipeline.set("detect", "model", toy_model(toy));
    while (pipeline.stat("model") != toy_model(toy)) {
      ASSERT_LT(frames, 20000);
      pipeline.push(draw_frame(kNv12, {{square(frames++)}}), kNv12);
      g_usleep(2000);
    }
  }
  pipeline.end();
  const std::vector<Received> all = pipeline.pull_all();
  ASSERT_EQ(all.size(), frames);
  for (int i = 0; i < frames; ++i) EXPECT_THAT(all[i].detections(), finds_square(i)) << i;
}

TEST_P(Swap, TakesTheSettingsThatCameWithIt) {
  const TempFolder folder;
  Pipeline pipeline(kSource + detect("classes=red") + kSink);
  start(pipeline);
  const std::string labels = folder.write("labels", "rose\n");
  pipeline.set("detect", "layout", "end2end");
  pipeline.set("detect", "model", toy_model("bare-end2end"));
  pipeline.set("detect", "input-size", "128x128");
  pipeline.set("detect", "labels", labels);
  pipeline.set("detect", "classes", "rose");
  EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_INFO), HasSubstr("end2end"));
  EXPECT_THAT(next(pipeline), Optional(ElementsAre(is_object("rose", square(0), kTolerance))));
  pipeline.set("detect", "threshold", "0.95");
  EXPECT_THAT(next(pipeline), Optional(testing::IsEmpty()));
}

TEST_P(Swap, KeepsTheOldModelIfTheNewOneIsBad) {
  const TempFolder folder;
  Pipeline pipeline(kSource + detect() + kSink);
  start(pipeline);
  for (const auto& [file, why] : {std::pair{folder / "none", "does not exist"},
                                  {toy_model("needs-an-operator"), "acme::warp"},
                                  {"", "No model is set"}}) {
    pipeline.set("detect", "model", file);
    EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_WARNING), AllOf(HasSubstr("old model keeps running"), HasSubstr(why)));
    EXPECT_THAT(next(pipeline), finds_square(0));
    EXPECT_EQ(pipeline.stat("model"), toy_model("v8"));
  }
}

TEST_P(Swap, LoadsAFileThatWasRewritten) {
  const TempFolder folder;
  Pipeline pipeline(kSource + detect("model=" + folder.write("model", read_file(toy_model("v8")))) + kSink);
  start(pipeline);
  pipeline.set("detect", "model", folder.write("model", read_file(toy_model("v5"))));
  EXPECT_THAT(pipeline.wait_for(GST_MESSAGE_INFO), HasSubstr("yolov5"));
  EXPECT_THAT(next(pipeline), finds_square(0));
}

TEST_P(Swap, MayBeOvertakenByAStop) {
  Pipeline pipeline(kSource + detect() + kSink);
  start(pipeline);
  pipeline.set("detect", "model", toy_model("detr"));
  pipeline.set("detect", "model", toy_model("v5"));
  ASSERT_TRUE(pipeline.reach(GST_STATE_NULL));
  start(pipeline);
  EXPECT_EQ(pipeline.stat("layout"), "yolov5");
}

TEST_P(Swap, Fp16ThatOverflowsOnAFrameGivesWayWithoutLosingIt) {
  const TempFolder folder;
  const std::string labels = folder.write("labels", "red\ngreen\nblue\n");
  Pipeline pipeline(kSource + detect("model=" + toy_model("overflows-on-white") + " labels=" + labels) + kSink);
  start(pipeline);
  std::filesystem::remove(labels);  // The wider model has no need of it.
  const bool was_fp16 = pipeline.stat("precision") == "fp16";
  EXPECT_EQ(was_fp16, pipeline.stat("model-device") != "cpu");
  for (int i = 0; i < 20; ++i) {
    pipeline.push(draw_frame(kNv12, {{{0, 0, 256, i % 3 * 96}, {255, 255, 255}}, {square(i)}}), kNv12);
  }
  for (int i = 0; i < 20; ++i) EXPECT_THAT(pipeline.pull().detections(), finds_square(i)) << i;
  EXPECT_EQ(pipeline.stat("precision"), "fp32");
  const std::vector<std::string> warnings = pipeline.posted(GST_MESSAGE_WARNING);
  EXPECT_THAT(warnings, testing::Contains(HasSubstr("overflowed fp16")).Times(was_fp16 ? 1 : 0));
}

}  // namespace
}  // namespace gsttorch::test
