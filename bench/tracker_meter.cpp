// Prints the median milliseconds that a tracker takes for a frame: tracker-meter engine|looks|ELEMENT OBJECTS.
//
// People of 30x70 pixels wander about a 1080p frame, so more of them also means a denser crowd. One in twenty is
// missed. With `looks`, each has an embedding of 512 values.
#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <memory>
#include <random>

#include "engine/analytics/tracking/tracker.hpp"
#include "gst/base/owned.hpp"
#include "gst/meta/metadata.hpp"

namespace {

using namespace gsttorch;
using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;
using TimedStep = std::function<Milliseconds(int frame, const std::vector<Detection>& objects)>;

constexpr Size kFrame{1920, 1080};
constexpr int kRate = 30;
constexpr int kFrames = 300;

std::vector<Detection> crowd(int people, int frame) {
  std::mt19937 lasting(1);
  std::mt19937 passing(frame);
  std::uniform_real_distribution<float> share;
  const auto wander = [&](float room) {
    const float home = share(lasting) * (room - 200);
    const float phase = share(lasting) * 7;
    return home + 100 + 98 * std::sin(phase + 0.5F * static_cast<float>(frame) / kRate) + 2 * share(passing);
  };
  std::vector<Detection> objects;
  for (int i = 0; i < people; ++i) {
    const float confidence = 0.3F + 0.7F * share(passing);
    const float x = wander(kFrame.width - 30);
    const float y = wander(kFrame.height - 70);
    Detection object{
        .id = i, .label = "person", .class_id = 0, .confidence = confidence, .box = Box::from_xywh(x, y, 30, 70)};
    if (share(passing) > 0.05F) objects.push_back(std::move(object));
  }
  return objects;
}

double median_ms(int people, const TimedStep& step) {
  std::vector<double> times(kFrames);
  for (int frame = 0; frame < kFrames; ++frame) times[frame] = step(frame, crowd(people, frame)).count();
  std::ranges::sort(times);
  return times[kFrames / 2];
}

// Each person has a few embeddings, and shows them in turn.
class Wardrobe {
 public:
  explicit Wardrobe(int people) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    std::normal_distribution<float> normal;
    std::vector<float> own(kLength);
    for (int i = 0; i < people * kViews; ++i) {
      if (i % kViews == 0) std::ranges::generate(own, [&] { return 1 + normal(random); });
      std::vector<float> view = own;
      for (float& value : view) value += 0.7F * normal(random);
      embeddings_.push_back(std::make_shared<const std::vector<float>>(std::move(view)));
    }
  }

  void dress(Detection& object, int frame) const {
    object.attributes.push_back({.name = "look",
                                 .kind = Attribute::Kind::embedding,
                                 .embedding = embeddings_.at(object.id * kViews + frame % kViews)});
  }

 private:
  static constexpr int kLength = 512;
  static constexpr int kViews = 4;

  std::vector<std::shared_ptr<const std::vector<float>>> embeddings_;
};

double engine_ms(int people, bool has_looks) {
  Tracker tracker;
  const Wardrobe wardrobe(has_looks ? people : 0);
  return median_ms(people, [&](int frame, std::vector<Detection> objects) {
    if (has_looks) {
      for (Detection& object : objects) wardrobe.dress(object, frame);
    }
    const Clock::time_point began = Clock::now();
    tracker.update({static_cast<double>(frame) / kRate}, kFrame, objects);
    return Milliseconds(Clock::now() - began);
  });
}

// From the sink pad to a sink that keeps the frame, so that freeing the detector's metadata is not counted.
double element_ms(const std::string& name, int people) {
  const ObjectPtr<GstElement> bin(gst_parse_launch((name + " name=tracker ! fakesink async=false").c_str(), nullptr));
  const ObjectPtr<GstElement> tracker(bin ? gst_bin_get_by_name(GST_BIN(bin.get()), "tracker") : nullptr);
  if (!tracker) throw std::runtime_error("There is no element " + name);
  const ObjectPtr<GstPad> pad(gst_element_get_static_pad(tracker.get(), "sink"));
  gst_element_set_state(bin.get(), GST_STATE_PLAYING);
  const CapsPtr caps(gst_caps_from_string("video/x-raw,format=GRAY8,width=1920,height=1080,framerate=30/1"));
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  for (GstEvent* event :
       {gst_event_new_stream_start("crowd"), gst_event_new_caps(caps.get()), gst_event_new_segment(&segment)}) {
    gst_pad_send_event(pad.get(), event);
  }
  const ObjectPtr<GstElement> sink(gst_bin_get_by_name(GST_BIN(bin.get()), "fakesink0"));
  const BufferPtr picture(gst_buffer_new_allocate(nullptr, gsize{kFrame.width} * kFrame.height, nullptr));
  const double median = median_ms(people, [&](int frame, const std::vector<Detection>& objects) {
    GstBuffer* buffer = gst_buffer_copy(picture.get());
    GST_BUFFER_PTS(buffer) = frame * GST_SECOND / kRate;
    attach_detections(buffer,
                      {.source = ObjectSource::inferred,
                       .objects = objects,
                       .coverage = {CoverageEntry{.kind = CoverageEntry::Kind::inferred}}},
                      kFrame);
    const Clock::time_point began = Clock::now();
    if (gst_pad_chain(pad.get(), buffer) != GST_FLOW_OK) throw std::runtime_error(name + " refused a frame");
    const Milliseconds taken = Clock::now() - began;
    for (const gboolean keep : {0, 1}) g_object_set(sink.get(), "enable-last-sample", keep, nullptr);
    return taken;
  });
  gst_element_set_state(bin.get(), GST_STATE_NULL);
  return median;
}

}  // namespace

int main(int count, char** arguments) {
  gst_init(nullptr, nullptr);
  try {
    if (count != 3) throw std::runtime_error("Usage: tracker-meter engine|looks|ELEMENT OBJECTS");
    const std::string what = arguments[1];
    const int people = std::stoi(arguments[2]);
    std::cout << (what == "engine" || what == "looks" ? engine_ms(people, what == "looks") : element_ms(what, people))
              << '\n';
  } catch (const std::exception& problem) {
    std::cerr << problem.what() << '\n';
    return 1;
  }
  return 0;
}
