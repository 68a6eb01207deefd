// Measures the CPU time that one frame's results cost after the model, for ever more objects. It needs no model.
#include <gst/gst.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "engine/sinks/json_line.hpp"
#include "gst/base/owned.hpp"
#include "gst/meta/metadata.hpp"

namespace gsttorch {
namespace {

constexpr Size kFrame{1920, 1080};

// A person of 96x240 pixels, as a YOLO with an input of 640 outlines it.
Mask ellipse_in(const Box& box) {
  MaskGrid grid{{8, 20}};
  for (int row = 0; row < grid.size.height; ++row) {
    for (int column = 0; column < grid.size.width; ++column) {
      grid.values.push_back(static_cast<std::int8_t>(60 * (1 - std::hypot((column - 3.5) / 3.7, (row - 9.5) / 9.5))));
    }
  }
  return {std::make_shared<const MaskGrid>(std::move(grid)), box};
}

FrameAnalysis crowd_of(int count, const std::string& kind) {
  FrameAnalysis found{.source = ObjectSource::inferred};
  for (int i = 0; i < count; ++i) {
    const Box box = Box::from_xywh(static_cast<float>(i * 37 % 1800), static_cast<float>(i * 53 % 839), 96, 240);
    Detection& object = found.add({.label = "person", .class_id = 0, .confidence = 0.5F, .box = box});
    if (kind == "masks") object.mask = ellipse_in(box);
    if (kind == "keypoints") object.keypoints.assign(17, {{box.left + 1.25F, box.top + 7.5F}, 0.5F});
  }
  return found;
}

void track_and_classify(GstBuffer* buffer) {
  update_analysis(buffer, kFrame, [](FrameAnalysis& analysis) {
    for (Detection& object : analysis.objects) object.track = TrackInfo{object.id + 1};
  });
  update_analysis(buffer, kFrame, [](FrameAnalysis& analysis) {
    for (Detection& object : analysis.objects) object.attributes.push_back({"helmet", "worn", 0.75F});
  });
}

double microseconds_of(int rounds, const std::function<void()>& work) {
  double best = INFINITY;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const std::clock_t start = std::clock();
    for (int round = 0; round < rounds; ++round) work();
    best = std::min(best, 1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / rounds);
  }
  return best;
}

void measure(const std::string& kind, int count) {
  const FrameAnalysis found = crowd_of(count, kind);
  const int rounds = 4000 / count;
  BufferPtr buffer;
  const double writing = microseconds_of(rounds, [&] {
    buffer.reset(gst_buffer_new());
    attach_detections(buffer.get(), found, kFrame);
    if (kind == "attributes") track_and_classify(buffer.get());
  });
  FrameRecord record;
  const double reading = microseconds_of(rounds, [&] { record.analysis = read_analysis(buffer.get(), kFrame); });
  std::size_t bytes = 0;
  const double json = microseconds_of(rounds, [&] { bytes = json_line(record).size(); });
  g_print("%-10s %7d %9.1f %9.1f %9.1f %10zu\n", kind.c_str(), count, writing, reading, json, bytes);
}

}  // namespace
}  // namespace gsttorch

int main(int argc, char** argv) {
  gst_init(&argc, &argv);
  g_print("RESULTS    OBJECTS  WRITE US   READ US   JSON US JSON BYTES\n");
  for (const char* kind : {"boxes", "masks", "keypoints", "attributes"}) {
    for (const int count : {8, 80, 800}) gsttorch::measure(kind, count);
  }
}
