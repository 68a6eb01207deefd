// What GST_DEBUG=torch*:5 says about a run of torchdetect.
#include <mutex>
#include <string_view>

#include "engine/core/text.hpp"
#include "tests/support/pipeline.hpp"

namespace gsttorch::test::detect_log {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

// Collects torchdetect's lines at level 5, and keeps them off standard error.
class CapturedLog {
 public:
  CapturedLog() : had_default_(gst_debug_remove_log_function(gst_debug_log_default) > 0) {
    gst_debug_add_log_function(record, this, nullptr);
    gst_debug_set_threshold_for_name("torch*", GST_LEVEL_DEBUG);
  }
  ~CapturedLog() {
    gst_debug_unset_threshold_for_name("torch*");
    gst_debug_remove_log_function_by_data(this);
    if (had_default_) gst_debug_add_log_function(gst_debug_log_default, nullptr, nullptr);
  }
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;

  std::vector<std::string> lines() {
    const std::scoped_lock lock(mutex_);
    return lines_;
  }

 private:
  static void record(GstDebugCategory* category, GstDebugLevel /*level*/, const gchar* /*file*/,
                     const gchar* /*function*/, gint /*line*/, GObject* /*object*/, GstDebugMessage* message,
                     gpointer data) {
    if (std::string_view(gst_debug_category_get_name(category)) != "torchdetect") return;
    auto* log = static_cast<CapturedLog*>(data);
    const std::scoped_lock lock(log->mutex_);
    log->lines_.emplace_back(gst_debug_message_get(message));
  }

  bool had_default_;
  std::mutex mutex_;
  std::vector<std::string> lines_;
};

class DetectLog : public EverySetting {};
RUN_IN_EVERY_SETTING(DetectLog);

TEST_P(DetectLog, TellsTheStoryOfARun) {
  CapturedLog log;
  std::string device;
  {
    Pipeline pipeline("appsrc name=in format=time max-bytes=0 is-live=true ! " +
                      detect("inference-interval=2 max-latency=60000 classes=red") + kSink);
    pipeline.play();
    for (int i = 0; i < 4; ++i) {
      pipeline.push(draw_frame(kNv12, {{square(i)}}), kNv12);
      pipeline.pull();
    }
    const QueryPtr latency(gst_query_new_latency());
    EXPECT_TRUE(gst_element_query(pipeline.element("detect"), latency.get()));
    device = pipeline.stat("model-device");
    pipeline.posted(GST_MESSAGE_INFO);
    pipeline.set("detect", "model", "/no/such/model");
    pipeline.wait_for(GST_MESSAGE_WARNING);
    pipeline.set("detect", "model", toy_model("v5"));
    pipeline.wait_for(GST_MESSAGE_INFO);
  }
  const std::vector<std::string> lines = log.lines();
  const char* memory = *GetParam().upload != '\0' ? "CUDA memory" : "system memory";
  for (const std::string& text :
       {concat("The model is \"", toy_model("v8")), concat("yolov8 model on ", device),
        concat("The model reads frames from ", memory), concat("The source is live, with max-latency=60000"),
        concat("inference-interval=2"), concat("classes=red"), concat("Reporting a latency of "),
        concat("The old model keeps running"), concat("Replacing the model with \"", toy_model("v5")),
        concat("yolov5 model on ", device), concat("2 inferred, 2 skipped, of which 0 to keep within max-latency")}) {
    EXPECT_THAT(lines, Contains(HasSubstr(text)));
  }
  EXPECT_THAT(lines, Contains(AllOf(HasSubstr("Caps: video/x-raw"), HasSubstr("NV12"))));
}

}  // namespace
}  // namespace gsttorch::test::detect_log
