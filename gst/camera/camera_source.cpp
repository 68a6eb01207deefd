// torchcamerasrc
#include <memory>
#include <string>
#include <vector>

#include "gst/base/source/source_element.hpp"
#include "gst/camera/supervisor.hpp"
#include "gst/elements.hpp"

namespace gsttorch::camera {
namespace {

class CameraSource final : public SourceElement {
 public:
  static std::vector<GParamSpec*> specs() {
    std::vector<GParamSpec*> all = Settings<CameraSettings>::specs();
    all.push_back(StateReporter::spec());
    all.push_back(FrameCounters::spec());
    return all;
  }

  explicit CameraSource(GstElement* self) : SourceElement(self), reporter_(self), counters_(self) {}
  ~CameraSource() override { stop_thread(); }
  CameraSource(const CameraSource&) = delete;
  CameraSource& operator=(const CameraSource&) = delete;

  void get_property(std::size_t index, GValue* value) override {
    if (index == CameraSettings::properties().size()) {
      g_value_set_enum(value, static_cast<int>(reporter_.state()));
    } else if (index == CameraSettings::properties().size() + 1) {
      g_value_take_boxed(value, counters_.stats());
    } else if (index == CameraSettings::kUriIndex) {
      const std::string shown = redact(settings_.snapshot().uri);
      g_value_set_string(value, shown.empty() ? nullptr : shown.c_str());
    } else {
      SourceElement::get_property(index, value);
    }
  }

 private:
  PropertyStore& properties() override { return settings_; }

  std::unique_ptr<SourceThread> make_thread(SourcePad& pad) override {
    counters_.reset();
    return std::make_unique<Supervisor>(pad, SourceConfig(self(), settings_.snapshot()), reporter_, counters_);
  }

  Settings<CameraSettings> settings_;
  StateReporter reporter_;
  FrameCounters counters_;
};

}  // namespace
}  // namespace gsttorch::camera

constexpr gsttorch::ElementKind gsttorch::kCameraSourceElement{
    "torchcamerasrc",
    "GstTorchCameraSrc",
    "Camera source",
    "Source/Network/Video",
    "Decodes an RTSP camera's video, and reconnects whenever it is lost",
    camera::CameraSource::specs,
    make_element<camera::CameraSource>};
