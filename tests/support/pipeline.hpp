// Runs a gst-launch line and watches it. Every wait gives up after a minute, so a hang fails a test.
#pragma once

#include <gst/app/app.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gst/base/video_format.hpp"
#include "gst/meta/metadata.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test {

struct Blob {
  Rect area;
  Triple rgb{255, 0, 0};
};

// The place of the red square in frame `index` of a moving scene of 256x192.
Rect square(int index);

GstVideoInfo rgb_like(const GstVideoInfo& info, GstVideoFormat format);
BufferPtr convert(GstBuffer* buffer, const GstVideoInfo& from, const GstVideoInfo& to);

// Blobs on grey, turned into the caps' format by GStreamer's own converter.
BufferPtr draw_frame(const std::string& caps, const std::vector<Blob>& blobs);

// Empty if the frame was neither inferred nor predicted.
inline std::optional<std::vector<Detection>> read_detections(GstBuffer* buffer, Size frame) {
  FrameAnalysis analysis = read_analysis(buffer, frame);
  if (analysis.source == ObjectSource::none) return std::nullopt;
  return std::move(analysis.objects);
}

struct Received {
  MiniPtr<GstSample> sample;

  GstBuffer* buffer() const { return gst_sample_get_buffer(sample.get()); }
  VideoFormat format() const { return VideoFormat(gst_sample_get_caps(sample.get())); }
  FrameAnalysis analysis() const { return read_analysis(buffer(), format().size_of(buffer())); }
  std::optional<std::vector<Detection>> detections() const {
    return read_detections(buffer(), format().size_of(buffer()));
  }
  // The picture as RGB and a zero, by GStreamer's own converter.
  std::vector<std::uint8_t> rgb() const;
};

class Pipeline {
 public:
  explicit Pipeline(const std::string& description);
  ~Pipeline() { gst_element_set_state(get(), GST_STATE_NULL); }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  GstElement* get() const { return pipeline_.get(); }
  // Lives as long as the pipeline.
  GstElement* element(const std::string& name) const;
  void set(const std::string& name, const char* property, const std::string& value) const;

  void play() const { gst_element_set_state(get(), GST_STATE_PLAYING); }
  bool reach(GstState state) const;

  // To and from an appsrc and an appsink. Frames are stamped 0, 1, 2... milliseconds.
  void push(BufferPtr frame, const std::string& caps, const std::string& source = "in");
  void end(const std::string& source = "in") const { gst_app_src_end_of_stream(GST_APP_SRC(element(source))); }
  // Throws if no frame comes.
  Received pull(const std::string& sink = "out") const;
  std::vector<Received> pull_all(const std::string& sink = "out") const;

  // The text of the next message of this type, or empty if none comes.
  std::string wait_for(GstMessageType type) const;
  // The texts of those of this type that are on the bus now. Others are dropped.
  std::vector<std::string> posted(GstMessageType type) const;

  // A field of torchdetect's stats, as text.
  std::string stat(const char* field, const std::string& name = "detect") const;

 private:
  std::optional<Received> try_pull(const std::string& sink) const;

  ObjectPtr<GstElement> pipeline_;
  std::map<std::string, int> pushed_;
};

// For frames that are pushed with another vendor's objects. A cudaupload drops those, so they are put back behind it,
// as if that vendor's detector came there.
class VendorPipeline : public Pipeline {
 public:
  explicit VendorPipeline(const std::string& description);
};

// Where torchdetect runs and where its frames are.
struct Setting {
  const char* name;
  const char* device;
  const char* upload;  // What comes before it. Frames stay in CUDA memory after it, and are downloaded by mapping.
};

inline std::ostream& operator<<(std::ostream& out, const Setting& setting) {
  return out << setting.name;
}

// A suite that is run on the CPU, and on the GPU with frames in system and in CUDA memory.
class EverySetting : public testing::TestWithParam<Setting> {
 protected:
  void SetUp() override;

  // torchdetect with the toy YOLOv8 unless the properties start with a model, after what the setting needs.
  static std::string detect(const std::string& properties = "", const std::string& name = "detect");
  static std::string bare_detect(const std::string& properties = "", const std::string& name = "detect");
};

inline constexpr std::array kSettings{
    Setting{"Cpu", "cpu", ""},
    Setting{"GpuFromSystemMemory", "cuda", ""},
    Setting{"GpuFromCudaMemory", "cuda", "cudaupload ! video/x-raw(memory:CUDAMemory) ! "},
};

inline constexpr const char* kNv12 = "video/x-raw,format=NV12,width=256,height=192,framerate=30/1";
inline constexpr const char* kSource = "appsrc name=in format=time max-bytes=0 ! ";
inline constexpr const char* kSink = " ! appsink name=out sync=false";
inline constexpr float kTolerance = 2.5F;  // The toy models see two frame pixels as one.

inline auto finds_square(int index) {
  return testing::Optional(testing::ElementsAre(is_object("red", square(index), kTolerance)));
}

}  // namespace gsttorch::test

#define RUN_IN_EVERY_SETTING(Suite) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(kSettings), [](const auto& test) { return test.param.name; })
