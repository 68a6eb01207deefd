#include "apps/inspect/speed.hpp"

#include <gst/video/video.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "apps/common/interrupt.hpp"

namespace gsttorch::app {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Seconds kLatencyTime{0.5};
constexpr std::size_t kMostLatencyFrames = 50;
constexpr Seconds kThroughputTime{1.0};

BufferPtr make_gradient(std::size_t bytes) {
  std::vector<std::uint8_t> pixels(bytes);
  for (std::size_t i = 0; i < bytes; ++i) pixels[i] = static_cast<std::uint8_t>(96 + (i / 16 % 64));
  return BufferPtr(gst_buffer_new_memdup(pixels.data(), bytes));
}

// Feeds the model's element with one synthetic frame of the model's own size.
class TestBench {
 public:
  TestBench(const Model& model, Properties overrides) : model_(model) {
    GstVideoInfo format;
    gst_video_info_set_format(&format, GST_VIDEO_FORMAT_NV12, model.info().width, model.info().height);
    frame_ = make_gradient(format.size);
    const CapsPtr caps(gst_video_info_to_caps(&format));
    source_ = pipeline_.add("appsrc", {{"format", "time"}, {"max-bytes", "0"}});
    g_object_set(source_, "caps", caps.get(), nullptr);
    overrides.emplace_back("inference-interval", "1");
    GstElement* element = pipeline_.add(model.make_element(overrides));
    sink_ = pipeline_.add("appsink", {{"sync", "false"}});
    Pipeline::link({source_, element, sink_});
    pipeline_.set_state(GST_STATE_PLAYING);
  }

  // The time from the first frame's entry to the last one's exit. It means nothing after an interrupt.
  Seconds time_frames(int count) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; ++i) {
      GstFlowReturn flow = GST_FLOW_OK;  // A failure arrives on the bus.
      g_signal_emit_by_name(source_, "push-buffer", frame_.get(), &flow);
    }
    for (int done = 0; done < count && !is_interrupted();) {
      GstSample* sample = nullptr;
      g_signal_emit_by_name(sink_, "try-pull-sample", GstClockTime{50 * GST_MSECOND}, &sample);
      if (MiniPtr<GstSample>(sample) != nullptr) {
        ++done;
      } else {
        read_bus();
      }
    }
    const Seconds taken = std::chrono::steady_clock::now() - start;
    read_bus();
    return taken;
  }

 private:
  void read_bus() {
    while (const MessagePtr message = pipeline_.next_message({})) {
      if (GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_WARNING) model_.report_warning(message.get());
    }
  }

  const Model& model_;
  Pipeline pipeline_;
  BufferPtr frame_;
  GstElement* source_ = nullptr;
  GstElement* sink_ = nullptr;
};

Seconds measure_latency(const Model& model) {
  TestBench bench(model, {{"batch-timeout", "0"}});
  bench.time_frames(1);  // This frame also starts the pipeline.
  std::vector<Seconds> times;
  for (Seconds total{}; total < kLatencyTime && times.size() < kMostLatencyFrames; total += times.back()) {
    times.push_back(bench.time_frames(1));
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// Each round is sized by the one before, until a round is long enough to hide the filling of the first batch.
double measure_throughput(const Model& model) {
  constexpr double kMostBatches = 10000;
  const int batch = model.info().batch_size;
  TestBench bench(model, {});
  for (int batches = 1;;) {
    const Seconds taken = bench.time_frames(batches * batch);
    if (taken >= kThroughputTime || batches >= kMostBatches || is_interrupted()) return batches * batch / taken.count();
    batches = static_cast<int>(std::min(1 + (batches * 1.2 * (kThroughputTime / taken)), kMostBatches));
  }
}

}  // namespace

std::optional<Speed> measure_speed(const Model& model) {
  try {
    const Speed speed{1000 * measure_latency(model).count(), measure_throughput(model)};
    return is_interrupted() ? std::nullopt : std::optional(speed);
  } catch (const Error& error) {
    throw Error(error.kind(), in_command_words(error.what()), error.detail());
  }
}

}  // namespace gsttorch::app
